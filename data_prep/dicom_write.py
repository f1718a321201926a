"""Turning a DICOM file into an instance of a new, derived series."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from pydicom import dcmread, dcmwrite, uid
from pydicom.charset import convert_encodings, encode_string
from pydicom.dataset import Dataset, FileMetaDataset

from data_prep.dicom_header import image_type
from data_prep.dicom_index import series_number
from data_prep.series import reading
from ldct_core import __version__
from ldct_core.errors import NotUsable
from ldct_core.hu import Array

STALE = """SmallestPixelValueInSeries LargestPixelValueInSeries IconImageSequence ExtendedOffsetTable
    ExtendedOffsetTableLengths EncapsulatedPixelDataValueTotalLength DigitalSignaturesSequence MACParametersSequence
    DataSetTrailingPadding InstanceCreatorUID InstanceCreationDate InstanceCreationTime HistogramSequence
    ConcatenationUID SOPInstanceUIDOfConcatenationSource InConcatenationNumber InConcatenationTotalNumber
    ConcatenationFrameOffsetNumber"""
LO_BYTES, ST_BYTES = 64, 1024
NEIGHBOUR_BITS = 40
WORD_BYTES = {"OW": 2, "OF": 4, "OL": 4, "OD": 8, "OV": 8}


@dataclass(frozen=True)
class Derivation:
    label: str  # starts the series description
    description: str  # must differ whenever the result would, for the new UIDs are made from it
    mark: str  # starts a NIfTI's description
    code: tuple[str, ...]  # value and meaning from PS3.16 CID 7203, or with a private scheme after them
    series_offset: int


def _number(*parts: str | bytes) -> int:
    digest = hashlib.sha256(b"\0".join(part.encode() if isinstance(part, str) else part for part in parts)).digest()
    return int.from_bytes(digest[:16])


def _uid(*parts: str | bytes) -> uid.UID:
    """PS3.5 B.2, from a digest instead of chance: the same command gives the same series, and so can finish it."""
    return uid.UID(f"2.25.{_number(*parts)}")


@lru_cache(64)
def _digest(path: str, changed: tuple[int, int]) -> bytes:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _digest_now(path: str) -> bytes:
    status = Path(path).stat()
    return _digest(path, (status.st_ctime_ns, status.st_size))


def instance_uid(source: str, derivation: Derivation, neighbours: Iterable[str] = ()) -> uid.UID:
    """From every byte of the source, so that it differs if the source has changed or its own UID is not unique.

    Its last bits come from the other files that the result draws on.
    """
    others = []
    for path in neighbours:
        with suppress(OSError):  # it is reported in its own turn
            others.append(_digest_now(path))
    own = _number(_digest_now(source), derivation.description)
    return uid.UID(f"2.25.{own ^ _number(*others) % 2**NEIGHBOUR_BITS}")


def of_one_source(first: str, second: str) -> bool:
    """Whether two `instance_uid`s differ in their neighbours at most."""
    one, other = (int(text.rpartition(".")[2]) for text in (first, second))
    return one ^ other < 2**NEIGHBOUR_BITS


def _checksum(pixels: bytes) -> str:
    return f"Pixel data with SHA-256 {hashlib.sha256(pixels).hexdigest()}"


def uid_of_result(target: Path) -> str | None:
    """None unless ldct wrote this file, and it is whole."""
    with suppress(NotUsable), reading(str(target)):
        found = dcmread(target)
        if found.ContributingEquipmentSequence[-1].ContributionDescription == _checksum(found.PixelData):
            return str(found.SOPInstanceUID)
    return None


def stored_range(dataset: Dataset) -> tuple[int, int]:
    bits = dataset.BitsStored
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if dataset.PixelRepresentation else (0, (1 << bits) - 1)


def _item(**values: Any) -> Dataset:
    item = Dataset()
    for keyword, value in values.items():
        setattr(item, keyword, value)
    return item


def _code(value: str, meaning: str, scheme: str = "DCM") -> list[Dataset]:
    return [_item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)]


def _fitted(text: str, most_bytes: int, dataset: Dataset) -> str:
    """The standard counts characters, but checkers and archives count bytes."""
    encodings, text = convert_encodings(dataset.get("SpecificCharacterSet")), text[:most_bytes]
    while len(encode_string(text, encodings)) > most_bytes:
        text = text[:-1]
    return text.strip()


def _refer_to_source(dataset: Dataset, derivation: Derivation) -> None:
    """Earlier derivations stay on record beside this one."""
    source = {"ReferencedSOPClassUID": dataset.SOPClassUID, "ReferencedSOPInstanceUID": dataset.SOPInstanceUID}
    purpose = _code("121322", "Source image for image processing operation")

    def image(**frame: int) -> list[Dataset]:
        return [_item(**source, **frame, PurposeOfReferenceCodeSequence=purpose, SpatialLocationsPreserved="YES")]

    descriptions = filter(None, (derivation.description, dataset.get("DerivationDescription")))
    dataset.DerivationDescription = _fitted("; ".join(descriptions), ST_BYTES, dataset)
    flavour, codes = image_type(dataset)[2:] or ["AXIAL"], _code(*derivation.code)
    if "PerFrameFunctionalGroupsSequence" not in dataset:
        dataset.ImageType, dataset.SourceImageSequence = ["DERIVED", "SECONDARY", *flavour], image()
        dataset.RescaleType = dataset.get("RescaleType") or "HU"  # only an original image may leave it unsaid
        dataset.DerivationCodeSequence = [*dataset.get("DerivationCodeSequence", ()), *codes]
        return
    # PS3.3 C.8.16.1: an enhanced image is always PRIMARY, and gives its sources frame by frame, with a code.
    dataset.ImageType, shared = ["DERIVED", "PRIMARY", *flavour], dataset.get("SharedFunctionalGroupsSequence", [])
    for groups in (*shared, *dataset.PerFrameFunctionalGroupsSequence):
        for frame_type in groups.get("CTImageFrameTypeSequence", []):
            frame_type.FrameType = ["DERIVED", *frame_type.FrameType[1:]]
    earlier = [item for groups in shared for item in groups.get("DerivationImageSequence", ())]
    for groups in shared:  # a functional group may not be both shared and per frame
        groups.pop("DerivationImageSequence", None)
    for number, groups in enumerate(dataset.PerFrameFunctionalGroupsSequence, 1):
        own = _item(
            DerivationDescription=derivation.description, SourceImageSequence=image(ReferencedFrameNumber=number)
        )
        own.DerivationCodeSequence = codes
        groups.DerivationImageSequence = [own, *groups.get("DerivationImageSequence", ()), *earlier]
    series = _item(SeriesInstanceUID=dataset.SeriesInstanceUID, ReferencedSOPSequence=[_item(**source)])
    study = _item(StudyInstanceUID=dataset.StudyInstanceUID, ReferencedSeriesSequence=[series])
    dataset.SourceImageEvidenceSequence = [study, *dataset.get("SourceImageEvidenceSequence", ())]


def _name_us(dataset: Dataset, pixels: bytes) -> None:
    us = _item(Manufacturer="ldct", ManufacturerModelName="ldct", SoftwareVersions=__version__)
    us.PurposeOfReferenceCodeSequence = _code("109102", "Processing Equipment")
    us.ContributionDescription = _checksum(pixels)
    dataset.ContributingEquipmentSequence = [*dataset.get("ContributingEquipmentSequence", ()), us]


def _to_little_endian(dataset: Dataset) -> Dataset:
    """A copy that remembers no encoding. pydicom swaps numbers as it writes, but not runs of words."""
    for element in dataset.iterall():
        if element.VR in WORD_BYTES and element.value and element.keyword != "PixelData":
            element.value = np.frombuffer(element.value, f"u{WORD_BYTES[element.VR]}").byteswap().tobytes()
    copy = Dataset()
    for element in dataset:
        copy.add(element)
    return copy


def write_derived(dataset: Dataset, stored: Array, derivation: Derivation, instance: uid.UID, file: BinaryIO) -> None:
    """Write `dataset`, which this changes, with the new stored values, uncompressed."""
    syntax = dataset.file_meta.TransferSyntaxUID
    pixels = stored.astype(stored.dtype.newbyteorder("<"), copy=False).tobytes()
    dataset.setdefault("SOPClassUID", dataset.file_meta.get("MediaStorageSOPClassUID"))
    _refer_to_source(dataset, derivation)
    dataset.SOPInstanceUID = instance
    dataset.SeriesInstanceUID = _uid(str(dataset.get("SeriesInstanceUID")), derivation.description)
    dataset.add_new("SeriesNumber", "IS", ((series_number(dataset) or 0) + derivation.series_offset) % 2**31)
    description = f"{derivation.label} {dataset.get('SeriesDescription') or ''}"
    dataset.SeriesDescription = _fitted(description, LO_BYTES, dataset)
    _name_us(dataset, pixels)
    for keyword in STALE.split():
        dataset.pop(keyword, None)
    for keyword, extreme in (("SmallestImagePixelValue", stored.min), ("LargestImagePixelValue", stored.max)):
        if dataset.pop(keyword, None) is not None and stored.itemsize == 2:
            dataset.add_new(keyword, "SS" if dataset.PixelRepresentation else "US", int(extreme()))
    del dataset.PixelData
    dataset = dataset if syntax.is_little_endian else _to_little_endian(dataset)
    dataset.add_new("PixelData", "OW", pixels)
    dataset.preamble = bytes(128)
    dataset.file_meta = FileMetaDataset()
    # An implicit source stays implicit: the types of its private elements are unknown.
    dataset.file_meta.TransferSyntaxUID = syntax if syntax.is_implicit_VR else uid.ExplicitVRLittleEndian
    dataset.file_meta.ImplementationClassUID = _uid("ldct")
    dataset.file_meta.ImplementationVersionName = f"LDCT_{__version__}"
    dcmwrite(file, dataset, enforce_file_format=True)
