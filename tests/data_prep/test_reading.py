import gzip
import shutil

import nibabel
import numpy as np
import pydicom
import pytest
from ct_files import enhanced, header, image, read, save, write_series
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid

from data_prep import listing
from data_prep.inventory import scan
from data_prep.series import Verdict
from ldct_core.errors import InputError


def skipped(path):
    (entry,) = scan(path).skipped
    return entry.verdict, entry.reason


@pytest.mark.parametrize("name", ["{}.dcm", "{}.IMA", "IM{}", "1.2.{}", "slice {} (é).txt"])
def test_any_name_in_order_of_position(tmp_path, name):
    expected = write_series(tmp_path, name=name)
    np.testing.assert_array_equal(read(tmp_path), expected)


@pytest.mark.parametrize("syntax", [uid.RLELossless, uid.JPEGLSLossless, uid.JPEG2000Lossless])
def test_compressed(tmp_path, syntax):
    dataset = header(image())
    dataset.compress(syntax)
    path = save(dataset, tmp_path / "a")
    np.testing.assert_array_equal(read(path)[0], image())
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match="/a: it is truncated"):
        read(path)


@pytest.mark.parametrize(
    "syntax", [uid.DeflatedExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian]
)
@pytest.mark.parametrize("bare", [False, True])
def test_uncompressed_with_and_without_preamble(tmp_path, syntax, bare):
    dataset = header(image())
    dataset.file_meta.TransferSyntaxUID = syntax
    if not syntax.is_little_endian:
        dataset.PixelData = np.frombuffer(dataset.PixelData, "<u2").byteswap().tobytes()
    path = save(dataset, tmp_path / "a")
    content = path.read_bytes()
    meta_end = 144 + int.from_bytes(content[140:144], "little")
    path.write_bytes(content[(132 if syntax.is_deflated else meta_end) if bare else 0 :])
    np.testing.assert_array_equal(read(path)[0], image())


@given(
    st.booleans(), st.sampled_from([12, 16]), st.sampled_from([0.5, 1, 2]), st.integers(-3000, 0), st.integers(1, 40)
)
def test_stored_values_become_hu(tmp_path_factory, signed, bits, slope, intercept, rows):
    lowest = -(1 << bits - 1) if signed else 0
    stored = np.random.default_rng(rows).integers(lowest, lowest + (1 << bits), (rows, 7))
    dataset = header(image(), RescaleSlope=slope, RescaleIntercept=intercept)
    dataset.set_pixel_data(stored.astype("i2" if signed else "u2"), "MONOCHROME2", bits)
    dataset.PixelData = (stored % (1 << bits)).astype("<u2").tobytes()  # the sign is not extended
    np.testing.assert_array_equal(
        read(save(dataset, tmp_path_factory.mktemp("ct") / "a"))[0], stored * slope + intercept
    )


def test_rescale_that_changes_by_slice_and_by_frame(tmp_path):
    for number in range(2):
        save(
            header(image() + 100 * number, -number + 5, RescaleIntercept=-1024 - 100 * number),
            tmp_path / "a" / str(number),
        )
    np.testing.assert_array_equal(read(tmp_path / "a"), [image(), image()])
    slices = [image(number) for number in range(3)]
    np.testing.assert_array_equal(read(save(enhanced(slices, [-1024, -2000, -1500]), tmp_path / "b")), slices)


def test_padding_that_could_pass_for_bone_is_marked(tmp_path):
    hu = image()
    hu[:5] = 3071
    dataset = header(hu)
    dataset.add_new("PixelPaddingValue", "US", 4095)
    assert (read(save(dataset, tmp_path / "a"))[0, :5] == -3024).all()


def test_a_crowded_folder(tmp_path):
    write_series(tmp_path, name="a{}", series="a")
    for phase in (40, 70):
        for number in range(3):
            dataset = header(image(number, seed=phase), number, series="heart", NominalPercentageOfCardiacPhase=phase)
            dataset.SOPInstanceUID = uid.generate_uid()
            save(dataset, tmp_path / f"heart{number}{phase}")
    shutil.copy(tmp_path / "a1", tmp_path / "a1 copy")
    save(header(image(), series="a", ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]), tmp_path / "scout")
    for name, storage in (("dose", uid.XRayRadiationDoseSRStorage), ("DICOMDIR", uid.MediaStorageDirectoryStorage)):
        report = header(image(), SOPClassUID=storage)
        del report.PixelData
        save(report, tmp_path / name)
    (tmp_path / "._a1.dcm").write_bytes(b"\0\5\x16\7")
    (tmp_path / "loop").symlink_to(tmp_path)
    found = scan(tmp_path)
    assert sorted((one.phase, len(one.frames)) for one in found.series) == [("", 3), ("40%", 3), ("70%", 3)]
    assert [entry.verdict for entry in found.skipped] == [Verdict.STRAY] * 5


