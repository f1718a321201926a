from functools import partial

import numpy as np
import pytest
import pywt
from ct_files import FIXTURES
from hypothesis import given
from hypothesis import strategies as st

from adain_cyclegan import losses, upsampling, winograd
from adain_cyclegan.adain import AdaIN
from adain_cyclegan.backend import keras, ops, tf
from adain_cyclegan.batch_norm import BatchNorm
from adain_cyclegan.code_generator import CodeGenerator
from adain_cyclegan.config import CARDIAC, CHEST, preset
from adain_cyclegan.convolution import Convolution
from adain_cyclegan.discriminator import Discriminator, SpectralConvolution
from adain_cyclegan.generator import Generator, layer_channels
from adain_cyclegan.wavelet import high_frequency
from experiments.speed.plain_keras import plain_generator
from experiments.table2 import parameter_counts
from ldct.baselines.red_cnn import RedCNN


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(0, 1, shape).astype(np.float32)


def test_table_two():
    assert list(parameter_counts().values()) == [5_900_865, 274_560, 6_175_425, 5_908_801, 5_908_801, 11_817_602]
    assert RedCNN().count_params() == 1_848_865


@pytest.mark.filterwarnings("ignore:Level value")
@given(st.integers(1, 400), st.integers(1, 400))
def test_high_frequency_image_is_the_transform_without_its_last_band(rows, columns):
    image = noise(rows, columns) + 3
    lowest, *details = pywt.wavedec2(image, "db3", level=6)
    expected = pywt.waverec2([np.zeros_like(lowest), *details], "db3")[:rows, :columns]
    np.testing.assert_allclose(high_frequency(image), expected, atol=1e-4)


def test_constant_code_is_tensorflow_addons_instance_normalisation():
    recorded = np.load(FIXTURES / "tfa" / "instance_normalization.npz")
    constant = (ops.zeros((2, 3)), ops.ones((2, 3)))
    for code in (None, constant):
        np.testing.assert_allclose(AdaIN()(recorded["features"], code=code), recorded["output"], atol=1e-5)


def test_adain_gives_each_sample_its_code():
    mean, scale = noise(2, 3), np.abs(noise(2, 3, seed=1))
    result = np.asarray(AdaIN()(5 * noise(2, 8, 8, 3) + 2, code=(mean, scale)))
    np.testing.assert_allclose([result.mean((1, 2)), result.std((1, 2))], [mean, scale], atol=1e-4)


def test_sliding_window_uses_the_statistics_around_each_block():
    features = noise(1, 40, 48, 2) * np.linspace(1, 5, 48, dtype=np.float32)[:, None]
    result = np.asarray(AdaIN()(features, window=16))
    for row, column in ((0, 0), (20, 22), (38, 30)):
        around = features[0, max(row - 8, 0) : row + 10, max(column - 8, 0) : column + 10]
        expected = (features[0, row, column] - around.mean((0, 1))) / around.std((0, 1))
        np.testing.assert_allclose(result[0, row, column], expected, atol=1e-4)


@pytest.mark.parametrize("window", [None, 16])
def test_statistics_of_bfloat16_features_are_exact(window):
    features = ops.cast(1 + 0.02 * noise(1, 64, 64, 2), "bfloat16")
    assert np.std(ops.cast(AdaIN()(features, window=window), "float32")) == pytest.approx(1, abs=0.03)


def test_batch_norm_is_keras_own():
    ours, stock, features = (
        BatchNorm(3, 0.2),
        keras.layers.BatchNormalization(momentum=0.95, epsilon=1e-5),
        noise(2, 8, 8, 3),
    )
    stock.build(features.shape)
    for layer in (ours, stock):
        layer.set_weights(list(np.abs(noise(4, 3))))
    for training in (True, False):
        expected = ops.leaky_relu(stock(3 * features + 1, training=training), 0.2)
        np.testing.assert_allclose(ours(3 * features + 1, training=training), expected, atol=1e-5)
        np.testing.assert_allclose(ours.get_weights(), stock.get_weights(), atol=1e-5)


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.04)])
def test_generator_equals_stock_layers_under_both_codes(monkeypatch, precision, tolerance):
    monkeypatch.setattr("adain_cyclegan.generator.fast_dtype", lambda: precision)
    ours, plain = Generator(4), plain_generator(4, coded=True)
    ours.set_weights([0.3 * noise(*weight.shape, seed=n) for n, weight in enumerate(ours.weights)])
    plain.set_weights(ours.get_weights())
    images, code = noise(2, 32, 48, 1), CodeGenerator(layer_channels(4))(np.float32([[0], [1]]))
    expected = np.asarray(plain([ops.convert_to_tensor(images), *(part for pair in code for part in pair)]))
    assert np.std(ours(images, code=code) - expected) < tolerance * np.std(expected - images)
    assert np.std(ours(images[:1]) - expected[:1]) < tolerance * np.std(expected - images)


