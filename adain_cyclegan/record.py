"""What a run remembers besides its variables: its checks so far, and the weights that will become the model."""

import math
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any

from adain_cyclegan.denoiser import in_order, numbered
from ldct_core.hu import Array
from ldct_core.model_file import open_model, prefixed, under, write_model
from ldct_core.progress import say

PATIENCE = 3  # checks in a row that end a run: inverted ones, or harmful ones after a sound one

Row = dict[str, float]  # one check: the step, the losses and the signs


def is_finite(row: Row) -> bool:
    return all(map(math.isfinite, row.values()))


def _is_valid(row: Row) -> bool:
    return is_finite(row) and not row.get("inverted")


@dataclass
class Record:
    """With `keep_last` no checkpoint is chosen, and only inversion or a non-finite number ends the run."""

    keep_last: bool
    history: list[Row] = field(default_factory=list)
    best: Row = field(default_factory=dict)
    best_weights: list[Array] = field(default_factory=list)

    @property
    def step(self) -> int:
        return int(self.history[-1]["step"]) if self.history else 0

    @property
    def usable(self) -> bool:
        """Whether the weights kept so far may be handed on as a model."""
        return _is_valid(self.best) if self.keep_last else not self.best["harmful"]

    @property
    def has_chosen_model(self) -> bool:
        """Whether the recipe has chosen a checkpoint, which stands whatever became of the run afterwards."""
        return not self.keep_last and _is_valid(self.best)

    def add(self, row: Row, weights: list[Array]) -> bool:
        """Whether this checkpoint is now the one to keep."""
        self.history.append(row)
        if self.best and not (is_finite(row) and (self.keep_last or _rank(row) <= _rank(self.best))):
            return False
        self.best, self.best_weights = row, weights
        return True

    def failure(self, finished: bool) -> str:
        if self.history and not is_finite(self.history[-1]):
            return f"by step {self.step} its numbers were no longer finite"
        inverted = list(takewhile(lambda row: row.get("inverted"), reversed(self.history)))
        if len(inverted) >= (1 if finished else PATIENCE):
            return f"the generator inverted the image from step {inverted[-1]['step']} to step {self.step}"
        if self.keep_last or not self.history:
            return ""
        if self.best["harmful"]:
            return "every checkpoint harmed the image" if finished else ""
        recent = self.history[-PATIENCE:]
        return f"by step {self.step} it was harming the image" if all(row["harmful"] for row in recent) else ""

    def save(self, path: Path, variables: list[Any]) -> None:
        arrays = prefixed("state", numbered([variable.numpy() for variable in variables]))
        metadata = {"method": "checkpoint", "history": self.history, "best": self.best}
        write_model(path, metadata, arrays | prefixed("best", numbered(self.best_weights)))

    def resume(self, path: Path, variables: list[Any]) -> None:
        if not path.exists():
            return
        with open_model(path) as (metadata, arrays):
            for variable, value in zip(variables, in_order(under("state", arrays)), strict=True):
                variable.assign(value)
            self.history, self.best = metadata["history"], metadata["best"]
            self.best_weights = in_order(under("best", arrays))
        say(f"Resuming from step {self.step}")


def _rank(row: Row) -> tuple[float, float]:
    return row["harmful"], row["penalty"]
