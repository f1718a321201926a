"""Which pixels become training rows."""

import numpy as np

from ldct_core.hu import Array


def draw(emphasis: Array, count: int, random: np.random.Generator) -> Array:
    """About `count` distinct flat pixel numbers, in order, each drawn with a chance that follows its emphasis."""
    chance = emphasis.ravel() * np.float32(count / emphasis.sum())
    return np.flatnonzero(random.random(chance.size, np.float32) < chance)
