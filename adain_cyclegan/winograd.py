"""A 3x3 convolution with a quarter of the multiplications, for layers of many channels."""

import numpy as np

from adain_cyclegan.backend import ON_TENSORFLOW, Tensor, fused, in_cache, is_compiling, is_on_cpu, ops
from ldct_core.hu import Array

# Winograd's F(4x4, 3x3), from Lavin and Gray (CVPR 2016): a tile of 6 gives 4 outputs for 6 multiplications.
TILE, OUTPUTS = 6, 4
OF_INPUT = np.array([
    [4, 0, -5, 0, 1, 0], [0, -4, -4, 1, 1, 0], [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0], [0, 2, -1, -2, 1, 0], [0, 4, 0, -5, 0, 1],
])  # fmt: skip
OF_KERNEL = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
OF_PRODUCT = np.array([[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]])
LARGEST_SIDE, FEWEST_CHANNELS = 128, 64  # beyond these the transforms cost more than they save


def pays(features: Tensor, kernel: Tensor) -> bool:
    """It does on a training patch, if the transforms are compiled. bfloat16 is too coarse for them."""
    fits = all(side and side <= LARGEST_SIDE and side % OUTPUTS == 0 for side in features.shape[1:3])
    wide = kernel.shape[0] == 3 and min(kernel.shape[2:]) >= FEWEST_CHANNELS
    plain = features.shape[0] is not None and features.dtype == "float32"
    return fits and wide and plain and ON_TENSORFLOW and is_on_cpu() and is_compiling()


def _combined(matrix: Array, parts: list[Tensor]) -> list[Tensor]:
    return [sum(float(factor) * part for factor, part in zip(row, parts) if factor) for row in matrix]


@fused
def _to_tiles(values: Tensor) -> Tensor:
    """(lines, side, rest) to (TILE, lines, tiles, rest), with zero padding."""
    lines, side, rest = values.shape
    groups = ops.reshape(ops.pad(values, ((0, 0), (1, OUTPUTS - 1), (0, 0))), (lines, -1, OUTPUTS, rest))
    places = (divmod(place, OUTPUTS) for place in range(TILE))
    return ops.stack(_combined(OF_INPUT, [groups[:, group : group + side // OUTPUTS, at] for group, at in places]))


@fused
def _from_tiles(products: Tensor) -> Tensor:
    """(TILE, lines, tiles, rest) to (lines, tiles, OUTPUTS, rest)."""
    return ops.stack(_combined(OF_PRODUCT, ops.unstack(products)), 2)


def convolve(features: Tensor, kernel: Tensor) -> Tensor:
    """With zero padding, for sides that are multiples of 4. Tiles are transformed down, then across."""
    (_, rows, columns, inputs), outputs = features.shape, kernel.shape[-1]
    transform = np.einsum("di,aj->adij", OF_KERNEL, OF_KERNEL).reshape(TILE**2, 9).astype(np.float32)
    weights = ops.reshape(ops.matmul(transform, ops.reshape(kernel, (9, -1))), (TILE**2, inputs, outputs))

    def of(some: Tensor) -> Tensor:
        tiles = _to_tiles(ops.reshape(some, (-1, rows, columns * inputs)))
        tiles = _to_tiles(ops.reshape(tiles, (-1, columns, inputs)))
        products = ops.matmul(ops.reshape(tiles, (TILE**2, -1, inputs)), weights)
        products = _from_tiles(ops.reshape(products, (TILE, -1, columns // OUTPUTS, outputs)))
        products = _from_tiles(ops.reshape(products, (TILE, -1, rows // OUTPUTS, columns * outputs)))
        return ops.reshape(products, (-1, rows, columns, outputs))

    return in_cache(of, features)
