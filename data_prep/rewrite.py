"""Applying a change to every slice under a path, and writing each file back in kind, in the same tree."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

from data_prep import dicom_write
from data_prep.destinations import destinations, put
from data_prep.inventory import Inventory
from data_prep.series import Series, Verdict
from data_prep.source_file import Job, Map, SourceFile, Work
from ldct_core.atomic import Occupied, atomic_write
from ldct_core.errors import NotUsable
from ldct_core.parallel import threaded_map
from ldct_core.progress import progress


@dataclass
class Outcome:
    failures: dict[str, str]  # the reason, by file
    targets: dict[str, Path]  # the result's place, by file
    written: int = 0
    already_done: int = 0
    series: list[Series] = field(default_factory=list)  # those that were worked on


def rewrite(
    inventory: Inventory,
    output: Path,
    job_for: Callable[[list[Series]], Job],
    *,
    chosen: Sequence[Series] | None = None,
    map_work: Map = threaded_map,
    picture: Path | None = None,
) -> Outcome:
    """Files that an earlier run of the same job finished are kept. A file is done whole if any of it is `chosen`.

    `job_for` gets the series that share a UID or a volume, such as a heart's phases, since they stay together.
    """
    inventory.require_series()
    wanted = {frame.path for series in chosen or inventory.series for frame in series.frames}
    families: dict[tuple[str, str], list[Series]] = {}
    for series in inventory.series:
        families.setdefault(series.traits.family, []).append(series)
    failures = {entry.path: entry.reason for entry in inventory.problems(Verdict.DAMAGED, Verdict.REFUSED)}
    with destinations(inventory, output, picture) as targets:
        outcome, files, frames = Outcome(failures, targets), dict[str, SourceFile](), Counter[str]()
        for family in progress(families.values(), "measuring series"):
            if own := [series for series in family if any(frame.path in wanted for frame in series.frames)]:
                job = cache(partial(job_for, family))
                if family[0].traits.kind != "nifti":  # which is planned as it is written, to unpack it only once
                    job()
                for work in (Work(series, job) for series in own):
                    for position, frame in enumerate(work.series.frames):
                        file = files.setdefault(frame.path, SourceFile(frame, work.series.traits, job))
                        file.places[frame.number] = work, position
                frames.update(frame.path for series in own for frame in series.frames)
                outcome.series += own
        _write_all(files, frames, outcome, map_work)
    return outcome


def _kept_and_stale(
    files: dict[str, SourceFile], present: list[str], targets: dict[str, Path]
) -> tuple[list[str], ...]:
    """Of the whole DICOM results of the sources as they are: those to keep, and those that lacked a new neighbour."""
    kept, stale = list[str](), list[str]()
    for path in present:
        if not targets[path].is_file():
            raise Occupied(targets[path])
        with suppress(NotUsable):  # it is reported when its file is written
            found = files[path].traits.kind == "dicom" and dicom_write.uid_of_result(targets[path])
            if found and dicom_write.of_one_source(found, wanted := files[path].instance_uid()):
                lacked = found != wanted and not all(targets[other].exists() for other in files[path].neighbours())
                (stale if lacked else kept).append(path)
    return kept, stale


def _write_all(files: dict[str, SourceFile], frames: Counter[str], outcome: Outcome, map_work: Map) -> None:
    targets = outcome.targets
    present = [path for path in files if targets[path].exists() or targets[path].is_symlink()]
    kept, stale = map(dict.fromkeys, _kept_and_stale(files, present, targets))
    outcome.already_done += sum(map(frames.pop, kept))

    def counted(work: Callable[[int], Any], numbers: Iterable[int]) -> Iterator[Any]:
        for result in map_work(work, numbers):
            bar.update()
            yield result

    def write(path: str) -> bool | NotUsable:
        try:
            if path not in stale:
                return put(targets[path], partial(files[path].write, counted))
            with atomic_write(targets[path]) as file:
                files[path].write(counted, file)
            return True
        except NotUsable as error:
            return error

    # Files whose place is taken go first, so that a clash is found before anything new is written.
    taken = [path for path in present if path in frames and path not in stale]
    one_by_one = dict.fromkeys([*taken, *stale, *(path for path in frames if frames[path] > 1)])
    singles = [path for path in frames if path not in one_by_one]
    with progress(None, "slices", frames.total()) as bar:
        for paths, mapper in ((one_by_one, map), (singles, map_work)):
            for path, result in zip(paths, mapper(write, paths)):
                if isinstance(result, NotUsable):
                    outcome.failures[path] = result.reason
                else:
                    outcome.written += frames[path] * result
                    outcome.already_done += frames[path] * (not result)
