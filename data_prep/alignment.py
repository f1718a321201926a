"""Registration checks between two images of the same anatomy: the in-plane shift, and the offset along z."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ldct_core.hu import Array, tame
from ldct_core.parallel import threaded_map
from ldct_core.scan_field import get_interior_mask
from ldct_core.slices import Slices, spread

BLUR_SIGMA = 2.0  # pixels; suppresses the noise and keeps the anatomy
MAX_SHIFT_PIXELS = 0.35  # Mayo's pairs align within 0.02 pixel
Z_SAMPLE_COUNT = 12  # slices in which the offset along z is measured
MIN_Z_SAMPLE_COUNT = 3  # a line through fewer is not overdetermined


def blur_slice(hu: Array) -> Array:
    """Return the slice without padding, low-pass filtered with BLUR_SIGMA."""
    return ndimage.gaussian_filter(tame(hu), BLUR_SIGMA)


def _regress_difference(image: Array, reference: Array, terms: Sequence[Array], mask: Array | None) -> Array:
    """Return the least-squares coefficients of `terms` in `image - reference`, allowing for a gain and an offset."""
    selection = np.ones(image.shape, bool) if mask is None else mask
    design = np.stack([term[selection] for term in (*terms, reference, np.ones_like(image))], -1).astype(float)
    gram = design.T @ design + np.eye(design.shape[1])
    return np.linalg.solve(gram, (image - reference)[selection] @ design)[: len(terms)]


def estimate_shift(image: Array, reference: Array, mask: Array | None = None) -> float:
    """Return the length of the translation between two blurred slices, in pixels (one Lucas-Kanade step).

    It is accurate up to about twice BLUR_SIGMA, and underestimates longer translations.
    """
    return float(np.hypot(*_regress_difference(image, reference, np.gradient((image + reference) / 2), mask)))


def estimate_z_offsets(low: Slices, full: Slices) -> tuple[float, float] | None:
    """Return the offset along z of the low dose's anatomy at the first and at the last slice, in slices.

    With an offset of +0.1, low-dose slice i shows what the full dose has at i + 0.1. The offset is measured in
    Z_SAMPLE_COUNT slices and fitted with a line. Returns None if there are too few slices.
    """
    indices = [index + 1 for index in spread(max(len(low) - 2, 0), Z_SAMPLE_COUNT)]
    if len(indices) < MIN_Z_SAMPLE_COUNT:
        return None

    def measure_offset(index: int) -> float:
        previous, reference, following = (blur_slice(full[index + step]) for step in (-1, 0, 1))
        mask = get_interior_mask(low[index], full[index])
        return _regress_difference(blur_slice(low[index]), reference, [(following - previous) / 2], mask)[0]

    line = np.polynomial.Polynomial.fit(indices, list(threaded_map(measure_offset, indices)), 1)
    return float(line(0)), float(line(len(low) - 1))
