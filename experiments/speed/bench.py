"""Time and peak memory of every interface, on phantoms, with each baseline measured in the same run."""

import argparse
import io
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pydicom

sys.path.append(str(Path(__file__).parents[2]))  # `experiments` is not installed

from data_prep.inventory import scan
from data_prep.phantoms import phantom_scan, write_scans
from experiments.speed.timing import call_in_own_process, in_own_process
from ldct.report.results import Results, circumstances
from ldct.report.tables import Column, Table
from ldct_core.errors import exit_code
from ldct_core.paths import user_path
from ldct_core.progress import progress

SERIES, PAIRS = 128, 14
COLUMNS = [
    Column("task", "Task"),
    Column("input", "Input"),
    Column("seconds", "Seconds", 3),
    Column("peak_mb", "Peak MB", 0),
    Column("baseline", "Baseline"),
    Column("baseline_seconds", "Its seconds", 3),
    Column("ratio", "Times faster", 1),
]


def _series(sources: list[Path], folder: Path, count: int, hollow: bool = False) -> Path:
    """`count` slices made by repeating `sources`. Hollow files have their full length but take no room for pixels."""
    folder.mkdir()
    datasets = [pydicom.dcmread(source) for source in sources]
    for number in range(count):
        dataset, content = datasets[number % len(datasets)], io.BytesIO()
        dataset.SeriesInstanceUID, dataset.SOPInstanceUID = f"2.25.{1 + number // 1280}", f"2.25.1.{number + 1}"
        dataset.InstanceNumber, dataset.ImagePositionPatient[2] = number + 1, -3 * number
        dataset.save_as(content)
        with (folder / f"{number:05}.dcm").open("wb") as file:
            file.write(content.getbuffer()[: content.tell() - hollow * len(dataset.PixelData)])
            file.truncate(content.tell())
    return folder


def _cases(work: Path, scanned: Path | None, large: bool) -> Iterator[tuple[Any, ...]]:
    """Task, input, what to run, and any baselines. A tuple is a case of `cases`; a list is an `ldct` command."""
    pairs, big = work / "pairs", work / "big"
    write_scans([phantom_scan(0, PAIRS)], pairs)
    write_scans([phantom_scan(1, 1, side=1024)], big)
    sources = sorted((pairs / "low").rglob("*.dcm"))
    if scanned:
        sources = [Path(frame.path) for frame in scan(scanned).series[0].frames]
    one, series = _series(sources, work / "one", 1), _series(sources, work / "series", SERIES)
    inputs = {"1 slice": one, f"{SERIES} slices": series, "1024x1024": big / "low"}
    rivals = {
        "gusl": {"RED-CNN's forward pass": "red_cnn", "NumPy features, XGBoost's predictor": "plain_gusl"},
        "adain": {"plain float32 Keras network at the paper's width": "plain_network"},
    }
    yield "ldct --help", "", ["--help"]
    for model, own in rivals.items():
        for size, folder in inputs.items():
            baselines: dict[str, Any] = {name: (case, folder) for name, case in own.items() if folder != series}
            baselines |= (
                {"slice by slice": ("one_by_one", folder, model)} if (folder, model) == (series, "gusl") else {}
            )
            yield f"denoise, {model}, Python", size, ("denoise", folder, model), baselines
            yield f"ldct denoise, {model}", size, ["denoise", folder, work / f"{model} {size}", "--model", model]
    for size, folder in inputs.items():
        for case in ("read", "write", "simulate", "score"):
            yield f"{case}, Python", size, (case, folder)
        yield "ldct simulate", size, ["simulate", folder, work / f"simulated {size}"]
        yield "ldct evaluate, gusl", size, ["evaluate", "--low", work / f"simulated {size}", "--full", folder]
    for recipe in ("paper", "stable"):
        plain = {"plain six-call step": ("plain_training_step",)}
        yield f"training step, {recipe} recipe", "paper's width", ("training_step", recipe), plain
    yield "train gusl, standard, Python", f"{PAIRS} pairs", ("train_gusl", pairs, PAIRS, "standard")
    for method in rivals:
        options = ["--data", pairs, "--budget", "smoke", "--out", work / f"{method}.ldct"]
        yield f"ldct train {method}, smoke", f"{PAIRS} pairs", ["train", method, *options]
    for count in (3_500, 35_000)[: 1 + large]:
        folder = _series(sources[:1], work / f"headers {count}", count, hollow=True)
        yield "index, Python", f"{count:,} files", ("index", folder), {"dcmread loop": ("plain_index", folder)}
        yield "ldct inspect", f"{count:,} files", ["inspect", folder]
    if large:
        yield (
            "ldct denoise, gusl",
            "1,280 slices",
            ["denoise", _series(sources, work / "long", 1280), work / "long out"],
        )
        yield "train gusl, standard, Python", "2,200 pairs", ("train_gusl", pairs, 2200, "standard")
        yield "train gusl, paper budget, Python", "2,200 pairs", ("train_gusl", pairs, 2200, "paper")
        yield "train adain, smoke, Python", "17,000 a dose", ("train_adain", pairs, 17_000)


def _measure(what: Any) -> tuple[float, float]:
    if isinstance(what, list):
        return in_own_process([sys.executable, "-m", "ldct", *what])[:2]
    return call_in_own_process("experiments.speed.cases", *what)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=user_path, default=Path("results/bench"), metavar="DIR")
    parser.add_argument("--data", type=user_path, metavar="DIR", help="time the first DICOM series here, not a phantom")
    parser.add_argument("--large", action="store_true", help="add the tests of scale, which need 20 GB of disk")
    parser.add_argument(
        "--only", nargs="+", default=[""], metavar="TEXT", help="only the rows with this in their task or input"
    )
    options = parser.parse_args()
    about = {"command": "make bench" + " LARGE=1" * options.large} | circumstances()
    results, rows = Results(options.out, about, "large" if options.large else "usual", "bench"), []
    with tempfile.TemporaryDirectory(dir=options.out) as work:
        everything = _cases(Path(work), options.data, options.large)
        cases = [case for case in everything if any(text in " ".join(case[:2]) for text in options.only)]
        for task, size, what, *baselines in progress(cases, "benchmark"):
            taken, peak_mb = _measure(what)
            row = {"task": task, "input": size, "seconds": taken, "peak_mb": peak_mb}
            others = {name: _measure(case)[0] for group in baselines for name, case in group.items()}
            compared = [
                {"baseline": name, "baseline_seconds": own, "ratio": own / taken} for name, own in others.items()
            ]
            rows += [row | other for other in compared] or [row]
    caption = (
        f"{'Real slices' if options.data else 'Phantoms'} of 512x512 unless stated; {about['hardware']}. Commands are "
        "timed from start to exit. Python calls leave out imports and compilation. Memory is the largest process's."
    )
    results.add_table(Table("bench", "Benchmark", caption, COLUMNS, rows))
    results.finish()
    return 0


if __name__ == "__main__":
    sys.exit(exit_code(main))
