"""Keeping what is coarse, which the guided configuration does last: each tissue's mean, and faint, wide lesions.

Low and full doses differ slightly in bone, and a model learns that. On another scanner the correction is an error.
"""

import numpy as np
from scipy import ndimage

from gusl.pyramid import downscale, upscale
from ldct_core.hu import FLOOR_HU, Array
from ldct_core.noise import heaviness, ramp

KNOTS_HU = np.array([-1000, -800, -400, -100, 50, 200, 350, 550, 850, 1500], np.float32)
PRIOR_SAMPLES = 3  # pull a tissue that is hardly there towards no correction
UNCLIPPED_HU = (-600, -300)  # between these a tissue comes out of the floor's reach, even in heavy noise
TAIL = 0.3  # deviations; how far a Gaussian lies, on average, beyond a limit that is two or three of them away


def _by_brightness(removed: Array, brightness: Array) -> Array:
    """The part of the removed signal that follows brightness, as straight lines between KNOTS_HU."""
    place: Array = np.asarray(np.interp(brightness, KNOTS_HU, np.arange(len(KNOTS_HU)) * (1 - 1e-9)))
    knot, share = place.astype(np.intp), place % 1

    def sums(lower: Array, upper: Array) -> Array:
        below, above = (np.bincount(knot.ravel(), part.ravel(), len(KNOTS_HU)) for part in (lower, upper))
        return below + np.roll(above, 1)

    overlap = sums(share * (1 - share), 0 * share)[:-1]
    gram = np.diag(sums((1 - share) ** 2, share**2) + PRIOR_SAMPLES) + np.diag(overlap, 1) + np.diag(overlap, -1)
    bias = np.linalg.solve(gram, sums((1 - share) * removed, share * removed))
    return (bias[knot] + share * np.diff(bias)[knot]).astype(np.float32)


def _low_pass(image: Array, sigma: float) -> Array:
    """A Gaussian blur, and that of what it leaves: this passes wide things whole."""
    once = ndimage.gaussian_filter(image, sigma, truncate=3)
    return once + ndimage.gaussian_filter(image - once, sigma, truncate=3)


def _cut_off(low: Array, restored: Array, noise_hu: float) -> Array:
    """By how much the pixels that were clipped at -1024 HU have been raised. Where all is at that floor, none has."""
    return (low == FLOOR_HU) * (np.float32(TAIL) * np.clip(restored - FLOOR_HU, 0, noise_hu))


def keep_coarse(low: Array, restored: Array, noise_hu: float, lesion_sigma: float = 0) -> Array:
    """Give back what follows brightness. Unless `lesion_sigma` is 0, also all that is wider than so many pixels, but
    not what clipping has added to a mean.

    The ramp filter leaves CT little noise that wide, so a faint lesion keeps its contrast at almost no cost.
    Brightness is smoothed first, or the noise left in it would pass for signal.
    """
    unclipped = low - _cut_off(low, restored, noise_hu) if lesion_sigma else low
    removed, brightness = downscale(unclipped - restored), ndimage.gaussian_filter(downscale(low), 1.0, radius=3)
    returned = _by_brightness(removed, brightness)
    if lesion_sigma:
        returned += _low_pass(removed - returned, lesion_sigma / 2)
    # Heavy noise is cut off at -1024 HU, which brightens air and lung, and it hides faint lesions. So only the
    # means of brighter tissues are given back, and they are told apart after more smoothing.
    heavy = heaviness(noise_hu)
    returned *= 1 - heavy
    if lesion_sigma and heavy:
        calmer = ndimage.gaussian_filter(downscale(low), 2.0)
        returned += heavy * ramp(calmer, UNCLIPPED_HU) * _by_brightness(removed, calmer)
    return restored + upscale(returned)
