"""From the data options to paired data sets and unpaired pools."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from data_prep.choice import usable_series
from data_prep.dataset import Dataset, Scan
from data_prep.inventory import scan
from data_prep.pairing import find_datasets, pair_folders, unpaired_pools
from data_prep.privacy import data_name
from data_prep.series import Series
from ldct.options import choice_of
from ldct_core.errors import InputError
from ldct_core.paths import AnyPath, as_path, check_outside
from ldct_core.progress import say


def paired_datasets(options: Namespace) -> list[Dataset]:
    if options.data and not (options.low or options.full):
        return find_datasets(scan(options.data, options.slice_axis), choice_of(options))
    if options.low and options.full and not options.data:
        return [pair_folders(options.low, options.full, choice_of(options), options.slice_axis)]
    raise InputError("give either --data DIR, or both --low DIR and --full DIR")


def paired_dataset(options: Namespace) -> Dataset:
    first, *others = paired_datasets(options)
    if others:
        found = ", ".join(
            f"{one.collection or 'other scans'} ({len(one.patients)} patients)" for one in (first, *others)
        )
        raise InputError(f"{options.data}: holds several data sets: {found}. Name the folder of one, or use --series")
    return first


def low_dose_alone(options: Namespace) -> Dataset:
    """`--low` without `--full`. Series that say they are of the full dose are left out, unless all do."""
    series = pool(options.low, options)
    own = [one for one in series if one.traits.dose != "full" and not one.traits.denoised] or series
    notes = [f"{len(series) - len(own)} full-dose or denoised series were left out."] if len(own) < len(series) else []
    return Dataset(data_name(options.low.absolute()), list(map(Scan.alone, own)), notes=tuple(notes), paired=False)


def scored_dataset(options: Namespace) -> Dataset:
    return low_dose_alone(options) if options.low and not (options.full or options.data) else paired_dataset(options)


def load_data(
    data: AnyPath | None = None,
    *,
    low: AnyPath | None = None,
    full: AnyPath | None = None,
    kernel: str = "",
    thickness: float | None = None,
    series: Sequence[str] = (),
    slice_axis: int | None = None,
) -> Dataset:
    """The pairs in the folder `data`, or in `low` and `full`; or, from `low` alone, scans without a full dose.

    The options are those of the command. Slices are read when they are used.
    """
    paths = {name: path and as_path(path) for name, path in (("data", data), ("low", low), ("full", full))}
    texts = [series] if isinstance(series, str) else list(map(str, series))
    return scored_dataset(Namespace(**paths, kernel=kernel, thickness=thickness, series=texts, slice_axis=slice_axis))


def check_output(out: Path | None, options: Namespace) -> None:
    predictions = (folder for _, folder in getattr(options, "predictions", ()))
    for folder in (options.data, options.low, options.full, *predictions):
        if out and folder:
            check_outside(out, folder)


def pool(folder: Path, options: Namespace) -> list[Series]:
    return usable_series(scan(folder, options.slice_axis), choice_of(options))


def pools(options: Namespace) -> tuple[list[Series], list[Series]]:
    """`--low` and `--full`, which need not be pairs."""
    low, full = pool(options.low, options), pool(options.full, options)
    low, full, notes = unpaired_pools(low, full, f"{options.low} and {options.full}", choice_of(options))
    for note in notes:
        say(note)
    return low, full
