"""Places in a real slice that are uniform enough to measure noise in, or to insert an object."""

import numpy as np
from scipy import ndimage

from ldct_core.hu import Array
from ldct_core.noise import noise_level

SIDE = 32  # of the region around a site
MOST_SITES = 24


def uniform_sites(full: Array) -> Array:
    """Top-left corners (sites, 2) of the flattest soft-tissue regions, whose middles do not overlap."""
    smooth = ndimage.gaussian_filter(full.astype(np.float64), 2.0)
    mean = ndimage.uniform_filter(smooth, SIDE)
    variance = ndimage.uniform_filter(smooth**2, SIDE) - mean**2
    inner = np.zeros(full.shape, bool)
    inner[SIDE // 2 : 1 - SIDE // 2, SIDE // 2 : 1 - SIDE // 2] = True
    unevenness = np.where(
        inner & (np.abs(mean) < 200) & (variance < (8 + 0.4 * noise_level(full)) ** 2), variance, np.inf
    )
    sites: list[tuple[int, int]] = []
    while len(sites) < MOST_SITES and np.isfinite(unevenness.min()):
        row, column = divmod(int(np.argmin(unevenness)), full.shape[1])
        sites.append((row - SIDE // 2, column - SIDE // 2))
        unevenness[max(row - SIDE + 5, 0) : row + SIDE - 4, max(column - SIDE + 5, 0) : column + SIDE - 4] = np.inf
    return np.array(sites, int).reshape(-1, 2)


def regions(image: Array, sites: Array) -> Array:
    return np.array([image[row : row + SIDE, column : column + SIDE] for row, column in sites], np.float64)


def insert(image: Array, sites: Array, shape_hu: Array) -> Array:
    result = np.array(image, np.float32)
    for row, column in sites:
        result[row : row + SIDE, column : column + SIDE] += shape_hu
    return result


def radii() -> Array:
    """Each pixel's distance, in pixels, from the middle of a region."""
    return np.hypot(*(np.indices((SIDE, SIDE)) - (SIDE - 1) / 2))


def blob(width: float) -> Array:
    """A Gaussian of peak 1 in the middle of a region. `width` is in pixels, at half maximum."""
    return np.exp(-4 * np.log(2) * (radii() / width) ** 2)


def share_of(shape: Array, response: Array) -> float:
    """How much of an object is in the change that inserting it made to an output."""
    return float(np.sum(response * shape) / np.sum(shape**2))
