"""The networks of GUSL's table, against that table and against plain versions of their parts."""

import math
from dataclasses import replace

import numpy as np
import pytest
from ct_files import write_vgg
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import ldct
from adain_cyclegan.backend import keras, tf
from adain_cyclegan.config import CARDIAC, CHEST
from adain_cyclegan.denoiser import NetworkDenoiser
from adain_cyclegan.recipe import Noise
from data_prep.dataset import Dataset, Scan
from ldct import recipes
from ldct.baselines import ctformer, imagenet, map_nn, wasserstein, wgan_vgg
from ldct.baselines.config import BASELINES
from ldct.networks import AdNet, CTformer, MapNN, RedCNN, WganVggGenerator
from ldct_core.metrics import window_scores

VGG19 = [64, 64, 128, 128, *[256] * 4, *[512] * 8]


def trained(network):
    return sum(math.prod(weight.shape) for weight in network.trainable_weights)


def test_parameters_are_the_tables():
    vgg = wgan_vgg.Perceptual(VGG19, [False] * len(VGG19), 1).count_params()
    unused_classifier = 64 * 1000 + 1000 + 64
    assert round((trained(WganVggGenerator()) + trained(wasserstein.Critic(80)) + vgg) / 1e6, 2) == 34.07
    assert round(trained(AdNet()) / 1e6, 2) == 2.07
    assert round((trained(CTformer()) + unused_classifier) / 1e6, 2) == 1.45
    assert trained(MapNN()) == 2 * 9 * 32 + 6 * 9 * 32**2 + 3 * 64 * 32


def counted_in_the_graph(network, side):
    """Every product of TensorFlow's convolutions and matrix products, but for those that only move values."""
    function = tf.function(network).get_concrete_function(tf.zeros((1, side, side, 1)))
    total = 0
    for operation in function.graph.get_operations():
        inputs, outputs = [one.shape for one in operation.inputs], [one.shape for one in operation.outputs]
        if operation.type.startswith("Conv2D") and inputs[1][0] != ctformer.TOKEN:
            pixels = (inputs[2] if operation.type.endswith("Input") else outputs[0])[:3]
            total += math.prod(inputs[1]) * math.prod(pixels)
        elif "MatMul" in operation.type:
            total += math.prod(outputs[0]) * inputs[0][-1]
    return total / side**2


@pytest.mark.parametrize("kind", [RedCNN, WganVggGenerator, MapNN, AdNet, CTformer])
def test_macs_are_those_of_the_graph(kind):
    network = kind(8)
    assert network.macs_per_pixel() == pytest.approx(counted_in_the_graph(network, 512), rel=0.06)


@pytest.mark.parametrize("kind", [WganVggGenerator, MapNN, AdNet])
def test_they_start_as_the_identity(kind):
    images = np.random.default_rng(0).normal(size=(1, 32, 40, 1)).astype("f4")
    np.testing.assert_allclose(kind(8)(images), images, atol=1e-5)


@given(st.integers(0, 2**16), st.sampled_from([1, 2]))
def test_folding_is_the_adjoint_of_unfolding(seed, dilation):
    random = np.random.default_rng(seed)
    tokens = random.normal(size=(1, 9, 9, 2))
    unfolded = ctformer.unfold(tokens, dilation)
    expected = tf.image.extract_patches(tokens, [1, 3, 3, 1], [1] * 4, [1, dilation, dilation, 1], "VALID")
    np.testing.assert_allclose(unfolded, expected, atol=1e-6)
    other = random.normal(size=unfolded.shape)
    assert np.vdot(unfolded, other) == pytest.approx(np.vdot(tokens, ctformer.fold(other, dilation)), abs=1e-3)


def test_overlapped_inference_keeps_the_middle_of_each_patch():
    network, images = CTformer(8), np.random.default_rng(0).normal(0, 0.03, (1, 96, 128, 1)).astype("f4")
    alone = network(images[:, 16:80, 48:112], training=True)
    np.testing.assert_allclose(network(images)[:, 32:64, 64:96], alone[:, 16:48, 16:48], atol=1e-5)


def test_losses_in_closed_form():
    random = np.random.default_rng(0)
    restored, full = random.normal(size=(2, 1, 12, 12, 1)).astype("f4")
    gradients = [ndimage.sobel((restored - full)[0, ..., 0], axis)[1:-1, 1:-1] for axis in (0, 1)]
    assert float(map_nn.edge_loss(restored, full)) == pytest.approx(np.mean(np.square(gradients)), rel=1e-5)
    penalty = wasserstein.gradient_penalty(lambda images: keras.ops.sum(0.25 * images, (1, 2)), tf.constant(full), [1])
    assert float(penalty) == pytest.approx((0.25 * 12**0.5 - 1) ** 2, rel=1e-5)


def test_the_perceptual_loss_is_a_tenth_of_half_the_sum_for_each_patch():
    loss, images = wgan_vgg.Perceptual([4], [False], 0.1), np.random.default_rng(0).normal(size=(2, 3, 8, 8, 1))
    restored, full = images.astype("f4")
    expected = 0.1 * np.square(loss.features(restored) - loss.features(full)).sum() / (2 * 3)
    assert float(loss(restored, full)["content"]) == pytest.approx(expected, rel=1e-5)


