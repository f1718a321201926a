"""How far the anatomy moves in the plane from one slice to the next, by Lucas and Kanade's least squares (1981).

A skin line, a rib or a vessel that crosses the slices obliquely lies elsewhere in each. Following it lets neighbours
help at edges too, where a slice alone keeps most of its noise.
"""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from ldct_core.compiled import index, inline, kernel
from ldct_core.hu import Array

CELL = 4  # pixels on each side of a square that shares one drift
DISTANCES = (1, 2)  # of the slices that it is measured between; beyond these, edges have moved too far
STRONG_EDGE = (
    0.5  # a squared gradient, in noises; stronger ones count no more, so that bone does not drag its fat along
)
STILLNESS = 0.003  # pulls the drift to 0 where there is no edge
FASTEST = 3.0  # pixels a slice
ONE, HALF, SIXTH = map(np.float32, (1, 1 / 2, 1 / 6))


def drift(estimates: Mapping[int, Array], noise_hu: float) -> Array:
    """(2, cell rows, cell columns): down and across, in pixels a slice. `estimates` are by offset, with 0."""
    own = estimates[0]
    sums = np.zeros((5, *(-(-side // CELL) for side in own.shape)), np.float32)
    for distance in DISTANCES:
        before, after = (offset if offset in estimates else 0 for offset in (-distance, distance))
        if after > before:
            rate, strong = np.float32(1 / (after - before)), np.float32(STRONG_EDGE * noise_hu**2)
            _add_products(estimates[before], own, estimates[after], rate, strong, sums)
    down, mixed, across, down_change, across_change = ndimage.gaussian_filter(sums, 1, radius=2, axes=(1, 2))
    down, across = (part + np.float32(STILLNESS / STRONG_EDGE * CELL**2) for part in (down, across))
    solved = np.array([mixed * across_change - across * down_change, mixed * down_change - down * across_change])
    return np.clip(solved / (down * across - mixed**2), -FASTEST, FASTEST)


@kernel
def _add_products(before: Array, own: Array, after: Array, rate: float, strong: float, sums: Array) -> None:
    """Each cell's normal equations: the products of the two gradients with each other, and with the change a slice."""
    rows, columns = own.shape
    total, products = before + own + after, np.zeros((5, columns), np.float32)
    for row in range(1, rows - 1):
        above, centre, below = total[row - 1], total[row], total[row + 1]
        for x in range(index(1), index(max(columns - 1, 1))):
            down, across = SIXTH * (below[x] - above[x]), SIXTH * (centre[x + index(1)] - centre[x - index(1)])
            change, weight = rate * (after[row, x] - before[row, x]), ONE / (strong + down * down + across * across)
            products[0, x] += weight * down * down
            products[1, x] += weight * down * across
            products[2, x] += weight * across * across
            products[3, x] += weight * down * change
            products[4, x] += weight * across * change
        if (row + 1) % CELL == 0 or row == rows - 2:
            for product in range(5):
                for x in range(index(columns)):
                    sums[product, row // CELL, x // index(CELL)] += products[product, x]
            products[:] = 0


@kernel
def follow(estimate: Array, removed: Array, cells: Array, offset: int, row: int, found: Array) -> None:
    """One row of the neighbour at `offset`, read where the drift leads: its estimate, then its removed noise.

    Both are the nearest pixel's, since interpolation would blur them. The estimate is carried on along its gradient.
    """
    rows, columns = estimate.shape
    for cell in range(cells.shape[2]):
        down, across = (
            np.float32(offset) * cells[0, row // CELL, cell],
            np.float32(offset) * cells[1, row // CELL, cell],
        )
        whole_down, whole_across = np.rint(down), np.rint(across)
        down, across, y = HALF * (down - whole_down), HALF * (across - whole_across), row + int(whole_down)
        above, y, below = _within(y - 1, rows), _within(y, rows), _within(y + 1, rows)
        for column in range(cell * CELL, min((cell + 1) * CELL, columns)):
            x = column + int(whole_across)
            left, x, right = _within(x - 1, columns), _within(x, columns), _within(x + 1, columns)
            slope = down * (estimate[below, x] - estimate[above, x]) + across * (estimate[y, right] - estimate[y, left])
            found[0, index(column)], found[1, index(column)] = estimate[y, x] + slope, removed[y, x]


@inline
def _within(place: int, side: int) -> int:
    return index(min(max(place, 0), side - 1))
