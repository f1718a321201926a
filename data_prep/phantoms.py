"""Simulated patients, for running everything without data."""

from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import dcmread, dcmwrite, uid
from pydicom.dataset import Dataset as Header
from pydicom.dataset import FileMetaDataset

from data_prep.anatomy import FIELD_MM, anatomy_slice
from data_prep.dataset import Dataset, Scan
from data_prep.listing import list_files
from data_prep.projection import KERNELS, Scanner
from data_prep.series import reading
from data_prep.simulate import check_dose
from ldct_core.atomic import Occupied, atomic_write
from ldct_core.hu import FLOOR_HU, Array
from ldct_core.progress import progress
from ldct_core.slices import LazySlices

SIMULATED = "SIMULATED: phantoms with simulated noise, not real CT."
FULL_DOSE_VARIANCE = 4e-4  # on the most attenuated rays; automatic exposure holds it whatever the patient's size
CHEST_VARIANCE = 2e-3  # with a sharp kernel and a tenth of the dose, about the noise of Mayo's chest set
SLICE_MM = 3.0


@lru_cache(256)
def phantom_pair(
    patient: int, level: float, anatomy: str, dose: float, side: int, kernel: str, contraction: float, variance: float
) -> Array:
    """Low and full dose in whole HU. As in Mayo's sets, the low dose is the full dose's projections with more noise."""
    clean = anatomy_slice(patient, level, anatomy, side, contraction)
    scanner, random = Scanner(clean, FIELD_MM / side), np.random.default_rng([patient, int(level * 10_000), 1])
    photons = 1 / (variance * np.percentile(scanner.transmitted, 20))
    full = clean + scanner.noise_hu(scanner.variance(photons), KERNELS[kernel], random)
    low = full + scanner.noise_hu(scanner.variance(photons * dose) - scanner.variance(photons), KERNELS[kernel], random)
    return np.rint(np.maximum([low, full], FLOOR_HU)).astype(np.int16)


def phantom_scan(
    patient: int,
    slices: int,
    *,
    anatomy: str = "",
    dose: float = 0.25,
    side: int = 512,
    kernel: str = "soft",
    contractions: tuple[float, float] = (0.0, 0.0),
    variance: float = FULL_DOSE_VARIANCE,
) -> Scan:
    """Odd patients are chests unless `anatomy` is given. `contractions` are the heart's at low and at full dose."""
    check_dose(dose)
    anatomy = anatomy or ("chest" if patient % 2 else "abdomen")

    def image(which: int, number: int) -> Array:
        pair = phantom_pair(
            patient, (number + 0.5) / slices, anatomy, dose, side, kernel, contractions[which], variance
        )
        return pair[which].astype(np.float32)

    low, full = (LazySlices(partial(image, which, number) for number in range(slices)) for which in (0, 1))
    return Scan(f"phantom-{patient:02}", low, full, FIELD_MM / side, anatomy)


def phantom_dataset(patients: int = 10, slices: int = 6, side: int = 512) -> Dataset:
    scans = [phantom_scan(patient, slices, side=side) for patient in range(patients)]
    return Dataset("phantoms", scans, "phantoms", (SIMULATED,))


def chest_dataset(patients: int = 10, slices: int = 6) -> Dataset:
    """Like the AdaIN paper's quantitative data (Sec. IV-A2), whose noise is ten times a quarter-dose abdomen's."""
    settings: dict[str, Any] = {"anatomy": "chest", "dose": 0.1, "kernel": "sharp", "variance": CHEST_VARIANCE}
    scans = [phantom_scan(patient, slices, **settings) for patient in range(patients)]
    return Dataset("chest-phantoms", scans, "phantoms", (SIMULATED,))


