"""Limits on what a denoiser may remove, whatever scan it meets."""

import numpy as np
from scipy import ndimage

from ldct_core.hu import BODY_HU, Array
from ldct_core.noise import WINDOW, SliceNoise, about_plane, blocks

METAL_HU = (2000.0, 2500.0)  # denoising fades out between these
# And between these shares of the quietest noise that the model was trained on, by whether it works in units of noise.
QUIET = {False: (0.3, 0.65), True: (0.14, 0.22)}
CLUTTERED = (1.3, 2.1)  # and between these values of `SliceNoise.clutter`
# A body of this many pixels has flat windows to measure in, as at 2 mm, and bears that many times the clutter.
AMPLE_BODY_PIXELS, AMPLE_CLUTTER = (6_000, 12_000), 1.35
RAISED_BY_ANATOMY = (1.05, 1.2)  # clutter at which the level of the noise begins to be too high
LEAST_SHARE = 0.15  # less would be lost in rounding to whole HU
FLAT_SHARE = 30  # the percentile of the body's windows in which all that is removed is taken for noise
SUSPECT = (1.05, 1.35)  # of `gathering`
# A body of this many pixels has no coarse ones, and there the uneven noise of sharp kernels may raise that figure.
FINE_BODY_PIXELS, BENEFIT_OF_DOUBT = (20_000, 45_000), 0.25
LENIENT, STRICT = 16.0, 0.35  # the most energy that may go from around a pixel, in variances of the noise
AROUND = 5  # pixels


def share_for_noise(noise_hu: float, quietest_hu: float, follows_noise: bool) -> float:
    return float(np.interp(noise_hu, np.multiply(QUIET[follows_noise], quietest_hu), (0, 1)))


def share_for_clutter(clutter: float, hu: Array) -> float:
    borne = np.interp(np.count_nonzero(hu > BODY_HU), AMPLE_BODY_PIXELS, (1, AMPLE_CLUTTER))
    return float(np.interp(clutter / borne, CLUTTERED, (1, 0)))


def gathering(removed: Array, hu: Array, noise_hu: float, usual: float = 1.0) -> float:
    """How many times as much is removed at structure as in flat tissue: about 1 for noise, and more for anatomy.

    `usual` is that ratio for noise, if a method spares structure.
    """
    mean, variance = about_plane(blocks(hu - removed, WINDOW))
    energy, body = blocks(np.square(removed), WINDOW).mean(-1), mean > BODY_HU
    structure = variance > noise_hu**2
    if not (structure.any() and body.any()):
        return 1.0
    flat = body & (variance <= np.percentile(variance[body], FLAT_SHARE))
    ratio = np.sqrt(energy[structure].mean() / (energy[flat].mean() + 1e-9))
    benefit = np.interp(body.sum() * WINDOW**2, FINE_BODY_PIXELS, (0, BENEFIT_OF_DOUBT))
    return float(ratio / usual - benefit)


def limit(removed: Array, hu: Array, noise: SliceNoise, usual_gathering: float) -> None:
    """Scale down what is too strong to be noise, as a Wiener filter would.

    Streaks are far above the slice's level, so this is lenient until the removed signal gathers at structure.
    A method that spares structure is held to its own usual gathering where anatomy may have raised that level.
    """
    noise_hu, usual = noise.level_hu, float(np.interp(noise.clutter, RAISED_BY_ANATOMY, (1, usual_gathering)))
    suspicion = np.interp(gathering(removed, hu, noise_hu, usual), SUSPECT, (0, 1))
    allowed = LENIENT * (STRICT / LENIENT) ** suspicion * noise_hu**2
    removed /= np.maximum(ndimage.uniform_filter(np.square(removed), AROUND) / np.float32(allowed), 1)


def spare(removed: Array, hu: Array, padding: Array) -> None:
    """Take nothing from metal, and less beside padding, whose border is no real edge."""
    dense = hu > METAL_HU[0]
    removed[dense] *= np.interp(hu[dense], METAL_HU, (1, 0))
    if padding.any():
        removed *= np.maximum(1 - 3 * ndimage.uniform_filter(padding.astype(np.float32), 7), 0)
