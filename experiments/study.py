"""One data set under one budget and recipe: its split, its runs, and their rows."""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

import ldct
from adain_cyclegan.config import Experiment, experiment_for
from data_prep.dataset import Dataset
from experiments.runs import Job, Run, RunStore
from ldct import __version__, recipes
from ldct.baselines.config import WGAN_VGG
from ldct.baselines.imagenet import Unreachable, Vgg, load_vgg
from ldct.evaluation import PROBED_SLICES, Assessment
from ldct.recipes import GUSL_METHOD, Config, GuslConfig
from ldct.report.about import command_line, conclusion
from ldct.report.pictures import charts
from ldct.report.results import Results, circumstances
from ldct.settings import SIZES, Settings, worded
from ldct.training import run_key, training_log, with_vgg
from ldct.trial import Scored, Trial
from ldct_core.errors import DamagedModel
from ldct_core.model_file import model_digest
from ldct_core.progress import say
from ldct_core.slices import fingerprint, marks_of

# The most pairs to train on, to score by default, and to insert objects into.
CAPS = {"smoke": (6, 6, 1), "quick": (48, 12, 6), "standard": (None, None, PROBED_SLICES)}
ALL_SLICES = "all"
TROUBLES = {"diverged": "diverged", "harmful": "a large shift or removal"}
CURVES = {
    "generator_loss": "Generator loss",
    "discriminator_loss": "Discriminator loss",
    "noise_ratio": "Noise / full-dose pool",
    "shift_hu": "Largest tissue shift (HU)",
}


@dataclass(eq=False)
class Trained(Scored):
    trainings: list[Run] = field(default_factory=list)  # for each seed

    @property
    def models(self) -> list[Any]:
        """Of the seeds whose run did not fail."""
        return [run.model for run in self.trainings if not run.failure]


def split_data(options: argparse.Namespace, data: Dataset, halves: Sequence[Dataset] = ()) -> tuple[Dataset, Dataset]:
    """Return all training pairs, and the test pairs that --test-slices or else the budget has scored."""
    training, test = halves or data.split(options.test_patients)
    max_count = options.test_slices or CAPS.get(options.budget, CAPS["standard"])[1]
    return training, test.thinned(None if max_count == ALL_SLICES else max_count)


