"""What Mayo's real files need: pairing despite their headers, the offset in z, and telling them from other data."""

import re

import numpy as np
import pydicom
import pytest
from ct_files import header, image, save, volume, write_series
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import ldct
from data_prep import alignment, download, matching
from data_prep.known_sets import PATIENT_IDS, TEST_PATIENTS
from data_prep.phantoms import phantom_scan
from ldct_core.errors import InputError

EIGHT_PATIENTS = ["L019", "L033", "L058", "L064", "L077", "L114", "L116", "L134"]
PHANTOM = phantom_scan(0, 1, side=192)


def write_patient(root, patient="case-1", low_numbers=range(8), **low_tags):
    write_series(root / "low" / patient, low_numbers, 24, **{"patient": patient} | low_tags)
    write_series(root / "full" / patient, range(8), 12, patient=patient)


@pytest.mark.parametrize("roll", [0, 1, 3])
def test_the_pixels_decide_on_an_in_plane_offset(tmp_path, roll):
    for index in range(3):
        low = header(np.roll(image(index, 24), roll, 1), index, series="low")
        low.ImagePositionPatient = np.add(low.ImagePositionPatient, (16, -28, 0)).tolist()
        save(low, tmp_path / "low" / f"{index}.dcm")
    write_series(tmp_path / "full", noise_hu=12)
    if roll:
        with pytest.raises(InputError, match="shifted in the plane"):
            ldct.load_data(tmp_path)
    else:
        assert len(ldct.load_data(tmp_path).low) == 3


@given(st.floats(0.5, 40), st.floats(0, 2 * np.pi))
def test_any_shift_from_half_a_pixel_is_found(length, angle):
    low, full = PHANTOM.low[0], PHANTOM.full[0]
    shifted = ndimage.shift(low, (length * np.sin(angle), length * np.cos(angle)), mode="nearest")
    assert "shifted" in matching.find_misalignment(shifted, full) and not matching.find_misalignment(low, full)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"PixelSpacing": [0.9, 0.9]}, r"PixelSpacing \(0.9 at low dose, 0.75 at full dose\)"),
        ({"ConvolutionKernel": "B70f"}, r"ConvolutionKernel \(B70f"),
        ({"SliceThickness": 7}, r"SliceThickness \(7 mm"),
        ({"ImageOrientationPatient": [-1, 0, 0, 0, -1, 0]}, "ImageOrientationPatient"),
        ({"low_numbers": range(20, 28)}, "ImagePositionPatient"),
        ({"low_numbers": range(2)}, "6 slices.*ImagePositionPatient.*2 slices"),
        ({"PatientID": "case-9"}, r"PatientID \(case-9 at low dose, case-2"),
    ],
)
def test_a_patient_is_never_dropped_silently(tmp_path, change, expected):
    write_patient(tmp_path)
    write_patient(tmp_path, "case-2", **change)
    with pytest.raises(InputError, match=expected):
        ldct.load_data(tmp_path)


def test_a_patient_with_one_dose_is_only_noted(tmp_path):
    write_patient(tmp_path)
    write_series(tmp_path / "full" / "case-2", range(8), 12, patient="case-2")
    assert "8 of case-2" in ldct.load_data(tmp_path).notes[0]


def test_a_known_offset_in_z_is_measured():
    clean = volume(40, 96)[1]
    offsets = np.linspace(0.1, -0.3, len(clean))
    low = [ndimage.shift(clean, (-offset, 0, 0), order=1, mode="nearest")[at] for at, offset in enumerate(offsets)]
    assert alignment.estimate_z_offsets(np.array(low), clean) == pytest.approx((0.1, -0.3), abs=0.04)
    assert alignment.estimate_z_offsets(clean[:4], clean[:4]) is None


def test_the_real_abdomens_pair_and_show_their_offset(real_ct, command):
    directory = real_ct / "tcia-abdomen"
    corners = [pydicom.dcmread(min(directory.glob(f"L077/*/*{dose}*/*"))).ImagePositionPatient for dose in "LF"]
    assert np.abs(np.subtract(*corners)[:2]).max() > 1
    data = ldct.load_data(directory)
    assert (data.collection, data.patients, len(data.low)) == ("tcia-abdomen", EIGHT_PATIENTS, 256)
    assert data.test_patients() == ["L116", "L134"]
    first, last = re.search(r"highest: L116 (\S+) to (\S+)", command("inspect", directory / "L116")[1]).groups()
    assert (float(first), float(last)) == pytest.approx((-0.05, -0.31), abs=0.06)  # measured on the whole scan


@pytest.mark.parametrize(
    ("patient", "description", "collection"),
    [
        ("C002", "{} Dose Images", "tcia-chest"),
        ("L019", "{} dose images", "tcia-abdomen"),
        ("C001", "{} Dose Images", ""),
        ("C002", "Thorax {} dose", ""),
    ],
)
def test_a_header_needs_mayos_id_and_description(tmp_path, patient, description, collection):
    for dose, noise_hu in (("Low", 24), ("Full", 12)):
        tags = {"patient": patient, "SeriesDescription": description.format(dose), "BodyPartExamined": "HEAD"}
        write_series(tmp_path / str(noise_hu), noise_hu=noise_hu, **tags)
    data = ldct.load_data(tmp_path)
    assert (data.collection, data.anatomy == "chest") == (collection, collection == "tcia-chest")


@pytest.mark.parametrize(
    ("patients", "collection", "anatomy", "test_patient"),
    [
        (("C002", "C121", "C296"), "tcia-chest", "chest", "C121"),
        (("L004", "L006", "L299"), "tcia-abdomen", "abdomen", "L006"),
        (("L067", "L506"), "aapm", "abdomen", "L506"),
        (("C001", "C002", "C003"), "", "abdomen", "C003"),
    ],
)
def test_arrays_are_known_by_their_ids(tmp_path, patients, collection, anatomy, test_patient):
    for patient in patients:
        for suffix, noise_hu in (("input", 24), ("target", 12)):
            np.save(tmp_path / f"{patient}_0_{suffix}.npy", image(0, noise_hu))
    data = ldct.load_data(tmp_path)
    assert (data.collection, data.anatomy, data.test_patients()) == (collection, anatomy, [test_patient])
    assert data.patients == list(patients)


def test_the_published_test_patients_are_mayos():
    assert all(set(TEST_PATIENTS[name]) < patients for name, patients in PATIENT_IDS.items())
    assert len(frozenset.union(*PATIENT_IDS.values())) == 110


def test_a_stray_system_file_is_no_slice(tmp_path):
    (series := tmp_path / "C002" / "low").mkdir(parents=True)
    for name in ("0.dcm", "._0.dcm"):
        (series / name).touch()
    download.fetch(None, [download.Remote("C002", "low", "1.2", 1, 0.5)], tmp_path)  # any download would fail
    assert (series / "0.dcm").exists()
