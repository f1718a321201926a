"""Scoring one method on scans: every measure, with its 95% interval."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, count
from typing import Any

import numpy as np

from data_prep.dataset import Dataset, Scan
from ldct import probes
from ldct.probes import Curves, Images, Probe
from ldct.views import View
from ldct_core import metrics
from ldct_core.denoiser import Denoiser
from ldct_core.errors import InputError
from ldct_core.hu import Array, check_finite, check_hu, tame
from ldct_core.parallel import threaded_map
from ldct_core.progress import progress
from ldct_core.quality import lung, tissue
from ldct_core.quality.intervals import estimates_of_mean, half_width
from ldct_core.slices import lazily, spread
from ldct_core.stack import Added, is_within_volume

PROBED_SLICES = 24  # the measures that insert objects denoise each slice four more times
FEWEST_PATIENTS = 3  # for intervals over patients; with fewer they are over slices
BETWEEN_SPHERES = 3  # slices; nearer ones share their noise, and would make the interval too narrow


@dataclass(frozen=True, eq=False)
class Given:
    """Outputs that are already there, for each scan. They take no inserted objects, unless they are scans too."""

    scans: Sequence[Any]
    is_scan: bool = False


Denoise = Callable[[Array], Any]
Method = Denoise | Denoiser | Given  # a function gets one slice at a time, and a denoiser each slice's neighbours too


@dataclass
class Assessment:
    estimates: dict[str, Array] = field(default_factory=dict, repr=False)  # see `intervals`
    per_slice: list[dict[str, Any]] = field(default_factory=list, repr=False)
    curves: Curves = field(default_factory=dict, repr=False)
    images: list[Array] = field(default_factory=list, repr=False)  # for each view

    @property
    def scores(self) -> dict[str, float]:
        """Each with `<name>_ci`, the interval's half-width."""
        return {
            key: value
            for name, own in self.estimates.items()
            for key, value in ((name, float(own[0])), (f"{name}_ci", half_width(own)))
        }

    @property
    def counts(self) -> Counter[str]:
        """The number of slices behind each score."""
        return Counter(name for row in self.per_slice for name in row)

    @classmethod
    def of_slices(cls, scores: list[dict[str, float]], data: Dataset) -> Assessment:
        """The means of these scores, which are of each slice of the data in turn."""
        groups, names = interval_groups(data), dict.fromkeys(chain.from_iterable(scores))
        values = {
            name: [[scores[at][name] for at in group if name in scores[at]] for group in groups] for name in names
        }
        places = ({"patient": scan.patient, "slice": number} for scan in data.scans for number in scan.numbers)
        return cls(
            {name: estimates_of_mean(own) for name, own in values.items()},
            [place | own for place, own in zip(places, scores)],
        )


def interval_unit(data: Dataset) -> str:
    return "patients" if len(data.patients) >= FEWEST_PATIENTS else "slices"


def interval_groups(data: Dataset) -> list[list[int]]:
    """The numbers of the slices that an interval leaves out together."""
    groups, by_patient = defaultdict[Any, list[int]](list), interval_unit(data) == "patients"
    for number, patient in enumerate(scan.patient for scan in data.scans for _ in range(len(scan.low))):
        groups[patient if by_patient else number].append(number)
    return list(groups.values())


def _outputs(method: Method, scan: Scan, number: int, label: str) -> Callable[[int, Added], Array]:
    """The method's output for any slice of a data set's scan, with these objects added to it and to those around it."""
    slices = method.scans[number] if isinstance(method, Given) else scan.low

    def checked(at: int) -> Array:
        check_hu(hu := np.asarray(slices[at], np.float32), f"slice {scan.numbers[at]} of {scan.patient}")
        return hu

    removed = method.remover(lazily(checked, len(slices))) if isinstance(method, Denoiser) else None

    def output(at: int, added: Added) -> Array:
        hu = np.add(slices[at], added[0] if added else 0, dtype=np.float32)  # a copy, which a function may change
        if not callable(method):
            return hu - removed(at, added) if removed else hu
        result, name = np.array(method(hu), np.float32), f"{label}, for slice {scan.numbers[at]} of {scan.patient}"
        if np.squeeze(result).shape != np.squeeze(hu).shape:
            raise InputError(f"{name}: gave the shape {result.shape}, not {hu.shape}")
        (check_finite if added else check_hu)(result, name)
        return result.reshape(hu.shape)

    return output


