"""Small objects for training. A least-squares denoiser shrinks what its training set rarely shows."""

import numpy as np

from ldct_core.hu import BODY_HU, Array

WIDTHS = (1.6, 6.0)  # pixels at half maximum
CONSPICUITY = (6.0, 32.0)  # the peak in noises, times the width; at the lower end an object is lost in the noise
BRIGHT_SHARE = 0.7  # calcium, vessels and nodules are brighter than what lies around them
RARE_HU = (200.0, 500.0)  # objects thin out between these peaks: heavier noise does not make anatomy any brighter
POWERS = (2, 2, 4)  # of the radius in the profile: a Gaussian, or nearly a disc


def _log_uniform(bounds: tuple[float, float], count: int, random: np.random.Generator) -> Array:
    return np.exp(random.uniform(np.log(bounds[0]), np.log(bounds[1]), count))


def scattered(hu: Array, noise_hu: float, per_pixel: float, random: np.random.Generator) -> Array:
    """An image, in HU, of round objects at random places in the tissue of a slice."""
    tissue, image = np.flatnonzero(hu > BODY_HU), np.zeros(hu.shape, np.float32)
    count = round(per_pixel * len(tissue))
    widths = _log_uniform(WIDTHS, count, random)
    peaks_hu = noise_hu * _log_uniform(CONSPICUITY, count, random) / widths
    peaks_hu *= random.random(count) < np.interp(peaks_hu, RARE_HU, (1, 0))
    peaks_hu *= np.where(random.random(count) < BRIGHT_SHARE, 1, -1)
    places = np.transpose(np.unravel_index(random.choice(tissue, count), hu.shape)) + random.random((count, 2))
    for centre, width, peak_hu, power in zip(places, widths, peaks_hu, random.choice(POWERS, count)):
        spans = [np.arange(max(int(at - 1.3 * width), 0), min(int(at + 1.3 * width) + 2, side))
                 for at, side in zip(centre, hu.shape)]  # fmt: skip
        squares = np.add.outer(*((2 * (span - at) / width) ** 2 for span, at in zip(spans, centre)))
        image[np.ix_(*spans)] += peak_hu * 0.5 ** (squares ** (power / 2))
    return image
