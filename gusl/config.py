"""GUSL's size at each budget."""

import math
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Config:
    """What every configuration has."""

    features: str  # the name of its candidate features
    scales: tuple[int, ...]  # the paper's level of each stage, coarse to fine; 1 is full resolution
    trees: tuple[int, ...]  # at most, for each stage; validation slices decide how many are kept
    rows: int  # pixels sampled for each stage's RFT, LNT and trees, whatever the number of slices
    depth: int
    learning_rate: float
    bins: int
    centroids: int  # of the seed
    subsets: int  # LNT features of a stage, at most
    most_selected: int  # features that RFT may pass on
    orientations: int  # of each slice: 1 is the slice alone, and 4 adds its flips
    fit_views: int  # images behind the centroids and the candidates' linear parts
    seed: int = 0

    ceiling_hu = math.inf  # the levels see a slice cut off here, and what lies above is added back unchanged


@dataclass(frozen=True)
class PaperConfig(Config):
    ceiling_hu: float = 700.0  # trees cannot extrapolate to the edges of bone that is denser than they have seen
    path_depth: int = 5  # of the auxiliary trees, and so the most features in an LNT subset


_PAPER = PaperConfig(
    features="paper",
    scales=(4, 3, 2, 1),
    trees=(5000, 5450, 4550, 6900),
    rows=10_000_000,
    depth=3,
    learning_rate=0.2,
    bins=256,
    centroids=1024,
    subsets=64,
    most_selected=1900,  # all the candidates, so that only the elbow decides
    orientations=1,
    fit_views=256,
)
PRESETS = {
    "smoke": replace(_PAPER, trees=(40,) * 4, rows=20_000, centroids=256, subsets=8, most_selected=60),
    "quick": replace(_PAPER, trees=(200, 200, 200, 300), rows=200_000, most_selected=150),
    "standard": replace(_PAPER, trees=(1000,) * 4, rows=800_000, most_selected=300),
    "paper": _PAPER,
}


def preset(budget: str = "standard", seed: int = 0) -> PaperConfig:
    return replace(PRESETS[budget], seed=seed)
