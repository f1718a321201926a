"""A trained network as an ONNX file, from HU to HU."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import ldct
from ldct_core.atomic import Occupied, atomic_write
from ldct_core.errors import InputError
from ldct_core.guards import METAL_HU
from ldct_core.hu import AIR_HU, HIGHEST_HU, LOWEST_HU, Array, check_shape
from ldct_core.noise import ramp
from ldct_core.paths import AnyPath, as_path

OPSET, PRODUCER = 17, "ldct"
ABOUT = (
    "Denoises one CT slice. In: hu, float32 (rows, columns) in Hounsfield units; "
    "noise_hu, a float32 scalar, the standard deviation of its noise. Out: restored, like hu. "
    "Research software, not a medical device."
)


def _as_matrices(seen: Callable[[Array], Array], shape: tuple[int, int]) -> Callable[[Any], Any]:
    """What a recipe hides from its network is linear and separable, so it follows from what each impulse loses."""
    down, across = (
        np.hstack([impulse - seen(impulse) for impulse in np.eye(side, dtype=np.float32)[..., None]]) for side in shape
    )
    return lambda image: image - down @ image @ across.T if down.any() else image


def _converted(model: Any, shape: tuple[int, int]) -> Any:
    from adain_cyclegan.backend import ON_TENSORFLOW, compiling, in_float32, ops, tf

    if not ON_TENSORFLOW:
        raise InputError("ldct export needs the TensorFlow backend; unset KERAS_BACKEND")
    try:
        import tf2onnx
    except ImportError as error:
        raise InputError("ldct export needs more packages: in the clone, run pip install '.[onnx]'") from error
    seen = _as_matrices(model.recipe.seen, shape)

    def restore(hu: Any, noise_hu: Any) -> dict[str, Any]:
        def network(images: Any) -> Any:
            return model.generator(images, window=model.window)

        measured = hu > LOWEST_HU
        tamed = ops.where(measured, ops.minimum(hu, HIGHEST_HU), AIR_HU)
        share = ops.cast(measured, "float32") * (1 - ramp(tamed, METAL_HU)) * model.recipe.strength(noise_hu)
        return {"restored": hu - share * model.pattern(tamed, noise_hu, network, seen, ops)}

    inputs = tf.TensorSpec(shape, name="hu"), tf.TensorSpec((), name="noise_hu")
    with compiling(False), in_float32(), warnings.catch_warnings(action="ignore"):
        return tf2onnx.convert.from_function(tf.function(restore, autograph=False), inputs, OPSET)[0]


def export(model: AnyPath, out: AnyPath, shape: tuple[int, int] = (512, 512)) -> None:
    """Write a bundled network or a network's file for slices of this shape. No file is ever replaced."""
    path, network = as_path(out), ldct.load(model)
    check_shape(shape, "--size")
    if not hasattr(network, "generator"):
        raise InputError(f"{model}: is GUSL, which is no network; only networks can be exported")
    if path.exists():
        raise Occupied(path, "is never replaced")
    graph = _converted(network, shape)
    graph.producer_name, graph.producer_version, graph.doc_string = PRODUCER, ldct.__version__, ABOUT
    with atomic_write(path, replace=False) as file:
        file.write(graph.SerializeToString())
