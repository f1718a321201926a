import errno
import re
import shutil
import subprocess

import nibabel
import numpy as np
import pydicom
import pytest
from ct_files import contents, enhanced, header, image, item, read, save, write_series
from pydicom import uid

import ldct
from data_prep import dicom_write
from data_prep.inventory import scan, slices_of
from ldct.commands.account import window_for
from ldct_core.hu import tame


@pytest.fixture
def source(tmp_path):
    write_series(
        tmp_path / "in" / "a b", SeriesDescription="x" * 64, PatientName="Zxqy^Wvut", PatientBirthDate="19540302"
    )
    write_series(tmp_path / "in" / "c" / "d", name="IM{}")
    (tmp_path / "in" / "notes.txt").write_text("stray")
    return tmp_path / "in"


def expected(hu):
    return np.maximum(np.rint(ldct.load("gusl").denoise(hu)), -1024)


def test_a_tree_of_series_becomes_derived_series(command, source, tmp_path):
    before = contents(source)
    code, printed = command("denoise", source, tmp_path / "out", "--picture", tmp_path / "out" / "look.png")
    assert code == 0 and contents(source) == before and "zxqy" not in printed.lower()
    assert {path.name for path in set(contents(tmp_path / "out")) ^ set(before)} == {"look.png", "notes.txt"}
    np.testing.assert_array_equal(read(tmp_path / "out" / "a b"), expected(read(source / "a b")))
    old, new = ([pydicom.dcmread(path) for path in sorted(root.glob("a b/*"))] for root in (source, tmp_path / "out"))
    assert len({one.SeriesInstanceUID for one in new}) == 1 and len({one.SOPInstanceUID for one in old + new}) == 6
    for a, b in zip(old, new):
        assert b.SeriesInstanceUID != a.SeriesInstanceUID and b.SeriesInstanceUID.is_valid
        assert b.SourceImageSequence[0].ReferencedSOPInstanceUID == a.SOPInstanceUID
        assert b.file_meta.MediaStorageSOPInstanceUID == b.SOPInstanceUID
        assert b.ImageType[:2] == ["DERIVED", "SECONDARY"] and len(b.SeriesDescription) <= 64
        assert (b.ImagePositionPatient, b.StudyInstanceUID) == (a.ImagePositionPatient, a.StudyInstanceUID)
    assert command("denoise", source, tmp_path / "out", "--picture", tmp_path / "out" / "look.png")[0] == 0


def test_values_never_wrap_and_statistics_follow(command, tmp_path):
    dataset = header(image(noise_hu=60))
    dataset.add_new("SmallestImagePixelValue", "US", 7)
    dataset.add_new("LargestImagePixelValue", "US", 4095)
    dataset.compress(uid.RLELossless)
    assert command("simulate", save(dataset, tmp_path / "a.dcm"), tmp_path / "b.dcm", "--dose", 0.01)[0] == 0
    assert command("denoise", tmp_path / "a.dcm", tmp_path / "c.dcm", "--strength", 2)[0] == 0
    for name in ("b.dcm", "c.dcm"):
        result = pydicom.dcmread(tmp_path / name)
        stored = np.frombuffer(result.PixelData, "<u2")
        assert result.file_meta.TransferSyntaxUID == uid.ExplicitVRLittleEndian
        assert (result.SmallestImagePixelValue, result.LargestImagePixelValue) == (stored.min(), stored.max())
        assert stored.max() <= 4095
    assert pydicom.dcmread(tmp_path / "c.dcm").pixel_array[:4].max() < 400


def test_multi_frame_stays_one_file(command, tmp_path):
    slices = np.array([image(number) for number in range(3)])
    assert command("denoise", save(enhanced(slices, [-1024] * 3), tmp_path / "a"), tmp_path / "out")[0] == 0
    np.testing.assert_array_equal(read(tmp_path / "out" / "a"), expected(slices))
    result = pydicom.dcmread(tmp_path / "out" / "a")
    frames = [one.DerivationImageSequence[0].SourceImageSequence[0] for one in result.PerFrameFunctionalGroupsSequence]
    assert [one.ReferencedFrameNumber for one in frames] == [1, 2, 3] and result.ImageType[:2] == ["DERIVED", "PRIMARY"]


