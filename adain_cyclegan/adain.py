"""Adaptive instance normalisation (Sec. II-C)."""

from adain_cyclegan.backend import Layer, Tensor, fused, ops

EPSILON = 1e-5  # Keras's usual 1e-3 is the variance of 32 HU of noise, and would change what it normalises
WINDOW_BLOCKS = 8  # a sliding window moves in steps of this fraction of its side

Code = tuple[Tensor, Tensor]  # mean and standard deviation, each (samples, channels)


def standardised(values: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
    return (values - mean) * ops.rsqrt(ops.maximum(variance, 0) + EPSILON)


def image_mean(values: Tensor) -> Tensor:
    """One axis at a time is several times faster than both at once."""
    return ops.mean(ops.mean(values, 1, keepdims=True), 2, keepdims=True)


def _styled(values: Tensor, code: Code | None, slope: float) -> Tensor:
    """Eq. 4, then the leaky ReLU."""
    if code is not None:
        mean, deviation = (part[:, None, None] for part in code)
        values = deviation * values + mean
    return ops.leaky_relu(values, slope)


@fused
def _over_whole_image(features: Tensor, code: Code | None, slope: float) -> Tensor:
    """With the statistics of Eq. 5."""
    values = ops.cast(features, "float32")
    mean = image_mean(values)
    variance = image_mean(values * values) - mean * mean
    return ops.cast(_styled(standardised(values, mean, variance), code, slope), features.dtype)


def _window_mean(values: Tensor, window: int) -> Tensor:
    """The mean around each block of pixels. It stays outside `fused`, since oneDNN pools much faster than XLA."""
    blocks = min(window, WINDOW_BLOCKS)
    side = window // blocks  # given as the stride too, since Keras 3.16 on JAX fails without one
    return ops.average_pool(ops.average_pool(values, side, side), blocks + 1, 1, "same")


@fused
def _block_by_block(features: Tensor, mean: Tensor, variance: Tensor, code: Code | None, slope: float) -> Tensor:
    """With each block's own statistics, which broadcast over its pixels once these have axes of their own."""
    samples, down, across, channels = mean.shape
    blocks = ops.reshape(features, (samples, down, features.shape[1] // down, across, -1, channels))
    values = standardised(ops.cast(blocks, "float32"), mean[:, :, None, :, None], variance[:, :, None, :, None])
    return ops.cast(_styled(ops.reshape(values, features.shape), code, slope), features.dtype)


class AdaIN(Layer):
    """Eq. 4, and in the same pass a leaky ReLU if `slope` is under 1.

    Without a code it applies the constant one, zero mean and unit variance, which is instance normalisation.
    A network trained on patches expects the statistics of a patch: `window` takes them around each pixel instead of
    over the whole image, whose sides must then be multiples of an eighth of it.
    Statistics are always float32: in bfloat16 the rounding of a mean square can exceed the variance.
    """

    def __init__(self, slope: float = 1.0) -> None:
        super().__init__()
        self.slope = slope

    def call(self, features: Tensor, code: Code | None = None, window: int | None = None) -> Tensor:
        if not window:
            return _over_whole_image(features, code, self.slope)
        values = ops.cast(features, "float32")
        mean = _window_mean(values, window)
        variance = _window_mean(values * values, window) - mean * mean
        return _block_by_block(features, mean, variance, code, self.slope)
