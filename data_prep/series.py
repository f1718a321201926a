"""What a look at the headers yields: series of frames, and the files that were left out."""

import errno
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum
from gzip import BadGzipFile
from pathlib import Path
from typing import Literal

from ldct_core.errors import InputError, NotUsable, Unreadable

Dose = Literal["low", "full"]
# How the account of a result begins: DICOM's DerivationDescription, or NIfTI's description. Earlier ones follow it.
DENOISED_MARK, UNCHANGED_MARK = "Denoised by ldct", "Left unchanged by ldct"
SIMULATED_MARK = "simulated by ldct"
DEFAULT_ANATOMY = "abdomen"


def is_denoised(account: str) -> bool:
    """Whether it has been denoised since noise was last added to it."""
    return DENOISED_MARK in account.partition(SIMULATED_MARK)[0]


@dataclass(frozen=True, slots=True)
class Frame:
    """One slice, and where it is stored."""

    path: str
    number: int = 0  # within the file
    place: float | None = None  # mm along the slice normal; in arrays, the slice's number
    corner_mm: tuple[float, ...] = ()
    uid: str = ""
    instance: int = 0
    phase: tuple[str, ...] = ()  # whatever might tell repeated positions apart, the most telling first
    slice_axis: int | None = None  # in its file, if that is a volume


@dataclass(frozen=True, slots=True)
class Traits:
    """What the frames of a series have in common."""

    kind: Literal["dicom", "nifti", "npy"]
    shape: tuple[int, int]
    patient: str = ""  # a label that is safe to print: never a name
    collection: str = ""  # a key of TEST_PATIENTS, if it is from one of the Mayo sets
    dose: Dose | None = None
    uid: str = ""
    number: int | None = None  # SeriesNumber
    thickness_mm: tuple[float, ...] = ()  # head scans often change it part-way
    spacing_mm: float | None = None
    orientation: tuple[float, ...] = ()
    anatomy: str = DEFAULT_ANATOMY
    denoised: bool = False
    simulated: bool = False  # lowered in dose by `ldct simulate`, whatever its source's names say
    identified: bool = False  # its header has a name, a birth date or an identifier that is no public code
    # As the header has them, for choosing and sorting. They are shown only through `privacy`.
    identifier: str = field(default="", repr=False)
    description: str = field(default="", repr=False)
    kernel: str = field(default="", repr=False)

    @property
    def family(self) -> tuple[str, str]:
        """The same for series that stay together, such as a heart's phases. `a.npy` and `a.nii` share only a name."""
        return self.kind, self.uid


@dataclass(frozen=True)
class Series:
    traits: Traits
    frames: list[Frame]  # in order of position
    phase: str = ""
    where: str = ""  # how messages name its location

    @property
    def location(self) -> Path:
        return Path(os.path.commonpath([frame.path for frame in self.frames]))

    @property
    def numbers(self) -> list[int]:
        """Each slice's InstanceNumber, the number in its name, or its index in its volume; else its place here."""
        for name in ("place",) if self.traits.kind == "npy" else ("instance", "number"):
            numbers = [getattr(frame, name) for frame in self.frames]
            if len(set(numbers) - {None}) == len(numbers):
                return numbers
        return list(range(len(self.frames)))

    @property
    def thickness(self) -> str:
        values = self.traits.thickness_mm
        return f"{'/'.join(f'{value:g}' for value in values)} mm" if values else ""


class Verdict(Enum):
    STRAY = "not a CT slice"
    REFUSED = "refused"
    DAMAGED = "unreadable"


@dataclass(frozen=True, slots=True)
class Skipped:
    path: str
    verdict: Verdict
    reason: str
    original: str = ""  # of a copy
    state: str = ""  # of a file in no known format, such as "empty"

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


class Skip(Exception):
    """Raised while looking at one file, which the caller then lists with its path."""

    def __init__(self, verdict: Verdict, reason: str) -> None:
        self.verdict, self.reason = verdict, reason


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Parsers and decoders raise every kind of error on a bad file; the user needs its name and the cause."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except Skip as skip:
        raise (Unreadable if skip.verdict is Verdict.DAMAGED else NotUsable)(path, skip.reason) from None
    except (EOFError, zlib.error, BadGzipFile) as error:
        raise Unreadable(path, f"it is truncated or damaged ({error})") from error
    except Exception as error:
        if getattr(error, "errno", None) == errno.ENOMEM:  # of a memory map
            raise MemoryError from error
        cause = getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
        raise Unreadable(path, f"cannot be read ({cause})") from error


Found = list[tuple[Traits, Frame]]
