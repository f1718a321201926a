"""Fig. 1: two ways to send images to either dose. Both take a list of batches, and for each its direction."""

from collections.abc import Sequence

import numpy as np

from adain_cyclegan.backend import Tensor, keras, ops
from adain_cyclegan.code_generator import CodeGenerator
from adain_cyclegan.savable import Model


class OneGenerator(Model):
    """Fig. 1(b), the proposed method: G, switched by F. All batches share one call, with a code for each sample."""

    def __init__(self, generator: keras.Model, codes: CodeGenerator) -> None:
        super().__init__()
        self.to_full, self.codes, self.built = generator, codes, True

    @property
    def kept(self) -> list[keras.Variable]:
        """What the model file holds. Only Fig. 5 needs F."""
        return [*self.to_full.weights, *self.codes.weights]

    def call(self, batches: list[Tensor], *, to_low: Sequence[bool]) -> list[Tensor]:
        switch = ops.repeat(np.array(to_low, np.float32)[:, None], ops.shape(batches[0])[0], axis=0)
        images = self.to_full(ops.concatenate(batches), code=self.codes(switch), training=True)
        return ops.split(images, len(batches))


class TwoGenerators(Model):
    """Fig. 1(a), the comparisons. One call for each batch, or batch normalisation would mix the doses."""

    def __init__(self, to_full: keras.Model, to_low: keras.Model) -> None:
        super().__init__()
        self.to_full, self.to_low, self.built = to_full, to_low, True

    @property
    def kept(self) -> list[keras.Variable]:
        return self.to_full.weights

    def call(self, batches: list[Tensor], *, to_low: Sequence[bool]) -> list[Tensor]:
        return [(self.to_low if low else self.to_full)(images, training=True) for images, low in zip(batches, to_low)]
