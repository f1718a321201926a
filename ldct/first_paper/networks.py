"""An unscaled generator with sliding statistics, and a discriminator with instance normalisation."""

from adain_cyclegan.adain import AdaIN
from adain_cyclegan.backend import Tensor, keras, ops
from adain_cyclegan.config import Config
from adain_cyclegan.convolution import Convolution
from adain_cyclegan.discriminator import discriminator_layers
from adain_cyclegan.generator import SLOPE
from adain_cyclegan.recipe import Noise, Recipe
from adain_cyclegan.stable.recipe import SMALLEST_WINDOW
from ldct.baselines.config import RED_CNN
from ldct.baselines.red_cnn import RedCNN


class InstanceDiscriminator(keras.Model):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolutions = [Convolution(*layer) for layer in discriminator_layers(width)]
        self.norm, self.built = AdaIN(SLOPE), True

    def call(self, images: Tensor, training: bool = False) -> Tensor:
        first, *middle, last = self.convolutions
        features = ops.leaky_relu(first(images), SLOPE)
        for convolution in middle:
            features = self.norm(convolution(features))
        return last(features)


class FirstPaperRecipe(Recipe):
    averages = chooses = True

    def __init__(self, config: Config, noise: Noise) -> None:
        super().__init__(config, noise)
        self.window = max(config.patch, SMALLEST_WINDOW)

    def generator(self) -> keras.Model:
        return RedCNN(self.config.width) if self.config.method == RED_CNN else self.paper_generator()

    def discriminator(self) -> keras.Model:
        return InstanceDiscriminator(self.config.width)
