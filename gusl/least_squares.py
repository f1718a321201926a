"""Least squares from sums of products."""

import numpy as np

from ldct_core.hu import Array


def ridged(gram: Array, ridge: float) -> Array:
    """With a ridge relative to each feature's own energy."""
    energy = np.diag(gram)
    return gram + np.diag(ridge * energy + 1e-9 * energy.mean() + 1e-12)


def least_squares(gram: Array, moments: Array, ridge: float) -> Array:
    """Solve the normal equations."""
    return np.linalg.solve(ridged(gram, ridge), moments)