def test_arrays_come_back_in_kind_and_strength_0_changes_nothing(command, source, tmp_path):
    slices = np.array([image(number, shape=(40, 48)) for number in range(3)])
    volume = nibabel.Nifti1Image((slices.T + 1024).astype(np.uint16), np.diag([0.7, 0.7, 3, 1]))
    volume.header.set_slope_inter(1, -1024)
    nibabel.save(volume, source / "v.nii.gz")
    np.save(source / "v.npy", slices.astype(np.int16))
    np.save(source / "L506_3_input.npy", (slices[0].astype(float) + 1024) / 4096)
    for _ in range(2):
        assert command("denoise", source, tmp_path / "out")[0] == 0
    result = nibabel.load(tmp_path / "out" / "v.nii.gz")
    assert result.get_data_dtype() == np.uint16 and np.allclose(result.affine, volume.affine)
    np.testing.assert_array_equal(result.get_fdata().T, expected(slices))
    assert np.load(tmp_path / "out" / "v.npy").dtype == np.int16
    scaled = np.load(tmp_path / "out" / "L506_3_input.npy")
    np.testing.assert_allclose(scaled * 4096 - 1024, ldct.load("gusl").denoise(slices[0]), atol=1e-3)
    assert command("denoise", source, tmp_path / "same", "--strength", 0)[0] == 0
    for name in ("v.nii.gz", "v.npy", "L506_3_input.npy", "a b"):
        np.testing.assert_array_equal(read(tmp_path / "same" / name), read(source / name))
    assert command("denoise", source / "v.npy", tmp_path / "out" / "v.npy", "--strength", 0.5)[0] == 2
    assert "format" in command("denoise", source / "v.npy", tmp_path / "v.nii")[1]


def test_it_writes_neither_into_its_input_nor_over_other_results(command, source, tmp_path):
    (tmp_path / "link").symlink_to(source)
    command("denoise", source, tmp_path / "out")
    write_series(tmp_path / "other" / "a b", noise_hu=30)
    before = contents(tmp_path)
    for arguments in (
        (source, source),
        (source, source / "new"),
        (source, tmp_path / "link" / "new"),
        (source, tmp_path),
        (source / "a b" / "0.dcm", source / "a b"),
        (source / "a b" / "0.dcm", source / "a b" / "1.dcm"),
        (source, tmp_path / "out", "--strength", 0.5),
        (tmp_path / "other", tmp_path / "out"),
        (source, tmp_path / "new", "--picture", source / "look.png"),
        (source, tmp_path / "new", "--strength", "nan"),
    ):
        assert command("denoise", *arguments)[0] == 2, arguments
    assert contents(tmp_path) == before


def test_after_a_full_disk_the_same_command_finishes_the_series(command, source, tmp_path, monkeypatch):
    write, calls = dicom_write.dcmwrite, []

    def fill_up(file, *arguments, **options):
        calls.append(file.write(b""))
        if len(calls) > 2:
            file.write(b"half")
            raise OSError("pydicom's own words") from OSError(errno.ENOSPC, "No space left on device")
        write(file, *arguments, **options)

    with monkeypatch.context() as patched:
        patched.setattr(dicom_write, "dcmwrite", fill_up)
        code, printed = command("denoise", source, tmp_path / "out")
    assert code == 2 and "No space" in printed and len(contents(tmp_path / "out")) == 2
    assert "2 were already done" in command("denoise", source, tmp_path / "out")[1]
    command("denoise", source, tmp_path / "unbroken")
    assert contents(tmp_path / "out") == contents(tmp_path / "unbroken")


def test_an_unreadable_file_is_named_and_the_rest_is_done(command, source, tmp_path):
    path = source / "a b" / "1.dcm"
    whole = path.read_bytes()
    path.write_bytes(whole[:-99])
    code, printed = command("denoise", source, tmp_path / "out")
    assert code == 1 and str(path) in printed and len(contents(tmp_path / "out")) == 5
    path.write_bytes(whole)
    assert command("denoise", source, tmp_path / "out")[0] == 0 and len(read(tmp_path / "out" / "a b")) == 3


def errors(path):
    report = subprocess.run(["dciodvfy", path], capture_output=True, text=True, errors="replace")
    return {line for line in report.stderr.splitlines() if line.startswith("Error")}


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="needs dicom3tools")
def test_dciodvfy_finds_no_new_error(command, real_ct, tmp_path):
    perfusion = pydicom.dcmread(real_ct / "encodings" / "enhanced-perfusion-map.dcm")
    perfusion.SharedFunctionalGroupsSequence[0].PixelValueTransformationSequence[0].RescaleType = "HU"
    del perfusion.SharedFunctionalGroupsSequence[0].RealWorldValueMappingSequence
    sources = [save(perfusion, tmp_path / "a"), save(enhanced([image()] * 2, [-1024] * 2), tmp_path / "b")]
    sources += [path for path in (real_ct / "encodings").glob("slice-*") if "retired" not in path.name]
    sources += [path for path in (real_ct / "other-scanners").rglob("*.dcm") if "covid" in str(path)]
    sources += {path.parent: path for path in real_ct.glob("[ao]*/**/*.[dI][cM][mA]")}.values()
    long = header(image(), SpecificCharacterSet="ISO_IR 192", SeriesDescription="胸" * 21)
    for number, path in enumerate([*sources, save(long, tmp_path / "c")]):
        assert command("denoise", path, tmp_path / f"{number}.dcm")[0] == 0
        assert errors(tmp_path / f"{number}.dcm") <= errors(path), path
        assert np.abs(read(tmp_path / f"{number}.dcm") - read(path)).mean() < 80


