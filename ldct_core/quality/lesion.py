"""What becomes of a faint lesion, or of a small bright speck, inserted before denoising."""

import numpy as np
from scipy.special import eval_laguerre

from ldct_core.hu import Array
from ldct_core.quality.sites import blob, radii

CONTRAST_HU = -25.0
WIDTH = 7.0  # pixels at half maximum: 5 mm in a usual body scan
SPECK_HU, SPECK_WIDTH = 160.0, 2.7  # a calcification of 2 mm there
FAINTEST_SHARE = 0.03  # of the sphere's peak; slices that would get less get none
CHANNELS = 4


def lesion() -> Array:
    return CONTRAST_HU * blob(WIDTH)


def speck() -> Array:
    """The four pixels whose centres lie in its circle."""
    return SPECK_HU * (radii() <= SPECK_WIDTH / 2)


def sphere(pixels_apart: float, reach: int) -> dict[int, Array]:
    """The lesion in three dimensions, by offset from its middle slice. Slices are this many pixels apart."""
    shares = {offset: 0.5 ** (2 * offset * pixels_apart / WIDTH) ** 2 for offset in range(-reach, reach + 1)}
    return {offset: share * lesion() for offset, share in shares.items() if share >= FAINTEST_SHARE}


def detectability(response: Array, backgrounds: Array) -> float:
    """d' of a channelised Hotelling observer, with Laguerre-Gauss channels that ignore the mean of a region."""
    channels = np.array([blob(WIDTH) * eval_laguerre(order, -2 * np.log(blob(WIDTH))) for order in range(CHANNELS)])
    channels = (channels - channels.mean((1, 2), keepdims=True)).reshape(CHANNELS, -1)
    count = len(backgrounds)
    if count <= CHANNELS + 2:
        return float("nan")
    signal, covariance = channels @ response.ravel(), np.cov(channels @ backgrounds.reshape(count, -1).T)
    unbiased = (count - CHANNELS - 2) / (count - 1)  # the inverse of a sample covariance is too large
    return float(np.sqrt(unbiased * signal @ np.linalg.pinv(covariance) @ signal))
