"""The scan field's rim and the padding outside it, which differ between two doses for reasons other than noise.

In Mayo's TCIA series the padding is -1000 HU at low dose and -1024 HU at full dose, and only the low dose has a
truncation artefact at the rim, of up to 900 HU. A model that is trained on either learns to subtract it.
"""

from collections.abc import Sequence

import numpy as np

from ldct_core.errors import InputError
from ldct_core.hu import AIR_HU, HIGHEST_HU, Array, padding_mask
from ldct_core.slices import Slices

RIM_FRACTION = 1 / 16  # of the image's side; in those series the artefact falls to a tenth of its peak within it


def get_interior_mask(*slices: Array) -> Array:
    """Return the pixels that are neither padding nor on the scan field's rim in any of these slices of one shape.

    The field is a circle that reaches the image's borders, so padding that follows the body further in has no rim.
    """
    padding = np.logical_or.reduce([padding_mask(hu) for hu in slices])
    if not padding.any():
        return ~padding
    rows, columns = (np.arange(length, dtype=np.float32) - (length - 1) / 2 for length in padding.shape)
    radius, side = np.hypot.outer(rows, columns), min(padding.shape)
    field_radius = max(float(radius[padding].min()), side / 2)
    return ~padding & (radius < field_radius - RIM_FRACTION * side)


def read_training_slices(doses: Sequence[Slices], index: int) -> list[Array]:
    """Return slice `index` of one dose, or of both doses of a pair, with air in the padding and on the rim.

    Every method trains on these. Raises InputError if a pair's shapes differ.
    """
    slices = [dose[index] for dose in doses]
    if slices[0].shape != slices[-1].shape:
        raise InputError(f"pair {index}: the low dose is {slices[0].shape} and the full dose is {slices[-1].shape}")
    interior = get_interior_mask(*slices)
    return [np.where(interior, np.minimum(hu, HIGHEST_HU, dtype=np.float32), np.float32(AIR_HU)) for hu in slices]
