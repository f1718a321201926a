"""The paper's candidate features (Sec. 3, step 1): two PixelHop units and neighbourhood construction."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import ClassVar, Self

import numpy as np

from gusl.planes import Examples, Planes, View
from gusl.saab import Saab
from ldct_core.hu import Array

REACH = 2
SHIFTS = range(-REACH, REACH + 1)
LOW_SIZE, DIFFERENCE_SIZE = 5, 7
# The planes, each read at 5x5 positions: Saab coefficients of L, those of L - P', and then the two images.
OF_LOW = slice(0, LOW_SIZE**2)
OF_DIFFERENCE = slice(OF_LOW.stop, OF_LOW.stop + DIFFERENCE_SIZE**2)
IMAGES = slice(OF_DIFFERENCE.stop, OF_DIFFERENCE.stop + 2)
EVEN_SHARE = 0.5  # of the training rows is drawn evenly


@dataclass(frozen=True)
class PixelHop:
    PLANES: ClassVar[int] = IMAGES.stop
    CANDIDATES: ClassVar[Array] = np.array(list(product(range(PLANES), SHIFTS, SHIFTS)))

    of_low: Saab
    of_difference: Saab

    @classmethod
    def fit(cls, examples: Examples, random: np.random.Generator) -> Self:
        return cls(
            Saab(size=LOW_SIZE).fit(view.low for view, _ in examples()),
            Saab(size=DIFFERENCE_SIZE).fit(view.low - view.coarse for view, _ in examples()),
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        low = arrays["saab_low"].reshape(LOW_SIZE**2, LOW_SIZE**2)
        difference = arrays["saab_difference"].reshape(DIFFERENCE_SIZE**2, DIFFERENCE_SIZE**2)
        return cls(Saab.from_kernels(low), Saab.from_kernels(difference))

    def arrays(self) -> dict[str, Array]:
        return {"saab_low": self.of_low.kernels, "saab_difference": self.of_difference.kernels}

    def planes(self, view: View, needed: Array, spare: int = 0) -> Planes:
        difference = view.low - view.coarse
        values = np.empty((self.PLANES + spare, *np.add(view.low.shape, 2 * REACH)), np.float32)
        low_channels, difference_channels = _channels(needed)
        self.of_low.fill(values[OF_LOW], view.low, low_channels)
        self.of_difference.fill(values[OF_DIFFERENCE], difference, difference_channels)
        values[IMAGES] = [np.pad(image, REACH, mode="reflect") for image in (view.low, difference)]
        return Planes(values, view.coarse, 1.0)

    def emphasis(self, view: View, estimate_hu: Array) -> Array:
        """Trees are steps, and learn the wide residuals at bone edges only from many rows of them, which an even
        sample lacks. The chance depends on the inputs alone, so the best prediction from them stays the same.
        """
        energy = np.square(view.low - estimate_hu)
        return EVEN_SHARE + (1 - EVEN_SHARE) * energy / (energy.mean() + np.float32(1e-12))

    def macs_per_pixel(self, needed: Array) -> float:
        low_channels, difference_channels = _channels(needed)
        return LOW_SIZE**2 * len(low_channels) + DIFFERENCE_SIZE**2 * len(difference_channels) + 1


def _channels(planes: Array) -> list[Array]:
    """Of each PixelHop unit, the kernels behind these planes."""
    return [planes[(planes >= unit.start) & (planes < unit.stop)] - unit.start for unit in (OF_LOW, OF_DIFFERENCE)]
