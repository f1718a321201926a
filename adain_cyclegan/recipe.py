"""How a configuration becomes networks, and the paper's way of doing so."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from adain_cyclegan.backend import keras
from adain_cyclegan.code_generator import CodeGenerator
from adain_cyclegan.config import METHODS, PAPER_WIDTH, WAVELET, Config, PaperConfig
from adain_cyclegan.cyclegan import SwitchableCycleGAN
from adain_cyclegan.discriminator import Discriminator
from adain_cyclegan.generator import Generator, Residual, layer_channels
from adain_cyclegan.networks import OneGenerator, TwoGenerators
from adain_cyclegan.player import adam
from adain_cyclegan.resnet import ResNet
from adain_cyclegan.savable import Trainer
from adain_cyclegan.supervised import Supervised
from adain_cyclegan.wavelet import high_frequency
from ldct_core.hu import Array

PAPER_UNIT_HU = 1024.0  # Sec. IV-B
UNDECIDED = 0.5  # the score half-way between generated and real


@dataclass(frozen=True)
class Noise:
    """The standard deviation of the noise in the two training pools."""

    low_hu: float
    full_hu: float

    @classmethod
    def of(cls, training: Mapping[str, Any]) -> Self:
        """From a model's `describe_training`."""
        return cls(training["low_noise_hu"], training["full_noise_hu"])

    @property
    def ratio(self) -> float:
        return self.low_hu / self.full_hu


class Recipe(ABC):
    """All that the training loop and the denoiser need to know of a method. It defaults to what the paper states."""

    in_body = 0.0  # the share of patches that is centred on tissue
    averages = False  # whether the model is a running average of the weights
    chooses = False  # whether it is taken at the checkpoint that looks best, and not at the last step
    # If the model is the last weights: how many of the last checkpoints, its own included, are kept as models to show
    # how much those fluctuate. Above 0, their EMA is kept too.
    kept_checkpoints = 0
    warmup_steps = 0
    is_local = False  # whether the network takes no statistics of the whole slice, even without a `window`
    follows_noise = False  # whether `unit_hu` does
    window: int | None = None  # the side of the region that AdaIN takes its statistics from in a slice; None is all

    def __init__(self, config: Config, noise: Noise) -> None:
        self.config, self.noise = config, noise

    @abstractmethod
    def generator(self) -> keras.Model:
        """A new network from images to images."""

    def discriminator(self) -> keras.Model:
        """A new network from images to scores, for an unpaired method."""
        raise NotImplementedError(f"{type(self).__name__} trains on pairs and has no discriminator")

    @property
    def paired(self) -> bool:
        return self.config.method == "supervised"

    @property
    def patches_a_step(self) -> int:
        """Of each dose, on each replica."""
        return self.config.batch

    def unit_hu(self, noise_hu: float) -> float:
        """What 1 is to the networks, in a slice that has this noise at low dose."""
        return PAPER_UNIT_HU

    def prepared(self, hu: Array, noise_hu: float, quietest_hu: float) -> Array:
        """The slice in which a trained model looks for the noise. `quietest_hu` is the least that it trained on."""
        return hu

    def corrected(self, found: Array, hu: Array, noise_hu: float, arrays: Any) -> Array:
        """What counts as noise, of all that a trained model has found in a slice."""
        return found

    def strength(self, noise_hu: float) -> float:
        """The factor on the noise that a trained model finds."""
        return 1.0

    def seen(self, image: Array) -> Array:
        """The part of a whole slice that the networks work on."""
        wavelet, level = self.config.wavelet, self.config.level
        return high_frequency(image, WAVELET if wavelet is True else wavelet, level) if wavelet else image

    def paper_generator(self, output_scale: float = 1.0) -> Residual:
        method, width = self.config.method, self.config.width
        if method not in METHODS:
            raise ValueError(f"unknown method {method!r}")
        if method == "cyclegan":
            return ResNet(width, output_scale=output_scale)
        return Generator(width, switchable=method == "proposed", output_scale=output_scale)

    def code_generator(self) -> CodeGenerator:
        return CodeGenerator(layer_channels(self.config.width))

    def generators(self) -> OneGenerator | TwoGenerators:
        if self.config.method == "proposed":
            return OneGenerator(self.generator(), self.code_generator())
        return TwoGenerators(self.generator(), self.generator())

    def cyclegan(self) -> SwitchableCycleGAN:
        weights = {"cycle_weight": self.config.cycle_weight, "identity_weight": self.config.identity_weight}
        return SwitchableCycleGAN(self.generators(), self.discriminator(), self.discriminator(), **weights)

    def create_optimizer(self) -> keras.Optimizer:
        """Return a new optimizer with the paper's settings."""
        return adam(self.config.learning_rate, self.warmup_steps)

    def supervised(self) -> Trainer:
        """Compiled."""
        model = Supervised(self.generator())
        model.compile(self.create_optimizer())
        return model

    def carry_over(self, generator: keras.Model, earlier: Recipe) -> None:  # noqa: B027 (most weights need no change)
        """Make weights that were trained under the same recipe on other data give what they gave there."""

    def trainer(self) -> Trainer:
        """New networks from the configuration's seed, compiled and ready for `fit`."""
        keras.utils.set_random_seed(self.config.seed)
        if self.paired:
            return self.supervised()
        model = self.cyclegan()
        model.compile(self.create_optimizer(), self.create_optimizer())
        return model


class PaperRecipe(Recipe):
    """The paper's networks, losses and settings, with a start from which they train."""

    config: PaperConfig

    def __init__(self, config: PaperConfig, noise: Noise) -> None:
        super().__init__(config, noise)
        self.in_body, self.averages, self.window = config.in_body, not config.last_weights, config.window
        self.warmup_steps = config.warmup_steps or 0
        self.kept_checkpoints = config.kept_checkpoints if config.last_weights else 0

    def _as_at_paper_width(self, network: keras.Model, but: Any = None) -> keras.Model:
        """Glorot's kernels are larger in a narrower network, and the paper's rates then turn them more slowly.
        They are all normalised, or their output is, so giving them the size of the paper's changes nothing else.
        """
        for weight in network.weights:
            if weight.ndim == 4 and weight is not but:
                weight.assign(weight * (self.config.width / PAPER_WIDTH) ** 0.5)
        return network

    def generator(self) -> keras.Model:
        network = self.paper_generator(self.config.output_scale * self.noise.low_hu / PAPER_UNIT_HU)
        return self._as_at_paper_width(network, but=network.out.kernel)

    def carry_over(self, generator: keras.Model, earlier: Recipe) -> None:
        factor = earlier.generator().output_scale / generator.output_scale
        for weight in generator.out.weights:
            weight.assign(weight * factor)

    def discriminator(self) -> keras.Model:
        network = Discriminator(self.config.width, gain=self.config.discriminator_gain)
        network.convolutions[-1].bias.assign([UNDECIDED])  # from zero, it would spend 500 slow steps getting there
        return self._as_at_paper_width(network)
