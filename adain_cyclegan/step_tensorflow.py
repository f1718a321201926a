"""Runs a trainer's `train_step` on TensorFlow, under any `tf.distribute` strategy, fed by `tf.data`."""

import ctypes
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np

from adain_cyclegan.backend import Tensor, compiled, compiling, tf, within_memory
from adain_cyclegan.cyclegan import Losses
from adain_cyclegan.recipe import Recipe
from adain_cyclegan.state import State
from ldct_core.hu import Array

FEW_STEPS = 200  # up to here, XLA and TensorFlow's graph optimiser take longer than they save
Draw = Callable[[int], tuple[Array, Array]]  # a batch's number to its low-dose and full-dose patches


@contextmanager
def _unoptimised() -> Iterator[None]:
    options, name = tf.config.optimizer, "disable_meta_optimizer"
    before = options.get_experimental_options().get(name, False)
    options.set_experimental_options({name: True})
    try:
        yield
    finally:
        options.set_experimental_options({name: before})


def _keep_freed_memory() -> None:
    """glibc would hand a step's buffers back to the system, and fetching them again is a fifth of the next step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3  # as in malloc.h
        for option, megabytes in {trim_threshold: 1024, top_pad: 64, mmap_threshold: 32}.items():
            ctypes.CDLL(None).mallopt(option, megabytes << 20)


def strategy_named(name: str) -> Any:
    """Must run before any other TensorFlow operation, or "multi-worker" cannot join its cluster (TF_CONFIG)."""
    if name == "mirrored":
        cards = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        return tf.distribute.MirroredStrategy([card.name for card in cards])
    return tf.distribute.MultiWorkerMirroredStrategy() if name == "multi-worker" else tf.distribute.get_strategy()


class Step:
    def __init__(self, recipe: Recipe, strategy: str = "single") -> None:
        _keep_freed_memory()
        self.strategy, self._config, self._patches = strategy_named(strategy), recipe.config, recipe.patches_a_step
        self.replicas, self.is_chief = self.strategy.num_replicas_in_sync, self.strategy.extended.should_checkpoint
        with self.strategy.scope():
            self.state = State(recipe)
        self._average = compiled(self.state.update_average) if strategy == "single" else self.state.update_average
        self._graph = within_memory(tf.function(self._on_all_replicas, autograph=False))

    def _on_all_replicas(self, batch: Any) -> Losses:
        losses = self.strategy.run(self.state.trainer.train_step, (batch,))
        self._average()
        return {name: self.strategy.reduce("MEAN", loss, None) for name, loss in losses.items()}

    def __call__(self, batch: Any) -> Losses:
        is_long = self._config.steps > FEW_STEPS
        with compiling(is_long), nullcontext() if is_long else _unoptimised():
            return self._graph(batch)

    def batches(self, draw: Draw, start: int) -> Iterator[Any]:
        """From step `start` on. Every replica of every worker draws its own numbers."""
        config = self._config
        shape = (self._patches, config.patch, config.patch, 1)

        options = tf.data.Options()
        options.autotune.enabled = False  # its thread sleeps for up to a minute, and closing the iterator waits for it

        def load(number: Tensor) -> tuple[Tensor, ...]:
            pair = tf.numpy_function(lambda value: draw(int(value)), [number], [tf.float32] * 2, stateful=False)
            return tuple(tf.ensure_shape(patches, shape) for patches in pair)

        def dataset(context: Any) -> Any:
            numbers = tf.data.Dataset.range(start * self.replicas, (config.steps + 1) * self.replicas)
            own = numbers.shard(context.num_input_pipelines, context.input_pipeline_id)
            return own.map(load).prefetch(4).with_options(options)

        return iter(self.strategy.distribute_datasets_from_function(dataset))

    def agree(self, value: int) -> bool:
        """Whether every worker has this value."""
        own = self.strategy.run(lambda: tf.constant([value, value**2], tf.float64))
        mean, square = self.strategy.reduce("MEAN", own, None).numpy()
        return bool(np.isclose(mean**2, square, rtol=0, atol=0.01))

    def sync(self) -> None:
        """The variables are always current on this backend."""
