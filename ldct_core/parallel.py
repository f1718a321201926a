"""Threads for compiled code that releases the GIL: across the rows of one image, or across images."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any

from joblib import cpu_count

SMALLEST_BAND = 48  # rows; under this a hand-over costs more than it saves
_thread = threading.local()


@cache
def cores() -> int:
    """The cores this process may use, within its container's and its scheduler's limits."""
    return cpu_count()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process, because threads do not survive a fork."""
    return ThreadPoolExecutor(cores(), initializer=lambda: setattr(_thread, "in_pool", True))


def _is_worker() -> bool:
    return getattr(_thread, "in_pool", False)


def in_bands(kernel: Callable[..., None], rows: int, *arguments: Any) -> None:
    """Call `kernel(first_row, end_row, *arguments)` on one band of rows per core."""
    bands = 1 if _is_worker() else max(1, min(cores(), rows // SMALLEST_BAND))
    edges = [rows * band // bands for band in range(bands + 1)]
    others = [_pool(os.getpid()).submit(kernel, edges[band], edges[band + 1], *arguments) for band in range(1, bands)]
    kernel(0, edges[1], *arguments)
    for other in others:
        other.result()


def threaded_map[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on all cores, in order, holding only a few results at a time."""
    if _is_worker():
        yield from map(function, items)
        return
    waiting: deque[Future[Result]] = deque()
    try:
        for item in items:
            waiting.append(_pool(os.getpid()).submit(function, item))
            if len(waiting) > cores():
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            if not future.cancel():
                future.exception()
