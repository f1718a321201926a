"""The checks before the first training step, and the plan of stages with their estimated time and disk space."""

import shutil
from collections.abc import Sequence
from time import perf_counter
from typing import Any, NamedTuple

from data_prep.dataset import Dataset
from experiments.runs import Job, Run
from experiments.study import Study
from ldct.baselines.config import BASELINES
from ldct.evaluation import slice_scores
from ldct.probes import SHAPES, Images
from ldct.recipes import typed_name
from ldct.report.results import Results
from ldct.report.tables import Column, Table
from ldct.settings import worded
from ldct.training import training_log
from ldct_core.cost import Cost
from ldct_core.errors import DamagedModel, InputError
from ldct_core.hu import check_hu
from ldct_core.model_file import model_digest
from ldct_core.parallel import cores, threaded_map
from ldct_core.progress import progress, say

REPORT_BYTES = 300_000_000  # an allowance for figures, the viewer's slices and cached scores
TIME_UNITS = (("days", 86_400), ("hours", 3_600), ("minutes", 60))
COLUMNS = [
    Column("stage", "Stage"),
    Column("training", "Training"),
    Column("scoring", "Scoring"),
    Column("disk", "Disk"),
]

Work = tuple[Study, Sequence[Job]]


class Stage(NamedTuple):
    """What is left to do for one job, over all its seeds."""

    name: str
    training_seconds: float = 0.0
    scoring_seconds: float = 0.0
    kept_bytes: int = 0
    scratch_bytes: int = 0


def format_duration(seconds: float) -> str:
    """Return a duration in the largest unit of which it has two or more."""
    unit, length = next(((unit, length) for unit, length in TIME_UNITS if seconds >= 2 * length), ("seconds", 1))
    return f"{seconds / length:.{int(length > 60)}f} {unit}"


def format_size(byte_count: float) -> str:
    """Return a size in GB, or in MB if it is under one GB."""
    return f"{byte_count / 1e9:.1f} GB" if byte_count >= 1e9 else f"{byte_count / 1e6:.0f} MB"


def check_slices(data: Dataset) -> None:
    """Decode every slice of both doses. Raises InputError for the first that is unreadable or not in HU."""

    def check_pair(location: tuple[Any, int]) -> None:
        scan, index = location
        for dose, slices in (("low", scan.low), ("full", scan.full)):
            check_hu(slices[index], f"slice {scan.numbers[index]} of {scan.patient} at {dose} dose")

    locations = [(scan, index) for scan in data.scans for index in range(len(scan.low))]
    for _ in progress(threaded_map(check_pair, locations), f"checking {data.name}", len(locations)):
        pass


def _get_remaining_share(run: Run) -> float:
    """Return the share of a network's steps that its last checkpoint has not done."""
    log = training_log(run.directory)
    return 1 - float(log[-1]["step"]) / run.config.steps if log else 1.0


def _estimate_stage(study: Study, job: Job, metrics_seconds: float) -> Stage:
    untrained = [run for run in study.get_runs(job) if not run.is_finished]
    trained = [run for run in study.get_runs(job) if run.path.exists()]
    runs = untrained + [run for run in trained if not study.trial.is_assessed(model_digest(run.path))]
    is_ours = (job.recipe or study.recipe) != "paper" and job.method not in BASELINES
    details = "ours" * is_ours, worded(job.changes), f"{job.share:.0%} of the data" * (job.share < 1)
    name = ", ".join(filter(None, (f"{study.data.name}: {typed_name(job.method)}", *details)))
    if not runs:
        return Stage(f"{name} (finished)")
    try:
        cost = study.store.estimate_cost(runs[0])
    except MemoryError, DamagedModel:  # each costs its row later
        return Stage(f"{name} (cannot be timed)")
    return Stage(
        name,
        cost.training_seconds * sum(map(_get_remaining_share, untrained)),
        len(runs) * _estimate_scoring_seconds(study, runs[0], cost, metrics_seconds),
        cost.kept_bytes * len(untrained),
        cost.scratch_bytes,
    )


def _estimate_scoring_seconds(study: Study, run: Run, cost: Cost, metrics_seconds: float) -> float:
    slice_count = len(study.test.low)
    denoised_count = slice_count + min(slice_count, study.trial.probed) * (len(SHAPES) + 1)
    model_count = 1 + len(study.get_companion_names(run))
    return model_count * (denoised_count * cost.seconds_per_slice + slice_count * metrics_seconds)


def _time_metrics(study: Study) -> float:
    """Return the seconds that the measures take for one slice, with all cores at work."""
    low, full, started = study.test.low[0], study.test.full[0], perf_counter()
    slice_scores(Images(low, low, full), study.test.anatomy)
    return (perf_counter() - started) / cores()


def _print_plan(stages: Sequence[Stage], required_bytes: int, free_bytes: int) -> None:
    rows = [
        {
            "stage": stage.name,
            "training": format_duration(stage.training_seconds),
            "scoring": format_duration(stage.scoring_seconds),
            "disk": format_size(stage.kept_bytes + stage.scratch_bytes),
        }
        for stage in stages
    ]
    total = format_duration(sum(stage.training_seconds + stage.scoring_seconds for stage in stages))
    caption = (
        f"About {total} in all, estimated from a few timed steps. The rows without training, Table II and the report "
        "come on top. "
        f"It needs {format_size(required_bytes)} of disk at most, and {format_size(free_bytes)} are free."
    )
    say(Table("plan", "Stages", caption, COLUMNS, rows).text())


def check_and_plan(work: Sequence[Work]) -> None:
    """Check all data, weights and disk space, and print the stages. The studies share one output directory.

    Settings, predictions and figure slices were checked when the studies were made.
    """
    Results.check_directory(work[0][0].out)
    for study in dict.fromkeys(study for study, jobs in work if jobs):
        check_slices(study.data)
    runnable = [(study, [job for job in jobs if study.can_train(job)]) for study, jobs in work]
    stages = []
    for study, jobs in runnable:
        jobs = list({study.get_runs(job)[0]: job for job in jobs}.values())  # two jobs may be the same runs
        metrics_seconds = _time_metrics(study) if jobs else 0.0
        stages += [_estimate_stage(study, job, metrics_seconds) for job in progress(jobs, "timing a few steps")]
    if stages:
        directory, scratch_bytes = work[0][0].out, max(stage.scratch_bytes for stage in stages)
        required_bytes = sum(stage.kept_bytes for stage in stages) + scratch_bytes + REPORT_BYTES
        free_bytes = shutil.disk_usage(directory).free
        _print_plan(stages, required_bytes, free_bytes)
        if required_bytes > free_bytes:
            raise InputError(
                f"{directory}: the run needs {format_size(required_bytes)} of disk and {format_size(free_bytes)} "
                "are free; free some, or choose another output directory with --out (OUT=)"
            )
