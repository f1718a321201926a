"""Learned Wiener shrinkage of Saab coefficients: the guided configuration's first estimate at a level.

The noise in a coefficient is a weighted sum of TERMS: the coefficient times gates that close where it, the coarser
estimate or the whole patch stands above the local noise. That noise is measured in the slice, for each kernel, which
is how one model follows dose, reconstruction kernel and streak direction. One least-squares fit gives the weights.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import ndimage

from gusl.guided import regime
from gusl.guided.emphasis import emphasis_of
from gusl.least_squares import least_squares
from gusl.planes import Examples, View
from gusl.saab import Saab, filter_row
from ldct_core.compiled import index, inline, kernel
from ldct_core.hu import Array
from ldct_core.noise import heaviness
from ldct_core.parallel import in_bands, threaded_map

SIZE = 5
CHANNELS = SIZE * SIZE
TERMS = 11
BLOCK = 16  # pixels that share a noise measurement, which is then averaged over 3x3 blocks
ROW_STEP = 4  # rows between those in which noise is measured
FIT_ROWS = 64  # rows of pixels that each training image gives
ONE, FOUR, EIGHTH, SIXTEENTH = map(np.float32, (1, 4, 1 / 8, 1 / 16))


@dataclass(frozen=True)
class Shrinkage:
    saab: Saab
    weights: Array  # (regime.FACTORS, CHANNELS, TERMS)
    usual_hu: float  # the noise of the median training slice

    @classmethod
    def fit(cls, examples: Examples, random: np.random.Generator) -> Self:
        noises_hu = []

        def windowed(view: View) -> Array:
            noises_hu.append(view.noise_hu)
            return np.clip(view.low, -200, 300)

        saab = Saab(size=SIZE).fit(windowed(view) for view, _ in examples())
        usual_hu = float(np.median(noises_hu))

        def equations(job: tuple[tuple[View, Array], np.random.Generator]) -> tuple[Array, Array, Array]:
            (view, full), chance = job
            emphasis = emphasis_of(view.coarse, view.noise_hu)
            rows = chance.permutation(len(full))[:FIT_ROWS]
            design = np.zeros((CHANNELS * TERMS, len(rows), full.shape[1]), np.float32)
            _design(rows, *prepare(view, saab), design)
            root = np.sqrt(emphasis[rows]).ravel()
            flat, noise = design.reshape(len(design), -1) * root, (view.low - full)[rows].ravel() / view.noise_hu * root
            return flat, noise, regime.factors(view.noise_hu, usual_hu)

        gram, moments = np.zeros((size := regime.FACTORS * CHANNELS * TERMS, size)), np.zeros(size)
        for design, noise, own in threaded_map(equations, ((example, random.spawn(1)[0]) for example in examples())):
            own_gram, own_moments = regime.equations(design @ design.T, design @ noise, own)
            gram, moments = gram + own_gram, moments + own_moments
        weights = least_squares(regime.with_prior(gram), moments, 1e-3)
        return cls(saab, weights.reshape(-1, CHANNELS, TERMS).astype(np.float32), usual_hu)

    def transform(self, view: View) -> Array:
        """The denoised image, in HU."""
        rows, columns = view.low.shape
        parts = np.empty((SIZE, rows + SIZE - 1, columns), np.float32)
        weights = regime.mixed(self.weights, view.noise_hu, self.usual_hu)
        in_bands(_shrink, rows + SIZE - 1, *prepare(view, self.saab), weights, parts)
        noise = parts[0, SIZE - 1 :]
        for down in range(1, SIZE):
            noise += parts[down, SIZE - 1 - down : -down]
        return view.low - noise * np.float32(view.noise_hu)


def prepare(view: View, saab: Saab) -> tuple[Array, Array, Array, Array, np.float32]:
    """Both images in units of the noise, padded for every patch that touches a pixel; kernels; precision; heaviness."""
    scale = np.float32(1 / view.noise_hu)
    low, coarse = (np.pad(image * scale, SIZE - 1, mode="reflect") for image in (view.low, view.coarse))
    rows, columns = np.subtract(low.shape, SIZE - 1)
    sums = np.zeros((-(-rows // BLOCK), CHANNELS + 1, -(-columns // BLOCK)), np.float32)
    in_bands(_measure, rows, low, coarse, saab.kernels, -500 * scale, sums)
    return low, coarse, saab.kernels, precisions(sums), heaviness(view.noise_hu)


def precisions(sums: Array) -> Array:
    """One over each channel's noise variance near each block. Where nothing near is flat, the whole slice decides."""
    overall = sums.sum((0, 2), keepdims=True) + 1e-3
    sums = ndimage.uniform_filter(sums, (3, 1, 3), mode="nearest") + 0.5 * overall / overall[:, -1:]
    return sums[:, -1:] / (sums[:, :-1] + 1e-4 * sums[:, -1:])


