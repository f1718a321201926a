import ast
import csv
import json
import re
import shlex
import shutil
import subprocess
import sys
from functools import partial
from importlib.metadata import packages_distributions
from types import SimpleNamespace

import numpy as np
import pytest
from ct_files import ROOT, finish, start_python, tables

from data_prep.dataset import Dataset, Scan
from data_prep.phantoms import phantom_scan, write_scans
from experiments import ablation, ablation_data_size, cardiac, claims, gusl_benchmark, script, table1
from ldct.trial import Gap, Trial


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    write_scans([phantom_scan(patient, 2, side=256) for patient in range(3)], folder)
    return folder


def test_reproduce_mayo_without_data(tmp_path):
    printed, _ = finish(start_python(ROOT / "experiments" / "reproduce_mayo.py", "--budget", "smoke", cwd=tmp_path))
    out = tmp_path / "results" / "phantoms-smoke-paper"
    found = tables(out)
    assert "make data" in printed.splitlines()[-1] and "report.html" in printed.splitlines()[-2]
    assert [row["method"] for row in found["table1"]] == [
        "LDCT input",
        "Supervised",
        "CycleGAN",
        "WavCycleGAN",
        "Proposed",
        "Proposed, stable (ours)",
    ]
    assert found["table2"][0]["parameters"] == 5_900_865
    assert [row["method"] for row in found["gusl"][-2:]] == ["GUSL (paper)", "Guided GUSL (ours)"]
    assert 28 < found["gusl"][0]["psnr"] < found["gusl"][-1]["psnr"] - 2
    assert found["table1"][0]["psnr"] == pytest.approx(22.86, abs=2) and found["table1"][-1]["quoted_psnr"] is None
    assert "running average" in (out / "table1.md").read_text()
    assert all(
        "SIMULATED" in (out / f"{name}.{kind}").read_text()
        for name in ("table1", "table2", "gusl")
        for kind in ("md", "csv", "tex")
    )
    assert {row["verdict"] for row in found["table1_claims"]} == {"inconclusive"}
    assert "hardest of 5" in found["table1_claims"][2]["measure"]
    assert "Min-max PSNR | Min-max PSNR, quoted" in (out / "table1.md").read_text()
    assert "Measured in 1 slice of 2" in (out / "gusl_detail.md").read_text()
    assert "Nothing: a smoke run" in (out / "report.html").read_text()
    rows = [
        row for row in csv.DictReader((out / "per_slice.csv").read_text().splitlines()) if row["method"] == "RED-CNN"
    ]
    (red_cnn,) = (row for row in found["gusl"] if row["method"] == "RED-CNN")
    assert np.mean([float(row["psnr"]) for row in rows]) == pytest.approx(red_cnn["psnr"])
    assert next(row for row in found["gusl"] if "strength" in row)["noise_ratio"] == pytest.approx(1, abs=0.15)


def test_wrong_data_never_falls_back(tmp_path):
    (tmp_path / "readme.pdf").touch()
    _, errors = finish(start_python(ROOT / "experiments" / "table1.py", "--data", tmp_path, cwd=tmp_path), 2)
    assert "expected CT slices" in errors and "readme.pdf" in errors and not (tmp_path / "results").exists()


