"""One fitted level of Fig. 1: candidates, the selected ones, their LNT features, and trees for the residual."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gusl.forest import Forest, add_trees
from gusl.planes import Planes, Representation, View
from ldct_core.compiled import index, kernel
from ldct_core.hu import Array
from ldct_core.model_file import prefixed, require, under
from ldct_core.parallel import in_bands

MOST_LNT_FEATURES = 1000


@dataclass(frozen=True)
class Level:
    representation: Representation
    selected: Array  # numbers of the candidates that RFT kept
    lnt: Array  # (selected, new features)
    forest: Forest  # over the selected features, then the new ones
    diagnostics: dict[str, Array]  # RFT losses, for Figs. 3 to 5

    @cached_property
    def features(self) -> Array:
        """(plane, down, right) of each input of the trees."""
        new = [(self.representation.PLANES + number, 0, 0) for number in range(self.lnt.shape[1])]
        return np.array([*self.representation.CANDIDATES[self.selected], *new])

    @cached_property
    def used_lnt(self) -> Array:
        """`lnt` without the weights of features that no tree reads."""
        return self.lnt * np.isin(np.arange(self.lnt.shape[1]) + len(self.selected), self.forest.used())

    @cached_property
    def needed_planes(self) -> Array:
        used = np.isin(np.arange(len(self.selected)), self.forest.used()) | self.used_lnt.any(1)
        used[0] = True  # unsplit nodes read it
        return np.unique(self.features[: len(self.selected)][used, 0])

    def planes(self, view: View) -> Planes:
        """Everything that the trees read."""
        planes = self.representation.planes(view, self.needed_planes, self.lnt.shape[1])
        arguments = planes.values.ravel(), planes.values.shape[2], planes.offsets(self.features), self.used_lnt
        in_bands(_project, len(view.low), *arguments, view.low.shape[1])
        return planes

    def predict(self, view: View) -> Array:
        """Eq. 1: the estimate so far plus the residual that the trees predict."""
        planes, forest = self.planes(view), self.forest
        residual = np.full(view.low.shape, forest.base, np.float32)
        offsets = planes.offsets(self.features)[forest.features]
        flat, stride = planes.values.ravel(), planes.values.shape[2]
        in_bands(add_trees, len(residual), flat, stride, offsets, forest.thresholds, forest.leaves, residual)
        return planes.start + residual * np.float32(planes.unit_hu)

    def arrays(self) -> dict[str, Array]:
        return {
            **self.representation.arrays(),
            "selected": self.selected,
            "lnt": self.lnt,
            **prefixed("forest", self.forest.arrays()),
            **prefixed("diagnostics", self.diagnostics),
        }

    @classmethod
    def from_arrays(cls, kind: type[Representation], arrays: Mapping[str, Array]) -> Self:
        """Every shape and index is checked, since the compiled loops check none."""
        representation = kind.from_arrays(arrays)
        selected, lnt = arrays["selected"].astype(np.int64), arrays["lnt"].astype(np.float32)
        require(selected.ndim == 1 and lnt.ndim == 2 and len(lnt) == len(selected), "LNT has the wrong shape")
        require(lnt.shape[1] <= MOST_LNT_FEATURES, "too many LNT features")
        require(selected.min() >= 0 and selected.max() < len(representation.CANDIDATES), "unknown candidate")
        forest = Forest.from_arrays(under("forest", arrays), sum(lnt.shape))
        return cls(representation, selected, lnt, forest, under("diagnostics", arrays))


@kernel
def _project(first: int, end: int, flat: Array, stride: int, offsets: Array, weights: Array, columns: int) -> None:
    """Write the LNT features, whose offsets follow those of their inputs."""
    total = np.empty(columns, np.float32)
    for row in range(first, end):
        for new in range(weights.shape[1]):
            total[:] = 0
            for source in range(len(weights)):
                weight, start = weights[source, new], offsets[source] + row * stride
                if weight != 0:
                    for x in range(columns):
                        total[x] += weight * flat[index(start + x)]
            start = offsets[len(weights) + new] + row * stride
            for x in range(columns):
                flat[index(start + x)] = total[x]
