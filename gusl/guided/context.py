"""Cheap non-linear features of the guided configuration. Images here are in units of the noise."""

import numpy as np

from ldct_core.compiled import index, kernel
from ldct_core.hu import Array
from ldct_core.parallel import in_bands

REACH = 7  # the widest box, and so the padding of every image
# Means of the low-dose image over 5x5 samples, weighted by likeness in a guide: (smoothed guide?, spacing, tolerance).
GUIDED_MEANS = ((False, 1, 0.7), (True, 1, 0.5), (False, 2, 1.5), (True, 3, 0.5))
NAMES = (
    *(f"guided mean {number}" for number in range(len(GUIDED_MEANS))),
    *(f"likeness {number}" for number in range(len(GUIDED_MEANS))),
    "estimate HU",
    "smoothed HU",
    "gradient",
    "structure",
    "orientation cos",
    "orientation sin",
    "detail 3",
    "detail 7",
    "detail 15",
    "removed",
    "removed mean 3",
    "removed energy 5",
    "removed energy 15",
)
LIKENESS = NAMES.index("likeness 0")
ESTIMATE, SMOOTHED, GRADIENT, STRUCTURE = map(NAMES.index, ("estimate HU", "smoothed HU", "gradient", "structure"))
COSINE, SINE = map(NAMES.index, ("orientation cos", "orientation sin"))
DETAIL_3, DETAIL_7, DETAIL_15 = map(NAMES.index, ("detail 3", "detail 7", "detail 15"))
REMOVED, REMOVED_MEAN = map(NAMES.index, ("removed", "removed mean 3"))
ENERGY_5, ENERGY_15 = map(NAMES.index, ("removed energy 5", "removed energy 15"))
ONE = np.float32(1)


def pad(image: Array) -> Array:
    return np.pad(image, REACH + 2, mode="reflect")


def fill_context(low: Array, estimate: Array, noise_hu: float, planes: Array) -> None:
    """Fill the planes in NAMES from padded images."""
    in_bands(_fill, planes.shape[1], low, estimate, np.float32(noise_hu), planes)


def box_mean(image: Array, reach: int) -> Array:
    """The means over squares of side `2 * reach + 1`, with a mirrored border."""
    means = np.empty_like(image)
    in_bands(_boxes, len(image), np.pad(image, reach, mode="reflect"), reach, means)
    return means


@kernel
def _boxes(first: int, end: int, padded: Array, reach: int, means: Array) -> None:
    column_sums = np.empty(padded.shape[1], np.float32)
    for row in range(first, end):
        _box(padded, row + reach, reach, column_sums, means[row])


@kernel
def _box(image: Array, row: int, reach: int, column_sums: Array, out: Array) -> None:
    """The means over squares centred on one row of `image`, for its middle `len(out)` columns."""
    column_sums[:] = 0
    for down in range(row - reach, row + reach + 1):
        for x in range(image.shape[1]):
            column_sums[x] += image[index(down), x]
    out[:] = 0
    left, share = (image.shape[1] - len(out)) // 2 - reach, np.float32(1 / (2 * reach + 1) ** 2)
    for right in range(left, left + 2 * reach + 1):
        for x in range(len(out)):
            out[x] += share * column_sums[index(x + right)]


@kernel
def _guided_mean(low: Array, guide: Array, row: int, step: int, tolerance: float, total: Array, weight: Array) -> None:
    left, sharpness = (low.shape[1] - len(total)) // 2, np.float32(1 / tolerance**2)
    total[:] = 0
    weight[:] = 0
    centre = guide[row, left:]
    for down in range(row - 2 * step, row + 2 * step + 1, step):
        for right in range(left - 2 * step, left + 2 * step + 1, step):
            others, values = guide[down, right:], low[down, right:]
            for x in range(len(total)):
                likeness = ONE / (ONE + sharpness * (others[x] - centre[x]) ** 2) ** 2
                total[x] += likeness * values[x]
                weight[x] += likeness


@kernel
def _fill(first: int, end: int, low: Array, estimate: Array, noise_hu: float, planes: Array) -> None:
    """Works through strips that stay in the cache."""
    margin, strip = REACH + 2, 64
    width, columns = low.shape[1], planes.shape[2]
    smooth, removed = (
        np.zeros((strip + 2 * margin, width), np.float32),
        np.empty((strip + 2 * margin, width), np.float32),
    )
    energy, tensor = np.empty_like(removed), np.zeros((3, strip + 2 * margin, width), np.float32)
    sums, a, b = np.empty(width, np.float32), np.empty(columns, np.float32), np.empty(columns, np.float32)
    for top in range(first, end, strip):
        height = min(strip, end - top) + 2 * margin
        noisy, guess = low[top : top + height], estimate[top : top + height]
        for row in range(height):
            for x in range(width):
                removed[row, x] = noisy[row, x] - guess[row, x]
                energy[row, x] = removed[row, x] ** 2
            if 0 < row < height - 1:
                _box(guess, row, 1, sums, smooth[row, 1:-1])
        for row in range(margin - 2, height - margin + 2):
            above, below, before, after = smooth[row - 1, 1:], smooth[row + 1, 1:], smooth[row], smooth[row, 2:]
            strength, cosine, sine = tensor[0, row, 1:], tensor[1, row, 1:], tensor[2, row, 1:]
            for x in range(width - 2):
                across, along = after[x] - before[x], below[x] - above[x]
                strength[x] = across * across + along * along
                cosine[x] = across * across - along * along
                sine[x] = np.float32(2) * across * along
        for row in range(margin, height - margin):
            centre, smoothed = guess[row, margin:], smooth[row, margin:]
            for number in range(len(GUIDED_MEANS)):
                use_smooth, step, tolerance = GUIDED_MEANS[number]
                _guided_mean(noisy, smooth if use_smooth else guess, row, step, tolerance, a, b)
                mean, likeness = planes[number, top + row - margin], planes[LIKENESS + number, top + row - margin]
                for x in range(columns):
                    mean[x], likeness[x] = a[x] / b[x] - centre[x], b[x]
            y = top + row - margin
            _box(tensor[0], row, 2, sums, planes[STRUCTURE, y])
            _box(tensor[1], row, 2, sums, a)
            _box(tensor[2], row, 2, sums, b)
            for x in range(columns):
                scale = ONE / (planes[STRUCTURE, y, x] + np.float32(1e-4))
                planes[COSINE, y, x], planes[SINE, y, x] = a[x] * scale, b[x] * scale
            _box(guess, row, 3, sums, a)
            _box(guess, row, 7, sums, b)
            for x in range(columns):
                planes[ESTIMATE, y, x], planes[SMOOTHED, y, x] = centre[x] * noise_hu, smoothed[x] * noise_hu
            for x in range(columns):
                planes[DETAIL_3, y, x], planes[DETAIL_7, y, x] = centre[x] - smoothed[x], centre[x] - a[x]
            for x in range(columns):
                planes[DETAIL_15, y, x] = smoothed[x] - b[x]
            for x in range(columns):
                planes[GRADIENT, y, x] = tensor[0, row, index(x + margin)]
                planes[REMOVED, y, x] = removed[row, index(x + margin)]
            _box(removed, row, 1, sums, planes[REMOVED_MEAN, y])
            _box(energy, row, 2, sums, planes[ENERGY_5, y])
            _box(energy, row, 7, sums, planes[ENERGY_15, y])
