"""Which pixels matter most in training."""

import numpy as np

from ldct_core.hu import Array
from ldct_core.noise import heaviness

SOFT_TISSUE_HU = (-200.0, 280.0)
OPEN_AIR_HU = -960.0
LUNG_AND_BONE, OPEN_AIR = (0.2, 1.0), (0.04, 0.3)  # in light and in heavy noise


def emphasis_of(estimate_hu: Array, noise_hu: float) -> Array:
    """1 in soft tissue, where noise hides lesions. Elsewhere it is less, until the noise hides them in lung too."""
    air, other = (np.float32(np.interp(heaviness(noise_hu), (0, 1), ends)) for ends in (OPEN_AIR, LUNG_AND_BONE))
    outside = np.where(estimate_hu < OPEN_AIR_HU, air, other)
    return np.where((estimate_hu > SOFT_TISSUE_HU[0]) & (estimate_hu < SOFT_TISSUE_HU[1]), np.float32(1), outside)