@pytest.mark.skipif(not shutil.which("dcm2niix"), reason="needs dcm2niix")
@pytest.mark.parametrize("name", ["ge-head-tilted", "KiTS-00072", "Lung_Dx-A0001"])
def test_dcm2niix_finds_the_same_geometry(command, real_ct, tmp_path, name):
    assert command("denoise", real_ct / "other-scanners" / name, tmp_path / "out")[0] == 0
    geometries = []
    for label, folder in (("before", real_ct / "other-scanners" / name), ("after", tmp_path / "out")):
        (tmp_path / label).mkdir()
        subprocess.run(["dcm2niix", "-f", "%s", "-o", tmp_path / label, folder], check=True, capture_output=True)
        volumes = map(nibabel.load, sorted((tmp_path / label).glob("*.nii")))
        geometries.append([(volume.shape, volume.affine.tolist()) for volume in volumes])
    assert geometries[0] and geometries[0] == geometries[1]


@pytest.mark.parametrize("name", ["a b/1.dcm", "v.npy", "v.nii.gz"])
def test_a_result_that_was_cut_short_is_made_again(command, source, tmp_path, name):
    slices = np.array([image(number) for number in range(3)])
    np.save(source / "v.npy", slices)
    nibabel.save(nibabel.Nifti1Image(slices.T, np.diag([0.7, 0.7, 3, 1])), source / "v.nii.gz")
    command("denoise", source, tmp_path / "out")
    expected, path = contents(tmp_path / "out"), tmp_path / "out" / name
    whole = path.read_bytes()
    for damaged in (b"", whole[:200], whole[:-900], whole[:-900] + bytes(900)):
        path.write_bytes(damaged)
        assert command("denoise", source, tmp_path / "out")[0] == 0 and contents(tmp_path / "out") == expected


def test_a_source_that_changed_is_not_mixed_with_its_earlier_results(command, source, tmp_path):
    command("denoise", source, tmp_path / "out")
    (tmp_path / "out" / "a b" / "0.dcm").unlink()
    for path in (source / "a b").iterdir():
        dataset = pydicom.dcmread(path)
        dataset.PatientName = "Anonymous"
        dataset.save_as(path)
    before = contents(tmp_path / "out")
    code, printed = command("denoise", source, tmp_path / "out")
    assert code == 2 and "as that is now" in printed and contents(tmp_path / "out") == before


@pytest.mark.parametrize("part", ["a b", "a b/0.dcm"])
def test_of_two_runs_at_once_one_is_refused(command, source, tmp_path, monkeypatch, part):
    write, codes, out = dicom_write.dcmwrite, [], tmp_path / "out.dcm"

    def start_another(*arguments, **options):
        monkeypatch.undo()
        codes.append(command("denoise", source / part, out, "--strength", 0.5)[0])
        write(*arguments, **options)

    monkeypatch.setattr(dicom_write, "dcmwrite", start_another)
    first = command("denoise", source / part, out)[0]
    assert {first, codes[0]} == {0, 2}
    assert len({pydicom.dcmread(path).SeriesInstanceUID for path in ([out] if out.is_file() else out.iterdir())}) == 1


def test_the_picture_never_takes_a_results_place(command, tmp_path):
    source = save(header(image()), tmp_path / "in" / "a.png")
    for given, out, picture in (
        (source, "b.png", "b.png"),
        (source.parent, "c", "c/a.png"),
        (source.parent, "d.png", "d.png"),
    ):
        assert command("denoise", given, tmp_path / out, "--picture", tmp_path / picture)[0] == 2
    assert len(contents(tmp_path)) == 1


