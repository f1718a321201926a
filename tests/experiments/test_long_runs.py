"""A run of days: what is checked before it, what a failure costs, and what a restart repeats."""

import json
import shutil
import subprocess
import threading
from collections import namedtuple

import numpy as np
import pydicom
import pytest
from ct_files import tables
from filelock import FileLock

import ldct
from adain_cyclegan import cost, patches, training
from adain_cyclegan.config import PaperConfig
from adain_cyclegan.recipe import PaperRecipe
from data_prep.phantoms import phantom_scan, write_scans
from experiments import ablation, claims, gusl_benchmark, preflight, script, table1, table2
from experiments.runs import FAILURE, Job
from ldct import trial
from ldct.evaluation import Assessment
from ldct.trial import Gap, Scored, lead
from ldct_core.errors import InputError
from ldct_core.metrics import min_max_scores

pytestmark = pytest.mark.usefixtures("blank_figures")
TINY = "width=1 patch=16"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    directory = tmp_path_factory.mktemp("scans")
    write_scans([phantom_scan(patient, 2, side=128) for patient in range(3)], directory)
    return directory


def create_studies(data, out, jobs, *arguments, collections=("aapm",)):
    given = ["--data", data, "--out", out, "--budget", "smoke", *arguments]
    return script.studies(script.parser("", predictions=True).parse_args(map(str, given)), collections, jobs)


def record_calls(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: calls.append(arguments) or function(*arguments))
    return calls


def test_a_diverging_run_costs_its_row_and_a_restart_repeats_nothing(data, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(ablation.VARIANTS, "Neither", {"wavelet": False, "method": "supervised", "learning_rate": 1e30})
    monkeypatch.setitem(ablation.VARIANTS, "Proposed", {"method": "supervised"})
    monkeypatch.setitem(ablation.VARIANTS, "No identity", {"method": "supervised", "identity_weight": 0.0})
    stores, assessments = record_calls(monkeypatch, patches, "SliceStore"), record_calls(monkeypatch, trial, "assess")

    def run_ablation():
        (study,) = create_studies(data, tmp_path, [Job("proposed")], "--set", TINY)
        ablation.run(study, "ablation", ["No identity"])
        study.store.free_patch_cache()
        return tables(tmp_path)

    first = run_ablation()
    _, proposed, _, neither = first["ablation"]
    assert proposed["psnr"] > 20 and "psnr" not in neither and "no longer finite" in neither["note"]
    assert len(stores) == 2 and len(assessments) == 4  # the two with the wavelet share a store
    capsys.readouterr()
    assert run_ablation() == first and (len(stores), len(assessments)) == (2, 4)
    assert "Training" not in capsys.readouterr().err


def test_both_papers_tables_stand_when_every_run_has_failed(data, tmp_path):
    options = gusl_benchmark.parser("").parse_args(["--data", str(data), "--out", str(tmp_path), "--budget", "smoke"])
    jobs, reason = [*table1.JOBS, *gusl_benchmark.list_jobs(options)], "the generator inverted the image"
    (study,) = script.studies(options, ["aapm"], jobs)
    for run in (run for job in jobs for run in study.get_runs(job)):
        run.directory.mkdir(parents=True)
        (run.directory / FAILURE).write_text(json.dumps({"reason": reason}))
    with script.begin_work((study, jobs)):
        table1.run(study)
        gusl_benchmark.run(study)
    found = tables(tmp_path)
    failed_rows = [*found["table1"][1:], *found["gusl"][-3:]]
    assert len(failed_rows) == len(jobs) and all(reason in row["note"] and "psnr" not in row for row in failed_rows)
    assert {row["verdict"] for row in found["table1_claims"]} == {"inconclusive"}
    assert reason in (tmp_path / "report.html").read_text()


def test_the_paper_budget_adds_the_ema_and_the_spread_of_checkpoints(data, tmp_path, capsys):
    job = Job("supervised")
    (study,) = create_studies(data, tmp_path, [job], "--budget", "paper", "--set", f"{TINY} steps=80 warmup_steps=0")
    with script.begin_work((study, [job])):
        study.results("table")
        scored = study.scored("Supervised", job)
    assert "Stages" in capsys.readouterr().err.partition("Training supervised")[0]

    def compute_psnr(name):
        model = ldct.load(scored.trainings[0].directory / f"{name}.ldct").without_safeguards()
        pairs = zip(study.test.low, study.test.full)
        return np.mean([min_max_scores(model.denoise(low), full, low)[0] for low, full in pairs])

    last = [compute_psnr(name) for name in ("model", "step-60", "step-40", "step-20")]
    expected = last[0], np.std(last, ddof=1), compute_psnr("ema")
    assert [scored.row[f"psnr{suffix}"] for suffix in ("", "_checkpoint_spread", "_ema")] == pytest.approx(expected)
    assert expected[1] > 0 and expected[2] != last[0]


def test_verdicts_use_the_spread_of_checkpoints_and_never_a_failed_run():
    def create_row(*values):
        last, *earlier = ([Assessment({"anatomy": value + np.array([0, -0.01, 0.01])})] for value in values)
        return Scored("", last, earlier=earlier)

    rows = create_row(31, 31.1, 30.9), create_row(31, 29, 32), create_row(np.nan)
    verdicts = [claims.verdict(Gap.of(lead("anatomy", row, create_row(30)))) for row in rows]
    assert [outcome for outcome, _ in verdicts] == ["held", "inconclusive", "inconclusive"]
    assert "checkpoints" in verdicts[1][1] and "failed" in verdicts[2][1]


def test_timing_leaves_the_networks_untrained(pairs, tmp_path):
    setup = training.create_setup(*pairs, lambda noise: PaperRecipe(PaperConfig("supervised", width=1, steps=9), noise))
    before = [variable.numpy() for variable in setup.step.state.variables]
    estimate = cost.estimate_cost(setup, *pairs, tmp_path)
    for variable, expected in zip(setup.step.state.variables, before):
        np.testing.assert_array_equal(variable.numpy(), expected)
    assert estimate.scratch_bytes > 2 * 12 * 192**2 and not list(tmp_path.iterdir())


def test_bad_pixels_weights_and_a_full_disk_stop_before_any_training(data, tmp_path, monkeypatch):
    def begin(directory, job, *arguments):
        (study,) = create_studies(directory, tmp_path / "out", [job], *arguments)
        with script.begin_work((study, [job])):
            pytest.fail("the work began")

    write_scans([phantom_scan(patient, 8, side=64) for patient in range(2)], tmp_path / "scans")
    damaged = sorted((tmp_path / "scans" / "low").rglob("*.dcm"))[2]  # not one of those that pairing samples
    dataset = pydicom.dcmread(damaged)
    dataset.compress(pydicom.uid.RLELossless)
    dataset.PixelData = pydicom.encaps.encapsulate([bytes(100)])
    dataset.save_as(damaged)
    with pytest.raises(InputError, match=damaged.name):
        begin(tmp_path / "scans", Job("gusl"))
    with pytest.raises(InputError, match=r"absent\.safetensors"):
        begin(data, Job("wgan_vgg"), "--vgg", "absent.safetensors")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(10**8))
    with pytest.raises(InputError, match="100 MB are free"):
        begin(data, Job("gusl"))
    assert not list((tmp_path / "out").rglob("run.json"))


