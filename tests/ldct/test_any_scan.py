"""The bundled models on grids, anatomies and noise that they were not trained on."""

from functools import cache

import numpy as np
import pytest
from ct_files import image, resampled
from scipy import ndimage

import ldct
from adain_cyclegan import tiles
from data_prep.choice import Choice
from data_prep.inventory import scan, slices_of
from data_prep.pairing import find_datasets
from data_prep.simulate import added_noise
from ldct_core.hu import tame
from ldct_core.metrics import window_scores
from ldct_core.noise import noise_level
from ldct_core.quality.tissue import tissue_shifts, whole_lung

L506_MM = 0.742
load = cache(ldct.load)
both = pytest.mark.parametrize("name", ldct.BUNDLED)


def gain(name, low, full):
    return window_scores(load(name).denoise(low), full)[0] - window_scores(low, full)[0]


@pytest.fixture(scope="module")
def l506(real_ct):
    _, test = find_datasets(scan(real_ct / "aapm-b30"), Choice())[0].split()
    return list(zip(test.low, test.full))


@both
@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize("mm", [2, 3, 4, 5])
def test_coarse_pixels_come_to_no_harm(l506, name, mm, smooth):
    assert min(gain(name, *(resampled(hu, L506_MM / mm, smooth) for hu in pair)) for pair in l506) > -0.05


@pytest.mark.parametrize(("name", "order"), [("gusl", 0), ("gusl", 1), ("gusl", 3), ("adain", 3)])
def test_a_small_field_of_view_is_denoised(l506, name, order):
    gains = [
        gain(name, *(resampled(hu, 4, order=order) for hu in pair)) for pair in l506[:: 1 if name == "gusl" else 3]
    ]
    assert min(gains) > 0 and np.mean(gains) > 2


@both
def test_a_quiet_phantom_without_soft_tissue(real_ct, name):
    for hu in slices_of(scan(real_ct / "phantom-scans" / "skull").series[0]):
        assert 4 / 1.5 < noise_level(tame(hu)) < 4 * 1.5 and np.abs(load(name).denoise(hu) - hu).max() < 25


@both
def test_a_head_at_quarter_dose(real_ct, name):
    (series,) = scan(real_ct / "other-scanners" / "ge-head-tilted").series
    fulls = slices_of(series)[:: 1 if name == "gusl" else 5]
    gains = [gain(name, hu + added_noise(hu, 0.25, series.traits.spacing_mm), hu) for hu in fulls]
    assert min(gains) > 0 and np.mean(gains) > 2


@both
def test_the_safeguards_cost_nothing_on_the_real_test_patients(real_ct, name):
    test = ldct.load_data(real_ct / "tcia-abdomen" / "L116").thinned(3)
    for low, full in zip(test.low, test.full):
        guarded, bare = (model.denoise(low) for model in (load(name), load(name).without_safeguards()))
        assert window_scores(guarded, full)[0] > window_scores(bare, full)[0] - 0.05


def shifts_in_heavy_noise(name, real_ct, patient):
    shifts, random = [], np.random.default_rng(0)
    for full in map(tame, slices_of(scan(real_ct / "lidc-chest" / patient).series[0])[::16]):
        noise = ndimage.gaussian_filter(random.normal(size=full.shape), 0.5)
        noise -= ndimage.gaussian_filter(noise, 2)
        shifts.append(tissue_shifts(load(name).denoise(np.maximum(full + noise * (270 / noise.std()), -1024)), full))
    return shifts


@pytest.mark.parametrize("patient", ["LIDC-0002", "LIDC-0314"])
def test_bone_keeps_its_mean_in_heavy_noise(real_ct, patient):
    assert abs(np.mean([one["bone"] for one in shifts_in_heavy_noise("adain", real_ct, patient)])) < 8


@pytest.mark.parametrize("patient", ["LIDC-0002", "LIDC-0314"])
def test_fat_and_soft_tissue_keep_their_means_in_heavy_noise(real_ct, patient):
    shifts = shifts_in_heavy_noise("gusl", real_ct, patient)
    for tissue in ("fat", "soft"):
        assert abs(np.mean([one[tissue] for one in shifts])) < 3, tissue


def test_the_users_noise_and_axis_are_believed():
    quiet, model = np.array([image(number, 2) for number in range(3)]), load("gusl")
    restored = model.denoise(quiet, noise_hu=2)
    assert np.array_equal(model.denoise(quiet), quiet) and restored[:, 16:32, 16:32].std() < 1.6
    np.testing.assert_array_equal(model.denoise(quiet.transpose(1, 2, 0), noise_hu=2), restored.transpose(1, 2, 0))
    assert not np.array_equal(model.denoise(quiet, noise_hu=2, slice_axis=1), restored)
    for bad in ({"noise_hu": 0}, {"noise_hu": np.nan}, {"slice_axis": 3}):
        with pytest.raises(ldct.InputError):
            model.denoise(quiet, **bad)


@pytest.mark.parametrize("shape", [(32, 512), (800, 64), (1024, 2048), (1376, 1344)])
def test_tiles_cover_the_slice_with_their_margins(shape):
    def far_from_a_cut(tile):
        assert max(tile.shape) <= tiles.LARGEST_TILE
        return ndimage.maximum_filter(tile, 2 * tiles.MARGIN + 1)

    values = np.random.default_rng(0).random(shape)
    expected = ndimage.maximum_filter(values, 2 * tiles.MARGIN + 1)
    np.testing.assert_array_equal(tiles.in_tiles(far_from_a_cut, values, 32), expected)


@pytest.mark.parametrize("name", ldct.BUNDLED)
def test_lung_under_a_sharp_kernel_comes_nearer_the_truth_and_keeps_its_vessels(real_ct, name):
    """The truth is a denoised slice, and the noise is that found in another."""
    slices = slices_of(scan(real_ct / "other-scanners" / "Lung_Dx-A0001").series[0])
    one, other, gusl = tame(slices[2]), tame(slices[4]), ldct.load("gusl")
    truth, noise = gusl.denoise(one, 0.8), other - gusl.denoise(other)
    lung = whole_lung(truth)
    error, detail = load(name).denoise(truth + noise) - truth, truth - ndimage.gaussian_filter(truth, 2)
    assert np.std(error[lung]) < 0.8 * np.std(noise[lung])
    vessels = lung & (detail > 60)
    assert abs((noise - error)[vessels] @ detail[vessels]) < 0.06 * detail[vessels] @ detail[vessels]
