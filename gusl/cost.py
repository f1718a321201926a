"""An estimate of GUSL's time and disk space, from timing each step of one level on one slice."""

from collections.abc import Callable
from time import perf_counter

import numpy as np

from gusl.planes import View
from gusl.pyramid import downscale, pad_to_fit, upscale
from gusl.recipe import Recipe
from gusl.regression import fit_forest
from gusl.training import split_views
from ldct_core.cost import Cost
from ldct_core.noise import noise_level
from ldct_core.parallel import cores
from ldct_core.scan_field import read_training_slices
from ldct_core.slices import Slices

SELECTION_ROW_COUNT, TREE_ROW_COUNT = 5_000, 60_000  # timed, at most
TIMED_TREE_COUNT = 10
BYTES_PER_VALUE, BYTES_PER_TREE, BYTES_PER_LEVEL = 4, 184, 200_000


def _time_call[Result](function: Callable[[], Result]) -> tuple[Result, float]:
    started = perf_counter()
    return function(), perf_counter() - started


def _time_second_call[Result](function: Callable[[], Result]) -> tuple[Result, float]:
    """The first call may compile."""
    function()
    return _time_call(function)


def estimate_cost(recipe: Recipe, low: Slices, full: Slices) -> Cost:
    """Return the cost of `training.train` if no level stops early."""
    config, random = recipe.config, np.random.default_rng(0)
    pair, read_seconds = _time_call(lambda: read_training_slices([low, full], len(low) // 2))
    noise_hu, noise_seconds = _time_call(lambda: noise_level(pair[0]))
    low_hu, full_hu = map(pad_to_fit, pair)
    view, kind = View(low_hu, upscale(downscale(low_hu)), noise_hu), recipe.MODEL.REPRESENTATION
    representation, fit_seconds = _time_second_call(lambda: kind.fit(lambda: iter([(view, full_hu)]), random))
    planes, planes_seconds = _time_second_call(lambda: representation.planes(view, np.arange(kind.PLANES)))
    target = (full_hu - planes.start).ravel() / np.float32(planes.unit_hu)

    def draw_rows(features: np.ndarray, count: int) -> list[tuple[np.ndarray, np.ndarray]]:
        pixels = np.sort(random.integers(target.size, size=count))
        return [(planes.sample(features, pixels), target[pixels])]

    def select_features() -> np.ndarray:
        return recipe.select(*(draw_rows(kind.CANDIDATES, SELECTION_ROW_COUNT) for _ in range(2)))[0]

    selected, selection_seconds = _time_second_call(select_features)
    row_count = min(config.rows, TREE_ROW_COUNT)
    rows = draw_rows(kind.CANDIDATES[selected], row_count)
    _, setup_seconds = _time_call(lambda: fit_forest(rows, rows, 1, config, recipe.LEAST_LEAF_ROWS))
    forest, seconds = _time_call(lambda: fit_forest(rows, rows, 1 + TIMED_TREE_COUNT, config, recipe.LEAST_LEAF_ROWS))
    seconds_per_tree = max(seconds - setup_seconds, seconds / 4) / TIMED_TREE_COUNT / row_count * config.rows
    features = np.zeros((len(selected), 1, view.low.shape[1]), np.float32)
    line_seconds = _time_second_call(lambda: forest.predict_planes(features))[1] / len(forest.leaves)

    view_count = sum(map(len, split_views(len(low), config)))
    pass_count = 1 if len(selected) == len(kind.CANDIDATES) else 3  # RFT reads its rows twice
    image_seconds, inference_seconds, total = (read_seconds + noise_seconds) / cores(), 0.0, 0.0
    for scale, tree_count in zip(config.scales, config.trees):
        share = 4.0 ** (1 - scale)
        total += min(view_count, config.fit_views) * (share * fit_seconds + 2 * (image_seconds + inference_seconds))
        total += pass_count * view_count * (image_seconds + inference_seconds + share * planes_seconds)
        total += config.rows * (selection_seconds / SELECTION_ROW_COUNT + 2 * setup_seconds / row_count)
        total += tree_count * seconds_per_tree
        inference_seconds += share * (planes_seconds + tree_count * line_seconds * len(view.low) / cores())
    model_bytes = BYTES_PER_TREE * sum(config.trees) + BYTES_PER_LEVEL * len(config.trees)
    return Cost(total, inference_seconds, model_bytes, config.rows * (len(selected) + 1) * BYTES_PER_VALUE)
