"""`--set name=value`: changes to the configurations that a run trains."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, Self

import pywt

from adain_cyclegan.config import WAVELET
from gusl.config import Config as GuslConfig
from ldct import recipes
from ldct.baselines.config import BASELINES, CTFORMER, CTFORMER_PATCH, RED_CNN, WGAN_VGG
from ldct.recipes import Config
from ldct_core.errors import InputError

# What names the method, and the seed, have options of their own.
FIXED = {"method": "the method's name", "recipe": "--recipe", "features": "--recipe", "seed": "--seed"}
UNPAIRED_ONLY = {"cycle_weight", "identity_weight", "transplant_weight", "discriminator_gain"}
UNGUIDED_ONLY = {"centroids", "most_selected"}
# These change how wide and how long, as a budget does, and leave the method what it is.
SIZES = {"width", "patch", "batch", "steps", "rows", "trees", "fit_views", "runs"}
BASE_SIZES = ("width", "patch", "batch")  # from which presets derive other settings
GUSL_VARIANTS = {"paper-gusl": "paper", "guided-gusl": "guided"}  # the names of GUSL's two rows, and their features
RANGES: dict[str, tuple[float, float]] = {
    "width": (1, 256), "patch": (16, 512), "batch": (1, 4096), "level": (1, 12), "in_body": (0, 1),
    "learning_rate": (1e-12, 1), "output_scale": (1e-6, 1e3), "modules": (1, 32), "critic_steps": (1, 32),
    "depth": (1, 4), "path_depth": (1, 12), "bins": (2, 65_536), "orientations": (1, 4), "rows": (1000, 10**9),
    "scales": (1, 4), "objects": (0, 0.05), "lesion_sigma": (0, 64), "runs": (0, 10**4), "ceiling_hu": (0, 10**5),
    "warmup_steps": (0, 10**9), "window_hu": (1, 10**5),
}  # fmt: skip
YES, NO = ("true", "yes", "on", "1"), ("false", "no", "off", "0", "none")
WINDOWS = [2**power for power in range(3, 10)]
SMALLEST_PATCHES = {RED_CNN: 21, WGAN_VGG: 29}  # that their unpadded convolutions leave a pixel of


class Change(NamedTuple):
    method: str  # or a key of GUSL_VARIANTS, or "" for each that has the setting
    name: str
    text: str

    def is_for(self, config: Config) -> bool:
        """Choosing another wavelet gives none to a method without one, unless it names that method."""
        if self.method in GUSL_VARIANTS:
            is_variant = isinstance(config, GuslConfig) and config.features == GUSL_VARIANTS[self.method]
            return is_variant and self.name in settable(config)
        if self.method or self.name not in settable(config):
            return self.method == recipes.method_of(config) and self.name in settable(config)
        chooses = self.name == "level" or (self.name == "wavelet" and self.text.lower() not in YES + NO)
        return not chooses or bool(settable(config)["wavelet"])


def settable(config: Config) -> dict[str, Any]:
    """The settings that this configuration's training reads, with their values."""
    if isinstance(config, GuslConfig):
        unread = UNGUIDED_ONLY if config.features == "guided" else set()
    else:
        unread = UNPAIRED_ONLY if recipes.needs_pairs(config.method) else set()
        unread = unread | {"kept_checkpoints"} | ({"window"} if config.method != "proposed" else set())
    return {name: value for name, value in asdict(config).items() if name not in {*FIXED, *unread}}


def _number(name: str, text: str, whole: bool) -> float:
    lowest, highest = RANGES.get(name, (1, 10**9) if whole else (0, 10**9))
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not lowest <= value <= highest or (whole and value % 1):
        raise ValueError(f"a {'whole ' * whole}number from {lowest:g} to {highest:g}")
    return int(value) if whole else value


def _value(name: str, text: str, before: Any) -> Any:
    """ValueError says what was expected."""
    word = text.lower()
    if name == "wavelet" and word not in YES + NO:
        if word not in pywt.wavelist(kind="discrete"):
            raise ValueError("true, false, or one of PyWavelets' discrete wavelets, such as haar, db3 or sym4")
        return word == WAVELET or word
    if name == "wavelet" or isinstance(before, bool):
        if word not in YES + NO:
            raise ValueError("true or false")
        return word in YES
    if name == "window":
        if word not in (*NO, *map(str, WINDOWS)):
            raise ValueError(f"none, or one of {', '.join(map(str, WINDOWS))}")
        return None if word in NO else int(word)
    if isinstance(before, tuple):
        return tuple(_number(name, part, whole=True) for part in text.strip("()[]").replace(",", " ").split() or [""])
    return _number(name, text, whole=not isinstance(before, float))


