"""Working through a stack with each slice's neighbours at hand, in memory that does not grow with the stack."""

import threading
import weakref
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from ldct_core.errors import NotUsable
from ldct_core.parallel import cores

OPEN_WINDOWS = 6  # all but the last used forget, so that memory does not grow with the number of scans either
_open: deque[weakref.ref[Window[Any]]] = deque()
_lock = threading.Lock()


class Window[Made]:
    """What `make` gives for each slice, remembered while threads that go through the stack in order need it."""

    def __init__(self, make: Callable[[int], Made], count: int, reach: int) -> None:
        self._make, self.count, self.reach = make, count, reach
        # Between the turns of two slices in a row, threads can work up to `cores` slices behind and as many ahead.
        self.kept = 2 * (1 + cores() + reach)
        self._recent = OrderedDict[int, Future[Made]]()

    def _note_use(self) -> None:
        own = weakref.ref(self)
        if own in _open:
            _open.remove(own)
        _open.append(own)
        if len(_open) > OPEN_WINDOWS and (oldest := _open.popleft()()):
            oldest._recent.clear()

    def _begun(self, number: int) -> Future[Made]:
        """It is made here, unless another thread has begun it."""
        with _lock:
            self._note_use()
            is_new = number not in self._recent
            future = self._recent.setdefault(number, Future())
            self._recent.move_to_end(number)
            if len(self._recent) > self.kept:
                self._recent.popitem(last=False)
        if is_new:
            try:
                future.set_result(self._make(number))
            except BaseException as error:
                future.set_exception(error)
                if not isinstance(error, NotUsable):
                    raise
        return future

    def __getitem__(self, number: int) -> Made:
        return self._begun(number).result()

    def around(self, number: int, offsets: Iterable[int] | None = None) -> dict[int, Made]:
        """By offset. A slice that cannot be read is left out, and is an error only to whoever asks for it alone."""
        wanted = sorted(range(-self.reach, self.reach + 1) if offsets is None else offsets)
        begun = {offset: self._begun(number + offset) for offset in wanted if 0 <= number + offset < self.count}
        made = {}
        for offset, future in begun.items():
            with suppress(NotUsable):
                made[offset] = future.result()
        return made
