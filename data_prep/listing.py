"""The files under a path, and what each of them holds."""

import os
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from joblib import Parallel, delayed

from data_prep import volumes
from data_prep.dicom_index import Indexer, looks_like_dicom
from data_prep.series import Found, Skip, Skipped, Verdict, reading
from ldct_core.errors import InputError, NotUsable, Unreadable
from ldct_core.parallel import cores
from ldct_core.paths import real
from ldct_core.progress import progress

MAX_FILES = 1_000_000
FILES_PER_JOB = 500
FILES_WORTH_PROCESSES = 6000  # starting them takes as long as reading a few thousand headers
HEAD_BYTES = 348  # hold the marker of every format


def list_files(root: Path) -> list[str]:
    """Linked folders are followed, each once. Hidden folders hold other programs' state and unfinished downloads."""
    if not root.exists():
        raise InputError(
            f"{root}: {'is a link to nothing, or to itself' if root.is_symlink() else 'no such file or folder'}"
        )
    if not root.is_dir():
        return [str(root)]

    def fail(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot be listed ({error.strerror})")

    files: list[str] = []
    seen = {real(root)}
    for folder, inner, names in os.walk(root, onerror=fail, followlinks=True):
        targets = {real(Path(folder, name)): name for name in sorted(inner, reverse=True) if name[0] != "."}
        inner[:] = sorted(name for target, name in targets.items() if target not in seen)
        seen.update(targets)
        files += [f"{folder}{os.sep}{name}" for name in sorted(names)]
        if len(files) > MAX_FILES:
            raise InputError(f"{root}: holds more than the limit of {MAX_FILES:,} files")
    return files


def _look_at(path: str, indexer: Indexer, slice_axis: int | None) -> Found | Skipped:
    name = path.rpartition(os.sep)[2].lower()
    if name.startswith("._") or not os.path.isfile(path):  # noqa: PTH113, for speed
        if os.path.islink(path) and not os.path.exists(path):  # noqa: PTH110, PTH114
            return Skipped(path, Verdict.DAMAGED, "a link to nothing, or to itself")
        return Skipped(path, Verdict.STRAY, "a system file")
    with open(path, "rb") as file:  # noqa: PTH123
        head = file.read(HEAD_BYTES)
        if head[128:132] != b"DICM" and (kind := volumes.kind_of(name, head)):
            return volumes.index_volume(path, kind, slice_axis)
        if looks_like_dicom(head):
            file.seek(0)
            return indexer(path, file)
    blank = not head.strip(b"\0")
    if name.endswith((".dcm", ".ima", ".dicom")) or (blank and re.fullmatch(r"[a-z_-]*\d[\d._-]*", name)):
        return Skipped(path, Verdict.DAMAGED, f"it is named like a DICOM slice but is {_state(head)}")
    if name.endswith(".zip"):
        return Skipped(path, Verdict.STRAY, "a zip: unpack it, or use `make data ZIPS=...`")
    return Skipped(path, Verdict.STRAY, "not DICOM, NIfTI or .npy", state=_state(head))


def _state(head: bytes) -> str:
    return "empty" if not head else "cut short" if len(head) < 132 else "something else" if any(head) else "zeroed"


def _look_at_all(paths: list[str], slice_axis: int | None) -> list[Found | Skipped]:
    indexer, results = Indexer(), list[Found | Skipped]()
    with warnings.catch_warnings(action="ignore"):  # as `exit_code` does for pydicom, but in worker processes too
        for path in paths:
            try:
                with reading(path):
                    try:
                        results.append(_look_at(path, indexer, slice_axis))
                    except Skip as skip:
                        results.append(Skipped(path, skip.verdict, skip.reason))
            except NotUsable as error:
                verdict = Verdict.DAMAGED if isinstance(error, Unreadable) else Verdict.REFUSED
                results.append(Skipped(path, verdict, error.reason))
    return results


def look_at(paths: list[str], slice_axis: int | None) -> Iterator[Found | Skipped]:
    jobs = [paths[start : start + FILES_PER_JOB] for start in range(0, len(paths), FILES_PER_JOB)]
    workers = Parallel(min(cores(), 16) if len(paths) > FILES_WORTH_PROCESSES else 1, return_as="generator")
    for results in progress(
        workers(delayed(_look_at_all)(job, slice_axis) for job in jobs), "reading headers", len(jobs)
    ):
        yield from results


def _pattern(path: str) -> tuple[str, str]:
    folder, _, name = path.rpartition(os.sep)
    return folder, re.sub(r"[\da-f-]{8,}|\d+(\.\d+)*", "#", name.lower())


def with_lost_slices(skipped: list[Skipped], dicom: Iterator[str]) -> list[Skipped]:
    """A file of no known format that is named like the DICOM files beside it was one of them."""
    patterns = set(map(_pattern, dicom)) if any(entry.state for entry in skipped) else set()
    return [
        replace(entry, verdict=Verdict.DAMAGED, reason=f"it is named like the slices beside it but is {entry.state}")
        if entry.state and _pattern(entry.path) in patterns
        else entry
        for entry in skipped
    ]
