"""Choosing among the series in a folder."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from data_prep.inventory import Inventory
from data_prep.privacy import safe_description, safe_kernel
from data_prep.series import Series, Verdict
from ldct_core.errors import InputError

ANY_KERNEL = "any"
MOST_LISTED = 12
CHOOSE_RECONSTRUCTION = (
    "Choose with --kernel and --thickness (KERNEL= and THICKNESS= for make); --kernel any mixes them"
)


@dataclass(frozen=True)
class Choice:
    """What settles which series are meant. Text matches in any letter case."""

    kernel: str = ""
    thickness_mm: float | None = None
    series: Sequence[str] = ()  # numbers of series, or parts of their description, folder or "phase N"

    @property
    def mixes(self) -> bool:
        return self.kernel.lower() == ANY_KERNEL

    def _fits(self, series: Series) -> bool:
        """A file that states no kernel or thickness is not ruled out by one."""
        kernel, thickness_mm = series.traits.kernel, series.traits.thickness_mm
        names = kernel.lower(), safe_kernel(kernel).lower()
        if kernel and not self.mixes and not any(name.startswith(self.kernel.lower()) for name in names):
            return False
        return not (thickness_mm and self.thickness_mm and self.thickness_mm not in thickness_mm)

    def among(self, inventory: Inventory) -> list[Series]:
        """A text that is some series' number means that number alone."""
        inventory.require_series()
        numbers = {str(one.traits.number) for one in inventory.series} & set(self.series)
        texts = [text.lower() for text in self.series if text not in numbers]

        def named(one: Series) -> bool:
            traits = one.traits
            about = f"{one.location} ({traits.description}, {traits.kernel} {one.thickness}, phase {one.phase})"
            return str(traits.number) in numbers or any(text in about.lower() for text in texts)

        chosen = [one for one in inventory.series if self._fits(one) and (not self.series or named(one))]
        if not chosen:
            raise InputError(f"{inventory.where}: no series fits the options given. It has:{listed(inventory.series)}")
        return chosen


def reconstruction(series: Series) -> str:
    return f"{safe_kernel(series.traits.kernel)} {series.thickness}".strip()


def describe(series: Series) -> str:
    traits, count = series.traits, len(series.frames)
    parts = (
        "" if traits.number is None else f"series {traits.number}",
        safe_description(traits.description),
        reconstruction(series),
        series.phase and f"phase {series.phase}",
        f"{count} slice{'s' * (count > 1)}",
    )
    return f"{series.where} ({', '.join(filter(None, parts))})".removeprefix(". ")


def listed(series: Iterable[Series]) -> str:
    lines = list(map(describe, series))
    more = [f"and {len(lines) - MOST_LISTED} more"] if lines[MOST_LISTED:] else []
    return "".join(f"\n  {line}" for line in (*lines[:MOST_LISTED], *more))


def usable_series(inventory: Inventory, choice: Choice) -> list[Series]:
    """The chosen series. An unreadable file stops here, since its slice would otherwise go missing unnoticed."""
    inventory.require_series()
    if damaged := inventory.problems(Verdict.DAMAGED):
        more = f" (and {len(damaged) - 1} more: see `ldct inspect`)" if damaged[1:] else ""
        raise InputError(f"{damaged[0]}{more}. Replace or remove it")
    return choice.among(inventory)


def one_reconstruction(
    series: list[Series], collection: str, where: str, choice: Choice
) -> tuple[list[Series], list[str]]:
    """Kernels and thicknesses are not mixed unasked. Arrays state neither, and go with whichever is chosen."""
    doses, sizes = defaultdict(set), Counter[str]()
    for one in series:
        doses[reconstruction(one)].add(one.traits.dose)
        sizes[reconstruction(one)] += len(one.frames)
    options = sorted(name for name in doses if name and len(doses[name]) == 2)
    if len(options) < 2 or choice.mixes:
        return series, [f"It mixes the reconstructions {'; '.join(options)}."] if options[1:] else []
    published = [name for name in options if name.startswith("B30") and name.endswith(" 3 mm")]
    if not (collection.startswith("tcia") or (collection == "aapm" and published)):
        raise InputError(f"{where}: holds several reconstructions: {'; '.join(options)}. {CHOOSE_RECONSTRUCTION}")
    chosen = published[0] if collection == "aapm" else max(options, key=sizes.__getitem__)
    note = f"Of the reconstructions {'; '.join(options)}, this is {chosen}; --kernel and --thickness choose another."
    return [one for one in series if reconstruction(one) in (chosen, "")], [note]
