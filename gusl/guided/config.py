"""Guided GUSL's size at each budget."""

from dataclasses import dataclass, replace

from gusl.config import Config


@dataclass(frozen=True)
class BareGuidedConfig(Config):
    """Stores none of the settings below, as in models of version 1.0, and so goes without what they add."""

    objects = lesion_sigma = 0.0
    runs = 0


@dataclass(frozen=True)
class GuidedConfig(BareGuidedConfig):
    objects: float = 0.002  # added to the training pairs, for each pixel of tissue
    lesion_sigma: float = 4.0  # pixels; whatever is removed on a wider scale is given back
    runs: int = 24  # of neighbouring slices, at most, that the last stage is fitted to


_STANDARD = GuidedConfig(
    features="guided",
    scales=(3, 2, 1),
    trees=(30, 60, 100),
    rows=2_000_000,
    depth=4,
    learning_rate=0.2,
    bins=64,
    centroids=0,
    subsets=4,
    most_selected=300,
    orientations=4,
    fit_views=96,
)
PRESETS = {
    "smoke": replace(_STANDARD, trees=(10, 10, 20), rows=30_000, orientations=2, fit_views=8, runs=2),
    "quick": replace(_STANDARD, rows=300_000, fit_views=44, runs=8),
    "standard": _STANDARD,
    "paper": replace(_STANDARD, trees=(60, 100, 200), rows=10_000_000, fit_views=1024, runs=96),
}


def preset(budget: str = "standard", seed: int = 0) -> GuidedConfig:
    return replace(PRESETS[budget], seed=seed)
