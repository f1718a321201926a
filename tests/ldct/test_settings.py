"""--set, and fine-tuning."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st

import ldct
from adain_cyclegan.recipe import Noise
from adain_cyclegan.state import State
from data_prep.dataset import Dataset, Scan
from ldct import recipes
from ldct.settings import Settings, settable, worded
from ldct_core.runs import claim, settings_of

CONFIGS = [recipes.preset(method, recipe, "quick") for method in recipes.METHODS for recipe in recipes.RECIPES]
PROPOSED, GUSL = (recipes.preset(method, "paper", "quick") for method in ("proposed", "gusl"))


@pytest.mark.parametrize("config", CONFIGS)
def test_every_setting_reads_back_as_it_is_shown(config):
    settings = Settings.parse([worded(settable(config), " ")]).for_method(recipes.method_of(config))
    assert len(settings.checked([config])) == len(settable(config)) and settings.applied(config) == config


@given(st.floats(0, 100), st.sampled_from([" ", ",", ", ", "; "]))
def test_as_people_type_it(weight, between):
    text = between.join((f"Cycle-Weight = {weight!r}", "wavelet=Haar", "gusl.trees=1,2, 3,4", "adain.window=none"))
    settings = Settings.parse([text])
    assert settings.applied(PROPOSED) == replace(PROPOSED, cycle_weight=weight, wavelet="haar", window=None)
    assert settings.applied(GUSL) == replace(GUSL, trees=(1, 2, 3, 4))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cycle=5", "settings are: .*cycle_weight"),
        ("cycle_weight", "name=value"),
        ("cycle_weight=0,5", "not '0,5'"),
        ("cycle_weight=nan", "a number"),
        ("steps=1.5", "whole number"),
        ("wavelet=morl", "discrete"),
        ("patch=50", "multiple of 8"),
        ("trees=5", "each of the 4 scales.*guided-gusl.trees"),
        ("learning_rate=0.1", "say which"),
        ("seed=1", "--seed"),
        ("ctformer.width=8", "nothing trained here"),
    ],
)
def test_what_is_refused(text, message):
    with pytest.raises(ldct.InputError, match=message):
        Settings.parse([text]).checked([PROPOSED, GUSL])


@pytest.mark.parametrize("name", ["guided-gusl", "GUSL_guided"])
def test_a_setting_can_name_one_gusl(name):
    guided, settings = recipes.preset("gusl", "stable", "quick"), Settings.parse([f"{name}.trees=1,2,3 trees=4,5,6,7"])
    settings.checked([GUSL, guided])
    assert (settings.applied(guided).trees, settings.applied(GUSL).trees) == ((1, 2, 3), (4, 5, 6, 7))


@pytest.mark.parametrize(
    ("method", "recipe", "budget", "text", "expected"),
    [
        ("proposed", "paper", "paper", "batch=4", {"steps": 80 * 1000 // 4}),
        ("proposed", "paper", "paper", "batch=4 steps=7", {"steps": 7}),
        ("proposed", "stable", "paper", "batch=8", {"steps": 80 * 1000 // 8}),
        ("proposed", "paper", "quick", "patch=96", {"window": 64}),
        ("proposed", "paper", "quick", "patch=96 window=16", {"window": 16}),
        ("proposed", "paper", "quick", "width=64", {"warmup_steps": 1000}),
        ("red_cnn", "paper", "paper", "batch=16", {"steps": 100_000}),
    ],
)
def test_derived_settings_follow_the_changed_ones(method, recipe, budget, text, expected):
    settings = Settings.parse([text])
    config = settings.applied(settings.derive(partial(recipes.preset, method, recipe, budget, slices=1000)))
    assert expected.items() <= vars(config).items()


def test_wavelet_and_level_reach_the_network(unseen):
    config = Settings.parse(["wavelet=sym4 level=2"]).applied(PROPOSED)
    approximation, *details = pywt.wavedec2(unseen[0], "sym4", level=2)
    expected = pywt.waverec2([0 * approximation, *details], "sym4")
    np.testing.assert_allclose(recipes.network_recipe(config, Noise(30, 15)).seen(unseen[0]), expected, atol=0.01)
    assert recipes.stored_network_config(settings_of(config)) == config


def test_another_wavelet_leaves_a_method_without_one_alone():
    cyclegan, settings = recipes.preset("cyclegan", "paper", "quick"), Settings.parse(["wavelet=haar level=3"])
    assert (
        settings.applied(cyclegan) == cyclegan and settings.for_method("cyclegan").applied(cyclegan).wavelet == "haar"
    )


def test_a_run_at_another_level_is_not_resumed(tmp_path):
    with claim(tmp_path, settings_of(replace(PROPOSED, level=3))):
        pass
    with pytest.raises(ldct.InputError, match="level 3"), claim(tmp_path, settings_of(PROPOSED)):
        pass


def test_fine_tuning_goes_on_from_the_model(pairs, unseen, tmp_path):
    """The paper's recipe scales its output by the noise of its data, which is another here."""
    data, settings = Dataset("a", [Scan("a", *pairs)]), {"steps": 20, "width": 2}
    first = ldct.train("supervised", data, tmp_path / "a", budget="smoke", recipe="paper", settings=settings)
    noisier = Dataset("b", [Scan("b", [3 * low - 2 * full for low, full in zip(*pairs)][:3], pairs[1][:3])])
    still = {"steps": 1, "learning_rate": 1e-9}
    tuned = ldct.train("supervised", noisier, tmp_path / "b", budget="smoke", settings=still, start=tmp_path / "a")
    removed, again = (unseen[0] - model.restore(unseen[0], 30) for model in (first, tuned))
    assert np.std(again - removed) < 0.2 * np.std(removed) and set(first.training["scans"]) <= set(
        tuned.training["scans"]
    )
    for method, changes in (("adain", {}), ("supervised", {"width": 4})):
        with pytest.raises(ldct.InputError, match="fine-tuned"):
            ldct.train(method, data, tmp_path / "c", budget="smoke", settings=changes, start=tmp_path / "a")


def test_the_bundled_network_can_be_fine_tuned():
    model = ldct.load("adain")
    state = State(model.recipe)
    state.start_from(model.recipe, model)
    for found, expected in zip(state.model_weights(), model.weights, strict=True):
        np.testing.assert_array_equal(found, expected)
