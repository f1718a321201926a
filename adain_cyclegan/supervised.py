"""Supervised training on pairs (Sec. IV-C)."""

from typing import Any

from adain_cyclegan.backend import Tensor, keras, tf
from adain_cyclegan.cyclegan import Losses
from adain_cyclegan.losses import supervised_loss
from adain_cyclegan.player import Player
from adain_cyclegan.savable import Trainer


class Supervised(Trainer):
    """`fit` takes batches `(low, full)` of pairs. The error is counted in units of `unit`."""

    def __init__(self, generator: keras.Model, *, unit: float = 1.0) -> None:
        super().__init__()
        self.generator, self.unit, self.built = generator, unit, True

    @property
    def kept(self) -> list[keras.Variable]:
        return self.generator.weights

    def compile(self, optimizer: Any, **options: Any) -> None:
        super().compile(optimizer, auto_scale_loss=False, **options)
        self.generating = Player([self.generator], optimizer)
        self.players, self.moves = [self.generating], [(self.generating, self.generator_losses)]

    def call(self, images: Tensor) -> Tensor:
        return self.generator(images)

    def train_step(self, batch: tuple[Tensor, Tensor]) -> Losses:
        with tf.GradientTape() as tape:
            losses = self.generator_losses(self.translate(*batch))
        self.generating.descend(tape, losses["generator"])
        return losses

    def translate(self, low: Tensor, full: Tensor) -> tuple[Tensor, Tensor]:
        return self.generator(low, training=True), full

    def generator_losses(self, images: tuple[Tensor, Tensor]) -> Losses:
        return {"generator": supervised_loss(*images) / self.unit**2}