@pytest.mark.usefixtures("blank_figures")
def test_ablations_and_cardiac_share_runs(data, tmp_path, monkeypatch):
    """With one small network behind every name: what is tested is which runs are asked for."""
    from adain_cyclegan import training
    from adain_cyclegan.config import PaperConfig

    asked, train, trained = [], training.train, {}

    def stand_in(low, full, recipe, folder, **options):
        (config,) = recipe.args
        asked.append((config.method, config.recipe, config.wavelet, config.identity_weight, len(low), config.seed))
        if not trained:
            trained["model"] = train(
                low, full, partial(recipe.func, PaperConfig(width=4, patch=32, steps=20)), tmp_path / "real"
            )
        shutil.copytree(tmp_path / "real", folder)
        return trained["model"]

    monkeypatch.setattr(training, "train", stand_in)
    options = script.parser("").parse_args(
        ["--data", str(data), "--budget", "smoke", "--out", str(tmp_path), "--seeds", "2"]
    )
    (own,) = script.studies(options, ["aapm"], [])
    ablation.run(own, "ablation_no_wavelet", ["No wavelet"])
    ablation.run(own, "ablation_no_identity", ["No identity"])
    assert len(asked) == len(set(asked)) == 4 * 2 and {run[1] for run in asked} == {"paper"}
    ablation_data_size.run(own)
    assert len(asked) == len(set(asked)) == 8 + 5 * 2 and {run[4] for run in asked} == {4, 2, 1}
    cardiac.run(own)
    found = tables(tmp_path)
    assert len(asked) == 20 and len(found["cardiac"]) == 7 and "window_psnr_spread" in found["ablation_no_wavelet"][1]
    assert {"soft_shift_hu", "soft_bias_hu"} < found["ablation_no_wavelet_intensity"][1].keys()
    own.recipe = "stable"
    ablation.run(own, "ours", ["No wavelet"])
    assert all("ours" in row["method"] for row in tables(tmp_path)["ours"][1:]) and asked[-1][1] == "stable"


def test_figure_seven_has_a_lung_row_only_where_there_is_lung():
    abdomen, chest = (phantom_scan(0, 1, anatomy=part) for part in ("abdomen", "chest"))
    assert list(table1.tissue_patches(Trial(Dataset("", [abdomen]), 0))) == ["bone", "soft"]
    trial = Trial(Dataset("", [abdomen, abdomen, chest]), 0)
    view, box = table1.tissue_patches(trial)["lung"]
    assert -900 < np.median(trial.full[0].images[view][box]) < -750


@pytest.mark.parametrize(
    ("gap", "expected"),
    [
        (Gap(1, 0.5, 0.1), "held"),
        (Gap(-1, 0.5, 0.1), "did not hold"),
        (Gap(1, 1.5, 0.1), "inconclusive"),
        (Gap(1, 0.5, 1.1), "inconclusive"),
        (Gap(1, 0.5, np.nan), "inconclusive"),
        (Gap(1, np.nan, 0.1), "inconclusive"),
    ],
)
def test_verdicts(gap, expected):
    assert claims.verdict(gap)[0] == expected


def test_a_lead_must_hold_against_every_rival():
    gaps = {"near but sure": Gap(0.1, 0.01, 0.01), "far but unsure": Gap(1, 2, 0.01)}
    assert claims.decisive(gaps) == "far but unsure"
    assert claims.decisive(gaps | {"ahead": Gap(-0.1, 0.01, 0.01), "unsure": Gap(-1, 2, 0)}) == "ahead"


@pytest.mark.parametrize(
    ("collection", "slices", "recipe", "changed", "reason"),
    [
        ("aapm", 200, "paper", "", ""),
        ("phantoms", 200, "paper", "", "simulated data"),
        ("aapm", 6, "paper", "", "only 6 test slices"),
        ("aapm", 200, "stable", "", "not the paper's recipe"),
        ("aapm", 200, "paper", "level=3", "changed settings"),
    ],
)
def test_what_allows_a_verdict(collection, slices, recipe, changed, reason):
    data = Dataset("", [Scan("a", *np.zeros((2, slices, 1, 1)))], collection)
    assert claims.obstacle(SimpleNamespace(budget="standard", changed=changed, data=data, test=data), recipe) == reason


