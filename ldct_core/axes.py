"""Which axis of a bare volume its slices follow each other along.

No one sign is safe, so each axis collects points from the shape and the pixels, and one has to lead clearly.
"""

import numpy as np

from ldct_core.errors import InputError, Unreadable
from ldct_core.hu import AIR_HU, BODY_HU, HIGHEST_HU, Array
from ldct_core.slices import spread

FEWEST_PIXELS = 8  # a shorter axis is no side of a CT slice, and has too few steps to compare
LINES, LAGS = 32, (1, 2, 4, 8, 16)
CUSTOM = (0.2, -0.9, 0.0)  # slices come first or last, and hardly ever between the rows and the columns
SHORTEST, THIN, SQUARE, SCANNER_MATRIX, CROSSED = 0.5, 2.0, 0.4, 1.0, 1.5
USUAL_LEAD, UNUSUAL_LEAD = 0.35, 0.6
# With no help from the shape, as a chest wall can mislead in a small crop.
UNSUPPORTED_LEAD, SMALL_CROP = 1.5, 100


def _lines(volume: Array, axis: int, rescale: tuple[float, float]) -> Array:
    """(lines, pixels) in HU: an even sample of the lines along an axis, so that a large file is not read whole."""
    moved = np.moveaxis(volume, axis, -1)
    lines = moved[np.ix_(*(spread(side, LINES) for side in moved.shape[:2]))].reshape(-1, moved.shape[2])
    return np.clip(np.nan_to_num(lines * np.float32(rescale[0]) + rescale[1]), AIR_HU, HIGHEST_HU)


def _roughness(lines: Array, lags: list[int]) -> Array:
    """Logarithms of how much the noise and the anatomy change over each distance."""
    changes = []
    for lag in lags:
        steps = np.abs(lines[:, lag:] - lines[:, :-lag])
        in_tissue = steps[np.minimum(lines[:, lag:], lines[:, :-lag]) > BODY_HU]
        quiet = in_tissue[in_tissue <= np.median(in_tissue)].mean() if in_tissue.size else 0
        changes += [quiet, np.sqrt(np.mean(steps**2))]
    return np.log(np.add(changes, 0.5))


def _points_from_pixels(volume: Array, rescale: tuple[float, float]) -> Array:
    """A slice's two axes are alike, and the body ends within them, while it runs on through the first or last slice."""
    lines = [_lines(volume, axis, rescale) for axis in range(3)]
    roughness = [_roughness(own, [lag for lag in LAGS if 2 * lag <= min(volume.shape)]) for own in lines]
    unlike = np.array([np.sqrt(np.mean((roughness[axis - 1] - roughness[axis - 2]) ** 2)) for axis in range(3)])
    body = [(own > BODY_HU).mean(0) for own in lines]
    at_ends = np.array([max(share[0], share[-1]) / (share.max() + 1e-9) for share in body])
    return CROSSED * at_ends - np.log(unlike + 0.1)


def _points_from_shape(shape: tuple[int, ...], axis: int) -> float:
    own, (smaller, larger) = shape[axis], sorted((shape[axis - 1], shape[axis - 2]))
    square = own != smaller == larger
    return (
        SHORTEST * (own < 0.8 * smaller)
        + THIN * (own < 32 and 2 * own <= smaller)
        + SQUARE * square
        + SCANNER_MATRIX * (square and smaller >= 256)
    )


def find_slice_axis(
    volume: Array, name: str, given: int | None, option: str, rescale: tuple[float, float] = (1, 0), usual: int = 0
) -> int:
    """`given` is the user's choice, which `option` makes. `rescale` turns the values into HU.

    `usual` is the axis that the format's custom suggests: 0 or 2.
    """
    if given is not None:
        if given not in range(-3, 3):
            raise InputError(f"{option} must be 0, 1 or 2, not {given}")
        return given % 3
    if short := [axis for axis in range(3) if volume.shape[axis] < FEWEST_PIXELS]:
        return usual if usual in short else min(short, key=volume.shape.__getitem__)
    points = _points_from_pixels(volume, rescale) + CUSTOM[:: -1 if usual else 1]
    from_shape = [_points_from_shape(volume.shape, axis) for axis in range(3)]
    points += from_shape
    *_, second, best = np.argsort(points)
    supported = from_shape[best] or max(volume.shape) > SMALL_CROP
    lead = UNSUPPORTED_LEAD if not supported else USUAL_LEAD if best == usual else UNUSUAL_LEAD
    if best != 1 and from_shape[1] and points[1] - CUSTOM[1] > points[best]:  # only custom speaks against the middle
        second, lead = 1, np.inf
    if points[best] - points[second] < lead and np.ptp(volume):
        raise Unreadable(
            name,
            f"with shape {volume.shape}, its slices could follow each other along axis {min(best, second)} or "
            f"axis {max(best, second)}, and the pixels do not tell; say which with {option}",
        )
    return int(best)
