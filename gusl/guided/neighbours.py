"""The last stage in a volume: a slice borrows from those around it, wherever their own estimates agree with its.

Each neighbour is read along the anatomy's drift (`drift.py`). Gates close where the two estimates still differ by more
than noise (`gates.py`). Least squares weighs what passes, by distance and by the kind of noise, and trees correct what
is left.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from gusl.forest import Forest
from gusl.guided import curvature
from gusl.guided.context import box_mean
from gusl.guided.drift import drift
from gusl.guided.gates import LOOSE, LOOSE_ALONE, OF_CHANGE, OF_OWN, OF_THEIRS, TERMS, WIDE, sum_terms
from ldct_core.hu import BODY_HU, Array
from ldct_core.model_file import prefixed, under
from ldct_core.noise import CONSTANT, heaviness
from ldct_core.parallel import in_bands
from ldct_core.resampling import resized
from ldct_core.stack import Alone, Neighbours

REACH = 3
FACTORS = REACH + 3  # a neighbour's weights are a sum of those for its distance, for shared, heavy and sharp noise
BANDS = 3  # a term as it is, over 3x3 pixels, and blurred further
WEIGHTS = FACTORS * BANDS * TERMS
FAR_LIKENESS = 3  # likeness knows no drift, so a neighbour with a third of the best one's counts as much
WIDEST = 9  # the reach, in pixels, of the squares whose means stay as they are
SOFTEST, USUAL, SHARPEST = 0.12, 0.35, 0.9  # the share of noise in its mixed differences; 1 if it is white
# The trees' features. Those from WEIGHT to NEAREST are gathered from the neighbours, the first three as a gated mean.
LINEAR, WEIGHT, MEAN_CHANGE, MEAN_REMOVED, NEAREST, DESCRIBED = range(6)
FEATURES = DESCRIBED + 9 + curvature.PLANES
NEIGHBOURS_WEIGHT = 0.6  # in that mean, against the slice's own


def _sharpness(removed: Array, estimate: Array) -> float:
    """About -1 for a soft kernel's noise and 1 for a sharp one's, which differ in what neighbours can add."""
    upper, lower, in_body = removed[:-1:4], removed[1::4], estimate[:-1:4, 1:] > BODY_HU
    fine, whole = (np.square(part[in_body]).sum() + CONSTANT for part in (np.diff(upper - lower) / 2, upper[:, 1:]))
    return float(np.log(np.clip(fine / whole, SOFTEST, SHARPEST) / USUAL))


def _narrow(change: Array) -> Array:
    """Without what is wide. Neighbours differ there in anatomy more than in noise, and a tissue's mean would move."""
    return change - box_mean(change, WIDEST)


def _gathering(offset: int) -> Array:
    """The weights of a neighbour's terms in the features up to NEAREST."""
    weights = np.zeros((DESCRIBED, TERMS + 1), np.float32)
    weights[WEIGHT, LOOSE_ALONE] = weights[MEAN_CHANGE, OF_CHANGE + LOOSE] = NEIGHBOURS_WEIGHT
    weights[MEAN_REMOVED, [OF_THEIRS + LOOSE, OF_OWN + LOOSE]] = NEIGHBOURS_WEIGHT, -NEIGHBOURS_WEIGHT
    weights[NEAREST, OF_CHANGE + WIDE] = abs(offset) == 1
    return weights


