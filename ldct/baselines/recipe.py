"""What the baselines share."""

import math
from typing import Any

from adain_cyclegan.backend import keras
from adain_cyclegan.config import Config
from adain_cyclegan.recipe import Noise, Recipe
from adain_cyclegan.savable import Model, Trainer
from adain_cyclegan.supervised import Supervised
from ldct.baselines.config import BaselineConfig

NOISE = 1 / 32  # the training set's median noise at low dose, in the networks' unit


class Baseline(Model):
    """A network from images to images, in a unit in which the noise is about NOISE."""

    def macs_per_pixel(self) -> int:
        """One for each kernel weight at each pixel of a whole slice."""
        return sum(math.prod(weight.shape) for weight in self.weights if len(weight.shape) == 4)


class BaselineRecipe(Recipe):
    """Its paper's network and loss, on HU times one constant, with none of our pre- or post-processing."""

    paired = is_local = True
    in_body = 0.9  # half of a slice is air, which teaches little

    def __init__(self, config: Config, noise: Noise) -> None:
        super().__init__(config, noise)
        self.kept_checkpoints = config.kept_checkpoints if isinstance(config, BaselineConfig) else 0
        self.averages = not self.kept_checkpoints

    def unit_hu(self, noise_hu: float) -> float:
        """The same for every slice, as in the baselines' papers."""
        return self.noise.low_hu / NOISE

    def create_schedule(self, updates_per_step: int = 1) -> Any:
        """Return an optimizer's learning rate: a cosine decay, so that a run of any length converges."""
        return keras.optimizers.schedules.CosineDecay(self.config.learning_rate, self.config.steps * updates_per_step)

    def supervised(self) -> Trainer:
        model = Supervised(self.generator(), unit=NOISE)
        model.compile(keras.optimizers.Adam(self.create_schedule()))
        return model


def built(layer: keras.Layer, channels: int) -> keras.Layer:
    layer.build((None, None, None, channels))
    return layer
