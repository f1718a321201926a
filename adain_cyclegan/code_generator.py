"""The AdaIN code generator F (Sec. III-B)."""

from collections.abc import Sequence

from adain_cyclegan.adain import Code
from adain_cyclegan.backend import Tensor, keras, ops
from adain_cyclegan.savable import Model

ONES = 64  # the text says 128, but Table II's 274,560 parameters need 64; both can give the same codes


class CodeGenerator(Model):
    """Four shared layers on a vector of ones, then a mean and a non-negative scale for each AdaIN layer."""

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        dense = keras.layers.Dense
        self.shared = [dense(ONES, "relu") for _ in range(4)]
        self.means = [dense(count) for count in channels]
        # From a bias of zero, half the scales would begin behind their ReLU and never get a gradient.
        self.scales = [dense(count, "relu", bias_initializer="ones") for count in channels]
        for layer in (*self.shared, *self.means, *self.scales):
            layer.build((1, ONES))
        self.built = True

    def call(self, to_low: Tensor) -> list[Code]:
        """A code for each sample: F(c) where `to_low` (samples, 1) is 1, and the constant code where it is 0."""
        hidden = ops.ones((1, ONES))
        for layer in self.shared:
            hidden = layer(hidden)
        heads = zip(self.means, self.scales)
        return [(to_low * mean(hidden), 1 + to_low * (scale(hidden) - 1)) for mean, scale in heads]
