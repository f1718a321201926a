"""What is trained, how wide and how long, and the paper's settings (Sec. IV-B and IV-C)."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from ldct_core.runs import stored_if_changed

METHODS = ("proposed", "wavcyclegan", "cyclegan", "supervised")
PAPER_WIDTH = 64
WAVELET, LEVEL = "db3", 6
PAPER_WARMUP_STEPS = 1000  # at the paper's width; without them the generator learns to invert the image
KEPT_CHECKPOINTS = 4  # whose scores give the spread of the last weights


@dataclass(frozen=True)
class Config:
    """What every recipe has. The defaults are those of the paper's cardiac experiment."""

    method: str = "proposed"
    recipe: str = "paper"
    width: int = PAPER_WIDTH  # channels of the U-Net's first layer; the other networks are in proportion
    patch: int = 128
    batch: int = 1  # on each replica
    steps: int = 4000
    wavelet: bool | str = True  # True is WAVELET, and a name any other of PyWavelets'
    cycle_weight: float = 10.0
    identity_weight: float = 5.0
    learning_rate: float = 2e-4
    seed: int = 0
    level: int = stored_if_changed(LEVEL)  # of the wavelet transform


@dataclass(frozen=True)
class PaperConfig(Config):
    """Adds what the paper leaves open."""

    output_scale: float = 0.4  # the factor on the generator's last layer, in noises of the low-dose training set
    discriminator_gain: float = 8.0  # on its input; like the loss weights, it is in the paper's unit of 1,024 HU
    in_body: float = 0.9  # the share of patches that is centred on tissue; the others lie anywhere
    window: int | None = None  # of AdaIN's statistics at inference, in pixels; None is the whole slice, as in Eq. 5
    last_weights: bool = False  # otherwise their running average, as it stands at the last step
    warmup_steps: int | None = stored_if_changed(None)  # over which the learning rate rises linearly
    kept_checkpoints: int = stored_if_changed(0)  # with `last_weights`; see `Recipe`


@dataclass(frozen=True)
class Experiment:
    """The settings of one of the paper's two experiments."""

    cycle_weight: float
    identity_weight: float
    learning_rate: float
    epochs: int

    def steps(self, slices: int, batch: int) -> int:
        """An epoch is one patch from each of the low-dose pool's slices."""
        return max(1, self.epochs * slices // batch)


CHEST = Experiment(0.5, 0.1, 2e-3, epochs=50)
CARDIAC = Experiment(10.0, 5.0, 2e-4, epochs=80)

_BUDGETS = {
    "smoke": Config(width=8, patch=32, steps=40),
    "quick": Config(width=16, patch=64, steps=1000),
    "standard": Config(),
    "paper": Config(),
}
NARROW_BUDGETS = ("smoke", "quick")


def experiment_for(anatomy: str) -> Experiment:
    """The paper has no abdomens. Their dose and noise are nearer its cardiac scans' than its chests'."""
    return CHEST if anatomy == "chest" else CARDIAC


def sized(method: str, budget: str, seed: int) -> Config:
    """A method's networks and patches at a budget, which all recipes share."""
    config = replace(_BUDGETS[budget], method=method, seed=seed)
    if method == "cyclegan":  # Sec. IV-C. It never downsamples, so below the paper's budget it gets fewer pixels
        config = replace(config, wavelet=False, patch=56, batch=10 if budget == "paper" else 2, steps=config.steps // 2)
        config = replace(config, width=config.width // 2, patch=32, batch=1) if budget in NARROW_BUDGETS else config
    return config


def preset(
    method: str = "proposed",
    budget: str = "standard",
    *,
    experiment: Experiment = CARDIAC,
    slices: int = 1,
    seed: int = 0,
    sizes: Mapping[str, Any] | None = None,
) -> PaperConfig:
    """`slices` is the size of the low-dose pool, which turns the paper's epochs into steps.

    `sizes` replaces the budget's width, patch or batch before other settings are derived from them.
    """
    config = replace(
        PaperConfig(**asdict(sized(method, budget, seed))),
        cycle_weight=experiment.cycle_weight,
        identity_weight=experiment.identity_weight,
        learning_rate=experiment.learning_rate,
        kept_checkpoints=KEPT_CHECKPOINTS,
    )
    config = replace(_quick(config, experiment) if budget == "quick" else config, **(sizes or {}))
    # Adam's first steps move every weight by the learning rate, so a layer's output moves with its parameter count.
    config = replace(config, warmup_steps=round(PAPER_WARMUP_STEPS * min(config.width / PAPER_WIDTH, 1) ** 2))
    if budget == "paper":
        steps = experiment.steps(slices, config.batch)
        return replace(config, steps=steps, in_body=0.0, last_weights=True)
    # A quiet slice's variance is its anatomy's, while a short run has learned from patches where it is the noise's.
    within_patch = 2 ** int(math.log2(config.patch))
    return config if experiment == CHEST else replace(config, window=within_patch)


def _quick(config: PaperConfig, experiment: Experiment) -> PaperConfig:
    """About the same pixels a step, cut into more patches where one is too little to learn from in so few steps."""
    if config.method == "cyclegan":  # in the image domain, one patch's batch statistics cannot stand for a slice's
        return replace(config, patch=16, batch=6, steps=400 if experiment == CHEST else 600)
    if experiment == CHEST:
        return replace(config, steps=800)
    if config.method == "supervised":
        return replace(config, patch=40, batch=3)
    # A quarter dose's noise is faint beside the anatomy. The discriminators notice it sooner if they amplify it, and
    # if each step averages over many patches.
    return replace(config, patch=16, batch=16, discriminator_gain=72.0)
