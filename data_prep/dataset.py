"""Paired scans, and their split by patient."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Self

from data_prep.inventory import slices_of
from data_prep.known_sets import TEST_PATIENTS
from data_prep.series import Series
from ldct_core.errors import InputError
from ldct_core.slices import LazySlices, Slices, join, pick, spread

TEST_SHARE, NAMED_PATIENTS = 0.2, 5
USUAL_SPACING_MM, USUAL_STEP_MM = 0.75, 1.5  # between pixels and between slices, assumed where a file has none


@dataclass(frozen=True)
class Scan:
    """One patient's slices at both doses, in matching order."""

    patient: str
    low: Slices = field(repr=False)
    full: Slices = field(repr=False)
    spacing_mm: float = USUAL_SPACING_MM
    anatomy: str = "abdomen"
    identifier: str = field(default="", repr=False)  # behind a pseudonym; never shown
    step_mm: float = USUAL_STEP_MM  # from one slice to the next, as a rule
    origin: Series | None = field(default=None, repr=False)  # the series that its low dose was read from
    kept: Sequence[int] = field(default=(), repr=False)  # where its slices lie in the whole; nothing means all of it

    @classmethod
    def read_from(cls, origin: Series, kept: Sequence[int], low: Slices, full: Slices) -> Self:
        corners = [origin.frames[position].corner_mm for position in kept]
        step_mm = statistics.median([math.dist(*pair) for pair in pairwise(corners)] or [0]) or USUAL_STEP_MM
        traits, spacing_mm = origin.traits, origin.traits.spacing_mm or USUAL_SPACING_MM
        return cls(traits.patient, low, full, spacing_mm, traits.anatomy, traits.identifier, step_mm, origin, kept)

    @classmethod
    def alone(cls, series: Series) -> Self:
        """A series without a partner, which stands for both doses."""
        return cls.read_from(series, range(len(series.frames)), slices_of(series), slices_of(series))

    @property
    def positions(self) -> Sequence[int]:
        return self.kept or range(len(self.low))

    @cached_property
    def numbers(self) -> list[int]:
        """By which a user finds each slice."""
        return [*map(self.origin.numbers.__getitem__, self.positions)] if self.origin else [*self.positions]

    @property
    def rank(self) -> str:
        """Patients are in the order of their own identifiers, whatever they are shown as."""
        return self.identifier or self.patient


def anatomy_of(scans: Sequence[Scan]) -> str:
    return "chest" if all(scan.anatomy == "chest" for scan in scans) else "abdomen"


@dataclass(frozen=True)
class Dataset:
    name: str
    scans: list[Scan]
    collection: str = ""  # a key of TEST_PATIENTS, or "phantoms"
    notes: tuple[str, ...] = ()  # what a reader of its results must know
    paired: bool = True  # otherwise there is no full dose, and each scan's `full` is its `low`

    def __post_init__(self) -> None:
        if not any(len(scan.low) for scan in self.scans):
            raise InputError(f"{self.name}: has no slices")

    def __repr__(self) -> str:
        return f"<{self.name}: {len(self.low)} {'pairs' if self.paired else 'slices'} of {self.who}>"

    @property
    def who(self) -> str:
        return ", ".join(self.patients) if len(self.patients) <= NAMED_PATIENTS else f"{len(self.patients)} patients"

    @property
    def locations(self) -> list[Path]:
        """Of the low-dose series that it was read from."""
        return [one.origin.location for one in self.scans if one.origin]

    @property
    def simulated(self) -> bool:
        return self.collection == "phantoms" or any(one.origin and one.origin.traits.simulated for one in self.scans)

    @property
    def low(self) -> LazySlices:
        return join(scan.low for scan in self.scans)

    @property
    def full(self) -> LazySlices:
        return join(scan.full for scan in self.scans)

    @property
    def patients(self) -> list[str]:
        return list(dict.fromkeys(scan.patient for scan in sorted(self.scans, key=lambda scan: scan.rank)))

    @property
    def anatomy(self) -> str:
        return anatomy_of(self.scans)

    def thinned(self, most: int | None) -> Dataset:
        """At most `most` pairs, evenly spread over the scans and through each."""
        wanted, scans, start = spread(len(self.low), most), [], 0
        for scan in self.scans:
            own = [number - start for number in wanted if start <= number < start + len(scan.low)]
            if own:
                step_mm, kept = scan.step_mm * len(scan.low) / len(own), [scan.positions[at] for at in own]
                low, full = pick(scan.low, own), pick(scan.full, own)
                scans.append(replace(scan, low=low, full=full, step_mm=step_mm, kept=kept))
            start += len(scan.low)
        return replace(self, scans=scans)

    def only(self, patients: Sequence[str]) -> Dataset:
        return replace(self, scans=[scan for scan in self.scans if scan.patient in patients])

    def test_patients(self, asked: Sequence[str] = ()) -> list[str]:
        """Those asked for, by label or by identifier; else the set's published ones; else the last fifth."""
        asked = [asked] if isinstance(asked, str) else asked
        by_case = {name.lower(): scan.patient for scan in self.scans for name in (scan.patient, scan.rank)}
        if unknown := [patient for patient in asked if patient.lower() not in by_case]:
            raise InputError(f"{self.name}: has no patient {', '.join(unknown)}; it has {', '.join(self.patients)}")
        named = [by_case[p.lower()] for p in asked or TEST_PATIENTS.get(self.collection, ()) if p.lower() in by_case]
        return named or self.patients[-max(1, round(len(self.patients) * TEST_SHARE)) :]

    def split(self, asked: Sequence[str] = ()) -> tuple[Dataset, Dataset]:
        """Training and test halves, which share no patient."""
        test = self.test_patients(asked)
        training = [patient for patient in self.patients if patient not in test]
        if not training:
            raise InputError(
                f"{self.name}: expected pairs of two patients or more, some to train on and some to test on; "
                f"found only {', '.join(test)} for testing"
            )
        return self.only(training), self.only(test)
