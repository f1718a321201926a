"""The output folder of a run: `results.json`, each table in three formats, the figures and the report."""

import json
import math
import platform
import time
from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from filelock import FileLock

from ldct import __version__
from ldct.report.page import render_page
from ldct.report.pictures import save
from ldct.report.tables import Table, csv_text, inert
from ldct_core.atomic import Occupied, atomic_write, write_text
from ldct_core.errors import InputError
from ldct_core.hu import Array
from ldct_core.parallel import cores

RESULTS_FORMAT = 1
PER_SLICE = "per_slice.csv"
REPORT_TITLE = b"<title>Low-dose CT denoising report</title>"
LIBRARIES = ("numpy", "numba", "xgboost", "tensorflow", "keras", "skimage", "pydicom")


def circumstances() -> dict[str, Any]:
    from llvmlite.binding import get_host_cpu_name

    installed = packages_distributions()
    versions = {name: version(installed[name][0]) for name in LIBRARIES if name in installed}
    return {
        "date": datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        "versions": {"ldct": __version__, "python": platform.python_version(), **versions},
        "hardware": f"{platform.system()} {platform.machine()}, {get_host_cpu_name()}, {cores()} cores",
    }


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _table_files(name: str) -> list[str]:
    return [f"{name}.{ending}" for ending in ("md", "csv", "tex")]


def _slices_file(section: str) -> str:
    return f"slices/{section}.json"


def _files_of(stored: dict[str, Any]) -> set[str]:
    """Those of its sections, and those that replaced sections left."""
    names = set(stored.get("files", ()))
    for section in stored["sections"].values():
        names.update(section["figures"], (view["file"] for view in section["views"]))
        names.update(name for table in section["tables"] for name in _table_files(table["name"]))
    return names


class Picture(NamedTuple):
    """For the report's viewer: one cut through a scan, as several methods give it."""

    name: str
    images: dict[str, Array]
    aspect: float = 1.0
    lung: bool = False


class Results:
    """One experiment's section of a folder that experiments share. Without a folder, tables are only printed.

    A section is replaced whole, so unlike rows never share a table; one of another `identity` is first set aside.
    """

    def __init__(self, folder: Path | None, about: dict[str, Any], identity: str, name: str = "evaluate") -> None:
        self.folder, self.name, self.started = folder, name, time.perf_counter()
        self.section: dict[str, Any] = {"identity": identity, "about": about, "tables": [], "figures": {}, "views": []}
        self.tables: list[Table] = []
        self.per_slice: list[dict[str, Any]] = []
        self.earlier_seconds = 0.0  # spent on models that were trained before this section began
        self._files: dict[str, Any] = {}
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
            self.check_directory(folder)

    @classmethod
    def check_directory(cls, folder: Path) -> None:
        """Raise InputError if `folder` holds a report or results that are not ldct's."""
        cls._check_ours(folder, cls._stored(folder), [PER_SLICE])

    @staticmethod
    def _stored(folder: Path) -> dict[str, Any]:
        path = folder / "results.json"
        if not path.exists():
            return {"format": RESULTS_FORMAT, "tables": {}, "sections": {}}
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] == RESULTS_FORMAT and {"tables", "sections"} <= stored.keys():
                return stored
        except ValueError, KeyError, TypeError:
            pass
        raise InputError(f"{path}: is not a results file of this version of ldct; choose another output folder")

    @staticmethod
    def _check_ours(folder: Path, stored: dict[str, Any], names: list[str]) -> None:
        """Refuse to write over a file that no earlier run here has made."""
        report, ours = folder / "report.html", _files_of(stored)
        if report.exists() and not (stored["sections"] and REPORT_TITLE in report.read_bytes()):
            raise Occupied(report)
        for name in names:
            if name not in ours and (folder / name).exists():
                raise Occupied(folder / name)

    def add_table(self, table: Table) -> None:
        self.tables.append(table)
        self.section["tables"].append({key: value for key, value in asdict(table).items() if key != "rows"})
        if not table.folded:
            print(table.text(), flush=True)

    def add_figure(self, name: str, title: str, figure: Any) -> None:
        self.section["figures"][f"{name}.png"] = title
        self._files[f"{name}.png"] = self._files[f"{name}.pdf"] = figure

    def add_views(self, name: str, pictures: list[Picture]) -> None:
        for number, picture in enumerate(pictures, 1):
            file, about = f"views/{name}-{number}.npy", picture._asdict()
            self._files[file] = np.clip(np.rint(list(about.pop("images").values())), -32768, 32767).astype("<i2")
            self.section["views"].append({"file": file, "methods": list(picture.images), **about})

    def finish(self, announce: bool = True) -> None:
        if self.folder is None:
            return
        self.section["about"] = self.section["about"] | self._times()
        with FileLock(self.folder / ".lock"):
            stored = self._stored(self.folder)
            names = [*self._files, *([PER_SLICE, _slices_file(self.name)] if self.per_slice else [])]
            names += [*(name for table in self.tables for name in _table_files(table.name))]
            self._check_ours(self.folder, stored, names)
            stored["files"] = sorted(_files_of(stored).union(names))
            self._retire(self.folder, stored)
            stored["tables"] |= {table.name: table.rows for table in self.tables}
            stored["sections"][self.name] = self.section
            # This goes first, so that the files of a run that is killed here are known as ours.
            write_text(self.folder / "results.json", json.dumps(_plain(stored), indent=1, allow_nan=False))
            for table in self.tables:
                for name, text in zip(_table_files(table.name), (table.markdown(), table.csv(), table.latex())):
                    write_text(self.folder / name, text)
            for name, content in self._files.items():
                if name.endswith((".png", ".pdf")):
                    save(content, self.folder / name)
                else:
                    with atomic_write(self.folder / name) as file:
                        np.save(file, content)
            if self.per_slice:
                self._write_per_slice(self.folder, stored["sections"])
            write_text(self.folder / "report.html", render_page(stored, self.folder))
        if announce:
            print(f"Report: {self.folder / 'report.html'}")

    def _times(self) -> dict[str, int]:
        """The whole run's, however much of it was done before."""
        earlier = {"of which training before this command": round(self.earlier_seconds)} if self.earlier_seconds else {}
        return {"seconds": round(time.perf_counter() - self.started + self.earlier_seconds)} | earlier

    def _write_per_slice(self, folder: Path, sections: Iterable[str]) -> None:
        """Of every section, each from a file of its own: the CSV may since have been saved by a spreadsheet."""
        write_text(folder / _slices_file(self.name), json.dumps(_plain(self.per_slice)))
        files = {name: file for name in sections if (file := folder / _slices_file(name)).exists()}
        rows = [inert({"experiment": name} | row) for name in files for row in json.loads(files[name].read_bytes())]
        write_text(folder / PER_SLICE, csv_text(rows))

    def _retire(self, folder: Path, stored: dict[str, Any]) -> None:
        earlier = stored["sections"].get(self.name)
        if earlier is None:
            return
        if earlier["identity"] != self.section["identity"]:
            for name in ("results.json", "report.html", PER_SLICE):
                if (folder / name).exists():
                    with atomic_write(folder / "earlier" / f"{self.name}-{earlier['identity']}-{name}") as file:
                        file.write((folder / name).read_bytes())
        for table in earlier["tables"]:
            stored["tables"].pop(table["name"], None)
