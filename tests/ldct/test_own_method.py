"""A researcher's own method: as files, as a function, and on scans without a full dose."""

import csv
import json
import shlex
import shutil

import nibabel
import numpy as np
import pytest
from ct_files import FIXTURES, read, tables
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats

import ldct
from data_prep.dataset import Dataset, Scan
from data_prep.phantoms import phantom_scan, write_scans
from data_prep.predictions import find_predictions, misfit
from ldct.evaluation import Assessment
from ldct.trial import Gap, Scored
from ldct_core.metrics import window_scores


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_scans([phantom_scan(patient, 3, side=384) for patient in range(2)], folder)
    return folder


def blur(hu):
    return ndimage.gaussian_filter(hu, 0.6, axes=(-2, -1))


def save_slices(folder, stack, first=0):
    folder.mkdir(parents=True)
    for number, hu in enumerate(stack, first):
        np.save(folder / f"{number}.npy", hu)


WRITERS = {
    "stack": lambda folder, stack: np.save(folder / "phantom-01.npy", stack),
    "reversed": lambda folder, stack: np.save(folder / "out.npy", stack[::-1]),
    "numbered": lambda folder, stack: save_slices(folder / "phantom-01", stack, 1),
    "converted": lambda folder, stack: nibabel.save(
        nibabel.Nifti1Image(stack[:, ::-1].T, np.diag([-1, 1, 3, 1])), folder / "phantom-01.nii.gz"
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_predictions_are_found_in_any_format(data, tmp_path, name):
    test = ldct.load_data(str(data)).split()[1]
    WRITERS[name](tmp_path, expected := blur(np.array(list(test.low))))
    np.testing.assert_allclose(list(next(find_predictions(tmp_path, test))), expected, atol=1e-3)
    np.testing.assert_allclose(next(find_predictions(tmp_path, test.thinned(1)))[0], expected[1], atol=1e-3)


FAULTS = {
    "missing": (lambda stack: stack[[0, 1]], "no prediction for slice 1 of phantom-01"),
    "gap": (lambda stack: stack[[0, 2]], "slice 2 of phantom-01"),
    "swapped": (lambda stack: stack[[0, 2, 1]], "slice 2 of phantom-01"),
    "flipped": (lambda stack: stack[:, ::-1], "of phantom-01"),
    "shifted": (lambda stack: np.roll(stack, 1, -1), "shifted by about 1"),
    "cropped": (lambda stack: stack[:, 8:], r"shape \(376, 384\)"),
    "normalised": (lambda stack: stack / 1024, "normalised"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_missing_or_misaligned_prediction_is_named(data, tmp_path, name):
    test, (spoil, message) = ldct.load_data(data).split()[1], FAULTS[name]
    save_slices(tmp_path / "mine", spoil(blur(np.array(list(test.low)))))
    with pytest.raises(ldct.InputError, match=message):
        list(find_predictions(tmp_path / "mine", test))


@given(st.floats(0, 3), st.floats(-30, 30), st.booleans())
def test_any_honest_denoiser_fits(pairs, sigma, offset_hu, windowed):
    prediction = ndimage.gaussian_filter(pairs[0][1], sigma) + offset_hu
    assert not misfit(np.clip(prediction, -160, 240) if windowed else prediction, pairs[0][1], pairs[0][0:3:2])


@pytest.mark.usefixtures("blank_figures")
def test_predictions_score_as_their_model_does_and_the_command_repeats(command, data, tmp_path):
    command("denoise", data / "low", tmp_path / "mine")
    asked = "--predictions", f"x={tmp_path / 'mine'}", "--test-patients", "phantom-01", "--figure-slice", "2"
    assert command("evaluate", "--data", data, *asked, "--figure-region", "99,99,40", "--out", tmp_path / "a")[0] == 0
    _, model, mine = tables(tmp_path / "a")["evaluate"]
    assert mine["method"] == "x" and mine["window_psnr"] == pytest.approx(model["window_psnr"], abs=0.02)
    assert "noise_hu" in mine and "lesion_survival" not in mine and (tmp_path / "a" / "evaluate_images.pdf").exists()
    line = json.loads((tmp_path / "a" / "results.json").read_text())["sections"]["evaluate"]["about"]["command"]
    assert str(tmp_path) not in line and str(data) not in line
    for word, path in (("DATA_FOLDER", data), ("PREDICTIONS_FOLDER_1", tmp_path / "mine"), ("results", tmp_path)):
        line = line.replace(word, str(path))
    assert command(*shlex.split(line)[1:])[0] == 0 and tables(tmp_path / "repeated") == tables(tmp_path / "a")
    next((tmp_path / "mine" / "phantom-01").glob("*2.dcm")).unlink()
    code, printed = command("evaluate", "--data", data, *asked)
    assert code == 2 and "no prediction for slice 2 of phantom-01" in printed


@pytest.mark.usefixtures("blank_figures")
def test_a_function_gets_every_measure_and_cannot_harm_the_data(data, tmp_path):
    def mine(hu):
        hu[:] = blur(hu)
        return hu[None, None].tolist()

    low, full = (read(data / dose / "phantom-01") for dose in ("low", "full"))
    before, out = low.copy(), str(tmp_path / "out")
    scores = ldct.evaluate({"@mine": mine}, Dataset("d", [Scan("p", low, full)]), out)
    rows = list(csv.DictReader((tmp_path / "out" / "per_slice.csv").read_text().splitlines()))
    gains = [window_scores(blur(a), b)[0] - window_scores(a, b)[0] for a, b in zip(low, full)]
    assert [(row["method"], row["patient"], row["slice"]) for row in rows[3:]] == [("'@mine", "p", n) for n in "012"]
    assert [float(b["window_psnr"]) - float(a["window_psnr"]) for a, b in zip(rows, rows[3:])] == pytest.approx(gains)
    found = next(row for row in tables(tmp_path / "out")["evaluate_differences"] if row["method"] == "@mine")
    assert found["gain_ci"] == pytest.approx(np.ptp(stats.ttest_1samp(gains, 0).confidence_interval()) / 2)
    assert np.array_equal(low, before) and scores["Full dose"]["noise_ratio"] == pytest.approx(1)
    assert 0.5 < scores["@mine"]["speck_survival"] < 0.8


@pytest.mark.parametrize("scans", [[], [Scan("p", [], [])]])
def test_data_without_slices(scans):
    with pytest.raises(ldct.InputError, match="mine: has no slices"):
        ldct.evaluate("gusl", Dataset("mine", scans))


@pytest.mark.parametrize(("function", "cause"), [(lambda hu: hu[1:], "shape"), (lambda hu: hu / 4096, "normalised")])
def test_a_function_that_gives_no_slice_in_hu(data, function, cause):
    with pytest.raises(ldct.InputError, match=f"mine, for slice . of phantom-00.*{cause}"):
        ldct.evaluate({"mine": function}, ldct.load_data(data))


@given(st.integers(0, 2**16))
def test_with_three_patients_the_interval_is_over_patients(seed):
    data = Dataset("d", [Scan(name, np.zeros((4, 1, 1)), np.zeros((4, 1, 1))) for name in "abc"])
    values = np.random.default_rng(seed).normal(size=(2, 12))
    one, other = (Scored("", [Assessment.of_slices([{"anatomy": v} for v in own], data)]) for own in values)
    expected = stats.ttest_rel(*values.reshape(2, 3, 4).mean(-1)).confidence_interval()
    gap = Gap.of(one.estimates("anatomy") - other.estimates("anatomy"))
    assert (gap.value - gap.ci, gap.value + gap.ci) == pytest.approx(tuple(expected))


@pytest.mark.usefixtures("blank_figures")
def test_without_a_full_dose(command, data, tmp_path):
    assert command("evaluate", "--low", data / "low" / "phantom-01", "--out", tmp_path)[0] == 0
    before, after = tables(tmp_path)["evaluate"]
    assert before["noise_left"] == pytest.approx(1) and after["noise_left"] < 0.8 and abs(after["soft_shift_hu"]) < 2
    assert {"anatomy", "lesion_survival", "ttf50_high", "texture_change"} < after.keys()
    assert not any(word in key for key in after for word in ("psnr", "ssim", "bias", "rmse", "noise_ratio"))
    assert "Full dose" not in (tmp_path / "per_slice.csv").read_text() + json.dumps(tables(tmp_path))


@pytest.mark.usefixtures("blank_figures")
def test_models_of_one_name_are_told_apart_without_their_paths(data, tmp_path):
    for name in ("gusl", "gusl-paper"):
        (tmp_path / name).mkdir()
        shutil.copy(FIXTURES / "format1" / f"{name}.ldct", tmp_path / name / "model.ldct")
    scores = ldct.evaluate(sorted(tmp_path.glob("*/model.ldct")), ldct.load_data(data).thinned(1))
    assert len(scores) == 4 and not any("/" in name for name in scores)
    assert repr(ldct.load("gusl")) == "<ldct model: guided GUSL, 3 levels, 230 trees>"
