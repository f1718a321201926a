"""Outputs that were made elsewhere: finding the one for each low-dose slice, and refusing one that does not fit it."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

import numpy as np
from scipy import ndimage

from data_prep.alignment import BLUR_SIGMA, MAX_SHIFT_PIXELS, estimate_shift
from data_prep.choice import Choice, listed, usable_series
from data_prep.dataset import Dataset, Scan
from data_prep.inventory import read_frame, scan, slices_of
from data_prep.matching import match_frames
from data_prep.series import Frame, Series
from ldct_core.errors import InputError
from ldct_core.hu import FLOOR_HU, Array, tame
from ldct_core.parallel import threaded_map
from ldct_core.slices import Slices, lazily

LEAST_LIKENESS, FEATURELESS_HU = 0.9, 25.0
NEARER = 0.7  # a neighbour with less than this share of the slice's own error is the slice that was predicted
FLIPS = [(1, 1), (-1, 1), (1, -1), (-1, -1)]


def _as_seen(hu: Array, prediction: Array) -> Array:
    """Blurred, and cut to the prediction's range: many methods give a display window alone."""
    lowest, highest = max(float(prediction.min()), FLOOR_HU), float(prediction.max())
    return ndimage.gaussian_filter(np.clip(tame(hu), lowest, highest), BLUR_SIGMA)


def _error(prediction: Array, blurred: Array, low: Array) -> float:
    return float(np.var(blurred - _as_seen(low, prediction)))


def misfit(prediction: Array, low: Array, neighbours: Sequence[Array]) -> str:
    """Why this is no denoised copy of `low`, if it is not."""
    if prediction.shape != low.shape:
        return f"has the shape {prediction.shape}, not {low.shape}"
    own, wanted = _as_seen(prediction, prediction), _as_seen(low, prediction)
    if wanted.std() < FEATURELESS_HU:
        return "is blank" if not np.ptp(prediction) and np.ptp(low) else ""
    if not np.corrcoef(own.ravel(), wanted.ravel())[0, 1] >= LEAST_LIKENESS:
        return "shows other anatomy, or is flipped or turned"
    if any(_error(prediction, own, other) < NEARER * np.var(own - wanted) for other in neighbours):
        return "shows a neighbouring slice"
    shift = estimate_shift(own, wanted)
    return f"is shifted by about {shift:.1f} pixels" if shift > MAX_SHIFT_PIXELS else ""


def _of_patient(found: list[Series], one: Scan, root: Path, is_only: bool) -> list[Series]:
    """By header, or else by a name in the path. Predictions for a single patient need neither."""
    names = "|".join(map(re.escape, {one.patient, one.rank}))
    named = re.compile(rf"(?<![a-z0-9])({names})(?![a-z0-9])", re.IGNORECASE)
    patients = {one.patient, one.origin.traits.patient} if one.origin else {one.patient}
    return (
        [series for series in found if series.traits.patient in patients]
        or [series for series in found if named.search(series.frames[0].path.removeprefix(str(root.parent)))]
        or (found if is_only and len({series.traits.patient for series in found}) == 1 else [])
    )


def _name(one: Scan, at: int) -> str:
    file = f" ({one.origin.frames[one.positions[at]].path})" if one.origin else ""
    return f"slice {one.numbers[at]} of {one.patient}{file}"


def _by_position(series: Series, one: Scan) -> list[Frame | None]:
    if not one.origin or series.traits.kind != one.origin.traits.kind:
        return []
    partners = dict(match_frames(one.origin, series))
    return [partners.get(one.origin.frames[position]) for position in one.positions] if partners else []


def _in_order(series: Series, one: Scan) -> tuple[list[Frame | None], tuple[int, int]]:
    """Across formats there are no positions to match, so the pixels tell from which end the slices run.

    They also tell how NIfTI's rows and columns run, which converters reverse.
    """
    options = []
    for frames in (series.frames, series.frames[::-1]):
        chosen = [frames[position] if position < len(frames) else None for position in one.positions]
        if chosen[0] and series.traits.shape == one.low[0].shape:
            first = read_frame(series.traits.kind, chosen[0])
            flips = (
                FLIPS
                if series.traits.kind == "nifti" and one.origin and one.origin.traits.kind != "nifti"
                else FLIPS[:1]
            )
            blurred, low = _as_seen(first, first), one.low[0]
            options += [
                (_error(first, blurred[::down, ::across], low), chosen, (down, across)) for down, across in flips
            ]
    return min(options, key=lambda option: option[0], default=(0, chosen, FLIPS[0]))[1:]


def _for_scan(found: list[Series], one: Scan, root: Path) -> Slices:
    found = [series for series in found if series.traits.dose != "full"] or found  # a whole tree may have been denoised
    placed = [(series, _by_position(series, one)) for series in found]
    (series, frames), *others = [(series, frames) for series, frames in placed if frames] or placed
    if others:
        rivals = [series, *(other for other, _ in others)]
        raise InputError(f"{root}: holds more than one series for {one.patient}:{listed(rivals)}")
    (down, across), kind = FLIPS[0], series.traits.kind
    # Arrays are placed by a number, which need not start where the low dose's does.
    renumbered = kind == "npy" and one.origin and len(series.frames) == len(one.origin.frames) and not all(frames)
    if not frames or renumbered:
        frames, (down, across) = _in_order(series, one)
    present = list(filter(None, takewhile(bool, frames)))
    read = slices_of(series, present)
    slices = lazily(lambda at: np.ascontiguousarray(read[at][::down, ::across]), len(frames))

    def check(at: int) -> None:
        neighbours = [one.low[other] for other in (at - 1, at + 1) if 0 <= other < len(frames)]
        if why := misfit(slices[at], one.low[at], neighbours):
            what = f"the prediction for {_name(one, at)}"
            raise InputError(f"{present[at].path}: {what} is missing or misaligned: this {why}")

    list(threaded_map(check, range(len(present))))  # first, since a gap in numberless files moves all after it
    if len(present) < len(frames):
        raise InputError(f"{root}: has no prediction for {_name(one, len(present))}")
    return slices


def covers_patients(folder: Path, data: Dataset, slice_axis: int | None = None) -> bool:
    """Return whether `folder` has a prediction that names one of the patients of `data`."""
    inventory = scan(folder, slice_axis)
    found = usable_series(inventory, Choice())
    return any(_of_patient(found, one, inventory.root, is_only=False) for one in data.scans)


def find_predictions(folder: Path, data: Dataset, slice_axis: int | None = None) -> Iterator[Slices]:
    """For each scan of `data`, its predictions in order. Those of other patients and slices are ignored."""
    inventory = scan(folder, slice_axis)
    found = usable_series(inventory, Choice())
    for one in data.scans:
        if not (own := _of_patient(found, one, inventory.root, len(data.patients) == 1)):
            raise InputError(
                f"{folder}: has no prediction for {_name(one, 0)}, nor for any other of that patient. "
                "Name each file or folder after its patient; --test-patients chooses whom to score"
            )
        yield _for_scan(own, one, inventory.root)
