"""Model size and work per pixel (Sec. 4.3), counted from a fitted model.

Parameters: two for a split (feature and threshold), one for a leaf, and one for each number in the centroids, Saab
kernels, shrinkage weights, filters and non-zero LNT weights.

MACs: one for each multiplication, division, lone addition or comparison, per full-resolution pixel. A tree counts
every node of the complete tree that the compiled loop evaluates, not only the path that a pixel takes.
"""

import numpy as np

from gusl.forest import SPLITS
from gusl.model import GUSL

PYRAMID_MACS = 1 + 6 + 2  # pooling, cubic interpolation, Eq. 1
NOISE_MACS = 6


def parameters(model: GUSL) -> int:
    total = model.centroids.size
    for level in model.levels:
        splits = int(np.isfinite(level.forest.thresholds).sum())
        total += 2 * splits + splits + len(level.forest.leaves) + int(np.count_nonzero(level.lnt))
        total += sum(array.size for array in level.representation.arrays().values())
    return total


def macs_per_pixel(model: GUSL) -> int:
    scales = model.config.scales
    total = NOISE_MACS + len(model.centroids) / 4 ** (scales[0] - 1)
    for scale, level in zip(scales, model.levels):
        features = level.representation.macs_per_pixel(level.needed_planes) + int(np.count_nonzero(level.used_lnt))
        total += (PYRAMID_MACS + features + (SPLITS + 1) * len(level.forest.leaves)) / 4 ** (scale - 1)
    return round(total)
