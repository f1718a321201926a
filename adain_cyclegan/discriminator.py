"""The PatchGAN discriminator of Fig. 4."""

from itertools import pairwise

from adain_cyclegan.backend import Tensor, fast_dtype, ops
from adain_cyclegan.config import PAPER_WIDTH
from adain_cyclegan.convolution import Convolution
from adain_cyclegan.generator import SLOPE
from adain_cyclegan.savable import Model

KERNEL = 4
STRIDES = (2, 2, 2, 2, 1, 1)


def discriminator_layers(width: int) -> list[tuple[int, int, int, int]]:
    """Channels in and out, kernel size and stride. The channels double until the last layer, which has one."""
    channels = [1, *(width << stage for stage in range(len(STRIDES) - 1)), 1]
    return [(inputs, outputs, KERNEL, stride) for (inputs, outputs), stride in zip(pairwise(channels), STRIDES)]


class SpectralConvolution(Convolution):
    """With its kernel over that kernel's largest singular value, for which it keeps one vector of a power iteration.

    Keras's own wrapper rewrites the whole kernel on every call. Dividing the input comes to the same, and is less work.
    """

    def __init__(self, inputs: int, outputs: int, size: int, stride: int) -> None:
        super().__init__(inputs, outputs, size, stride)
        self.vector = self.add_weight((outputs,), "random_normal", trainable=False)

    def singular_value(self, training: bool) -> Tensor:
        matrix = ops.reshape(self.kernel, (-1, self.kernel.shape[-1]))
        left = ops.stop_gradient(ops.matmul(matrix, ops.reshape(self.vector, (-1, 1))))
        right = ops.matmul(ops.transpose(left) / ops.sqrt(ops.sum(ops.square(left))), matrix)[0]
        largest = ops.norm(right)
        if training:
            self.vector.assign(right / largest)
        return largest

    def call(self, features: Tensor, training: bool = False) -> Tensor:  # type: ignore[override]
        return super().call(features * ops.cast(1 / self.singular_value(training), features.dtype))


class Discriminator(Model):
    """The text names no normalisation. Normalising features would hide the strength of the noise, which is what a
    discriminator has to judge, so the kernels are normalised instead. `gain` then sets how steep its score can be.
    It spares a patch's mean, which would otherwise drown the noise in an image without the wavelet.
    """

    def __init__(self, width: int = PAPER_WIDTH, *, gain: float = 1.0) -> None:
        super().__init__(autocast=False)
        self.gain, self.built = gain, True
        self.convolutions = [SpectralConvolution(*layer) for layer in discriminator_layers(width)]

    def call(self, images: Tensor, training: bool = False) -> Tensor:
        """A map of scores: 1 for real, 0 for generated."""
        mean = ops.mean(images, (1, 2), keepdims=True)
        features = ops.cast(mean + self.gain * (images - mean), fast_dtype())
        for number, convolution in enumerate(self.convolutions):
            seen = ops.leaky_relu(features, SLOPE) if number else features
            features = convolution(seen, training=training)
        return ops.cast(features, "float32")
