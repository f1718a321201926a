"""Scoring models, functions and predictions side by side: `ldct.evaluate`, and the work of `ldct evaluate`."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import filterfalse
from pathlib import Path
from typing import Any

import ldct
from data_prep.dataset import Dataset
from data_prep.known_sets import TEST_PATIENTS
from ldct.evaluation import Method
from ldct.report import measures
from ldct.report.about import conclusion
from ldct.report.differences import add_differences
from ldct.report.quality import add_quality, slices_note
from ldct.report.results import Results, circumstances
from ldct.report.tables import FULL, INPUT, Table, filled
from ldct.sources import load_data
from ldct.trial import Scored, Trial, check_labels
from ldct_core.denoiser import Denoiser
from ldct_core.errors import InputError
from ldct_core.model_file import model_digest
from ldct_core.paths import AnyPath, as_path, check_outside
from ldct_core.slices import fingerprint, join, marks_of

Named = Method | AnyPath  # or a model's name or file


def _to_score(data: Dataset, models: list[Denoiser], asked: Sequence[str]) -> tuple[Dataset, list[str], bool]:
    """The patients asked for; else a Mayo set's published test patients; else all that no model was trained on.

    With notes, and whether a model was trained on some of them.
    """
    marks = {mark for model in models for mark in model.training.get("scans", ())}

    @cache
    def is_seen(patient: str) -> bool:
        own = data.only([patient])
        return bool(marks) and not marks.isdisjoint(marks_of(join([own.full, own.low] if data.paired else [own.low])))

    published = [patient for patient in TEST_PATIENTS.get(data.collection, ()) if patient in data.patients]
    unseen = (list(filterfalse(is_seen, patients)) for patients in (published, data.patients))
    chosen = data.test_patients(asked) if asked else next(filter(None, unseen), data.patients)
    both = ", ".join(filter(is_seen, chosen))
    notes = [f"NOT A TEST: a model was trained on {both}."] if both else []
    if left := [patient for patient in data.patients if patient not in chosen]:
        notes.append(f"Not scored: {', '.join(left)} (--test-patients chooses).")
    return data.only(chosen), notes, bool(both)


def _label(method: Named) -> str:
    """A file's name alone: its path could bring a patient's name into the report."""
    return (
        Path(method).name
        if isinstance(method, str | os.PathLike)
        else getattr(method, "__name__", type(method).__name__)
    )


def _loaded(method: Named) -> Any:
    if isinstance(method, str | os.PathLike):
        return ldct.load(method)
    if not (callable(method) or isinstance(method, Denoiser)):
        raise InputError(
            f"expected a model, its name or file, or a function from HU to HU, not a {type(method).__name__}"
        )
    return method


def _labelled(methods: Mapping[str, Named] | Sequence[Named]) -> dict[str, Any]:
    """Models whose files have one name are told apart by their method and by the start of the file's SHA-256."""
    if isinstance(methods, Mapping):
        return {str(label): _loaded(method) for label, method in methods.items()}
    names, labelled = list(map(_label, methods)), {}
    for number, (name, method) in enumerate(zip(names, methods), 1):
        model, apart = _loaded(method), str(number)
        if isinstance(method, str | os.PathLike):
            apart = f"{model.summary.partition(',')[0]} {model_digest(ldct.model_path(method))[:6]}"
        labelled[name if names.count(name) == 1 else f"{name} ({apart})"] = model
    return labelled


def _described(label: str, model: Denoiser) -> str:
    told = (f"{key} {model.training[key]}" for key in ("budget", "changed", "perceptual") if model.training.get(key))
    return f"{label}: {', '.join([model.summary, *told])}."


def _add_tables(results: Results, scored: list[Scored], trial: Trial, caption: str, setting: str) -> None:
    rows = [one.row for one in scored]
    if trial.data.paired:
        title, columns, compared = "PSNR and SSIM", list(measures.SCORES.values()), measures.WINDOW + measures.MIN_MAX
    else:
        title, columns = "What each method changes", [measures.NOISE_LEFT, measures.REMOVED, measures.ANATOMY]
        compared, columns = filled(columns, rows), columns + measures.SHIFTS
        caption = f"{caption} {slices_note(filled(columns, rows), trial.input)}"
    results.add_table(Table("evaluate", title, caption, [measures.METHOD, *filled(columns, rows)], rows))
    add_differences(results, "evaluate", setting, scored, trial, compared)
    add_quality(results, "evaluate", setting, scored, trial)


def evaluate(
    methods: Mapping[str, Named] | Sequence[Named] | Named,
    data: Dataset | AnyPath,
    out: AnyPath | None = None,
    *,
    predictions: Mapping[str, AnyPath] | None = None,
    test_patients: Sequence[str] = (),
    figure_slice: str = "",
    figure_region: Sequence[int] | None = None,
    slice_axis: int | None = None,
    command: Callable[[Dataset], str] | None = None,
) -> dict[str, dict[str, Any]]:
    """Print every measure, write the report to `out` if that is given, and return each method's scores by its name.

    A method is a model, a model's name or file, or any function from one slice in HU (float32, rows x columns) to HU.
    The other options are those of `ldct evaluate`, whose `command` gives the line that repeats it from the test data.
    """
    data = data if isinstance(data, Dataset) else load_data(data)
    several: Any = methods if isinstance(methods, Mapping | list | tuple) else [methods]
    labelled, folders = _labelled(several), [(name, as_path(path)) for name, path in (predictions or {}).items()]
    check_labels([INPUT, FULL, *labelled, *(name for name, _ in folders)])
    folder = None if out is None else as_path(out)
    if folder:
        for source in (*(path for _, path in folders), *data.locations):
            check_outside(folder, source)
    models = {label: model for label, model in labelled.items() if isinstance(model, Denoiser)}
    test, notes, trained_on = _to_score(data, list(models.values()), test_patients)
    extent = f"{data.name}, {len(test.low)} {'pairs' if data.paired else 'low-dose slices'} of {test.who}"
    smoke = any(model.training.get("budget") == "smoke" for model in models.values())
    described = " ".join(_described(*item) for item in models.items())
    about: dict[str, Any] = {"command": command(test)} if command else {}
    about |= {"data": data.name, "extent": extent, "test patients": test.patients, "models": list(labelled)}
    about |= {"recipe": described, "conclusion": conclusion(test, "smoke" * smoke, trained_on)}
    results = Results(folder, about | circumstances(), "")
    trial = Trial(
        test, predictions=folders, slice_axis=slice_axis, figure_slice=figure_slice, figure_region=figure_region
    )
    scored = [trial.input, *(trial.score(label, method) for label, method in labelled.items()), *trial.predictions]
    setting = " ".join([f"Data: {data.name}, {test.who}.", *notes[:trained_on], *data.notes, trial.interval_note])
    caption = " ".join(filter(None, (f"Data: {extent}.", *notes, *data.notes, described, trial.interval_note)))
    _add_tables(results, scored, trial, caption, setting)
    # Functions have no file to know them by, so what they gave stands for them.
    results.section["identity"] = fingerprint(settings=[[f"{one.row}" for one in scored], ldct.__version__])
    results.finish()
    return {one.label: one.row for one in (*scored, *trial.full)}
