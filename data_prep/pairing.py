"""Pairing the slices of two doses by patient and position."""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from data_prep import known_sets
from data_prep.choice import CHOOSE_RECONSTRUCTION, Choice, listed, one_reconstruction, usable_series
from data_prep.dataset import Dataset, Scan
from data_prep.inventory import Inventory, scan, slices_of
from data_prep.labels import without_dose
from data_prep.matching import describe_positions, find_misalignment, list_differences, match_frames
from data_prep.privacy import data_name, pseudonym, safe_kernel
from data_prep.series import Dose, Frame, Series, Verdict
from ldct_core.errors import InputError
from ldct_core.hu import tame
from ldct_core.noise import noise_level
from ldct_core.parallel import threaded_map
from ldct_core.slices import Slices, spread

MAX_UNPAIRED_SLICES = 5  # in a pair of series; more mean an incomplete copy or a difference in the headers
ALIGNMENT_SAMPLE_COUNT = 5  # slices of each scan whose pixels are compared
LEAST_NOISE_RATIO = 0.9  # of the low dose to the full dose, in one slice
PLAIN_FOLDERS = "or name the two folders with --low and --full"

FramePairs = list[tuple[Frame, Frame]]


def _read_pairs(low: Series, full: Series, pairs: FramePairs) -> tuple[Slices, Slices]:
    return slices_of(low, [frame for frame, _ in pairs]), slices_of(full, [frame for _, frame in pairs])


def _find_scan_misalignment(lows: Slices, fulls: Slices) -> str:
    indices = spread(len(lows), ALIGNMENT_SAMPLE_COUNT)
    return next(filter(None, threaded_map(lambda index: find_misalignment(lows[index], fulls[index]), indices)), "")


def _create_pairing_error(low: Series, full: Series, count: int, attributes: str) -> InputError:
    return InputError(
        f"{count} slices of patient {low.traits.patient} have no partner at the other dose. "
        f"The series differ in {attributes}:{listed((low, full))}\n"
        "Complete or correct them, or move the slices without a partner out of the data"
    )


