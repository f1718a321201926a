"""The Saab transform of a PixelHop unit (Sec. 3, step 1)."""

import math
from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import null_space

from ldct_core.compiled import index, inline, kernel
from ldct_core.hu import Array
from ldct_core.parallel import in_bands

PATCHES_PER_IMAGE = 8000


class Saab:
    """An orthonormal patch basis: the constant (DC) kernel, then the principal components of what it leaves."""

    kernels: Array  # (size * size, size * size), one kernel a row, by falling variance

    def __init__(self, *, size: int) -> None:
        if size not in (5, 7):
            raise ValueError(f"the paper's windows are 5 and 7 pixels wide, not {size}")
        self.size = size

    @classmethod
    def from_kernels(cls, kernels: Array) -> Self:
        saab = cls(size=math.isqrt(len(kernels)))
        saab.kernels = np.ascontiguousarray(kernels, np.float32).reshape(saab.size**2, saab.size**2)
        return saab

    def fit(self, images: Iterable[Array]) -> Self:
        taps = self.size**2
        moments = np.zeros((taps, taps))
        for image in images:
            step = max(1, math.isqrt(image.size // PATCHES_PER_IMAGE))
            windows = sliding_window_view(np.pad(image, self.size // 2, mode="reflect"), (self.size, self.size))
            patches = windows[::step, ::step].reshape(-1, taps).astype(np.float64)
            moments += patches.T @ patches
        constant = np.full((1, taps), 1 / self.size)
        rest = null_space(constant)
        components = (rest @ np.linalg.eigh(rest.T @ moments @ rest)[1][:, ::-1]).T
        self.kernels = np.concatenate([constant, components]).astype(np.float32, order="C")
        return self

    def transform(self, image: Array) -> Array:
        """(size * size, rows, columns): every coefficient at every pixel, with a mirrored border."""
        planes = np.empty((len(self.kernels), *image.shape), np.float32)
        self.fill(planes, image, np.arange(len(planes)))
        return planes

    def fill(self, planes: Array, image: Array, channels: Array) -> None:
        """Compute only `channels` of `planes`, which may reach past the image by an equal margin on each side."""
        margin = (planes.shape[1] - image.shape[0]) // 2
        padded = np.pad(np.asarray(image, np.float32), margin + self.size // 2, mode="reflect")
        in_bands(_fill, planes.shape[1], padded, self.kernels, channels, planes)


@inline
def filter_row(padded: Array, row: int, weights: Array, size: int, out: Array) -> None:
    """One row of one coefficient. `size` must be a literal, so that the taps unroll and the row vectorises."""
    for x in range(len(out)):
        total = np.float32(0)
        for down in range(size):
            for right in range(size):
                total += weights[down * size + right] * padded[index(row + down), index(x + right)]
        out[x] = total


@kernel
def _fill(first: int, end: int, padded: Array, kernels: Array, channels: Array, planes: Array) -> None:
    line = np.empty(planes.shape[2], np.float32)
    for row in range(first, end):
        for channel in channels:
            if len(kernels) == 25:
                filter_row(padded, row, kernels[channel], 5, line)
            else:
                filter_row(padded, row, kernels[channel], 7, line)
            for x in range(len(line)):
                planes[channel, row, x] = line[x]
