"""What counts as a CT image in Hounsfield units, and which of its pixels are not measurements."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ldct_core.errors import NotUsable, Unreadable

Array = NDArray[Any]

AIR_HU = -1000.0
FLOOR_HU = -1024.0  # scanners store nothing lower
BODY_HU = -500.0  # tissue lies above it, and air and lung below
PADDING_HU = -3024.0  # what readers turn declared padding into; any value under LOWEST_HU is treated alike
LOWEST_HU = -1499.0
HIGHEST_HU = 3071.0
MAX_SIDE = 2048
MAX_SLICES = 20_000


def check_dimensions(shape: tuple[int, ...], name: str) -> None:
    if len(shape) not in (2, 3) or min(shape) < 1:
        raise NotUsable(name, f"expected a slice or a stack of slices, found shape {shape}")


def check_shape(shape: tuple[int, ...], name: str) -> None:
    """Refuse what is not (rows, columns) or (slices, rows, columns) within the size limits."""
    check_dimensions(shape, name)
    if max(shape[-2:]) > MAX_SIDE or (len(shape) == 3 and shape[0] > MAX_SLICES):
        raise NotUsable(name, f"shape {shape} is over the limit of {MAX_SLICES} slices of {MAX_SIDE}x{MAX_SIDE}")


def check_finite(values: Array, name: str) -> None:
    if not np.isfinite(values).all():
        raise Unreadable(name, "holds values that are not finite (NaN or infinity)")


def _water_is_at_1000(values: Array) -> bool:
    """Whether, padding apart, there is no air, and a narrow peak of tissue where the intercept's absence puts it."""
    values = values[values > max(values.min(), LOWEST_HU)]
    dense = values[values > 300]
    if dense.size <= 0.1 * values.size or np.percentile(values, 1) < -100:
        return False
    lower, middle, upper = np.percentile(dense, (35, 50, 65))
    return bool(850 < middle < 1150 and upper - lower < 200)


def check_hu(values: Array, name: str) -> None:
    """Refuse values that cannot be HU. Crops without air and constant images pass."""
    lowest, highest = float(values.min()), float(values.max())
    check_finite(np.array([lowest, highest]), name)
    found = f"values from {lowest:.4g} to {highest:.4g} are not Hounsfield units (air is -1000, water 0); they"
    if lowest == highest:
        return
    if max(-lowest, highest) <= 16:
        raise NotUsable(name, f"{found} look normalised")
    if max(-lowest, highest) > 100_000:
        raise NotUsable(name, f"{found} are far too large")
    if values.size < 1024:
        return
    sample = values.flat[:: 1 + 2 * (values.size // 50_000)]
    if lowest >= 0:
        dark, middle, bright = np.percentile(sample, [1, 50, 99])
        if dark <= 0.03 * bright or middle > 700:
            raise NotUsable(name, f"{found} look like grey levels, or stored values without their rescale intercept")
    elif _water_is_at_1000(sample):
        raise NotUsable(name, f"{found} look like stored values without their rescale intercept")


def padding_mask(hu: Array) -> Array:
    """Pixels outside the scanned field: far below air, or in a flat region that fills a corner."""
    mask = hu <= LOWEST_HU
    corners = [np.s_[:3, :3], np.s_[:3, -3:], np.s_[-3:, :3], np.s_[-3:, -3:]] if min(hu.shape) > 3 else []
    flat = [corner for corner in corners if np.ptp(hu[corner]) == 0 and not mask[corner].all()]
    for value in {hu[corner][0, 0] for corner in flat}:
        regions, _ = ndimage.label(hu == value)
        for label in {regions[corner][0, 0] for corner in flat} - {0}:
            mask |= regions == label
    return mask


def tame(hu: Array, padding: Array | None = None) -> Array:
    """The slice as a model should see it: padding turned to air, and metal cut to the 12-bit range."""
    padding = padding_mask(hu) if padding is None else padding
    tamed = np.minimum(hu, HIGHEST_HU, dtype=np.float32, order="C")
    tamed[padding & (np.abs(tamed - AIR_HU) > 24)] = AIR_HU
    return tamed
