"""The resolution levels of Fig. 1."""

import numpy as np

from ldct_core.compiled import kernel
from ldct_core.hu import Array

MULTIPLE = 32  # level 4 is an eighth of the size, and the seed cuts it into 4x4 patches
# Keys' cubic, a quarter of a pixel from the nearest sample.
FAR, NEXT, NEAREST, BEHIND = map(np.float32, (-0.0234375, 0.2265625, 0.8671875, -0.0703125))


def pad_to_fit(image: Array) -> Array:
    return np.pad(np.asarray(image, np.float32), [(0, -side % MULTIPLE) for side in image.shape], mode="symmetric")


def downscale(image: Array) -> Array:
    """Mean pooling."""
    pairs = image[::2] + image[1::2]
    return (pairs[:, ::2] + pairs[:, 1::2]) * np.float32(0.25)


def pyramid(image: Array, coarsest: int) -> dict[int, Array]:
    """The image at each level, where level 1 is the image itself."""
    levels = {1: image}
    for level in range(2, coarsest + 1):
        levels[level] = downscale(levels[level - 1])
    return levels


def upscale(image: Array) -> Array:
    """Eq. 2, by cubic interpolation."""
    doubled = np.empty((2 * image.shape[0], 2 * image.shape[1]), np.float32)
    _double(np.pad(image, 2, mode="edge"), doubled)
    return doubled


@kernel
def _double(padded: Array, doubled: Array) -> None:
    line = np.empty(padded.shape[1], np.float32)
    for row in range(doubled.shape[0]):
        centre, towards = row // 2 + 2, 1 if row % 2 else -1
        far, near = padded[centre + 2 * towards], padded[centre + towards]
        nearest, behind = padded[centre], padded[centre - towards]
        for x in range(len(line)):
            line[x] = FAR * far[x] + NEXT * near[x] + NEAREST * nearest[x] + BEHIND * behind[x]
        for x in range(len(line) - 4):
            shared = NEAREST * line[x + 2]
            doubled[row, 2 * x] = shared + FAR * line[x] + NEXT * line[x + 1] + BEHIND * line[x + 3]
            doubled[row, 2 * x + 1] = shared + FAR * line[x + 4] + NEXT * line[x + 3] + BEHIND * line[x + 1]
