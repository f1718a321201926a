"""MAP-NN, the modularised adaptive processing network (Shan et al., Nature Machine Intelligence 2019)."""

from typing import Any

import numpy as np

from adain_cyclegan.backend import Tensor, keras, ops
from adain_cyclegan.config import PAPER_WIDTH
from adain_cyclegan.cyclegan import Losses
from adain_cyclegan.losses import supervised_loss
from adain_cyclegan.savable import Model
from ldct.baselines.config import MapNnConfig
from ldct.baselines.recipe import Baseline, built
from ldct.baselines.wasserstein import WassersteinRecipe

SOBEL = np.outer([-1, 0, 1], [1, 2, 1])


class MapNN(Baseline):
    """One encoder-decoder with conveying paths, applied `modules` times: 62,016 parameters at width 64.

    It starts as the identity. Its paper cuts each module's output to a display window, which would lose lung and bone.
    """

    def __init__(self, width: int = PAPER_WIDTH, *, modules: int = 5) -> None:
        super().__init__()
        channels, layers = max(width // 2, 1), keras.layers
        self.encoder = [
            built(layers.Conv2D(channels, 3, activation="relu", use_bias=False), channels if number else 1)
            for number in range(4)
        ]
        self.decoder = [
            built(layers.Conv2DTranspose(channels, 3, activation="relu", use_bias=False), channels) for _ in range(3)
        ]
        self.merges = [
            built(layers.Conv2D(channels, 1, activation="relu", use_bias=False), 2 * channels) for _ in range(3)
        ]
        self.out = built(layers.Conv2DTranspose(1, 3, use_bias=False, kernel_initializer="zeros"), channels)
        self.modules, self.built = modules, True

    def module(self, images: Tensor) -> Tensor:
        maps = [images]
        for layer in self.encoder:
            maps.append(layer(maps[-1]))
        features = maps.pop()
        for layer, merge in zip(self.decoder, self.merges):
            features = merge(ops.concatenate([maps.pop(), layer(features)], -1))
        return images + self.out(features)

    def call(self, images: Tensor, window: Any = None, training: bool = False) -> Tensor:
        for _ in range(self.modules):
            images = self.module(images)
        return images

    def macs_per_pixel(self) -> int:
        return self.modules * super().macs_per_pixel()


def edge_loss(restored: Tensor, full: Tensor) -> Tensor:
    """Squared error between their Sobel gradients."""
    kernel = np.stack([SOBEL, SOBEL.T], -1)[:, :, None].astype(np.float32)
    return ops.mean(ops.square(ops.conv(restored - full, kernel)))


class ErrorAndEdges(Model):
    def __init__(self, error_weight: float, edge_weight: float) -> None:
        super().__init__()
        self.error_weight, self.edge_weight, self.built = error_weight, edge_weight, True

    def call(self, restored: Tensor, full: Tensor) -> Losses:
        error, edges = supervised_loss(restored, full), edge_loss(restored, full)
        return {"content": self.error_weight * error + self.edge_weight * edges, "error": error, "edge": edges}


class MapNnRecipe(WassersteinRecipe):
    config: MapNnConfig
    FLATTENS_CRITIC = False

    def generator(self) -> keras.Model:
        return MapNN(self.config.width, modules=self.config.modules)

    def content(self) -> keras.Model:
        return ErrorAndEdges(self.config.error_weight, self.config.edge_weight)
