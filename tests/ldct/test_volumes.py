"""Volumes, through every interface, and stacks that only look like them."""

import json
from functools import cache

import nibabel
import numpy as np
import pydicom
import pytest
from ct_files import contents, enhanced, read, save, volume, write_volume
from scipy import ndimage

import ldct
from data_prep.dataset import Dataset, Scan
from data_prep.inventory import scan, slices_of
from data_prep.simulate import added_noise, added_noises
from ldct.evaluation import assess
from ldct_core.hu import tame
from ldct_core.metrics import WINDOW_HU, psnr
from ldct_core.quality import sites
from ldct_core.quality.tissue import whole_lung

load = cache(ldct.load)


def window_psnr(images, fulls):
    return np.mean([psnr(*np.clip(pair, *WINDOW_HU), 400) for pair in zip(images, fulls)])


def gain_over_single_slices(low, full):
    model = load("gusl")
    return window_psnr(model.denoise(low, slice_axis=0), full) - window_psnr(map(model.denoise, low), full)


@pytest.mark.parametrize(("overlap", "least"), [(0, 3.0), (0.5, 1.5)])
def test_neighbours_lower_the_error(overlap, least):
    assert gain_over_single_slices(*volume(overlap=overlap)) > least


def test_neighbours_help_at_an_edge_that_moves():
    """Against their help where it stands still. Unless they are read along its drift, their gates are shut there."""
    (low, full), model, patch = volume(7, 256), load("gusl"), np.s_[..., 104:152, 80:176]
    stripes, across = np.zeros_like(full), np.indices(full.shape)[2] - 1.5 * np.indices(full.shape)[0]
    stripes[patch] = 90 * np.tanh(2 * np.sin(across / 5))[patch]

    def gain_db(added):
        results = model.denoise(low + added)[3], model.denoise((low + added)[3])
        together, alone = (np.std((result - (full + added)[3])[patch]) for result in results)
        return 20 * np.log10(alone / together)

    assert gain_db(stripes) > 0.6 * gain_db(stripes[3]) > 1


def test_every_format_gives_the_arrays_result(command, tmp_path):
    low, source, order = volume()[0], tmp_path / "in", [3, 7, 0, 5, 1, 6, 2, 4]
    write_volume(source / "series", low)
    np.save(source / "array.npy", low.astype(np.int16))
    nibabel.save(nibabel.Nifti1Image(low.T.astype(np.int16), np.diag([0.7, 0.7, 2, 1])), source / "volume.nii.gz")
    shuffled = enhanced(low[order], [-1024] * len(low))
    for groups, number in zip(shuffled.PerFrameFunctionalGroupsSequence, order):
        groups.PlanePositionSequence[0].ImagePositionPatient = [0, 0, 3 * number]
    save(shuffled, source / "enhanced.dcm")
    assert command("denoise", source, tmp_path / "out")[0] == 0
    expected = load("gusl").denoise(low)
    assert np.std(expected[3] - load("gusl").denoise(low[3])) > 2
    for name in ("series", "array.npy", "volume.nii.gz", "enhanced.dcm"):
        found = read(tmp_path / "out" / name)
        assert (
            np.abs(found - (np.maximum(expected, -1024) if "." not in name or "dcm" in name else expected)).max() < 0.51
        )


def test_a_resumed_run_and_a_restored_file_give_the_unbroken_result(command, tmp_path):
    low, source, out = volume(10)[0], tmp_path / "in", tmp_path / "out"
    write_volume(source, low, [number for number in range(10) if number != 1])
    command("denoise", source, out)
    without = contents(out)
    write_volume(source, low, [1])
    command("denoise", source, tmp_path / "unbroken")
    assert command("denoise", source, out)[0] == 0
    assert contents(out) == (unbroken := contents(tmp_path / "unbroken"))
    assert sum(unbroken[name] == content for name, content in without.items()) == 5
    (out / "04.dcm").unlink()
    assert command("denoise", source, out)[0] == 0 and contents(out) == unbroken
    # Results that drew on a source stay as they are when it is damaged afterwards.
    (source / "04.dcm").write_bytes((source / "04.dcm").read_bytes()[:-100])
    assert command("denoise", source, out)[0] == 1 and contents(out) == unbroken


def test_other_neighbours_give_another_instance(command, tmp_path):
    write_volume(tmp_path / "in", volume(3)[0])
    command("denoise", tmp_path / "in", tmp_path / "both")
    command("denoise", tmp_path / "in" / "00.dcm", tmp_path / "one")
    assert len({pydicom.dcmread(tmp_path / name / "00.dcm").SOPInstanceUID for name in ("one", "both")}) == 2


@pytest.mark.parametrize("overlap", [0, 0.5])
@pytest.mark.parametrize(("width", "hu"), [(2.7, 60), (2.7, 160), (7, -25), (7, 300), (14, 25)])
def test_an_object_in_one_slice_stays_out_of_the_others(overlap, width, hu):
    low, full = volume(7, 256, overlap=overlap)
    places, shape, model = sites.uniform_sites(full[3]), hu * sites.blob(width), load("gusl")
    marked = low.copy()
    marked[3] = sites.insert(low[3], places, shape)
    changes = model.denoise(marked) - model.denoise(low)
    kept = [sites.share_of(shape, sites.regions(change, places).mean(0)) for change in changes]
    alone = sites.share_of(shape, sites.regions(model.denoise(marked[3]) - model.denoise(low[3]), places).mean(0))
    assert max(map(abs, kept[:3] + kept[4:])) < 0.1 and kept[3] > alone - 0.3


