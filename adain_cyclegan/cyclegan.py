"""Cycle-consistent adversarial training (Sec. III-C, Eqs. 6 to 10).

The paper's x is `full` here and its y is `low`. G(.; c_x) sends an image to full dose, and G(.; F(c)) to low dose.
"""

from dataclasses import dataclass
from typing import Any

from adain_cyclegan.backend import Tensor, keras, tf
from adain_cyclegan.losses import adversarial_loss, cycle_loss, discriminator_loss, identity_loss
from adain_cyclegan.networks import OneGenerator, TwoGenerators
from adain_cyclegan.player import Player
from adain_cyclegan.savable import Trainer

Losses = dict[str, Tensor]  # the one that a player lowers, then its parts for the log


@dataclass(frozen=True)
class Images:
    """A batch of each dose, and the generator's six passes."""

    low: Tensor  # y
    full: Tensor  # x
    fake_full: Tensor  # G(y; c_x)
    fake_low: Tensor  # G(x; F(c))
    low_again: Tensor  # G(G(y; c_x); F(c))
    full_again: Tensor  # G(G(x; F(c)); c_x)
    same_low: Tensor  # G(y; F(c))
    same_full: Tensor  # G(x; c_x)


class SwitchableCycleGAN(Trainer):
    """`fit` takes batches `(low, full)` of equal shape (samples, rows, columns, 1), which need not be pairs.

    With `TwoGenerators` in place of the switchable one, the same losses train the paper's comparisons.
    """

    def __init__(
        self,
        generators: OneGenerator | TwoGenerators,
        low_discriminator: keras.Model,
        full_discriminator: keras.Model,
        *,
        cycle_weight: float,
        identity_weight: float,
    ) -> None:
        super().__init__()
        self.generators = generators
        self.low_discriminator, self.full_discriminator = low_discriminator, full_discriminator  # D_Y and D_X
        self.cycle_weight, self.identity_weight, self.built = cycle_weight, identity_weight, True

    @property
    def kept(self) -> list[keras.Variable]:
        return self.generators.kept

    @property
    def generator(self) -> keras.Model:
        """The network that denoises."""
        return self.generators.to_full

    def compile(self, generator_optimizer: Any, discriminator_optimizer: Any, **options: Any) -> None:
        super().compile(generator_optimizer, auto_scale_loss=False, **options)
        self.discriminator_optimizer = discriminator_optimizer  # so that Keras saves its state
        self.generating = Player([self.generators], generator_optimizer)
        self.judging = Player([self.low_discriminator, self.full_discriminator], discriminator_optimizer)
        self.players = [self.generating, self.judging]
        self.moves = [(self.judging, self.discriminator_losses), (self.generating, self.generator_losses)]

    def call(self, images: Tensor) -> Tensor:
        """Denoising needs G and the constant code alone."""
        return self.generator(images)

    def train_step(self, batch: tuple[Tensor, Tensor]) -> Losses:
        """Eq. 6 by alternating updates: the discriminators move, and the generator answers them as they then are."""
        with tf.GradientTape() as generator_tape:
            images = self.translate(*batch)

        with tf.GradientTape() as discriminator_tape:
            judged = self.discriminator_losses(images)
        self.judging.descend(discriminator_tape, judged["discriminator"])

        with generator_tape:
            generated = self.generator_losses(images)
        self.generating.descend(generator_tape, generated["generator"])
        return generated | judged

    def first_passes(self, low: Tensor, full: Tensor) -> list[Tensor]:
        """`fake_full`, `fake_low`, `same_low` and `same_full`. The ablation of Fig. 10(d) needs only the first two."""
        if self.identity_weight:
            return self.generators([low, full, low, full], to_low=(False, True, True, False))
        return [*self.generators([low, full], to_low=(False, True)), low, full]

    def translate(self, low: Tensor, full: Tensor) -> Images:
        fake_full, fake_low, same_low, same_full = self.first_passes(low, full)
        low_again, full_again = self.generators([fake_full, fake_low], to_low=(True, False))
        return Images(low, full, fake_full, fake_low, low_again, full_again, same_low, same_full)

    def discriminator_losses(self, images: Images) -> Losses:
        """Eq. 8."""
        low = discriminator_loss(*_scores(self.low_discriminator, images.low, images.fake_low))
        full = discriminator_loss(*_scores(self.full_discriminator, images.full, images.fake_full))
        return {"discriminator": low + full}

    def generator_losses(self, images: Images) -> Losses:
        """Eq. 7, from Eqs. 8, 9 and 10."""
        low_scores, full_scores = self.low_discriminator(images.fake_low), self.full_discriminator(images.fake_full)
        adversarial = adversarial_loss(low_scores) + adversarial_loss(full_scores)
        cycle = cycle_loss(images.low, images.low_again) + cycle_loss(images.full, images.full_again)
        identity = identity_loss(images.low, images.same_low) + identity_loss(images.full, images.same_full)
        total = adversarial + self.cycle_weight * cycle + self.identity_weight * identity
        return {"generator": total, "adversarial": adversarial, "cycle": cycle, "identity": identity}


def _scores(discriminator: keras.Model, real: Tensor, fake: Tensor) -> list[Tensor]:
    """Of the real and of the generated images, from one call."""
    return keras.ops.split(discriminator(keras.ops.concatenate([real, fake]), training=True), 2)
