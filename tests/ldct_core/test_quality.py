"""Each measure on a case whose answer is known in closed form."""

import numpy as np
import pytest
from ct_files import image
from scipy import ndimage, stats

from data_prep.anatomy import anatomy_slice
from data_prep.choice import Choice
from data_prep.inventory import scan, slices_of
from data_prep.pairing import find_datasets
from ldct_core.quality import lesion, lung, nps, sites, tissue, ttf
from ldct_core.quality.intervals import estimates_of, estimates_of_mean, half_width


def white(sigma, shape=(2000, 32, 32)):
    return np.random.default_rng(0).normal(0, sigma, shape)


def test_white_noise_has_a_flat_spectrum_whatever_lies_under_it():
    power = nps.noise_power(white(10) + 3.0 * np.arange(32), 0.5)
    assert nps.radial(power, 0.5)[1][2:] == pytest.approx(100 * 0.25, rel=0.04)
    assert nps.deviation_hu(power, 0.5) == pytest.approx(10, rel=0.01)
    assert nps.mean_frequency(np.ones((32, 32)), 0.5) == pytest.approx(17 / 32)


def test_blurred_noise_has_the_filters_spectrum():
    power = nps.noise_power(ndimage.gaussian_filter(white(1), (0, 1, 1), mode="wrap"), 1.0)
    per_mm, profile = nps.radial(power, 1.0)
    assert profile[2:8] == pytest.approx(np.exp(-4 * np.pi**2 * per_mm[2:8] ** 2), rel=0.1)
    assert nps.texture_gap(power, 7 * power) == pytest.approx(0)
    assert nps.texture_gap(power, np.ones_like(power)) > 0.5


@pytest.mark.parametrize("sigma", [0, 1, 1.5])
def test_ttf50_of_a_gaussian_blur(sigma):
    expected = np.sqrt(np.log(2) / 2) / (np.pi * np.hypot(sigma, ttf.EDGE_BLUR)) / 0.8
    assert ttf.half_frequency(ndimage.gaussian_filter(ttf.disc(30), sigma), 0.8) == pytest.approx(expected, rel=0.03)


def test_lesion_survival_under_a_gaussian_blur():
    own = (lesion.WIDTH / 2.3548) ** 2
    assert sites.share_of(lesion.lesion(), ndimage.gaussian_filter(lesion.lesion(), 2)) == pytest.approx(
        2 * own / (2 * own + 4), rel=0.01
    )


def test_detectability_in_white_noise_is_the_matched_filters():
    expected = np.linalg.norm(lesion.lesion() - lesion.lesion().mean()) / 20
    assert lesion.detectability(lesion.lesion(), white(20)) == pytest.approx(expected, rel=0.05)


def test_tissue_shift():
    def stripes(*values):
        return np.pad(np.repeat(values, 40)[None].repeat(60, 0), 16, constant_values=values[2])

    reference = stripes(-800.0, -100, 50, 600) + white(10, (92, 192))
    shifted = reference + stripes(1.0, -2, 3, 0)
    assert tissue.tissue_shifts(shifted, reference) == pytest.approx(
        {"lung": 1, "fat": -2, "soft": 3, "bone": 0}, abs=0.1
    )


@pytest.mark.parametrize("noise_hu", [15, 280])
def test_lung_is_neither_couch_nor_bowel_gas(noise_hu):
    clean = np.full((256, 256), -1000.0)
    clean[20:200, 20:236] = 40
    clean[40:140, 40:110] = -850  # lung
    clean[40:140, 140:210] = -1000  # gas
    clean[200:250, 10:246] = 100  # the couch's shell, which the patient touches
    clean[203:247, 13:243] = -900  # its foam
    lung = tissue.tissue_masks(np.maximum(clean + white(noise_hu, clean.shape), -1024))["lung"]
    assert lung[45:135, 45:105].mean() > 0.95 and lung.sum() == lung[38:142, 38:112].sum()


@pytest.mark.parametrize("patient", range(4))
def test_only_chest_phantoms_have_lung(patient):
    chest, abdomen = (anatomy_slice(patient, 0.5, part) + white(15, (512, 512)) for part in ("chest", "abdomen"))
    assert tissue.tissue_masks(chest)["lung"].sum() > 0.7 * np.sum(
        np.abs(chest + 850) < 100
    ) and "lung" not in tissue.tissue_masks(abdomen)


def test_real_lung(real_ct):
    _, test = find_datasets(scan(real_ct / "aapm-b30"), Choice())[0].split()
    assert ["lung" in tissue.tissue_masks(hu) for hu in test.full] == [*[False] * 5, True]
    for series in scan(real_ct / "other-scanners").series:  # with mattresses, and arms beside the body
        for hu in slices_of(series)[::3]:
            lung = tissue.tissue_masks(hu).get("lung", np.zeros(hu.shape, bool))
            assert not lung[-len(lung) // 8 :].any() and not lung[:, :20].any() and not lung[:, -20:].any()
    for series in scan(real_ct / "lidc-chest").series:
        assert all(tissue.tissue_masks(hu)["lung"].mean() > 0.08 for hu in slices_of(series)[::20])


def test_anatomy_share_is_the_share_of_energy():
    clean = ndimage.gaussian_filter(image(noise_hu=0, shape=(256, 256)), 1)
    noise = white(1, clean.shape)
    assert tissue.anatomy_share(clean + noise, clean) < 0.01
    assert tissue.anatomy_share(clean + 1, clean) == pytest.approx(1)
    assert tissue.anatomy_share(clean + 1 + noise, clean) == pytest.approx(0.5, abs=0.03)
    assert tissue.anatomy_share(clean, ndimage.gaussian_filter(clean, 0.7)) > 0.9


def test_interval_of_a_mean_is_students():
    values = [1.0, 4, 2, 8, 5]
    groups = [[], *([value] for value in values)]
    estimates = estimates_of_mean(groups)
    np.testing.assert_allclose(estimates_of(lambda own: {"mean": np.mean(own)}, groups)["mean"], estimates)
    mean, half = estimates[0], half_width(estimates)
    assert (mean - half, mean + half) == pytest.approx(stats.t.interval(0.95, 4, 4, stats.sem(values)))


def test_sites_lie_in_uniform_tissue():
    places = sites.uniform_sites(image(5, 10, (200, 200)))
    assert len(places) > 8
    assert sites.regions(image(5, 0, (200, 200)), places).min() == 40


def test_lung_density_of_a_normal_distribution():
    found = lung.densitometry(np.random.default_rng(0).normal(-870, 50, 400_000))
    expected = -870, stats.norm.ppf(0.15, -870, 50), 100 * stats.norm.cdf(-950, -870, 50)
    np.testing.assert_allclose(list(found.values()), expected, atol=0.3)


def test_the_sphere_is_as_wide_across_slices_as_within_them():
    slices = lesion.sphere(pixels_apart=lesion.WIDTH / 2, reach=8)
    assert sorted(slices) == [-2, -1, 0, 1, 2] and np.count_nonzero(lesion.speck()) == 4
    np.testing.assert_allclose([slices[1], slices[0]], [lesion.lesion() / 2, lesion.lesion()])
