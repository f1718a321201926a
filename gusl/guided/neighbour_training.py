"""Fitting the stage on neighbouring slices, to short runs of pairs that the levels have denoised one by one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, compress
from pathlib import Path

import numpy as np

from gusl.guided import leaks, objects
from gusl.guided.config import BareGuidedConfig
from gusl.guided.emphasis import emphasis_of
from gusl.guided.gates import TERMS
from gusl.guided.neighbours import BANDS, FACTORS, FEATURES, LINEAR, REACH, WEIGHTS, NeighbourStage, Scene
from gusl.least_squares import ridged
from gusl.regression import fit_forest
from gusl.rows import Batch, on_disk
from gusl.sampling import draw
from ldct_core.denoiser import Denoiser
from ldct_core.hu import Array
from ldct_core.noise import noise_level
from ldct_core.parallel import threaded_map
from ldct_core.progress import progress
from ldct_core.resampling import resized
from ldct_core.scan_field import read_training_slices
from ldct_core.slices import Slices, pick, spread
from ldct_core.stack import Stack, is_within_volume

Run = tuple[Slices, Slices]  # a few consecutive slices, at low and at full dose
RUN = 2 * REACH + 2
FEWEST_RUNS = 2  # one is for validation
MIDDLE = REACH
FITTED = (0, MIDDLE, MIDDLE + 1)  # an end of the run, the slice that gets objects, and one that must not
STRIDES = (1, 1, 2)  # every other slice stands for a scan with gaps
ROWS, LEAST_LEAF_ROWS = 12_000, 1000  # the first from each fitted slice
TREES, LEARNING_RATE = 70, 0.4  # few trees, since each costs time, and so long steps
RIDGE = 1e-3
PROBED_RUNS = 32


def is_volume(low: Slices) -> bool:
    """Whether a run's slices have one size, and its middle one gets help from its neighbours."""
    slices = list(low)
    return len({hu.shape for hu in slices}) == 1 and is_within_volume(slices, MIDDLE)


def runs_in(low: Slices, full: Slices, most: int) -> list[Run]:
    """Evenly spread through pairs that are in order of position. Scattered slices give none.

    Every second run is reversed, so that an offset in z between the two doses has no consistent sign to learn.
    """
    starts = spread(max(len(low) - RUN + 1, 0), min(most, len(low) // 4))
    strides = (min(STRIDES[number % len(STRIDES)], len(low) // RUN) for number in range(len(starts)))
    spans = [range(min(at, len(low) - RUN * by), len(low), by)[:RUN] for at, by in zip(starts, strides)]
    spans = [span[::-1] if index % 2 else span for index, span in enumerate(spans)]
    found = threaded_map(lambda span: is_volume(pick(low, span)), spans)
    runs: list[Run] = [(pick(low, span), pick(full, span)) for span in compress(spans, found)]
    return runs if len(runs) >= FEWEST_RUNS else []


def _scenes(model: Denoiser, run: Run, config: BareGuidedConfig, number: int) -> Iterator[tuple[Scene, Array, Array]]:
    """The run's fitted slices, each with flat pixel numbers and what those should change by, in noises."""
    random, (low, full) = np.random.default_rng([config.seed, number]), _tamed(run)
    added_hu = objects.scattered(full[MIDDLE], noise_level(low[MIDDLE]), config.objects, random)
    stack = Stack([hu + added_hu * (at == MIDDLE) for at, hu in enumerate(low)], model.alone, REACH)
    for at in FITTED:
        own, neighbours = stack.with_neighbours(at)
        if neighbours:
            scene = Scene(own, neighbours)
            target_hu = resized(full[at] + added_hu * (at == MIDDLE), scene.estimate.shape) - scene.estimate
            pixels = draw(emphasis_of(scene.estimate, own.noise_hu), ROWS, random)
            yield scene, pixels, target_hu.ravel()[pixels] / scene.unit_hu


def _tamed(run: Run) -> list[list[Array]]:
    return [list(dose) for dose in zip(*(read_training_slices(run, index) for index in range(len(run[0]))))]


def _fit_weights(model: Denoiser, runs: Sequence[Run], config: BareGuidedConfig) -> tuple[Array, list[int]]:
    """And the numbers of the runs in which slices were mixed."""
    probed = spread(len(runs), PROBED_RUNS)

    def study(number: int) -> tuple[list[Batch], list[Array]]:
        rows = [
            (np.array([plane.ravel()[pixels] for plane in scene.design()]), target)
            for scene, pixels, target in _scenes(model, runs[number], config, number)
        ]
        return rows, [leaks.bounds(model, *_tamed(runs[number]))] if number in probed else []

    gram, moments, bounds, mixed = np.zeros((WEIGHTS, WEIGHTS)), np.zeros(WEIGHTS), [np.empty((0, WEIGHTS))], []
    studies = progress(threaded_map(study, range(len(runs))), "GUSL neighbours", len(runs))
    for number, (rows, own_bounds) in enumerate(studies):
        bounds += own_bounds
        mixed += [number] if rows else []
        for values, target in rows:
            gram += values @ values.T
            moments += values @ target
    weights = leaks.bounded_least_squares(ridged(gram, RIDGE), moments, np.concatenate(bounds)) if mixed else moments
    return weights.astype(np.float32).reshape(FACTORS, BANDS, TERMS), mixed


def fit_stage(model: Denoiser, runs: Sequence[Run], config: BareGuidedConfig, folder: Path) -> NeighbourStage | None:
    """None if the model finds no slices to mix in the runs, as when it leaves them alone.

    The trees read what the weights have made of a slice, so the runs are gone through twice.
    """
    weights, mixed = _fit_weights(model, runs, config)
    if len(mixed) < FEWEST_RUNS:
        return None

    def for_trees(number: int) -> list[Batch]:
        rows = []
        for scene, pixels, target in _scenes(model, runs[number], config, number):
            values = scene.fused(weights).reshape(FEATURES, -1)[:, pixels]
            rows.append((values.T, target - values[LINEAR]))
        return rows

    def batches(numbers: Sequence[int]) -> Iterator[Batch]:
        return chain.from_iterable(progress(threaded_map(for_trees, numbers), "GUSL neighbours' rows", len(numbers)))

    checked = [mixed[at] for at in spread(len(mixed), max(len(mixed) // 5, 1))]
    fitted = [number for number in mixed if number not in checked]
    with on_disk(batches(fitted), folder) as rows, on_disk(batches(checked), folder) as held_out:
        forest = fit_forest(rows, held_out, TREES, replace(config, learning_rate=LEARNING_RATE), LEAST_LEAF_ROWS)
    return NeighbourStage(weights, forest)
