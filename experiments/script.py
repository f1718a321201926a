"""What the experiment scripts share: their options, and the way from those to a study."""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from pathlib import Path

from data_prep.dataset import Dataset
from data_prep.phantoms import chest_dataset, phantom_dataset
from data_prep.predictions import covers_patients
from experiments.preflight import Work, check_and_plan
from experiments.runs import Job
from experiments.study import ALL_SLICES, Study, split_data
from ldct import options as shared
from ldct import recipes
from ldct.settings import Settings, worded
from ldct.sources import check_output, paired_datasets
from ldct.views import find_slice
from ldct_core.atomic import wait_for_lock
from ldct_core.errors import InputError, exit_code
from ldct_core.paths import user_path
from ldct_core.progress import say

DOWNLOADS = Path("data")
PHANTOMS = {"smoke": (3, 2), "quick": (8, 3), "standard": (15, 8)}  # patients, slices of each
# Each paper's data set, and the phantoms with noise like it.
STAND_INS = {"tcia-chest": chest_dataset, "aapm": phantom_dataset}
GET_DATA = "These results are simulated. For Mayo's real scans run `make data`, or give DATA=<folder>."

LOCK = ".run.lock"


def _parse_slice_count(text: str) -> int | str:
    if text.lower() != ALL_SLICES and not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"expected {ALL_SLICES} or a whole number above 0, not {text!r}")
    return int(text) if text.isdecimal() else ALL_SLICES


def parser(description: str | None, predictions: bool = False) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    result.add_argument("--out", type=user_path, metavar="DIR", help="default: results/<data>-<budget>-<recipe>")
    result.add_argument("--seeds", type=int, choices=range(1, 21), default=1, metavar="N", help="repeat with N seeds")
    about = "how many test slices to score (default: 6 at the smoke budget, 12 at quick, and else all)"
    result.add_argument("--test-slices", type=_parse_slice_count, metavar="all|N", help=about)
    shared.add_data(result)
    shared.add_training(result, "quick", "paper")
    shared.add_report(result, predictions)
    result.set_defaults(recipe="paper", script=result.prog)
    return result


def phantom_size(budget: str) -> tuple[int, int]:
    return PHANTOMS.get(budget, PHANTOMS["standard"])


def checked_changes(options: argparse.Namespace, jobs: Sequence[Job]) -> str:
    """--set in words, once it is known to fit what the script trains."""
    configs = [recipes.preset(job.method, job.recipe or options.recipe, options.budget) for job in jobs]
    return worded(Settings.parse(options.set).checked(configs))


def output_folder(options: argparse.Namespace, data_name: str, changed: str) -> Path:
    parts = data_name, options.budget, options.recipe, changed.replace(", ", "-")
    out = options.out or Path("results") / "-".join(filter(None, parts))
    check_output(out, options)
    return out


def _route_options(options: argparse.Namespace, datasets: Sequence[Dataset]) -> list[argparse.Namespace]:
    """Return the options for each data set, with the figure slice and the predictions that belong to its test set."""
    if len(datasets) == 1:
        return [options]
    tests, routed = [split_data(options, data)[1] for data in datasets], [copy(options) for _ in datasets]
    who = "; ".join(f"{test.name}: {test.who}" for test in tests)
    for own, test in zip(routed, tests):
        own.figure_slice = options.figure_slice if find_slice(test, options.figure_slice) else ""
        own.predictions = [one for one in options.predictions if covers_patients(one[1], test, options.slice_axis)]
    if options.figure_slice and not any(own.figure_slice for own in routed):
        raise InputError(f"--figure-slice: {options.figure_slice} is not among the slices that are scored ({who})")
    for name, directory in options.predictions:
        if not any((name, directory) in own.predictions for own in routed):
            raise InputError(f"{directory}: names no test patient ({who}). Name each file or folder after its patient")
    return routed


def _choose_datasets(options: argparse.Namespace, collections: Sequence[str]) -> tuple[list[Dataset], str]:
    """Return a data set for each collection, and the name that they share."""
    if not (options.data or options.low or options.full):  # data that is named and wrong is an error
        if not (DOWNLOADS.is_dir() and any(DOWNLOADS.iterdir())):
            return [STAND_INS[name](*phantom_size(options.budget)) for name in collections], "phantoms"
        options.data = DOWNLOADS
    datasets = sorted(paired_datasets(options), key=lambda data: data.collection != "tcia-chest")
    chosen = [next((data for data in datasets if data.collection == name), datasets[0]) for name in collections]
    for data, name in zip(chosen, collections):
        if data.collection != name:
            say(f"The {name} set, which that paper used, is not here: its experiments run on {data.name}.")
    return chosen, datasets[0].name.removesuffix(f"-{datasets[0].collection or 'other'}")


def studies(options: argparse.Namespace, collections: Sequence[str], jobs: Sequence[Job]) -> list[Study]:
    """A study for each collection, on its paper's own data if that is there, else on the first found.

    Phantoms stand in only if no data was named and none was downloaded.
    """
    changed = checked_changes(options, jobs)
    chosen, name = _choose_datasets(options, collections)
    directory, distinct = output_folder(options, name, changed), {id(data): data for data in chosen}
    made = {
        key: Study(own, data, directory, changed=changed)
        for (key, data), own in zip(distinct.items(), _route_options(options, list(distinct.values())))
    }
    return [made[id(data)] for data in chosen]


@contextmanager
def begin_work(*work: Work) -> Iterator[None]:
    """Lock the studies' output directory, check everything and print the plan. The body then does the work."""
    with wait_for_lock(work[0][0].out / LOCK):
        check_and_plan(work)
        try:
            yield
        finally:
            for study, _ in work:
                study.store.free_patch_cache()


def conclude(study: Study) -> int:
    print(f"Report: {study.out / 'report.html'}")
    if study.data.collection == "phantoms":
        print(GET_DATA)
    return 0


def main(
    run: Callable[[Study], None], options: argparse.Namespace, jobs: Sequence[Job], collection: str = "tcia-chest"
) -> None:
    def command() -> int:
        (study,) = studies(options, [collection], jobs)
        with begin_work((study, jobs)):
            run(study)
        return conclude(study)

    sys.exit(exit_code(command))