def _scan_of(low: Series, full: Series, pairs: FramePairs) -> Scan:
    if (unpaired_count := len(low.frames) + len(full.frames) - 2 * len(pairs)) > MAX_UNPAIRED_SLICES:
        raise _create_pairing_error(low, full, unpaired_count, describe_positions(low, full))
    lows, fulls = _read_pairs(low, full, pairs)
    if misalignment := _find_scan_misalignment(lows, fulls):
        raise InputError(f"these lie at the same positions but {misalignment}:{listed((low, full))}")
    low_noise_hu, full_noise_hu = (noise_level(tame(pool[len(pool) // 2])) for pool in (lows, fulls))
    if low_noise_hu < LEAST_NOISE_RATIO * full_noise_hu:
        raise InputError(f"the low dose is less noisy than the full dose; are the two swapped?{listed((low, full))}")
    paired = {frame for frame, _ in pairs}
    return Scan.read_from(low, [at for at, frame in enumerate(low.frames) if frame in paired], lows, fulls)


def _check_unpaired_patients(low: list[Series], full: list[Series]) -> None:
    """Raise InputError if these series, of patients without any pair, hold both doses of one patient.

    A patient who was scanned at one dose alone is no error: half of Mayo's TCIA patients were.
    """
    by_patient, by_start = defaultdict(list), defaultdict(list)
    for other in full:
        by_patient[other.traits.patient].append(other)
        by_start[other.traits.spacing_mm, other.frames[0].place].append(other)
    for one in low:
        if candidates := by_patient.get(one.traits.patient):
            other = min(candidates, key=lambda candidate: len(list_differences(one, candidate)))
            attributes = " and ".join(list_differences(one, other)) or describe_positions(one, other)
            raise _create_pairing_error(one, other, len(one.frames) + len(other.frames), attributes)
        if one.traits.kind != "dicom" or 2 * len(one.frames) <= MAX_UNPAIRED_SLICES:
            continue
        for other in by_start[one.traits.spacing_mm, one.frames[0].place]:
            if (pairs := match_frames(one, other)) and not _find_scan_misalignment(*_read_pairs(one, other, pairs)):
                attributes = f"PatientID ({one.traits.patient} at low dose, {other.traits.patient} at full dose)"
                raise _create_pairing_error(one, other, len(one.frames) + len(other.frames), attributes)


def pair_up(low: list[Series], full: list[Series]) -> tuple[list[Scan], list[str]]:
    """Scans, and a note for everything that found no partner."""
    by_patient = defaultdict(list)
    for series in full:
        by_patient[series.traits.patient].append(series)
    couples, used = [], dict[int, tuple[Series, int]]()
    for series in low:
        candidates = by_patient[series.traits.patient]
        partners = [(other, pairs) for other in candidates if (pairs := match_frames(series, other))]
        rivals = [series, *(other for other, _ in partners), *(used[id(o)][0] for o, _ in partners if id(o) in used)]
        if len(rivals) > 2:
            raise InputError(
                f"patient {series.traits.patient} can be paired in more than one way:{listed(rivals)}\n"
                f"Choose with --series TEXT, once for each dose, {PLAIN_FOLDERS}"
            )
        for other, pairs in partners:
            couples.append((series, other, pairs))
            used[id(other)] = used[id(series)] = series, len(pairs)
    scans = [_scan_of(*couple) for couple in couples]
    paired = {one.patient for one in scans}
    _check_unpaired_patients(*([one for one in dose if one.traits.patient not in paired] for dose in (low, full)))
    left = Counter[str]()
    for series in (*low, *full):
        left[series.traits.patient] += len(series.frames) - used.get(id(series), (None, 0))[1]
    alone = ", ".join(f"{count} of {patient}" for patient, count in left.items() if count)
    return scans, [f"Slices with no partner at the other dose were left out: {alone}."] if alone else []


def _completeness(scans: list[Scan], collection: str, thickness_mm: set[tuple[float, ...]]) -> list[str]:
    counts = Counter[str]()
    for one in scans:
        counts[one.patient] += len(one.low)
    if collection == "aapm" and thickness_mm <= {(3.0,), ()}:
        expected = known_sets.AAPM_SLICES_3MM
        short = [f"{p} {counts[p]} of {total}" for p, total in expected.items() if 0 < counts[p] != total]
        absent = [patient for patient in expected if not counts[patient]]
        gaps = short + ([f"no {', '.join(absent)}"] if absent else [])
        return [f"An incomplete copy of AAPM 2016 ({'; '.join(gaps)})."] if gaps else []
    if collection in known_sets.TCIA_SLICES and counts.total() < known_sets.TCIA_SLICES[collection]:
        whole = f"{known_sets.TCIA_SLICES[collection]:,} pairs of {len(known_sets.PATIENT_IDS[collection])} patients"
        return [f"An incomplete copy of {collection}: {counts.total():,} pairs of {len(counts)} patients, not {whole}."]
    return []


def _of_dose(series: list[Series], dose: Dose) -> list[Series]:
    return [one for one in series if one.traits.dose == dose]


def find_datasets(inventory: Inventory, choice: Choice) -> list[Dataset]:
    """The paired data in a folder: a data set for each Mayo collection, and one for everything else."""
    series = [one for one in usable_series(inventory, choice) if not one.traits.denoised]
    unknown = [one for one in series if one.traits.dose is None]
    common = [f"{len(unknown)} series of unknown dose were left out."] if unknown else []
    if refused := inventory.problems(Verdict.REFUSED):
        common.append(f"{len(refused)} images that are not CT in HU were left out; `ldct inspect` names them.")
    groups: dict[str, list[Series]] = defaultdict(list)
    for one in series:
        groups[one.traits.collection] += [one] if one.traits.dose else []
    datasets, name = [], data_name(inventory.root)
    for collection, members in sorted(groups.items()):
        members, chosen = one_reconstruction(members, collection, inventory.where, choice)
        scans, unpaired = pair_up(_of_dose(members, "low"), _of_dose(members, "full"))
        gaps = _completeness(scans, collection, {one.traits.thickness_mm for one in members})
        notes = (*chosen, *gaps, *unpaired, *common)
        datasets += [Dataset(name, sorted(scans, key=lambda one: one.rank), collection, notes)] if scans else []
    if not datasets:
        counts = ", ".join(f"{len(_of_dose(series, dose))} {dose}-dose" for dose in ("low", "full"))  # type: ignore[arg-type]
        raise InputError(
            f"{inventory.where}: expected low-dose and full-dose series of the same patients at the same positions, "
            f"but found no pair among {counts} and {len(unknown)} series whose dose is unknown or contradictory:"
            f"{listed(series)}\nPut 'low' and 'full' in the folders' names, {PLAIN_FOLDERS}"
        )
    return [replace(one, name=f"{name}-{one.collection or 'other'}") for one in datasets] if datasets[1:] else datasets


def _by_subfolder(series: list[Series], root: Path) -> list[Series]:
    """As if the top folder that each series lies in named its patient."""
    names = [pseudonym(without_dose(one.location.relative_to(root).parts[:1])) for one in series]
    return [replace(one, traits=replace(one.traits, patient=name, identifier="")) for one, name in zip(series, names)]


def _as_named(
    low: list[Series], full: list[Series], where: str, choice: Choice, paired: bool
) -> tuple[list[Series], list[Series], str, list[str]]:
    """Both with the dose that the user calls them, in one reconstruction; their collection, if any; notes."""
    sides: dict[Dose, list[Series]] = {"low": low, "full": full}
    series = [replace(one, traits=replace(one.traits, dose=dose)) for dose, own in sides.items() for one in own]
    collections = {one.traits.collection for one in low}
    collection, notes = collections.pop() if len(collections) == 1 else "", list[str]()
    if paired or collection:
        series, notes = one_reconstruction(series, collection, where, choice)
    return _of_dose(series, "low"), _of_dose(series, "full"), collection, notes


def unpaired_pools(
    low: list[Series], full: list[Series], where: str, choice: Choice
) -> tuple[list[Series], list[Series], list[str]]:
    """A model trained across kernels would learn to change the kernel, and not the dose."""
    low, full, _, notes = _as_named(low, full, where, choice, paired=False)
    if len(kernels := {safe_kernel(one.traits.kernel) for one in low + full} - {""}) > 1 and not choice.mixes:
        raise InputError(f"{where}: hold several kernels: {'; '.join(sorted(kernels))}. {CHOOSE_RECONSTRUCTION}")
    return low, full, notes


def pair_folders(low: Path, full: Path, choice: Choice, slice_axis: int | None = None) -> Dataset:
    """Two folders that the user calls low and full dose, whatever their headers say and however they are named."""
    inventories, where = (scan(low, slice_axis), scan(full, slice_axis)), f"{low} and {full}"
    lows, fulls = (usable_series(inventory, choice) for inventory in inventories)
    lows, fulls, collection, chosen = _as_named(lows, fulls, where, choice, paired=True)
    patients = [{one.traits.patient for one in side} for side in (lows, fulls)]
    if len(patients[0]) == len(patients[1]) == 1:
        fulls = [replace(one, traits=replace(one.traits, patient=lows[0].traits.patient)) for one in fulls]
    elif not patients[0] & patients[1]:  # each dose was anonymised on its own
        lows, fulls = _by_subfolder(lows, inventories[0].root), _by_subfolder(fulls, inventories[1].root)
    scans, unpaired = pair_up(lows, fulls)
    if not scans:
        raise InputError(
            f"{where}: no slices match in patient, position, size, kernel and thickness:{listed(lows + fulls)}"
        )
    gaps = _completeness(scans, collection, {one.traits.thickness_mm for one in lows})
    return Dataset(data_name(inventories[0].root), scans, collection, (*chosen, *gaps, *unpaired))
