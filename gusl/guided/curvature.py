"""An image's second differences along and across its own edges. Noise is in both, and anatomy mostly in the second."""

import numpy as np

from gusl.guided.context import box_mean
from ldct_core.compiled import index, kernel
from ldct_core.hu import Array
from ldct_core.parallel import in_bands

PLANES = 5
HALF, TWO, FAINT = map(np.float32, (1 / 2, 2, 1e-3))


def fill_curvatures(image: Array, smooth: Array, planes: Array) -> None:
    """The energy of `smooth`'s gradient; then the curvatures along and across, of `image` and of `smooth`."""
    rows, products = len(image), np.empty((3, *image.shape), np.float32)
    image, smooth = (np.pad(one, 1, mode="edge") for one in (image, smooth))
    in_bands(_gradient_products, rows, smooth, products)
    tensor = [box_mean(product, 2) for product in products]
    np.add(tensor[0], tensor[2], out=planes[0])
    for number, one in enumerate((image, smooth)):
        in_bands(_curvatures, rows, one, *tensor, planes[1 + 2 * number], planes[2 + 2 * number])


@kernel
def _gradient_products(first: int, end: int, padded: Array, products: Array) -> None:
    for row in range(first, end):
        above, below, left, right = padded[row, 1:], padded[row + 2, 1:], padded[row + 1], padded[row + 1, 2:]
        for x in range(products.shape[2]):
            down, across = HALF * (below[x] - above[x]), HALF * (right[x] - left[x])
            products[0, row, x], products[1, row, x], products[2, row, x] = down * down, down * across, across * across


@kernel
def _curvatures(
    first: int, end: int, padded: Array, downs: Array, mixed: Array, acrosses: Array, along: Array, across: Array
) -> None:
    for row in range(first, end):
        above, centre, below = padded[row], padded[row + 1], padded[row + 2]
        for left in range(along.shape[1]):
            x, right = index(left + 1), index(left + 2)
            vertical, level = above[x] + below[x] - TWO * centre[x], centre[left] + centre[right] - TWO * centre[x]
            twist = HALF * (above[left] + below[right] - above[right] - below[left])
            steep = downs[row, left] * vertical + acrosses[row, left] * level + mixed[row, left] * twist
            across[row, left] = steep / (downs[row, left] + acrosses[row, left] + FAINT)
            along[row, left] = vertical + level - across[row, left]
