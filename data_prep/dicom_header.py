"""The attributes of one frame of a DICOM file, and whether its values are HU."""

import math
from collections.abc import Iterator
from typing import Any

from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.multival import MultiValue

from data_prep.series import Skip, Verdict

_FUNCTIONAL_GROUP = {
    "PixelSpacing": "PixelMeasuresSequence",
    "SliceThickness": "PixelMeasuresSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "ImagePositionPatient": "PlanePositionSequence",
    "RescaleIntercept": "PixelValueTransformationSequence",
    "RescaleSlope": "PixelValueTransformationSequence",
    "RescaleType": "PixelValueTransformationSequence",
    "ConvolutionKernel": "CTReconstructionSequence",
    "FrameType": "CTImageFrameTypeSequence",
    "NominalPercentageOfCardiacPhase": "CardiacSynchronizationSequence",
    "TemporalPositionIndex": "FrameContentSequence",
    "StackID": "FrameContentSequence",
}
# Where Legacy Converted CT keeps what has no functional group in it, such as the kernel.
_UNASSIGNED = ("UnassignedPerFrameConvertedAttributesSequence", "UnassignedSharedConvertedAttributesSequence")
HU_NAMES, UNSPECIFIED, HU_CODE = ("HU", "HOUNSFIELD UNIT", "HOUNSFIELD UNITS"), "US", "[hnsf'U]"
# Image types of multi-energy CT (PS3.3 C.8.2.1.1.1) that are never HU, and those that are only if they say so.
NEVER_HU = {"EFF_ATOMIC_NUM", "ELECTRON_DENSITY", "MAT_FRACTIONAL", "MAT_VALUE_BASED"}
MAYBE_HU = {"MAT_SPECIFIC", "MAT_MODIFIED"}


def _groups(dataset: Dataset, number: int) -> Iterator[Dataset]:
    if "PerFrameFunctionalGroupsSequence" in dataset:
        yield dataset.PerFrameFunctionalGroupsSequence[number]
        yield from dataset.get("SharedFunctionalGroupsSequence", [])


def _elements(dataset: Dataset, number: int, keyword: str) -> Iterator[tuple[Dataset, Any]]:
    """Each place where one frame has the attribute, the most particular first, with the element as it was read."""
    sequences = _FUNCTIONAL_GROUP[keyword], *_UNASSIGNED
    items = (item for groups in _groups(dataset, number) for name in sequences for item in groups.get(name, []))
    for item in (*items, dataset):
        if keyword in item and (element := item.get_item(keyword, keep_deferred=True)).value not in (None, b"", ""):
            yield item, element


def _several(value: Any) -> list[Any]:
    return list(value) if isinstance(value, MultiValue | list) else [] if value in (None, "") else [value]


def frame_texts(dataset: Dataset, number: int, keyword: str) -> list[str]:
    holder, _ = next(_elements(dataset, number, keyword), (dataset, None))
    return list(map(str, _several(holder.get(keyword))))


def decimals(value: Any, keyword: str) -> tuple[float, ...]:
    """Of a decimal string, raw or not. Some writers use their locale's comma for the point."""
    parts = value.replace(b",", b".").strip(b"\0 ").split(b"\\") if isinstance(value, bytes) else _several(value)
    try:
        numbers = tuple(float(part) for part in parts if part not in (b"", "", None))
    except ValueError:
        raise Skip(Verdict.DAMAGED, f"its {keyword} is not a number") from None
    if not all(map(math.isfinite, numbers)):
        raise Skip(Verdict.DAMAGED, f"its {keyword} is not finite")
    return numbers


def frame_numbers(dataset: Dataset, number: int, keyword: str) -> tuple[float, ...]:
    return next((decimals(element.value, keyword) for _, element in _elements(dataset, number, keyword)), ())


def image_type(dataset: Dataset) -> list[str]:
    return [str(value).upper() for value in _several(dataset.get("ImageType"))]


def _other_unit(dataset: Dataset, number: int) -> str:
    """What says that the frame's values are not HU, if anything does."""
    mappings = (one.get("RealWorldValueMappingSequence", []) for one in (*_groups(dataset, number), dataset))
    units = [
        code.get("CodeValue")
        for own in mappings
        for item in own
        for code in item.get("MeasurementUnitsCodeSequence", [])
    ]
    tables = [str(table.get("ModalityLUTType") or "") for table in dataset.get("ModalityLUTSequence") or ()]
    stated = "".join(tables or frame_texts(dataset, number, "RescaleType")).upper()
    kinds = {*image_type(dataset), *frame_texts(dataset, number, "FrameType")}
    # Classic CT is HU unless it says otherwise, and ITK writes US, "unspecified", on all that it exports.
    classic = dataset.get("SOPClassUID") != uid.EnhancedCTImageStorage
    if stated and stated not in HU_NAMES and not (stated == UNSPECIFIED and classic):
        return f"{'ModalityLUTType' if tables else 'RescaleType'} is {stated!r}"
    if maps := kinds & (NEVER_HU if stated in HU_NAMES else NEVER_HU | MAYBE_HU):
        return f"ImageType has {min(maps)}"
    return f"its Real World Value Mapping gives {str(units[0])!r}" if units and HU_CODE not in units else ""


def check_unit(dataset: Dataset, number: int) -> None:
    if evidence := _other_unit(dataset, number):
        raise Skip(Verdict.REFUSED, f"its values are not HU ({evidence})")
    if not dataset.get("ModalityLUTSequence"):
        rescale(dataset, number)


def rescale(dataset: Dataset, number: int) -> tuple[float, float]:
    """The slope and intercept that turn one frame's stored values into HU."""
    slope, intercept = (frame_numbers(dataset, number, f"Rescale{part}") for part in ("Slope", "Intercept"))
    if len(slope) != 1 or len(intercept) != 1 or not slope[0]:
        raise Skip(Verdict.DAMAGED, "its RescaleSlope or RescaleIntercept is missing or unusable, so HU are unknown")
    return slope[0], intercept[0]
