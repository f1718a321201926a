"""How noisy a slice is among those of training.

Features in units of the noise cannot tell, but it matters: the stronger the noise, the less anatomy stands above it,
and the less of it is in the full dose too.
"""

import numpy as np

from ldct_core.hu import Array

FACTORS = 3
QUIETER, NOISIER = 2.5, 3.5  # than the usual noise: from here on a slice has that regime's weights alone
PRIOR = 0.01  # a regime with less than this share of the data keeps the usual weights


def factors(noise_hu: float, usual_hu: float) -> Array:
    """For the usual weights, and for how the quiet and the noisy regime depart from them."""
    step = np.log(noise_hu / usual_hu)
    return np.array([1, *np.clip([-step / np.log(QUIETER), step / np.log(NOISIER)], 0, 1)], np.float32)


def feature(noise_hu: float, usual_hu: float) -> float:
    """For the trees, from -1 to 1. In coarse steps, or they would know each training slice by it."""
    _, quiet, noisy = factors(noise_hu, usual_hu)
    return round(3 * (noisy - quiet)) / 3


def equations(gram: Array, moments: Array, own: Array) -> tuple[Array, Array]:
    """A slice's normal equations, for weights (FACTORS, features) in which `own` are its factors."""
    return np.kron(np.outer(own, own), gram), np.kron(own, moments)


def with_prior(gram: Array) -> Array:
    """For the sum of such equations."""
    size = len(gram) // FACTORS
    return gram + np.kron(np.diag([0] + [PRIOR] * (FACTORS - 1)), gram[:size, :size])


def mixed(weights: Array, noise_hu: float, usual_hu: float) -> Array:
    """A slice's own weights. Those of version 1.0 have the first factor alone."""
    return np.tensordot(factors(noise_hu, usual_hu)[: len(weights)], weights, 1)
