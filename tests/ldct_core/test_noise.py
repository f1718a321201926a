"""The noise estimate on known noise, and the slice axis of volumes."""

import numpy as np
import pytest
from ct_files import FIXTURES, image, resampled
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import ldct
from data_prep.anatomy import anatomy_slice
from data_prep.choice import Choice
from data_prep.inventory import scan, slices_of
from data_prep.pairing import find_datasets
from ldct_core.axes import find_slice_axis
from ldct_core.errors import InputError
from ldct_core.hu import tame
from ldct_core.noise import measure_noise, noise_level
from ldct_core.quality.tissue import anatomy_share


def noise(shape, sigma, width=0.0):
    values = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 1, shape), width)
    return (values * sigma / values.std()).astype(np.float32)


@pytest.mark.parametrize("sigma", [5, 30, 150])
def test_it_ignores_air_and_edges(sigma):
    assert noise_level(image(noise_hu=sigma, shape=(256, 256))) == pytest.approx(sigma, rel=0.08)


@given(st.integers(0, 9), st.sampled_from(["chest", "abdomen"]), st.floats(10, 150), st.floats(0, 3))
def test_any_level_and_grain(patient, anatomy, sigma, width):
    found = measure_noise(anatomy_slice(patient, 0.5, anatomy) + noise((512, 512), sigma, width))
    assert 1 / 1.4 < found.level_hu / sigma < 1.5
    assert found.grain == 1 if width < 0.6 else found.grain > width / 1.5 or found.clutter > 1.3


@pytest.mark.parametrize("blur", [0, 1, 2])
def test_edges_alone_are_no_noise(blur):
    assert noise_level(ndimage.gaussian_filter(image(noise_hu=0, shape=(200, 200)), blur)) < 1


def test_edges_between_air_and_bone_are_not_soft_tissue():
    radius = np.hypot(*(np.indices((256, 256)) - 128))
    shell = ndimage.gaussian_filter(np.where(np.abs(radius - 90) < 8, 900.0, -1000), 1)
    assert noise_level(shell + noise(shell.shape, 4)) == pytest.approx(4, rel=0.3)


@pytest.mark.parametrize("folder", ["aapm-b30", "aapm-d45"])
def test_real_noise_on_other_grids(real_ct, folder):
    """The quarter dose has four thirds of the variance of its difference from the full dose."""
    for one in find_datasets(scan(real_ct / folder), Choice())[0].scans:
        for mm in (0.25, 0.4, 0.75, 1.5, 2):
            low, full = (resampled(pool[len(pool) // 2], one.spacing_mm / mm) for pool in (one.low, one.full))
            truth = np.std((low - full)[np.abs(ndimage.uniform_filter(full, 3)) < 200]) / np.sqrt(0.75)
            assert 1 / 1.5 < noise_level(low) / truth < 1.5, (one.patient, mm)


def test_real_series_are_steady(real_ct):
    for folder in ("aapm-unpaired/L109", "lidc-chest/LIDC-0314", "other-scanners/ge-head-tilted"):
        levels = [noise_level(tame(hu)) for hu in slices_of(scan(real_ct / folder).series[0])[:40]]
        assert np.abs(np.diff(np.log(levels))).max() < (0.3 if "head" in folder else 0.1), folder


def test_anatomy_that_is_as_fine_as_noise_is_found_in_the_removed_signal(real_ct):
    low = resampled(np.load(real_ct / "aapm-b30/npy_img/L506_80_input.npy") * 4096 - 1024, 0.2, smooth=True)
    assert anatomy_share(low, ldct.load(FIXTURES / "format1" / "gusl.ldct").restore(low, 70)) > 0.3


@pytest.mark.parametrize(
    ("shape", "axis"), [((3, 40, 40), 0), ((40, 50, 1), 2), ((2, 3, 4), 0), ((20, 90, 70), 0), ((300, 40, 40), 0)]
)
def test_the_shape_can_tell(shape, axis):
    assert find_slice_axis(noise(shape, 20), "", None, "") == axis


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0), (1, 0, 2)])
def test_the_pixels_can_tell(order):
    cube = np.array([image(seed=seed) for seed in range(48)])
    assert order[find_slice_axis(cube.transpose(order), "", None, "")] == 0
    with pytest.raises(InputError, match="say which with --this"):
        find_slice_axis(noise(cube.shape, 20), "", None, "--this")


@pytest.mark.parametrize("folder", ["aapm-unpaired/L109", "lidc-chest/LIDC-0002"])
def test_real_volumes(real_ct, folder):
    volume = np.array(list(slices_of(scan(real_ct / folder).series[0])))
    assert find_slice_axis(volume[:, 192:320, 176:336], "", None, "") == 0
    for part in (volume, volume[:, ::4, ::4], volume[:, ::4, ::3], volume[:16, 136:376, 96:416]):
        assert [find_slice_axis(turned, "", None, "") for turned in (part, part.transpose(1, 2, 0), part.T)] == [
            0,
            2,
            2,
        ]
