"""One least-squares filter for each class of edge: its direction, its strength and how straight it is."""

from collections.abc import Iterable

import numpy as np

from gusl.guided import regime
from gusl.guided.context import COSINE, GUIDED_MEANS, REACH, SINE, STRUCTURE
from gusl.least_squares import least_squares
from ldct_core.compiled import index, inline, kernel
from ldct_core.hu import Array
from ldct_core.parallel import in_bands

STRENGTHS = (0.4, 1.5, 6.0, 40.0)  # squared gradient over noise; under the first, a pixel has no direction
STRAIGHT = 0.6
CLASSES = 1 + len(STRENGTHS) * 2 * 8
MEANS = len(GUIDED_MEANS)
TAPS = 2 * 25 + MEANS  # 5x5 of what was removed, 5x5 of the estimate about its centre, and the guided means
PRIOR_ROWS = 100  # the ridge, in rows, that pulls a rare class towards the filter of all classes
CORNER = REACH  # of a pixel's 5x5 window in the padded images


def taps(low: Array, estimate: Array, planes: Array, pixels: Array) -> tuple[Array, Array]:
    """The classes and the filters' inputs at flat pixel numbers."""
    classes, rows = np.empty(len(pixels), np.int64), np.empty((len(pixels), TAPS), np.float32)
    _gather(low, estimate, planes, pixels, classes, rows)
    return classes, rows


def fit_filters(batches: Iterable[tuple[Array, Array, Array, Array]]) -> Array:
    """(regime.FACTORS, CLASSES, TAPS) from each slice's (classes, taps, target, regime's factors)."""
    size = regime.FACTORS * TAPS
    grams, moments, counts = np.zeros((CLASSES, size, size)), np.zeros((CLASSES, size)), np.zeros(CLASSES)
    for classes, rows, target, factors in batches:
        for number in np.unique(classes):
            members = classes == number
            chosen = rows[members].astype(np.float64)
            gram, moment = regime.equations(chosen.T @ chosen, target[members] @ chosen, factors)
            grams[number] += gram
            moments[number] += moment
            counts[number] += len(chosen)
    shared = least_squares(regime.with_prior(grams.sum(0)), moments.sum(0), 1e-4)
    own = [
        least_squares(regime.with_prior(gram), moment - gram @ shared, 1e-4 + PRIOR_ROWS / max(count, 1))
        for gram, moment, count in zip(grams, moments, counts)
    ]
    return (shared + np.array(own)).reshape(CLASSES, -1, TAPS).swapaxes(0, 1).astype(np.float32, order="C")


def apply_filters(low: Array, estimate: Array, planes: Array, filters: Array, out: Array) -> None:
    in_bands(_apply, len(out), low, estimate, planes, filters, out)


@inline
def _class_of(planes: Array, row: int, x: int) -> int:
    energy, cosine, sine = planes[STRUCTURE, row, x], planes[COSINE, row, x], planes[SINE, row, x]
    strength = (energy > STRENGTHS[1]) + (energy > STRENGTHS[2]) + (energy > STRENGTHS[3])
    # Turned by half a sector, so that horizontal and vertical edges fall in the middle of theirs.
    a, b = (
        np.float32(0.92388) * cosine - np.float32(0.38268) * sine,
        np.float32(0.38268) * cosine + np.float32(0.92388) * sine,
    )
    sector = 4 * (a > 0) + 2 * (b > 0) + (abs(a) > abs(b))
    return (energy > STRENGTHS[0]) * (1 + (2 * strength + (a * a + b * b > STRAIGHT**2)) * 8 + sector)


@kernel
def _gather(low: Array, estimate: Array, planes: Array, pixels: Array, classes: Array, rows: Array) -> None:
    for number in range(len(pixels)):
        row, x = divmod(pixels[number], planes.shape[2])
        classes[number] = _class_of(planes, row, x)
        for tap in range(25):
            there = row + CORNER + tap // 5, x + CORNER + tap % 5
            rows[number, tap] = low[there] - estimate[there]
            rows[number, 25 + tap] = estimate[there] - estimate[row + CORNER + 2, x + CORNER + 2]
        for mean in range(MEANS):
            rows[number, 50 + mean] = planes[mean, row, x]


@kernel
def _apply(first: int, end: int, low: Array, estimate: Array, planes: Array, filters: Array, out: Array) -> None:
    """Each column's five rows of both images lie side by side in `window`, so a pixel's taps are one run of memory."""
    columns, slots = out.shape[1], 16
    window, weights = np.zeros((columns + 4) * slots, np.float32), np.zeros((CLASSES, 5 * slots), np.float32)
    for number in range(CLASSES):
        for tap in range(25):
            place = tap % 5 * slots + tap // 5
            weights[number, place] = filters[number, tap]
            weights[number, place + 5] = filters[number, 25 + tap]
        weights[number, 2 * slots + 7] -= filters[number, 25:50].sum()  # the estimate is taken about its centre
        weights[number, 10 : 10 + MEANS] = filters[number, 50:]
    classes = np.empty(columns, np.int64)
    for row in range(first, end):
        for x in range(columns):
            classes[x] = _class_of(planes, row, x)
        for down in range(5):
            noisy, guess = low[row + CORNER + down, CORNER:], estimate[row + CORNER + down, CORNER:]
            for x in range(columns + 4):
                window[index(x * slots + down)], window[index(x * slots + down + 5)] = noisy[x] - guess[x], guess[x]
        for mean in range(MEANS):
            for x in range(columns):
                window[index(x * slots + 10 + mean)] = planes[mean, row, x]
        for x in range(columns):
            total, chosen = np.float32(0), index(classes[x])
            for place in range(5 * slots):
                total += weights[chosen, place] * window[index(x * slots + place)]
            out[row, x] = total
