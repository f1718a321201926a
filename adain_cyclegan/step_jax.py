"""The training step for Keras's JAX backend (`KERAS_BACKEND=jax`), on one device: the same losses and moves."""

from collections.abc import Callable, Iterator
from typing import Any

import jax

from adain_cyclegan.backend import Tensor, keras
from adain_cyclegan.cyclegan import Losses
from adain_cyclegan.player import Player
from adain_cyclegan.recipe import Recipe
from adain_cyclegan.state import State
from ldct_core.errors import InputError
from ldct_core.hu import Array


class Step:
    replicas, is_chief = 1, True

    def __init__(self, recipe: Recipe, strategy: str = "single") -> None:
        if strategy != "single":
            raise InputError(f"the {strategy} strategy needs the TensorFlow backend")
        self.state, self._steps = State(recipe), recipe.config.steps
        self._values: list[Tensor] = []
        self._compiled = jax.jit(self._pure, donate_argnums=0)

    def _move(self, player: Player, losses_of: Callable[[Any], Losses], batch: tuple[Tensor, Tensor]) -> Losses:
        """Within a StatelessScope. Each move translates the batch anew, and the compiler merges the passes."""
        before = [(variable, variable.value) for variable in self.state.variables]

        def evaluate(weights: list[Tensor]) -> tuple[Tensor, Any]:
            with keras.StatelessScope([*before, *zip(player.weights, weights)]):
                losses = losses_of(self.state.trainer.translate(*batch))
                return next(iter(losses.values())), (losses, [variable.value for variable in player.variables])

        gradients, (losses, after) = jax.grad(evaluate, has_aux=True)([weight.value for weight in player.weights])
        for variable, value in zip(player.variables, after):  # batch statistics and power iterations
            variable.assign(value)
        player.apply(gradients)
        return losses

    def _pure(self, values: list[Tensor], batch: tuple[Tensor, Tensor]) -> tuple[list[Tensor], Losses]:
        losses: Losses = {}
        with keras.StatelessScope(list(zip(self.state.variables, values))):
            for player, losses_of in self.state.trainer.moves:
                losses |= self._move(player, losses_of, batch)
            self.state.update_average()
            return [variable.value for variable in self.state.variables], losses

    def __call__(self, batch: tuple[Array, Array]) -> Losses:
        values = self._values or [jax.numpy.copy(variable.value) for variable in self.state.variables]
        self._values, losses = self._compiled(values, batch)
        return losses

    def batches(self, draw: Callable[[int], tuple[Array, Array]], start: int) -> Iterator[Any]:
        return map(draw, range(start, self._steps))

    def agree(self, value: int) -> bool:
        return True

    def sync(self) -> None:
        """Hand the values back to the variables, before anything reads them."""
        for variable, value in zip(self.state.variables, self._values):
            variable.assign(value)
        self._values = []
