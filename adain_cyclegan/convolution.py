"""The convolutions of every network here."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from adain_cyclegan import upsampling, winograd
from adain_cyclegan.backend import Layer, Tensor, is_on_cpu, ops, weighted

FEW_PIXELS, MANY_CHANNELS = 32 * 32, 128  # of a strided convolution's input, from which a matrix product is faster
MAX_TINY_SIDE = 2  # of an output, in pixels; up to it the library's gradients take 8 to 100 times its forward pass


def _gather_windows(features: Tensor, size: int, stride: int) -> Tensor:
    """Return (samples, down, across, size, size, channels): each output pixel's window. `stride` divides the sides."""
    _, rows, columns, channels = features.shape
    margins, pixel_count = ((size - stride) // 2, (size - stride + 1) // 2), rows * columns
    indices = np.pad(np.arange(pixel_count).reshape(rows, columns), margins, constant_values=pixel_count)
    pixels = ops.pad(ops.reshape(features, (-1, pixel_count, channels)), ((0, 0), (0, 1), (0, 0)))
    return ops.take(pixels, sliding_window_view(indices, (size, size))[::stride, ::stride].astype(np.int32), 1)


def _is_mostly_weights(features: Tensor, kernel: Tensor, stride: int) -> bool:
    """As in the discriminator's last layers and the deep ones on a patch, where the library's convolution is slow."""
    _, rows, columns, channels = features.shape
    if stride == 1 and kernel.shape[0] == 4:
        return True
    if not all(side and side % stride == 0 for side in (rows, columns)):
        return False
    is_tiny = max(rows, columns) <= MAX_TINY_SIDE * stride
    return bool(is_tiny or (stride > 1 and channels >= MANY_CHANNELS and rows * columns <= FEW_PIXELS))


def _as_matrix_product(features: Tensor, kernel: Tensor, stride: int) -> Tensor:
    matrix, windows = ops.reshape(kernel, (-1, kernel.shape[-1])), _gather_windows(features, kernel.shape[0], stride)
    result = weighted(ops.reshape(windows, (-1, matrix.shape[0])), matrix)
    return ops.reshape(result, (-1, *windows.shape[1:3], kernel.shape[-1]))


class Convolution(Layer):
    """Zero padding, a bias, and Glorot uniform weights (Sec. IV-B)."""

    def __init__(self, inputs: int, outputs: int, size: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.stride = stride
        self.kernel = self.add_weight((size, size, inputs, outputs), "glorot_uniform")
        self.bias = self.add_weight((outputs,), "zeros")

    def call(self, features: Tensor, kernel: Tensor = None, bias: bool = True) -> Tensor:
        kernel = ops.cast(self.kernel if kernel is None else kernel, features.dtype)
        if is_on_cpu() and _is_mostly_weights(features, kernel, self.stride):
            result = _as_matrix_product(features, kernel, self.stride)
        elif self.stride == 1 and winograd.pays(features, kernel):
            result = winograd.convolve(features, kernel)
        else:
            result = ops.conv(features, kernel, self.stride, "same")
        return result + ops.cast(self.bias, features.dtype) if bias else result


class DecoderConvolution(Convolution):
    """2x2 upsampling, concatenation with the skip connection and a 3x3 convolution, without building the first two."""

    def call(self, features: Tensor, skip: Tensor = None, bias: bool = True) -> Tensor:
        of_features, of_skip = ops.split(self.kernel, [features.shape[-1]], 2)
        upsampled = upsampling.tap_by_tap if winograd.pays(skip, of_skip) else upsampling.folded
        return upsampled(features, of_features) + super().call(skip, of_skip, bias)
