"""Doubling an image by repetition and then a 3x3 convolution, in two ways that never build the doubled image."""

import numpy as np

from adain_cyclegan.backend import Tensor, fused, in_cache, ops

# Along one axis, taps (a, b, c) become a stride-2 transposed convolution with taps (c, b + c, a + b, a).
FOLD = np.array([[0, 0, 1], [0, 1, 1], [1, 1, 0], [1, 0, 0]], np.float32)


def folded(features: Tensor, kernel: Tensor) -> Tensor:
    """16 multiplications for four outputs instead of 36, in one operation of the backend."""
    taps = ops.matmul(np.kron(FOLD, FOLD), ops.reshape(ops.swapaxes(kernel, 2, 3), (9, -1)))
    taps = ops.cast(ops.reshape(taps, (4, 4, -1, kernel.shape[2])), features.dtype)
    return ops.conv_transpose(features, taps, 2, "same")


def _doubled(taps: list[Tensor], axis: int) -> Tensor:
    """A pixel's two outputs along `axis`, on a new axis after it, from the pixels' products with the three taps."""

    def moved(values: Tensor, margins: tuple[int, int], kept: slice) -> Tensor:
        padding = [margins if at == axis else (0, 0) for at in range(len(values.shape))]
        return ops.pad(values, padding)[(slice(None),) * axis + (kept,)]

    before, own, after = taps
    first = moved(before, (1, 0), slice(-1)) + own + after
    return ops.stack([first, before + own + moved(after, (0, 1), slice(1, None))], axis + 1)


@fused
def _summed(products: Tensor) -> Tensor:
    """(samples, rows, columns, 3, 3, channels) to (samples, rows, 2, columns, 2, channels)."""
    return _doubled([_doubled(ops.unstack(line, axis=3), 2) for line in ops.unstack(products, axis=3)], 1)


def tap_by_tap(features: Tensor, kernel: Tensor) -> Tensor:
    """9 multiplications, in a matrix product. That repays the sums after it only with many channels."""
    (_, rows, columns, inputs), outputs = features.shape, kernel.shape[-1]
    matrix = ops.reshape(ops.transpose(kernel, (2, 0, 1, 3)), (inputs, -1))

    def of(some: Tensor) -> Tensor:
        products = ops.reshape(ops.matmul(ops.reshape(some, (-1, inputs)), matrix), (-1, rows, columns, 3, 3, outputs))
        return ops.reshape(_summed(products), (-1, 2 * rows, 2 * columns, outputs))

    return in_cache(of, features)
