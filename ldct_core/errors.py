"""The errors that are the user's to fix, and how a command ends on them."""

import errno
import io
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

PARTLY_DONE, REFUSED, INTERRUPTED = 1, 2, 130


class InputError(ValueError):
    """Bad data, a bad option or a refused destination. The message names the file and the cause."""


class NotUsable(InputError):
    """An image that is sound, but not CT in HU as far as can be told."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(name, reason)
        self.name, self.reason = name, reason

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}"


class Unreadable(NotUsable):
    """One that should have been usable, so that a slice is missing without it."""


class DamagedModel(InputError):
    """A model or checkpoint file that cannot be read."""


class TrainingError(InputError):
    """A training run that gave no usable model. `reason` holds no path, so that a report may show it."""

    def __init__(self, reason: str, advice: str) -> None:
        super().__init__(reason, advice)
        self.reason, self.advice = reason, advice

    def __str__(self) -> str:
        return f"training failed: {self.reason}. {self.advice}"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Gives a failed write its place and its cause. pydicom wraps the system's error, and NumPy drops it."""
    try:
        yield
    except OSError as error:
        cause: BaseException | None = error
        while cause and not getattr(cause, "errno", None):
            cause = cause.__cause__ or cause.__context__
        number = getattr(cause, "errno", None)
        reason = os.strerror(number) if number else "it was written only in part; is the disk full?"
        raise OSError(number or errno.EIO, reason, error.filename or str(path)) from error


def exit_code(command: Callable[[], int]) -> int:
    """Run a command. What the user can fix becomes a message; a traceback is left for our own faults."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack a sign such as ±
        sys.stdout.reconfigure(errors="replace")
    warnings.filterwarnings("ignore", module="pydicom")  # its warnings quote header values
    try:
        return command()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
    except BrokenPipeError:  # `| head` has seen enough
        return REFUSED
    except OSError as error:
        print(f"error: {error.filename or 'a file'}: {error.strerror or error}", file=sys.stderr)
    except MemoryError:
        print("error: there is too little memory. With more, the same command goes on from here.", file=sys.stderr)
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from here.", file=sys.stderr)
        return INTERRUPTED
    return REFUSED
