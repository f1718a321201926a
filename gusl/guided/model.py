"""The guided denoiser."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, cast

from gusl.config import Config
from gusl.guided.coarse import keep_coarse
from gusl.guided.config import BareGuidedConfig
from gusl.guided.features import Guided
from gusl.guided.neighbours import REACH, NeighbourStage
from gusl.model import GUSL
from gusl.planes import View
from gusl.pyramid import downscale, upscale
from ldct_core.hu import Array
from ldct_core.model_file import prefixed, under
from ldct_core.stack import Alone, Neighbours

SPARING = 0.7  # having learned small objects, it removes about this much at structure of what it otherwise would


@dataclass(repr=False, eq=False)
class GuidedGUSL(GUSL):
    REPRESENTATION = Guided
    follows_noise = True

    neighbours: NeighbourStage | None = None  # there is none if the training data had no neighbouring slices

    @property
    def settings(self) -> BareGuidedConfig:
        return cast(BareGuidedConfig, self.config)

    @property
    def usual_gathering(self) -> float:
        return SPARING if self.settings.objects else 1.0

    @property
    def reach(self) -> int:
        return REACH if self.neighbours else 0

    def from_neighbours(self, own: Alone, neighbours: Neighbours) -> Array:
        assert self.neighbours
        return self.neighbours.removed(own, neighbours)

    def seed(self, low: Array) -> Array:
        """Needs no centroids: it is the low-dose image of the next coarser level."""
        return upscale(downscale(low))

    def finish(self, finest: View) -> Array:
        return keep_coarse(finest.low, super().finish(finest), finest.noise_hu, self.settings.lesion_sigma)

    def arrays(self) -> dict[str, Array]:
        return super().arrays() | prefixed("neighbours", self.neighbours.arrays() if self.neighbours else {})

    @classmethod
    def from_file(
        cls, config: Config, metadata: Mapping[str, Any], arrays: Mapping[str, Array], unfinished: bool = False
    ) -> Self:
        model, stage = super().from_file(config, metadata, arrays, unfinished), under("neighbours", arrays)
        return replace(model, neighbours=NeighbourStage.from_arrays(stage) if stage else None)
