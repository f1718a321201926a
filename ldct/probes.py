"""The measures that need uniform regions of a slice: its noise there, and what becomes of objects inserted there."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from data_prep.dataset import Scan
from ldct_core.hu import Array
from ldct_core.quality import lesion, nps, sites, ttf
from ldct_core.quality.intervals import estimates_of
from ldct_core.stack import Added

SHAPES = {name: ttf.disc(hu) for name, hu in ttf.CONTRASTS_HU.items()} | {
    "lesion": lesion.lesion(),
    "speck": lesion.speck(),
}
SPHERE_REACH = 8  # slices
Curves = dict[str, tuple[Array, Array]]  # by cycles per mm


class Images(NamedTuple):
    """One slice, or its regions (sites, side, side)."""

    output: Array
    low: Array
    full: Array | None


@dataclass(frozen=True)
class Probe:
    spacing_mm: float
    regions: Images
    responses: dict[str, Array]  # what inserting each object changed in the output's regions


def objects_for(scan: Scan, in_volume: bool) -> dict[str, Added]:
    """Each lies in one slice alone, but for the sphere, which only a volume gets."""
    objects: dict[str, Added] = {name: {0: shape} for name, shape in SHAPES.items()}
    return objects | {"sphere": lesion.sphere(scan.step_mm / scan.spacing_mm, SPHERE_REACH)} if in_volume else objects


def probe(
    output_with: Callable[[Added], Array], images: Images, spacing_mm: float, objects: dict[str, Added]
) -> Probe | None:
    places = sites.uniform_sites(images.low if images.full is None else images.full)
    if not len(places):
        return None

    def response(shapes: Added) -> Array:
        added = {offset: sites.insert(np.zeros_like(images.low), places, shape) for offset, shape in shapes.items()}
        return sites.regions(output_with(added) - images.output, places)

    regions = Images._make(None if image is None else sites.regions(image, places) for image in images)
    return Probe(spacing_mm, regions, {name: response(shapes) for name, shapes in objects.items()})


def _pooled(probes: list[Probe]) -> Probe:
    """All their regions, and the mean response to each object that they all have."""
    names, images = set.intersection(*(set(one.responses) for one in probes)), zip(*(one.regions for one in probes))
    return Probe(
        float(np.mean([one.spacing_mm for one in probes])),
        Images._make(None if own[0] is None else np.concatenate(own) for own in images),
        {name: np.concatenate([one.responses[name] for one in probes]).mean(0) for name in names},
    )


def _noise_scores(regions: Images, spacing_mm: float) -> dict[str, float]:
    """Against the full dose or, without one, against the input."""
    paired = regions.full is not None
    reference = regions.low if regions.full is None else regions.full
    own, other = (nps.noise_power(part, spacing_mm) for part in (regions.output, reference))
    noise_hu = nps.deviation_hu(own, spacing_mm)
    return {
        "noise_hu": noise_hu,
        "noise_ratio" if paired else "noise_left": noise_hu / max(nps.deviation_hu(other, spacing_mm), 1e-6),
        "nps_frequency": nps.mean_frequency(own, spacing_mm),
        "texture_gap" if paired else "texture_change": nps.texture_gap(own, other),
    }


def _slice_scores(probes: list[Probe]) -> dict[str, float]:
    pooled = _pooled(probes)
    spacing_mm, responses = pooled.spacing_mm, pooled.responses
    noise = _noise_scores(pooled.regions, spacing_mm)
    if not responses:
        return noise
    return noise | {
        **{f"ttf50_{name}": ttf.half_frequency(responses[name], spacing_mm) for name in ttf.CONTRASTS_HU},
        **{f"{name}_survival": sites.share_of(SHAPES[name], responses[name]) for name in ("lesion", "speck")},
        "detectability": lesion.detectability(responses["lesion"], pooled.regions.output),
    }


def _with_sphere(probes: list[Probe]) -> list[Probe]:
    return [one for one in probes if "sphere" in one.responses]


def _sphere_scores(probes: list[Probe]) -> dict[str, float]:
    """The gain is taken on the same regions of input and output, so its interval is a paired one."""
    pooled = _pooled(probes)
    response = pooled.responses["sphere"]
    own = lesion.detectability(response, pooled.regions.output)
    return {
        "sphere_survival": sites.share_of(lesion.lesion(), response),
        "sphere_detectability": own,
        "sphere_gain": own - lesion.detectability(lesion.lesion(), pooled.regions.low),
    }


def scores(probes: list[Probe]) -> dict[str, float]:
    return _slice_scores(probes) | (_sphere_scores(spheres) if (spheres := _with_sphere(probes)) else {})


def estimates(groups: list[list[Probe]]) -> dict[str, Array]:
    return estimates_of(_slice_scores, groups) | estimates_of(_sphere_scores, list(map(_with_sphere, groups)))


def curves(probes: list[Probe]) -> Curves:
    pooled = _pooled(probes)
    spacing_mm = pooled.spacing_mm
    return {"nps": nps.radial(nps.noise_power(pooled.regions.output, spacing_mm), spacing_mm)} | {
        f"ttf_{name}": (ttf.FREQUENCIES / spacing_mm, ttf.transfer_function(pooled.responses[name]))
        for name in ttf.CONTRASTS_HU
        if pooled.responses
    }
