"""Every Keras model of ours. `keras.models.load_model` finds them once this is imported."""

from adain_cyclegan.code_generator import CodeGenerator
from adain_cyclegan.cyclegan import SwitchableCycleGAN
from adain_cyclegan.discriminator import Discriminator
from adain_cyclegan.generator import Generator
from adain_cyclegan.resnet import ResNet
from adain_cyclegan.stable.recipe import ConfinedGenerator
from adain_cyclegan.supervised import Supervised
from ldct.baselines.ad_net import AdNet
from ldct.baselines.ctformer import CTformer
from ldct.baselines.map_nn import MapNN
from ldct.baselines.red_cnn import RedCNN
from ldct.baselines.wgan_vgg import WganVggGenerator

__all__ = [
    "AdNet", "CTformer", "CodeGenerator", "ConfinedGenerator", "Discriminator", "Generator", "MapNN", "RedCNN",
    "ResNet", "Supervised", "SwitchableCycleGAN", "WganVggGenerator",
]  # fmt: skip
