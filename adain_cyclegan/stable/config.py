"""The stable recipe's settings, which are the same for every anatomy."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from adain_cyclegan.config import CARDIAC, Config, Experiment, sized

SUPERVISED_BATCH = 4


@dataclass(frozen=True)
class StableConfig(Config):
    recipe: str = "stable"
    transplant_weight: float = 50.0


@dataclass(frozen=True)
class MixedConfig(StableConfig):
    """For a model that meets every dose. It learns one ratio of the two doses' noise, that of a quarter dose."""

    # Factors on what it removes, which leave a full dose's noise: in real quarter doses, and in a tenth of a dose.
    light_strength: float = 1.05
    heavy_strength: float = 1.5


def preset(
    method: str = "proposed",
    budget: str = "standard",
    *,
    experiment: Experiment = CARDIAC,
    slices: int = 1,
    seed: int = 0,
    sizes: Mapping[str, Any] | None = None,
) -> StableConfig:
    """Of the paper's `experiment` it takes only the epochs, which `slices` turns into steps at the paper's budget.

    `sizes` replaces the budget's width, patch or batch before the steps are derived from them.
    """
    config = replace(StableConfig(**asdict(sized(method, budget, seed))), recipe="stable", learning_rate=6e-4)
    if method == "supervised":
        config = replace(config, batch=SUPERVISED_BATCH, learning_rate=1e-3, transplant_weight=0.0)
    config = replace(config, **(sizes or {}))
    return replace(config, steps=experiment.steps(slices, config.batch)) if budget == "paper" else config
