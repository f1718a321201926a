"""What version 1.0.0 stored opens, and gives what it gave.

That version wrote every file in `fixtures/format1`: models of each method and recipe, what they removed from one
phantom, runs on `pairs.npz` that were stopped at their first checkpoint, and the models that those runs ended with.
"""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from ct_files import FIXTURES

import ldct
from adain_cyclegan.backend import fast_dtype
from adain_cyclegan.recipe import Noise
from adain_cyclegan.record import Record
from adain_cyclegan.state import State
from ldct.migrations.runs import as_begun
from ldct.recipes import GUSL_PRESETS, NETWORK_PRESETS, network_recipe, preset
from ldct.report.results import Results
from ldct.training import train_once
from ldct_core.model_file import open_model

STORED = FIXTURES / "format1"
INPUT = np.load(STORED / "outputs.npz")["input"]
REMOVED = {name: INPUT - output for name, output in np.load(STORED / "outputs.npz").items() if name != "input"}
REMOVED |= np.load(STORED / "removed.npz")
PAIRS = [images.astype(np.float32) for images in np.load(STORED / "pairs.npz").values()]
RUNS = sorted(path.stem for path in STORED.glob("*.run"))


def config_of(name):
    """What today's command asks for, where version 1.0.0 began this run."""
    method, recipe = name.split("-")
    if method == "gusl":
        return GUSL_PRESETS[recipe.replace("default", "stable")]("smoke")
    if method == "red_cnn":
        return replace(preset(method, recipe, "smoke"), width=2)
    return replace(NETWORK_PRESETS[recipe](method, "smoke"), width=1)


@pytest.fixture(autouse=True)
def vessels_not_given_back(monkeypatch):
    """1.0.0 removed all that a network of the stable recipe found, with a part of fine anatomy's contrast."""
    monkeypatch.setattr("adain_cyclegan.stable.recipe.without_vessels", lambda found, *_: found)


@pytest.fixture
def blocks_alone(monkeypatch):
    """The noise as 1.0.0 measured it. On the 4 mm pixels of these pairs that was twice too high, and set the units."""
    monkeypatch.setattr("ldct_core.noise._from_windows", lambda *_: None)
    monkeypatch.setattr("ldct_core.noise.ACROSS_EDGE_HU", np.inf)


def difference(model, name):
    return np.abs(INPUT - model.denoise(INPUT) - REMOVED[name]).mean() / np.abs(REMOVED[name]).mean(dtype=float)


@pytest.mark.parametrize("name", sorted(path.stem for path in STORED.glob("*.ldct")))
def test_models(name):
    most = (
        0.03 if name.startswith("gusl") or fast_dtype() == "float32" else 0.08
    )  # 1.0.0 itself is 0.05 off in bfloat16
    assert difference(ldct.load(STORED / f"{name}.ldct"), name) < most


@pytest.mark.parametrize("name", [name for name in RUNS if not name.startswith("gusl")])
def test_every_variable_of_a_checkpoint_finds_its_place(name):
    folder = STORED / f"{name}.run"
    state, record = State(network_recipe(as_begun(config_of(name), folder), Noise(30, 15))), Record(keep_last=False)
    record.resume(folder / "checkpoint.ldct", state.variables)
    assert {int(player.optimizer.iterations.numpy()) for player in state.trainer.players} == {record.step} == {20}
    for average, live, best in zip(state.model_weights(), state.trainer.kept, record.best_weights, strict=True):
        np.testing.assert_allclose(average, best, atol=1e-3)
        np.testing.assert_allclose(average, live.numpy(), atol=0.02, rtol=0.3)


@pytest.mark.parametrize("name", ["proposed-stable", "proposed-paper", "red_cnn-stable"])
def test_stopped_networks_finish_as_they_would_have(name, tmp_path, blocks_alone):
    folder = shutil.copytree(STORED / f"{name}.run", tmp_path / "run")
    config = as_begun(config_of(name), folder)
    model = train_once(config, *PAIRS, tmp_path / "model", folder, marks=[], keep_diverged=True)
    assert model.training["run"] == ldct.load(STORED / f"{name}.ldct").training["run"]
    assert difference(model, name) < 0.2


@pytest.mark.parametrize("name", ["gusl-paper", "gusl-default"])
def test_stopped_gusl_keeps_its_levels_and_finishes(name, tmp_path, blocks_alone):
    folder = shutil.copytree(STORED / f"{name}.run", tmp_path / "run")
    model = train_once(as_begun(config_of(name), folder), *PAIRS, tmp_path / "model", folder, marks=[])
    with open_model(STORED / f"{name}.run" / "levels.ldct") as (_, stored), open_model(tmp_path / "model") as (_, own):
        for key, array in stored.items():
            np.testing.assert_array_equal(own[key], array)
    assert difference(model, f"{name}.run") < 0.7  # the other levels draw other rows
    assert ldct.load(tmp_path / "model").config == model.config


def test_another_run_does_not_take_the_stored_settings():
    for change in ({"seed": 1}, {"width": 16}, {"method": "wavcyclegan"}):
        config = replace(config_of("proposed-paper"), **change)
        assert as_begun(config, STORED / "proposed-paper.run") == config


@pytest.mark.parametrize("stored", [STORED, FIXTURES / "version1.1"], ids=["1.0", "1.1"])
def test_results_stay_whole_when_a_section_is_added(stored, tmp_path):
    folder = shutil.copytree(stored / "results", tmp_path / "results")
    before = json.loads((folder / "results.json").read_text())
    Results(folder, {}, "", "another").finish()
    after = json.loads((folder / "results.json").read_text())
    assert after["tables"] == before["tables"] and after["sections"]["evaluate"] == before["sections"]["evaluate"]
    assert f"{before['tables']['evaluate'][1]['window_psnr']:.2f}" in (folder / "report.html").read_text()
