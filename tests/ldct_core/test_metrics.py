import numpy as np
import pytest
from ct_files import image
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from skimage.metrics import peak_signal_noise_ratio

from data_prep.choice import Choice
from data_prep.inventory import scan
from data_prep.pairing import find_datasets
from ldct_core import metrics


@given(st.integers(0, 1000), st.integers(3, 20), st.integers(3, 20))
def test_ssim_matches_a_window_by_window_version(seed, rows, columns):
    first, second = np.random.default_rng(seed).normal(40, 60, (2, rows, columns))
    line = np.exp(-(np.arange(-5, 6) ** 2) / (2 * 1.5**2))
    weights = np.outer(line, line).ravel() / line.sum() ** 2
    scores = []
    for a, b in zip(*(sliding_window_view(np.pad(x, 5), (11, 11)).reshape(-1, 121) for x in (first, second))):
        (var_a, cov), (_, var_b) = np.cov(a, b, aweights=weights, bias=True)
        mean_a, mean_b = weights @ a, weights @ b
        scores.append(
            (2 * mean_a * mean_b + 16) * (2 * cov + 144) / (mean_a**2 + mean_b**2 + 16) / (var_a + var_b + 144)
        )
    assert metrics.ssim(first, second, 400) == pytest.approx(np.mean(scores))
    assert metrics.psnr(first, second, 400) == pytest.approx(peak_signal_noise_ratio(first, second, data_range=400))


@pytest.mark.parametrize(("anatomy", "level", "width"), [("chest", -600, 1500), ("abdomen", 50, 400)])
def test_benchmark_protocol_on_an_offset(anatomy, level, width):
    full = np.full((16, 16), level - 0.5)  # DICOM's window has its middle here, and spans width - 1
    psnr, ssim = metrics.benchmark_scores(full + (width - 1) / 10, full, anatomy)
    assert psnr == pytest.approx(20)
    assert ssim == pytest.approx((2 * 0.5 * 0.6 + 1e-4) / (0.25 + 0.36 + 1e-4))
    assert metrics.benchmark_scores(full + width, full + 2 * width, anatomy)[0] == np.inf


def test_min_max_protocol_takes_its_range_from_the_low_dose():
    low, full = np.linspace(-1000, 1000, 900).reshape(30, 30), np.full((30, 30), 200.0)
    psnr, ssim = metrics.min_max_scores(full + 20, full, low)
    assert psnr == pytest.approx(40)  # 20 HU is a hundredth of the range
    assert ssim == pytest.approx(metrics.ssim(np.full((30, 30), 0.61), np.full((30, 30), 0.6), 1), abs=1e-9)
    noisy = full + np.random.default_rng(0).normal(0, 150, full.shape)
    assert metrics.min_max_scores(noisy, full, low)[0] == pytest.approx(
        peak_signal_noise_ratio(full, noisy, data_range=2000)
    )


@given(st.integers(0, 1000), st.sampled_from([-1200, -1500, -2000, -2048, -3024, -32768]))
def test_min_max_protocol_ignores_the_padding_value(seed, padding_hu):
    is_inside = np.hypot(*(np.indices((48, 48)) - 23.5)) < 24
    slices = image(0, 8, seed=seed), image(0, 12, seed=seed + 1), image(0, 25, seed=seed + 2)
    expected, actual = ([np.where(is_inside, hu, value) for hu in slices] for value in (-1024, padding_hu))
    assert metrics.min_max_scores(*actual) == pytest.approx(metrics.min_max_scores(*expected))


def test_input_scores_on_l506(real_ct):
    _, test = find_datasets(scan(real_ct / "aapm-b30"), Choice())[0].split()
    scores = [(*metrics.window_scores(a, b), metrics.min_max_scores(a, b, a)[0]) for a, b in zip(test.low, test.full)]
    assert scores[0] == pytest.approx((29.4816, 0.8961, 44.0088), abs=1e-4)
    assert np.mean(scores, axis=0) == pytest.approx((29.806, 0.8882, 43.908), abs=1e-3)
