from datetime import date

import pytest
from ct_files import write_series
from hypothesis import given
from hypothesis import strategies as st

from data_prep.choice import Choice
from data_prep.inventory import scan
from data_prep.pairing import find_datasets
from data_prep.privacy import safe_description, safe_kernel, safe_name

NAMES = ["Li", "Ng", "O'Neil", "Müller", "山田太郎", "Иванов", "محمد", "JOHN SMITH", "deVries"]
DATES = ["%Y%m%d", "%d.%m.%Y", "%d-%m-%y", "%m_%d_%y", "%d%b%Y", "%y%m%d", "%Y年%m月%d日"]


@given(
    st.sampled_from(NAMES),
    st.dates(date(1920, 1, 1), date(1999, 12, 31)),
    st.sampled_from(DATES),
    st.sampled_from(" _-"),
)
def test_names_and_dates_never_pass(name, born, spelling, gap):
    text = gap.join([name, "Chest", born.strftime(spelling), "B30f", "3mm"])
    assert safe_description(text) == "Chest B30f 3mm"
    shown = safe_name(text)
    assert name not in shown and born.strftime(spelling) not in shown and "Chest" in shown and "B30f" in shown


@pytest.mark.parametrize(
    "name", ["quarter_3mm", "Soft Kernel (B30)", "LIDC-IDRI-0314", "IM000002", "case_00012", "LowDose"]
)
def test_usual_names_stay(name):
    assert safe_name(name) == name


def test_kernels():
    known = ["B30f", "Br40d", "FC17", "STANDARD", "STD+", "B", "YA", "BONEPLUS"]
    assert list(map(safe_kernel, known)) == known and "Li" not in safe_kernel("Li")


def test_own_identifiers_still_choose_and_order_the_patients(tmp_path):
    for identifier in ("H-7001", "H-7002", "H-7003"):
        for dose, noise in (("low", 24), ("full", 12)):
            write_series(
                tmp_path / identifier / dose, noise_hu=noise, patient=identifier, SeriesDescription="Protokoll X"
            )
    (data,) = find_datasets(scan(tmp_path), Choice(series=["protokoll"]))
    assert "H-700" not in repr(data)
    assert [half.scans[-1].identifier for half in data.split()] == ["H-7002", "H-7003"]
    assert data.test_patients(["h-7001"]) == data.test_patients(data.patients[:1]) == data.patients[:1]
