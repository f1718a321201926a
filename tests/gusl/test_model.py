from dataclasses import replace

import numpy as np
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import ldct
from data_prep.choice import Choice
from data_prep.inventory import scan
from data_prep.pairing import find_datasets
from data_prep.phantoms import phantom_dataset
from experiments.gusl_figures import kernels, lnt_kernels
from experiments.speed.plain_gusl import plain_copy
from gusl import complexity, regression, training
from ldct.options import BUDGETS
from ldct.recipes import GUSL_PRESETS, gusl_recipe
from ldct_core.errors import InputError
from ldct_core.metrics import window_scores
from ldct_core.noise import noise_level
from ldct_core.quality.tissue import tissue_masks


def preset(name, budget, seed=0):
    return gusl_recipe(GUSL_PRESETS[name](budget, seed))


@pytest.fixture(scope="module")
def models(pairs, tmp_path_factory):
    return {
        name: training.train(*pairs, preset(name, "smoke"), tmp_path_factory.mktemp(name))
        for name in ("paper", "stable")
    }


@pytest.mark.parametrize("name", ["paper", "stable"])
def test_compiled_path_equals_numpy_and_xgboost(models, unseen, name):
    model, low = models[name], unseen[0][:150, :171]
    for view, level, plain in zip(model.views(low, noise_level(low)), model.levels, plain_copy(model).levels):
        planes = level.planes(view)
        rows = np.nan_to_num(planes.sample(level.features, np.arange(view.low.size)), posinf=0, neginf=0)
        expected = planes.start + plain.booster.inplace_predict(rows).reshape(view.low.shape) * planes.unit_hu
        np.testing.assert_allclose(level.predict(view), expected, atol=2e-3)
        # With features computed apart, rounding moves a few pixels across a threshold.
        assert np.percentile(np.abs(level.predict(view) - plain.predict(view)), 98) < 0.01


def test_ours_lowers_the_error_and_survives_saving(models, unseen, tmp_path):
    low, full = unseen
    assert np.std(models["stable"].denoise(low) - full) < 0.85 * np.std(low - full)
    for model in models.values():
        model.save(tmp_path / "model")
        np.testing.assert_array_equal(ldct.load(tmp_path / "model").denoise(low), model.denoise(low))


def test_the_papers_lowers_the_error_in_bone_too(tmp_path):
    fitted, test = phantom_dataset(patients=3, slices=2, side=384).split()
    config = replace(GUSL_PRESETS["paper"]("smoke"), trees=(60, 60, 100, 150), rows=40_000, subsets=32)
    model, low, full = training.train(fitted.low, fitted.full, gusl_recipe(config), tmp_path), test.low[0], test.full[0]
    before, after, bone = low - full, model.denoise(low) - full, tissue_masks(full)["bone"]
    assert np.std(after) < 0.9 * np.std(before) and np.std(after[bone]) < np.std(before[bone])
    denser = np.maximum(ndimage.gaussian_filter(full, 0.7) - 200, 0)  # twice as dense as any that it has seen
    assert np.std((model.denoise(low + denser) - full - denser)[bone]) < 1.1 * np.std(before[bone])
    assert max(np.count_nonzero(level.lnt, axis=0).max() for level in model.levels) <= config.path_depth


def test_the_papers_has_no_flips_and_selects_on_all_its_rows(pairs, tmp_path, monkeypatch):
    assert {GUSL_PRESETS["paper"](budget).orientations for budget in BUDGETS} == {1}
    recipe, counts = gusl_recipe(replace(GUSL_PRESETS["paper"]("smoke"), scales=(1,), rows=150_000)), []

    def count(*parts):
        counts.extend(sum(len(target) for _, target in rows) for rows in parts)
        raise KeyboardInterrupt

    monkeypatch.setattr(recipe, "select", count)
    with pytest.raises(KeyboardInterrupt):
        training.train(*pairs, recipe, tmp_path)
    assert counts[0] > 80_000 and counts[1] == pytest.approx(counts[0] / 4, rel=0.1)


def test_a_stopped_run_resumes_at_its_level_and_gives_the_same_model(models, pairs, tmp_path, monkeypatch):
    fitted, fit = [], training._fit_level

    def stop_once(*arguments):
        fitted.append(len(arguments[1].model.levels))
        if fitted == [0, 1]:
            raise KeyboardInterrupt
        return fit(*arguments)

    monkeypatch.setattr(training, "_fit_level", stop_once)
    with pytest.raises(KeyboardInterrupt):
        training.train(*pairs, preset("stable", "smoke"), tmp_path)
    with pytest.raises(InputError, match="seed 0 -> 1"):
        training.train(*pairs, preset("stable", "smoke", 1), tmp_path)
    training.train(*pairs, preset("stable", "smoke"), tmp_path).save(tmp_path / "resumed")
    models["stable"].save(tmp_path / "unbroken")
    assert fitted == [0, 1, 1, 2]
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "unbroken").read_bytes()


