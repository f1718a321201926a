import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from adain_cyclegan.recipe import Noise
from adain_cyclegan.stable.vessels import _smooth, without_vessels
from ldct.baselines.config import BASELINES
from ldct.recipes import network_recipe, preset

NOISE = np.random.default_rng(0).normal(0, 20, (96, 96)).astype(np.float32)


@given(st.integers(1, 20), st.integers(1, 20))
def test_the_blur_is_scipys_at_any_size(rows, columns):
    taps, image = np.array([1, 2, 4, 6, 6, 6, 4, 2, 1]) / 32, NOISE[:rows, :columns]
    expected = ndimage.convolve1d(ndimage.convolve1d(image, taps, 0), taps, 1)
    np.testing.assert_allclose(_smooth(image, np), expected, atol=1e-3)


@pytest.mark.parametrize(("around_hu", "stronger"), [(-850, 1), (40, 3)])
def test_noise_is_still_removed_and_in_tissue_streaks_too(around_hu, stronger):
    found = 0.5 * stronger * NOISE
    assert np.std(without_vessels(found, around_hu + stronger * NOISE, 20.0) - found) < 0.05 * found.std()


def test_vessels_get_their_contrast_back():
    vessels = np.zeros_like(NOISE)
    vessels[::6] = 150
    vessels -= vessels.mean()
    found = without_vessels(0.5 * NOISE + 0.2 * vessels, vessels + NOISE - 850, 20.0)
    assert abs(np.sum(found * vessels)) < 0.03 * np.sum(vessels**2)
    assert np.sum(found * NOISE) > np.sum(NOISE**2) / 3


@pytest.mark.parametrize("method", ["proposed", *BASELINES])
def test_no_papers_method_gets_it(method):
    recipe = network_recipe(preset(method, "paper", "smoke"), Noise(30, 15))
    assert recipe.corrected(NOISE, 3 * NOISE, 1.0, np) is NOISE
