"""Which pictures of the test data a report shows."""

from dataclasses import dataclass

import numpy as np

from data_prep.dataset import Dataset, Scan
from ldct_core.errors import InputError
from ldct_core.hu import BODY_HU, Array
from ldct_core.parallel import threaded_map
from ldct_core.quality.tissue import tissue_masks
from ldct_core.slices import spread
from ldct_core.stack import is_within_volume

SPREAD_SLICES, SEARCHED_SLICES = 4, 24
FEWEST_SLICES, WIDEST_STEP_MM = 5, 5.0  # of a volume
MOST_LISTED = 30
AXIAL, PLANES = 0, {1: "coronal", 2: "sagittal"}


@dataclass(frozen=True)
class View:
    name: str
    scan: int
    axis: int  # of the scan's stack, across which it cuts
    at: int
    aspect: float = 1.0  # a pixel's height over its width
    lung: bool = False

    def part_of(self, hu: Array, at: int) -> Array:
        """The rows that the scan's slice number `at` adds to this picture."""
        if self.axis == AXIAL:
            return hu if at == self.at else hu[:0]
        return np.take(hu, self.at, self.axis - 1)[None]

    def joined(self, parts: list[Array]) -> Array:
        """Slices are in order of position, which runs from foot to head."""
        return np.concatenate([part for part in parts[::-1] if len(part)])


def find_slice(data: Dataset, text: str) -> tuple[int, int] | None:
    """Return the scan's and the slice's index for `PATIENT:NUMBER`, or for a number alone; None if there is none."""
    patient, _, number = text.rpartition(":")
    for scan_index, one in enumerate(data.scans):
        numbers = list(map(str, one.numbers))
        if patient.strip().lower() in ("", one.patient.lower(), one.rank.lower()) and number in numbers:
            return scan_index, numbers.index(number)
    return None


def _asked_for(data: Dataset, places: list[tuple[int, int]], text: str) -> tuple[int, int]:
    if found := find_slice(data, text):
        return found
    some = (places[at] for at in spread(len(places), MOST_LISTED))
    known = ", ".join(f"{data.scans[scan].patient}:{data.scans[scan].numbers[at]}" for scan, at in some)
    raise InputError(f"--figure-slice: {text} is not among the slices that are scored, such as {known}")


def is_volume(scan: Scan) -> bool:
    """Return whether the scan's slices are near enough to each other to form a volume."""
    has_positions = bool(scan.origin and scan.origin.frames[0].corner_mm)
    return len(scan.low) >= FEWEST_SLICES and (
        (has_positions and scan.step_mm <= WIDEST_STEP_MM) or is_within_volume(scan.low, len(scan.low) // 2)
    )


def _reformats(number: int, scan: Scan, lung: bool) -> list[View]:
    """Through the middle of the body."""
    middle = scan.full[len(scan.full) // 2]
    body = np.argwhere(middle > min(BODY_HU, middle.max() - 1))
    centre = zip(PLANES.items(), ("row", "column"), np.median(body, axis=0).astype(int).tolist())
    aspect = scan.step_mm / scan.spacing_mm
    return [
        View(f"{scan.patient}, {plane}, {line} {at}", number, axis, at, aspect, lung)
        for (axis, plane), line, at in centre
    ]


def plan_views(data: Dataset, figure_slice: str = "") -> list[View]:
    """The figures' slice first; then others, the one with the most lung among them; then a volume's reformats."""
    places = [(number, at) for number, scan in enumerate(data.scans) for at in range(len(scan.low))]
    shown = [places[at] for at in spread(len(places), SPREAD_SLICES)]
    shown.insert(0, _asked_for(data, places, figure_slice) if figure_slice else shown[len(shown) // 3])
    searched = list({*shown, *(places[at] for at in spread(len(places), SEARCHED_SLICES))})
    areas = threaded_map(
        lambda place: np.sum(tissue_masks(data.scans[place[0]].full[place[1]]).get("lung", 0)), searched
    )
    lung = {place: area for place, area in zip(searched, areas) if area}
    views = []
    for number, at in dict.fromkeys(shown + sorted(lung, key=lung.__getitem__)[-1:]):
        scan, has_lung = data.scans[number], (number, at) in lung
        name = f"{scan.patient}, slice {scan.numbers[at]}{', with lung' * has_lung}"
        views.append(View(name, number, AXIAL, at, lung=has_lung))
    volume = next((number for number, scan in enumerate(data.scans) if is_volume(scan)), None)
    if volume is not None:
        views += _reformats(volume, data.scans[volume], all(view.lung for view in views if view.scan == volume))
    return views
