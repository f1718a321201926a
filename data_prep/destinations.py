"""Where results go, without harming an input, another run or a file that is not ours."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np

from data_prep import volumes
from data_prep.inventory import Inventory
from data_prep.listing import list_files
from ldct_core.atomic import PARTIAL_SUFFIX, Occupied, atomic_write, held, scratch_file
from ldct_core.errors import InputError
from ldct_core.paths import check_outside, real

LOCK = ".ldct-lock"
HARMLESS_FILES = (".DS_Store", "Thumbs.db", "desktop.ini", LOCK)
CHUNK_BYTES = 1 << 20


def _of_one_file(source: Path, output: Path) -> Path:
    named = output.suffix and not output.is_dir()
    target = output if named or output.is_file() else output / source.name
    if len({volumes.kind_of(path.name, b"") and path.suffix.lower() for path in (source, target)}) > 1:
        raise InputError(f"{target}: the output has the input's format, so it needs a name like {source.name}")
    check_outside(target, source)
    return target


def _check_apart(picture: Path | None, targets: Iterable[Path]) -> None:
    place = real(picture) if picture else None
    if place and any(own.is_relative_to(place) or place.is_relative_to(own) for own in map(real, targets)):
        raise InputError(f"{picture}: a result goes there; choose another name for the picture")


def _clear(output: Path, allowed: set[Path], picture: Path | None) -> None:
    """Remove what a killed run left, and refuse a folder that holds anything else."""
    found = list(map(Path, list_files(output)))
    for path in found:
        known = path in allowed or path.name in HARMLESS_FILES or path.name.endswith(PARTIAL_SUFFIX)
        if not known and not (picture and real(path) == real(picture)):
            raise Occupied(path)
    for path in found:
        if path.name.endswith(PARTIAL_SUFFIX):
            path.unlink()


@contextmanager
def destinations(inventory: Inventory, output: Path, picture: Path | None) -> Iterator[dict[str, Path]]:
    """The place of each file's result. A folder is held for this run alone; `picture` may lie in it too."""
    root = inventory.root
    check_outside(output, root)
    if not root.is_dir():
        target = _of_one_file(root, output)
        _check_apart(picture, [target])
        yield {str(root): target}
        return
    sources = {frame.path for series in inventory.series for frame in series.frames}
    targets = {source: output / Path(source).relative_to(root) for source in sources}
    _check_apart(picture, targets.values())
    if output.is_file():
        raise Occupied(output)
    for folder in {target.parent for target in targets.values()}:
        check_outside(folder, root)
    # An earlier run may have written a file whose source has since become unreadable.
    earlier = {output / Path(entry.path).relative_to(root) for entry in inventory.skipped}
    with held(output / LOCK, "another run is writing here; wait for it, or choose another output"):
        try:
            _clear(output, {*targets.values(), *earlier}, picture)
            yield targets
        finally:
            with suppress(OSError):
                (output / LOCK).unlink()


def _bytes_in_common(first: BinaryIO, second: BinaryIO) -> int:
    count = 0
    while (one := first.read(CHUNK_BYTES)) == (other := second.read(CHUNK_BYTES)) and one:
        count += len(one)
    length = min(len(one), len(other))
    differing = np.flatnonzero(np.frombuffer(one, "u1", length) != np.frombuffer(other, "u1", length))
    return count + (int(differing[0]) if differing.size else length)


def put(target: Path, write: Callable[[BinaryIO], None]) -> bool:
    """Write a result, unless it is there already; returns whether it did.

    A file in its place is replaced only if it is the same result cut short, or with zeros for its end.
    """
    if not target.exists():
        with atomic_write(target, replace=False) as file:
            write(file)
        return True
    with scratch_file(target.parent) as new:
        write(new)
        length = new.tell()
        new.seek(0)
        with target.open("rb") as earlier:
            common = _bytes_in_common(earlier, new)
            earlier.seek(common)
            if any(chunk.strip(b"\0") for chunk in iter(lambda: earlier.read(CHUNK_BYTES), b"")):
                raise Occupied(target, "is not what this command makes of its source as that is now")
        if common == length:
            return False
        new.seek(0)
        with atomic_write(target) as file:
            shutil.copyfileobj(new, file)
    return True
