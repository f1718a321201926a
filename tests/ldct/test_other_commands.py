import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from ct_files import FIXTURES, ROOT, contents, finish, read, start_python, write_series
from scipy import ndimage

import ldct
from data_prep.dataset import Dataset
from data_prep.inventory import scan
from data_prep.phantoms import phantom_scan, write_scans
from ldct.evaluation import assess
from ldct_core.quality import lesion, ttf


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_scans([phantom_scan(patient, 3, side=320) for patient in range(2)], folder)
    return folder


def test_inspect(command, data, tmp_path):
    code, printed = command("inspect", data)
    assert code == 0 and "4 series of 2 patients" in printed and "6 pairs" in printed
    (tmp_path / "a.txt").touch()
    code, printed = command("inspect", tmp_path)
    assert code == 2 and "expected CT slices" in printed and "a.txt" in printed


@pytest.mark.usefixtures("blank_figures")
def test_train_holds_out_what_evaluate_scores(command, data, tmp_path):
    training = ("train", "gusl", "--data", data, "--budget", "smoke", "--out", tmp_path / "m")
    printed = command(*training)[1]
    assert "Holding out phantom-01" in printed and "XGBoost on c" in printed
    assert command(*training)[0] == 0 and command(*training, "--seed", 1)[0] == 2
    code, printed = command("evaluate", "--data", data, "--model", tmp_path / "m", "--out", tmp_path / "out")
    before, after = json.loads((tmp_path / "out" / "results.json").read_text())["tables"]["evaluate"]
    assert code == 0 and "3 pairs of phantom-01" in printed and after["window_psnr"] > before["window_psnr"] + 1
    for dose in ("low", "full"):  # not the middle slice
        shutil.copytree(
            data / dose / "phantom-00", tmp_path / "part" / dose, ignore=shutil.ignore_patterns("*[23].dcm")
        )
    assert "NOT A TEST" in command("evaluate", "--data", tmp_path / "part", "--model", tmp_path / "m")[1]
    assert (
        "NOT A TEST"
        in command("evaluate", "--data", data, "--model", tmp_path / "m", "--test-patients", "phantom-00")[1]
    )


def test_train_from_routine_scans_alone(command, data, unseen, tmp_path):
    assert (
        command(
            "train",
            "gusl",
            "--full",
            data / "full",
            "--simulate-dose",
            0.25,
            "--budget",
            "smoke",
            "--out",
            tmp_path / "m",
        )[0]
        == 0
    )
    low, full = unseen
    assert np.std(ldct.load(tmp_path / "m").denoise(low) - full) < 0.9 * np.std(low - full)


def test_train_from_two_unpaired_folders(command, data, tmp_path):
    folders = ("--low", data / "low" / "phantom-00", "--full", data / "full" / "phantom-01", "--budget", "smoke")
    code, printed = command("train", "adain", *folders, "--steps", 20, "--out", tmp_path / "m")
    assert code == 0 and "Training with TensorFlow on" in printed
    assert ldct.load(tmp_path / "m").training["chosen_step"] == 20
    assert command("train", "gusl", *folders, "--out", tmp_path / "g")[0] == 2


@pytest.fixture
def asked(monkeypatch):
    """The configurations that `ldct train` would train."""
    configs = []
    monkeypatch.setattr("ldct.fitting.train_once", lambda config, *_, **__: configs.append(config))
    return configs


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ((), ["guided", "stable"]),
        (("--budget", "paper"), ["paper", "paper"]),
        (("--budget", "paper", "--recipe", "stable"), ["guided", "stable"]),
        (("--recipe", "paper"), ["paper", "paper"]),
    ],
)
def test_train_takes_the_recipe_that_its_help_promises(command, data, tmp_path, asked, options, expected):
    for method in ("gusl", "adain"):
        assert command("train", method, "--data", data, *options, "--out", tmp_path / method)[0] == 0
    assert [asked[0].features, asked[1].recipe] == expected


@pytest.mark.parametrize(("name", "rate"), [("L143_{}_3", 2e-4), ("Other", 2e-3)])
def test_aapm_abdomens_never_get_the_chest_settings(command, tmp_path, asked, name, rate):
    for dose, letters in (("low", "QD"), ("full", "FD")):
        write_series(tmp_path / "in" / dose, PatientName=name.format(letters), BodyPartExamined="CHEST")
    low, full = ("--low", tmp_path / "in" / "low"), ("--full", tmp_path / "in" / "full")
    for source in ((*low, *full), (*full, "--simulate-dose", 0.25), ("--data", tmp_path / "in")):
        assert command("train", "adain", *source, "--recipe", "paper", "--out", tmp_path / "m")[0] == 0
    assert [config.learning_rate for config in asked] == [rate] * 3


def test_a_simulated_series_is_low_dose_whatever_its_source_was_called(command, tmp_path):
    write_series(tmp_path / "in" / "full", SeriesDescription="Full Dose Images", PatientName="L143_FD_3")
    assert command("simulate", tmp_path / "in", tmp_path / "out")[0] == 0
    write_series(tmp_path / "other" / "full", SeriesDescription="Simens low dose")
    assert [scan(tmp_path / name).series[0].traits.dose for name in ("in", "out", "other")] == ["full", "low", None]


