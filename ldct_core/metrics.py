"""PSNR and SSIM under the three published protocols, for one slice in HU."""

import numpy as np
from scipy import ndimage

from ldct_core.hu import FLOOR_HU, Array, padding_mask

WINDOW_HU, LUNG_WINDOW_HU = (-160.0, 240.0), (-1350.0, 150.0)
BENCHMARK_WINDOWS_HU = {"chest": (-600.0, 1500.0), "abdomen": (50.0, 400.0)}  # centre, width


def psnr(image: Array, reference: Array, data_range: float) -> float:
    error = np.mean(np.square(image - reference), dtype=np.float64)
    return float(10 * np.log10(data_range**2 / error)) if error else float("inf")


def ssim(image: Array, reference: Array, data_range: float) -> float:
    """As RED-CNN and CTformer compute it: an 11x11 Gaussian, population covariance, zero padding, border included."""

    def local(values: Array) -> Array:
        return ndimage.gaussian_filter(values, 1.5, mode="constant", radius=5)

    if np.array_equal(image, reference):  # as in the full dose's own row
        return 1.0
    image, reference = image.astype(np.float64), reference.astype(np.float64)
    mean_a, mean_b = local(image), local(reference)
    squares, product = mean_a**2 + mean_b**2, mean_a * mean_b
    variances = local(image**2 + reference**2) - squares
    covariance = local(image * reference) - product
    c1, c2 = (0.01 * data_range) ** 2, (0.03 * data_range) ** 2
    return float(np.mean((2 * product + c1) * (2 * covariance + c2) / ((squares + c1) * (variances + c2))))


def window_scores(image: Array, full: Array) -> tuple[float, float]:
    """GUSL's protocol: both images clipped to the soft-tissue window."""
    clipped = np.clip(image, *WINDOW_HU), np.clip(full, *WINDOW_HU)
    width = WINDOW_HU[1] - WINDOW_HU[0]
    return psnr(*clipped, width), ssim(*clipped, width)


def _get_marker_mask(hu: Array) -> Array:
    """Return the padding whose value lies below the range that scanners store."""
    below_floor = hu < FLOOR_HU
    return below_floor & padding_mask(hu) if below_floor.any() else below_floor


def min_max_scores(image: Array, full: Array, low: Array) -> tuple[float, float]:
    """The AdaIN paper's protocol (Sec. IV-D): every image scaled by the range of the low-dose one.

    Padding below FLOOR_HU is a marker and no measurement, so it counts as the lowest measured value in every image.
    """
    padding = _get_marker_mask(low) | _get_marker_mask(full)
    measured = low if padding.all() else low[~padding]
    lowest, span = float(measured.min()), max(float(np.ptp(measured)), 1.0)
    scaled_image, scaled_full = (np.where(padding, 0, (hu - lowest) / span) for hu in (image, full))
    return psnr(scaled_image, scaled_full, 1.0), ssim(scaled_image, scaled_full, 1.0)


def benchmark_scores(image: Array, full: Array, anatomy: str) -> tuple[float, float]:
    """ldct-benchmark's protocol: the anatomy's window scaled to [0, 1], and scikit-image's default SSIM."""
    from skimage.metrics import structural_similarity

    centre, width = BENCHMARK_WINDOWS_HU[anatomy]  # applied as in DICOM PS3.3 C.11.2.1.2.1
    first, second = (np.clip((values - (centre - 0.5)) / (width - 1) + 0.5, 0, 1) for values in (image, full))
    return psnr(first, second, 1.0), float(structural_similarity(first, second, data_range=1.0))
