"""Bounds on what the neighbours' weights may do to an object: carry it into other slices, or take it from its own.

The worst case is a faint object on a flat background, where every gate is open. So that is what is probed, in the
noise of the training runs.
"""

from itertools import product

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from gusl.guided.neighbours import REACH, WEIGHTS, Scene
from ldct_core.denoiser import Denoiser
from ldct_core.hu import Array
from ldct_core.noise import noise_level
from ldct_core.quality import sites
from ldct_core.slices import Slices
from ldct_core.stack import Added, Stack

SPECK, LESION, WIDE = (2.7, 1.5), (7.0, -0.6), (14.0, 0.5)  # width in pixels, and peak in noises
# Each probe, the offsets of the slices that it lies in, and the share of it by which the middle one may change.
# The margin to a tenth is for scans that are unlike the runs.
BOUNDS = [
    *((probe, [offset], 0.075) for probe in (SPECK, LESION, WIDE) for offset in range(1, REACH + 1)),
    *((probe, [0], 0.25) for probe in (SPECK, LESION)),
    (LESION, [-1, 0, 1], 0.1),
    (LESION, list(range(-REACH, REACH + 1)), 0.04),
]
SITES_A_SIDE, STRIP_HU = 6, (-200, 300)


def bounds(model: Denoiser, low: Slices, full: Slices) -> Array:
    """(BOUNDS, WEIGHTS): how much of each bound each weight alone would use. There are none for an unfit run."""
    side = min(SITES_A_SIDE * sites.SIDE, *low[0].shape)
    if side < 2 * sites.SIDE:
        return np.empty((0, WEIGHTS))
    middle = tuple(slice((length - side) // 2, (length + side) // 2) for length in low[0].shape)
    # Beside a strip of other tissues. Without any, the probes would be all that follows brightness, and be kept whole.
    background, corners = np.zeros((side, side), np.float32), range(0, side - sites.SIDE + 1, sites.SIDE)
    background[corners[-1] :] = np.linspace(*STRIP_HU, side)
    noise = [background + (one - other)[middle] for one, other in zip(low, full)]
    places = np.array(list(product(corners[:-1], corners)))
    stack = Stack(noise, model.alone, REACH)
    own, neighbours = stack.with_neighbours(REACH)
    if round(own.shrink) > 1 or len(neighbours) < 2 * REACH:
        return np.empty((0, WEIGHTS))

    def projections(shape: Array, added: Added) -> Array:
        scene, pattern = Scene(*stack.with_neighbours(REACH, added)), sites.insert(0 * noise[0], places, shape)
        return np.array([np.vdot(plane, pattern) for plane in scene.design()]) * scene.unit_hu / np.sum(pattern**2)

    shapes = {probe: probe[1] * noise_level(noise[REACH]) * sites.blob(probe[0]) for probe in (SPECK, LESION, WIDE)}
    without = {probe: projections(shape, {}) for probe, shape in shapes.items()}
    rows = []
    for probe, offsets, most in BOUNDS:
        added = dict.fromkeys(offsets, sites.insert(0 * noise[0], places, shapes[probe]))
        rows.append((projections(shapes[probe], added) - without[probe]) / most)
    return np.array(rows)


def bounded_least_squares(gram: Array, moments: Array, limited: Array) -> Array:
    """Least squares with `abs(limited @ weights) <= 1`, as a least-distance problem (Lawson and Hanson, ch. 23)."""
    lower = cholesky(gram, lower=True)
    free, normals = (solve_triangular(lower, side, lower=True) for side in (moments, np.vstack([limited, -limited]).T))
    size = np.linalg.norm(free) + 1e-12
    system = np.vstack([-normals, (free @ normals - 1) / size])
    system /= np.linalg.norm(system, axis=0)
    last = np.eye(len(system))[-1]
    residual = system @ nnls(system, last, maxiter=100 * len(last))[0] - last if len(limited) else -last
    return solve_triangular(lower.T, free - size * residual[:-1] / residual[-1])
