"""The options of every Numba kernel."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache

# Not the full `fastmath=True`, which assumes that no value is infinite; unused tree nodes compare with infinity.
_MATH = {"reassoc", "contract", "arcp", "nsz"}


class _OptionalCache(FunctionCache):
    """A cache only saves time, so one that is broken or cannot be written must not stop the work, as Numba's does."""

    def load_overload(self, *key: Any) -> Any:
        try:
            return super().load_overload(*key)
        except Exception:
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *entry: Any) -> None:
        with suppress(Exception):
            super().save_overload(*entry)


def kernel(function: Callable[..., Any]) -> Any:
    compiled = numba.njit(function, nogil=True, fastmath=_MATH, error_model="numpy")
    with suppress(RuntimeError):  # no folder can be written to, as in a read-only container
        compiled._cache = _OptionalCache(function)  # what `cache=True` does
    return compiled


inline = numba.njit(inline="always", fastmath=_MATH, error_model="numpy")
# An unsigned index spares the test for negative indices, which would keep a loop from being vectorised.
index = numba.uint64
