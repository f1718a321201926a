"""The contract of every denoiser, and the guards that they share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from ldct_core import guards
from ldct_core.axes import find_slice_axis
from ldct_core.errors import DamagedModel, InputError
from ldct_core.hu import Array, check_dimensions, check_hu, check_shape, tame
from ldct_core.noise import SliceNoise, measure_noise
from ldct_core.parallel import threaded_map
from ldct_core.resampling import resized, shrunk_shape
from ldct_core.slices import Slices, lazily, thin
from ldct_core.stack import Added, Alone, Look, Neighbours, Stack

MAX_STRENGTH = 2.0
NOISE_RANGE_HU = (0.5, 2000.0)
TOO_FAINT, TOO_BUSY = "its noise is too faint for this model", "too little of it is flat to tell noise from anatomy"


def check_settings(strength: float, noise_hu: float | None) -> None:
    if noise_hu is not None and not NOISE_RANGE_HU[0] <= noise_hu <= NOISE_RANGE_HU[1]:
        raise InputError(f"the noise must be between {NOISE_RANGE_HU[0]} and {NOISE_RANGE_HU[1]:g} HU, not {noise_hu}")
    if not 0 <= strength <= MAX_STRENGTH:
        raise InputError(f"strength must be between 0 and {MAX_STRENGTH:g}, not {strength}")


def describe_training(low: Slices, full: Slices) -> dict[str, Any]:
    """What a model file says of its data: counts and noise, nothing that names a patient."""
    lows, fulls = (list(threaded_map(lambda hu: measure_noise(tame(hu)), thin(pool, 200))) for pool in (low, full))
    low_hu, full_hu = ([noise.level_hu for noise in pool] for pool in (lows, fulls))
    return {
        "low_slices": len(low),
        "full_slices": len(full),
        "low_noise_hu": round(float(np.median(low_hu)), 3),
        "full_noise_hu": round(float(np.median(full_hu)), 3),
        "quietest_noise_hu": round(float(np.percentile(low_hu, 5)), 3),
        "grain": round(float(np.median([noise.grain for noise in lows])), 3),
    }


def noise_ratio(summary: dict[str, Any], least: float) -> float:
    """The low dose's noise over the full dose's, from `describe_training`. Under `least`, training would do harm."""
    low_hu, full_hu = summary["low_noise_hu"], summary["full_noise_hu"]
    if low_hu < least * full_hu:
        raise InputError(
            f"the low-dose images ({low_hu:.1f} HU of noise) are not noisier than the full-dose ones "
            f"({full_hu:.1f} HU); are the two swapped, or reconstructed with different kernels?"
        )
    return low_hu / full_hu


class Plan(NamedTuple):
    """What a denoiser makes of one slice, before it runs."""

    noise: SliceNoise
    share: float  # of what the method removes
    left_alone: str = ""  # why that is 0


class Remover(Protocol):
    def __call__(self, number: int, added: Added | None = None) -> Array: ...


class Denoiser(ABC):
    """HU in, HU out. A method supplies `restore`; `training` is its `describe_training`."""

    training: dict[str, Any]
    has_own_threads = False
    # Whether `restore` works in units of `noise_hu`. It then also serves noise that is fainter or coarser than it was
    # trained on, within `guards.limit`. The papers' methods do not, and run as they are.
    follows_noise = False
    has_safeguards = True  # see `without_safeguards`

    @property
    def summary(self) -> str:
        """A few words that tell it from other models."""
        return type(self).__name__

    def __repr__(self) -> str:
        return f"<ldct model: {self.summary}>"

    @property
    def usual_gathering(self) -> float:
        """See `guards.gathering`."""
        return 1.0

    @property
    def reach(self) -> int:
        """How many slices to either side `from_neighbours` reads."""
        return 0

    def without_safeguards(self) -> Self:
        """Return a copy that applies the method alone to every pixel but padding, as a paper's row of a table does."""
        bare = copy(self)
        bare.has_safeguards = False
        return bare

    def from_neighbours(self, own: Alone, neighbours: Neighbours) -> Array:
        """What more to remove from a slice, given those around it in a volume."""
        return np.zeros_like(own.removed)

    @abstractmethod
    def restore(self, hu: Array, noise_hu: float) -> Array:
        """The method itself, on one float32 slice of any size that is free of padding and metal."""

    def denoise(
        self, hu: ArrayLike, strength: float = 1.0, *, noise_hu: float | None = None, slice_axis: int | None = None
    ) -> Array:
        """Denoise a slice or a stack of slices in HU. Returns float32 of the same shape.

        A model that uses neighbouring slices takes a stack in its order, and mixes only slices that are alike.

        `strength` scales the removed noise; 0 returns the input. `noise_hu` is the noise's standard deviation, and
        `slice_axis` the axis along which a stack's slices follow each other; by default the pixels tell both.
        """
        check_settings(strength, noise_hu)
        images = np.asarray(hu)
        if images.dtype.kind not in "iuf":
            raise InputError(f"the image: expected real numbers in HU, found {images.dtype}")
        check_dimensions(images.shape, "the image")
        check_hu(images, "the image")
        axis = 0 if images.ndim == 2 else find_slice_axis(images, "the image", slice_axis, "slice_axis=")
        check_shape(np.moveaxis(images, axis, 0).shape, "the image")
        stack, restored = images[None] if images.ndim == 2 else images, np.array(images, np.float32, order="C")
        given, results = np.moveaxis(stack, axis, 0), np.moveaxis(restored.reshape(stack.shape), axis, 0)
        removed = self.remover(lazily(lambda at: np.asarray(given[at], np.float32), len(given)), strength, noise_hu)

        def subtract(number: int) -> None:
            results[number] -= removed(number)

        list((map if len(given) == 1 else self.map)(subtract, range(len(given))))
        return restored

    def map[Item, Result](self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Do work that calls this denoiser on many items, in the way that fills the cores."""
        return map(work, items) if self.has_own_threads else threaded_map(work, items)

    def plan(self, tamed: Array, strength: float = 1.0, noise_hu: float | None = None) -> Plan:
        """A given `noise_hu` is believed, however faint it is and however busy the slice."""
        noise = measure_noise(tamed)
        if strength == 0:
            return Plan(noise, 0, "the strength is 0")
        if noise_hu is not None:
            return Plan(replace(noise, level_hu=float(noise_hu)), strength)
        if not self.has_safeguards:
            return Plan(noise, strength)
        for_noise = guards.share_for_noise(noise.level_hu, self.training["quietest_noise_hu"], self.follows_noise)
        for_clutter = guards.share_for_clutter(noise.clutter, tamed)
        if for_noise * for_clutter < guards.LEAST_SHARE:
            return Plan(noise, 0, TOO_FAINT if for_noise < 0.5 else TOO_BUSY)
        return Plan(noise, strength * for_noise * for_clutter)

    def alone(self, look: Look, strength: float = 1.0, noise_hu: float | None = None) -> Alone:
        """Noise that is coarser than in training is found in a shrunken copy. Only that noise is enlarged again."""
        tamed = look.tamed
        noise, share, _ = self.plan(tamed, strength, noise_hu)
        if share == 0:
            return Alone(look, np.zeros_like(tamed), noise.level_hu, share, 1)
        is_guarded = self.follows_noise and self.has_safeguards
        shrink = max(noise.grain / self.training.get("grain", 1), 1) if is_guarded else 1
        seen = resized(tamed, shrunk_shape(tamed.shape, shrink))
        removed = seen - self.restore(seen, noise.level_hu)
        if not np.isfinite(removed).all():
            raise DamagedModel("the model gave values that are not finite: it is damaged, or its training diverged")
        if is_guarded:
            guards.limit(removed, seen, noise, self.usual_gathering)
        return Alone(look, resized(removed, tamed.shape), noise.level_hu, share, shrink)

    def remover(self, slices: Slices, strength: float = 1.0, noise_hu: float | None = None) -> Remover:
        """Gives what to subtract from any of a stack's checked slices, and is fastest if they are asked for in order.

        That is exactly 0 in padding, in metal, and in a slice that is left alone.
        """
        stack = Stack(slices, lambda look: self.alone(look, strength, noise_hu), self.reach)

        def removed(number: int, added: Added | None = None) -> Array:
            own, neighbours = stack.with_neighbours(number, added)
            near = max((kin.near for _, kin in neighbours.values()), default=0)
            total = own.removed + near * self.from_neighbours(own, neighbours) if near else own.removed.copy()
            if self.has_safeguards:
                guards.spare(total, own.look.tamed, own.look.padding)
            total[own.look.padding] = 0
            return total * np.float32(own.share)

        return removed
