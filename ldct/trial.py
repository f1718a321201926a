"""Several methods on the same test data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from data_prep.dataset import Dataset
from data_prep.predictions import find_predictions
from ldct.evaluation import PROBED_SLICES, Assessment, Given, Method, assess, interval_groups, interval_unit
from ldct.report.tables import FULL, INPUT
from ldct.score_cache import ScoreCache
from ldct.views import plan_views
from ldct_core.errors import InputError
from ldct_core.hu import Array
from ldct_core.quality.intervals import half_width
from ldct_core.slices import fingerprint

Box = tuple[slice, slice]


class Gap(NamedTuple):
    """A difference between methods, which were scored on the same slices."""

    value: float
    ci: float  # the half-width of its paired interval, for the mean over seeds
    spread: float  # its standard deviation over seeds
    checkpoint_spread: float = np.nan  # and over the last checkpoints, where the models are last weights
    is_complete: bool = True  # whether every seed has a value

    @classmethod
    def of(cls, estimates: Array) -> Gap:
        """From arithmetic on `Scored.estimates`. Seeds without a value, whose run failed, are left out."""
        has_value = ~np.isnan(estimates[0, :, 0])
        if not has_value.any():
            return cls(np.nan, np.nan, np.nan, np.nan, False)
        last, values = estimates[0, has_value], estimates[:, has_value, 0]
        spreads = _compute_spread(values[0]), _compute_spread(values)
        return cls(float(values[0].mean()), half_width(last.mean(0)), *spreads, bool(has_value.all()))


def _compute_spread(values: Array) -> float:
    """Return the standard deviation along the first axis, pooled over the others; NaN for a single value."""
    return float(np.sqrt(np.var(values, 0, ddof=1).mean())) if len(values) > 1 else np.nan


@dataclass(eq=False)
class Scored:
    """A table's row: one method, with a run for each seed. A run that failed has no scores."""

    label: str
    runs: list[Assessment]
    seeds: Sequence[int] = ()
    more: dict[str, Any] = field(default_factory=dict)  # for the row, beside its scores
    earlier: list[list[Assessment]] = field(default_factory=list)  # `runs` at each of the checkpoints before the last

    def estimates(self, key: str) -> Array:
        """(checkpoints, seeds, estimates), with the model's own checkpoint first; NaN for a score that it lacks."""
        absent = np.full_like(self.runs[0].estimates["anatomy"], np.nan)
        return np.array([[run.estimates.get(key, absent) for run in runs] for runs in (self.runs, *self.earlier)])

    @property
    def scored_runs(self) -> list[Assessment]:
        return [run for run in self.runs if run.per_slice]

    @property
    def images(self) -> list[Array]:
        """Of the first seed that has a result."""
        return self.scored_runs[0].images

    @property
    def row(self) -> dict[str, Any]:
        """Means. Several seeds add each score's `_spread` and `_by_seed`, and checkpoints its `_checkpoint_spread`."""
        row, scores = dict[str, Any](method=self.label), [run.scores for run in self.scored_runs]
        for key in scores[0] if scores else ():
            values = [one.get(key, np.nan) for one in scores]
            row[key] = float(np.mean(values))
            if values[1:] and not key.endswith("_ci"):
                row |= {f"{key}_spread": float(np.std(values, ddof=1)), f"{key}_by_seed": values}
            if self.earlier and key.endswith(("psnr", "ssim")):
                row[f"{key}_checkpoint_spread"] = Gap.of(self.estimates(key)).checkpoint_spread
        return row | self.more

    @property
    def per_slice(self) -> list[dict[str, Any]]:
        runs = zip_longest(self.runs, self.seeds)
        return [{"method": self.label, "seed": seed, **row} for run, seed in runs for row in run.per_slice]


def select_scored[Row: Scored](rows: Iterable[Row]) -> list[Row]:
    """Return the rows of which at least one run has a result."""
    return [row for row in rows if row.scored_runs]


