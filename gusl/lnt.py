"""Statistics-based feature generation (Sec. 3, step 2; Fig. 5): a subset from each tree path, projected by LNT."""

import json
import math
from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
import xgboost

from gusl.least_squares import least_squares
from gusl.rows import Rows, quantised
from ldct_core.hu import Array

AUXILIARY_RATE, AUXILIARY_BINS = 0.3, 64
RIDGE = 1e-6

Subset = tuple[int, ...]


def auxiliary_trees(rows: Rows, trees: int, depth: int, seed: int) -> Any:
    settings = {"max_depth": depth, "eta": AUXILIARY_RATE, "max_bin": AUXILIARY_BINS, "seed": seed}
    return xgboost.train(settings, quantised(rows, AUXILIARY_BINS), trees)


def _paths(node: dict[str, Any], above: Subset = ()) -> Iterator[tuple[Subset, float]]:
    """For each leaf, the features on the way to it and the squared error that it takes from the target."""
    if "leaf" in node:
        yield above, node["cover"] * node["leaf"] ** 2
    for child in node.get("children", ()):
        yield from _paths(child, (*above, int(node["split"].removeprefix("f"))))


def path_subsets(rows: Rows, *, count: int, depth: int, seed: int = 0) -> list[Subset]:
    """The features along each path of a shallow XGBoost model: the `count` distinct subsets whose leaves do most."""
    trees = 2 * math.ceil(count / 2 ** (depth - 1))  # two leaves share each path, and some paths share their features
    dumps = auxiliary_trees(rows, trees, depth, seed).get_dump(with_stats=True, dump_format="json")
    paths = sorted((path for dump in dumps for path in _paths(json.loads(dump))), key=lambda path: -path[1])
    return _distinct(features for features, _ in paths)[:count]


def _distinct(subsets: Iterable[Iterable[int]]) -> list[Subset]:
    """One feature alone would only be rescaled."""
    return [subset for subset in dict.fromkeys(tuple(sorted(set(one))) for one in subsets) if len(subset) > 1]


class LNT:
    """The least-squares normal transform: for each subset, the sum of its features that best predicts the target."""

    weights: Array  # (features in, features out), zero outside each subset

    def __init__(self, *, subsets: Iterable[Iterable[int]]) -> None:
        self.subsets = _distinct(subsets)

    def fit(self, rows: Rows) -> Self:
        products: Any = 0
        for values, target in rows:
            columns = np.column_stack([values, target, np.ones(len(target))])
            products += columns.T @ columns
        centred = products - np.outer(products[-1], products[-1]) / products[-1, -1]
        gram, moments = centred[:-2, :-2], centred[:-2, -2]
        self.weights = np.zeros((len(gram), len(self.subsets)), np.float32)
        for column, subset in enumerate(map(list, self.subsets)):
            self.weights[subset, column] = least_squares(gram[np.ix_(subset, subset)], moments[subset], RIDGE)
        return self

    def transform(self, values: Array) -> Array:
        return values @ self.weights