def test_a_second_run_waits_for_the_lock(data, tmp_path):
    (study,), has_begun = create_studies(data, tmp_path, []), threading.Event()

    def run_second():
        with script.begin_work((study, [])):
            has_begun.set()

    with FileLock(tmp_path / script.LOCK):
        threading.Thread(target=run_second, daemon=True).start()
        assert not has_begun.wait(0.3)
    assert has_begun.wait(30)


def test_a_failed_timing_process_costs_its_row(data, tmp_path, monkeypatch):
    def fail_for_two_generators(module, function, method, *arguments):
        if method == "wavcyclegan":
            raise subprocess.CalledProcessError(137, "python")
        return {"step_seconds": 1.0}, 100.0

    monkeypatch.setattr(table2, "call_in_own_process", fail_for_two_generators)
    table2.run(*create_studies(data, tmp_path, []))
    one, two = tables(tmp_path)["table2_cost"]
    assert one["step_seconds"] == 1 and "exit status 137" in two["note"]


@pytest.mark.parametrize(("option", "expected"), [((), 6), (("--test-slices", "all"), 9), (("--test-slices", 4), 4)])
def test_any_budget_scores_any_number_of_slices(tmp_path, option, expected):
    write_scans([phantom_scan(patient, 9, side=48) for patient in range(2)], tmp_path / "scans")
    assert len(create_studies(tmp_path / "scans", tmp_path / "out", [], *option)[0].test.low) == expected


def test_figure_slice_and_predictions_go_to_the_set_that_has_their_patient(tmp_path):
    for directory in ("both", "mine"):
        (tmp_path / directory).mkdir()
    for seed, patient in enumerate(("C002", "C121", "L067", "L506")):
        scan = phantom_scan(seed, 1, side=96)
        np.save(tmp_path / "both" / f"{patient}_7_input.npy", scan.low[0])
        np.save(tmp_path / "both" / f"{patient}_7_target.npy", scan.full[0])
    np.save(tmp_path / "mine" / "L506_7.npy", scan.full[0])

    def create_both(*arguments):
        return create_studies(tmp_path / "both", tmp_path / "out", [], *arguments, collections=("tcia-chest", "aapm"))

    studies = create_both("--figure-slice", "C121:7", "--predictions", f"mine={tmp_path / 'mine'}")
    assert [(one.trial.has_chosen_slice, len(one.trial.predictions)) for one in studies] == [(True, 0), (False, 1)]
    assert "C121:7" in studies[0].results("table1").section["about"]["command"]
    with pytest.raises(InputError, match="C002:7 is not among"):
        create_both("--figure-slice", "C002:7")
    (tmp_path / "mine" / "L506_7.npy").rename(tmp_path / "mine" / "L067_7.npy")
    with pytest.raises(InputError, match="names no test patient"):
        create_both("--predictions", f"mine={tmp_path / 'mine'}")


def test_checkpoint_choice_after_early_stopping(data, tmp_path, monkeypatch):
    from experiments import checkpoint_choice

    draw = patches.Patches.__call__
    monkeypatch.setattr(
        patches.Patches,
        "__call__",
        lambda self, index: tuple(x * (np.nan if index > 25 else 1) for x in draw(self, index)),
    )
    (study,) = create_studies(data, tmp_path, [Job("proposed")], "--recipe", "stable", "--set", f"{TINY} steps=80")
    checkpoint_choice.run(study, {"same patients": study.training.low})
    (row,) = json.loads((tmp_path / "results.json").read_text())["tables"]["checkpoint_choice"]
    assert row["chosen_step"] == 20 and row["last"] == row["chosen"] and "stopped early" in row["note"]


@pytest.mark.parametrize(("seconds", "expected"), [(45, "45 seconds"), (900, "15 minutes"), (864_000, "10.0 days")])
def test_durations(seconds, expected):
    assert preflight.format_duration(seconds) == expected