@pytest.fixture(scope="module")
def chest(real_ct):
    """The middle of a quarter-dose chest that no bundled model was trained on."""
    (series,) = scan(real_ct / "lidc-chest" / "LIDC-0314").series
    full = np.array(list(slices_of(series)[20:50]))[:, 140:396, 30:286]
    return full + np.array(list(added_noises(full, 0.25, series.traits.spacing_mm))), full


def _phases(low, full):
    """One place, beating, at two doses."""
    moved = np.array([ndimage.shift(full[0], (2 * phase, phase), mode="nearest") for phase in (0, 1, 2, 1, 0, -1)])
    return moved + (low - full)[::5] * np.array([2, 2, 1, 1, 2, 2], "f4")[:, None, None], moved


STACKS = {
    "unrelated": lambda stack: np.array([np.rot90(hu, turn) for turn, hu in enumerate(stack[::5])]),
    "shuffled": lambda stack: stack[[4, 0, 9, 2, 7, 5]],
    "gaps": lambda stack: stack[::5],
    "uneven": lambda stack: stack[[0, 1, 4, 5, 12, 13, 20]],
    "missing": lambda stack: stack[[0, 1, 2, 4, 5, 6]],
    "tilted": lambda stack: np.array([hu[3 * number :][:232] for number, hu in enumerate(stack[:14:2])]),
    "thick": lambda stack: stack.reshape(6, 5, *stack.shape[1:]).mean(1),
    "copies": lambda stack: stack[[0, 0, 0, 0]],
}


@pytest.mark.parametrize("name", [*STACKS, "phases"])
def test_a_stack_need_not_be_a_volume(chest, name):
    assert gain_over_single_slices(*(_phases(*chest) if name == "phases" else map(STACKS[name], chest))) > -0.03


def test_distant_slices_of_one_patient_are_not_mixed(real_ct):
    """Their sharp noise at a quarter of the dose hides how they differ."""
    (series,) = scan(real_ct / "aapm-unpaired" / "L096").series
    full = np.array(list(slices_of(series)[15:20]))
    assert gain_over_single_slices(full + np.array(list(added_noises(full, 0.25, 0.74))), full) > -0.03


def test_a_real_volume_gains_though_its_slices_share_no_noise(real_ct):
    full = np.array([tame(hu) for hu in slices_of(scan(real_ct / "lidc-chest" / "LIDC-0002").series[0])[20:25]])
    assert gain_over_single_slices(full + [added_noise(hu, 0.1, 0.68) for hu in full], full) > 0.5


def test_a_real_chest_gains_and_keeps_its_lung_density(chest):
    data = Dataset("chest", [Scan("chest", *(stack[:8] for stack in chest), step_mm=1)])
    before, alone, after = (
        assess(one, data, probed=0).scores for one in (np.asarray, load("gusl").denoise, load("gusl"))
    )
    assert after["window_psnr"] > alone["window_psnr"] + 0.2
    for name, slack in (("lung_mean_hu", 0.3), ("perc15_hu", 0), ("laa950_percent", 0)):
        assert abs(after[f"{name}_error"]) <= abs(before[f"{name}_error"]) + slack, name


def _clipped(full):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=full.shape), (0.4, 0.6, 0.6))
    noise -= ndimage.gaussian_filter(noise, (0, 2, 2))
    return np.maximum(full + noise * (55 / noise.std()), -1024)


@pytest.mark.parametrize("patient", ["LIDC-0002", "LIDC-0314"])
def test_lung_keeps_its_mean(real_ct, patient):
    (series,) = scan(real_ct / "lidc-chest" / patient).series
    full = np.array([tame(hu) for hu in slices_of(series)[36:42]])
    assert abs((load("gusl").denoise(_clipped(full)) - full)[np.array([whole_lung(hu) for hu in full])].mean()) < 0.2


@pytest.mark.parametrize("lung_hu", [-930, -890])
def test_what_clipping_adds_to_a_lung_is_not_given_back(lung_hu):
    full = np.full((1, 384, 384), 40.0)
    full[:, 64:320, 64:320] = lung_hu
    low = _clipped(full)
    before, after = ((stack - full)[:, 90:294, 90:294].mean() for stack in (low, load("gusl").denoise(low)))
    assert abs(after) < 0.5 * before


@pytest.mark.usefixtures("blank_figures")
def test_a_reversed_stack_gives_the_reversed_result():
    """So that the model cannot learn an offset in z between the two doses."""
    stack, model = volume(overlap=0.3)[0], ldct.load("gusl")
    restored = model.denoise(stack)
    assert np.abs(restored[3] - model.denoise(stack[3])).mean() > 1
    assert np.abs(model.denoise(stack[::-1])[::-1] - restored).mean() < 0.01


def test_train_and_evaluate_use_neighbours(command, tmp_path):
    low, full = volume(12, 160)
    write_volume(tmp_path / "low", low)
    write_volume(tmp_path / "full", full + volume(12, 160, 8, seed=1)[0] - volume(12, 160, 0, seed=1)[0])
    data = "--low", tmp_path / "low", "--full", tmp_path / "full"
    code, printed = command("train", "gusl", *data, "--budget", "smoke", "--out", tmp_path / "model")
    assert code == 0 and "teach it volumes" in printed and ldct.load(tmp_path / "model").reach == 3
    assert command("evaluate", *data, "--out", tmp_path / "results")[0] == 0
    tables = json.loads((tmp_path / "results" / "results.json").read_text())["tables"]
    expected = window_psnr(load("gusl").denoise(low), read(tmp_path / "full"))
    assert tables["evaluate"][1]["window_psnr"] == pytest.approx(expected, abs=1e-3)
    unchanged, denoised, _ = tables["evaluate_sphere"]
    assert abs(unchanged["sphere_gain"]) < 1e-3 and denoised["sphere_gain_ci"] > 0
    assert "Speck kept" in (tmp_path / "results" / "report.html").read_text()
