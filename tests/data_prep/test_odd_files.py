"""Files as other programs write them give what a clean file gives, and damaged ones are named."""

import nibabel
import numpy as np
import pydicom
import pytest
from ct_files import enhanced, header, image, item, read, save, write_series
from pydicom import uid
from pydicom.dataelem import RawDataElement
from pydicom.encaps import encapsulate
from pydicom.tag import Tag

from data_prep import dicom_pixels
from data_prep.inventory import scan
from data_prep.series import Verdict
from ldct_core.errors import InputError
from ldct_core.hu import padding_mask

STACK = np.array([image(number, shape=(40, 48)) for number in range(10)])


def raw(dataset, **values):
    for keyword, value in values.items():
        dataset[Tag(keyword)] = RawDataElement(Tag(keyword), "DS", len(value), value, 0, False, True)
    dataset.set_original_encoding(False, True, "iso8859")
    return dataset


def declared_explicit(path):
    pydicom.dcmwrite(path, header(image()), implicit_vr=True, little_endian=True, force_encoding=True)


def empty_syntax(path):
    dataset = pydicom.dcmread(save(header(image()), path))
    dataset.file_meta.TransferSyntaxUID = ""
    pydicom.dcmwrite(path, dataset, implicit_vr=False, little_endian=True, force_encoding=True)


def decimal_commas(path):
    texts = {"SliceThickness": b"3,0 ", "RescaleIntercept": b"-1024,0 ", "ImagePositionPatient": b"0,5\\0\\0,5 "}
    save(raw(header(image()), **texts), path)


def with_table(table):
    dataset = header(image())
    del dataset.RescaleSlope, dataset.RescaleIntercept, dataset.RescaleType
    dataset.ModalityLUTSequence = [item(ModalityLUTType="HU")]
    dataset.ModalityLUTSequence[0].add_new("LUTDescriptor", "US", [4096, 0, 16])
    dataset.ModalityLUTSequence[0].add_new("LUTData", "OW", table.astype("<i2").tobytes())
    return dataset


SOUND = {
    "declared explicit": declared_explicit,
    "empty syntax": empty_syntax,
    "decimal commas": decimal_commas,
    "unspecified unit": lambda path: save(header(image(), RescaleType="US"), path),
    "monoenergetic": lambda path: save(header(image(), ImageType=["DERIVED", "PRIMARY", "AXIAL", "VMI"]), path),
    "table": lambda path: save(with_table(np.arange(4096) - 1024), path),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", SOUND)
def test_sound_files_give_the_clean_files_result(command, tmp_path, kind):
    SOUND[kind](tmp_path / "odd")
    save(header(image()), tmp_path / "clean")
    for name in ("odd", "clean"):
        assert command("denoise", tmp_path / name, tmp_path / f"{name}.dcm")[0] == 0
    np.testing.assert_array_equal(read(tmp_path / "odd")[0], image())
    np.testing.assert_array_equal(np.maximum(read(tmp_path / "odd.dcm"), -1024), read(tmp_path / "clean.dcm"))
    result = pydicom.dcmread(tmp_path / "odd.dcm")
    assert result.file_meta.TransferSyntaxUID.is_implicit_VR == result.get_item("PixelData").is_implicit_VR


def twelve_bit_jpeg():
    dataset = header(image(), PixelData=encapsulate([b"\xff\xd8\xff\xd9"]))
    dataset.file_meta.TransferSyntaxUID = uid.JPEGExtended12Bit
    return dataset


ATOMIC_NUMBER = item(MeasurementUnitsCodeSequence=[item(CodeValue="129320")])


@pytest.mark.parametrize(
    ("dataset", "cause"),
    [
        (twelve_bit_jpeg(), "12-bit JPEG"),
        (with_table(np.arange(4096)), "Modality LUT"),
        (raw(header(image()), PixelSpacing=b"0.7,0.7 "), "PixelSpacing"),
        (header(image(), RescaleType="", ImageType=["DERIVED", "PRIMARY", "AXIAL", "MAT_SPECIFIC"]), "not HU"),
        (header(image(), ImageType=["DERIVED", "PRIMARY", "AXIAL", "EFF_ATOMIC_NUM"]), "not HU"),
        (header(image(), RescaleType="US", RealWorldValueMappingSequence=[ATOMIC_NUMBER]), "not HU"),
    ],
)
def test_refusals_name_the_true_cause(command, tmp_path, dataset, cause):
    code, printed = command("denoise", save(dataset, tmp_path / "a.dcm"), tmp_path / "b.dcm")
    assert code == 2 and cause in printed and "a.dcm" in printed and "truncated" not in printed


def test_a_folders_name_changes_no_verdict(tmp_path):
    for name in ("plain", "infinite"):
        (tmp_path / name).mkdir()
        np.save(tmp_path / name / "a.npy", image() + 1024)
    assert {entry.verdict for entry in scan(tmp_path).skipped} == {Verdict.REFUSED}


DAMAGE = {
    "empty": lambda whole: b"",
    "zeroed": lambda whole: bytes(len(whole)),
    "cut in the preamble": lambda whole: whole[:100],
    "cut in the class": lambda whole: whole[:180],
    "cut": lambda whole: whole[:-500],
    "zeros for an end": lambda whole: whole[:-2450] + bytes(2450),
    "zeros for pixels": lambda whole: whole[:-4608] + bytes(4608),
    "a web page": lambda whole: b"<html>" + b"not found " * 40,
}


@pytest.mark.parametrize("name", ["IM00000{}", "1.2.840.5.{}", "3fa85f64-5717-b3f{}"])
@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_slice_is_named(command, tmp_path, name, kind):
    write_series(tmp_path / "in", name=name, ImageType=["ORIGINAL", "PRIMARY", "AXIAL"])
    for stray in ("LOCKFILE", ".gitkeep", "notes.txt"):
        (tmp_path / "in" / stray).touch()
    path = tmp_path / "in" / name.format(1)
    path.write_bytes(DAMAGE[kind](path.read_bytes()))
    code, printed = command("denoise", path.parent, tmp_path / "out")
    assert code == 1 and printed.count("error:") == 1 and str(path) in printed


@pytest.mark.parametrize("kept", [np.s_[:30], np.s_[:30, :30], np.s_[4:30, 4:30], image(noise_hu=0) > 0])
def test_a_masked_slice_is_not_damage(tmp_path, kept):
    hu = np.full((48, 48), -1024.0)
    hu[kept] = image()[kept]
    np.testing.assert_array_equal(read(save(header(hu), tmp_path / "a"))[0], hu)


@pytest.mark.parametrize("place", [0.3, 0.6, 0.9999])
def test_one_flipped_bit_in_a_packed_volume(tmp_path, place):
    nibabel.save(nibabel.Nifti1Image(STACK.T, np.diag([0.7, 0.7, 2, 1])), path := tmp_path / "a.nii.gz")
    content = bytearray(path.read_bytes())
    content[min(int(place * len(content)), len(content) - 6)] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"a\.nii\.gz.*damaged"):
        read(path)


