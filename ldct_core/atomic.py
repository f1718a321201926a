"""Writing files so that a kill or a full disk never leaves half of one."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from ldct_core.errors import InputError, writing
from ldct_core.progress import say

PARTIAL_SUFFIX = ".ldct-partial"


def _nameless_file(folder: Path) -> int | None:
    """A file that vanishes with the process, where the system and the file system have them."""
    try:
        return os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666) if Path("/proc/self/fd").is_dir() else None
    except AttributeError, OSError:
        return None


class Occupied(InputError):
    def __init__(self, path: Path, why: str = "is not a result of this command") -> None:
        super().__init__(f"{path}: already exists and {why}; choose another output")


def _publish(partial: Path, path: Path) -> None:
    """Give a file a name that nothing else has, even if another process wants it at the same moment."""
    try:
        os.link(partial, path)
    except OSError:  # the name is taken, or this file system has no hard links
        if os.path.lexists(path):
            raise Occupied(path, "has just been written by another run") from None
        partial.replace(path)


@contextmanager
def atomic_write(path: Path, replace: bool = True) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` only once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}")
    nameless = _nameless_file(path.parent)
    try:
        with writing(path), open(partial if nameless is None else nameless, "w+b") as file:  # noqa: PTH123
            yield file
            file.flush()
            os.fsync(file.fileno())
            if nameless is not None:
                # Passing a descriptor makes Python call linkat, the one call that follows /proc's link.
                os.link(f"/proc/self/fd/{nameless}", partial, src_dir_fd=nameless)
        (Path.replace if replace else _publish)(partial, path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def scratch_file(folder: Path) -> Iterator[BinaryIO]:
    """It has no name, so no copy of the scans outlives the run, however it ends."""
    folder.mkdir(parents=True, exist_ok=True)
    with writing(folder), tempfile.TemporaryFile(dir=folder) as file:
        yield file


@contextmanager
def held(lock: Path, by_another: str) -> Iterator[None]:
    """Refuse a folder at once while another process holds this file in it."""
    lock.parent.mkdir(parents=True, exist_ok=True)
    try:
        acquired = FileLock(lock).acquire(timeout=0)
    except Timeout:
        raise InputError(f"{lock.parent}: {by_another}") from None
    with acquired:
        yield


@contextmanager
def wait_for_lock(lock: Path) -> Iterator[None]:
    """Hold this file, and first wait, with a message, while another process holds it."""
    lock.parent.mkdir(parents=True, exist_ok=True)
    file_lock = FileLock(lock)
    try:
        acquired = file_lock.acquire(timeout=0)
    except Timeout:
        say(f"{lock.parent}: another run is working here. Waiting for it to end.")
        acquired = file_lock.acquire(poll_interval=1.0)
    with acquired:
        yield


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode(errors="replace"))
