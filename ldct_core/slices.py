"""Sequences of slices that are read or made only when they are asked for."""

import hashlib
import json
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ldct_core.atomic import scratch_file
from ldct_core.hu import Array
from ldct_core.parallel import threaded_map
from ldct_core.progress import progress

Slices = Sequence[Array] | Array


class LazySlices(Sequence[Array]):
    """Holds a way to get each slice, and no pixels."""

    def __init__(self, loaders: Iterable[Callable[[], Array]]) -> None:
        self.loaders = list(loaders)

    def __len__(self) -> int:
        return len(self.loaders)

    def __getitem__(self, position: Any) -> Any:
        return LazySlices(self.loaders[position]) if isinstance(position, slice) else self.loaders[position]()


def lazily(make: Callable[[int], Array], count: int) -> LazySlices:
    return LazySlices(partial(make, number) for number in range(count))


def pick(slices: Slices, positions: Iterable[int]) -> LazySlices:
    return LazySlices(partial(slices.__getitem__, int(position)) for position in positions)


def join(parts: Iterable[Slices]) -> LazySlices:
    return LazySlices(loader for part in parts for loader in pick(part, range(len(part))).loaders)


def spread(total: int, most: int | None) -> list[int]:
    """At most `most` positions, evenly spaced through `total`."""
    count = total if most is None else min(total, most)
    return [(2 * step + 1) * total // (2 * count) for step in range(count)]


def thin(slices: Slices, most: int | None) -> LazySlices:
    return pick(slices, spread(len(slices), most))


@contextmanager
def spooled(slices: Slices, folder: Path, label: str) -> Iterator[LazySlices]:
    """Make costly slices once, and serve them from a nameless file."""
    with scratch_file(folder) as file:
        lock, loaders = threading.Lock(), []

        def load(offset: int) -> Array:
            with lock:
                file.seek(offset)
                return np.load(file)

        for image in progress(threaded_map(slices.__getitem__, range(len(slices))), label, len(slices)):
            loaders.append(partial(load, file.tell()))
            np.save(file, image)
        yield LazySlices(loaders)


def fingerprint(*groups: Slices, settings: Any = None) -> str:
    """A digest of every pixel and of `settings`: equal only for the same job on the same data."""

    def of_slice(loader: Callable[[], Array]) -> bytes:
        return hashlib.sha256(np.ascontiguousarray(loader(), np.float32).data).digest()

    digest = hashlib.sha256(json.dumps([settings, [len(group) for group in groups]], sort_keys=True).encode())
    for part in threaded_map(of_slice, join(groups).loaders):
        digest.update(part)
    return digest.hexdigest()[:12]


def marks_of(slices: Slices) -> Iterator[str]:
    """A digest of each slice, by which a model knows any part of its training data again. Blank ones tell nothing."""

    def mark(number: int) -> str:
        hu = slices[number]
        return fingerprint([hu]) if np.ptp(hu) else ""

    return filter(None, threaded_map(mark, range(len(slices))))
