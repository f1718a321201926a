"""The wavelet high-frequency image (Sec. III-D, Fig. 3)."""

import numpy as np
import pywt

from adain_cyclegan.config import LEVEL, WAVELET
from ldct_core.hu import Array


def high_frequency(image: Array, wavelet: str = WAVELET, level: int = LEVEL) -> Array:
    """The inverse transform with the last LL band set to zero, for an image of any size.

    By linearity that is the image less the inverse transform of that band alone, so no detail band is kept.
    """
    band, shapes = image, []
    for _ in range(level):
        shapes.append(band.shape)
        for _ in range(2):  # along contiguous rows both times, which is PyWavelets' fast direction
            band = np.ascontiguousarray(pywt.dwt(band, wavelet)[0].T)
    for shape in reversed(shapes):
        for length in shape:
            band = pywt.idwt(np.ascontiguousarray(band.T), None, wavelet)[:, :length]
    return image - band
