"""Batch normalisation, which the comparisons have in place of AdaIN (Sec. IV-C)."""

from adain_cyclegan.adain import image_mean, standardised
from adain_cyclegan.backend import Layer, Tensor, fused, ops

MOMENTUM = 0.95  # Keras's 0.99 lags behind the weights in a short run


@fused
def _normalised(
    features: Tensor, moments: tuple[Tensor, Tensor] | None, scale: Tensor, shift: Tensor, slope: float
) -> tuple[Tensor, ...]:
    """With the mean and variance that it used: `moments`, or else the batch's own."""
    values = ops.cast(features, "float32")
    if moments is None:
        mean, mean_square = (ops.mean(image_mean(part), (0, 1, 2)) for part in (values, values * values))
        moments = mean, mean_square - mean * mean
    result = ops.leaky_relu(scale * standardised(values, *moments) + shift, slope)
    return ops.cast(result, features.dtype), *moments


class BatchNorm(Layer):
    """Keras's BatchNormalization and a leaky ReLU in one pass over memory."""

    def __init__(self, channels: int, slope: float) -> None:
        super().__init__()
        self.slope = slope
        self.scale, self.shift = (self.add_weight((channels,), start) for start in ("ones", "zeros"))
        self.mean, self.variance = (self.add_weight((channels,), start, trainable=False) for start in ("zeros", "ones"))

    def call(self, features: Tensor, training: bool = False) -> Tensor:
        scale, shift, *running = map(ops.convert_to_tensor, self.weights)
        result, *moments = _normalised(features, None if training else tuple(running), scale, shift, self.slope)
        for variable, old, new in zip((self.mean, self.variance), running, moments) if training else ():
            variable.assign(MOMENTUM * old + (1 - MOMENTUM) * new)
        return result
