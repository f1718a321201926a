"""Changing the size of a slice."""

import numpy as np
from PIL import Image

from ldct_core.hu import Array


def shrunk_shape(shape: tuple[int, ...], factor: float) -> tuple[int, ...]:
    return tuple(max(round(side / factor), 1) for side in shape)


def resized(image: Array, shape: tuple[int, ...]) -> Array:
    """By Lanczos's kernel, which keeps nearly all that the smaller of the two grids can hold."""
    if image.shape == shape:
        return image
    picture = Image.fromarray(np.asarray(image, np.float32))
    return np.array(picture.resize((shape[1], shape[0]), Image.Resampling.LANCZOS))
