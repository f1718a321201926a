"""The gated differences between a slice and its neighbours, in one pass over their images."""

import numpy as np

from gusl.guided.drift import follow
from ldct_core.compiled import index, inline, kernel
from ldct_core.hu import Array

# Each gate is 1 / (1 + k e)², where e is the energy of the two estimates' difference over 5x5 pixels, in noises.
WIDE, LOOSE = GATES = range(2)
WIDE_K, LOOSE_K = map(np.float32, (1 / 20 / 25, 1 / 3 / 25))
# The terms: each gate times the difference of the estimates, the neighbour's removed noise and the slice's own.
OF_CHANGE, OF_THEIRS, OF_OWN, TERMS = range(0, 4 * len(GATES), len(GATES))
LOOSE_ALONE = TERMS
SIDE = 5


@kernel
def sum_terms(
    first: int,
    end: int,
    estimate: Array,
    removed: Array,
    variance: Array,
    theirs: tuple[Array, ...],
    cells: Array,
    offsets: Array,
    weights: Array,
    planes: Array,
) -> None:
    """Fill `planes` with the terms times `weights` (neighbours, planes, TERMS + 1), summed over the neighbours.

    `theirs` holds each neighbour's estimate and removed noise in turn, and `cells` is the drift.
    """
    rows, columns = estimate.shape
    recent = np.empty((len(offsets), SIDE, 2, columns), np.float32)  # of each: the change, and their removed noise
    squares, gates = np.empty(columns + SIDE - 1, np.float32), np.empty((2, columns), np.float32)
    used = (weights != 0).sum(-1)
    for row in range(first - SIDE + 1, end):
        ahead = min(max(row + SIDE // 2, 0), rows - 1)
        if row >= first:
            planes[:, row] = 0
        for one in range(len(offsets)):
            newest = recent[one, (row + SIDE // 2) % SIDE]
            follow(theirs[2 * one], theirs[2 * one + 1], cells, offsets[one], ahead, newest)
            for x in range(columns):
                newest[0, x] -= estimate[ahead, x]
            if row >= first:
                _open(recent[one], variance[row], squares, gates)
                for plane in range(len(planes)):
                    if used[one, plane]:
                        _add(weights[one, plane], gates, recent[one, row % SIDE], removed[row], planes[plane, row])


@inline
def _open(recent: Array, noise: Array, squares: Array, gates: Array) -> None:
    """One row of the gates, from the SIDE rows of changes around it."""
    a, b, c, d, e = recent[0, 0], recent[1, 0], recent[2, 0], recent[3, 0], recent[4, 0]
    for x in range(len(noise)):
        squares[index(x + 2)] = a[x] ** 2 + b[x] ** 2 + c[x] ** 2 + d[x] ** 2 + e[x] ** 2
    squares[0] = squares[1] = squares[2]
    squares[-1] = squares[-2] = squares[-3]
    for x in range(len(noise)):
        energy = squares[x] + squares[index(x + 1)] + squares[index(x + 2)]
        energy += squares[index(x + 3)] + squares[index(x + 4)]
        gates[WIDE, x] = (noise[x] / (noise[x] + WIDE_K * energy)) ** 2
        gates[LOOSE, x] = (noise[x] / (noise[x] + LOOSE_K * energy)) ** 2


@inline
def _add(weights: Array, gates: Array, found: Array, own: Array, total: Array) -> None:
    change_wide, change_loose, theirs_wide, theirs_loose, own_wide, own_loose, alone = weights
    for x in range(len(own)):
        wide = change_wide * found[0, x] + theirs_wide * found[1, x] + own_wide * own[x]
        loose = change_loose * found[0, x] + theirs_loose * found[1, x] + own_loose * own[x] + alone
        total[x] += gates[WIDE, x] * wide + gates[LOOSE, x] * loose
