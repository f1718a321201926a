"""AD-NET, the attention-guided denoising network (Tian et al., Neural Networks 2020). Its loss is squared error."""

from typing import Any

from adain_cyclegan.backend import Tensor, keras, ops
from adain_cyclegan.batch_norm import BatchNorm
from adain_cyclegan.config import PAPER_WIDTH
from ldct.baselines.recipe import NOISE, Baseline, BaselineRecipe, built

LAYERS, DILATED = 15, (2, 5, 9, 12)  # of the sparse block's twelve and the enhancement block's three, from 1
SEEN_NOISE = 0.1  # as in its paper's photographs


class AdNet(Baseline):
    """2,070,531 trained parameters at width 64, which is 128 channels as in GUSL's table. Its own paper has half."""

    def __init__(self, width: int = PAPER_WIDTH, *, gain: float = 1.0) -> None:
        super().__init__()
        channels, convolution = 2 * width, keras.layers.Conv2D
        self.convolutions = [
            built(
                convolution(channels, 3, padding="same", dilation_rate=1 + (number in DILATED), use_bias=False),
                channels if number > 1 else 1,
            )
            for number in range(1, LAYERS + 1)
        ]
        self.norms = [BatchNorm(channels, slope=0.0) for _ in range(LAYERS)]
        self.noise = built(convolution(1, 3, padding="same", use_bias=False, kernel_initializer="zeros"), channels)
        self.attention = built(convolution(1, 1, kernel_initializer="zeros", bias_initializer="ones"), 2)
        self.gain, self.built = gain, True

    def call(self, images: Tensor, window: Any = None, training: bool = False) -> Tensor:
        features = seen = images * self.gain
        for convolution, norm in zip(self.convolutions, self.norms):
            features = norm(convolution(features), training=training)
        noise = SEEN_NOISE * self.noise(features)
        weights = self.attention(ops.tanh(ops.concatenate([seen, noise], -1)))
        return images - weights * noise / self.gain


class AdNetRecipe(BaselineRecipe):
    def generator(self) -> keras.Model:
        return AdNet(self.config.width, gain=SEEN_NOISE / NOISE)
