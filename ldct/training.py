"""Training a model once: the path that `ldct train` and every experiment take."""

import csv
import json
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ldct
from ldct import recipes
from ldct.recipes import Config, GuslConfig, NetworkConfig
from ldct_core.atomic import write_text
from ldct_core.errors import InputError
from ldct_core.model_file import open_model
from ldct_core.runs import settings_of
from ldct_core.slices import Slices, fingerprint

if TYPE_CHECKING:
    from adain_cyclegan.patches import PatchCache
    from adain_cyclegan.training import Setup
    from ldct.baselines.imagenet import Vgg


def run_key(config: Config, data: str, strategy: str) -> str:
    """`data` is the fingerprint of the training slices."""
    return fingerprint(settings=[settings_of(config), data, strategy if isinstance(config, NetworkConfig) else ""])


def with_vgg(data: str, vgg: Vgg | None) -> str:
    """Other ImageNet weights make another run, as other data does."""
    return fingerprint(vgg.arrays, settings=data) if vgg else data


def training_log(folder: Path) -> list[dict[str, str]]:
    log = folder / "log.csv"
    return list(csv.DictReader(log.read_text("utf-8").splitlines())) if log.exists() else []


def train_once(
    config: Config,
    low: Slices,
    full: Slices,
    path: Path,
    folder: Path,
    *,
    marks: Iterable[str],
    data: str = "",
    runs: Sequence[Any] = (),
    strategy: str = "single",
    keep_diverged: bool = False,
    start: Any = None,
    vgg: Vgg | None = None,
    about: Mapping[str, str] | None = None,
    setup: Setup | None = None,
    patch_cache: PatchCache | None = None,
) -> Any:
    """The model at `path`, trained first unless this same run made it. `folder` holds its logs and checkpoints.

    `marks` are `marks_of` the scans trained on. `runs` of neighbouring pairs give guided GUSL its stage for volumes.
    `start` is a network to fine-tune, `vgg` is for WGAN-VGG's loss, and `about` goes into the model's account of its
    training. `keep_diverged`, `setup` and `patch_cache` are those of `adain_cyclegan.training.train`.
    """
    started, data = time.perf_counter(), data or fingerprint(low, full)
    data = fingerprint(start.weights, settings=data) if start else data
    data = with_vgg(data, vgg)
    key = run_key(config, data, strategy)
    if path.exists():
        with open_model(path) as (metadata, _):
            if metadata["training"].get("run") != key:
                raise InputError(f"{path}: already holds a model of other data or settings; choose another output")
        return ldct.load(path)
    model: Any
    if isinstance(config, GuslConfig):
        from gusl import training as gusl

        model, is_chief = gusl.train(low, full, recipes.gusl_recipe(config, runs), folder, data=data), True
        spent = [gusl.CHECKPOINT]
    else:
        from adain_cyclegan import training as networks

        recipe = partial(recipes.network_recipe, config, vgg=vgg)
        if (folder / networks.CHECKPOINT).exists():  # a stopped run's time counts too
            started -= sum(float(row["seconds"]) for row in training_log(folder))
        model, is_chief = networks.train(
            low, full, recipe, folder, data=data, strategy=strategy, start=start, keep_diverged=keep_diverged,
            setup=setup, patch_cache=patch_cache,
        )  # fmt: skip
        spent = [networks.CHECKPOINT, networks.BEST]
    seen = sorted({*marks, *(start.training.get("scans", ()) if start else ())})
    model.training |= {"run": key, "scans": seen, **(about or {})} | ({"perceptual": vgg.name} if vgg else {})
    if is_chief:
        model.save(path)
        write_text(folder / "time.json", json.dumps({"seconds": round(time.perf_counter() - started, 1)}))
        for name in spent:
            (folder / name).unlink(missing_ok=True)
    return model
