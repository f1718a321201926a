"""What a report says of its own run: what may be concluded from it, and how to repeat it."""

import shlex
from argparse import Namespace
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from data_prep.dataset import Dataset
from data_prep.privacy import safe_name
from ldct import BUNDLED
from ldct.baselines.imagenet import is_on_hub
from ldct.evaluation import FEWEST_PATIENTS

FEWEST_SLICES = 50  # for a verdict on a paper's claim


def conclusion(test: Dataset, budget: str = "", trained_on: bool = False) -> str:
    if budget == "smoke":
        return "Nothing: a smoke run only shows that the code runs."
    if trained_on:
        return "Nothing of other scans: a model was trained on these."
    limits = (
        (test.simulated, "The noise is simulated, so this says nothing certain of real low-dose scans."),
        (not test.paired, "There is no full dose, so this shows what a method changes and not whether it is right."),
        (budget == "quick", "The models are narrow and briefly trained, so their order may differ at full size."),
        (len(test.low) < FEWEST_SLICES, f"A test on {len(test.low)} slices neither confirms nor refutes a paper."),
        (len(test.patients) < FEWEST_PATIENTS, f"Its intervals hold only for {' and '.join(test.patients)}."),
    )
    allowed = "A paired difference beyond its interval is unlikely to be chance, for these models on these data."
    return " ".join([allowed, *(text for applies, text in limits if applies)])


def command_line(start: str, options: Namespace, test: Dataset) -> str:
    """A path may hold a patient's name, so capitals stand for each. Nothing else needs filling in."""
    files = count(1)

    def shown(key: str, value: Any) -> str:
        if isinstance(value, Path):
            return f"{key.upper()}_FOLDER"
        if key == "predictions":
            return f"{value[0]}=PREDICTIONS_FOLDER_{next(files)}"
        if key == "series" and safe_name(value) != value:
            return "SERIES_TEXT"
        is_file = value not in BUNDLED if key == "model" else key == "vgg" and not is_on_hub(value)
        return f"{key.upper()}_FILE_{next(files)}" if is_file else str(value)

    def words() -> Iterator[str]:
        given = vars(options) | {"test_patients": options.test_patients and [",".join(test.patients)]}
        if options.figure_slice:
            patient, colon, number = options.figure_slice.rpartition(":")
            given["figure_slice"] = "".join(test.test_patients([patient]) if patient else ()) + colon + number
        given["figure_region"] = ",".join(map(str, options.figure_region or ()))
        for key, value in given.items():
            if key not in ("command", "script", "out") and value not in (None, "", []):
                for one in value if isinstance(value, list) else [value]:
                    yield from (f"--{key.replace('_', '-')}", shown(key, one))

    return f"{start} {shlex.join(words())} --out results/repeated"