@pytest.mark.parametrize(
    ("tags", "verdict", "cause"),
    [
        ({"SOPClassUID": uid.MRImageStorage, "Modality": "MR"}, Verdict.REFUSED, "MR"),
        ({"RescaleType": "MGML"}, Verdict.REFUSED, "not HU"),
        ({"RescaleSlope": None}, Verdict.DAMAGED, "RescaleSlope"),
        ({"Rows": 65535, "Columns": 65535}, Verdict.DAMAGED, "limit"),
        ({"NumberOfFrames": 10_000}, Verdict.DAMAGED, "truncated"),
    ],
)
def test_refused_headers(tmp_path, tags, verdict, cause):
    found, reason = skipped(save(header(image(), **tags), tmp_path / "a"))
    assert found is verdict and cause in reason


@given(st.floats(0, 0.999))
def test_a_file_cut_anywhere_is_reported(tmp_path_factory, share):
    path = save(header(image(shape=(8, 8))), tmp_path_factory.mktemp("ct") / "a.dcm")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert skipped(path)[0] is Verdict.DAMAGED


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ((image() + 1024) / 4096, "normalised"),
        (image() + 1024, "intercept"),
        (np.clip(image(), 0, 255), "grey levels"),
        (np.where(image() > 60, np.nan, image()), "finite"),
        (np.where(np.eye(48) > 0, -2000, image() + 1024), "intercept"),
        (np.where(image() < -500, -1024, image() + 1024), "intercept"),
        (np.random.default_rng(0).normal(0, 20, (32, 32, 32)), "--slice-axis"),
        (np.array([["a"]]), "not HU"),
    ],
)
def test_refused_arrays(tmp_path, values, cause):
    np.save(tmp_path / "a.npy", values)
    assert cause in skipped(tmp_path)[1]


@pytest.mark.parametrize("values", [image(), (image() + 1024) / 4096])
def test_red_cnn_names_scaled_or_not(tmp_path, values):
    np.save(tmp_path / "L506_0_input.npy", values)
    np.testing.assert_array_equal(read(tmp_path)[0], image())


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (1, 0, 2)])
def test_nifti_comes_as_axial_slices(tmp_path, name, order):
    hu = np.array([image(number, shape=(40, 48)) for number in range(3)])
    volume = nibabel.Nifti1Image(
        (hu.T + 1024).astype(np.int16).transpose(order), np.diag([1.0, 1, 3, 1])[:, [*order, 3]]
    )
    volume.header.set_slope_inter(1, -1024)
    nibabel.save(volume, tmp_path / name)
    np.testing.assert_array_equal(read(tmp_path), hu)


def test_nifti_that_claims_a_huge_size(tmp_path):
    claim = nibabel.Nifti1Header()
    claim.set_data_shape((2000, 2000, 2000))
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(claim.binaryblock + bytes(100)))
    assert "limit" in skipped(tmp_path)[1]


def test_worker_processes_find_the_same(tmp_path, monkeypatch):
    write_series(tmp_path, range(5))
    alone = scan(tmp_path)
    monkeypatch.setattr(listing, "FILES_WORTH_PROCESSES", 0)
    monkeypatch.setattr(listing, "FILES_PER_JOB", 2)
    assert scan(tmp_path) == alone


@pytest.mark.parametrize("name", ["big-endian", "implicit", "jpeg-lossless", "jpeg2000-lossless", "rle"])
def test_real_encodings(real_ct, name):
    (hu,) = read(real_ct / "encodings" / f"slice-{name}.dcm")
    assert (round(float(hu.mean(dtype=float)), 2), hu.max(), hu[256, 256], hu[0, 0]) == (-949.08, 1378, 67, -3024)


def test_real_refusals(real_ct):
    assert "Progression" in skipped(real_ct / "encodings" / "slice-jpeg-retired-progressive.dcm")[1]
    assert "not HU" in skipped(real_ct / "encodings" / "enhanced-perfusion-map.dcm")[1]


def test_real_tilted_head_is_one_series(real_ct):
    folder = real_ct / "other-scanners" / "ge-head-tilted"
    np.testing.assert_array_equal(
        read(folder), [pydicom.dcmread(path).pixel_array for path in sorted(folder.iterdir())]
    )
