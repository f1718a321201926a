"""An estimate of a network's time and disk space, from a few timed steps."""

import math
from pathlib import Path
from time import perf_counter
from typing import Any

from adain_cyclegan.patches import BYTES_PER_PIXEL, PatchCache, Patches
from adain_cyclegan.training import Setup, get_check_steps
from ldct_core.cost import Cost
from ldct_core.hu import tame
from ldct_core.slices import Slices, thin

SAMPLE_SLICE_COUNT = 4
MIN_TIMED_STEPS, MAX_TIMED_STEPS, TIMED_SECONDS = 2, 50, 0.5
BYTES_PER_VARIABLE = 4


def _time_step(step: Any, patches: Patches) -> float:
    """Return the seconds of one compiled step, and leave every variable as it was."""
    initial_values = [variable.numpy() for variable in step.state.variables]
    batch = next(step.batches(patches, 0))
    float(step(batch)["generator"])
    count, started = 0, perf_counter()
    while count < MIN_TIMED_STEPS or (count < MAX_TIMED_STEPS and perf_counter() - started < TIMED_SECONDS):
        float(step(batch)["generator"])
        count += 1
    seconds = (perf_counter() - started) / count
    step.sync()
    for variable, value in zip(step.state.variables, initial_values):
        variable.assign(value)
    return seconds


def estimate_cost(setup: Setup, low: Slices, full: Slices, directory: Path) -> Cost:
    """Return the cost of `training.train` with this `setup`, which stays untrained. Scratch goes in `directory`."""
    (step, model), sample = setup, [thin(dose, SAMPLE_SLICE_COUNT) for dose in (low, full)]
    recipe, hu = model.recipe, tame(sample[0][0])
    with PatchCache(directory) as cache:
        started = perf_counter()
        store = cache.get_store(sample[0], sample[1], recipe, "")
        caching_seconds = (perf_counter() - started) * len(low) / len(sample[0])
        step_seconds = _time_step(step, Patches(store, recipe))
    for _ in range(2):  # the first call compiles
        started = perf_counter()
        model.restore(hu, recipe.noise.low_hu)
    slice_seconds = perf_counter() - started
    validation_seconds = len(get_check_steps(recipe.config.steps)) * slice_seconds  # four crops make about one slice
    model_bytes = sum(array.nbytes for array in model.weights)
    checkpoint_bytes = BYTES_PER_VARIABLE * sum(math.prod(variable.shape) for variable in step.state.variables)
    return Cost(
        caching_seconds + recipe.config.steps * step_seconds + validation_seconds,
        slice_seconds,
        model_bytes * (1 + recipe.kept_checkpoints),
        BYTES_PER_PIXEL * hu.size * (len(low) + len(full)) + 2 * (checkpoint_bytes + 2 * model_bytes),
    )
