"""Finding every CT series under a path, from headers alone, with a reason for each file that is left out."""

import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from data_prep import dicom_pixels, labels, volumes
from data_prep.listing import list_files, look_at, with_lost_slices
from data_prep.privacy import printable, safe_name, safe_path
from data_prep.series import Frame, Series, Skipped, Traits, Verdict
from ldct_core.errors import InputError
from ldct_core.hu import Array
from ldct_core.slices import LazySlices

SAME_PLACE_MM = 0.02  # in DICOM, whose positions are rounded


@dataclass(frozen=True)
class Inventory:
    root: Path
    series: list[Series]
    skipped: list[Skipped]
    where: str  # how messages name the root

    def problems(self, *verdicts: Verdict) -> list[Skipped]:
        return [entry for entry in self.skipped if entry.verdict in verdicts]

    def shown(self, path: Path | str, as_it_is: bool) -> str:
        """A path within the root, for a listing."""
        relative = Path(path).relative_to(self.root if self.root.is_dir() else self.root.parent)
        return printable(str(relative)) if as_it_is else safe_path(relative)

    def for_listing(self, as_they_are: bool) -> Inventory:
        """Errors give whole paths, so that the user finds the file. Listings end up in logs, and do not."""
        series = [replace(one, where=self.shown(one.location, as_they_are)) for one in self.series]
        return replace(self, series=series, where=self.where if as_they_are else safe_name(self.root.name))

    def require_series(self) -> None:
        if self.series:
            return
        shown = sorted(self.skipped, key=lambda entry: entry.verdict is Verdict.STRAY)[:5]
        found = "".join(f"\n  {entry}" for entry in shown)
        raise InputError(
            f"{self.root}: expected CT slices as DICOM, NIfTI or .npy in HU, "
            f"but found none among {len(self.skipped)} files{found}"
        )


def read_frame(kind: str, frame: Frame) -> Array:
    if kind == "dicom":
        return dicom_pixels.read_hu(frame.path, frame.number)
    return volumes.read_hu(kind, frame)


def slices_of(series: Series, frames: list[Frame] | None = None) -> LazySlices:
    return LazySlices(partial(read_frame, series.traits.kind, frame) for frame in frames or series.frames)


def _with_path(traits: Traits, frame: Frame, root: Path, alone: bool) -> Traits:
    """`root` is the searched folder. Strings, not Paths, because this runs for every frame."""
    *inner, name = frame.path.removeprefix(str(root)).split(os.sep)  # noqa: PTH206
    folders = (root.name, *filter(None, inner))
    if traits.kind == "dicom":  # names differ slice by slice; only the patient and the dose in them say anything
        known = labels.MAYO_ID.search(name)
        return labels.from_path(traits, folders, known[0] if known else "", labels.dose_in_name(name.split(".")[0]))
    stem = volumes.stem_of(name)
    if traits.kind == "npy" and alone and frame.place is not None:
        stem = re.sub(rf"0*{frame.place}(\D*)$", r"\1", stem)
    return labels.from_path(replace(traits, uid="/".join((*folders, stem))), folders, stem, labels.dose_in_name(stem))


def _without_copies(stack: list[Frame], skipped: list[Skipped]) -> Iterator[Frame]:
    """Of DICOM frames at one position, a copy has the UID and the pixels of a frame in another file."""
    uids, originals = Counter(uid for uid, _ in {(frame.uid, frame.path) for frame in stack}), dict[Any, Frame]()
    for frame in stack:
        original = frame
        with suppress(InputError):  # it is kept, and so reported when its pixels are needed
            if uids[frame.uid] > 1:
                pixels = hashlib.sha256(read_frame("dicom", frame).data).digest()
                original = originals.setdefault((frame.uid, frame.number, pixels), frame)
        if original is frame:
            yield frame
        elif frame.number == 0:
            skipped.append(Skipped(frame.path, Verdict.STRAY, "a copy", original.path))


def _marks(frame: Frame) -> tuple[str, ...]:
    return *(*frame.phase, "", "", "")[:3], Path(frame.path).parent.name


def _join_thicknesses(groups: dict[Traits, list[Frame]]) -> Iterator[tuple[Traits, list[Frame]]]:
    """A series whose thickness changes along the patient is one series. One with two at the same place is two."""
    families = defaultdict(list)
    for traits in groups:
        families[replace(traits, thickness_mm=())].append(traits)
    for family, members in families.items():
        places = [{frame.place for frame in groups[traits]} for traits in members]
        if sum(map(len, places)) == len(set().union(*places)):
            thickness_mm = tuple(sorted(value for traits in members for value in traits.thickness_mm))
            yield replace(family, thickness_mm=thickness_mm), [frame for one in members for frame in groups[one]]
        else:
            yield from ((traits, groups[traits]) for traits in members)


def _phases(traits: Traits, frames: list[Frame], skipped: list[Skipped]) -> Iterator[Series]:
    """Drop copies, then split frames that still share a position: they are phases or repeated acquisitions."""
    frames.sort(key=lambda frame: (frame.place or 0, frame.instance, len(frame.path), frame.path, frame.number))
    stacks: list[list[Frame]] = []
    for frame in frames:
        before = stacks[-1][0].place if stacks else None
        if frame.place is None or before is None or frame.place - before > SAME_PLACE_MM * (traits.kind == "dicom"):
            stacks.append([])
        stacks[-1].append(frame)
    if traits.kind == "dicom":
        stacks = [list(_without_copies(stack, skipped)) if stack[1:] else stack for stack in stacks]
    crowded = [[_marks(frame) for frame in stack] for stack in stacks if stack[1:]]
    if not crowded:
        return iter([Series(traits, [stack[0] for stack in stacks])])
    telling = next((k for k in range(4) if all(len({row[k] for row in rows}) == len(rows) for rows in crowded)), None)
    phases = defaultdict(list)
    for stack in stacks:
        for turn, frame in enumerate(sorted(stack, key=lambda frame: frame.instance), 1):
            phases[str(turn) if telling is None else _marks(frame)[telling]].append(frame)
    return (Series(traits, members, safe_name(phase)) for phase, members in phases.items())


def scan(root: Path, slice_axis: int | None = None) -> Inventory:
    """`slice_axis` is that of every volume; by default each one's header or pixels tell."""
    root = Path(os.path.abspath(root))  # noqa: PTH100 (`resolve` would lose the name of a link)
    paths, folder = list_files(root), root if root.is_dir() else root.parent
    groups: dict[Traits, list[Frame]] = defaultdict(list)
    skipped: list[Skipped] = []
    for result in look_at(paths, slice_axis):
        if isinstance(result, Skipped):
            skipped.append(result)
            continue
        for traits, frame in result:
            groups[_with_path(traits, frame, folder, len(result) == 1)].append(frame)
    prefixes = labels.find_foreign_prefixes(groups)
    groups = {labels.remove_coincidental_collection(traits, prefixes): frames for traits, frames in groups.items()}
    dicom = (frame.path for traits, frames in groups.items() if traits.kind == "dicom" for frame in frames)
    skipped = with_lost_slices(skipped, dicom)
    series = [one for traits, frames in _join_thicknesses(groups) for one in _phases(traits, frames, skipped)]
    return Inventory(root, [replace(one, where=str(one.location)) for one in series], skipped, str(root))