def test_each_series_gets_an_account_and_a_true_label(command, tmp_path):
    for number, noise in ((7, 30), (8, 1.5)):
        write_series(tmp_path / "in" / str(number), noise_hu=noise, SeriesNumber=number)
    nibabel.save(nibabel.Nifti1Image(image(), np.eye(4)), tmp_path / "in" / "v.nii")

    def run(source, name, *options):
        code, printed = command("denoise", tmp_path / source, tmp_path / name, *options)
        files = sorted((tmp_path / name).glob("*/0.dcm"))
        assert code == 0
        return printed, [pydicom.dcmread(path).SeriesDescription for path in files]

    printed, labels = run("in", "out")
    before, after, shift = map(float, re.search(r"series 7.*noise (\S+) -> (\S+) HU.*shift (\S+)", printed).groups())
    inside = read(tmp_path / "out" / "7")[:, 16:32, 16:32]
    assert before == pytest.approx(30, rel=0.15) and after == pytest.approx(inside.std(), rel=0.4) and abs(shift) < 2
    assert labels == ["Denoised (gusl)", "Unchanged"] and re.search(r"series 8.*left alone.*too faint", printed)
    assert run("out", "twice")[0].count("denoised it before") == 2
    for name in ("7", "v.nii"):
        np.testing.assert_array_equal(read(tmp_path / "twice" / name), read(tmp_path / "out" / name))
    assert run("twice", "thrice")[0].count("denoised it before") == 2
    assert "before" not in run("out", "again", "--again")[0]
    assert run("in", "half", "--strength", 0.5, "--series", 7)[1] == ["Denoised (gusl, strength 0.5)"]
    assert run("in", "given", "--noise-hu", 1.5, "--series", 8)[1] == ["Denoised (gusl, noise 1.5 HU)"]
    assert (
        read(tmp_path / "given" / "8")[:, 16:32, 16:32].std()
        < 0.85 * read(tmp_path / "in" / "8")[:, 16:32, 16:32].std()
    )


def test_a_derived_image_keeps_its_past_and_names_us(command, tmp_path):
    resampled = item(CodeValue="113085", CodingSchemeDesignator="DCM", CodeMeaning="Spatial resampling")
    classic = header(image(), DerivationCodeSequence=[resampled], DerivationDescription="Resampled")
    classic.compress(uid.JPEG2000, j2k_cr=[2])
    classic.pop("LossyImageCompression", None)
    frames = enhanced([image()] * 2, [-1024] * 2)
    frames.update(item(ConcatenationUID="1.2.3", InConcatenationNumber=1, SeriesInstanceUID="1.2.4"))
    frames.SharedFunctionalGroupsSequence[0].DerivationImageSequence = [item(DerivationCodeSequence=[resampled])]
    for name, dataset in (("a", classic), ("b", frames)):
        save(dataset, tmp_path / "in" / name)
    code, printed = command("denoise", tmp_path / "in", tmp_path / "out")
    assert code == 0, printed
    a, b = (pydicom.dcmread(tmp_path / "out" / name) for name in "ab")
    assert a.LossyImageCompression == "01" and a.DerivationDescription.endswith("; Resampled")
    assert [code.CodeValue for code in a.DerivationCodeSequence] == ["113085", "113087"]
    steps = b.PerFrameFunctionalGroupsSequence[1].DerivationImageSequence
    assert [step.DerivationCodeSequence[0].CodeValue for step in steps] == ["113087", "113085"]
    assert "ConcatenationUID" not in b and b.ContributingEquipmentSequence[0].SoftwareVersions == ldct.__version__


def test_a_repeated_instance_uid_gives_distinct_ones(command, tmp_path):
    for number in range(3):
        save(header(image(), ImagePositionPatient=[0, 0, number]), tmp_path / "in" / str(number))
    command("denoise", tmp_path / "in", tmp_path / "out")
    assert len({pydicom.dcmread(path).SOPInstanceUID for path in (tmp_path / "out").iterdir()}) == 3


@pytest.mark.parametrize(
    ("folder", "window"),
    [
        ("other-scanners/ge-head-tilted", "brain"),
        ("lidc-chest/LIDC-0314", "lung"),
        ("aapm-unpaired/L109", "soft tissue"),
    ],
)
def test_pictures_are_windowed_for_their_anatomy(real_ct, folder, window):
    slices = slices_of(scan(real_ct / folder).series[0])
    assert window_for(tame(slices[len(slices) // 2])) == window


def test_a_quiet_volume_does_not_decide_for_its_namesake(command, tmp_path):
    (tmp_path / "in").mkdir()
    nibabel.save(nibabel.Nifti1Image(image(noise_hu=1), np.eye(4)), tmp_path / "in" / "a.nii")
    np.save(tmp_path / "in" / "a.npy", np.array([image(), image()]))
    assert command("denoise", tmp_path / "in", tmp_path / "out")[1].count("left alone") == 1
    assert np.load(tmp_path / "out" / "a.npy")[:, 16:32, 16:32].std() < 20