class Scene:
    """A slice and its neighbours, on a grid where the noise is as fine as usual."""

    def __init__(self, own: Alone, neighbours: Neighbours) -> None:
        shrink, self.unit_hu = round(own.shrink), np.float32(own.noise_hu)
        self.estimate, self.removed = own.parts(shrink)
        self.neighbours = {offset: (one.parts(shrink), kin) for offset, (one, kin) in neighbours.items()}
        self.likeness = max(kin.likeness for _, kin in neighbours.values())
        self.kind_of_noise = heaviness(own.noise_hu), _sharpness(self.removed, self.estimate)
        # Half the local noise, which follows streaks, and half the slice's, since little is removed beside an edge.
        self.variance = box_mean(np.square(self.removed), 7) / 2 + np.float32(0.3) * self.unit_hu**2
        estimates = {offset: estimate for offset, ((estimate, _), _) in self.neighbours.items()}
        self.drift = drift({0: self.estimate, **estimates}, own.noise_hu)

    def sums(self, weights: Array) -> tuple[Array, Array]:
        """For weights (FACTORS, sums, TERMS): those sums over all neighbours, in noises; and the gathered features."""
        count, each, theirs = weights.shape[1], [], list[Array]()
        for offset, (parts, kin) in self.neighbours.items():
            factors = np.array([*np.eye(REACH)[abs(offset) - 1], kin.shared, *self.kind_of_noise])
            own = np.vstack([np.pad(np.tensordot(factors, weights, 1), ((0, 0), (0, 1))), _gathering(offset)])
            own[:, :TERMS] /= self.unit_hu
            each.append(own * self.likeness * min(self.likeness, FAR_LIKENESS * kin.likeness))
            theirs += parts
        theirs += theirs[:1] * (4 * REACH - len(theirs))  # never read; Numba would compile anew for each length
        planes = np.empty((count + FEATURES, *self.estimate.shape), np.float32)
        images = self.estimate, self.removed, self.variance, tuple(theirs), self.drift
        offsets, scaled = np.array(list(self.neighbours)), np.array(each, np.float32)
        in_bands(sum_terms, len(self.estimate), *images, offsets, scaled, planes[: count + DESCRIBED])
        return planes[:count], planes[count:]

    def describe(self, features: Array, linear: Array) -> None:
        """Complete the gathered features, given what the stage's weights change."""
        scale, features[LINEAR] = 1 / self.unit_hu, linear
        features[MEAN_CHANGE : MEAN_REMOVED + 1] /= 1 + features[WEIGHT]
        features[MEAN_REMOVED] += (removed := self.removed * scale)
        fused = self.estimate * scale + linear
        smooth = box_mean(fused, 1)
        smoother = box_mean(smooth, 2)
        for plane, values in zip(features[DESCRIBED : -curvature.PLANES], (
            removed, box_mean(features[MEAN_REMOVED], 1), box_mean(np.square(features[MEAN_REMOVED]), 2),
            self.variance * scale**2, fused * self.unit_hu, smooth * self.unit_hu,
            fused - smooth, smooth - smoother, smoother - box_mean(smoother, 4),
        ), strict=True):  # fmt: skip
            plane[:] = values
        curvature.fill_curvatures(fused, smooth, features[-curvature.PLANES :])

    def fused(self, weights: Array) -> Array:
        """The trees' features for a stage's weights. That at LINEAR is what those change, in noises."""
        (fine, near, wide), features = self.sums(weights)
        self.describe(features, _narrow(fine + box_mean(near + box_mean(wide, 2), 1)))
        return features

    def design(self) -> Iterator[Array]:
        """What each of the stage's weights alone would change, in their order."""
        terms, _ = self.sums(np.eye(FACTORS * TERMS).reshape(-1, FACTORS, TERMS).swapaxes(0, 1))
        for sums in np.split(terms, FACTORS):
            planes = [_narrow(plane) if plane.any() else plane for plane in sums]
            near = [box_mean(plane, 1) if plane.any() else plane for plane in planes]
            yield from (*planes, *near, *(box_mean(plane, 2) if plane.any() else plane for plane in near))


@dataclass(frozen=True)
class NeighbourStage:
    weights: Array  # (FACTORS, BANDS, TERMS)
    forest: Forest

    def removed(self, own: Alone, neighbours: Neighbours) -> Array:
        """What more to take from the slice, in HU."""
        scene = Scene(own, neighbours)
        features = scene.fused(self.weights)
        change = features[LINEAR] + np.float32(scene.likeness**2) * _narrow(self.forest.predict_planes(features))
        return resized(change * -scene.unit_hu, own.removed.shape)

    def arrays(self) -> dict[str, Array]:
        return {"weights": self.weights, **prefixed("forest", self.forest.arrays())}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        weights = arrays["weights"].astype(np.float32).reshape(FACTORS, BANDS, TERMS)
        return cls(weights, Forest.from_arrays(under("forest", arrays), FEATURES))
