"""Keras, imported quietly, and the few things that differ between its TensorFlow and JAX backends."""

import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite.binding import get_host_cpu_features

from ldct_core.errors import InputError
from ldct_core.hu import Array

os.environ.setdefault("KERAS_BACKEND", "tensorflow")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
_CPU_FEATURES = get_host_cpu_features()
# TensorFlow turns oneDNN on for every CPU with AVX-VNNI, and on Windows. Without AVX-512, oneDNN has only its reference
# convolution for a batch of one image, which is over 100 times slower than TensorFlow's own.
if _CPU_FEATURES.get("avx2") and not _CPU_FEATURES.get("avx512f"):
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

Tensor = Any
AT_ONCE = 1 << 20  # values; what is made from more than these does not stay in the cache
TF32_COMPUTE_CAPABILITY = 8  # NVIDIA's Ampere and later
_PROCESS = os.getpid()
_compiling, _exact = ContextVar("compiling", default=True), ContextVar("exact", default=False)


@contextmanager
def _quiet() -> Iterator[None]:
    """TensorFlow's C++ start-up lines come before its log level applies, so they are stopped at the descriptor."""
    sys.stderr.flush()
    kept = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


with _quiet():
    import keras
    from keras import ops

    ON_TENSORFLOW = keras.backend.backend() == "tensorflow"
    if ON_TENSORFLOW:
        import tensorflow as tf

        tf.get_logger().setLevel("ERROR")
        tf.config.list_physical_devices()
    else:
        tf = None

if keras.backend.backend() not in ("tensorflow", "jax"):
    raise InputError(f"KERAS_BACKEND is {keras.backend.backend()}; ldct runs on tensorflow or jax")

__all__ = ["keras", "ops", "tf"]


class Layer(keras.layers.Layer):
    """Computes in the type of its input, with float32 weights."""

    def __init__(self) -> None:
        super().__init__(autocast=False)


def fast_dtype() -> str:
    return "float32" if _exact.get() else _chosen_dtype()


@cache
def _chosen_dtype() -> str:
    """bfloat16 on processors that multiply it at twice the rate of float32. LDCT_PRECISION overrides the choice."""
    native = ON_TENSORFLOW and is_on_cpu() and _CPU_FEATURES.get("avx512bf16")
    chosen = os.environ.get("LDCT_PRECISION", "bfloat16" if native else "float32")
    if chosen not in ("float32", "bfloat16"):
        raise InputError(f"LDCT_PRECISION must be float32 or bfloat16, not {chosen}")
    return chosen


@contextmanager
def _setting(variable: ContextVar[bool], value: bool) -> Iterator[None]:
    before = variable.set(value)
    try:
        yield
    finally:
        variable.reset(before)


def compiling(worth_it: bool) -> AbstractContextManager[None]:
    """Whether `compiled` and `fused` take effect in the graphs that are traced here."""
    return _setting(_compiling, worth_it)


def is_compiling() -> bool:
    return _compiling.get()


def in_float32() -> AbstractContextManager[None]:
    """For graphs that are traced here to run elsewhere."""
    return _setting(_exact, True)


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile pointwise work into one pass over memory. Convolutions stay outside, where XLA's are slower."""
    if not ON_TENSORFLOW:
        return function
    graph = tf.function(function, jit_compile=True, autograph=False)
    return lambda *arguments: (graph if is_compiling() else function)(*arguments)


