"""XGBoost's trees as plain arrays, and the compiled loop that evaluates them a row of pixels at a time."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ldct_core.compiled import index, inline, kernel
from ldct_core.hu import Array
from ldct_core.model_file import require
from ldct_core.parallel import in_bands

DEPTH = 4
SPLITS = 2**DEPTH - 1


@dataclass(frozen=True)
class Forest:
    """Complete trees in heap order. A node that XGBoost did not split has an infinite threshold: all go left."""

    features: Array  # (trees, 15)
    thresholds: Array  # (trees, 15); a value under it goes left
    leaves: Array  # (trees, 16)
    base: float

    @classmethod
    def from_booster(cls, booster: Any) -> Self:
        learner = json.loads(booster.save_raw("json"))["learner"]
        trees = learner["gradient_booster"]["model"]["trees"]
        features = np.zeros((len(trees), SPLITS), np.int32)
        thresholds = np.full((len(trees), SPLITS), np.inf, np.float32)
        leaves = np.zeros((len(trees), SPLITS + 1), np.float32)
        for number, tree in enumerate(trees):
            pending = [(0, 0)]
            while pending:
                node, place = pending.pop()
                if tree["left_children"][node] < 0:
                    while place < SPLITS:
                        place = 2 * place + 1
                    leaves[number, place - SPLITS] = tree["split_conditions"][node]
                elif place >= SPLITS:
                    raise ValueError(f"the compiled predictor takes trees of depth {DEPTH} or less")
                else:
                    features[number, place] = tree["split_indices"][node]
                    thresholds[number, place] = tree["split_conditions"][node]
                    pending += [(tree["left_children"][node], 2 * place + 1)]
                    pending += [(tree["right_children"][node], 2 * place + 2)]
        return cls(features, thresholds, leaves, float(learner["learner_model_param"]["base_score"].strip("[]")))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], inputs: int) -> Self:
        """Every shape and index is checked, since the compiled loop checks none."""
        features = arrays["features"].astype(np.int32).reshape(-1, SPLITS)
        thresholds = arrays["thresholds"].astype(np.float32).reshape(len(features), SPLITS)
        leaves = arrays["leaves"].astype(np.float32).reshape(len(features), SPLITS + 1)
        require(((features >= 0) & (features < inputs)).all(), "a tree reads an unknown feature")
        return cls(features, thresholds, leaves, float(arrays["base"]))

    def arrays(self) -> dict[str, Array]:
        return {name: np.asarray(value) for name, value in vars(self).items()}

    def used(self) -> Array:
        return np.unique(self.features[np.isfinite(self.thresholds)])

    def predict_planes(self, planes: Array) -> Array:
        """For float32 (features, rows, columns)."""
        out: Array = np.full(planes.shape[1:], self.base, np.float32)
        offsets = self.features.astype(np.int64) * out.size
        in_bands(add_trees, len(out), planes.ravel(), out.shape[1], offsets, self.thresholds, self.leaves, out)
        return out


@inline
def _branch(places: Array, limits: Array, leaves: Array, node: int) -> tuple[Any, ...]:
    """A node of the third layer, its children and their leaves, as plain numbers that can stay in registers."""
    left, right, leaf = 2 * node + 1, 2 * node + 2, 4 * node + 3 - SPLITS
    tests = (places[node], limits[node]), (places[left], limits[left]), (places[right], limits[right])
    return tests, (leaves[leaf], leaves[leaf + 1], leaves[leaf + 2], leaves[leaf + 3])


@inline
def _choose(flat: Array, pixel: int, tests: tuple[Any, ...], values: tuple[Any, ...]) -> float:
    """Two layers of a tree."""
    top = flat[index(tests[0][0] + pixel)] < tests[0][1]
    left = values[0] if flat[index(tests[1][0] + pixel)] < tests[1][1] else values[1]
    right = values[2] if flat[index(tests[2][0] + pixel)] < tests[2][1] else values[3]
    return left if top else right


@kernel
def add_trees(
    first: int, end: int, flat: Array, stride: int, offsets: Array, thresholds: Array, leaves: Array, out: Array
) -> None:
    """Add the trees to rows of `out`. Every node is evaluated: selects vectorise, and branches would not."""
    total, lower = np.empty(out.shape[1], np.float32), np.empty((4, out.shape[1]), np.float32)
    for row in range(first, end):
        total[:] = 0
        start = row * stride
        for tree in range(len(offsets)):
            places, limits = offsets[tree], thresholds[tree]
            for branch in range(4):
                tests, values = _branch(places, limits, leaves[tree], 3 + branch)
                for x in range(len(total)):
                    lower[branch, x] = _choose(flat, start + x, tests, values)
            top = (places[0], limits[0]), (places[1], limits[1]), (places[2], limits[2])
            for x in range(len(total)):
                total[x] += _choose(flat, start + x, top, (lower[0, x], lower[1, x], lower[2, x], lower[3, x]))
        for x in range(len(total)):
            out[row, x] += total[x]
