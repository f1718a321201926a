"""Edge sharpness: the task transfer function (TTF) of a disc inserted before denoising."""

import numpy as np
from scipy.special import erfc

from ldct_core.hu import Array
from ldct_core.quality.sites import radii

CONTRASTS_HU = {"low": 30.0, "high": 500.0}
RADIUS = 8.0  # pixels
EDGE_BLUR = 0.6  # pixels; no scanner's edges are sharper
FREQUENCIES = np.linspace(0, 0.5, 101)  # cycles per pixel


def disc(contrast_hu: float) -> Array:
    return contrast_hu * erfc((radii() - RADIUS) / (EDGE_BLUR * np.sqrt(2))) / 2


def transfer_function(response: Array) -> Array:
    """At FREQUENCIES, from the mean image of the disc: its edge profile, differentiated, then transformed."""
    radius = radii().ravel()
    near = np.abs(radius - RADIUS) < RADIUS - 1
    distances, ring = np.unique(radius[near].round(6), return_inverse=True)
    steps = np.diff(np.bincount(ring, response.ravel()[near]) / np.bincount(ring))
    spectrum = np.abs(np.exp(-1j * np.pi * np.outer(FREQUENCIES, distances[1:] + distances[:-1])) @ steps)
    return spectrum / max(spectrum[0], 1e-30)


def half_frequency(response: Array, spacing_mm: float) -> float:
    """TTF50 in cycles per mm: where the transfer function first falls to a half, or Nyquist's if it never does."""
    curve = transfer_function(response)
    after = int(np.argmax(curve < 0.5))
    if after == 0:
        return float(FREQUENCIES[-1] / spacing_mm) if curve[0] else 0.0
    return float(np.interp(0.5, curve[[after, after - 1]], FREQUENCIES[[after, after - 1]]) / spacing_mm)