def test_discriminator_scores_patches():
    critic = Discriminator()
    assert [layer.kernel.shape[-1] for layer in critic.convolutions] == [64, 128, 256, 512, 1024, 1]
    assert critic(noise(1, 128, 128, 1)).shape == (1, 8, 8, 1)


@given(st.integers(1, 3), st.integers(1, 3), st.integers(1, 2))
def test_winograds_convolution(down, across, samples):
    features, kernel = noise(samples, 4 * down, 4 * across, 3), noise(3, 3, 3, 5, seed=1)
    np.testing.assert_allclose(winograd.convolve(features, kernel), ops.conv(features, kernel, 1, "same"), atol=1e-4)


def test_spectral_normalisation_converges_to_one():
    layer = SpectralConvolution(3, 5, 4, 1)
    kernel = layer.kernel / [layer.singular_value(training=True) for _ in range(200)][-1]
    assert np.linalg.norm(np.reshape(kernel, (-1, 5)), 2) == pytest.approx(1, abs=5e-3)


def test_losses_by_hand():
    real, fake = np.float32([1, 0.5]), np.float32([0, 2])
    assert float(losses.discriminator_loss(real, fake)) == 0.125 + 2
    assert float(losses.adversarial_loss(fake)) == 1
    assert float(losses.cycle_loss(real, fake)) == float(losses.identity_loss(real, fake)) == 1.25


def test_the_papers_settings():
    chest, cardiac = (preset("proposed", "paper", experiment=one, slices=14_965) for one in (CHEST, CARDIAC))
    assert (chest.cycle_weight, chest.identity_weight, chest.learning_rate, chest.steps) == (0.5, 0.1, 2e-3, 748_250)
    assert (cardiac.cycle_weight, cardiac.identity_weight, cardiac.learning_rate) == (10, 5, 2e-4)
    assert (chest.patch, chest.batch, chest.in_body, cardiac.steps) == (128, 1, 0, 80 * 14_965)
    assert chest.last_weights and not preset(budget="standard").last_weights
    rival = preset("cyclegan", "paper")
    assert (rival.patch, rival.batch, rival.wavelet) == (56, 10, False)


def assert_same_with_gradients(ours, stock, features, kernel):
    features, results = tf.constant(features), []
    for convolve in (ours, stock):
        with tf.GradientTape() as tape:
            tape.watch([features, kernel])
            squares = convolve(features, kernel) ** 2
        results.append([squares, *tape.gradient(squares, [features, kernel])])
    for found, expected in zip(*results):
        np.testing.assert_allclose(found, expected, atol=2e-5 * np.abs(expected).max())


@pytest.mark.parametrize(
    ("size", "stride", "sides"),
    [(3, 2, (6, 8)), (4, 2, (6, 8)), (4, 1, (6, 8)), (3, 1, (2, 1)), (1, 1, (2, 2)), (4, 1, (1, 1)), (4, 2, (2, 4))],
)
def test_a_convolution_as_a_matrix_product_has_the_same_values_and_gradients(size, stride, sides):
    layer, stock = Convolution(128, 3, size, stride), partial(tf.nn.conv2d, strides=stride, padding="SAME")
    assert_same_with_gradients(layer, stock, noise(2, *sides, 128), tf.constant(layer.kernel.numpy()))


@pytest.mark.parametrize("at_once", [1, 1 << 20])
@pytest.mark.parametrize(
    ("ours", "times"), [(winograd.convolve, 1), (upsampling.folded, 2), (upsampling.tap_by_tap, 2)]
)
def test_the_cheaper_convolutions_have_the_same_values_and_gradients(monkeypatch, ours, times, at_once):
    def stock(features, kernel):
        return ops.conv(keras.layers.UpSampling2D(times)(features), kernel, 1, "same")

    monkeypatch.setattr("adain_cyclegan.backend.AT_ONCE", at_once)
    assert_same_with_gradients(ours, stock, noise(2, 4, 8, 3), tf.constant(noise(3, 3, 3, 5, seed=1)))
