"""Training on pairs against a critic with a gradient penalty (Gulrajani et al., 2017), for WGAN-VGG and MAP-NN."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any

from adain_cyclegan.backend import Tensor, keras, ops, slope, tf
from adain_cyclegan.config import PAPER_WIDTH
from adain_cyclegan.cyclegan import Losses
from adain_cyclegan.player import Player
from adain_cyclegan.savable import Model, Trainer
from ldct.baselines.config import WassersteinConfig
from ldct.baselines.recipe import BaselineRecipe

GOLDEN = (5**0.5 - 1) / 2
Batch = tuple[Tensor, Tensor]


class Critic(Model):
    """Six 3x3 convolutions, every second at stride 2, and two dense layers.

    With `flatten` the convolutions are unpadded and a patch gets one score. Without, they are padded, and the dense
    layers score each position of the last feature map.
    """

    def __init__(self, patch: int, width: int = PAPER_WIDTH, *, flatten: bool = True) -> None:
        super().__init__()
        layers, leaky = keras.layers, partial(keras.activations.leaky_relu, negative_slope=0.2)
        padding = "valid" if flatten else "same"
        self.stack = [layers.Conv2D(width << at // 2, 3, 1 + at % 2, padding, activation=leaky) for at in range(6)]
        self.stack += [*([layers.Flatten()] if flatten else []), layers.Dense(16 * width, leaky), layers.Dense(1)]
        self.built = True
        self(ops.zeros((1, patch, patch, 1)))

    def call(self, images: Tensor) -> Tensor:
        for layer in self.stack:
            images = layer(images)
        return images


def gradient_penalty(critic: keras.Model, images: Tensor, axes: Sequence[int]) -> Tensor:
    """The gradient of the critic's summed scores should have a norm of 1 over these `axes` of the images."""
    steepness = ops.sqrt(ops.sum(ops.square(slope(critic, images)), tuple(axes)) + 1e-12)
    return ops.mean(ops.square(steepness - 1))


class WassersteinGAN(Trainer):
    """`fit` takes batches `(low, full)` of pairs, with an equal part for each step of the critic and one more."""

    def __init__(
        self,
        generator: keras.Model,
        critic: Critic,
        content: keras.Model,
        *,
        critic_steps: int,
        penalty_weight: float,
        penalty_axes: Sequence[int],
        gain: float,
    ) -> None:
        """`content(restored, full)` gives the generator's other losses: their weighted sum, then each for the log.

        The critic and `content` see the images times `gain`.
        """
        super().__init__()
        self.generator, self.critic, self.content = generator, critic, content
        self.penalty_axes, self.gain = tuple(penalty_axes), gain
        self.critic_steps, self.penalty_weight, self.built = critic_steps, penalty_weight, True

    @property
    def kept(self) -> list[keras.Variable]:
        return self.generator.weights

    def compile(self, generator_optimizer: Any, critic_optimizer: Any, **options: Any) -> None:
        super().compile(generator_optimizer, auto_scale_loss=False, **options)
        self.critic_optimizer = critic_optimizer
        self.generating, judging = (
            Player([self.generator], generator_optimizer),
            Player([self.critic], critic_optimizer),
        )
        self.players = [self.generating, judging]
        self.moves = [(judging, partial(self.critic_losses, part)) for part in range(self.critic_steps)]
        self.moves.append((self.generating, partial(self.generator_losses, self.critic_steps)))

    def call(self, images: Tensor) -> Tensor:
        return self.generator(images)

    def train_step(self, batch: Batch) -> Losses:
        parts, losses = self.translate(*batch), Losses()
        for player, losses_of in self.moves:
            with tf.GradientTape() as tape:
                own = losses_of(parts)
            player.descend(tape, next(iter(own.values())))
            losses |= own
        return losses

    def translate(self, low: Tensor, full: Tensor) -> list[Batch]:
        """Each move runs the generator on its own part."""
        return list(zip(*(ops.split(dose, self.critic_steps + 1) for dose in (low, full))))

    def _restored_and_full(self, low: Tensor, full: Tensor) -> Batch:
        return self.gain * self.generator(low, training=True), self.gain * full

    def critic_losses(self, part: int, parts: list[Batch]) -> Losses:
        restored, full = map(ops.stop_gradient, self._restored_and_full(*parts[part]))
        # Evenly spread shares that follow from the step, so that a resumed run draws what an unbroken one would.
        drawn = ops.cast(self.critic_optimizer.iterations % 9973, "float32") * full.shape[0] + ops.arange(
            full.shape[0], dtype="float32"
        )
        between = restored + ops.reshape(drawn * GOLDEN % 1, (-1, 1, 1, 1)) * (full - restored)
        real, generated = ops.split(self.critic(ops.concatenate([full, restored])), 2)
        distance = ops.mean(real - generated)
        penalty = gradient_penalty(self.critic, between, self.penalty_axes)
        return {"discriminator": self.penalty_weight * penalty - distance, "wasserstein": distance}

    def generator_losses(self, part: int, parts: list[Batch]) -> Losses:
        restored, full = self._restored_and_full(*parts[part])
        content = self.content(restored, full)
        return {"generator": content["content"] - ops.mean(self.critic(restored)), **content}


class WassersteinRecipe(BaselineRecipe):
    config: WassersteinConfig
    BETAS = (0.9, 0.999)
    FLATTENS_CRITIC = True
    PENALTY_AXES: tuple[int, ...] = (1,)  # both authors' code takes the norm of each column, and not of the patch

    @property
    def loss_gain(self) -> float:
        """From the networks' unit to that of the losses, in which the display window has a width of 1."""
        return self.unit_hu(self.noise.low_hu) / self.config.window_hu

    def create_critic_schedule(self) -> Any:
        """Return the critic's learning rate, which in both authors' code is the generator's."""
        return self.create_schedule(updates_per_step=self.config.critic_steps)

    @property
    def patches_a_step(self) -> int:
        return self.config.batch * (self.config.critic_steps + 1)

    @abstractmethod
    def content(self) -> keras.Model:
        """See `WassersteinGAN`."""

    def supervised(self) -> WassersteinGAN:
        config = self.config
        model = WassersteinGAN(
            self.generator(),
            Critic(config.patch, config.width, flatten=self.FLATTENS_CRITIC),
            self.content(),
            critic_steps=config.critic_steps,
            penalty_weight=config.penalty_weight,
            penalty_axes=self.PENALTY_AXES,
            gain=self.loss_gain,
        )
        rates = self.create_schedule(), self.create_critic_schedule()
        model.compile(*(keras.optimizers.Adam(rate, *self.BETAS) for rate in rates))
        return model
