"""CTformer, the convolution-free Token2Token transformer (Wang et al., Phys. Med. Biol. 2023).

Its loss is squared error. Tokens are kept as images (samples, rows, columns, channels).
"""

import math
from itertools import product
from typing import Any

import numpy as np

from adain_cyclegan.backend import Layer, Tensor, keras, ops
from adain_cyclegan.config import PAPER_WIDTH
from ldct.baselines.config import CTFORMER_PATCH
from ldct.baselines.recipe import NOISE, Baseline, BaselineRecipe

PATCH, KEPT = CTFORMER_PATCH, 32  # of overlapped inference: each patch gives only its middle
PATCHES_AT_ONCE = 64
TOKEN, STRIDE = 7, 2  # of the first tokens, in pixels
SIDES = (29, 25, 23)  # of the grid of tokens after each unfolding
SHIFT, HEAD = 2, 8
CHANGE_IN_NOISES = 0.25  # what an output of 1 is worth; a dozen tokens overlap at each pixel
TO_TOKENS = np.eye(TOKEN**2, dtype=np.float32).reshape(TOKEN, TOKEN, 1, -1)


def _gelu(values: Tensor) -> Tensor:
    """TensorFlow's own uses an operation that ONNX lacks."""
    return values * (1 + ops.erf(values * 0.5**0.5)) / 2


def _dense(inputs: int, outputs: int, **options: Any) -> keras.Layer:
    layer = keras.layers.Dense(outputs, kernel_initializer=keras.initializers.TruncatedNormal(0, 0.02), **options)
    layer.build((None, inputs))
    return layer


def _norm(channels: int) -> keras.Layer:
    layer = keras.layers.LayerNormalization(epsilon=1e-5)
    layer.build((None, None, channels))
    return layer


def _flat(tokens: Tensor) -> Tensor:
    return ops.reshape(tokens, (-1, tokens.shape[1] * tokens.shape[2], tokens.shape[3]))


def _square(tokens: Tensor) -> Tensor:
    side = math.isqrt(tokens.shape[1])
    return ops.reshape(tokens, (-1, side, side, tokens.shape[2]))


def shifted(tokens: Tensor, by: int) -> Tensor:
    """The cyclic shift. TensorFlow's `roll` does not convert to ONNX."""
    order = np.roll(np.arange(tokens.shape[1]), by)
    return ops.take(ops.take(tokens, order, 1), order, 2)


def unfold(tokens: Tensor, dilation: int) -> Tensor:
    """Each 3x3 tokens become one."""
    side, starts = tokens.shape[1] - 2 * dilation, range(0, 3 * dilation, dilation)
    return ops.concatenate([tokens[:, i : i + side, j : j + side] for i, j in product(starts, starts)], -1)


def fold(tokens: Tensor, dilation: int) -> Tensor:
    """The adjoint of `unfold`."""
    margins = [(start, 2 * dilation - start) for start in range(0, 3 * dilation, dilation)]
    parts = zip(ops.split(tokens, 9, -1), product(margins, margins))
    return sum(ops.pad(part, ((0, 0), down, across, (0, 0))) for part, (down, across) in parts)


class Block(Layer):
    """Attention and a perceptron, each after a normalisation and with a shortcut. A subclass supplies `attended`."""

    def __init__(self, inputs: int, outputs: int, hidden: int, bias: bool) -> None:
        super().__init__()
        self.outputs, self.norms = outputs, [_norm(inputs), _norm(outputs)]
        self.into, self.out = _dense(inputs, 3 * outputs, use_bias=bias), _dense(outputs, outputs)
        self.perceptron = [_dense(outputs, hidden, activation=_gelu), _dense(hidden, outputs)]

    def call(self, grid: Tensor) -> Tensor:
        tokens = _flat(grid)
        tokens = self.attended(tokens, *ops.split(self.into(self.norms[0](tokens)), 3, -1))
        return _square(tokens + self.perceptron[1](self.perceptron[0](self.norms[1](tokens))))

    def macs(self, side: int) -> int:
        weights = sum(math.prod(layer.kernel.shape) for layer in (self.into, self.out, *self.perceptron))
        return side**2 * (weights + self.attention_macs(side**2))


