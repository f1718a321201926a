"""The noise of one slice, measured without a reference: its level, its grain, and how well it can be told from anatomy.

There are two estimates. Blocks of 8x8 pixels give the level directly, if enough of them are flat. Windows of 4x4 pixels
are flat even where a pixel is several millimetres wide, but hold only the finest part of the noise, so their estimate
is corrected for the grain. Where the two agree the first is used, and where they do not, anatomy has raised it.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ldct_core.hu import Array
from ldct_core.resampling import resized, shrunk_shape

BLOCK, WINDOW = 8, 4
QUIET_SHARE, FLAT_SHARE = 30, 15  # the percentiles of blocks and of windows that are taken to hold noise alone
FLATTEST_SHARE, ALIKE = 2, 2.6  # in noise alone, this percentile has at least 1 / ALIKE of a flat window's variance
SMALLEST_HU = 0.5
CONSTANT = 1e-3  # a variance in HU squared
SOFT_HU = 200.0  # soft tissue lies this near to water
ACROSS_EDGE_HU = 400.0  # a block with a quarter this far from water only averages to it, as between air and bone
WINDOWS = 16_000  # about as many are looked at, whatever the size of the slice
FEWEST_WINDOWS = 100
WINDOW_FACTOR = 1.35  # white noise's deviation over that of the flat windows, on real CT
AGREEING, DISAGREEING = 1.3, 2.0  # the blocks' estimate over the windows'
FEW_PIXELS, FEW_BLOCKS_SCATTER = (3000, 5000), 1.12  # in a small crop the two differ by this much more by chance
USUAL_FINENESS = 0.62  # white noise has 1, a soft body kernel at 0.75 mm 0.7, and the same at 0.4 mm 0.37
LARGEST_GRAIN, SMALLEST_SIDE, MOST_TRIES = 8.0, 32, 4
HEAVY_NOISE_HU = (90.0, 180.0)


@dataclass(frozen=True)
class SliceNoise:
    level_hu: float  # the standard deviation in the quieter soft tissue
    grain: float  # how many times the slice must shrink for its noise to be as fine as usual; 1 for most scans
    clutter: float  # about 1, and more the less of the slice is flat


class _Windows(NamedTuple):
    level_hu: float
    fineness: float = 1.0  # the energy of second differences over that of first ones, against white noise's
    unevenness: float = 1.0  # above 1, a few are so much flatter than the other flat ones that those hold anatomy


def blocks(image: Array, side: int = BLOCK) -> Array:
    """(block rows, block columns, pixels): the image's whole blocks."""
    rows, columns = image.shape[0] // side, image.shape[1] // side
    tiles = image[: rows * side, : columns * side].reshape(rows, side, columns, side)
    return tiles.swapaxes(1, 2).reshape(rows, columns, side * side)


def about_plane(values: Array) -> tuple[Array, Array]:
    """For square patches, flat along the last axis: each one's mean, and its variance about its best plane."""
    side, mean = math.isqrt(values.shape[-1]), values.mean(-1)
    values = values - mean[..., None]
    ramps = np.indices((side, side), np.float32).reshape(2, -1) - (side - 1) / 2
    slopes = np.einsum("...p,kp->...k", values, ramps / np.linalg.norm(ramps[0]))
    energy = np.einsum("...p,...p->...", values, values) - (slopes**2).sum(-1)
    return mean, np.maximum(energy, 0) / (side * side - 3)


def _at_least_a_block(image: Array) -> Array:
    return np.pad(image, [(0, max(BLOCK - side, 0)) for side in image.shape], mode="symmetric")


def block_statistics(image: Array) -> tuple[Array, Array]:
    """Each block's mean, and its variance about the plane that fits it best."""
    return about_plane(blocks(_at_least_a_block(image)))


def measurable(mean_hu: Array, variance: Array) -> Array:
    """The blocks to measure in: soft tissue, or whatever is not constant where there is hardly any."""
    varies = variance > CONSTANT
    soft = varies & (np.abs(mean_hu) < SOFT_HU)
    return soft if soft.sum() >= min(64, 0.1 * varies.sum()) and soft.any() else varies


