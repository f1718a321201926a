"""Training a model of any method on a user's scans: `ldct.train`, and the work of `ldct train`."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import ldct
from adain_cyclegan.config import experiment_for
from adain_cyclegan.stable.config import MixedConfig
from data_prep.dataset import Dataset, Scan, anatomy_of
from data_prep.simulate import simulated_scan
from gusl.guided.config import GuidedConfig
from ldct import recipes
from ldct.baselines.config import BASELINES, WGAN_VGG
from ldct.baselines.imagenet import load_vgg
from ldct.migrations.runs import as_begun
from ldct.options import BUDGETS
from ldct.recipes import Config
from ldct.settings import Settings, as_text, worded
from ldct.training import train_once
from ldct_core.denoiser import Denoiser
from ldct_core.errors import InputError
from ldct_core.paths import AnyPath, as_path, check_outside
from ldct_core.progress import say
from ldct_core.slices import Slices, join, marks_of, spooled, thin

MOST_SLICES = {"smoke": 8, "quick": 60, "standard": None, "paper": None}
OF_THE_WEIGHTS = {"width", "modules", "wavelet", "level"}  # settings that trained weights are bound to


@dataclass(frozen=True)
class Material:
    """What to train on: the scans' full dose, and their low dose unless there is another or it is to be simulated."""

    scans: list[Scan]
    unpaired: Slices | None = None
    simulated_dose: float | None = None

    def low(self, seed: int, alone: bool) -> Slices:
        scans = self.scans
        if self.simulated_dose is not None:
            scans = [simulated_scan(scan, self.simulated_dose, seed=seed, alone=alone) for scan in scans]
        return join(scan.low for scan in scans) if self.unpaired is None else self.unpaired

    @property
    def full(self) -> Slices:
        return join(scan.full for scan in self.scans)


def _earlier(start: AnyPath, method: str, recipe: str | None) -> Any:
    model: Any = ldct.load(start)
    own = recipes.method_of(model.config)
    if own == recipes.GUSL_METHOD or own != method:
        raise InputError(
            f"{start}: is a model of {recipes.typed_name(own)}; only a network can be fine-tuned, by its own method"
        )
    if recipe and method not in BASELINES and recipe != model.config.recipe:
        raise InputError(f"{start}: has the {model.config.recipe} recipe, which fine-tuning keeps")
    return model


def _config(wanted: Config, changes: Settings, earlier: Any, folder: Path) -> Config:
    """A model that is fine-tuned keeps its settings, and takes only its steps from the budget."""
    if earlier:
        wanted = replace(earlier.config, steps=wanted.steps, seed=wanted.seed)  # type: ignore[union-attr]
        if isinstance(wanted, MixedConfig):  # it now learns this data's own ratio of the two doses
            wanted = replace(wanted, light_strength=1.0, heavy_strength=1.0)
        if bound := OF_THE_WEIGHTS & changes.of(wanted).keys():
            raise InputError(f"--set {', '.join(sorted(bound))}: cannot change in a model that is fine-tuned")
    changes.checked([wanted])
    return changes.applied(as_begun(changes.applied(wanted), folder))


def _runs(material: Material, config: Config) -> Sequence[Any]:
    """From the whole scans, since a short budget's slices are far apart."""
    if not isinstance(config, GuidedConfig):
        return ()
    from gusl.guided.neighbour_training import runs_in

    runs = runs_in(material.low(config.seed, alone=False), material.full, config.runs)
    found = f"{len(runs)} runs of neighbouring slices teach it volumes." if runs else ""
    say(found or "Too few of its slices are neighbours, so this model will denoise them one by one.")
    return runs


def _material(data: Dataset | Material, out: Path) -> Material:
    if isinstance(data, Material):
        return data
    if not (isinstance(data, Dataset) and data.paired):
        raise InputError(f"{data}: expected pairs to train on, such as ldct.load_data(folder).split()[0]")
    for source in data.locations:
        check_outside(out, source)
    return Material(data.scans)


def train(
    method: str,
    data: Dataset | Material,
    out: AnyPath,
    *,
    budget: str = "standard",
    recipe: str | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | Settings | None = None,
    start: AnyPath | None = None,
    strategy: str = "single",
    vgg: AnyPath = "",
) -> Denoiser:
    """Train on all of `data`, and save the model as `out`. The same call resumes, from `<out>.run`.

    The options are those of `ldct train`; `settings` is its `--set`, and `start` its `--from`.
    """
    method, out = recipes.method_named(method), as_path(out)
    if budget not in BUDGETS or recipe not in (None, *recipes.RECIPES):
        raise InputError(f"the budgets are {', '.join(BUDGETS)}, and the recipes {' and '.join(recipes.RECIPES)}")
    if out.is_dir():
        raise InputError(f"{out}: is a folder; --out names the model's file, such as my-model.ldct")
    if not isinstance(settings, Settings):
        settings = Settings.parse(f"{name}={as_text(value)}" for name, value in (settings or {}).items())
    settings = settings.for_method(method)
    material, folder, earlier = _material(data, out), Path(f"{out}.run"), start and _earlier(start, method, recipe)
    low: Slices = thin(material.low(seed, alone=True), MOST_SLICES[budget])
    full, experiment = thin(material.full, MOST_SLICES[budget]), experiment_for(anatomy_of(material.scans))
    recipe = recipe or ("paper" if budget == "paper" else "stable")
    expected = settings.derive(partial(recipes.preset, method, recipe, budget, seed, experiment, len(low)))
    config = _config(expected, settings, earlier, folder)
    changed = f" with {worded(settings.of(config))}" * bool(settings.changes)
    imagenet = load_vgg(str(vgg)) if method == WGAN_VGG else None
    counts = f"{len(low)} low-dose and {len(full)} full-dose slices"
    say(f"Training {recipes.typed_name(method)}{changed} on {counts}; logs are in {folder}")
    with ExitStack() as stack:
        if material.simulated_dose is not None:
            low = stack.enter_context(spooled(low, folder, "simulating"))
        marks = marks_of(join([material.full, *([] if material.unpaired is None else [material.unpaired])]))
        about = {"budget": budget, "changed": worded(settings.of(config))}
        return train_once(
            config, low, full, out, folder, marks=marks, runs=_runs(material, config), strategy=strategy,
            start=earlier or None, vgg=imagenet, about=about,
        )  # fmt: skip