@kernel
def _coefficients(low: Array, coarse: Array, kernels: Array, row: int, own: Array, pilot: Array) -> None:
    for channel in range(CHANNELS):
        filter_row(low, row, kernels[channel], 5, own[channel])
        filter_row(coarse, row, kernels[channel], 5, pilot[channel])
    # Brightness says nothing of noise: of the DC coefficient only its departure from the coarser estimate counts.
    for x in range(own.shape[1]):
        own[0, x] -= pilot[0, x]
        pilot[0, x] = 0


@kernel
def _measure(first: int, end: int, low: Array, coarse: Array, kernels: Array, air: float, sums: Array) -> None:
    """Per block: each channel's energy, weighted to where the coarser estimate is flat tissue; last, the weight."""
    columns = low.shape[1] - SIZE + 1
    own, pilot = np.empty((CHANNELS, columns), np.float32), np.empty((CHANNELS, columns), np.float32)
    weight = np.empty(columns, np.float32)
    # A band takes the blocks that start in it, whole, so that no two threads add to one.
    for row in range(first + -first % BLOCK, min(end + -end % BLOCK, low.shape[0] - SIZE + 1), ROW_STEP):
        _coefficients(low, coarse, kernels, row, own, pilot)
        for x in range(columns):
            structure = np.float32(0)
            for channel in range(CHANNELS):
                structure += pilot[channel, x] ** 2
            in_tissue = ONE if coarse[row + 2, index(x + 2)] > air else np.float32(0.05)
            weight[x] = in_tissue / (ONE + np.float32(4 / CHANNELS) * structure) ** 2
        for block in range(sums.shape[2]):
            left, right = block * BLOCK, min((block + 1) * BLOCK, columns)
            for channel in range(CHANNELS + 1):
                total = np.float32(0)
                for x in range(index(left), index(right)):
                    total += weight[x] * (own[channel, x] ** 2 if channel < CHANNELS else ONE)
                sums[row // BLOCK, channel, block] += total


@kernel
def _widen(precision: Array, wide: Array) -> None:
    """One row of blocks' precisions for every pixel; the extra row is that of the channels together."""
    for block in range(precision.shape[1]):
        variance = np.float32(0)
        for channel in range(CHANNELS):
            variance += ONE / precision[channel, block]
            wide[channel, block * BLOCK : (block + 1) * BLOCK] = precision[channel, block]
        wide[CHANNELS, block * BLOCK : (block + 1) * BLOCK] = ONE / variance


@kernel
def _patch_gates(own: Array, pilot: Array, precision: Array, gates: Array) -> None:
    """The three gates that all of a patch's channels share."""
    for x in range(own.shape[1]):
        busy = whitened = plain = np.float32(0)
        for channel in range(CHANNELS):
            busy += own[channel, x] ** 2 * precision[channel, x]
            whitened += pilot[channel, x] ** 2 * precision[channel, x]
            plain += pilot[channel, x] ** 2
        gates[0, x] = ONE / (ONE + np.float32(0.5 / CHANNELS) * busy)
        gates[1, x] = ONE / (ONE + np.float32(4 / CHANNELS) * whitened)
        gates[2, x] = ONE / (ONE + FOUR * plain * precision[CHANNELS, x])


@inline
def _terms(own: float, pilot: float, precision: float, gates: Array, x: int, heavy: float) -> tuple[Any, ...]:
    energy = own * own * precision
    wiener = own / (ONE + pilot * pilot * precision)
    calm, flat = own * gates[0, x], gates[2, x]
    soft, hard = own / (ONE + EIGHTH * energy), own / (ONE + SIXTEENTH * energy * energy)
    change = own - pilot
    return (
        own, change, wiener, soft, hard, calm, own * gates[1, x], own * flat, change * flat, wiener * flat, calm * heavy
    )  # fmt: skip


@kernel
def _shrink(
    first: int,
    end: int,
    low: Array,
    coarse: Array,
    kernels: Array,
    precisions: Array,
    heavy: float,
    weights: Array,
    parts: Array,
) -> None:
    """`parts[down, row]` is the noise that one row of patches puts on its own row number `down` of pixels."""
    columns = low.shape[1] - SIZE + 1
    own, pilot = np.empty((CHANNELS, columns), np.float32), np.empty((CHANNELS, columns), np.float32)
    noise, precision = np.empty((CHANNELS, columns), np.float32), np.empty((CHANNELS + 1, columns), np.float32)
    gates, line = np.empty((3, columns), np.float32), np.empty(parts.shape[2], np.float32)
    back = np.empty(CHANNELS, np.float32)
    for row in range(first, end):
        if row == first or row % BLOCK == 0:
            _widen(precisions[row // BLOCK], precision)
        _coefficients(low, coarse, kernels, row, own, pilot)
        _patch_gates(own, pilot, precision, gates)
        for channel in range(CHANNELS):
            w = weights[channel]
            for x in range(columns):
                t = _terms(own[channel, x], pilot[channel, x], precision[channel, x], gates, x, heavy)
                some = w[0] * t[0] + w[1] * t[1] + w[2] * t[2] + w[3] * t[3] + w[4] * t[4] + w[5] * t[5]
                noise[channel, x] = some + w[6] * t[6] + w[7] * t[7] + w[8] * t[8] + w[9] * t[9] + w[10] * t[10]
        for down in range(SIZE):
            target = parts[down, row]
            target[:] = 0
            for group in range(0, CHANNELS, SIZE):
                for tap in range(CHANNELS):
                    back[tap] = kernels[group + tap // SIZE, down * SIZE + SIZE - 1 - tap % SIZE] / CHANNELS
                filter_row(noise, group, back, 5, line)
                for x in range(len(line)):
                    target[x] += line[x]


@kernel
def _design(
    rows: Array, low: Array, coarse: Array, kernels: Array, precisions: Array, heavy: float, design: Array
) -> None:
    """What each weight alone would remove from the given rows of pixels."""
    columns = low.shape[1] - SIZE + 1
    own, pilot = np.empty((CHANNELS, columns), np.float32), np.empty((CHANNELS, columns), np.float32)
    precision, gates = np.empty((CHANNELS + 1, columns), np.float32), np.empty((3, columns), np.float32)
    terms = np.empty((TERMS, columns), np.float32)
    for number in range(len(rows)):
        for down in range(SIZE):
            row = rows[number] + SIZE - 1 - down
            _widen(precisions[row // BLOCK], precision)
            _coefficients(low, coarse, kernels, row, own, pilot)
            _patch_gates(own, pilot, precision, gates)
            for channel in range(CHANNELS):
                for x in range(columns):
                    values = _terms(own[channel, x], pilot[channel, x], precision[channel, x], gates, x, heavy)
                    for term in range(TERMS):
                        terms[term, x] = values[term]
                for term in range(TERMS):
                    target = design[channel * TERMS + term, number]
                    for right in range(SIZE):
                        weight = kernels[channel, down * SIZE + right] / np.float32(CHANNELS)
                        for x in range(len(target)):
                            target[x] += weight * terms[term, index(x + SIZE - 1 - right)]
