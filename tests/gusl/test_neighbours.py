"""The stage on neighbouring slices: its parts against plain versions, and its training."""

from dataclasses import replace

import numpy as np
import pytest
from ct_files import volume
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, optimize

import ldct
from gusl import training
from gusl.guided import curvature, gates, leaks
from gusl.guided.config import preset
from gusl.guided.drift import CELL, drift
from gusl.guided.neighbour_training import runs_in
from gusl.guided.neighbours import REACH, Scene
from gusl.guided.recipe import GuidedRecipe
from ldct_core.stack import Stack


def followed(estimate, removed, cells, offset):
    """A neighbour along the drift, in plain NumPy."""
    moves = offset * np.kron(cells, np.ones((CELL, CELL), "f4"))[:, : len(estimate), : estimate.shape[1]]
    places = tuple((np.indices(estimate.shape) + np.rint(moves) + 20).astype(int))
    estimate, removed = (np.pad(image, 20, "edge") for image in (estimate, removed))
    slope = sum(gradient[places] * rest for gradient, rest in zip(np.gradient(estimate), moves - np.rint(moves)))
    return estimate[places] + slope, removed[places]


@given(st.integers(1, 12), st.integers(1, 40), st.integers(0, 12))
def test_gated_terms_equal_numpys(rows, columns, cut):
    random, offsets = np.random.default_rng([rows, columns]), np.array([-3, 1])
    estimate, removed, variance, *theirs = random.normal(size=(7, rows, columns)).astype(np.float32)
    variance = np.abs(variance) + np.float32(0.1)
    cells = random.uniform(-3, 3, (2, -(-rows // CELL), -(-columns // CELL))).astype(np.float32)
    weights, expected = random.normal(size=(2, 3, gates.TERMS + 1)).astype(np.float32), 0
    for number, offset in enumerate(offsets):
        their_estimate, their_removed = followed(*theirs[2 * number : 2 * number + 2], cells, int(offset))
        change = their_estimate - estimate
        energy = ndimage.uniform_filter(change**2, 5, mode="nearest") / variance
        opened = 1 / (1 + energy / 20) ** 2, 1 / (1 + energy / 3) ** 2
        terms = [*(gate * image for image in (change, their_removed, removed) for gate in opened), opened[1]]
        expected = expected + np.tensordot(weights[number], terms, 1)
    planes = np.full((3, rows, columns), np.nan, "f4")
    for band in ((0, min(cut, rows)), (min(cut, rows), rows)):
        gates.sum_terms(*band, estimate, removed, variance, tuple(3 * theirs), cells, offsets, weights, planes)
    np.testing.assert_allclose(planes, expected, atol=2e-4)


@given(st.floats(-1, 1), st.floats(-1, 1), st.sampled_from([(-2, -1, 1, 2), (1, 2), (-1, 2, 3)]))
def test_the_drift_of_a_moving_texture_is_found(down, across, offsets):
    texture = 400 * ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(80, 70)), 4).astype(np.float32)
    estimates = {at: ndimage.shift(texture, (at * down, at * across), mode="nearest") for at in (0, *offsets)}
    np.testing.assert_allclose(np.median(drift(estimates, 10), (1, 2)), (down, across), atol=0.1)


@pytest.mark.parametrize("shape", [(1, 1), (2, 9), (30, 30)])
def test_nothing_drifts_without_edges_or_near_slices(shape):
    flat, rough = np.zeros(shape, "f4"), np.random.default_rng(0).normal(size=shape).astype(np.float32)
    assert not drift({0: flat, 1: flat + 5}, 10).any() and not drift({0: rough, 3: -rough}, 10).any()


@pytest.mark.parametrize("angle", [0, 0.5, 2.0])
def test_a_straight_ridge_curves_only_across_itself(angle):
    distance = np.tensordot([np.cos(angle), np.sin(angle)], np.indices((20, 24)) - 10, 1)
    image, planes = (1.5 * distance**2).astype(np.float32), np.empty((curvature.PLANES, 20, 24), "f4")
    curvature.fill_curvatures(image, 2 * image, planes)
    np.testing.assert_allclose(planes[1:, 4:-4, 4:-4].T, np.broadcast_to([0, 3, 0, 6], (16, 12, 4)), atol=0.01)


@given(st.integers(0, 6), st.integers(0, 100))
def test_bounded_least_squares_equals_scipys(count, seed):
    random = np.random.default_rng(seed)
    rows, target, limited = random.normal(size=(30, 4)), 5 * random.normal(size=30), 3 * random.normal(size=(count, 4))
    within = [optimize.LinearConstraint(limited, -1, 1)] if count else []
    expected = optimize.minimize(
        lambda w: np.mean((rows @ w - target) ** 2), np.zeros(4), constraints=within, tol=1e-12
    )
    np.testing.assert_allclose(
        leaks.bounded_least_squares(rows.T @ rows, target @ rows, limited), expected.x, atol=1e-4
    )


def test_training_sees_the_sums_that_denoising_makes():
    model = ldct.load("gusl")
    own, neighbours = Stack(volume(5, 64)[0], model.alone, REACH).with_neighbours(1)
    stage = replace(
        model.neighbours, forest=replace(model.neighbours.forest, leaves=0 * model.neighbours.forest.leaves)
    )
    change = np.tensordot(stage.weights.ravel(), list(Scene(own, neighbours).design()), 1) * own.noise_hu
    # A box of a box differs at the border with the order in which they are taken.
    np.testing.assert_allclose(stage.removed(own, neighbours)[12:-12, 12:-12], -change[12:-12, 12:-12], atol=0.02)


def test_a_trained_stage_helps_volumes_and_survives_saving(tmp_path):
    low, full = volume(16, overlap=0.2)
    config = preset("smoke")
    model = training.train(low, full, GuidedRecipe(config, runs_in(low, full, 4)), tmp_path)
    model.save(tmp_path / "model")
    low, full = volume(7, overlap=0.2, seed=1)
    restored = ldct.load(tmp_path / "model").denoise(low)
    np.testing.assert_array_equal(restored, model.denoise(low))
    assert np.std(restored - full) < 0.92 * np.std([model.denoise(hu) for hu in low] - full)


@pytest.mark.parametrize("count", [0, 7])
def test_few_or_scattered_slices_give_no_runs(count):
    low, full = volume(count + 1, noise_hu=15)
    assert runs_in(low[:count], full[:count], 4) == []
    scattered = [np.roll(low[0], 47 * number, 0) for number in range(16)]
    assert runs_in(scattered, scattered, 4) == []


def test_a_run_too_small_to_probe_has_no_bounds():
    assert not len(leaks.bounds(ldct.load("gusl"), *(stack[:, :24, :24] for stack in volume())))
