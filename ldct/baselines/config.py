"""The baselines' settings. Losses and their weights are their authors'; the budgets are ours."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from adain_cyclegan.config import CARDIAC, CHEST, KEPT_CHECKPOINTS, Config, Experiment
from ldct_core.runs import stored_if_changed

RED_CNN, WGAN_VGG, MAP_NN, AD_NET, CTFORMER = BASELINES = ("red_cnn", "wgan_vgg", "map_nn", "ad_net", "ctformer")
TITLES = dict(zip(BASELINES, ("RED-CNN", "WGAN-VGG", "MAP-NN", "AD-NET", "CTformer")))
RECIPE, CTFORMER_PATCH = "authors", 64
ABDOMEN_WINDOW_HU, CHEST_WINDOW_HU = 400.0, 1500.0  # the widths that MAP-NN's authors scale to 1


@dataclass(frozen=True)
class BaselineConfig(Config):
    recipe: str = RECIPE
    wavelet: bool | str = False
    kept_checkpoints: int = stored_if_changed(0)  # above 0 the model is the last weights; see `Recipe`


@dataclass(frozen=True)
class WassersteinConfig(BaselineConfig):
    critic_steps: int = 4  # for each of the generator's, and each on patches of its own
    penalty_weight: float = 10.0
    window_hu: float = stored_if_changed(ABDOMEN_WINDOW_HU)  # what 1 is to the losses


@dataclass(frozen=True)
class WganVggConfig(WassersteinConfig):
    penalty_weight: float = 1.0  # as in its authors' code; the paper says 10
    perceptual_weight: float = 0.1


@dataclass(frozen=True)
class MapNnConfig(WassersteinConfig):
    modules: int = 5
    error_weight: float = 50.0
    edge_weight: float = 50.0


# At the standard budget, and what the quick one changes to finish in a quarter of an hour on two cores.
_PRESETS: dict[str, tuple[BaselineConfig, dict[str, Any]]] = {
    RED_CNN: (
        BaselineConfig(RED_CNN, patch=64, batch=8, learning_rate=4e-4),
        {"width": 16, "patch": 48, "batch": 4, "steps": 1000},
    ),
    WGAN_VGG: (
        WganVggConfig(WGAN_VGG, patch=80, batch=4, learning_rate=1e-4),
        {"width": 32, "patch": 48, "batch": 2, "steps": 1000, "learning_rate": 2e-4},
    ),
    MAP_NN: (MapNnConfig(MAP_NN, patch=64, batch=4, learning_rate=8e-4), {"width": 32, "patch": 32, "steps": 2000}),
    AD_NET: (BaselineConfig(AD_NET, patch=50, batch=16, learning_rate=1e-3), {"width": 16, "patch": 32, "steps": 1000}),
    CTFORMER: (
        BaselineConfig(CTFORMER, patch=CTFORMER_PATCH, batch=4, learning_rate=1e-3),
        {"width": 16, "steps": 1500},
    ),
}
KINDS = {method: type(config) for method, (config, _) in _PRESETS.items()}
SMOKE_BUDGET, PAPER_BUDGET = {"width": 8, "batch": 2, "steps": 40}, {"batch": 32, "kept_checkpoints": KEPT_CHECKPOINTS}
PAPER_PATCH_COUNT = 1_600_000  # that each generator trains on at the paper budget


def preset(
    method: str,
    budget: str = "standard",
    *,
    experiment: Experiment = CARDIAC,
    slices: int = 1,
    seed: int = 0,
    sizes: Mapping[str, Any] | None = None,
) -> BaselineConfig:
    """`sizes` replaces the budget's width, patch or batch before other settings are derived from them."""
    config, quick = _PRESETS[method]
    changes = {"smoke": quick | SMOKE_BUDGET, "quick": quick, "paper": PAPER_BUDGET}.get(budget, {})
    config = replace(config, seed=seed, **{**changes, **(sizes or {})})
    if isinstance(config, WassersteinConfig) and experiment == CHEST:
        config = replace(config, window_hu=CHEST_WINDOW_HU)
    return replace(config, steps=PAPER_PATCH_COUNT // config.batch) if budget == "paper" else config
