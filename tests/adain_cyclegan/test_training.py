import csv
import itertools
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import ndimage
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import ldct
from adain_cyclegan import patches, training
from adain_cyclegan.config import CHEST, PaperConfig, preset
from adain_cyclegan.monitor import Monitor
from adain_cyclegan.recipe import Noise, PaperRecipe
from adain_cyclegan.record import Record
from adain_cyclegan.stable.config import StableConfig
from adain_cyclegan.stable.recipe import StableRecipe
from adain_cyclegan.wavelet import high_frequency
from data_prep.phantoms import chest_dataset
from ldct_core.errors import InputError
from ldct_core.metrics import min_max_scores

TINY = StableConfig(width=4, patch=32, steps=60, learning_rate=3e-3)


def stable(**changes):
    return partial(StableRecipe, replace(TINY, **changes))


@contextmanager
def open_patches(low, full, recipe, directory):
    with patches.PatchCache(directory) as cache:
        yield patches.Patches(cache.get_store(low, full, recipe, ""), recipe)


def log(folder):
    rows = csv.DictReader((folder / "log.csv").read_text().splitlines())
    return [{key: float(value) for key, value in row.items() if key != "seconds"} for row in rows]


def test_a_stopped_run_resumes_with_all_its_state(pairs, unseen, tmp_path, monkeypatch):
    starts, advance = [], training._advance

    def stop_once(step, batches, *arguments):
        first = next(batches)
        starts.append([*(variable.numpy() for variable in step.state.variables), *first])
        assert step.state.trainer.judging.optimizer.iterations.numpy() == (0, 20, 20, 40)[len(starts) - 1]
        if len(starts) == 2:
            raise KeyboardInterrupt
        return advance(step, itertools.chain([first], batches), *arguments)

    monkeypatch.setattr(training, "_advance", stop_once)
    with pytest.raises(KeyboardInterrupt):
        training.train(*pairs, stable(), tmp_path / "cut")
    with pytest.raises(InputError, match="steps 60 -> 80"):
        training.train(*pairs, stable(steps=80), tmp_path / "cut")
    resumed, (low, full) = training.train(*pairs, stable(), tmp_path / "cut").model, unseen
    for before, after in zip(starts[1], starts[2], strict=True):
        np.testing.assert_array_equal(before, after)
    assert [row["step"] for row in log(tmp_path / "cut")] == [20, 40, 60]
    assert np.std(resumed.denoise(low) - full) < np.std(low - full)
    events = EventAccumulator(str(tmp_path / "cut")).Reload()
    assert [event.step for event in events.Scalars("cycle_loss")] == [20, 40, 60] and events.Tags()["images"]


def test_divergence_stops_and_keeps_the_last_good_model(pairs, unseen, tmp_path, monkeypatch):
    draw = patches.Patches.__call__
    monkeypatch.setattr(
        patches.Patches, "__call__", lambda self, n: tuple(x * (np.nan if n > 25 else 1) for x in draw(self, n))
    )
    with pytest.raises(InputError, match=r"by step 40.*best\.ldct"):
        training.train(*pairs, stable(method="supervised"), tmp_path)
    kept = training.train(*pairs, stable(method="supervised"), tmp_path, keep_diverged=True).model
    assert "no longer finite" in kept.training["diverged"] and kept.training["chosen_step"] == 20
    np.testing.assert_array_equal(ldct.load(tmp_path / "best.ldct").denoise(unseen[0]), kept.denoise(unseen[0]))


def test_a_short_run_of_the_papers_recipe_lowers_the_error(tmp_path):
    fitted, test = chest_dataset(patients=3, slices=1).split()
    config = replace(preset("proposed", "smoke", experiment=CHEST), steps=200)
    model, _ = training.train(fitted.low, fitted.full, partial(PaperRecipe, config), tmp_path)
    model.save(tmp_path / "model")
    low, full = test.low[0], test.full[0]
    before, after = (min_max_scores(hu, full, low)[0] for hu in (low, ldct.load(tmp_path / "model").denoise(low)))
    assert before == pytest.approx(22.86, abs=2) and after > before + 2