@pytest.mark.usefixtures("blank_figures")
def test_changed_settings_predictions_and_missing_imagenet_weights(data, tmp_path, monkeypatch):
    def unreachable(*_):
        raise OSError

    def run(*arguments):
        options = gusl_benchmark.parser("").parse_args(arguments)
        gusl_benchmark.run(*script.studies(options, ["aapm"], gusl_benchmark.list_jobs(options)))

    monkeypatch.setattr("huggingface_hub.hf_hub_download", unreachable)
    monkeypatch.setattr(gusl_benchmark, "_add_figures", lambda *_: None)
    monkeypatch.chdir(tmp_path)
    given = "--baselines", "WGAN-VGG", "--set", "depth=2", "--predictions", f"Gaussian blur={data / 'full'}"
    run("--data", str(data), "--budget", "smoke", *given)
    (out,) = (tmp_path / "results").glob("*-smoke-paper-depth=2")
    found, caption = tables(out), (out / "gusl.md").read_text()
    assert [row["method"] for row in found["gusl"][-3::2]] == ["GUSL (paper) (depth=2)", "Gaussian blur (yours)"]
    assert "WGAN-VGG was left out" in caption and "changed by depth=2" in caption
    assert "quoted_psnr" not in found["gusl"][-3] and len(list(out.glob("runs/gusl-*-depth=2-*"))) == 2
    first = json.loads((out / "results.json").read_text())["sections"]["gusl_benchmark"]["about"]
    line = first["command"].replace("DATA_FOLDER", str(data)).replace("PREDICTIONS_FOLDER_1", str(data / "full"))
    run(*shlex.split(line)[2:], "--out", str(out))
    again = json.loads((out / "results.json").read_text())["sections"]["gusl_benchmark"]["about"]
    assert again["seconds"] > again["of which training before this command"] > 0 and not (out / "earlier").exists()


@pytest.mark.parametrize(("budget", "count"), [("quick", 1), ("standard", 5)])
def test_all_baselines_are_the_default_from_the_standard_budget(budget, count):
    assert len(gusl_benchmark.chosen_baselines(gusl_benchmark.parser("").parse_args(["--budget", budget]))) == count


def test_make_passes_paths_as_text():
    path = "/no such/it's $(shell echo x) `a`; b"
    make = ["make", "--silent", "--assume-old=.venv/.ready", "table1", f"DATA={path}", "BIN=printf '%s\\n' "]
    assert subprocess.run(make, cwd=ROOT, capture_output=True, text=True).stdout.splitlines()[-1] == f"--data={path}"


ORDER = {"ldct_core": 0, "gusl": 1, "data_prep": 1, "adain_cyclegan": 1, "ldct": 2, "experiments": 3}


def imports(package):
    """Each file of a package with each dotted name that it imports."""
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), path
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((path, prefix + alias.name) for alias in node.names)


def test_imports_run_one_way():
    for package, rank in ORDER.items():
        for path, name in imports(package):
            assert name.split(".")[0] == package or ORDER.get(name.split(".")[0], -1) < rank, (path, name)


@pytest.mark.parametrize(("package", "ours"), [("adain_cyclegan", "stable"), ("gusl", "guided")])
def test_the_papers_know_nothing_of_our_additions(package, ours):
    for path, name in imports(package):
        assert ours in path.parts[-2:] or ours not in name.split("."), (path, name)
    for path in (ROOT / package).glob("[a-z]*.py"):
        assert not re.search(rf"""\b{ours}\b(["']|=|:)|\.{ours}\b""", path.read_text()), path


def test_what_is_imported_is_declared():
    declared = ((ROOT / "requirements.txt").read_text() + (ROOT / "pyproject.toml").read_text()).lower()
    names = {name.split(".")[0] for package in ORDER for _, name in imports(package)}
    installed = packages_distributions()
    for name in names - ORDER.keys() - sys.stdlib_module_names:
        owners = [owner.lower().replace("_", "-") for owner in installed.get(name, [name])]
        assert any(f"{owner}>=" in declared for owner in owners), name


@pytest.mark.parametrize("script", ["table1.py", "speed/bench.py"])
def test_scripts_run_by_their_path(script, tmp_path):
    assert "usage" in finish(start_python(ROOT / "experiments" / script, "--help", cwd=tmp_path, PYTHONPATH=""))[0]


def test_no_install_has_two_distributions_of_xgboost():
    """xgboost-cpu owns the same files as xgboost, so installing the project would replace a CUDA build."""
    assert "xgboost-cpu" not in (ROOT / "requirements.txt").read_text() + (ROOT / "pyproject.toml").read_text()
