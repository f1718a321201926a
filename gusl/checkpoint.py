"""The finished parts of the level that is being fitted, so that a stopped run resumes within it."""

from collections.abc import Callable
from pathlib import Path

from ldct_core.hu import Array
from ldct_core.model_file import open_model, prefixed, under, write_model

Arrays = dict[str, Array]


class LevelCheckpoint:
    """Named groups of arrays in the file `path`, or in memory alone without one. Another stage's file is ignored."""

    def __init__(self, path: Path | None = None, stage: int = 0) -> None:
        self._path, self._stage, self._arrays = path, stage, Arrays()
        if path and path.exists():
            with open_model(path) as (metadata, arrays):
                self._arrays = arrays if metadata["stage"] == stage else {}

    def get_part(self, name: str) -> Arrays:
        """Return the arrays saved under `name`, or an empty dictionary."""
        return under(name, self._arrays)

    def save_part(self, name: str, arrays: Arrays) -> None:
        """Add or replace a part, and write the file."""
        self._arrays |= prefixed(name, arrays)
        if self._path:
            write_model(self._path, {"method": "level checkpoint", "stage": self._stage}, self._arrays)

    def get_or_compute(self, name: str, compute: Callable[[], Arrays]) -> Arrays:
        """Return the part `name`, which is computed and saved unless an earlier run did so."""
        if not self.get_part(name):
            self.save_part(name, compute())
        return self.get_part(name)
