"""The training runs of one output directory. Each is trained once, and a failure costs that run alone."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import ldct
from adain_cyclegan.config import PAPER_WIDTH
from experiments.speed.timing import seconds
from ldct import recipes
from ldct.baselines.imagenet import Vgg
from ldct.recipes import GuslConfig
from ldct.training import train_once
from ldct_core.atomic import write_text
from ldct_core.cost import Cost
from ldct_core.errors import DamagedModel, TrainingError
from ldct_core.progress import say
from ldct_core.slices import Slices

MODEL, FAILURE = "model.ldct", "failure.json"
MAX_RETAINED_WIDTH = PAPER_WIDTH // 2  # wider networks take too much memory to wait, compiled, for their turn


class Job(NamedTuple):
    """One row's training, which is repeated for each seed."""

    method: str
    recipe: str = ""  # by default the study's
    changes: Mapping[str, Any] = {}  # to the configuration, as in an ablation
    share: float = 1.0  # of the training set, patient by patient; the number of steps stays


@dataclass(eq=False)
class Run:
    """One job with one seed. After `RunStore.train` it has a `model` or a `failure`."""

    config: Any
    directory: Path
    low: Slices
    full: Slices
    data: str  # the slices' fingerprint
    vgg: Vgg | None
    about: Mapping[str, str]
    model: Any = None
    failure: str = ""

    @property
    def path(self) -> Path:
        return self.directory / MODEL

    @property
    def is_finished(self) -> bool:
        return self.path.exists() or (self.directory / FAILURE).exists()

    @property
    def seconds(self) -> float | None:
        """Of its training, if that has finished."""
        path = self.directory / "time.json"
        return json.loads(path.read_bytes())["seconds"] if path.exists() else None


class RunStore:
    """Trains runs in turn, and lets them share compiled networks and the patch cache."""

    def __init__(self, directory: Path, strategy: str) -> None:
        self.directory, self.strategy = directory, strategy
        self._runs: dict[Path, Run] = {}
        self._setups: dict[Run, Any] = {}

    @cached_property
    def _patch_cache(self) -> Any:
        from adain_cyclegan.patches import PatchCache

        return PatchCache(self.directory)

    def register(self, run: Run) -> Run:
        """Return the one object for the run's directory."""
        return self._runs.setdefault(run.directory, run)

    def estimate_cost(self, run: Run) -> Cost:
        """Time a few steps of a run, or one slice of its finished model. Raises InputError for unfit data."""
        if run.path.exists():
            return Cost(0, seconds(partial(ldct.load(run.path).denoise, run.low[0]), 1), 0, 0)
        if isinstance(run.config, GuslConfig):
            from gusl import cost as gusl

            return gusl.estimate_cost(recipes.gusl_recipe(run.config), run.low, run.full)
        from adain_cyclegan import cost, training

        recipe_for = partial(recipes.network_recipe, run.config, vgg=run.vgg)
        setup = training.create_setup(run.low, run.full, recipe_for, self.strategy)
        if run.config.width <= MAX_RETAINED_WIDTH:
            self._setups[run] = setup
        return cost.estimate_cost(setup, run.low, run.full, self.directory)

    def free_patch_cache(self) -> None:
        """Release the disk space of the cached patches."""
        if "_patch_cache" in vars(self):
            self._patch_cache.clear()

    def train(self, run: Run, get_marks: Callable[[], list[str]]) -> None:
        """Give the run its model, which is trained or loaded, or else its failure."""
        if run.model or run.failure:
            return
        failure_path = run.directory / FAILURE
        if failure_path.exists():
            run.failure = json.loads(failure_path.read_bytes())["reason"]
            say(f"{run.directory.name} failed earlier: {run.failure}. To train it again, delete {run.directory}")
            return
        say(f"{'Reusing' if run.is_finished else 'Training'} {run.directory.name}")
        if is_gusl := isinstance(run.config, GuslConfig):
            self.free_patch_cache()
        try:
            run.model = train_once(
                run.config, run.low, run.full, run.path, run.directory, marks=[] if run.is_finished else get_marks(),
                data=run.data, vgg=run.vgg, strategy=self.strategy, keep_diverged=True, about=run.about,
                setup=self._setups.pop(run, None), patch_cache=None if is_gusl else self._patch_cache,
            )  # fmt: skip
        except TrainingError as error:
            run.failure = error.reason
            write_text(failure_path, json.dumps({"reason": error.reason}))
            say(f"{run.directory.name}: {error}. The other runs go on.")
        except DamagedModel as error:
            run.failure = "its model or checkpoint is damaged"
            say(f"{error}. To train it again, delete {run.directory}. The other runs go on.")
        except MemoryError:
            run.failure = "there was too little memory"
            say(f"{run.directory.name}: {run.failure}. The other runs go on, and the same command tries it again.")
