"""Running a network on a large slice in parts, so that its memory is that of one part."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from ldct_core.hu import Array

LARGEST_TILE, MARGIN = 512, 64  # pixels; the margin is seen but not kept


def _spans(side: int, multiple: int) -> list[tuple[slice, slice]]:
    """What is seen along one axis, and what is kept of that. All that is seen has one length, and is compiled once."""
    margin = math.ceil(MARGIN / multiple) * multiple
    count = 1 if side <= LARGEST_TILE else math.ceil((side - 2 * margin) / (LARGEST_TILE - 2 * margin))
    step = math.ceil((side - 2 * margin) / count / multiple) * multiple
    starts = [min(number * step, side - step - 2 * margin) for number in range(count)]
    borders = [0, *(start + margin for start in starts[1:]), side]
    return [
        (slice(start, start + step + 2 * margin), slice(first - start, end - start))
        for start, (first, end) in zip(starts, pairwise(borders))
    ]


def in_tiles(network: Callable[[Array], Array], image: Array, multiple: int, join: Any = np.concatenate) -> Array:
    """The image's sides and the tiles' corners are multiples of `multiple`."""
    down, across = (_spans(side, multiple) for side in image.shape)
    return join([
        join([network(image[rows, columns])[kept_rows, kept_columns] for columns, kept_columns in across], 1)
        for rows, kept_rows in down
    ])  # fmt: skip