class Trial:
    """The test data, what is shown of it, and outputs made elsewhere. All are checked before any work begins."""

    def __init__(
        self,
        data: Dataset,
        probed: int = PROBED_SLICES,
        predictions: Sequence[tuple[str, Path]] = (),
        slice_axis: int | None = None,
        figure_slice: str = "",
        figure_region: Sequence[int] | None = None,
        cache_directory: Path | None = None,
    ) -> None:
        """`figure_region` is the row and column of its middle, and its side. `cache_directory` keeps assessments."""
        self.data, self.probed, self.views = data, probed, plan_views(data, figure_slice)
        self.has_chosen_slice, self.has_chosen_region = bool(figure_slice), bool(figure_region)
        self.box = _box(data.scans[self.views[0].scan].low[self.views[0].at].shape, figure_region)
        check_labels([INPUT, FULL, *(name for name, _ in predictions)])
        self._given = {name: Given(list(find_predictions(folder, data, slice_axis))) for name, folder in predictions}
        self._cache = ScoreCache(cache_directory, data, probed, self.views) if cache_directory else None
        self._labels: set[str] = set()

    def assess(self, label: str, method: Method, key: str = "") -> Assessment:
        """Score a method. `key` identifies what it computes, and with one a cached assessment is reused."""
        self._labels.add(label)
        compute = partial(assess, method, self.data, label, self.probed, self.views)
        return self._cache.get_or_assess(key, compute) if self._cache and key else compute()

    def is_assessed(self, key: str) -> bool:
        """Return whether the assessment of the method with this key is cached."""
        return self._cache is not None and key in self._cache

    def create_failed_assessment(self, label: str) -> Assessment:
        """Return the assessment, without any score, of a run that gave no model."""
        self._labels.add(label)
        return Assessment({"anatomy": np.full(1 + len(interval_groups(self.data)), np.nan)})

    def score(self, label: str, method: Method, key: str = "") -> Scored:
        return Scored(label, [self.assess(label, method, key)])

    @cached_property
    def input(self) -> Scored:
        return self.score(INPUT, Given([scan.low for scan in self.data.scans], is_scan=True), INPUT)

    @cached_property
    def full(self) -> list[Scored]:
        """Its row, if there is a full dose."""
        full = Given([scan.full for scan in self.data.scans], is_scan=True)
        return [self.score(FULL, full, FULL)] if self.data.paired else []

    @cached_property
    def given(self) -> list[Scored]:
        rows, labels = [], set(self._labels)
        for name, given in self._given.items():
            rows.append(self.score(name, given, fingerprint(*given.scans) if self._cache else ""))
        self._labels = labels  # those of the other rows
        return rows

    @property
    def predictions(self) -> list[Scored]:
        """The given outputs as rows. One that is named like a row scored before it, such as RED-CNN, is marked."""
        return [replace(one, label=one.label + " (yours)" * (one.label in self._labels)) for one in self.given]

    @property
    def interval_note(self) -> str:
        return f"± is the 95% interval over {interval_unit(self.data)}."


def lead(key: str, ahead: Scored, behind: Scored) -> Array:
    with np.errstate(invalid="ignore"):  # a perfect score is infinite
        return ahead.estimates(key) - behind.estimates(key)


def check_labels(labels: list[str]) -> None:
    if twice := {label for label in labels if labels.count(label) > 1}:
        raise InputError(f"two rows would be named {', '.join(sorted(twice))}; give the predictions another name")


def _box(shape: tuple[int, ...], region: Sequence[int] | None) -> Box:
    """By default the middle quarter. One that crosses the border is moved inside."""
    *middle, side = region or (shape[0] // 2, shape[1] // 2, max(min(shape) // 4, 1))
    if not (len(middle) == 2 and 0 < side <= min(shape) and all(0 <= at < end for at, end in zip(middle, shape))):
        raise InputError(f"--figure-region: expected ROW,COLUMN,SIDE within the slice's {shape[0]}x{shape[1]} pixels")
    return box_around(middle, side, shape)


def box_around(middle: Sequence[int], side: int, shape: tuple[int, ...]) -> Box:
    top, left = (max(min(at - side // 2, end - side), 0) for at, end in zip(middle, shape))
    return slice(top, top + side), slice(left, left + side)