def test_map_nns_critic_is_its_authors():
    critic = wasserstein.Critic(64, flatten=map_nn.MapNnRecipe.FLATTENS_CRITIC)
    assert round(trained(critic) / 1e6, 2) == 1.41 and critic(np.zeros((1, 64, 64, 1), "f4")).shape == (1, 8, 8, 1)


@pytest.mark.parametrize(("experiment", "window_hu"), [(CARDIAC, 400), (CHEST, 1500)])
def test_map_nn_has_its_authors_window_and_one_schedule_for_both_networks(experiment, window_hu):
    config = recipes.preset("map_nn", "paper", "smoke", experiment=experiment)
    recipe = recipes.network_recipe(config, Noise(30, 15))
    trainer = recipe.trainer()
    assert trainer.gain * window_hu / recipe.unit_hu(30) == pytest.approx(1)
    for player, updates_per_step in zip(trainer.players, (1, config.critic_steps)):
        player.optimizer.iterations.assign(config.steps // 2 * updates_per_step)
        assert float(player.optimizer.learning_rate) == pytest.approx(config.learning_rate / 2)


def test_all_see_as_many_patches_at_the_paper_budget():
    configs = [recipes.preset(method, "paper", "paper", slices=2000) for method in BASELINES]
    assert {config.steps * config.batch for config in configs} == {1_600_000}


def test_a_papers_row_is_the_network_alone(unseen):
    """On noise that is faint and coarse for the model, beside metal: each safeguard would change this output."""
    config = replace(recipes.preset("red_cnn", "paper", "smoke"), width=2)
    recipe, random = recipes.network_recipe(config, Noise(200, 100)), np.random.default_rng(0)
    weights = [random.normal(0, 0.1, weight.shape).astype("f2") for weight in recipe.generator().weights]
    model = NetworkDenoiser(recipe, {"quietest_noise_hu": 200, "grain": 1}, weights)
    hu = ndimage.zoom(unseen[0][64:128, 64:128], 2)
    hu[60:64, 60:64] = 2800
    expected = model.generator(hu[None, ..., None] / 6400)[0, ..., 0] * 6400
    np.testing.assert_allclose(model.without_safeguards().denoise(hu), expected, atol=0.05)
    assert np.array_equal(model.denoise(hu), hu) and np.abs(expected - hu).mean() > 1


def test_vgg_features_are_those_of_its_file(tmp_path):
    tensors = write_vgg(tmp_path / "vgg.safetensors")
    vgg, image = imagenet.load_vgg(str(tmp_path / "vgg.safetensors")), np.random.default_rng(0).normal(0, 0.1, (8, 8))
    loss = wgan_vgg.Perceptual([len(bias) for bias in vgg.arrays[1::2]], vgg.pooled, 1)
    loss.set_weights(vgg.arrays)
    planes = [(image + 0.4 - mean) / deviation for mean, deviation in ((0.485, 0.229), (0.456, 0.224), (0.406, 0.225))]
    for number in (0, 2, 5):
        planes = np.reshape(planes, (-1, 4, 2, 4, 2)).max((2, 4)) if number == 5 else planes
        planes = [
            np.maximum(sum(ndimage.correlate(*pair, mode="constant") for pair in zip(planes, kernels)) + bias, 0)
            for kernels, bias in zip(tensors[f"features.{number}.weight"], tensors[f"features.{number}.bias"])
        ]
    found = loss.features(image[None, ..., None].astype("f4"))[0]
    np.testing.assert_allclose(found, np.moveaxis(planes, 0, -1), atol=1e-4)


@pytest.mark.parametrize("content", [None, b"not tensors"])
def test_a_bad_vgg_file_is_named(tmp_path, content):
    if content:
        (tmp_path / "own.safetensors").write_bytes(content)
    with pytest.raises(ldct.InputError, match=r"own\.safetensors") as error:
        imagenet.load_vgg(str(tmp_path / "own.safetensors"))
    assert not isinstance(error.value, imagenet.Unreachable)


@pytest.mark.parametrize("method", ["red-cnn", "WGAN-VGG", "map-nn", "ad_net", "ctformer"])
def test_each_lowers_the_error_and_comes_back_from_its_file(method, pairs, unseen, tmp_path):
    write_vgg(tmp_path / "vgg.safetensors")
    settings = {"steps": 150, "learning_rate": 6e-4 if method == "red-cnn" else 2e-3}
    settings |= {"critic_steps": 1} if method in ("WGAN-VGG", "map-nn") else {}
    data, vgg, (low, full) = Dataset("d", [Scan("a", *pairs)]), str(tmp_path / "vgg.safetensors"), unseen
    model = ldct.train(method, data, str(tmp_path / "m"), budget="smoke", settings=settings, vgg=vgg)
    restored = model.denoise(low)
    assert window_scores(restored, full)[0] > window_scores(low, full)[0] + 0.05
    np.testing.assert_array_equal(ldct.load(str(tmp_path / "m")).denoise(low), restored)
    assert len(repr(model)) < 100 and str(tmp_path).encode() not in (tmp_path / "m").read_bytes()
