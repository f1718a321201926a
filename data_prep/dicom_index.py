"""What one DICOM file holds, from its header alone."""

import os
from dataclasses import replace
from typing import Any, BinaryIO

from pydicom import dcmread, uid
from pydicom.datadict import tag_for_keyword
from pydicom.dataset import Dataset
from pydicom.filereader import read_partial
from pydicom.pixels import get_decoder
from pydicom.sequence import Sequence

from data_prep import labels
from data_prep.dicom_header import check_unit, decimals, frame_numbers, frame_texts, image_type
from data_prep.series import SIMULATED_MARK, Found, Frame, Skip, Traits, Verdict, is_denoised
from ldct_core.hu import MAX_SIDE, MAX_SLICES

CT_CLASSES = (uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage)
UNDEFINED_LENGTH = 0xFFFFFFFF
PIXEL_DATA = 0x7FE00010

_SHARED = """SOPClassUID ImageType Modality SeriesDescription DerivationDescription PatientName PatientID
    PatientBirthDate BodyPartExamined SliceThickness ConvolutionKernel SeriesInstanceUID SeriesNumber
    ImageOrientationPatient SamplesPerPixel NumberOfFrames Rows Columns PixelSpacing BitsAllocated BitsStored
    RescaleIntercept RescaleSlope RescaleType ModalityLUTSequence RealWorldValueMappingSequence"""
_PHASE = "NominalPercentageOfCardiacPhase TemporalPositionIdentifier AcquisitionNumber"
_OWN = f"SOPInstanceUID InstanceNumber ImagePositionPatient {_PHASE}"
SHARED_TAGS, OWN_TAGS = ([tag_for_keyword(word) for word in text.split()] for text in (_SHARED, _OWN))


def looks_like_dicom(head: bytes) -> bool:
    """The marker after the preamble, or, without one, an element of the first two groups."""
    return head[128:132] == b"DICM" or (len(head) > 8 and head[:2] in (b"\x02\x00", b"\x08\x00", b"\x00\x08"))


def _check_kind(dataset: Dataset, storage: uid.UID, has_pixels: bool) -> None:
    if storage not in CT_CLASSES:
        if has_pixels and dataset.get("Modality") not in ("CT", "OT", "SC") and "Secondary" not in storage.name:
            raise Skip(Verdict.REFUSED, f"it is not CT (Modality is {str(dataset.get('Modality'))!r})")
        if not has_pixels and any(known.startswith(storage) for known in CT_CLASSES):
            raise Skip(Verdict.DAMAGED, "its header is cut short")
        raise Skip(Verdict.STRAY if storage else Verdict.DAMAGED, storage.name or "it has no SOPClassUID")
    if not has_pixels:
        raise Skip(Verdict.DAMAGED, "it is truncated: there is no pixel data")
    if dataset.get("Modality", "CT") != "CT":
        raise Skip(Verdict.REFUSED, f"it is not CT (Modality is {str(dataset.Modality)!r})")
    purposes = {"LOCALIZER": "a localiser", "DOSE_INFO": "a dose report", "SCREEN SAVE": "a screen capture"}
    for purpose in purposes.keys() & set(image_type(dataset)):
        raise Skip(Verdict.STRAY, purposes[purpose])
    if dataset.get("SamplesPerPixel", 1) != 1 or dataset.BitsAllocated not in (16, 32):
        raise Skip(Verdict.REFUSED, "it is a colour or 8-bit picture, not HU")
    frames = int(dataset.get("NumberOfFrames") or 1)
    if not (0 < dataset.Rows <= MAX_SIDE and 0 < dataset.Columns <= MAX_SIDE and 0 < frames <= MAX_SLICES):
        size = f"{frames} x {dataset.Rows} x {dataset.Columns}"
        raise Skip(Verdict.DAMAGED, f"it claims a size of {size}; the limit is {MAX_SLICES} x {MAX_SIDE} x {MAX_SIDE}")


def _check_syntax(syntax: uid.UID, bits: int | None) -> None:
    try:
        decoders = get_decoder(syntax).available_plugins
    except NotImplementedError:
        decoders = None
    if decoders is None or (syntax.is_compressed and not decoders):
        raise Skip(Verdict.DAMAGED, f"its transfer syntax is not supported: {syntax.name} ({syntax})")
    if syntax == uid.JPEGExtended12Bit and bits != 8 and "pylibjpeg" not in decoders:
        raise Skip(
            Verdict.DAMAGED, "it is 12-bit JPEG, whose decoder is GPL and not included: pip install pylibjpeg-libjpeg"
        )


def series_number(dataset: Dataset) -> int | None:
    """It is only a label, so one that is no number is none."""
    value = dataset.get_item("SeriesNumber", keep_deferred=True).value if "SeriesNumber" in dataset else ""
    text = _text(value) if isinstance(value, bytes) else str(value)
    return int(text) if text.isdecimal() else None


