"""One side of Eq. 6: some networks, and the optimiser that moves them."""

from collections.abc import Sequence
from typing import Any

from adain_cyclegan.backend import ON_TENSORFLOW, Tensor, compiled, keras, tf


def adam(learning_rate: float, warmup_steps: int = 0) -> keras.Optimizer:
    """Sec. IV-B, with a learning rate that rises linearly to `learning_rate` over the first `warmup_steps`."""
    rate = learning_rate
    if warmup_steps:
        rate = keras.optimizers.schedules.PolynomialDecay(learning_rate / warmup_steps, warmup_steps, learning_rate)
    return keras.optimizers.Adam(rate, beta_1=0.5, beta_2=0.999, epsilon=1e-7)


class Player:
    def __init__(self, networks: Sequence[keras.Model], optimizer: keras.Optimizer) -> None:
        self.variables = [variable for network in networks for variable in network.variables]
        self.weights = [weight for network in networks for weight in network.trainable_variables]
        self.optimizer = optimizer
        optimizer.build(self.weights)
        # XLA cannot hold the exchange of gradients between replicas.
        self._apply = self.apply if ON_TENSORFLOW and tf.distribute.has_strategy() else compiled(self.apply)

    def apply(self, gradients: list[Tensor]) -> None:
        self.optimizer.apply(gradients, self.weights)

    def descend(self, tape: Any, loss: Tensor) -> None:
        """One step down a loss that a GradientTape recorded. Replicas add their gradients, so each gives a share."""
        share = tf.constant(1 / tf.distribute.get_strategy().num_replicas_in_sync)
        values = [weight.value for weight in self.weights]
        self._apply(tape.gradient(loss, values, share, tf.UnconnectedGradients.ZERO))
