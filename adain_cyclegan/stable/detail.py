"""Filters that keep the networks to the noise and away from the anatomy. Widths are Gaussian sigmas, in pixels.

Stored weights mean what they do only through these numbers, so changing one needs a new recipe.
"""

import numpy as np
from scipy import ndimage

from adain_cyclegan.backend import Tensor, ops

NOISE = 1 / 32  # the stable recipe scales every low-dose slice to this standard deviation
DETAIL_WIDTH = 2.0  # what is finer than this is detail
MEAN_WIDTH = 2.8  # CT noise has almost nothing coarser than this
STRENGTH_WIDTH = 6.0  # of the region in which the strength of the noise is read
STRENGTH_GAIN = 0.7  # squashes edges there, and leaves the noise nearly linear
CHANGE_IN_NOISES = 2.0  # what a generator's output of 1 is worth where that strength is 1
EDGE_WIDTH = 1.0  # of the edges at which a change fades out
EDGE_FADE = 0.3  # an edge of energy 1 / EDGE_FADE halves the change


def blur(images: Tensor, sigma: float) -> Tensor:
    """A Gaussian blur. As two matrix products it is many times faster than a one-channel convolution."""
    down, across = (ndimage.gaussian_filter1d(np.eye(side, dtype=np.float32), sigma, 0) for side in images.shape[1:3])
    return ops.matmul(ops.matmul(down, images[..., 0]), across.T)[..., None]


def detail(images: Tensor, gain: float) -> Tensor:
    """Fine detail, with edges squashed to the size of the noise."""
    return ops.tanh(gain / NOISE * (images - blur(images, DETAIL_WIDTH)))


def without_mean(images: Tensor) -> Tensor:
    return images - blur(images, MEAN_WIDTH)


def edge_energy(images: Tensor, scale: float) -> Tensor:
    """The local energy of structure a few times `scale` pixels wide, in units of the noise's variance."""
    return ops.stop_gradient(blur(ops.square((blur(images, scale) - blur(images, 2 * scale)) / NOISE), scale))


def confine(change: Tensor, images: Tensor) -> Tensor:
    """A generator's change, made unable to shift a tissue or to soften an edge that stands far above the noise.

    Normalised features have forgotten how strong the noise is, so the change is scaled by the local strength here.
    """
    strength = ops.stop_gradient(ops.sqrt(blur(ops.square(detail(images, STRENGTH_GAIN)), STRENGTH_WIDTH)))
    scaled = CHANGE_IN_NOISES * NOISE * strength * change
    return without_mean(scaled) / (1 + EDGE_FADE * edge_energy(images, EDGE_WIDTH))
