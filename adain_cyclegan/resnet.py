"""The generator of the CycleGAN that the paper compares with (Sec. IV-C; Kang et al., Med. Phys. 2019)."""

from typing import Any

from adain_cyclegan.backend import Layer, Tensor, ops
from adain_cyclegan.batch_norm import BatchNorm
from adain_cyclegan.config import PAPER_WIDTH
from adain_cyclegan.convolution import Convolution
from adain_cyclegan.generator import Residual

MODULES = 6


class Block(Layer):
    """Convolution, batch normalisation and ReLU, `count` times."""

    def __init__(self, inputs: int, outputs: int, count: int) -> None:
        super().__init__()
        self.convolutions = [Convolution(outputs if number else inputs, outputs) for number in range(count)]
        self.norms = [BatchNorm(outputs, slope=0.0) for _ in range(count)]

    def call(self, features: Tensor, training: bool = False) -> Tensor:
        for convolution, norm in zip(self.convolutions, self.norms):
            features = norm(convolution(features), training=training)
        return features


class ResNet(Residual):
    """128 channels at width 64."""

    def __init__(self, width: int = PAPER_WIDTH, *, output_scale: float = 1.0) -> None:
        super().__init__(output_scale)
        channels = 2 * width
        self.head = Block(1, channels, 3)
        self.modules = [Block(channels, channels, 3) for _ in range(MODULES)]
        self.tail = Block((MODULES + 1) * channels, channels, 2)
        self.out = Convolution(channels, 1)

    def features(self, images: Tensor, code: Any, window: Any, training: bool) -> Tensor:
        maps = [self.head(images, training=training)]
        for module in self.modules:
            maps.append(maps[-1] + module(maps[-1], training=training))
        return self.tail(ops.concatenate(maps, axis=-1), training=training)
