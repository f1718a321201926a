"""What two slices of a stack have in common, from their pixels alone: how much anatomy, and how much noise.

Positions cannot tell either. An array has none, and how far noise is shared depends on pitch, thickness and algorithm.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ldct_core.hu import BODY_HU, Array
from ldct_core.noise import BLOCK, CONSTANT, HEAVY_NOISE_HU, QUIET_SHARE, about_plane, blocks, measurable

BLOCKS = 1024  # about as many are looked at, whatever the size of the slice
FEWEST_BLOCKS = 16
ALIKE_HU, ALIKE_NOISES = 8.0, 0.25  # two blocks show the same tissue if their means differ by less than the sum
RELATED = (0.45, 0.6)  # `likeness` rises from 0 to 1 between these shares of such blocks in the body
OTHER_DOSE = (1.2, 1.6)  # and falls again between these ratios of the two slices' noise
# Either shows that two slices are near. In heavy noise even distant slices help.
NEAR_SHARED, NEAR_ALIKE = 0.22, (0.72, 0.85)
STRICTER_HU = (60.0, 90.0)  # the share asked for rises between these, since noise makes any two slices more alike
# Others are probably near from these shares on. Half a step gains most of what a whole one would, and risks far less.
PROBABLY_NEAR, HALF_A_STEP = (0.58, 0.64), 0.5


@dataclass(frozen=True)
class Sketch:
    """A sample of a slice's blocks."""

    shape: tuple[int, ...]
    mean_hu: Array
    variance: Array  # about each block's plane
    fine: Array  # (blocks, values): its mixed second differences, which hold noise and next to no anatomy
    measurable: Array

    @classmethod
    def of(cls, tamed: Array) -> Self:
        step = max(math.isqrt(tamed.size // BLOCK**2 // BLOCKS), 1)
        values = blocks(tamed)[::step, ::step].reshape(-1, BLOCK**2)
        fine = np.diff(np.diff(values.reshape(-1, BLOCK, BLOCK), axis=1), axis=2).reshape(-1, (BLOCK - 1) ** 2)
        mean_hu, variance = about_plane(values)
        return cls(tamed.shape, mean_hu, variance, fine, measurable(mean_hu, variance))


class Kinship(NamedTuple):
    likeness: float = 0.0  # 1 for neighbours in a volume, and 0 for slices that must not be mixed
    shared: float = 0.0  # the correlation of their noise
    near: float = 0.0  # 1 if they are surely of one volume, and 0 if they may be alike by chance


def kinship(one: Sketch, other: Sketch) -> Kinship:
    if one.shape != other.shape or (both := one.measurable & other.measurable).sum() < FEWEST_BLOCKS:
        return Kinship()
    quieter, noisier = sorted(math.sqrt(np.percentile(own.variance[both], QUIET_SHARE)) for own in (one, other))
    body = both | (np.maximum(one.mean_hu, other.mean_hu) > BODY_HU)
    alike = float(np.mean(np.abs(one.mean_hu - other.mean_hu)[body] < ALIKE_HU + ALIKE_NOISES * noisier))
    likeness = np.interp(alike, RELATED, (0, 1)) * np.interp(noisier / quieter, OTHER_DOSE, (1, 0))
    if not likeness:
        return Kinship()
    shared, enough = _correlation(one, other, both), float(np.interp(noisier, STRICTER_HU, NEAR_ALIKE))
    surely = shared > NEAR_SHARED or alike > enough or noisier > HEAVY_NOISE_HU[1]
    return Kinship(float(likeness), shared, 1.0 if surely else float(np.interp(alike, PROBABLY_NEAR, (0, HALF_A_STEP))))


def _correlation(one: Sketch, other: Sketch, chosen: Array) -> float:
    """From the energies of sum and difference, which are as 1 + r to 1 - r, in the flatter half of the blocks."""
    unevenness = one.variance + other.variance
    flat = chosen & (unevenness <= np.median(unevenness[chosen]))
    first, second = one.fine[flat], other.fine[flat]
    together, apart = (np.einsum("bv,bv->b", part, part) + CONSTANT for part in (first + second, first - second))
    return float(np.median((together - apart) / (together + apart)))
