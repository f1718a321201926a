"""The GUSL denoiser: the levels of Fig. 1, coarse to fine."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

import numpy as np

from gusl.config import Config
from gusl.level import Level
from gusl.pixelhop import PixelHop
from gusl.planes import Representation, View
from gusl.pyramid import pad_to_fit, pyramid, upscale
from gusl.seed import SIDE, seed_prediction
from ldct_core.denoiser import Denoiser
from ldct_core.hu import Array
from ldct_core.model_file import prefixed, require, under, write_model
from ldct_core.paths import AnyPath

NOISE_PER_LEVEL = 0.6  # about what mean pooling leaves of CT noise; it only sets each level's unit


@dataclass(repr=False, eq=False)
class GUSL(Denoiser):
    REPRESENTATION: ClassVar[type[Representation]] = PixelHop

    config: Config
    training: dict[str, Any]
    centroids: Array
    levels: list[Level]  # fewer than `config.scales` while training

    @property
    def summary(self) -> str:
        trees = sum(len(level.forest.leaves) for level in self.levels)
        return f"{self.config.features} GUSL, {len(self.levels)} levels, {trees:,} trees"

    def seed(self, low: Array) -> Array:
        return seed_prediction(low, self.centroids)

    def in_range(self, hu: Array) -> Array:
        """A slice as the levels see it."""
        return pad_to_fit(np.minimum(hu, self.config.ceiling_hu))

    def views(self, hu: Array, noise_hu: float) -> Iterator[View]:
        """Each stage's input in turn, up to that of the first stage not fitted yet."""
        scales = self.config.scales
        lows = pyramid(self.in_range(hu), scales[0])
        estimate = self.seed(lows[scales[0]])
        for stage, scale in enumerate(scales[: len(self.levels) + 1]):
            coarse = estimate if estimate.shape == lows[scale].shape else upscale(estimate)
            view = View(lows[scale], coarse, noise_hu * NOISE_PER_LEVEL ** (scale - 1))
            yield view
            if stage < min(len(self.levels), len(scales) - 1):
                estimate = self.levels[stage].predict(view)

    def finish(self, finest: View) -> Array:
        """P of level 1."""
        return self.levels[-1].predict(finest)

    def restore(self, hu: Array, noise_hu: float) -> Array:
        *_, finest = self.views(hu, noise_hu)
        return self.finish(finest)[: hu.shape[0], : hu.shape[1]] + np.maximum(hu - self.config.ceiling_hu, 0)

    def arrays(self) -> dict[str, Array]:
        arrays = {"centroids": self.centroids}
        for stage, level in enumerate(self.levels):
            arrays |= prefixed(f"stage{stage}", level.arrays())
        return arrays

    def save(self, path: AnyPath) -> None:
        metadata = {"config": asdict(self.config), "training": self.training, "stages": len(self.levels)}
        write_model(path, {"method": "gusl", **metadata}, self.arrays())

    @classmethod
    def from_file(
        cls, config: Config, metadata: Mapping[str, Any], arrays: Mapping[str, Array], unfinished: bool = False
    ) -> Self:
        steps = set(np.diff(config.scales).tolist())
        require(config.scales[0] <= 4 and config.scales[-1] == 1 and steps <= {0, -1}, "unknown levels")
        require(unfinished or metadata["stages"] == len(config.scales), "its training is not finished")
        stages = [under(f"stage{stage}", arrays) for stage in range(min(metadata["stages"], len(config.scales)))]
        levels = [Level.from_arrays(cls.REPRESENTATION, stage) for stage in stages]
        centroids = arrays["centroids"].astype(np.float32).reshape(-1, SIDE * SIDE)
        return cls(config, dict(metadata["training"]), centroids, levels)