def _traits(dataset: Dataset, number: int) -> Traits:
    check_unit(dataset, number)
    thickness, spacing, orientation = (
        frame_numbers(dataset, number, keyword)
        for keyword in ("SliceThickness", "PixelSpacing", "ImageOrientationPatient")
    )
    if len(orientation) not in (0, 6):
        raise Skip(Verdict.DAMAGED, f"its ImageOrientationPatient has {len(orientation)} values, not 6")
    part = str(dataset.get("BodyPartExamined") or "").upper()
    derivation = str(dataset.get("DerivationDescription") or "")
    traits = Traits(
        "dicom",
        (dataset.Rows, dataset.Columns),
        uid=str(dataset.get("SeriesInstanceUID") or ""),
        description=str(dataset.get("SeriesDescription") or ""),
        number=series_number(dataset),
        kernel="".join(frame_texts(dataset, number, "ConvolutionKernel")[:1]),
        thickness_mm=tuple(round(value, 2) for value in thickness[:1] if value),
        spacing_mm=round(spacing[0], 3) if any(spacing) else None,
        orientation=tuple(round(value, 3) for value in orientation),
        anatomy="chest" if part in ("CHEST", "LUNG", "THORAX") else "abdomen",
        denoised=is_denoised(derivation),
        simulated=SIMULATED_MARK in derivation,
    )
    identity = (str(dataset.get(keyword) or "") for keyword in ("PatientID", "PatientName", "PatientBirthDate"))
    return labels.from_header(traits, *identity)


def _frame(path: str, traits: Traits, corner: tuple[float, ...], **others: Any) -> Frame:
    if len(corner) != 3:
        return Frame(path, **others)
    a, b, c, d, e, f = traits.orientation or (1, 0, 0, 0, 1, 0)
    place = (b * f - c * e) * corner[0] + (c * d - a * f) * corner[1] + (a * e - b * d) * corner[2]
    return Frame(path, place=place, corner_mm=corner, **others)


def _enhanced_frames(path: str) -> Found:
    dataset, found = dcmread(path, force=True, stop_before_pixels=True), []
    for number in range(int(dataset.get("NumberOfFrames") or 1)):
        traits = _traits(dataset, number)
        corner = frame_numbers(dataset, number, "ImagePositionPatient")
        keywords = "NominalPercentageOfCardiacPhase", "TemporalPositionIndex", "StackID"
        phase = tuple("".join(frame_texts(dataset, number, keyword)) for keyword in keywords)
        frame = _frame(path, traits, corner, number=number, uid=str(dataset.SOPInstanceUID), phase=phase)
        found.append((traits, frame if corner else replace(frame, instance=number)))
    return found


class Indexer:
    """Most of a header repeats through a series, so each distinct set of raw values is interpreted only once."""

    def __init__(self) -> None:
        self._known: dict[Any, tuple[Traits | None, int]] = {}

    def __call__(self, path: str, file: BinaryIO) -> Found:
        lengths: list[tuple[int, int]] = []  # of the pixels, and of their element's header

        def at_pixels(tag: int, vr: str | None, length: int) -> bool:
            if int.__eq__(tag, PIXEL_DATA):  # a Tag's own comparison is slow
                lengths.append((length, 12 if vr else 8))
                return True
            return False

        dataset = read_partial(file, at_pixels, force=True, specific_tags=SHARED_TAGS + OWN_TAGS)  # type: ignore[arg-type]
        raw = {int(element.tag): element.value for element in dataset.values()}
        syntax = dataset.file_meta.get("TransferSyntaxUID")
        key: tuple[Any, ...] = (syntax, bool(lengths), *(raw.get(tag) for tag in SHARED_TAGS))  # type: ignore[arg-type]
        key = (object(),) if Sequence in map(type, key) else key  # a parsed sequence cannot be part of a key
        if key not in self._known or not lengths:
            storage = uid.UID(dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID") or "")
            _check_kind(dataset, storage, bool(lengths))
            if syntax:
                _check_syntax(syntax, dataset.get("BitsStored"))
            frames = int(dataset.get("NumberOfFrames") or 1)
            plain = storage == uid.CTImageStorage and frames == 1
            needed = frames * dataset.Rows * dataset.Columns * dataset.BitsAllocated // 8
            self._known[key] = _traits(dataset, 0) if plain else None, needed
        traits, needed = self._known[key]
        length, header = lengths[-1]
        if length != UNDEFINED_LENGTH:
            deflated = syntax == uid.DeflatedExplicitVRLittleEndian
            present = length if deflated else min(length, os.fstat(file.fileno()).st_size - file.tell() - header)
            if present < needed:
                raise Skip(
                    Verdict.DAMAGED, f"it is truncated: {present} bytes of pixel data, where {needed} are needed"
                )
        if traits is None:
            return _enhanced_frames(path)
        name, instance, position, cardiac, *others = (raw.get(tag) or b"" for tag in OWN_TAGS)  # type: ignore[arg-type]
        corner = decimals(position, "ImagePositionPatient")
        phase = (f"{dataset.NominalPercentageOfCardiacPhase:g}%" if cardiac else "", *(_text(v) for v in others))
        number = int(_text(instance)) if _text(instance).isdigit() else 0
        return [(traits, _frame(path, traits, corner, uid=_text(name), instance=number, phase=phase))]


def _text(raw: bytes) -> str:
    return raw.decode("latin-1").strip("\0 ")
