"""Finding lung. Its range of HU also holds the couch's foam, the rim of bowel gas and the edge of the skin."""

import numpy as np
from scipy import ndimage

from ldct_core.hu import Array, padding_mask

AIRY_HU, EMPHYSEMA_HU = -500.0, -950.0
PARENCHYMA_HU = (-950.0, -600.0)  # the median of a lung lies here, and that of gas below
RIM = 3  # pixels of an airy region's edge, where it blurs into its wall
WALL = 7  # pixels: a chest wall is thicker than this, and the shell of a couch is thinner
WALLED_SHARE = 0.7  # of a lung's surroundings is such a wall; the rest may be airways, vessels and fissures
FEWEST_VESSELS = 5  # in a region that the field of view cuts off, as it does a mattress or the gap under an arm
FEWEST_CORE_PIXELS = 600  # less than this cannot be told from a loop of bowel with froth in it


def lung_regions(hu: Array, smooth: Array) -> Array:
    """The airy regions that thick tissue encloses and that are denser than gas. `smooth` is a blurred `hu`.

    Medians are of `hu` itself: clipping at -1024 HU raises the mean of noisy gas, but not its median.
    """
    measured = ~ndimage.maximum_filter(padding_mask(hu), 2 * RIM + 1, mode="constant", cval=True)
    airy = (smooth < AIRY_HU) & measured
    wall = ndimage.grey_opening(~airy & measured, WALL)
    core = ndimage.minimum_filter(airy, 2 * RIM + 1)
    labels, _ = ndimage.label(airy)
    lung = np.zeros(hu.shape, bool)
    for label in np.flatnonzero(np.bincount(labels[core]) >= FEWEST_CORE_PIXELS):
        region = labels == label
        if PARENCHYMA_HU[0] < np.median(hu[region & core]) < PARENCHYMA_HU[1]:
            lung |= region & _is_in_a_chest(region, wall, measured)
    return lung


def _is_in_a_chest(region: Array, wall: Array, measured: Array) -> bool:
    others, count = ndimage.label(~region)
    outside, vessels = others == others[0, 0], count - 1
    around = ndimage.maximum_filter(region, 2 * RIM + 1) & outside
    enclosed = measured[around].all()
    return bool((enclosed or vessels >= FEWEST_VESSELS) and wall[around].sum() >= WALLED_SHARE * measured[around].sum())


def densitometry(lung_hu: Array) -> dict[str, float]:
    """Of a lung's pixels: the mean, the 15th percentile, and the percentage under -950 HU, as for emphysema."""
    return {
        "lung_mean_hu": float(lung_hu.mean(dtype=np.float64)),
        "perc15_hu": float(np.percentile(lung_hu, 15)),
        "laa950_percent": 100 * float(np.mean(lung_hu < EMPHYSEMA_HU)),
    }
