"""Training rows, which come in batches so that there can be more of them than memory holds."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import xgboost

from ldct_core.atomic import scratch_file
from ldct_core.hu import Array

Batch = tuple[Array, Array]  # (samples, features) and their targets
Rows = Iterable[Batch]  # the same ones each time that it is iterated; `[(values, target)]` will do
BATCH_VALUES = 8_000_000


@dataclass(frozen=True)
class Transformed:
    rows: Rows
    transform: Callable[[Array], Array]

    def __iter__(self) -> Iterator[Batch]:
        return ((self.transform(values), target) for values, target in self.rows)


class _Spool:
    def __init__(self, file: BinaryIO, rows: Rows) -> None:
        self.file, self.starts, waiting = file, list[int](), list[Batch]()
        for batch in rows:
            waiting.append(batch)
            if sum(values.size for values, _ in waiting) > BATCH_VALUES:
                self._write(waiting)
        if waiting:
            self._write(waiting)

    def _write(self, waiting: list[Batch]) -> None:
        self.starts.append(self.file.tell())
        for parts in zip(*waiting):
            np.save(self.file, np.concatenate(parts))
        waiting.clear()

    def __iter__(self) -> Iterator[Batch]:
        for start in self.starts:
            self.file.seek(start)
            yield np.load(self.file), np.load(self.file)


@contextmanager
def on_disk(rows: Rows, folder: Path) -> Iterator[Rows]:
    """Rows that are read several times wait in a nameless file, which is cheaper than making them again."""
    with scratch_file(folder) as file:
        yield _Spool(file, rows)


class _Feeder(xgboost.DataIter):
    def __init__(self, rows: Rows) -> None:
        super().__init__()
        self.rows = rows
        self.reset()

    def reset(self) -> None:
        self.batches = iter(self.rows)

    def next(self, input_data: Callable[..., None]) -> bool:
        batch = next(self.batches, None)
        if batch is not None:
            input_data(data=batch[0], label=batch[1])
        return batch is not None


def quantised(rows: Rows, bins: int, like: Any = None) -> Any:
    """XGBoost's matrix of a byte for each value, with the bins of the matrix `like` if that is given."""
    return xgboost.QuantileDMatrix(_Feeder(rows), max_bin=bins, ref=like)
