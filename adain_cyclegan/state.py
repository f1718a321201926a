"""Everything that a training step changes."""

from adain_cyclegan.backend import keras, ops
from adain_cyclegan.denoiser import NetworkDenoiser
from adain_cyclegan.recipe import Recipe
from ldct_core.hu import Array

LONGEST_AVERAGE = 1000  # steps
AVERAGE_SPAN = 9  # until then, the average spans about one step in this many


class State:
    """The trainer with its optimisers and, if the recipe asks for it, the running average of its weights."""

    def __init__(self, recipe: Recipe) -> None:
        self.trainer = trainer = recipe.trainer()
        self._uses_ema = recipe.averages
        averaged = trainer.kept if recipe.averages or recipe.kept_checkpoints else []
        self._average = [keras.Variable(weight.numpy(), trainable=False) for weight in averaged]
        # Checkpoints hold these in this order.
        self.variables = [
            *(variable for player in trainer.players for variable in player.variables),
            *self._average,
            *(variable for player in trainer.players for variable in player.optimizer.variables),
        ]

    def start_from(self, recipe: Recipe, model: NetworkDenoiser) -> None:
        """Take a trained model's weights. It holds no discriminator, so those stay new."""
        for weight, array in zip(self.trainer.kept, model.weights):
            weight.assign(array.astype("float32"))
        recipe.carry_over(self.trainer.generator, model.recipe)
        for average, weight in zip(self._average, self.trainer.kept):
            average.assign(weight)

    def update_average(self) -> None:
        step = ops.cast(self.trainer.generating.optimizer.iterations, "float32")
        share = ops.maximum(1 / LONGEST_AVERAGE, AVERAGE_SPAN / (AVERAGE_SPAN + step))
        for average, weight in zip(self._average, self.trainer.kept):
            average.assign(average + share * (weight - average))

    def get_ema_weights(self) -> list[Array]:
        """Return the exponential moving average of the weights, which is empty unless the recipe tracks it."""
        return [weight.numpy() for weight in self._average]

    def model_weights(self) -> list[Array]:
        return self.get_ema_weights() if self._uses_ema else [weight.numpy() for weight in self.trainer.kept]
