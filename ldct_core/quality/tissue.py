"""CT-number bias per tissue, and anatomy left in the removed noise."""

import numpy as np
from scipy import ndimage

from ldct_core.guards import gathering
from ldct_core.hu import Array
from ldct_core.noise import noise_level
from ldct_core.quality.lung import lung_regions

TISSUES_HU = {"lung": (-950, -500), "fat": (-160, -40), "soft": (-10, 200), "bone": (250, 2000)}
FEWEST_PIXELS, CLASS_BLUR = 200, 2.0
EDGE_HU_PER_PIXEL = 40.0
UNEVEN_NOISE = 1.2  # times as much noise may lie at structure as in flat tissue


def tissue_masks(hu: Array) -> dict[str, Array]:
    """Classed on a smoothed copy: thresholds on noisy pixels would make any denoiser look biased."""
    smooth = ndimage.gaussian_filter(hu, CLASS_BLUR)
    masks = {name: (smooth > lowest) & (smooth < highest) for name, (lowest, highest) in TISSUES_HU.items()}
    masks["lung"] &= lung_regions(hu, smooth)
    masks = {name: ndimage.minimum_filter(mask, 3) for name, mask in masks.items()}
    return {name: mask for name, mask in masks.items() if mask.sum() >= FEWEST_PIXELS}


def whole_lung(hu: Array) -> Array:
    """Unlike the tissue "lung" it includes what is darker than -950 HU."""
    return ndimage.minimum_filter(lung_regions(hu, ndimage.gaussian_filter(hu, CLASS_BLUR)), 3)


def tissue_shifts(image: Array, reference: Array) -> dict[str, float]:
    """The mean of `image - reference` in HU, for each tissue that the reference shows."""
    difference = image - reference
    return {name: float(difference[mask].mean()) for name, mask in tissue_masks(reference).items()}


def anatomy_share(low: Array, denoised: Array) -> float:
    """The share of the removed signal's energy that is anatomy: 0 for pure noise. No reference is needed."""
    if np.array_equal(low, denoised):
        return 0.0
    return max(_explained_at_edges(low, denoised), _excess_at_structure(low, denoised))


def _excess_at_structure(low: Array, denoised: Array) -> float:
    """What is removed at structure beyond what is in flat tissue. It finds anatomy that is as fine as noise."""
    return 1 - (UNEVEN_NOISE / max(gathering(low - denoised, low, noise_level(low)), UNEVEN_NOISE)) ** 2


def _explained_at_edges(low: Array, denoised: Array) -> float:
    """What a blur, a sharpening, a shift or a change of contrast would remove at strong edges."""
    fine, coarse = (ndimage.gaussian_filter(denoised, sigma) for sigma in (1.0, 2.5))
    down, across = np.gradient(coarse) if min(low.shape) > 1 else np.zeros((2, *low.shape))
    slope = np.hypot(down, across)
    edges = slope > EDGE_HU_PER_PIXEL
    removed = (low - denoised)[edges].astype(np.float64)
    if removed.size < FEWEST_PIXELS or not removed.any():
        return 0.0
    maps = (ndimage.laplace(fine), fine - coarse, down, across, slope, fine, np.ones_like(fine))
    anatomy = np.stack([values[edges] for values in maps], axis=1).astype(np.float64)
    explained = anatomy @ np.linalg.lstsq(anatomy, removed)[0]
    return float(explained @ explained / (removed @ removed))
