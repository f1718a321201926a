"""Low-dose CT denoising: `ldct.load("gusl").denoise(hu)`, and `load_data`, `train`, `evaluate` and `export`."""

from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ldct_core import __version__
from ldct_core.errors import InputError
from ldct_core.paths import as_path

if TYPE_CHECKING:
    from ldct.comparison import evaluate
    from ldct.fitting import train
    from ldct.onnx_export import export
    from ldct.sources import load_data
    from ldct_core.denoiser import Denoiser

__all__ = ["BUNDLED", "InputError", "__version__", "evaluate", "export", "load", "load_data", "model_path", "train"]

BUNDLED = ("gusl", "adain")
_ON_DEMAND = {"load_data": "sources", "train": "fitting", "evaluate": "comparison", "export": "onnx_export"}


def __getattr__(name: str) -> Any:
    """So that importing ldct, and its help, take no time."""
    if name not in _ON_DEMAND:
        raise AttributeError(f"module 'ldct' has no attribute {name!r}")
    return getattr(import_module(f"ldct.{_ON_DEMAND[name]}"), name)


def model_path(model: str | PathLike[str]) -> Path:
    path = Path(__file__).parent / "models" / f"{model}.ldct" if model in BUNDLED else as_path(model)
    if not path.is_file():
        raise InputError(f"{model}: no such model; give {' or '.join(BUNDLED)}, or a file made by `ldct train`")
    return path


def load(model: str | PathLike[str] = "gusl") -> "Denoiser":  # noqa: UP037 (unquoted, inspect.signature fails on it)
    """A bundled model by name, or a model file. Only a Keras model brings in TensorFlow."""
    from ldct import recipes
    from ldct_core.model_file import open_model, require

    with open_model(model_path(model)) as (metadata, arrays):
        require(metadata["method"] in BUNDLED, f"it holds a {metadata['method']!r}, not a denoiser")
        require(0 < metadata["training"]["quietest_noise_hu"] < 1e5, "its training noise is not a noise level")
        require(metadata["training"].get("grain", 1) >= 1, "its training grain is under 1")
        if metadata["method"] == "gusl":
            own = recipes.stored_gusl_config(metadata["config"])
            return recipes.gusl_model(own).from_file(own, metadata, arrays)
        from adain_cyclegan.denoiser import NetworkDenoiser, in_order
        from adain_cyclegan.recipe import Noise

        config, training = recipes.stored_network_config(metadata["config"]), dict(metadata["training"])
        require(1 <= config.width <= 256 and 16 <= config.patch <= 512, "unknown network size")
        recipe = recipes.network_recipe(config, Noise.of(training))
        require(recipe.window is None or 8 <= recipe.window <= 512, "unknown window")
        return NetworkDenoiser(recipe, training, in_order(arrays))