class Study:
    def __init__(
        self,
        options: argparse.Namespace,
        data: Dataset,
        out: Path,
        halves: Sequence[Dataset] = (),
        experiment: Experiment | None = None,
        changed: str = "",
    ) -> None:
        """`experiment` has the AdaIN paper's settings, if not those for the data's anatomy. `changed` words --set."""
        self.options, self.data, self.out, self.changed = options, data, out, changed
        self.budget, self.recipe, self.settings = options.budget, options.recipe, Settings.parse(options.set)
        self.seeds = list(range(options.seed, options.seed + options.seeds))
        self._most_training, _, probed = CAPS.get(self.budget, CAPS["standard"])
        training, self.test = split_data(options, data, halves)
        self._train_on(training)
        self.experiment = experiment or experiment_for(self.training.anatomy)
        shown = options.figure_slice, options.figure_region
        probed = PROBED_SLICES if options.test_slices == ALL_SLICES and self.budget != "smoke" else probed
        self.trial = Trial(self.test, probed, options.predictions, options.slice_axis, *shown, out / "scores")
        self.store = RunStore(out / "runs", options.strategy)
        self._results: Results
        self._timed: set[Run] = set()  # the runs whose time the present section has counted

    def _train_on(self, whole: Dataset) -> None:
        self.training = training = whole.thinned(self._most_training)
        self._fingerprint = cache(lambda count: fingerprint(training.low[:count], training.full[:count]))
        self._marks = cache(lambda: list(marks_of(whole.full)))

    def trained_on(self, training: Dataset) -> Study:
        """The same study and section, with another training half."""
        other = copy(self)
        other._train_on(training)
        return other

    @cached_property
    def vgg(self) -> Vgg | Unreachable:
        """WGAN-VGG's ImageNet weights, or why they could not be downloaded."""
        try:
            return load_vgg(self.options.vgg)
        except Unreachable as error:
            say(f"WGAN-VGG will be left out. {error}.")
            return error

    def can_train(self, job: Job) -> bool:
        """Return whether the job has the weights that it needs. A bad file of them raises InputError."""
        return job.method != WGAN_VGG or isinstance(self.vgg, Vgg)

    def config(self, method: str, seed: int, recipe: str = "", slices: int = 0) -> Any:
        """`slices` is the size of the low-dose pool, if that is not the training half's."""
        given = method, recipe or self.recipe, self.budget, seed, self.experiment, slices or len(self.training.low)
        return self.settings.applied(self.settings.derive(partial(recipes.preset, *given)))

    def changes_in(self, config: Config) -> dict[str, Any]:
        return {name: value for name, value in self.settings.of(config).items() if getattr(config, name) == value}

    def _get_run(self, job: Job, seed: int) -> Run:
        config = replace(self.config(job.method, seed, job.recipe), **job.changes)
        count = max(1, round(len(self.training.low) * job.share))
        data, changes = self._fingerprint(count), self.changes_in(config)
        vgg = self.vgg if job.method == WGAN_VGG and isinstance(self.vgg, Vgg) else None
        suffix = ("-paper" if config.features == "paper" else "-default") if job.method == GUSL_METHOD else ""
        key = run_key(config, with_vgg(data, vgg), self.store.strategy)
        directory = self.store.directory / "-".join(filter(None, (job.method + suffix, worded(changes, "-"), key)))
        pools, about = (self.training.low[:count], self.training.full[:count]), {"changed": worded(changes)}
        return self.store.register(Run(config, directory, *pools, data, vgg, {"budget": self.budget} | about))

    def get_runs(self, job: Job) -> list[Run]:
        """Return the job's run for each seed, without training any."""
        return [self._get_run(job, seed) for seed in self.seeds]

    def train(self, job: Job) -> list[Run]:
        """Return the job's run for each seed, with its model or its failure."""
        runs = self.get_runs(job)
        for run in runs:
            if run not in self._timed:
                self._results.earlier_seconds += run.seconds or 0
            self._timed.add(run)
            self.store.train(run, self._marks)
        return runs

    def label(self, name: str, run: Run) -> str:
        """A name stands alone only on the method as it is, at whatever size."""
        changes = {key: value for key, value in self.changes_in(run.config).items() if key not in SIZES}
        return f"{name} ({worded(changes)})" if changes else name

    def get_companion_names(self, run: Run) -> list[str]:
        """Return the files that a run of last weights keeps beside its model: the EMA, then earlier checkpoints."""
        if isinstance(run.config, GuslConfig):
            return []
        from adain_cyclegan import training
        from adain_cyclegan.recipe import Noise

        recipe = recipes.network_recipe(run.config, Noise(1, 1))  # the noise has no part in what is kept
        steps = training.get_kept_steps(recipe)
        earlier = map(training.STEP_MODEL.format, steps if len(steps) == recipe.kept_checkpoints - 1 else ())
        return [training.EMA_MODEL, *earlier] if recipe.kept_checkpoints else []

    def _assess(self, label: str, run: Run, name: str = "") -> Assessment:
        """Score a run's model, or its companion `name`. A paper's method is scored without our safeguards."""
        path = run.directory / name if name else run.path
        if not run.failure and path.exists():
            try:
                model = ldct.load(path) if name else run.model
                method = model if model.follows_noise else model.without_safeguards()
                return self.trial.assess(label, method, model_digest(path))
            except DamagedModel as error:
                say(f"{path}: {error}")
                run.failure = run.failure if name else "its model gives values that are not finite"
        return self.trial.create_failed_assessment(label)

    def scored(self, name: str, job: Job) -> Trained:
        """Train and score one method for each seed."""
        runs = self.train(job)
        label, companion_names = self.label(name, runs[0]), self.get_companion_names(runs[0])
        last, *companions = ([self._assess(label, run, own) for run in runs] for own in ("", *companion_names))
        row = Trained(label, last, self.seeds, {}, companions[1:], runs)
        if companions:
            ema_scores = Scored(label, companions[0]).row
            row.more |= {f"{key}_ema": value for key, value in ema_scores.items() if key.endswith(("psnr", "ssim"))}
        if note := describe_troubles(runs):
            row.more["note"] = note
        if seconds := [run.seconds for run in runs if run.seconds]:
            row.more["training_seconds"] = float(np.mean(seconds))
        return row

    def setting(self, recipe: str = "", around: bool = True) -> str:
        """For a caption that counts its own slices, or whose ± is not the usual one."""
        return self._caption(f"{self.test.who} for testing", recipe, [self._around] * around)

    def caption(self, networks: Sequence[Trained] = (), recipe: str = "") -> str:
        """`networks` are the table's; the caption says which of their weights were scored."""
        return self._caption(self._extent, recipe, [weights_note(networks), self._around])

    @property
    def _extent(self) -> str:
        training, test = (f"{len(half.low)} slices of {half.who}" for half in (self.training, self.test))
        return f"trained on {training}; scored on {test}"

    @property
    def _around(self) -> str:
        return (
            f"± is the standard deviation over {len(self.seeds)} seeds." if self.seeds[1:] else self.trial.interval_note
        )

    def _with_changes(self, recipe: str) -> str:
        return (recipe or self.recipe) + f", changed by {self.changed}" * bool(self.changed)

    def _caption(self, extent: str, recipe: str, notes: list[str]) -> str:
        run = f"Data: {self.data.name} ({extent}). Budget: {self.budget}. Recipe: {self._with_changes(recipe)}."
        return " ".join(filter(None, (run, *notes, *self.data.notes)))

    def results(self, name: str, recipe: str = "") -> Results:
        """Begins the section of the script with this name."""
        data = self._fingerprint(len(self.training.low))
        settings = [data, self.budget, self.recipe, self.seeds, __version__]
        settings += filter(None, (self.changed, [one.row for one in self.trial.given]))
        about = {
            "command": command_line(f".venv/bin/python experiments/{self.options.script}", self.options, self.test),
            "data": self.data.name,
            "extent": f"{self.data.name}{', simulated' * self.data.simulated} ({self._extent})",
            "data fingerprint": data,
            "training patients": self.training.patients,
            "test patients": self.test.patients,
            "budget": self.budget,
            "recipe": self._with_changes(recipe),
            "seeds": self.seeds,
            "conclusion": conclusion(self.test, self.budget),
        }
        self._results = Results(self.out, about | circumstances(), fingerprint(self.test.low, settings=settings), name)
        self._timed.clear()
        return self._results

    def add_training_curves(self, results: Results, networks: Sequence[Trained]) -> None:
        logs = {one.label: training_log(one.trainings[0].directory) for one in networks}
        plots: list[Any] = [
            ("Step", title, {label: _column(log, "step", key) for label, log in logs.items() if log})
            for key, title in CURVES.items()
        ]
        results.add_figure(f"{results.name}_training", "Training curves (first seed)", charts(plots))
        devices = {model.training["trained_with"] for one in networks for model in one.models}
        results.section["about"]["trained with"] = sorted(devices)


def _column(log: list[dict[str, str]], *keys: str) -> tuple[list[float], ...]:
    return tuple([float(row.get(key) or "nan") for row in log] for key in keys)


def describe_troubles(runs: Sequence[Run]) -> str:
    """Return a row's note on its runs that failed, diverged or harm the image."""
    notes = [f"no result for seed {run.config.seed}: {run.failure}" for run in runs if run.failure]
    for key, text in TROUBLES.items():
        if count := sum(key in run.model.training for run in runs if not run.failure):
            notes.append(f"{text} in {count} of {len(runs)} runs")
    return "; ".join(notes)


def weights_note(networks: Sequence[Trained]) -> str:
    rows = defaultdict(list)
    for one in (one for one in networks if one.models):
        recipe = one.models[0].recipe
        kind = "a running average" if recipe.averages else "the last, as in the paper"
        chosen = recipe.chooses and not recipe.paired
        rows[f"{kind}, at the checkpoint that looked best without pairs" if chosen else kind].append(one.label)
    return " ".join(f"Weights{' of ' + '; '.join(own) if len(rows) > 1 else ''}: {kind}." for kind, own in rows.items())
