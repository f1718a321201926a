"""Giving back the contrast that a network has taken from fine anatomy.

Normalised features cannot tell a bed of small vessels from strong noise, but the slice's measured noise can.
`arrays` is NumPy, or Keras's `ops` where this is to become part of a graph.
"""

from typing import Any

import numpy as np

from adain_cyclegan.backend import Tensor
from ldct_core.noise import ramp

SHIFTS = (1, 1, 2, 2, 2)  # adding an image to itself at each of these is nearly a Gaussian blur of 1.9 pixels
LUNG_TO_TISSUE_HU = (-600.0, -300.0)
# The most energy of detail that can be noise left over, in variances of the slice's noise. Lung and air are no noisier
# than the tissue that it is measured in, while streaks in that tissue can be far stronger.
IN_LUNG, IN_TISSUE = 0.4, 5.0
RIB_SHIFTS = (1, 1, 1, 1), (1, 2, 2, 4, 4, 5)  # a rib's width lies between these blurs, of 1 and 4 pixels
AT_RIB_WIDTH = 0.08  # the same bound there, where heavy noise has little of its energy


def _smooth(image: Tensor, arrays: Any, shifts: tuple[int, ...] = SHIFTS) -> Tensor:
    down, across = (np.pad(np.arange(side), sum(shifts) // 2, "symmetric") for side in image.shape)
    image = arrays.take(arrays.take(image, down, 0), across, 1)
    for shift in shifts:
        image = image[shift:] + image[:-shift]
        image = image[:, shift:] + image[:, :-shift]
    return image / 4 ** len(shifts)


def _copy(kept: Tensor, taken: Tensor, of_noise: Any, arrays: Any) -> Tensor:
    """The part of `taken` that is a fainter copy of `kept`.

    It is fitted around each pixel, and counts as far as the kept detail is more than noise could be.
    """
    energy = arrays.maximum(_smooth(kept * kept, arrays), of_noise)
    copied = arrays.maximum(_smooth(taken * kept, arrays), 0) / energy
    return kept * copied * (1 - of_noise / energy)


def without_vessels(found: Tensor, hu: Tensor, noise_hu: Any, arrays: Any = np) -> Tensor:
    """The noise `found` in a slice, less its copy of the finest detail that is kept."""
    around, taken = _smooth(hu, arrays), found - _smooth(found, arrays)
    of_noise = (IN_LUNG + (IN_TISSUE - IN_LUNG) * ramp(around, LUNG_TO_TISSUE_HU)) * noise_hu**2
    return found - _copy(hu - around - taken, taken, of_noise, arrays)


def ribs_in(found: Tensor, hu: Tensor, noise_hu: Any, arrays: Any) -> Tensor:
    """Its copy of wider detail. In heavy noise thin bone is too faint an edge for the generator to spare."""
    fine, wide = RIB_SHIFTS
    kept, taken = (_smooth(image, arrays, fine) - _smooth(image, arrays, wide) for image in (hu - found, found))
    return _copy(kept, taken, AT_RIB_WIDTH * noise_hu**2, arrays)
