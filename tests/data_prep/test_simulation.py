import numpy as np
import pytest
from ct_files import image
from scipy import ndimage

from data_prep import projection
from data_prep.choice import Choice
from data_prep.inventory import scan, slices_of
from data_prep.pairing import find_datasets
from data_prep.phantoms import cardiac_dataset, phantom_scan
from data_prep.projection import KERNELS, Scanner
from data_prep.simulate import added_noise, added_noises
from experiments.simulation import compare
from ldct_core.hu import tame
from ldct_core.noise import noise_level
from ldct_core.quality import sites


def test_attenuation_through_a_water_disc():
    scanner = Scanner(np.where(image(noise_hu=0, shape=(256, 256)) > 0, 0, -1000).astype(np.float32), 1.0)
    central = scanner.transmitted[:, len(scanner.offsets_mm) // 2]
    assert -np.log(central) == pytest.approx(2 * 0.3 * 256 * projection.WATER_PER_MM, rel=0.03)


@pytest.mark.parametrize("kernel", projection.KERNELS)
def test_noise_has_the_variance_of_filtered_back_projection(kernel):
    scanner = Scanner(np.zeros((128, 128), np.float32), 1.0)
    noise = scanner.noise_hu(np.full_like(scanner.transmitted, 1e-4), KERNELS[kernel], np.random.default_rng(0))
    width = scanner.detector_mm
    per_mm = np.linspace(-0.5, 0.5, 2001) / width
    interpolation = (2 + np.cos(2 * np.pi * per_mm * width)) / 3
    power = np.mean((per_mm * projection.KERNELS[kernel].response(np.abs(per_mm))) ** 2 * interpolation)
    expected = 1000 / projection.WATER_PER_MM * np.pi * np.sqrt(1e-4 * power / projection.VIEWS)
    assert noise.std() == pytest.approx(expected, rel=0.03)


def test_lower_dose_is_noisier_repeatable_and_spares_padding():
    full = phantom_scan(0, 1, side=256).full[0]
    full[:9] = -2000
    quarter, tenth = (added_noise(full, dose, 1.5) for dose in (0.25, 0.1))
    assert noise_level(quarter + full) > 1.6 * noise_level(full)
    body = full > -200  # there the added variance is that of the missing photons, 1 / dose - 1
    assert tenth[body].std() / quarter[body].std() == pytest.approx(np.sqrt(9 / 3), rel=0.05)
    np.testing.assert_array_equal(quarter, added_noise(full, 0.25, 1.5))
    assert not quarter[:9].any() and not added_noise(full, 1, 1.5).any()
    assert abs(np.corrcoef(quarter.ravel(), added_noise(full, 0.25, 1.5, seed=1).ravel())[0, 1]) < 0.05


def test_cardiac_phases_differ_in_the_heart_alone():
    (heart,) = cardiac_dataset(1, 1).scans
    rows, columns = np.nonzero(np.abs(heart.low[0] - heart.full[0]).reshape(64, 8, 64, 8).mean((1, 3)) > 120)
    assert len(rows) > 10 and np.ptp(rows) < 20 and np.ptp(columns) < 20


@pytest.mark.parametrize(("folder", "patient"), [("aapm-b30", "L192"), ("aapm-d45", "L096")])
def test_against_real_pairs(real_ct, folder, patient):
    (own,) = find_datasets(scan(real_ct / folder), Choice())[0].only([patient]).scans
    errors = compare(own, 0.25)
    assert abs(errors["deviation_ratio"] - 1) < 0.15 and errors["map_error"] < 0.15 and errors["spectrum_error"] < 0.15


@pytest.mark.parametrize("folder", ["lidc-chest/LIDC-0002", "lidc-chest/LIDC-0314", "other-scanners/Lung_Dx-A0001"])
def test_a_quarter_dose_doubles_the_noise_of_every_slice_under_other_kernels(real_ct, folder):
    series = scan(real_ct / folder).series[0]
    slices = [tame(hu) for hu in slices_of(series)[:6]]
    for hu, added in zip(slices, added_noises(slices, 0.25, series.traits.spacing_mm)):
        assert noise_level(hu + added) / noise_level(hu) == pytest.approx(2, rel=0.1)


def _correlations(stack):
    return [np.corrcoef(stack[:-apart].ravel(), stack[apart:].ravel())[0, 1] for apart in (1, 2, 3)]


def test_added_noise_is_shared_between_slices_as_the_scans_own_is(real_ct):
    """L109's own is taken, apart from the product's measure, from the detail in its flattest regions."""
    slices = np.array(list(slices_of(scan(real_ct / "aapm-unpaired" / "L109").series[0])[20:30]))
    places = sites.uniform_sites(slices.mean(0))[:8]
    own = np.array([sites.regions(hu - ndimage.gaussian_filter(hu, 1.5), places) for hu in slices])
    added = np.array([sites.regions(hu, places) for hu in added_noises(slices, 0.25, 0.78)])
    assert _correlations(own)[0] > 0.45
    np.testing.assert_allclose(_correlations(added), _correlations(own), atol=0.05)
    assert added[4].std() == pytest.approx(sites.regions(added_noise(slices[4], 0.25, 0.78), places).std(), rel=0.1)
