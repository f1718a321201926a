import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from ct_files import HOSTILE, volume

from data_prep.dataset import Dataset, Scan
from data_prep.phantoms import phantom_scan
from ldct import InputError
from ldct.report.pictures import Panel, difference, gallery
from ldct.report.results import Results
from ldct.report.tables import FULL, INPUT, Column, Table
from ldct.trial import Trial
from ldct.views import plan_views

TABLE = Table(
    "t", "Title", HOSTILE, [Column("method", "Method"), Column("x", "X")], [{"method": HOSTILE, "x": 1.0, "x_ci": 0.25}]
)


def test_text_stays_text():
    assert next(csv.DictReader(TABLE.csv().splitlines()))["method"] == f"'{HOSTILE}"
    assert "<img" not in TABLE.html() and r"1\|\<img" in TABLE.markdown()
    assert r"\$\textbackslash{}input\{a\}\_\& & 1.00 $\pm$ 0.25 \\" in TABLE.latex()


def test_sections_share_a_folder_and_unlike_results_are_set_aside(tmp_path):
    for name, identity, value in (("a", "1", 1.0), ("b", "1", float("nan")), ("a", "2", 3.0)):
        results = Results(tmp_path, {}, identity, name)
        results.add_table(Table(name, "", "", [Column("x", "X")], [{"x": value}]))
        results.finish()
    assert json.loads((tmp_path / "results.json").read_text())["tables"] == {"a": [{"x": 3.0}], "b": [{"x": None}]}
    assert json.loads((tmp_path / "earlier" / "a-1-results.json").read_text())["tables"]["a"] == [{"x": 1.0}]


def test_per_slice_rows_of_other_sections_stay(tmp_path):
    for name, value in (("a", -1.0), ("b", 2.0), ("b", -3.0)):
        results = Results(tmp_path, {}, "1", name)
        results.per_slice = [{"method": HOSTILE, name: value}]
        results.finish()
    rows = [list(row.values()) for row in csv.DictReader((tmp_path / "per_slice.csv").read_text().splitlines())]
    assert rows == [["a", f"'{HOSTILE}", "-1.0", ""], ["b", f"'{HOSTILE}", "", "-3.0"]]


@pytest.mark.parametrize(("better", "best"), [("higher", [1]), ("lower", [3]), ("0", [2]), ("1", [1]), ("full", [2])])
def test_the_best_is_a_method(better, best):
    rows = [{"method": name, "x": x} for name, x in ((INPUT, 1.0), ("a", 0.9), ("b", 0.2), ("c", -0.5), (FULL, 0.3))]
    assert Table("t", "", "", [], rows).best(Column("x", "X", better=better)) == best


def test_a_footer_mentions_differences_only_if_there_are_some():
    hu = np.zeros((8, 8))
    boxed, removed = gallery([[Panel("", hu, box=np.s_[2:4, 1:6])]]), gallery([[difference("", hu)]])
    assert "differences" not in boxed.get_supxlabel() and "differences" in removed.get_supxlabel()
    assert boxed.axes[0].patches[0].get_bbox().bounds == (0.5, 1.5, 5, 2)


def test_the_viewer_has_the_slice_with_lung():
    abdomen, chest = (phantom_scan(0, 1, anatomy=part) for part in ("abdomen", "chest"))
    views = plan_views(Dataset("", [replace(chest, patient="last")] + [abdomen] * 11))
    assert [view.name for view in views if view.lung] == ["last, slice 0, with lung"]


def test_a_volume_has_coronal_and_sagittal_views():
    low, full = volume()
    trial = Trial(Dataset("", [Scan("p", low, full, spacing_mm=0.5, step_mm=2)]), probed=0, figure_slice="P:6")
    (*_, coronal, sagittal), images = trial.views, trial.input.images
    np.testing.assert_array_equal(images[0], low[6])
    np.testing.assert_array_equal(images[-2], low[::-1, coronal.at])
    np.testing.assert_array_equal(images[-1], low[::-1, :, sagittal.at])
    assert coronal.aspect == 4
    with pytest.raises(InputError, match="p:0, p:1"):
        plan_views(trial.data, "99")