def test_the_papers_budget_keeps_the_last_weights_as_they_are(pairs, tmp_path, monkeypatch):
    steps, make = [], training.make_step
    monkeypatch.setattr(training, "make_step", lambda *arguments: steps.append(make(*arguments)) or steps[0])
    config = replace(preset("supervised", "paper"), width=4, patch=32, steps=40)
    model, _ = training.train(*pairs, partial(PaperRecipe, config), tmp_path, keep_diverged=True)
    for saved, live in zip(model.weights, steps[0].state.trainer.kept, strict=True):
        np.testing.assert_array_equal(saved, live.numpy().astype(saved.dtype))


@pytest.mark.parametrize("keep_last", [True, False])
def test_only_a_recipe_that_chooses_stops_early(keep_last):
    record = Record(keep_last)
    for step, harmful in enumerate([0, 1, 1, 1], 1):
        record.add({"step": step, "harmful": harmful, "penalty": step}, [step])
    assert (record.best_weights, bool(record.failure(finished=True))) == (([4], False) if keep_last else ([1], True))
    record.add({"step": 5, "harmful": 0, "penalty": np.nan}, [5])
    assert "finite" in record.failure(finished=False) and record.best_weights != [5] and record.usable


def test_the_supervised_error_is_between_ct_images(tmp_path):
    low = np.random.default_rng(0).normal(0, 100, (32, 32)).astype(np.float32)
    recipe = PaperRecipe(PaperConfig("supervised", patch=32), Noise(30, 15))
    with open_patches([low], [low - 80], recipe, tmp_path) as draw:
        given, target = (1024 * batch for batch in draw(0))
    np.testing.assert_allclose(np.sort(given.ravel()), np.sort(high_frequency(low).ravel()), atol=0.5)
    np.testing.assert_allclose(given - target, 80, atol=0.5)  # which neither high-frequency image shows


def test_swapped_pools_are_refused(pairs, tmp_path):
    with pytest.raises(InputError, match="swapped"):
        training.train(pairs[1], pairs[0], stable(), tmp_path)


def test_signs_prefer_the_full_dose_to_noise_blur_and_shift(pairs):
    low, full = pairs[0][0], pairs[1][0]
    outputs = {"full": full, "input": low, "blurred": ndimage.gaussian_filter(low, 0.7), "shifted": full + 25}
    signs = {}
    for name, output in outputs.items():
        model = type("Fixed", (), {"restore": staticmethod(lambda hu, noise_hu, output=output: output)})
        signs[name], _ = Monitor([low], 2.0)(model)
    assert min(signs, key=lambda name: signs[name].penalty) == "full"
    assert signs["shifted"].harmful and not signs["full"].harmful


@pytest.mark.parametrize("method", ["proposed", "supervised"])
def test_patches_are_flipped_crops_paired_only_for_supervision(tmp_path, monkeypatch, method):
    ramp, transformed = np.arange(50 * 60, dtype=np.float32).reshape(50, 60) % 2048, []
    monkeypatch.setattr("adain_cyclegan.recipe.high_frequency", lambda image, *_: transformed.append(1) or image)
    with open_patches([ramp], [ramp], PaperRecipe(PaperConfig(method, patch=16), Noise(30, 15)), tmp_path) as draw:
        batches = [np.squeeze(draw(number)) * 1024 for number in range(40)]
    steps = {(np.median(np.diff(low, axis=0)), np.median(np.diff(low, axis=1))) for low, _ in batches}
    assert steps == {(60, 1), (60, -1), (-60, 1), (-60, -1)}
    assert all(np.array_equal(*pair) for pair in batches) == (method == "supervised")
    assert len(transformed) == (1 if method == "supervised" else 2) and not list(tmp_path.iterdir())
