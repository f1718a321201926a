"""Confidence intervals for any statistic of slices or patients, from leaving out one group of them at a time.

*Estimates* are the statistic of everything, followed by its value without each group, or NaN for an empty group.
Arithmetic on two methods' estimates gives those of their difference, whose interval is then a paired one.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import stdtrit

from ldct_core.hu import Array


def estimates_of[Unit](
    statistics: Callable[[list[Unit]], dict[str, float]], groups: Sequence[list[Unit]]
) -> dict[str, Array]:
    filled = [number for number, group in enumerate(groups) if group]

    def without(left: int | None) -> dict[str, float]:
        units = [unit for number in filled if number != left for unit in groups[number]]
        return statistics(units) if units else {}

    values = [without(None), *(without(number) if group else {} for number, group in enumerate(groups))]
    return {name: np.array([own.get(name, np.nan) for own in values]) for name in values[0]}


def estimates_of_mean(groups: Sequence[list[float]]) -> Array:
    """The same, in time that grows only with the number of groups."""
    sums, counts = np.array([sum(group) for group in groups]), np.array([len(group) for group in groups])
    with np.errstate(invalid="ignore", divide="ignore"):
        others = np.where(counts > 0, (sums.sum() - sums) / (counts.sum() - counts), np.nan)
    return np.array([sums.sum() / counts.sum(), *others])


def half_width(estimates: Array) -> float:
    """Of the 95% interval. For a mean, this jackknife is Student's interval."""
    others = estimates[1:][np.isfinite(estimates[1:])]
    if len(others) < 2 or not np.isfinite(estimates[0]):
        return float("nan")
    return float(stdtrit(len(others) - 1, 0.975) * np.sqrt((len(others) - 1) * np.var(others)))
