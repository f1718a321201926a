"""How the guided configuration's training departs from the paper's."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from gusl.config import Config
from gusl.forest import Forest
from gusl.guided import objects
from gusl.guided.config import BareGuidedConfig
from gusl.guided.features import Guided
from gusl.guided.model import GuidedGUSL
from gusl.guided.neighbour_training import Run, fit_stage
from gusl.lnt import LNT, auxiliary_trees
from gusl.model import GUSL
from gusl.recipe import Recipe
from gusl.rows import Rows
from gusl.seed import SIDE
from ldct_core.hu import Array

TREES_PER_SUBSET, SUBSET_DEPTH = 4, 3
LNT_ROWS = 60_000  # plenty for a few linear features of 22 candidates


def merged_lnt(rows: Rows, config: Config) -> LNT:
    """A few wide LNT features, each from all the paths of several consecutive trees."""
    values, target = next(iter(rows))
    step = 1 + len(target) // LNT_ROWS
    few = [(values[::step], target[::step])]
    forest = Forest.from_booster(auxiliary_trees(few, config.subsets * TREES_PER_SUBSET, SUBSET_DEPTH, config.seed))
    groups = np.array_split(np.arange(len(forest.features)), config.subsets)
    subsets = [forest.features[trees][np.isfinite(forest.thresholds[trees])] for trees in groups]
    return LNT(subsets=subsets).fit(few)


class GuidedRecipe(Recipe):
    config: BareGuidedConfig
    MODEL = GuidedGUSL
    LEAST_LEAF_ROWS = 100

    def __init__(self, config: Config, runs: Sequence[Run] = ()) -> None:
        """With `runs` of neighbouring slices, the model gets a last stage for volumes."""
        super().__init__(config)
        self.runs = runs

    def taught(self, low: Array, full: Array, noise_hu: float, seed: Sequence[int]) -> tuple[Array, Array]:
        """With the same small objects in both doses."""
        added_hu = objects.scattered(full, noise_hu, self.config.objects, np.random.default_rng(seed))
        return low + added_hu, full + added_hu

    def complete(self, model: GUSL, folder: Path) -> None:
        if isinstance(model, GuidedGUSL) and len(self.runs):
            model.neighbours = fit_stage(model, self.runs, self.config, folder)

    def centroids(self, images: Iterable[Array]) -> Array:
        return np.zeros((0, SIDE * SIDE), np.float32)

    def select(self, training: Rows, validation: Rows) -> tuple[Array, dict[str, Array]]:
        """Context helps only in company, which RFT's test of one feature at a time cannot see, so all is kept."""
        return np.arange(len(Guided.CANDIDATES)), {}

    def generate(self, rows: Rows) -> tuple[LNT, dict[str, Array]]:
        return merged_lnt(rows, self.config), {}
