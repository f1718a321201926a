"""Assessments on disk, so that a restarted experiment scores nothing again."""

import hashlib
import json
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import astuple
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from data_prep.dataset import Dataset
from ldct.evaluation import Assessment
from ldct.views import View
from ldct_core.atomic import atomic_write
from ldct_core.model_file import prefixed, under
from ldct_core.slices import fingerprint

PACKAGES = ("ldct", "ldct_core", "adain_cyclegan", "gusl", "experiments")  # whose code can change a score


@cache
def hash_source() -> str:
    """Return a digest of the source code, so that a researcher who edits a measure gets no stale score."""
    root = Path(__file__).parents[1]
    paths = sorted(path for package in PACKAGES for path in (root / package).rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, paths))).hexdigest()


def _write_assessment(path: Path, assessment: Assessment) -> None:
    arrays: dict[str, Any] = {
        **prefixed("estimates", assessment.estimates),
        **prefixed("curves", {name: np.array(curve) for name, curve in assessment.curves.items()}),
        **prefixed("images", {str(index): image for index, image in enumerate(assessment.images)}),
        "per_slice": np.frombuffer(json.dumps(assessment.per_slice).encode(), np.uint8),
    }
    with atomic_write(path) as file:
        np.savez(file, **arrays)


def _read_assessment(path: Path) -> Assessment:
    with np.load(path) as arrays:
        curves = {name: (curve[0], curve[1]) for name, curve in under("curves", arrays).items()}
        per_slice = json.loads(arrays["per_slice"].tobytes())
        return Assessment(under("estimates", arrays), per_slice, curves, list(under("images", arrays).values()))


class ScoreCache:
    """The assessments of methods on one test set, in `directory`."""

    def __init__(self, directory: Path, data: Dataset, probed: int, views: Sequence[View]) -> None:
        self._directory, self._data, self._settings = directory, data, [probed, list(map(astuple, views))]

    @cached_property
    def _data_key(self) -> str:
        scans = [(one.patient, one.numbers, one.spacing_mm, one.step_mm, one.anatomy) for one in self._data.scans]
        return fingerprint(self._data.low, self._data.full, settings=[scans, self._settings, hash_source()])

    def _get_path(self, key: str) -> Path:
        return self._directory / f"{fingerprint(settings=[self._data_key, key])}.npz"

    def __contains__(self, key: str) -> bool:
        return self._get_path(key).exists()

    def get_or_assess(self, key: str, assess: Callable[[], Assessment]) -> Assessment:
        """Return the assessment of the method that `key` identifies. A missing or damaged one is made and saved."""
        path = self._get_path(key)
        with suppress(FileNotFoundError, zipfile.BadZipFile, EOFError, KeyError, ValueError):
            return _read_assessment(path)
        assessment = assess()
        _write_assessment(path, assessment)
        return assessment