def test_no_name_or_birth_date_reaches_a_log_report_or_model(command, tmp_path):
    secrets = ("zxqy", "qx", "山田", "19540302", "02.03.54", "2mar1954")
    root, printed, everything = tmp_path / "ZXQY_Qx 19540302", "", " ".join(secrets)
    tags = {"SpecificCharacterSet": "ISO_IR 192", "PatientID": everything, "SeriesDescription": f"{everything} venous"}
    for dose, noise in (("low", 24), ("full", 12)):
        write_series(root / everything / dose, noise_hu=noise, ConvolutionKernel="Zxqy", **tags)
    (root / f"{everything}.pdf").write_text("a letter")
    for arguments in (
        ("inspect", root),
        ("inspect", root, "--series", "low"),
        ("denoise", root, tmp_path / "denoised"),
        ("train", "gusl", "--data", root, "--budget", "smoke", "--out", tmp_path / "out" / "m"),
        ("evaluate", "--data", root, "--out", tmp_path / "out" / "report"),
    ):
        code, text = command(*arguments)
        assert code == 0
        printed += text
    written = [content for path, content in contents(tmp_path / "out").items() if path.suffix not in (".html", ".png")]
    written = [content for content in written if not content.startswith((b"PK", b"\x93NUMPY"))]
    written.append(json.dumps(ldct.load(tmp_path / "out" / "m").training).encode())
    assert "venous" in printed and "山田" in command("inspect", root, "--paths")[1]
    for secret in secrets:
        assert not any(secret.encode() in content.lower() for content in (printed.encode(), *written))


@pytest.mark.usefixtures("blank_figures")
def test_evaluate_replaces_nothing_of_the_users_or_of_another_model(command, data, tmp_path):
    scored = ("evaluate", "--low", data / "low" / "phantom-00", "--full", data / "full" / "phantom-00", "--out")
    for name in ("report.html", "evaluate.csv", "results.json"):
        (tmp_path / name).mkdir()
        (tmp_path / name / name).write_text('{"format": 1}')
        assert command(*scored, tmp_path / name)[0] == 2 and (tmp_path / name / name).read_text() == '{"format": 1}'
    scores = []
    for stored in ("gusl", "gusl-paper"):
        shutil.copy(FIXTURES / "format1" / f"{stored}.ldct", tmp_path / "model.ldct")
        assert command(*scored, tmp_path / "out", "--model", tmp_path / "model.ldct")[0] == 0
        scores.append(json.loads((tmp_path / "out" / "results.json").read_text())["tables"])
    (earlier,) = (tmp_path / "out" / "earlier").glob("*.json")
    assert json.loads(earlier.read_text())["tables"] == scores[0] != scores[1]


def test_two_folders_keep_aapms_split_and_never_mix_kernels(command, tmp_path, asked):
    for patient, kernel in (("L067", "B30f"), ("L506", "B30f"), ("L067", "D45f")):
        for dose, letters, noise in (("a", "QD", 24), ("b", "FD", 12)):
            tags = {"PatientName": f"{patient}_{letters}_3", "ConvolutionKernel": kernel}
            write_series(tmp_path / "in" / dose / kernel / patient, noise_hu=noise, **tags)
    low, full, out = tmp_path / "in" / "a", tmp_path / "in" / "b", ("--out", tmp_path / "m")
    for method in ("gusl", "adain"):
        printed = command("train", method, "--low", low, "--full", full, *out)[1]
        assert "Holding out L506" in printed and "on 3 low-dose and 3 full-dose" in printed
    assert "3 pairs of L506" in command("evaluate", "--low", low, "--full", full)[1]
    assert "swapped" in command("evaluate", "--low", full, "--full", low)[1]
    unlike = ("train", "adain", "--low", low / "B30f", "--full", full / "D45f", *out)
    assert [command(*unlike)[0], command(*unlike, "--kernel", "any")[0]] == [2, 0]


def test_simulate(command, tmp_path):
    phantoms = ("simulate", "--phantom", tmp_path / "p", "--patients", 1, "--slices", 1)
    assert [command(*phantoms, *more)[0] for more in ((), (), ("--dose", 0.5), ("--dose", 25))] == [0, 0, 2, 2]
    assert command("simulate", tmp_path / "p" / "full", tmp_path / "made", "--dose", 0.25)[0] == 0
    full, low, made = (read(tmp_path / name) for name in ("p/full", "p/low", "made"))
    assert np.std(made - full) == pytest.approx(np.std(low - full), rel=0.2)


def test_assessment_of_a_gaussian_blur_is_the_closed_form():
    data = Dataset("d", [phantom_scan(0, 3)])
    scores, own = assess(lambda hu: ndimage.gaussian_filter(hu, 1.0), data).scores, (lesion.WIDTH / 2.3548) ** 2
    expected = np.sqrt(np.log(2) / 2) / (np.pi * np.hypot(1, ttf.EDGE_BLUR)) / data.scans[0].spacing_mm
    assert [scores["ttf50_low"], scores["ttf50_high"]] == pytest.approx([expected] * 2, rel=0.04)
    assert scores["lesion_survival"] == pytest.approx(2 * own / (2 * own + 1), rel=0.01)
    assert assess(np.asarray, data).scores["noise_ratio"] == pytest.approx(2, rel=0.2)


def test_a_built_wheel_works_outside_the_checkout(data, tmp_path):
    ignored = shutil.ignore_patterns(".*", "data", "results", "build", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, tmp_path / "source", ignore=ignored)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", tmp_path / "site"]
    subprocess.run([*pip, tmp_path / "source"], check=True)
    assert not (tmp_path / "site" / "experiments").exists()
    for package in ("adain_cyclegan/stable", "gusl/guided", "ldct/baselines"):
        assert (tmp_path / "site" / package / "config.py").exists()
    installed = {"cwd": tmp_path, "PYTHONPATH": str(tmp_path / "site")}
    assert str(tmp_path) in finish(start_python("-c", "import ldct; print(ldct.model_path('adain'))", **installed))[0]
    finish(start_python(tmp_path / "site" / "bin" / "ldct", "evaluate", "--data", data, "--out", "out", **installed))
    assert (tmp_path / "out" / "report.html").exists()
