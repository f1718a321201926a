"""What version 1.1.0 stored opens, and gives what it gave.

That version wrote every file in `fixtures/version1.1`. `commands.json` has the arguments of `ldct.train` for each model
on `pairs.npz`, each `.run` is that training stopped at its first checkpoint, and `removed.npz` has what each model
removed from the second slice of its `input`.
"""

import json
import shutil

import numpy as np
import pytest
from ct_files import FIXTURES

import ldct
from adain_cyclegan.backend import in_float32
from adain_cyclegan.recipe import Noise
from adain_cyclegan.record import Record
from adain_cyclegan.state import State
from data_prep.dataset import Dataset, Scan
from ldct import recipes
from ldct.baselines.imagenet import load_vgg
from ldct.migrations.runs import as_begun
from ldct.settings import Settings, worded
from ldct_core.runs import recorded_settings, settings_of

STORED = FIXTURES / "version1.1"
VGG = STORED / "vgg.safetensors"
COMMANDS = json.loads((STORED / "commands.json").read_text())
REMOVED = {name: array.astype(np.float32) for name, array in np.load(STORED / "removed.npz").items()}
INPUT = REMOVED.pop("input")


def compute_relative_error(model, name):
    with in_float32():
        removed = (INPUT - model.denoise(INPUT, slice_axis=0))[1]
    return np.abs(removed - REMOVED[name]).mean() / np.abs(REMOVED[name]).mean()


@pytest.mark.parametrize("name", sorted(REMOVED))
def test_models_give_the_same_output(name):
    assert compute_relative_error(ldct.load(STORED / f"{name}.ldct"), name) < 0.01


@pytest.mark.parametrize("name", [name for name in COMMANDS if not name.startswith("gusl")])
def test_the_same_command_restores_every_variable(name):
    command, directory = COMMANDS[name], STORED / f"{name}.run"
    method, settings = recipes.method_named(command["method"]), Settings.parse([worded(command["settings"])])
    config = as_begun(settings.applied(recipes.preset(method, command["recipe"], command["budget"])), directory)
    assert settings_of(config).items() < recorded_settings(directory).items()
    state, record = State(recipes.network_recipe(config, Noise(30, 15), load_vgg(str(VGG)))), Record(keep_last=True)
    record.resume(directory / "checkpoint.ldct", state.variables)
    assert {int(player.optimizer.iterations.numpy()) for player in state.trainer.players} == {record.step} == {20}
    for restored, stored in zip(state.model_weights(), record.best_weights, strict=True):
        np.testing.assert_allclose(restored, stored, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("name", ["supervised-paper", "wgan_vgg", "gusl-guided"])
def test_a_stopped_run_finishes_with_its_own_settings(name, tmp_path):
    shutil.copytree(STORED / f"{name}.run", tmp_path / "model.run")
    low, full = (array.astype(np.float32) for array in np.load(STORED / "pairs.npz").values())
    command = dict(COMMANDS[name])
    model = ldct.train(
        command.pop("method"), Dataset("d", [Scan("a", low, full)]), tmp_path / "model", vgg=VGG, **command
    )
    assert model.training["run"] == ldct.load(STORED / f"{name}.ldct").training["run"]
    assert compute_relative_error(model, name) < 0.3