def _conflict(config: Config) -> str:
    """What the method cannot work with, although each value is in its range."""
    if isinstance(config, GuslConfig):
        if config.scales[-1] != 1 or any(a - b not in (0, 1) for a, b in zip(config.scales, config.scales[1:])):
            return "scales must fall to 1 in steps of 0 or 1"
        if len(config.trees) == len(config.scales):
            return ""
        return (
            f"trees needs a number for each of the {len(config.scales)} scales of {config.features}-gusl; "
            f"{' or '.join(f'{name}.trees=...' for name in GUSL_VARIANTS)} sets it for one GUSL alone"
        )
    if config.method == CTFORMER:
        return f"the patch must be {CTFORMER_PATCH}" * (config.patch != CTFORMER_PATCH)
    if config.method in ("cyclegan", *BASELINES):
        smallest = SMALLEST_PATCHES.get(config.method, 0)
        return f"the patch must be at least {smallest}" * (config.patch < smallest)
    return "the patch must be a multiple of 8" * bool(config.patch % 8)


def _parse_method(text: str) -> str:
    """Return a method's name or a key of GUSL_VARIANTS, whose two words may come in either order."""
    words = sorted(re.findall(r"[a-z]+", text.lower()))
    return next((name for name in GUSL_VARIANTS if sorted(name.split("-")) == words), "") or recipes.method_named(text)


def as_text(value: Any) -> str:
    if isinstance(value, tuple | list):
        return ",".join(map(str, value))
    return f"{value:.12g}" if isinstance(value, float) else str(value).lower()


def worded(values: Mapping[str, Any], between: str = ", ") -> str:
    return between.join(f"{name}={as_text(value)}" for name, value in values.items())


@dataclass(frozen=True)
class Settings:
    changes: tuple[Change, ...] = ()

    @classmethod
    def parse(cls, texts: Iterable[str]) -> Self:
        """Each text holds one or more of `name=value` or `method.name=value`."""
        changes = []
        for part in (part for text in texts for part in re.split(r"[\s,;]+(?=[\w.-]+\s*=)", text.strip())):
            key, equals, text = (piece.strip() for piece in part.partition("="))
            if not (key and equals and text):
                raise InputError(f"--set: expected name=value, such as cycle_weight=5, not {part!r}")
            method, _, name = key.rpartition(".")
            changes.append(Change(method and _parse_method(method), name.lower().replace("-", "_"), text))
        return cls(tuple(changes))

    def for_method(self, method: str) -> Self:
        """In a run that trains no other."""
        return type(self)(tuple(change._replace(method=change.method or method) for change in self.changes))

    def of(self, config: Config) -> dict[str, Any]:
        """The new values for this configuration. One that names its method outweighs one that does not."""
        own, values = settable(config), {}
        for change in sorted(self.changes, key=lambda change: (change.method in GUSL_VARIANTS, bool(change.method))):
            if change.is_for(config):
                try:
                    values[change.name] = _value(change.name, change.text, own[change.name])
                except ValueError as expected:
                    raise InputError(f"--set {change.name}: expected {expected}, not {change.text!r}") from None
        return values

    def derive(self, create_preset: Callable[..., Config]) -> Config:
        """Return `create_preset(sizes=...)` with the changed BASE_SIZES, so that derived settings follow those."""
        values = self.of(create_preset())
        return create_preset(sizes={name: values[name] for name in BASE_SIZES if name in values})

    def applied[Own: Config](self, config: Own) -> Own:
        changed = replace(config, **(values := self.of(config)))
        if values and (conflict := _conflict(changed)):
            raise InputError(f"--set: for {recipes.typed_name(recipes.method_of(config))}, {conflict}")
        return changed

    def checked(self, configs: Sequence[Config]) -> dict[str, Any]:
        """Every change, by its name as given. Each must be meant for some of these, and not for both papers at once."""
        values = {}
        for change in self.changes:
            if change.name in FIXED:
                raise InputError(f"--set {change.name}: this is chosen with {FIXED[change.name]}")
            meant = [config for config in configs if type(self)((change,)).of(config)]
            if not meant:
                known = sorted({name for config in configs for name in settable(config)})
                key = f"{change.method and recipes.typed_name(change.method)}.{change.name}".lstrip(".")
                raise InputError(
                    f"--set {key}: nothing trained here has it. The settings are: {', '.join(known) or 'none'}"
                )
            if len({isinstance(config, GuslConfig) for config in meant}) > 1:
                raise InputError(
                    f"--set {change.name}: GUSL and the networks both have it; say which, as gusl.{change.name}"
                )
            key = ".".join(filter(None, (change.method and recipes.typed_name(change.method), change.name)))
            values[key] = type(self)((change,)).of(meant[0])[change.name]
        for config in configs:
            self.applied(config)
        return values