def cardiac_dataset(patients: int = 5, slices: int = 6) -> Dataset:
    """Systole at 20% dose against diastole at full dose (Sec. IV-A1), so the two are not pairs.

    They have about 60 and 25 HU of noise. In fainter noise a short run of the paper's recipe stays at the identity.
    """
    settings: dict[str, Any] = {"anatomy": "chest", "dose": 0.2, "contractions": (1.0, 0.0), "variance": CHEST_VARIANCE}
    scans = [phantom_scan(patient, slices, **settings) for patient in range(patients)]
    return Dataset("cardiac-phantoms", scans, "phantoms", (SIMULATED,))


def _uid(*names: str) -> uid.UID:
    return uid.generate_uid(entropy_srcs=["ldct phantom", *(f"{name}/" for name in names)])


def ct_header(hu: Array, scan: Scan, description: str, number: int, series: str) -> Header:
    """A CT image of one phantom slice. `series` makes its UIDs unique."""
    header = Header()
    header.file_meta = FileMetaDataset()
    header.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    patient, spacing_mm = scan.patient, scan.spacing_mm
    unknown = """PatientName PatientBirthDate PatientSex StudyDate StudyTime StudyID AccessionNumber KVP
        ReferringPhysicianName PositionReferenceIndicator AcquisitionNumber"""
    values = dict.fromkeys(unknown.split()) | {
        "SOPClassUID": uid.CTImageStorage,
        "SOPInstanceUID": _uid(patient, series, str(number)),
        "SeriesInstanceUID": _uid(patient, series),
        "StudyInstanceUID": _uid(patient),
        "FrameOfReferenceUID": _uid(patient, "frame"),
        "BodyPartExamined": scan.anatomy.upper(),
        "ImageType": ["DERIVED", "SECONDARY", "AXIAL"],
        "Modality": "CT",
        "Manufacturer": "ldct phantom",
        "PatientID": patient,
        "PatientPosition": "HFS",
        "SeriesDescription": description,
        "SeriesNumber": 1,
        "InstanceNumber": number + 1,
        "ImagePositionPatient": [-FIELD_MM / 2, -FIELD_MM / 2, -SLICE_MM * number],
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "PixelSpacing": [round(spacing_mm, 6)] * 2,
        "SliceThickness": SLICE_MM,
        "RescaleSlope": 1,
        "RescaleIntercept": int(FLOOR_HU),
        "RescaleType": "HU",
        "WindowCenter": 40,
        "WindowWidth": 400,
    }
    for keyword, value in values.items():
        setattr(header, keyword, value)
    stored = np.clip(np.rint(hu - FLOOR_HU), 0, 4095).astype(np.uint16)
    header.set_pixel_data(stored, "MONOCHROME2", 12, generate_instance_uid=False)
    return header


def scan_files(scan: Scan, folder: Path, settings: str) -> dict[Path, tuple[str, int, str]]:
    """The DICOM files of a phantom, `folder/DOSE/PATIENT/NUMBER.dcm`, each with its dose, slice and series' name."""
    return {
        folder / dose / scan.patient / f"{number + 1:04}.dcm": (dose, number, f"{dose} {settings}")
        for number in range(len(scan.low))
        for dose in ("low", "full")
    }


def write_scans(scans: list[Scan], folder: Path, settings: str = "") -> None:
    """`settings` must differ whenever the pixels would. Files of an earlier, equal call are kept; others refused."""
    files = {path: (scan, *rest) for scan in scans for path, rest in scan_files(scan, folder, settings).items()}
    for path in map(Path, list_files(folder) if folder.exists() else ()):
        if path not in files:
            raise Occupied(path)
        scan, _, number, series = files.pop(path)
        with reading(str(path)):
            if dcmread(path).SOPInstanceUID != _uid(scan.patient, series, str(number)):
                raise Occupied(path)
    for path, (scan, dose, number, series) in progress(files.items(), "phantoms"):
        header = ct_header(getattr(scan, dose)[number], scan, f"Simulated {dose} dose", number, series)
        with atomic_write(path) as file:
            dcmwrite(file, header, enforce_file_format=True)
