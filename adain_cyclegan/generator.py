"""The U-Net of Fig. 2: switchable with AdaIN layers, or with batch normalisation for the comparisons."""

from adain_cyclegan.adain import AdaIN, Code
from adain_cyclegan.backend import Tensor, fast_dtype, ops
from adain_cyclegan.batch_norm import BatchNorm
from adain_cyclegan.config import PAPER_WIDTH
from adain_cyclegan.convolution import Convolution, DecoderConvolution
from adain_cyclegan.savable import Model

SLOPE = 0.2
# In and out channels in widths, stride, and how many times smaller the result is than the image.
ENCODER = ((0, 1, 1, 1), (1, 2, 2, 2), (2, 4, 2, 4), (4, 8, 2, 8), (8, 8, 1, 8), (8, 4, 1, 8))
DECODER = ((8, 2, 1, 4), (4, 1, 1, 2), (2, 1, 1, 1))


def layer_channels(width: int) -> list[int]:
    """Of each normalised layer, and so the length of each AdaIN code."""
    return [outputs * width for _, outputs, _, _ in ENCODER + DECODER]


class Residual(Model):
    """A network that adds its input to its output. Subclasses supply `features` and a last convolution `out`.

    On normalised features a Glorot layer changes the image by about 1, which is 1,024 HU, and Adam needs thousands of
    steps to undo that. `output_scale` shrinks both the first change and Adam's steps on it. It must not be zero:
    at the identity both L1 losses have a kink, which holds the generator there.
    """

    def __init__(self, output_scale: float) -> None:
        super().__init__(autocast=False)
        self.output_scale, self.built = output_scale, True

    def change(self, images: Tensor, code: list[Code] | None, window: int | None, training: bool) -> Tensor:
        features = self.features(ops.cast(images, fast_dtype()), code, window, training)
        return self.output_scale * (ops.cast(self.out(features, bias=False), "float32") + self.out.bias)

    def call(
        self, images: Tensor, code: list[Code] | None = None, window: int | None = None, training: bool = False
    ) -> Tensor:
        return images + self.change(images, code, window, training)


class Generator(Residual):
    """5,900,865 parameters at width 64, or 5,908,801 with batch normalisation. Image sides are multiples of 8."""

    def __init__(self, width: int = PAPER_WIDTH, *, switchable: bool = True, output_scale: float = 1.0) -> None:
        super().__init__(output_scale)
        self.switchable = switchable
        self.convolutions = [
            kind(max(inputs * width, 1), outputs * width, stride=stride)
            for kind, rows in ((Convolution, ENCODER), (DecoderConvolution, DECODER))
            for inputs, outputs, stride, _ in rows
        ]
        self.norms = [AdaIN(SLOPE) if switchable else BatchNorm(channels, SLOPE) for channels in layer_channels(width)]
        self.out = Convolution(width, 1, size=1)

    def features(self, features: Tensor, code: list[Code] | None, window: int | None, training: bool) -> Tensor:
        skips: list[Tensor] = []
        for number, (*_, shrink) in enumerate(ENCODER + DECODER):
            joined = {"skip": skips.pop()} if number >= len(ENCODER) else {}
            # AdaIN subtracts the mean, and with it any bias; a running mean has the bias in it.
            result = self.convolutions[number](features, bias=not self.switchable, **joined)
            if self.switchable:
                features = self.norms[number](result, code=code and code[number], window=window and window // shrink)
            else:
                features = self.norms[number](result, training=training)
            if number < len(DECODER):
                skips.append(features)
        return features
