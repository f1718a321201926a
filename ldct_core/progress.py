"""Progress bars with the time left, on standard error."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any] | None, label: str, total: int | None = None, initial: int = 0) -> Any:
    """Short jobs show nothing, and a log file gets an update every half minute."""
    pause_s = 0.5 if sys.stderr.isatty() else 30.0
    return tqdm(items, label, total, initial=initial, delay=pause_s, mininterval=pause_s, maxinterval=60, leave=False)


def say(message: str) -> None:
    tqdm.write(message, sys.stderr)
