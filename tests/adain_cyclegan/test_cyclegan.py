"""`SwitchableCycleGAN` against the paper's equations, written out with stock Keras layers."""

import numpy as np
import pytest

from adain_cyclegan.backend import keras, tf
from adain_cyclegan.config import PaperConfig
from adain_cyclegan.cyclegan import SwitchableCycleGAN
from adain_cyclegan.recipe import Noise, PaperRecipe
from experiments.speed.plain_keras import plain_discriminator, plain_generator

WIDTH, RATE = 4, 0.5
LOW, FULL = np.random.default_rng(0).normal(0, [[[[[0.25]]]], [[[[0.06]]]]], (2, 1, 32, 32, 1)).astype(np.float32)


def stock_discriminator(ours):
    """With kernels divided by their exact largest singular values."""
    plain, weights = plain_discriminator(WIDTH, spectral=False), []
    for layer in ours.convolutions:
        kernel = layer.kernel.numpy()
        weights += [kernel / np.linalg.norm(kernel.reshape(-1, kernel.shape[-1]), 2), layer.bias.numpy()]
    plain.set_weights(weights)
    return lambda images: plain(8 * images - 7 * tf.reduce_mean(images))


def equations(generator, codes, d_y, d_x):
    """In the paper's letters: x is the full dose and y the low. Its output scale is 0.4 x 256 HU / 1024 HU."""

    def g(images, code):
        return images + 0.1 * (generator([tf.convert_to_tensor(images), *code]) - images)

    def l1(values):
        return tf.reduce_mean(tf.abs(values))

    def l2(values):
        return tf.reduce_mean(tf.square(values))

    f_c = [part for pair in codes(tf.ones((1, 1))) for part in pair]
    c_x = [tf.fill(part.shape, float(number % 2)) for number, part in enumerate(f_c)]
    x, y = FULL, LOW
    fake_x, fake_y = g(y, c_x), g(x, f_c)
    adversarial = l2(1 - d_y(fake_y)) + l2(1 - d_x(fake_x))
    cycle = l1(g(fake_x, f_c) - y) + l1(g(fake_y, c_x) - x)
    identity = l1(g(y, f_c) - y) + l1(g(x, c_x) - x)
    return {
        "discriminator": l2(1 - d_y(y)) + l2(d_y(fake_y)) + l2(1 - d_x(x)) + l2(d_x(fake_x)),
        "adversarial": adversarial,
        "cycle": cycle,
        "identity": identity,
        "generator": adversarial + 0.5 * cycle + 0.1 * identity,
    }


class Settled(keras.optimizers.SGD):
    """Moves the biases alone, so that the power iterations stay exact."""

    def update_step(self, gradient, variable, learning_rate):
        super().update_step(gradient * float(len(variable.shape) == 1), variable, learning_rate)


def test_a_step_under_fit_is_the_plain_six_pass_version(monkeypatch):
    for module in ("generator", "discriminator"):
        monkeypatch.setattr(f"adain_cyclegan.{module}.fast_dtype", lambda: "float32")
    keras.utils.set_random_seed(0)
    config = PaperConfig(width=WIDTH, cycle_weight=0.5, identity_weight=0.1, output_scale=0.4)
    model = PaperRecipe(config, Noise(256, 64)).cyclegan()
    assert type(model) is SwitchableCycleGAN
    critics = model.low_discriminator, model.full_discriminator
    for layer in (layer for critic in critics for layer in critic.convolutions):
        layer.vector.assign(np.linalg.svd(np.reshape(layer.kernel, (-1, layer.kernel.shape[-1])))[2][0])
    generator, codes = plain_generator(WIDTH, coded=True), PaperRecipe(config, Noise(256, 64)).code_generator()
    generator.set_weights(model.generators.to_full.get_weights())
    codes.set_weights(model.generators.codes.get_weights())
    before = equations(generator, codes, *map(stock_discriminator, critics))

    model.compile(keras.optimizers.SGD(RATE), Settled(RATE))
    logged = model.fit(tf.data.Dataset.from_tensors((LOW, FULL)), verbose=0, shuffle=False).history

    # The updates alternate: the generator meets the discriminators as they are after their move.
    weights = [*generator.trainable_variables, *codes.trainable_variables]
    with tf.GradientTape() as tape:
        after = equations(generator, codes, *map(stock_discriminator, critics))
    assert abs(after["adversarial"] - before["adversarial"]) > 0.02
    expected = after | {"discriminator": before["discriminator"]}
    assert {name: values[0] for name, values in logged.items()} == pytest.approx(
        {name: float(loss) for name, loss in expected.items()}, rel=1e-3
    )
    gradient = np.concatenate([np.ravel(part) for part in tape.gradient(after["generator"], weights)])
    moved = np.concatenate([np.ravel(old.numpy() - new.numpy()) for old, new in zip(weights, model.kept, strict=True)])
    assert np.linalg.norm(moved / RATE - gradient) < 0.01 * np.linalg.norm(gradient)
