"""The noise power spectrum (NPS)."""

import numpy as np

from ldct_core.hu import Array


def noise_power(regions_hu: Array, spacing_mm: float) -> Array:
    """The mean 2-D NPS, in HU² mm², of square regions, each less its best-fitting quadratic surface."""
    side = regions_hu.shape[-1]
    down, across = np.indices((side, side)).reshape(2, -1) / side
    surfaces = np.linalg.qr(np.stack([down**0, down, across, down**2, down * across, across**2], axis=1))[0]
    flat = regions_hu.reshape(-1, side * side)
    noise = (flat - flat @ surfaces @ surfaces.T).reshape(-1, side, side)
    return np.mean(np.abs(np.fft.fft2(noise)) ** 2, axis=0) * (spacing_mm / side) ** 2


def deviation_hu(power: Array, spacing_mm: float) -> float:
    """The root of the spectrum's integral."""
    return float(np.sqrt(power.mean()) / spacing_mm)


def radial(power: Array, spacing_mm: float) -> tuple[Array, Array]:
    """Frequencies in cycles per mm, up to Nyquist's, and the mean power on each ring."""
    side = len(power)
    steps = np.fft.fftfreq(side, 1 / side)
    ring = np.rint(np.hypot(steps[:, None], steps)).astype(int).ravel()
    means = np.bincount(ring, power.ravel()) / np.bincount(ring)
    return np.arange(1, side // 2 + 1) / (side * spacing_mm), means[1 : side // 2 + 1]


def mean_frequency(power: Array, spacing_mm: float) -> float:
    """The grain of the noise: lower is blotchier."""
    per_mm, profile = radial(power, spacing_mm)
    return float(per_mm @ profile / max(profile.sum(), 1e-30))


def texture_gap(power: Array, reference: Array) -> float:
    """The share of the radial power that lies at other frequencies than the reference's: 0 alike, 1 disjoint."""
    first, second = (radial(values, 1.0)[1] for values in (power, reference))
    return float(np.abs(first / max(first.sum(), 1e-30) - second / max(second.sum(), 1e-30)).sum() / 2)
