"""The paper's networks behind the stable recipe's filters."""

from typing import Any

import numpy as np
from scipy import ndimage

from adain_cyclegan.adain import Code
from adain_cyclegan.backend import Tensor, keras, ops
from adain_cyclegan.config import Config
from adain_cyclegan.discriminator import Discriminator
from adain_cyclegan.generator import Residual
from adain_cyclegan.recipe import Noise, Recipe
from adain_cyclegan.savable import Model, Trainer
from adain_cyclegan.stable.config import MixedConfig, StableConfig
from adain_cyclegan.stable.detail import NOISE, blur, confine, detail
from adain_cyclegan.stable.transplant import StableCycleGAN
from adain_cyclegan.stable.vessels import ribs_in, without_vessels
from adain_cyclegan.supervised import Supervised
from ldct_core.noise import HEAVY_NOISE_HU, ramp

GENERATOR_GAIN = 0.25  # of `detail`: the generator sees edges of several times the noise before they are squashed
DISCRIMINATOR_GAIN = 1.0
SMALLEST_WINDOW = 64  # pixels, for AdaIN's statistics in a slice; otherwise the largest power of 2 within a patch
FAINT = (0.6, 0.8)  # shares of the quietest noise in training, or of this one if that is less
QUARTER_DOSE_HU, NO_SHARE = 21.3, 1e-9
HIGHEST_EDGE = 12.0  # in noises
EXCESS_WIDTH = 2.0  # the sigma, in pixels, that leaves the noise of bone and air in place


class ConfinedGenerator(Model):
    """Sees only fine detail, starts as the identity, and can change nothing but noise."""

    def __init__(self, generator: Residual) -> None:
        super().__init__(autocast=False)
        self.generator, self.built = generator, True
        generator.out.kernel.assign(ops.zeros(generator.out.kernel.shape))

    def call(
        self, images: Tensor, code: list[Code] | None = None, window: int | None = None, training: bool = False
    ) -> Tensor:
        return images + confine(self.generator.change(detail(images, GENERATOR_GAIN), code, window, training), images)


class DetailDiscriminator(Discriminator):
    """Sees only fine detail, so it cannot learn anatomy."""

    def call(self, images: Tensor, training: bool = False) -> Tensor:
        return super().call(detail(images, DISCRIMINATOR_GAIN), training)


class StableRecipe(Recipe):
    in_body = 0.9  # half of a slice is air, which teaches little
    averages = chooses = follows_noise = True

    def __init__(self, config: Config, noise: Noise) -> None:
        super().__init__(config, noise)
        self.window = max(1 << config.patch.bit_length() - 1, SMALLEST_WINDOW)

    def unit_hu(self, noise_hu: float) -> float:
        """Gives all slices the same noise, whatever their dose and kernel."""
        return noise_hu / NOISE

    def prepared(self, hu: Tensor, noise_hu: Any, quietest_hu: float) -> Tensor:
        """Against faint noise, bone and air make edges far higher than any in training, and they are taken down."""
        share, in_graph = 1 - ramp(noise_hu / min(quietest_hu, QUARTER_DOSE_HU), FAINT), ops.is_tensor(hu)
        if not in_graph and share < NO_SHARE:
            return hu
        excess = hu - (ops if in_graph else np).clip(hu, -HIGHEST_EDGE * noise_hu, HIGHEST_EDGE * noise_hu)
        if in_graph:
            return hu - share * blur(excess[None, :, :, None], EXCESS_WIDTH)[0, :, :, 0]
        return hu - share * ndimage.gaussian_filter(excess, EXCESS_WIDTH)

    def corrected(self, found: Tensor, hu: Tensor, noise_hu: Any, arrays: Any) -> Tensor:
        found, share = without_vessels(found, hu, noise_hu, arrays), ramp(noise_hu, HEAVY_NOISE_HU)
        if arrays is np and share < NO_SHARE:
            return found
        return found - share * ribs_in(found, hu, noise_hu, arrays)

    def generator(self) -> keras.Model:
        return ConfinedGenerator(self.paper_generator())

    def discriminator(self) -> keras.Model:
        return DetailDiscriminator(self.config.width)

    def cyclegan(self) -> StableCycleGAN:
        assert isinstance(self.config, StableConfig)
        return StableCycleGAN(
            self.generators(),
            self.discriminator(),
            self.discriminator(),
            cycle_weight=self.config.cycle_weight,
            identity_weight=self.config.identity_weight,
            transplant_weight=self.config.transplant_weight,
            noise_ratio=self.noise.ratio,
        )

    def supervised(self) -> Trainer:
        """With Adam's usual momentum and a decaying rate, so that short runs converge."""
        model = Supervised(self.generator(), unit=NOISE)
        rate = keras.optimizers.schedules.CosineDecay(self.config.learning_rate, self.config.steps)
        model.compile(keras.optimizers.Adam(rate))
        return model


class MixedRecipe(StableRecipe):
    config: MixedConfig

    def strength(self, noise_hu: Any) -> Any:
        light, heavy = self.config.light_strength, self.config.heavy_strength
        return light + (heavy - light) * ramp(noise_hu, HEAVY_NOISE_HU)
