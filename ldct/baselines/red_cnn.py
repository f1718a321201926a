"""RED-CNN (Chen et al., IEEE TMI 2017), GUSL's main rival. Its loss is squared error."""

from typing import Any

from adain_cyclegan.backend import Tensor, keras, ops
from adain_cyclegan.config import PAPER_WIDTH
from ldct.baselines.recipe import NOISE, Baseline, BaselineRecipe, built

SEEN_NOISE = 0.25  # the standard deviation at which its first layer sees the noise


def _as_convolution(transposed: keras.Layer, features: Tensor) -> Tensor:
    """What the layer gives, as a full convolution with its mirrored kernel: on a whole slice that is twice as fast."""
    kernel = ops.transpose(ops.flip(transposed.kernel, (0, 1)), (0, 1, 3, 2))
    return ops.conv(ops.pad(features, ((0, 0), (4, 4), (4, 4), (0, 0))), kernel) + transposed.bias


class RedCNN(Baseline):
    """Five 5x5 convolutions and five transposed ones: 1,848,865 parameters at width 64, which is 96 channels.

    The original's last ReLU is left out, because images here are centred on water and half their values are negative.
    It starts as the identity, and works on the images times `gain`.
    """

    def __init__(self, width: int = PAPER_WIDTH, *, gain: float = 1.0) -> None:
        super().__init__()
        channels = width * 3 // 2
        self.encoder = [keras.layers.Conv2D(channels, 5, activation="relu") for _ in range(5)]
        self.decoder = [keras.layers.Conv2DTranspose(channels, 5) for _ in range(4)]
        self.decoder.append(keras.layers.Conv2DTranspose(1, 5, kernel_initializer="zeros"))
        for number, layer in enumerate((*self.encoder, *self.decoder)):
            built(layer, channels if number else 1)
        self.gain, self.built = gain, True

    def call(self, images: Tensor, window: Any = None, training: bool = False) -> Tensor:
        maps = [images * self.gain]
        for layer in self.encoder:
            maps.append(layer(maps[-1]))
        features, apply = maps[5], keras.Layer.__call__ if training else _as_convolution
        for layer, shortcut in zip(self.decoder, (maps[4], 0, maps[2], 0)):
            features = ops.relu(apply(layer, features) + shortcut)
        return images + apply(self.decoder[4], features) / self.gain


class RedCNNRecipe(BaselineRecipe):
    def generator(self) -> keras.Model:
        return RedCNN(self.config.width, gain=SEEN_NOISE / NOISE)
