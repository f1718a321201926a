"""The one place where a recipe is chosen: from a name to a configuration, and from that to objects.

Keras and XGBoost are imported only by the functions that need them.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from adain_cyclegan import config as paper_networks
from adain_cyclegan.config import CARDIAC, Experiment
from adain_cyclegan.stable import config as stable_networks
from gusl import config as paper_gusl
from gusl.guided import config as guided_gusl
from ldct.baselines import config as baselines
from ldct.first_paper.config import FirstPaperConfig
from ldct.migrations import SCALED_BASELINE_RECIPE
from ldct_core.errors import InputError

if TYPE_CHECKING:
    from adain_cyclegan.recipe import Noise, Recipe
    from gusl.guided.neighbour_training import Run
    from gusl.model import GUSL
    from gusl.recipe import Recipe as GuslRecipe
    from ldct.baselines.imagenet import Vgg

NetworkConfig = paper_networks.Config
GuslConfig = paper_gusl.Config
Config = GuslConfig | NetworkConfig
GUSL_METHOD = "gusl"
RECIPES = ("paper", "stable")
NETWORK_PRESETS = {"paper": paper_networks.preset, "stable": stable_networks.preset}
GUSL_PRESETS = {"paper": paper_gusl.preset, "stable": guided_gusl.preset}
METHODS = (GUSL_METHOD, *paper_networks.METHODS, *baselines.BASELINES)


def method_named(name: str) -> str:
    """In any letter case, and with hyphens as the papers have them. `adain` is that paper's proposed method."""
    plain = {method.replace("_", ""): method for method in METHODS} | {"adain": "proposed"}
    if method := plain.get(name.strip().lower().replace("-", "").replace("_", "")):
        return method
    raise InputError(f"there is no method {name!r}; choose from {', '.join(map(typed_name, METHODS))}")


def typed_name(method: str) -> str:
    return "adain" if method == "proposed" else method.replace("_", "-")


def method_of(config: Config) -> str:
    return GUSL_METHOD if isinstance(config, GuslConfig) else config.method


def needs_pairs(method: str) -> bool:
    return method in (GUSL_METHOD, "supervised", *baselines.BASELINES)


def preset(
    method: str,
    recipe: str,
    budget: str,
    seed: int = 0,
    experiment: Experiment = CARDIAC,
    slices: int = 1,
    sizes: Mapping[str, Any] | None = None,
) -> Config:
    """`slices` is the size of the low-dose pool. The baselines have one recipe.

    `sizes` replaces a network's width, patch or batch, and the settings that derive from those follow.
    """
    if method == GUSL_METHOD:
        return GUSL_PRESETS[recipe](budget, seed)
    make = baselines.preset if method in baselines.BASELINES else NETWORK_PRESETS[recipe]
    return make(method, budget, experiment=experiment, slices=slices, seed=seed, sizes=sizes)


def stored_network_config(stored: Mapping[str, Any]) -> NetworkConfig:
    if stored["recipe"] in (baselines.RECIPE, SCALED_BASELINE_RECIPE):
        return baselines.KINDS[stored["method"]](**stored)
    if stored["recipe"] == "paper" and "output_scale" not in stored:
        return FirstPaperConfig(**stored)
    if "heavy_strength" in stored:
        return stable_networks.MixedConfig(**stored)
    return {"paper": paper_networks.PaperConfig, "stable": stable_networks.StableConfig}[stored["recipe"]](**stored)


def stored_gusl_config(stored: Mapping[str, Any]) -> GuslConfig:
    kinds = {"path_depth": paper_gusl.PaperConfig, "lesion_sigma": guided_gusl.GuidedConfig}
    earlier = guided_gusl.BareGuidedConfig if stored["features"] == "guided" else GuslConfig
    kind = next((kind for key, kind in kinds.items() if key in stored), earlier)
    return kind(**{**stored, "scales": tuple(stored["scales"]), "trees": tuple(stored["trees"])})


def _create_baseline_recipe(config: NetworkConfig, noise: Noise, vgg: Vgg | None) -> Recipe:
    from ldct.baselines import ad_net, ctformer, map_nn, red_cnn, wgan_vgg
    from ldct.migrations.scaled_baselines import create_scaled_recipe

    recipe_class: Any = {
        baselines.RED_CNN: red_cnn.RedCNNRecipe,
        baselines.WGAN_VGG: wgan_vgg.WganVggRecipe,
        baselines.MAP_NN: map_nn.MapNnRecipe,
        baselines.AD_NET: ad_net.AdNetRecipe,
        baselines.CTFORMER: ctformer.CTformerRecipe,
    }[config.method]
    arguments = (config, noise, vgg) if config.method == baselines.WGAN_VGG else (config, noise)
    if config.recipe == baselines.RECIPE:
        return recipe_class(*arguments)
    return create_scaled_recipe(recipe_class, *arguments)


def network_recipe(config: NetworkConfig, noise: Noise, vgg: Vgg | None = None) -> Recipe:
    from adain_cyclegan.recipe import PaperRecipe
    from adain_cyclegan.stable.recipe import MixedRecipe, StableRecipe
    from ldct.first_paper.networks import FirstPaperRecipe

    if isinstance(config, paper_networks.PaperConfig):
        return PaperRecipe(config, noise)
    if isinstance(config, FirstPaperConfig):
        return FirstPaperRecipe(config, noise)
    if config.method in baselines.BASELINES:
        return _create_baseline_recipe(config, noise, vgg)
    if isinstance(config, stable_networks.MixedConfig):
        return MixedRecipe(config, noise)
    if isinstance(config, stable_networks.StableConfig):
        return StableRecipe(config, noise)
    raise TypeError(f"{type(config).__name__} is not the configuration of a recipe")


def gusl_model(config: GuslConfig) -> type[GUSL]:
    from gusl.guided.model import GuidedGUSL
    from gusl.model import GUSL

    return {"paper": GUSL, "guided": GuidedGUSL}[config.features]


def gusl_recipe(config: GuslConfig, runs: Sequence[Run] = ()) -> GuslRecipe:
    from gusl.guided.recipe import GuidedRecipe
    from gusl.recipe import PaperRecipe
    from ldct.first_paper.gusl import FirstPaperRecipe

    if isinstance(config, paper_gusl.PaperConfig):
        return PaperRecipe(config)
    return FirstPaperRecipe(config) if config.features == "paper" else GuidedRecipe(config, runs)