class Performer(Block):
    """The paper's modules A to D. Random features make its attention linear in the number of tokens."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, outputs, bias=True)
        count = max(outputs // 2, 1)
        self.random = self.add_weight((outputs, count), keras.initializers.Orthogonal(count**0.5), trainable=False)

    def _features(self, tokens: Tensor) -> Tensor:
        exponent = ops.matmul(tokens, self.random) - ops.sum(ops.square(tokens), -1, keepdims=True) / 2
        return ops.exp(exponent) / self.random.shape[1] ** 0.5

    def attended(self, tokens: Tensor, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """The shortcut starts at the values, since the number of channels changes."""
        queries, keys = self._features(queries), self._features(keys)
        total = ops.sum(queries * ops.sum(keys, 1, keepdims=True), -1, keepdims=True) + 1e-8
        return values + self.out(ops.matmul(queries, ops.matmul(ops.swapaxes(keys, 1, 2), values)) / total)

    def attention_macs(self, tokens: int) -> int:
        return 4 * math.prod(self.random.shape)


class Transformer(Block):
    def __init__(self, channels: int) -> None:
        super().__init__(channels, channels, 2 * channels, bias=False)
        self.head = math.gcd(channels, HEAD)

    def attended(self, tokens: Tensor, *parts: Tensor) -> Tensor:
        by_head = (-1, tokens.shape[1], self.outputs // self.head, self.head)
        queries, keys, values = (ops.swapaxes(ops.reshape(part, by_head), 1, 2) for part in parts)
        weights = ops.softmax(ops.matmul(queries / self.head**0.5, ops.swapaxes(keys, 2, 3)))
        return tokens + self.out(ops.reshape(ops.swapaxes(ops.matmul(weights, values), 1, 2), (-1, *tokens.shape[1:])))

    def attention_macs(self, tokens: int) -> int:
        return 2 * tokens * self.outputs


def _positions(side: int, channels: int) -> Any:
    """The sinusoidal position of each token."""
    channel = np.arange(channels)
    angles = np.arange(side**2)[:, None] / 10_000 ** (channel // 2 * 2 / channels)
    return np.where(channel % 2, np.cos(angles), np.sin(angles)).reshape(side, side, channels).astype(np.float32)


class CTformer(Baseline):
    """1,382,413 trained parameters at width 64. It trains on 64x64 patches; a slice's sides are multiples of 32."""

    def __init__(self, width: int = PAPER_WIDTH, *, output_scale: float = 1.0) -> None:
        super().__init__()
        self.encoder = [Performer(TOKEN**2, width), Performer(9 * width, width)]
        self.down, self.middle, self.norm = _dense(9 * width, width), Transformer(width), _norm(width)
        self.up, self.decoder = _dense(width, 9 * width), [Performer(width, 9 * width), Performer(width, TOKEN**2)]
        self.output_scale, self.built = output_scale, True

    def noise_in(self, patches: Tensor) -> Tensor:
        first = self.encoder[0](ops.conv(patches / NOISE, TO_TOKENS, STRIDE))
        second = self.encoder[1](unfold(shifted(first, SHIFT), 2))
        tokens = self.down(unfold(shifted(second, SHIFT), 1))
        tokens = _square(self.norm(_flat(self.middle(tokens + _positions(*tokens.shape[2:])))))
        tokens = self.decoder[0](shifted(fold(self.up(tokens), 1), -SHIFT) + second)
        tokens = self.decoder[1](shifted(fold(tokens, 2), -SHIFT) + first)
        noise = ops.conv_transpose(tokens, TO_TOKENS, STRIDE)
        return self.output_scale * ops.pad(noise, ((0, 0), (0, 1), (0, 1), (0, 0)))  # no token has the last pixels

    def call(self, images: Tensor, window: Any = None, training: bool = False) -> Tensor:
        return images - (self.noise_in(images) if training else self._overlapped(images))

    def _overlapped(self, images: Tensor) -> Tensor:
        margin, (down, across) = (PATCH - KEPT) // 2, (side // KEPT for side in images.shape[1:3])
        for axis, count in ((1, down), (2, across)):
            mirrored = np.pad(np.arange(count * KEPT), margin, "reflect")
            images = ops.take(images, np.concatenate([mirrored[at * KEPT :][:PATCH] for at in range(count)]), axis)
        patches = ops.reshape(
            ops.swapaxes(ops.reshape(images, (-1, PATCH, across, PATCH)), 1, 2), (-1, PATCH, PATCH, 1)
        )
        starts = range(0, patches.shape[0], PATCHES_AT_ONCE)
        noise = ops.concatenate([self.noise_in(patches[at : at + PATCHES_AT_ONCE]) for at in starts])
        kept = ops.reshape(noise[:, margin:-margin, margin:-margin], (-1, across, KEPT, KEPT))
        return ops.reshape(ops.swapaxes(kept, 1, 2), (-1, down * KEPT, across * KEPT, 1))

    def macs_per_pixel(self) -> int:
        """Of its dense layers and attention. The patches overlap, so each pixel is worked on four times."""
        blocks = zip((*self.encoder, self.middle, *self.decoder), (*SIDES, *SIDES[1::-1]))
        projections = 2 * SIDES[-1] ** 2 * math.prod(self.down.kernel.shape)
        return round((sum(block.macs(side) for block, side in blocks) + projections) / KEPT**2)


class CTformerRecipe(BaselineRecipe):
    def generator(self) -> keras.Model:
        return CTformer(self.config.width, output_scale=CHANGE_IN_NOISES * NOISE)
