"""Training patches: each slice is transformed once and cached on disk, then cropped, scaled and flipped at random."""

import threading
from collections.abc import Hashable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np

from adain_cyclegan.config import Config
from adain_cyclegan.recipe import PAPER_UNIT_HU, Recipe
from ldct_core.atomic import scratch_file
from ldct_core.hu import BODY_HU, Array
from ldct_core.noise import noise_level
from ldct_core.parallel import threaded_map
from ldct_core.progress import progress
from ldct_core.scan_field import read_training_slices
from ldct_core.slices import Slices

GRID = 16  # pixels between the points at which tissue is looked for
BYTES_PER_PIXEL = 2  # float16, in units of PAPER_UNIT_HU


@dataclass(frozen=True)
class _Entry:
    offset: int
    shape: tuple[int, ...]  # rows, columns, doses
    tissue: Array  # on a coarse grid
    noise_hu: float  # of the first dose


class SliceStore:
    """The training slices after `recipe.seen`, in a file. It does not depend on the patch size or on the unit."""

    def __init__(self, low: Slices, full: Slices, recipe: Recipe, file: BinaryIO) -> None:
        self._file, self._lock = file, threading.Lock()
        self.pools = [self._write(doses, recipe) for doses in ([[low, full]] if recipe.paired else [[low], [full]])]
        file.flush()

    def _write(self, doses: list[Slices], recipe: Recipe) -> list[_Entry]:
        def transform(index: int) -> tuple[Array, Array, float]:
            images = read_training_slices(doses, index)
            # Fig. 3 adds back what the network has not seen of the low dose. With the same taken from the full dose,
            # the supervised error is that between the two CT images (Sec. IV-C).
            hidden = images[0] - recipe.seen(images[0])
            stack = np.stack([(hu - hidden) / np.float32(PAPER_UNIT_HU) for hu in images], axis=-1)
            return stack.astype(np.float16), images[0][::GRID, ::GRID] > BODY_HU, noise_level(images[0])

        entries, count = [], len(doses[0])
        for stack, tissue, noise_hu in progress(threaded_map(transform, range(count)), "caching slices", count):
            entries.append(_Entry(self._file.tell(), stack.shape, tissue, noise_hu))
            self._file.write(stack.data)
        return entries

    def read_patch(self, entry: _Entry, top: int, left: int, side: int) -> Array:
        """Return (side, side, doses). A slice that is smaller than the patch is mirrored at its far borders."""
        row_bytes, row_count = BYTES_PER_PIXEL * entry.shape[1] * entry.shape[2], min(side, entry.shape[0])
        with self._lock:
            self._file.seek(entry.offset + top * row_bytes)
            rows = np.frombuffer(self._file.read(row_count * row_bytes), np.float16)
        patch = rows.reshape(row_count, *entry.shape[1:])[:, left : left + side]
        missing = [(0, side - length) for length in patch.shape[:2]]
        return patch if patch.shape[:2] == (side, side) else np.pad(patch, [*missing, (0, 0)], "symmetric")


def get_cache_key(config: Config, paired: bool) -> Hashable:
    """Return a key that is equal for networks that see the same images of the same data."""
    return paired, config.wavelet, config.wavelet and config.level


class PatchCache:
    """Keeps the last `SliceStore` for the next network that sees the same images. Its file has no name on disk."""

    def __init__(self, directory: Path) -> None:
        self._directory, self._files = directory, ExitStack()
        self._stores: dict[Hashable, SliceStore] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stores.clear()
        self._files.__exit__(*exception)  # type: ignore[arg-type]

    def clear(self) -> None:
        """Free the disk space."""
        self.__exit__(None, None, None)

    def get_store(self, low: Slices, full: Slices, recipe: Recipe, data: str) -> SliceStore:
        """Return the store of these slices, whose fingerprint is `data`, and build it unless it is the last one."""
        key = data, get_cache_key(recipe.config, recipe.paired)
        if key not in self._stores:
            self.clear()
            self._stores[key] = SliceStore(low, full, recipe, self._files.enter_context(scratch_file(self._directory)))
        return self._stores[key]


class Patches:
    """`patches(number)` is always the same batch, so a resumed run sees what an unbroken one would."""

    def __init__(self, store: SliceStore, recipe: Recipe) -> None:
        self.store, self.recipe, self.config = store, recipe, recipe.config

    def _crop(self, pool: list[_Entry], noise_ratio: float, random: np.random.Generator) -> Array:
        entry, side = pool[random.integers(len(pool))], self.config.patch
        last = np.maximum(np.subtract(entry.shape[:2], side), 0)
        top, left = random.integers(last + 1)
        if self.recipe.in_body and entry.tissue.any() and random.random() < self.recipe.in_body:
            centre = random.choice(np.argwhere(entry.tissue)) * GRID + random.integers(GRID, size=2)
            top, left = np.clip(centre - side // 2, 0, last)
        down, across = 1 - 2 * random.integers(2, size=2)
        patch = self.store.read_patch(entry, int(top), int(left), side)[::down, ::across]
        return patch.astype(np.float32) * np.float32(PAPER_UNIT_HU / self.recipe.unit_hu(entry.noise_hu * noise_ratio))

    def __call__(self, number: int) -> tuple[Array, Array]:
        random, count = np.random.default_rng([self.config.seed, number]), self.recipe.patches_a_step
        # An unpaired full-dose slice is scaled as if it were the low-dose one that it could have been.
        pools = zip(self.store.pools, (1.0, self.recipe.noise.ratio))
        crops = [np.array([self._crop(pool, ratio, random) for _ in range(count)]) for pool, ratio in pools]
        return np.ascontiguousarray(crops[0][..., :1]), np.ascontiguousarray(crops[-1][..., -1:])
