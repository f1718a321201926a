import numpy as np
import pytest
from ct_files import header, image, save, write_series
from hypothesis import given
from hypothesis import strategies as st

from data_prep.choice import Choice
from data_prep.dataset import Dataset, Scan
from data_prep.inventory import scan
from data_prep.pairing import find_datasets, pair_folders
from ldct_core.errors import InputError


def found(folder, **choice):
    (data,) = find_datasets(scan(folder), Choice(**choice))
    return data


def assert_paired(data, count):
    assert len(data.low) == count
    for low, full in zip(data.low, data.full):
        assert np.abs(low - full).max() < 100 and low[20:28, 20:28].std() > full[20:28, 20:28].std()


def aapm(root, layout, kernel="B30f", thickness=3, named=True):
    for patient in ("L067", "L506"):
        for dose, code, noise in (("quarter", "QD", 24), ("full", "FD", 12)):
            folder = root / layout.format(patient=patient, dose=dose, Dose=dose.title(), DOSE=dose.upper())
            tags = {"ConvolutionKernel": kernel, "SliceThickness": thickness, "PatientID": "Anonymous"}
            write_series(folder, noise_hu=noise, PatientName=f"{patient}_{code}_3" if named else "", **tags)


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(
    "layout",
    [
        "{dose}_3mm/{patient}/{dose}_3mm",
        "{patient}/{DOSE}_3MM",
        "{Dose} Dose/3mm Slice Thickness/Soft Kernel (B30)/{patient}",
        "{Dose}_Dose/3mm_Slice_Thickness/Soft_Kernel_(B30)/{patient}",
        "{patient}/{Dose}Dose",
    ],
)
def test_aapm_layouts(tmp_path, layout, named):
    aapm(tmp_path, layout, named=named)
    (tmp_path / "notes.txt").write_text("stray")
    data = found(tmp_path)
    assert_paired(data, 6)
    assert [half.patients for half in data.split()] == [["L067"], ["L506"]]
    assert "L067 3 of 224" in data.notes[0]


def test_reconstructions_are_never_mixed(tmp_path):
    aapm(tmp_path, "{dose}/sharp/{patient}", "D45f")
    aapm(tmp_path, "{dose}/thin/{patient}", thickness=1)
    with pytest.raises(InputError, match=r"B30f 1 mm; D45f 3 mm.*--kernel"):
        found(tmp_path)
    assert_paired(found(tmp_path, kernel="d45"), 6)
    aapm(tmp_path, "{dose}/soft/{patient}")
    assert len(found(tmp_path).low) == 6 and "this is B30f 3 mm" in found(tmp_path).notes[0]


@pytest.mark.parametrize(
    "layout", ["{patient}/{noise}-2021/1.000000-{dose} Dose Images-00959", "1.2.{noise}.{patient}"]
)
def test_tcia_layouts_beside_aapm(tmp_path, layout):
    for patient in ("C002", "C121", "L019", "L067"):
        for dose, noise in (("Low", 24), ("Full", 12)):
            folder = tmp_path / "LDCT-and-Projection-data" / layout.format(patient=patient, dose=dose, noise=noise)
            write_series(folder, noise_hu=noise, patient=patient, SeriesDescription=f"{dose} Dose Images")
    aapm(tmp_path, "aapm/{patient}/{dose}")
    sets = {data.collection: data for data in find_datasets(scan(tmp_path), Choice())}
    assert {name: data.patients for name, data in sets.items()} == {
        "aapm": ["L067", "L506"],
        "": ["L067"],  # AAPM's ID, in a series that is not AAPM's
        "tcia-abdomen": ["L019"],
        "tcia-chest": ["C002", "C121"],
    }
    assert (sets["tcia-chest"].test_patients(), sets["tcia-chest"].anatomy) == (["C121"], "chest")


def test_by_position_and_not_by_file_order(tmp_path):
    write_series(tmp_path / "low", [0, 1, 2, 4], 24)
    for name, number in enumerate([4, 2, 3, 1]):
        save(header(image(number, 12), number, InstanceNumber=name), tmp_path / "full" / f"{name}.dcm")
    assert_paired(found(tmp_path), 3)
    assert "2 of case-1" in found(tmp_path).notes[0]


@pytest.mark.parametrize(
    "layout",
    ["{patient}_{number}_{end}.npy", "{dose}/{patient}/slice{number:03}.npy", "{patient} {dose} dose/{number}.npy"],
)
@pytest.mark.parametrize("patients", [("L067", "L506"), ("left", "right")])
def test_arrays(tmp_path, layout, patients):
    for patient in patients:
        for number in (0, 9, 10):
            for dose, end, noise in (("low", "input", 24), ("full", "target", 12)):
                path = tmp_path / layout.format(patient=patient, number=number, end=end, dose=dose)
                path.parent.mkdir(parents=True, exist_ok=True)
                np.save(path, image(number, noise))
    assert_paired(found(tmp_path), 6)
    assert len(found(tmp_path).patients) == 2


def test_ambiguity_names_the_candidates_and_the_option(tmp_path):
    for name, noise in (("low arterial", 24), ("low venous", 22), ("full", 12)):
        write_series(tmp_path / name, noise_hu=noise)
    with pytest.raises(InputError, match=r"(?s)venous.*arterial.*--series"):
        found(tmp_path)
    assert_paired(found(tmp_path, series=["VENOUS", "/full"]), 3)


def test_two_plain_folders(tmp_path):
    write_series(tmp_path / "a", noise_hu=24)
    write_series(tmp_path / "b", noise_hu=12, patient="renamed")
    with pytest.raises(InputError, match="--low and --full"):
        found(tmp_path)
    assert_paired(pair_folders(tmp_path / "a", tmp_path / "b", Choice()), 3)


def test_two_folders_anonymised_apart(tmp_path):
    for dose, noise in (("a", 24), ("b", 12)):
        for case in ("first", "second"):
            write_series(tmp_path / dose / case, noise_hu=noise, patient=dose + case)
    assert_paired(pair_folders(tmp_path / "a", tmp_path / "b", Choice()), 6)


def test_other_anatomy_and_damage_are_refused(tmp_path):
    write_series(tmp_path / "low", [0])
    save(header(np.roll(image(), 15, 0)), tmp_path / "full" / "0.dcm")
    with pytest.raises(InputError, match="different anatomy"):
        found(tmp_path)
    (tmp_path / "full" / "1.dcm").touch()
    with pytest.raises(InputError, match=r"1\.dcm"):
        found(tmp_path)


@given(st.lists(st.tuples(st.sampled_from("abcdefg"), st.integers(1, 9)), min_size=2), st.integers(1, 30))
def test_split_and_thinning(scans, most):
    scans = [*scans, ("z", 1)]
    data = Dataset("d", [Scan(name, np.zeros((count, 1, 1)), np.zeros((count, 1, 1))) for name, count in scans])
    training, test = data.split()
    assert not set(training.patients) & set(test.patients)
    assert len(training.low) + len(test.low) == len(data.low)
    assert len(data.thinned(most).low) == min(most, len(data.low))


def test_real_renamed_folders(real_ct):
    assert {one.patient: len(one.low) for one in found(real_ct / "aapm-d45").scans} == {
        "L096": 10,
        "L143": 4,
        "L192": 4,
    }