def test_a_stopped_level_keeps_its_selection_and_its_trees(models, pairs, unseen, tmp_path, monkeypatch):
    recipe, tree_counts, boost = preset("stable", "smoke"), [], regression._ResumableEarlyStopping.after_iteration

    def stop_once(self, *arguments):
        should_stop = boost(self, *arguments)
        tree_counts.append(len(self.errors))
        if len(tree_counts) == 24:  # in the last level
            raise KeyboardInterrupt
        return should_stop

    monkeypatch.setattr(regression, "CHECKPOINT_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(regression._ResumableEarlyStopping, "after_iteration", stop_once)
    with pytest.raises(KeyboardInterrupt):
        training.train(*pairs, recipe, tmp_path)
    recipe.select = recipe.generate = None  # calling either would fail
    resumed = training.train(*pairs, recipe, tmp_path)
    assert tree_counts == [*range(1, 11), *range(1, 11), *range(1, 21)]
    np.testing.assert_allclose(resumed.denoise(unseen[0]), models["stable"].denoise(unseen[0]), atol=0.01)


def test_trees_stop_early_as_in_xgboost_and_fall_back_from_a_full_gpu(monkeypatch, capsys):
    values = np.random.default_rng(0).normal(size=(600, 4)).astype(np.float32)
    target, config, train = values[:, 0] + values[::-1, 1], GUSL_PRESETS["paper"]("smoke"), xgboost.train
    rows, held_out = [(values[:300], target[:300])], [(values[300:], target[300:])]

    def train_without_gpu_memory(settings, *arguments, **options):
        if settings["device"] == "cuda":
            raise xgboost.core.XGBoostError("cudaErrorMemoryAllocation: out of memory")
        reference = train(settings, *arguments, evals=options["evals"], early_stopping_rounds=50, verbose_eval=False)
        expected_counts.append(reference.best_iteration + 1)
        return train(settings, *arguments, **options)

    expected_counts = []
    monkeypatch.setattr(regression, "device", lambda: "cuda")
    monkeypatch.setattr(xgboost, "train", train_without_gpu_memory)
    forest = regression.fit_forest(rows, held_out, 500, config, 1)
    assert [len(forest.leaves)] == expected_counts < [400] and "goes on with the CPU" in capsys.readouterr().err


def test_the_figure_shows_each_edge_classs_filter(models):
    filters = models["stable"].levels[-1].representation.filters
    mosaic = kernels(models["paper"], models["stable"]).axes[-1].images[0].get_array()
    expected = filters[0, 2, :25].reshape(5, 5)  # the usual noise regime; class 0 has no direction
    assert mosaic.shape == (48, 48)
    np.testing.assert_allclose(mosaic[:5, 6:11], expected / np.abs(expected).max(), atol=1e-5)


def test_swapped_doses_are_refused(pairs, tmp_path):
    with pytest.raises(InputError, match="swapped"):
        training.train(pairs[1], pairs[0], preset("stable", "smoke"), tmp_path)


@given(st.integers(2, 3000), st.integers(1, 4))
def test_validation_slices_are_not_trained_on(count, orientations):
    fitted, held_out = (
        {n for n, _ in views}
        for views in training.split_views(count, replace(GUSL_PRESETS["paper"](), orientations=orientations))
    )
    assert fitted and held_out and not fitted & held_out and len(fitted | held_out) == count


def test_parameters_are_counted_from_the_trees(models):
    model = models["paper"]
    dumps = "".join("".join(level.booster.get_dump()) for level in plain_copy(model).levels)
    linear = model.centroids.size + sum(25**2 + 49**2 + np.count_nonzero(level.lnt) for level in model.levels)
    assert complexity.parameters(model) == 2 * dumps.count("yes=") + dumps.count("leaf=") + linear


def test_drawn_lnt_kernels_are_the_features(models, unseen):
    model, level = models["paper"], models["paper"].levels[-1]
    *_, view = model.views(unseen[0], 20)
    windows = np.array([image[95:106, 95:106] for image in (view.low, view.low - view.coarse)])
    inputs = level.representation.planes(view, np.arange(76)).sample(
        level.features[: len(level.lnt)], np.array([100 * 192 + 100])
    )
    np.testing.assert_allclose((lnt_kernels(model) * windows).sum((1, 2, 3)), (inputs @ level.lnt)[0], atol=0.02)


def test_real_gain_on_a_left_out_training_patient(real_ct, tmp_path):
    data = find_datasets(scan(real_ct / "aapm-b30"), Choice())[0]
    fitted, test = data.only(["L143"]), data.only(["L192"])
    model = training.train(fitted.low, fitted.full, preset("stable", "quick"), tmp_path)
    gains = [
        window_scores(model.denoise(low), full)[0] - window_scores(low, full)[0]
        for low, full in zip(test.low, test.full)
    ]
    assert np.mean(gains) > 3.76  # the paper's