def _own_scores(image: Array, low: Array, masks: dict[str, Array], lungs: Array | None) -> dict[str, float]:
    """Those that need no reference."""
    change = image - low
    scores = {"anatomy": tissue.anatomy_share(tame(low), tame(image)), "removed_hu": _rms(change)}
    scores |= {f"{name}_shift_hu": float(change[mask].mean()) for name, mask in masks.items()}
    return scores if lungs is None else scores | lung.densitometry(image[lungs])


def slice_scores(images: Images, anatomy: str) -> dict[str, float]:
    """Without `full`, tissues are found in the low dose."""
    image, low, full = images
    masks = tissue.tissue_masks(clearest := low if full is None else full)
    lungs = tissue.whole_lung(clearest) if "lung" in masks else None
    own = _own_scores(image, low, masks, lungs)
    if full is None:
        return own
    scores, error = dict[str, float](), image - full
    for prefix, pair in (
        ("", metrics.min_max_scores(image, full, low)),
        ("window_", metrics.window_scores(image, full)),
        ("benchmark_", metrics.benchmark_scores(image, full, anatomy)),
    ):
        scores |= {f"{prefix}psnr": pair[0], f"{prefix}ssim": pair[1]}
    scores |= {"rmse_hu": _rms(error), **own}
    for name, mask in masks.items():
        scores |= {f"{name}_rmse_hu": _rms(error[mask]), f"{name}_bias_hu": float(error[mask].mean())}
    if lungs is not None:
        scores |= {f"{name}_error": own[name] - value for name, value in lung.densitometry(full[lungs]).items()}
    return scores


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values), dtype=np.float64)))


def assess(
    method: Method, data: Dataset, label: str = "scoring", probed: int = PROBED_SLICES, views: Sequence[View] = ()
) -> Assessment:
    """No image is kept but those of the `views`: slices are scored as they are denoised."""
    chosen, found, numbers = set(spread(len(data.low), probed)), dict[int, Probe](), count()
    parts: list[list[Array]] = [[] for _ in views]
    takes_objects = not isinstance(method, Given) or method.is_scan

    def denoised(which: int, scan: Scan) -> Iterator[tuple[Images, str]]:
        output, last_sphere = _outputs(method, scan, which, label), -BETWEEN_SPHERES
        for at, number in zip(range(len(scan.low)), numbers):
            images = Images(output(at, {}), scan.low[at], scan.full[at] if data.paired else None)
            for view, own in zip(views, parts):
                own += [view.part_of(images.output, at).copy()] if view.scan == which else []
            if number in chosen:
                in_volume = at - last_sphere >= BETWEEN_SPHERES and is_within_volume(scan.low, at)
                last_sphere = at if in_volume else last_sphere
                objects = probes.objects_for(scan, in_volume) if takes_objects else {}
                if probe := probes.probe(partial(output, at), images, scan.spacing_mm, objects):
                    found[number] = probe
            yield images, scan.anatomy

    jobs = progress(chain.from_iterable(map(denoised, count(), data.scans)), label, len(data.low))
    result = Assessment.of_slices(list(threaded_map(lambda job: slice_scores(*job), jobs)), data)
    result.images = [view.joined(own) for view, own in zip(views, parts)]
    if found:
        result.estimates |= probes.estimates(
            [[found[at] for at in group if at in found] for group in interval_groups(data)]
        )
        result.curves = probes.curves(list(found.values()))
        for number, probe in found.items():
            result.per_slice[number] |= probes.scores([probe])
    return result
