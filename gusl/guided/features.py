"""The guided configuration's candidate features: shrinkage, then context, then a filter for each class of edge.

Everything but brightness is in units of the slice's own noise, so a model carries over to other doses and kernels.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from gusl.guided import context, oriented, regime, shrinkage
from gusl.guided.emphasis import emphasis_of
from gusl.guided.shrinkage import Shrinkage
from gusl.planes import Example, Examples, Planes, View
from gusl.saab import Saab
from gusl.sampling import draw
from ldct_core.hu import Array
from ldct_core.model_file import require
from ldct_core.parallel import threaded_map

NAMES = (*context.NAMES, "oriented filter", "regime")
FILTERED, REGIME = map(NAMES.index, NAMES[-2:])
FILTER_ROWS = 40_000  # from each training image


@dataclass(frozen=True)
class Guided:
    PLANES: ClassVar[int] = len(NAMES)
    CANDIDATES: ClassVar[Array] = np.array([(plane, 0, 0) for plane in range(PLANES)])

    shrinkage: Shrinkage
    filters: Array

    @classmethod
    def fit(cls, examples: Examples, random: np.random.Generator) -> Self:
        first = Shrinkage.fit(examples, random)

        def batch(job: tuple[Example, np.random.Generator]) -> tuple[Array, Array, Array, Array]:
            (view, full), chance = job
            estimate_hu, low, estimate, values = _context(first, view, len(context.NAMES))
            pixels = draw(emphasis_of(estimate_hu, view.noise_hu), FILTER_ROWS, chance)
            target = (full - estimate_hu).ravel()[pixels] / view.noise_hu
            return *oriented.taps(low, estimate, values, pixels), target, regime.factors(view.noise_hu, first.usual_hu)

        jobs = ((example, random.spawn(1)[0]) for example in examples())
        return cls(first, oriented.fit_filters(threaded_map(batch, jobs)))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        saab = Saab.from_kernels(arrays["saab_low"].reshape(shrinkage.CHANNELS, shrinkage.CHANNELS))
        weights = arrays["shrinkage"].astype(np.float32).reshape(-1, shrinkage.CHANNELS, shrinkage.TERMS)
        filters = arrays["filters"].astype(np.float32).reshape(-1, oriented.CLASSES, oriented.TAPS)
        usual_hu = float(arrays.get("usual_hu", 1))
        require(len(weights) == len(filters) in (1, regime.FACTORS) and usual_hu > 0, "unknown regimes")
        return cls(Shrinkage(saab, weights, usual_hu), filters)

    def arrays(self) -> dict[str, Array]:
        first = self.shrinkage
        if len(first.weights) == 1:  # as version 1.0 stored it
            return {"saab_low": first.saab.kernels, "shrinkage": first.weights[0], "filters": self.filters[0]}
        usual_hu = np.asarray(first.usual_hu)
        return {
            "saab_low": first.saab.kernels,
            "shrinkage": first.weights,
            "filters": self.filters,
            "usual_hu": usual_hu,
        }

    def planes(self, view: View, needed: Array, spare: int = 0) -> Planes:
        estimate_hu, low, estimate, values = _context(self.shrinkage, view, self.PLANES + spare)
        correction, values[REGIME] = values[FILTERED], regime.feature(view.noise_hu, self.shrinkage.usual_hu)
        filters = regime.mixed(self.filters, view.noise_hu, self.shrinkage.usual_hu)
        oriented.apply_filters(low, estimate, values, filters, correction)
        return Planes(values, estimate_hu + correction * np.float32(view.noise_hu), view.noise_hu)

    def emphasis(self, view: View, estimate_hu: Array) -> Array:
        return emphasis_of(estimate_hu, view.noise_hu)

    def macs_per_pixel(self, needed: Array) -> float:
        """Counted from the loops: every multiplication, division, lone addition and comparison is one."""
        transform = shrinkage.CHANNELS**2
        measuring = (2 * transform + 3 * shrinkage.CHANNELS) / shrinkage.ROW_STEP
        gating = shrinkage.CHANNELS * (6 + 18 + shrinkage.TERMS)
        means = len(context.GUIDED_MEANS) * 25 * 7
        boxes = sum(2 * (2 * reach + 1) for reach in (1, 2, 2, 2, 3, 7, 1, 2, 7))
        pointwise = 60
        return 3 * transform + measuring + gating + means + boxes + oriented.TAPS + pointwise


def _context(first: Shrinkage, view: View, planes: int) -> tuple[Array, Array, Array, Array]:
    """The shrinkage's estimate in HU; the input and that estimate, padded and in noise units; the planes."""
    estimate_hu = first.transform(view)
    low, estimate = (context.pad(image * np.float32(1 / view.noise_hu)) for image in (view.low, estimate_hu))
    values = np.empty((planes, *view.low.shape), np.float32)
    context.fill_context(low, estimate, view.noise_hu, values)
    return estimate_hu, low, estimate, values
