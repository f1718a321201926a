"""`ldct inspect`."""

from argparse import Namespace
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from data_prep.alignment import estimate_z_offsets
from data_prep.dataset import Dataset
from data_prep.inventory import Inventory, scan
from data_prep.pairing import find_datasets
from data_prep.privacy import MASK, printable, safe_description, safe_kernel
from data_prep.series import Verdict
from ldct.options import choice_of
from ldct.report.tables import Column, Table
from ldct.views import is_volume
from ldct_core.errors import PARTLY_DONE, InputError, NotUsable

NAMED_PER_REASON = 5
HEADINGS = ("patient", "number", "dose", "kernel", "thickness", "pixel", "size", "slices", "description", "where")


def _print_series(inventory: Inventory) -> None:
    rows = []
    for series in sorted(inventory.series, key=lambda one: (one.traits.patient, str(one.location), one.phase)):
        traits, phase = series.traits, series.phase and f"phase {series.phase}"
        cells = (
            traits.patient,
            "" if traits.number is None else str(traits.number),
            "denoised" if traits.denoised else traits.dose or "unknown",
            safe_kernel(traits.kernel),
            series.thickness,
            f"{traits.spacing_mm:g} mm" if traits.spacing_mm else "",
            "x".join(map(str, traits.shape)),
            len(series.frames),
            ", ".join(filter(None, (safe_description(traits.description), phase))),
            series.where,
        )
        rows.append(dict(zip(HEADINGS, cells)))
    patients = len({series.traits.patient for series in inventory.series})
    title = f"{len(rows)} series of {patients} patient{'' if patients == 1 else 's'}"
    masked = any(MASK in series.where for series in inventory.series)
    caption = f"{MASK} stands for words that could be a name; --paths shows them." * masked
    print(Table("series", title, caption, [Column(name, name.capitalize()) for name in HEADINGS], rows).text())


def _print_z_offsets(data: Dataset) -> None:
    """Print how far the two doses' anatomy is offset along z, for each scan whose slices form a volume."""
    entries = []
    for one in filter(is_volume, data.scans):
        direction = 1 if one.numbers[0] < one.numbers[-1] else -1
        if offsets := estimate_z_offsets(one.low[::direction], one.full[::direction]):
            entries.append(f"{one.patient} {offsets[0]:+z.2f} to {offsets[1]:+z.2f}")
    if entries:
        print(
            f"Offset in z of the low dose, in slices, from the lowest slice number to the highest: {', '.join(entries)}"
        )


def _print_pairs(inventory: Inventory, options: Namespace) -> None:
    try:
        for data in find_datasets(replace(inventory, skipped=[]), choice_of(options)):
            counts = ", ".join(f"{scan.patient} {len(scan.low)}" for scan in data.scans)
            print(f"{len(data.low)} pairs in {data.name}: {counts}")
            if len(data.patients) > 1:
                print(f"Held out for testing: {', '.join(data.test_patients())}")
            _print_z_offsets(data)
            print(*data.notes, sep="\n")
    except NotUsable as error:
        print(f"No pairs to train or score on: {inventory.shown(error.name, options.paths)}: {error.reason}")
    except InputError as error:
        print(f"No pairs to train or score on: {error}")


def _print_skipped(inventory: Inventory, options: Namespace) -> None:
    anonymous, by_reason = not any(series.traits.identified for series in inventory.series), defaultdict(list)
    for entry in inventory.skipped:
        by_reason[entry.verdict, entry.reason].append(entry)
    if by_reason:
        print(f"\nSkipped {len(inventory.skipped)}:")
    for (verdict, _), entries in by_reason.items():
        shown = entries if options.all or verdict is Verdict.DAMAGED else entries[:NAMED_PER_REASON]
        for entry in shown:
            path = Path(inventory.shown(entry.path, options.paths))
            # A damaged file is an error, which names it, unless the headers show that real names are about.
            path = path.with_name(Path(entry.path).name) if verdict is Verdict.DAMAGED and anonymous else path
            original = entry.original and f" of {inventory.shown(entry.original, options.paths)}"
            print(printable(f"  {path}: {entry.reason}{original}"))
        if len(shown) < len(entries):
            print(f"  and {len(entries) - len(shown)} more like these (--all names them)")


def run(options: Namespace) -> int:
    inventory = scan(options.folder, options.slice_axis)
    inventory.require_series()
    inventory = inventory.for_listing(options.paths)
    _print_series(inventory)
    _print_pairs(inventory, options)
    _print_skipped(inventory, options)
    return PARTLY_DONE if inventory.problems(Verdict.DAMAGED) else 0