def fused(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """`compiled`, for a function without state that gradients pass through. Arguments may be nested or constant.

    TensorFlow would keep every intermediate for the backward pass, and so fuse little. Here that pass recomputes them.
    """
    if not ON_TENSORFLOW:
        return function
    forward = compiled(function)

    @compiled
    def backward(arguments: Any, upstream: Any) -> list[Tensor]:
        tensors = list(filter(tf.is_tensor, tf.nest.flatten(arguments)))
        with tf.GradientTape() as tape:
            tape.watch(tensors)
            results = tf.nest.flatten(function(*arguments))
        return tape.gradient(results, tensors, list(upstream), tf.UnconnectedGradients.ZERO)

    def call(*arguments: Any) -> Tensor:
        if not is_compiling():
            return function(*arguments)
        leaves = tf.nest.flatten(arguments)

        @tf.custom_gradient
        def with_gradient(*tensors: Tensor) -> tuple[Tensor, Any]:
            given = map(tf.stop_gradient, tensors)  # or a tape would record `forward` too
            own = tf.nest.pack_sequence_as(arguments, [next(given) if tf.is_tensor(leaf) else leaf for leaf in leaves])
            return forward(*own), lambda *upstream: backward(own, upstream)

        return with_gradient(*map(tf.convert_to_tensor, filter(tf.is_tensor, leaves)))

    return call


def in_cache(function: Callable[[Tensor], Tensor], batch: Tensor) -> Tensor:
    """`function(batch)`, but sample by sample if the batch is large."""
    if math.prod(batch.shape) <= AT_ONCE:
        return function(batch)
    return ops.concatenate([*map(function, ops.split(batch, batch.shape[0]))])


def weighted(rows: Tensor, weights: Tensor) -> Tensor:
    """`rows @ weights`, for few rows and many weights.

    TensorFlow's own gradient for the rows transposes the weights, which without oneDNN takes six times as long.
    """
    if not ON_TENSORFLOW:
        return ops.matmul(rows, weights)

    @tf.custom_gradient
    def product(rows: Tensor, weights: Tensor) -> tuple[Tensor, Any]:
        def gradients(upstream: Tensor) -> tuple[Tensor, Tensor]:
            of_rows = tf.linalg.matrix_transpose(tf.matmul(weights, upstream, transpose_b=True))
            return of_rows, tf.matmul(rows, upstream, transpose_a=True)

        return tf.matmul(rows, weights), gradients

    return product(rows, weights)


def slope(function: Callable[[Tensor], Tensor], values: Tensor) -> Tensor:
    """The gradient of the function's sum, as something that can be differentiated again."""
    if not ON_TENSORFLOW:
        import jax

        return jax.grad(lambda given: ops.sum(function(given)))(values)
    with tf.GradientTape() as tape:
        tape.watch(values)
        result = function(values)
    return tape.gradient(result, values)


def within_memory(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """For a TensorFlow graph, whose word for too little memory becomes Python's."""

    def call(argument: Any) -> Any:
        try:
            return function(argument)
        except tf.errors.ResourceExhaustedError as error:
            raise MemoryError from error

    return call


def check_not_forked() -> None:
    """The backends' threads do not survive a fork, and a child would wait for them for ever."""
    if os.getpid() != _PROCESS:
        raise InputError(
            "a network cannot run in a process that was forked after one was loaded. Start workers with "
            'multiprocessing.get_context("spawn"), or load the model only in the workers'
        )


def compile_inference(network: Any, **options: Any) -> Callable[[Array], Array]:
    """`network(images, **options)` as a compiled function of arrays, which follows later changes of the weights."""
    if ON_TENSORFLOW:
        graph = tf.function(lambda images: network(images, **options), autograph=False)
        return within_memory(lambda images: graph(images).numpy())
    import jax

    pure = jax.jit(lambda trained, fixed, images: network.stateless_call(trained, fixed, images, **options)[0])
    groups = network.trainable_variables, network.non_trainable_variables
    return lambda images: np.asarray(pure(*([variable.value for variable in group] for group in groups), images))


@cache
def is_on_cpu() -> bool:
    """Return whether the networks run on the CPU, for which alone the convolutions are rearranged."""
    if ON_TENSORFLOW:
        return not tf.config.list_physical_devices("GPU")
    import jax

    return jax.default_backend() == "cpu"


def devices() -> str:
    """Return the backend and its devices, and whether float32 products are rounded to TF32 there."""
    if ON_TENSORFLOW:
        gpus = [tf.config.experimental.get_device_details(gpu) for gpu in tf.config.list_physical_devices("GPU")]
        description = f"TensorFlow on {', '.join(gpu.get('device_name', 'GPU') for gpu in gpus) or 'cpu'}"
        capability = max((gpu.get("compute_capability", (0,))[0] for gpu in gpus), default=0)
        is_overridden = os.environ.get("NVIDIA_TF32_OVERRIDE") == "0"
        allows_tf32 = tf.config.experimental.tensor_float_32_execution_enabled() and not is_overridden
    else:
        import jax

        device = jax.devices()[0]
        major_version = str(getattr(device, "compute_capability", "")).partition(".")[0]  # AMD's is no number
        description, capability = f"JAX on {device.device_kind}", int(major_version) if major_version.isdecimal() else 0
        allows_tf32 = jax.config.jax_default_matmul_precision in (None, "default", "high", "bfloat16", "tensorfloat32")
    return f"{description}, with TF32" if capability >= TF32_COMPUTE_CAPABILITY and allows_tf32 else description


def device_note() -> str:
    """With what TensorFlow says as it starts, where `_quiet` hides it."""
    wants_gpu = ON_TENSORFLOW and tf.test.is_built_with_cuda() and is_on_cpu()
    why = " It found no GPU, or not the CUDA libraries for one, which `make setup GPU=1` installs."
    return f"Training with {devices()}.{why if wants_gpu else ''}"


def gpu_peak_mb() -> float | None:
    if ON_TENSORFLOW:
        return (
            tf.config.experimental.get_memory_info("GPU:0")["peak"] / 1e6
            if tf.config.list_physical_devices("GPU")
            else None
        )
    import jax

    statistics = jax.devices()[0].memory_stats()
    return statistics["peak_bytes_in_use"] / 1e6 if statistics else None
