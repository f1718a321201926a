"""The Relevant Feature Test (Sec. 3, step 2; Figs. 3 and 4)."""

from typing import Self

import numpy as np

from gusl.rows import Rows
from ldct_core.compiled import index, kernel
from ldct_core.hu import Array
from ldct_core.parallel import in_bands

BINS = 32


def rft_losses(rows: Rows, bins: int = BINS) -> Array:
    """For each feature, the least weighted mean squared error of a split at the centre of one of its equal bins.

    It reads the rows twice: for each feature's range, and for the targets between its thresholds.
    """
    lows, highs, sizes, totals, squares = zip(*(_summary(*batch) for batch in rows))
    lowest, highest, count = np.min(lows, 0).astype(float), np.max(highs, 0).astype(float), sum(sizes)
    mean = sum(totals) / count
    scale = bins / np.where(highest > lowest, highest - lowest, np.inf)
    tally = np.zeros((len(lowest), bins + 1, 2))
    for values, target in rows:
        in_bands(_tally, len(tally), values, target.astype(float) - mean, lowest, scale, tally)
    left_count, left_sum = np.moveaxis(tally.cumsum(1)[:, :bins], 2, 0)
    sides = left_count * (count - left_count)
    explained = np.divide(left_sum**2, sides, out=np.zeros_like(sides), where=sides > 0)
    return sum(squares) / count - mean**2 - explained.max(1)


def _summary(values: Array, target: Array) -> tuple[Array, Array, int, float, float]:
    return values.min(0), values.max(0), len(target), target.sum(dtype=float), np.square(target, dtype=float).sum()


@kernel
def _tally(first: int, end: int, values: Array, target: Array, lowest: Array, scale: Array, tally: Array) -> None:
    """Add to the count and the sum of the targets, by feature and by the number of bin centres under its value."""
    for row in range(len(values)):
        for feature in range(index(first), index(end)):
            centres_below = index(int((values[row, feature] - lowest[feature]) * scale[feature] + 0.5))
            tally[feature, centres_below, 0] += 1
            tally[feature, centres_below, 1] += target[row]


def elbow(losses: Array) -> int:
    """How many features come before the point where the sorted curve lies farthest from its chord."""
    curve = np.sort(losses)
    return int(np.argmax(np.abs(curve - np.linspace(curve[0], curve[-1], len(curve))))) + 1


def ranks(losses: Array) -> Array:
    return np.argsort(np.argsort(losses, kind="stable"))


class RFT:
    """Keeps the features that rank best on the training and the validation rows together."""

    training_loss: Array
    validation_loss: Array
    selected: Array

    def __init__(self, *, bins: int = BINS, most: int | None = None) -> None:
        self.bins, self.most = bins, most

    def fit(self, training: Rows, validation: Rows) -> Self:
        self.training_loss, self.validation_loss = rft_losses(training, self.bins), rft_losses(validation, self.bins)
        from_origin = np.maximum(ranks(self.training_loss), ranks(self.validation_loss))
        self.selected = np.argsort(from_origin, kind="stable")[: elbow(self.training_loss)][: self.most]
        return self

    def transform(self, values: Array) -> Array:
        return values[:, self.selected]
