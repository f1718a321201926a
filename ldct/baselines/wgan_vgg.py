"""WGAN-VGG (Yang et al., IEEE TMI 2018), which aims at a full dose's appearance and not at PSNR."""

from itertools import pairwise
from typing import Any

import numpy as np

from adain_cyclegan.backend import Tensor, keras, ops
from adain_cyclegan.config import PAPER_WIDTH
from adain_cyclegan.cyclegan import Losses
from adain_cyclegan.recipe import Noise
from adain_cyclegan.savable import Model
from ldct.baselines.config import WganVggConfig
from ldct.baselines.imagenet import Vgg, load_vgg
from ldct.baselines.recipe import Baseline, built
from ldct.baselines.wasserstein import WassersteinRecipe

LAYERS, SIGNS = 8, (1, -1)
WATER = 0.4  # in the window of -160 to 240 HU
IMAGENET_MEAN, IMAGENET_DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


class WganVggGenerator(Baseline):
    """Eight 3x3 convolutions: 56,097 parameters at width 64, which is 32 channels.

    The original's last ReLU is left out, because images here are centred on water. There is no shortcut, so it starts
    with two channels that hand on the image's positive and negative part.
    """

    def __init__(self, width: int = PAPER_WIDTH) -> None:
        super().__init__()
        channels = [1, *[max(width // 2, 2)] * (LAYERS - 1), 1]
        self.convolutions = [
            built(keras.layers.Conv2D(outputs, 3, padding="same", activation="relu" if outputs > 1 else None), inputs)
            for inputs, outputs in pairwise(channels)
        ]
        for layer in self.convolutions:
            kernel = layer.kernel.numpy()
            kernel[..., :2] = 0
            kernel[1, 1, :2, :2] = np.outer(SIGNS[: kernel.shape[2]], SIGNS[: kernel.shape[3]])
            layer.kernel.assign(kernel)
        self.built = True

    def call(self, images: Tensor, window: Any = None, training: bool = False) -> Tensor:
        for layer in self.convolutions:
            images = layer(images)
        return images


class Perceptual(Model):
    """Half the summed squared error between the features of VGG's last convolution, as in its authors' code."""

    def __init__(self, channels: list[int], pooled: list[bool], weight: float) -> None:
        super().__init__()
        self.convolutions = [
            built(keras.layers.Conv2D(outputs, 3, padding="same", activation="relu", trainable=False), inputs)
            for inputs, outputs in zip([3, *channels], channels)
        ]
        self.pooled, self.weight, self.built = pooled, weight, True

    def features(self, images: Tensor) -> Tensor:
        features = (images + WATER - IMAGENET_MEAN) / IMAGENET_DEVIATION
        for layer, pooled in zip(self.convolutions, self.pooled):
            features = layer(ops.max_pool(features, 2, 2) if pooled else features)
        return features

    def call(self, restored: Tensor, full: Tensor) -> Losses:
        loss = ops.mean(ops.sum(ops.square(self.features(restored) - self.features(full)), (1, 2, 3))) / 2
        return {"content": self.weight * loss, "perceptual": loss}


class WganVggRecipe(WassersteinRecipe):
    config: WganVggConfig
    BETAS, PERCEPTUAL_LOSS = (0.5, 0.9), Perceptual

    def __init__(self, config: WganVggConfig, noise: Noise, vgg: Vgg | None = None) -> None:
        """Only training needs `vgg`."""
        super().__init__(config, noise)
        self.vgg = vgg

    def generator(self) -> keras.Model:
        return WganVggGenerator(self.config.width)

    def content(self) -> keras.Model:
        vgg = self.vgg or load_vgg()
        loss = self.PERCEPTUAL_LOSS([len(bias) for bias in vgg.arrays[1::2]], vgg.pooled, self.config.perceptual_weight)
        loss.set_weights(vgg.arrays)
        return loss
