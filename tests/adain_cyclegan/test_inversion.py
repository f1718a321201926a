"""The warm-up that prevents an inverted image, and what a run does if it happens anyway."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from adain_cyclegan import training
from adain_cyclegan.config import CARDIAC, CHEST, METHODS, PaperConfig, preset
from adain_cyclegan.monitor import compute_contrast_gain
from adain_cyclegan.recipe import Noise, PaperRecipe
from adain_cyclegan.record import Record
from adain_cyclegan.wavelet import high_frequency
from data_prep.phantoms import chest_dataset
from ldct_core.errors import TrainingError


@pytest.mark.parametrize("experiment", [CHEST, CARDIAC])
@pytest.mark.parametrize("budget", ["standard", "paper"])
def test_every_preset_of_the_papers_width_warms_up(budget, experiment):
    assert {preset(method, budget, experiment=experiment).warmup_steps for method in METHODS} == {1000}


@pytest.mark.parametrize("method", ["proposed", "supervised"])
def test_each_optimizer_rises_linearly_to_the_papers_rate(method):
    config = replace(preset(method, "paper", experiment=CHEST), width=1)
    for player in PaperRecipe(config, Noise(270, 70)).trainer().players:
        rates = []
        for step in (0, 499, 1000, 700_000):
            player.optimizer.iterations.assign(step)
            rates.append(float(player.optimizer.learning_rate))
        assert rates == pytest.approx([2e-6, 1e-3, 2e-3, 2e-3], rel=1e-2)


def test_the_contrast_gain_tells_inversion_from_denoising():
    data = chest_dataset(patients=1, slices=1)
    low, full = data.low[0], data.full[0]
    assert compute_contrast_gain(low, full) == pytest.approx(1, abs=0.15)
    assert compute_contrast_gain(low, low - 2 * high_frequency(low)) == pytest.approx(-1, abs=0.1)


@pytest.mark.parametrize(
    ("checks", "while_running", "at_the_end"), [("00110", False, False), ("00001", False, True), ("00111", True, True)]
)
def test_a_run_may_recover_from_a_brief_inversion(checks, while_running, at_the_end):
    record = Record(keep_last=True)
    for step, inverted in enumerate(map(int, checks), 1):
        record.add({"step": step, "harmful": inverted, "inverted": inverted, "penalty": 0}, [step])
    assert ["inverted" in record.failure(finished) for finished in (False, True)] == [while_running, at_the_end]
    assert record.usable != at_the_end


class NegatingRecipe(PaperRecipe):
    def generator(self):
        network = super().generator()
        network.change = lambda images, *arguments, change=network.change: change(images, *arguments) - 2 * images
        return network


def test_an_inversion_is_named_at_once_and_gives_no_model(pairs, tmp_path, capsys):
    recipe = partial(NegatingRecipe, PaperConfig("supervised", width=1, patch=32, steps=200, learning_rate=1e-6))
    with pytest.raises(TrainingError, match="inverted the image from step 20 to step 60"):
        training.train(*pairs, recipe, tmp_path, keep_diverged=True)
    assert "Step 20: the generator inverts the image" in capsys.readouterr().err
    assert not (tmp_path / training.BEST).exists()


@pytest.mark.parametrize("step_count", [1, 40, 1000, 4000, 780_001])
def test_checks_are_evenly_spaced(step_count):
    intervals = np.diff([0, *training.get_check_steps(step_count)])
    assert intervals.sum() == step_count and np.ptp(intervals) <= 1 and 0 < intervals.max() <= 2000
