"""The proposed method from stock Keras layers, in float32, one call for each pass: the baseline for speed."""

from collections.abc import Callable
from typing import Any

from adain_cyclegan import losses
from adain_cyclegan.backend import Tensor, keras, tf
from adain_cyclegan.code_generator import CodeGenerator
from adain_cyclegan.discriminator import discriminator_layers
from adain_cyclegan.generator import DECODER, ENCODER, SLOPE, layer_channels

layers = keras.layers


def _instance_norm(features: Tensor) -> Tensor:
    return layers.GroupNormalization(-1, epsilon=1e-5, center=False, scale=False)(features)


def plain_generator(width: int = 64, coded: bool = False) -> Any:
    """Its weights are in the order of `Generator`'s. If `coded`, nine means and scales follow the image as inputs."""
    inputs = [keras.Input((None, None, 1))]
    features, skips = inputs[0], list[Tensor]()
    for number, (_, outputs, stride, _) in enumerate(ENCODER + DECODER):
        if number >= len(ENCODER):
            features = layers.Concatenate()([layers.UpSampling2D()(features), skips.pop()])
        features = _instance_norm(layers.Conv2D(outputs * width, 3, stride, "same")(features))
        if coded:
            mean, scale = (keras.Input((outputs * width,)) for _ in range(2))
            inputs += [mean, scale]
            features = features * scale[:, None, None] + mean[:, None, None]
        features = layers.LeakyReLU(SLOPE)(features)
        skips += [features] if number < len(DECODER) else []
    return keras.Model(inputs if coded else inputs[0], inputs[0] + layers.Conv2D(1, 1)(features))


def plain_discriminator(width: int, spectral: bool = True) -> Any:
    """Without `spectral`, its kernels are used as they are given."""
    features = image = keras.Input((None, None, 1))
    for inputs, outputs, size, stride in discriminator_layers(width):
        convolution = layers.Conv2D(outputs, size, stride, "same")
        seen = layers.LeakyReLU(SLOPE)(features) if inputs > 1 else features
        features = (layers.SpectralNormalization(convolution) if spectral else convolution)(seen)
    return keras.Model(image, features)


def plain_step(width: int = 64) -> Callable[[Tensor, Tensor], Tensor]:
    """The paper recipe as a `tf.function` with six generator calls."""
    generator, critics = plain_generator(width, coded=True), [plain_discriminator(width) for _ in range(2)]
    codes = CodeGenerator(layer_channels(width))
    sides = [[w for network in side for w in network.trainable_variables] for side in ((generator, codes), critics)]
    optimizers = [keras.optimizers.Adam(2e-4, beta_1=0.5) for _ in sides]

    def send(images: Tensor, to_low: float) -> Tensor:
        return generator([images, *(part for pair in codes(tf.fill((1, 1), to_low)) for part in pair)])

    def step(low: Tensor, full: Tensor) -> Tensor:
        with tf.GradientTape() as tape:
            fake_full, fake_low = send(low, 0.0), send(full, 1.0)
            cycle = losses.cycle_loss(low, send(fake_full, 1.0)) + losses.cycle_loss(full, send(fake_low, 0.0))
            identity = losses.identity_loss(low, send(low, 1.0)) + losses.identity_loss(full, send(full, 0.0))
        domains = list(zip(critics, (low, full), (fake_low, fake_full)))
        with tf.GradientTape() as critics_tape:
            judged = sum(losses.discriminator_loss(d(real, training=True), d(fake)) for d, real, fake in domains)
        optimizers[1].apply(critics_tape.gradient(judged, sides[1]), sides[1])
        with tape:
            total = sum(losses.adversarial_loss(d(fake)) for d, _, fake in domains) + 10 * cycle + 5 * identity
        optimizers[0].apply(tape.gradient(total, sides[0]), sides[0])
        return total

    return tf.function(step, autograph=False)
