"""Resuming a run that an earlier release began, with that release's settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from adain_cyclegan.config import PAPER_WIDTH
from ldct import recipes
from ldct.baselines import config as baselines
from ldct.recipes import Config, GuslConfig
from ldct_core.progress import say
from ldct_core.runs import recorded_settings, settings_of

CHOSEN_SETTINGS = ("method", "recipe", "features", "width", "rows", "seed")  # the others follow from these
STANDARD_STEPS = (2000, 4000)  # of the standard budget in every earlier release


def _get_choices(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return what the command line chose: method, recipe, seed, and the sizes that identify the budget."""
    choices = {name: settings.get(name) for name in CHOSEN_SETTINGS}
    if settings.get("method") in baselines.BASELINES:
        del choices["recipe"]
    # The width tells the budget, except that the two largest differ in their steps alone.
    return choices | {"is_standard": settings.get("width") == PAPER_WIDTH and settings["steps"] in STANDARD_STEPS}


def as_begun(config: Config, folder: Path) -> Config:
    """`config`, unless an earlier version began this same run in `folder`: it then goes on with its own settings."""
    expected, found = settings_of(config), recorded_settings(folder)
    if expected.get("recipe") == baselines.RECIPE:
        is_earlier = found.get("recipe") != baselines.RECIPE
    else:
        is_earlier = bool(expected.keys() - {"level"} - found.keys())
    if not is_earlier or _get_choices(found) != _get_choices(expected):
        return config
    say(f"{folder}: an earlier version began this run, and its recipe is kept. For today's, choose another output.")
    stored = {key: value for key, value in found.items() if key not in ("data", "replicas")}
    return (recipes.stored_gusl_config if isinstance(config, GuslConfig) else recipes.stored_network_config)(stored)
