import numpy as np
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy import ndimage
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression

from gusl.forest import Forest
from gusl.lnt import LNT, auxiliary_trees, path_subsets
from gusl.pyramid import upscale
from gusl.rft import RFT, elbow, rft_losses
from gusl.saab import Saab
from gusl.seed import fit_centroids, seed_prediction

seeds = st.integers(0, 10_000)


def table(seed, rows=2000, columns=8):
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, columns)).astype(np.float32)
    return values, 3 * values[:, 1] - 2 * values[:, 4] + random.normal(0, 0.1, rows)


@given(seeds, st.integers(1, 4), st.integers(1, 300))
def test_compiled_trees_equal_xgboost(seed, depth, count):
    rows, target = table(seed)
    rows = rows.round(1)  # so that values fall exactly on thresholds
    booster = xgboost.train({"max_depth": depth, "gamma": 20}, xgboost.DMatrix(rows, target + 5), 25)
    expected = booster.inplace_predict(rows[:count])
    planes = np.ascontiguousarray(rows[:count].T, np.float32)[:, None]
    np.testing.assert_allclose(Forest.from_booster(booster).predict_planes(planes)[0], expected, atol=2e-5)


@pytest.mark.parametrize("size", [5, 7])
def test_saab_is_dc_and_pca(size):
    hu = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(70, 61)), (1, 0.6)).astype(np.float32)
    saab = Saab(size=size).fit([hu])
    patches = sliding_window_view(np.pad(hu, size // 2, "reflect"), (size, size)).reshape(-1, size * size)
    components = PCA(4).fit(patches - patches.mean(1, keepdims=True)).components_
    np.testing.assert_allclose(saab.kernels @ saab.kernels.T, np.eye(size * size), atol=1e-5)
    np.testing.assert_allclose(np.abs(np.sum(saab.kernels[1:5] * components, 1)), 1, atol=1e-3)
    expected = [ndimage.correlate(hu, kernel.reshape(size, size), mode="mirror") for kernel in saab.kernels]
    np.testing.assert_allclose(saab.transform(hu), expected, atol=1e-5)


@given(seeds, st.integers(2, 40))
def test_rft_loss_equals_trying_every_threshold(seed, bins):
    rows, target = table(seed, 200)
    feature = rows[:, 1].astype(float)
    edges = np.linspace(feature.min(), feature.max(), bins + 1)
    sides = [(target[feature < centre], target[feature >= centre]) for centre in (edges[1:] + edges[:-1]) / 2]
    assert rft_losses([(rows[:70], target[:70]), (rows[70:], target[70:])], bins)[1] == pytest.approx(
        min(sum(s.var() * len(s) for s in pair) / 200 for pair in sides)
    )


def test_joint_ranking_drops_what_only_fits_the_training_rows():
    (rows, target), held_out = table(0, columns=30), table(1, columns=30)
    rows[:, 7] = target
    assert set(RFT(most=2).fit([(rows, target)], [held_out]).selected) == {1, 4}
    assert elbow(np.array([9.9, 1, 10, 5, 9.7, 9.8, 10])) == 3


def test_lnt_is_least_squares_on_each_subset():
    rows, target = table(0)
    rows += 100
    lnt = LNT(subsets=[(1, 4), (0, 1, 5), (4, 1), (3,)]).fit([(rows[:700], target[:700]), (rows[700:], target[700:])])
    assert lnt.weights.shape == (8, 2)
    for weights in lnt.weights.T:
        np.testing.assert_allclose(
            weights[weights != 0], LinearRegression().fit(rows[:, weights != 0], target).coef_, atol=1e-3
        )
    assert rft_losses([(lnt.transform(rows), target)])[0] < rft_losses([(rows, target)]).min()


def test_a_subset_is_the_features_on_one_path_of_one_tree():
    rows, target = table(0)
    batches = [(rows, target + rows[:, 0] * rows[:, 6] + rows[:, 2])]
    forest, paths = Forest.from_booster(auxiliary_trees(batches, 6, 3, 0)), set()
    for features, thresholds in zip(forest.features, forest.thresholds):
        for last in range(3, 7):
            nodes = [0, (last - 1) // 2, last]
            paths.add(tuple(np.unique(features[nodes][np.isfinite(thresholds[nodes])])))
    assert set(path_subsets(batches, count=12, depth=3)) == {path for path in paths if len(path) > 1}


def test_upscale_is_bicubic():
    hu = np.random.default_rng(0).normal(size=(12, 9)).astype(np.float32)
    expected = np.asarray(Image.fromarray(hu).resize((18, 24), Image.Resampling.BICUBIC))
    np.testing.assert_allclose(upscale(hu)[3:-3, 3:-3], expected[3:-3, 3:-3], atol=1e-5)


def test_seed_snaps_patches_to_centroids():
    clean = np.kron([[0, 100], [100, -900]], np.ones((4, 4), np.float32))
    np.testing.assert_allclose(seed_prediction(clean + 7, fit_centroids([clean], 1024, 0)), clean, atol=1e-3)
