"""A stack's slices, each denoised once on its own and then handed on with those that may help it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from ldct_core.hu import Array, padding_mask, tame
from ldct_core.kinship import Kinship, Sketch, kinship
from ldct_core.resampling import resized, shrunk_shape
from ldct_core.slices import Slices
from ldct_core.window import Window

SAME_NOISE = 0.85  # a slice whose noise correlates by more is as good as a copy, and adds nothing
FEWEST_NEIGHBOURS = 2  # even the end of a volume has as many; one alone is more likely alike by chance


class Look(NamedTuple):
    """A slice as a model should see it."""

    tamed: Array
    padding: Array
    sketch: Sketch

    @classmethod
    def at(cls, hu: Array) -> Self:
        padding = padding_mask(hu)
        tamed = tame(hu, padding)
        return cls(tamed, padding, Sketch.of(tamed))


@dataclass(frozen=True)
class Alone:
    """What a method makes of one slice without its neighbours."""

    look: Look
    removed: Array
    noise_hu: float
    share: float  # of `removed` that is to be taken away
    shrink: float  # how much coarser its noise is than the method knows
    _parts: dict[int, tuple[Array, Array]] = field(default_factory=dict)

    def parts(self, shrink: int) -> tuple[Array, Array]:
        """The estimate and the removed noise, on a grid that is this many times coarser."""
        if shrink not in self._parts:
            shape = shrunk_shape(self.removed.shape, shrink)
            self._parts[shrink] = resized(self.look.tamed - self.removed, shape), resized(self.removed, shape)
        return self._parts[shrink]


Neighbours = dict[int, tuple[Alone, Kinship]]  # by their offset in the stack
Added = Mapping[int, Array]  # HU to add first to a slice and to those around it, by offset, to see what becomes of them


def _helpful(kin: Mapping[int, Kinship]) -> set[int]:
    """The offsets of the slices that may be mixed with the one at 0."""
    alike = {offset for offset, one in kin.items() if one.likeness and one.shared < SAME_NOISE}
    return alike if len(alike) >= FEWEST_NEIGHBOURS and any(kin[offset].near for offset in alike) else set()


def is_within_volume(slices: Slices, number: int) -> bool:
    """Whether a `Stack` would mix this slice with those on both sides of it."""
    if not 0 < number < len(slices) - 1:
        return False
    before, own, after = (Look.at(slices[at]).sketch for at in range(number - 1, number + 2))
    return bool(_helpful({-1: kinship(own, before), 1: kinship(own, after)}))


class Stack:
    def __init__(self, slices: Slices, alone: Callable[[Look], Alone], reach: int) -> None:
        self._slices, self._alone = slices, alone
        self._looks = looks = Window(lambda number: Look.at(slices[number]), len(slices), reach)
        self._made = Window(lambda number: alone(looks[number]), len(slices), reach)

    def with_neighbours(self, number: int, added: Added | None = None) -> tuple[Alone, Neighbours]:
        """Slices that are unlike this one, or that the method leaves alone, are no neighbours."""
        looks = {0: self._looks[number]} | self._looks.around(number)
        changed = {at: Look.at(self._slices[number + at] + hu) for at, hu in (added or {}).items() if at in looks}
        kin = {offset: kinship(looks[0].sketch, look.sketch) for offset, look in looks.items() if offset}
        wanted = {0, *_helpful(kin)}
        made = self._made.around(number, wanted - changed.keys())
        made |= {offset: self._alone(changed[offset]) for offset in wanted & changed.keys()}
        own = made.pop(0)
        return own, {offset: (one, kin[offset]) for offset, one in made.items() if one.share and own.share}
