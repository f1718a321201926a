"""Features kept as whole images, so that a shifted feature is a view and a row of pixels is a vector."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar, Protocol, Self

import numpy as np

from ldct_core.compiled import index, kernel
from ldct_core.hu import Array
from ldct_core.parallel import in_bands


@dataclass(frozen=True)
class View:
    """One slice at one level."""

    low: Array  # L in the paper
    coarse: Array  # P'
    noise_hu: float  # measured at full resolution, and scaled to this level


Example = tuple[View, Array]  # with its full-dose image
Examples = Callable[[], Iterator[Example]]


@dataclass(frozen=True)
class Planes:
    """A feature is a row (plane, down, right): that plane, read at that offset from the pixel."""

    values: Array  # (planes, rows + 2 * margin, columns + 2 * margin)
    start: Array  # the estimate in HU that the trees correct
    unit_hu: float  # what a correction of 1 is worth

    def offsets(self, features: Array) -> Array:
        """Where each feature of the first pixel lies in the flattened planes."""
        _, rows, columns = self.values.shape
        margin = (rows - self.start.shape[0]) // 2
        plane, down, right = features.astype(np.int64).T
        return (plane * rows + margin + down) * columns + margin + right

    def sample(self, features: Array, pixels: Array) -> Array:
        """(pixels, features), for flat pixel numbers."""
        row, column = np.divmod(pixels, self.start.shape[1])
        values = np.empty((len(pixels), len(features)), np.float32)
        in_bands(
            _gather,
            len(pixels),
            self.values.ravel(),
            self.offsets(features),
            row * self.values.shape[2] + column,
            values,
        )
        return values


@kernel
def _gather(first: int, end: int, flat: Array, offsets: Array, places: Array, values: Array) -> None:
    for row in range(first, end):
        for feature in range(len(offsets)):
            values[row, feature] = flat[index(offsets[feature] + places[row])]


class Representation(Protocol):
    """Step 1 of a level: from its two images to candidate features."""

    CANDIDATES: ClassVar[Array]
    PLANES: ClassVar[int]

    @classmethod
    def fit(cls, examples: Examples, random: np.random.Generator) -> Self: ...

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self: ...

    def arrays(self) -> dict[str, Array]: ...

    def planes(self, view: View, needed: Array, spare: int = 0) -> Planes:
        """Compute at least the `needed` planes, and leave `spare` empty ones after them."""

    def emphasis(self, view: View, estimate_hu: Array) -> Array:
        """How likely each pixel is to be drawn for training."""

    def macs_per_pixel(self, needed: Array) -> float: ...