def test_a_declared_range_of_padding_is_masked(tmp_path):
    hu = image(5)
    hu[20:26, :5] = np.arange(-1200, -1170).reshape(6, 5)
    dataset = header(hu + 476, RescaleIntercept=-1500)
    dataset.add_new("PixelPaddingValue", "US", 300)
    dataset.add_new("PixelPaddingRangeLimit", "US", 400)
    np.testing.assert_array_equal(padding_mask(read(save(dataset, tmp_path / "a"))[0]), hu < -1100)


def test_legacy_converted_ct_has_its_kernel(tmp_path):
    dataset = enhanced([image()] * 2, [-1024] * 2)
    dataset.SOPClassUID = uid.LegacyConvertedEnhancedCTImageStorage
    dataset.SharedFunctionalGroupsSequence[0].UnassignedSharedConvertedAttributesSequence = [
        item(ConvolutionKernel="B30f")
    ]
    assert scan(save(dataset, tmp_path / "a")).series[0].traits.kernel == "B30f"


def test_volumes_whose_header_says_nothing(command, tmp_path):
    (folder := tmp_path / "in").mkdir()
    np.save(folder / "first.npy", STACK)
    np.save(folder / "last.npy", STACK.transpose(1, 2, 0))
    nibabel.save(nibabel.Nifti1Image(STACK, np.eye(4)), folder / "first.nii")
    nibabel.save(nibabel.Nifti1Image(STACK.T, np.diag([-1.0, -1, 1, 1])), folder / "last.nii")
    nibabel.save(nibabel.Nifti1Image(STACK.T, None), folder / "none.nii")
    assert command("denoise", folder, tmp_path / "out")[0] == 0
    for path in folder.iterdir():
        np.testing.assert_array_equal(read(path), STACK)
        np.testing.assert_array_equal(read(tmp_path / "out" / path.name), read(tmp_path / "out" / "first.npy"))


def test_an_ambiguous_volume_takes_the_users_axis(command, tmp_path):
    np.save(tmp_path / "a.npy", cube := np.random.default_rng(0).normal(40, 25, (16, 16, 16)))
    np.save(tmp_path / "b.npy", cube[:, :, 3])
    assert "--slice-axis" in command("denoise", tmp_path / "a.npy", tmp_path / "c.npy")[1]
    assert command("denoise", tmp_path / "a.npy", tmp_path / "c.npy", "--slice-axis", 2)[0] == 0
    assert command("denoise", tmp_path / "b.npy", tmp_path / "d.npy")[0] == 0
    np.testing.assert_array_equal(np.load(tmp_path / "c.npy")[:, :, 3], np.load(tmp_path / "d.npy"))


@pytest.mark.parametrize(
    ("unit", "per_mm", "mm"), [("meter", 0.001, 0.78), ("micron", 1000, 0.005), ("unknown", 1, 0.78)]
)
def test_nifti_units(tmp_path, unit, per_mm, mm):
    volume = nibabel.Nifti1Image(STACK.T, np.diag([mm * per_mm, mm * per_mm, 2 * mm * per_mm, 1]))
    volume.header.set_xyzt_units(unit)
    nibabel.save(volume, tmp_path / "a.nii")
    (series,) = scan(tmp_path).series
    assert (series.traits.spacing_mm, len(series.frames)) == (mm, 10)


def test_slices_that_share_uid_and_position_are_each_read_once(tmp_path, monkeypatch):
    for number in range(40):
        save(header(image(seed=number // 2, shape=(8, 8))), tmp_path / str(number))
    reads = []
    monkeypatch.setattr(
        dicom_pixels, "read_hu", lambda *place, read=dicom_pixels.read_hu: reads.append(1) or read(*place)
    )
    found = scan(tmp_path)
    assert (len(found.series), len(found.skipped), len(reads)) == (20, 20, 40)