def _from_blocks(hu: Array) -> tuple[float, bool]:
    """The level, and whether it is that of soft tissue."""
    mean, variance = block_statistics(hu)
    soft = variance[np.abs(mean) < SOFT_HU]
    if soft.size and np.percentile(soft, QUIET_SHARE) <= CONSTANT:  # as in a digital phantom, where only edges vary
        return 0.0, True
    chosen, share = measurable(mean, variance), float(QUIET_SHARE)
    if in_soft := bool(chosen.any() and np.abs(mean[chosen]).max() < SOFT_HU):
        quarters = blocks(np.abs(blocks(hu, BLOCK // 2).mean(-1)), 2)
        within = int(np.sum(quarters[chosen].max(-1) < ACROSS_EDGE_HU))
        share = min(share, 1.5 * share * within / chosen.sum())
        if within < min(8, chosen.sum() / 4):
            chosen, share, in_soft = variance > CONSTANT, QUIET_SHARE, False
    return float(np.sqrt(np.percentile(variance[chosen], share))) if chosen.any() else 0.0, in_soft


def _from_windows(hu: Array, in_soft: bool) -> _Windows | None:
    step = math.isqrt(hu.size // WINDOWS) | 1  # an even one could keep in step with an enlargement
    windows = sliding_window_view(hu, (WINDOW, WINDOW))[::step, ::step].reshape(-1, WINDOW * WINDOW)
    windows = windows[np.abs(windows.mean(-1)) < SOFT_HU] if in_soft else windows
    spread = windows.var(-1)
    varies = spread > CONSTANT
    if varies.sum() < FEWEST_WINDOWS:
        return None
    flattest, limit = np.percentile(spread[varies], (FLATTEST_SHARE, FLAT_SHARE))
    flat = windows[varies & (spread <= limit)]
    square = flat.reshape(-1, WINDOW, WINDOW)
    first, second = (sum(np.mean(np.diff(square, order, axis) ** 2) for axis in (1, 2)) for order in (1, 2))
    fineness = float(np.clip(second / first / 3, 0.1, 1))
    level_hu = WINDOW_FACTOR * float(np.sqrt(about_plane(flat)[1].mean())) / fineness
    level_hu *= float(np.interp(hu.size, FEW_PIXELS, (FEW_BLOCKS_SCATTER, 1)))
    return _Windows(level_hu, fineness, max(float(limit / flattest) / ALIKE, 1))


def _repetition(hu: Array) -> float:
    """How often each row and column is repeated, as it is after an enlargement without interpolation."""
    counts = []
    for lines in (hu[:, ::WINDOW], hu[::WINDOW].T):
        lines = lines[np.ptp(lines, axis=1) > 0]
        counts.append(len(lines) / (1 + np.count_nonzero((lines[1:] != lines[:-1]).any(1))))
    return max(min(counts), 1)


def measure_noise(hu: Array) -> SliceNoise:
    """For a slice without padding. Coarse noise is measured in a copy that is shrunk by its grain."""
    whole = _at_least_a_block(np.asarray(hu, np.float32))
    largest = max(min(LARGEST_GRAIN, min(whole.shape) / SMALLEST_SIDE), 1)
    wanted = min(float(_repetition(whole)), largest)
    for _ in range(MOST_TRIES):
        grain, image = wanted, resized(whole, shrunk_shape(whole.shape, wanted))
        direct_hu, in_soft = _from_blocks(image)
        windows = _from_windows(image, in_soft) or _Windows(direct_hu)
        ratio = direct_hu / max(windows.level_hu, 1e-3)
        wanted = min(grain * (USUAL_FINENESS / windows.fineness) ** 1.2, largest)
        # Anatomy is coarse too, and shrinking it would only make it look like noise.
        if wanted < 1.03 * grain or not 0 < ratio <= AGREEING:
            break
    level_hu = min(direct_hu, windows.level_hu * float(np.interp(ratio, (AGREEING, DISAGREEING), (AGREEING, 1))))
    return SliceNoise(max(level_hu, SMALLEST_HU), grain, ratio * windows.unevenness)


def noise_left(before: Array, after: Array, grain: float = 1.0) -> float:
    """The share of a slice's noise that is left. Denoising coarsens noise, so `grain` is that of `before`."""
    first, second = (_at_least_a_block(resized(hu, shrunk_shape(hu.shape, grain))) for hu in (before, after))
    return max(_from_blocks(second)[0], SMALLEST_HU) / max(_from_blocks(first)[0], SMALLEST_HU)


def ramp(value: Any, ends: tuple[float, float]) -> Any:
    """0 up to the first end and 1 from the second. In plain arithmetic, so that a network's graph can hold it."""
    share = (value - ends[0]) / (ends[1] - ends[0])
    return (abs(share) - abs(share - 1) + 1) / 2


def heaviness(noise_hu: float) -> np.float32:
    """0 up to the noise of a quarter dose with a sharp kernel, and 1 in that of chest screening.

    Scans that noisy are a smaller share of their full dose, so more of their noise should go.
    """
    return np.float32(np.interp(noise_hu, HEAVY_NOISE_HU, (0, 1)))


def noise_level(hu: Array) -> float:
    return measure_noise(hu).level_hu
