"""Denoising with a trained generator (Fig. 3)."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from adain_cyclegan.adain import WINDOW_BLOCKS
from adain_cyclegan.backend import Tensor, check_not_forked, compile_inference, ops
from adain_cyclegan.recipe import Recipe
from adain_cyclegan.tiles import in_tiles
from ldct_core.denoiser import Denoiser
from ldct_core.hu import Array
from ldct_core.model_file import write_model
from ldct_core.paths import AnyPath
from ldct_core.runs import settings_of

SMALLEST_SIDE = 32  # images are padded to a multiple of this; unpadded convolutions need more than 20 pixels


class NetworkDenoiser(Denoiser):
    """`weights` are the generator's. The proposed method's are followed by F's, which only `switch` reads."""

    has_own_threads = True

    def __init__(self, recipe: Recipe, training: dict[str, Any], weights: list[Array]) -> None:
        check_not_forked()
        self.recipe, self.config, self.training = recipe, recipe.config, training
        self.generator = recipe.generator()
        self.window, self.follows_noise = recipe.window, recipe.follows_noise
        self._to_full = compile_inference(self.generator, window=self.window)
        self.set_weights(weights)

    @property
    def summary(self) -> str:
        config = self.config
        return f"{config.method}, {config.recipe} recipe, width {config.width}, {config.steps:,} steps"

    def set_weights(self, weights: list[Array]) -> None:
        """Kernels are rounded to float16, as the file keeps them, so that saving changes no result."""
        self.weights = [array.astype(np.float16 if array.ndim == 4 else np.float32) for array in weights]
        self.generator.set_weights([array.astype(np.float32) for array in self.weights[: len(self.generator.weights)]])

    def pattern(self, hu: Tensor, noise_hu: Any, network: Any, seen: Any = None, arrays: Any = np) -> Tensor:
        """Fig. 3: the noise pattern, in HU, is the network's input less its output.

        `seen` and `arrays` stand in for the recipe's and for NumPy where all of this is to become one graph.
        """
        check_not_forked()
        unit = self.recipe.unit_hu(noise_hu)
        multiple = math.lcm(self.window // WINDOW_BLOCKS if self.window else 1, SMALLEST_SIDE)
        given = (seen or self.recipe.seen)(
            self.recipe.prepared(hu, noise_hu, self.training["quietest_noise_hu"]) / unit
        )
        for axis, side in enumerate(hu.shape):
            if side % multiple:
                given = arrays.take(given, np.pad(np.arange(side), (0, -side % multiple), "symmetric"), axis)

        def whole(image: Tensor) -> Tensor:
            return network(image[None, :, :, None])[0, :, :, 0]

        # Statistics of the whole slice, as the paper takes them, cannot be had from tiles.
        is_tiled = self.window or self.recipe.is_local
        output = in_tiles(whole, given, multiple, arrays.concatenate) if is_tiled else whole(given)
        return self.recipe.corrected((given - output)[: hu.shape[0], : hu.shape[1]] * unit, hu, noise_hu, arrays)

    def restore(self, hu: Array, noise_hu: float) -> Array:
        noise_hu = float(noise_hu)
        return hu - self.pattern(hu, noise_hu, self._to_full) * float(self.recipe.strength(noise_hu))

    def switch(self, hu: Array, low_noise_hu: float, to_low: bool) -> Array:
        """Fig. 5: the proposed generator under either code. `low_noise_hu` is the noise of this slice at low dose."""
        codes = self.recipe.code_generator()
        codes.set_weights(self.weights[len(self.generator.weights) :])
        code = codes(ops.full((1, 1), float(to_low)))
        network = compile_inference(self.generator, code=code, window=self.window)
        return hu - self.pattern(hu, float(low_noise_hu), network)

    def save(self, path: AnyPath) -> None:
        metadata = {"method": "adain", "config": settings_of(self.config), "training": self.training}
        write_model(path, metadata, numbered(self.weights))


def numbered(arrays: list[Array]) -> dict[str, Array]:
    return {str(number): array for number, array in enumerate(arrays)}


def in_order(arrays: Mapping[str, Array]) -> list[Array]:
    return [arrays[str(number)] for number in range(len(arrays))]
