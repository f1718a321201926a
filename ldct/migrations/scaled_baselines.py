"""The baselines of versions 1.0 and 1.1, whose weights expect each slice to be divided by its own noise."""

from typing import Any

from adain_cyclegan.backend import Tensor
from adain_cyclegan.cyclegan import Losses
from adain_cyclegan.losses import supervised_loss
from adain_cyclegan.recipe import Recipe
from adain_cyclegan.stable.recipe import StableRecipe
from ldct.baselines.wgan_vgg import Perceptual


class MeanPerceptual(Perceptual):
    """The mean, in place of half the sum, of the features' squared error."""

    def call(self, restored: Tensor, full: Tensor) -> Losses:
        loss = supervised_loss(self.features(restored), self.features(full))
        return {"content": self.weight * loss, "perceptual": loss}


class _Scaled:
    """Overrides a baseline's recipe with the stable recipe's unit and pre-processing, and one critic for both GANs."""

    config: Any
    chooses = follows_noise = True
    unit_hu, prepared = StableRecipe.unit_hu, StableRecipe.prepared
    FLATTENS_CRITIC, PENALTY_AXES, PERCEPTUAL_LOSS, loss_gain = True, (1, 2, 3), MeanPerceptual, 2.0

    def create_critic_schedule(self) -> float:
        return self.config.learning_rate


def create_scaled_recipe(recipe_class: type[Recipe], *arguments: Any) -> Recipe:
    """Return `recipe_class(*arguments)` as those versions defined it."""
    return type(f"Scaled{recipe_class.__name__}", (_Scaled, recipe_class), {})(*arguments)
