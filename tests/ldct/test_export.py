"""Networks outside ldct: in ONNX Runtime, and in Keras's own files."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
from ct_files import ROOT, finish, image, start_python

import ldct
from adain_cyclegan.backend import in_float32, keras
from adain_cyclegan.denoiser import NetworkDenoiser
from adain_cyclegan.recipe import Noise
from ldct import networks, recipes
from ldct.baselines.imagenet import Vgg

TRAINING = {"low_noise_hu": 30.0, "full_noise_hu": 15.0, "quietest_noise_hu": 25.0}
VGG = Vgg([np.ones((3, 3, 3, 2), "f4"), np.ones(2, "f4")], [False])


def recipe_of(method, recipe="paper", **changes):
    config = replace(recipes.preset(method, recipe, "smoke"), **{"width": 4} | changes)
    return recipes.network_recipe(config, Noise.of(TRAINING), VGG)


def differences(model, path, shape, noises_hu):
    ldct.export(model, path, shape)
    session, ours = onnxruntime.InferenceSession(path), ldct.load(model)
    for noise_hu in noises_hu:
        hu = image(0, noise_hu, shape) + np.linspace(0, 1, shape[1], dtype="f4")  # no corner is flat, as padding is
        hu[40:42, 60:62] = 2300, 5000
        with in_float32():
            expected = ours.denoise(hu, noise_hu=noise_hu)
        (found,) = session.run(["restored"], {"hu": hu, "noise_hu": np.array(noise_hu, "f4")})
        assert np.std(expected - hu) > 0.05
        yield np.abs(found - expected).max()


def test_the_bundled_network_in_faint_usual_and_heavy_noise(tmp_path, monkeypatch):
    monkeypatch.setattr("ldct_core.guards.limit", lambda *_: None)  # the one guard that the file does not hold
    assert max(differences("adain", tmp_path / "a.onnx", (150, 560), (8, 15, 30, 140))) < 0.1


@pytest.mark.parametrize(
    ("method", "changes"),
    [("proposed", {"wavelet": "haar", "level": 3, "window": None}), ("cyclegan", {}), ("ad_net", {}), ("ctformer", {})],
)
def test_other_networks(method, changes, tmp_path):
    recipe, random = recipe_of(method, **changes), np.random.default_rng(0)
    weights = [one if one.any() else random.normal(0, 0.2, one.shape) for one in recipe.generator().get_weights()]
    NetworkDenoiser(recipe, TRAINING, weights).save(str(tmp_path / "m"))
    assert max(differences(tmp_path / "m", tmp_path / "m.onnx", (96, 128), [30])) < 0.1


def test_what_cannot_be_exported(command, tmp_path):
    (tmp_path / "mine.onnx").write_text("mine")
    assert "no network" in command("export", "gusl", tmp_path / "g.onnx")[1]
    assert command("export", "adain", tmp_path / "mine.onnx")[0] == 2 and (tmp_path / "mine.onnx").read_text() == "mine"


PATCHES = np.random.default_rng(0).normal(0, 0.03, (2, 2, 32, 32, 1)).astype("f4")


def test_networks_survive_keras_files_in_a_new_process(tmp_path):
    random, expected = np.random.default_rng(0), {}
    models = [ldct.load("adain").generator, networks.Generator(2, switchable=False, output_scale=0.5)]
    models += [networks.ResNet(1), networks.Discriminator(2, gain=3), networks.RedCNN(2, gain=2.0), networks.AdNet(1)]
    for number, model in enumerate(
        [*models, networks.MapNN(4, modules=2), networks.WganVggGenerator(4), networks.CTformer(4)]
    ):
        model.set_weights([one if one.any() else random.normal(0, 0.1, one.shape) for one in model.get_weights()])
        expected[str(number)] = model(PATCHES[0])
        model.save(tmp_path / f"{number}.keras")
    np.savez(tmp_path / "expected.npz", given=PATCHES[0], **expected)
    script = """import ldct.networks, keras, numpy as np
known = dict(np.load("expected.npz"))
given = known.pop("given")
for name, output in known.items():
    np.testing.assert_allclose(keras.models.load_model(name + ".keras")(given), output, atol=1e-5)
print(len(known))"""
    assert finish(start_python("-c", script, cwd=tmp_path, PYTHONPATH=str(ROOT)))[0].strip() == "9"


@pytest.mark.parametrize(
    ("method", "recipe", "changes"), [("proposed", "stable", {}), ("map_nn", "", {"critic_steps": 1, "modules": 1})]
)
def test_a_saved_trainer_keeps_its_weights_and_optimisers(method, recipe, changes, tmp_path):
    model, random = recipe_of(method, recipe, width=1, **changes).trainer(), np.random.default_rng(0)
    for player in model.players:
        for variable in player.optimizer.variables:
            variable.assign(random.integers(1, 9, variable.shape))
    model.save(tmp_path / "m.keras")
    loaded = keras.models.load_model(tmp_path / "m.keras")
    for own, other in zip(model.players, loaded.players, strict=True):
        for a, b in zip(
            own.variables + own.optimizer.variables, other.variables + other.optimizer.variables, strict=True
        ):
            np.testing.assert_array_equal(a.numpy(), b.numpy())
