"""A DICOM file's pixels, as stored and in HU."""

import threading
from functools import lru_cache
from pathlib import Path

import numpy as np
from pydicom import dcmread, uid
from pydicom.dataelem import RawDataElement
from pydicom.dataset import Dataset
from pydicom.pixels import apply_modality_lut, pixel_array

from data_prep.dicom_header import image_type, rescale
from data_prep.series import Skip, Verdict, reading
from ldct_core.hu import AIR_HU, BODY_HU, FLOOR_HU, LOWEST_HU, PADDING_HU, Array

LARGE_FILE_BYTES = 4 << 20
FEWEST_ZEROED_ROWS = 4
# With their method, from PS3.3 C.7.6.1.1.5.1.
LOSSY = dict.fromkeys((uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit), "ISO_10918_1")
MAYBE_LOSSY = {uid.JPEGLSNearLossless: "ISO_14495_1", uid.JPEG2000: "ISO_15444_1", uid.HTJ2K: "ISO_15444_15"}
_opening = threading.Lock()


def _state_true_syntax(dataset: Dataset) -> None:
    """pydicom reads the elements as they are, whatever the file declares, but decodes and writes by the declaration."""
    pixels, declared = dataset.get_item("PixelData"), dataset.file_meta.get("TransferSyntaxUID")
    if not isinstance(pixels, RawDataElement) or (
        declared and (declared.is_compressed or declared.is_implicit_VR == pixels.is_implicit_VR)
    ):
        return
    explicit = uid.ExplicitVRLittleEndian if pixels.is_little_endian else uid.ExplicitVRBigEndian
    dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if pixels.is_implicit_VR else explicit
    dataset.set_original_encoding(pixels.is_implicit_VR, pixels.is_little_endian, dataset.original_character_set)


def _note_loss(dataset: Dataset) -> None:
    """In the header, where it outlasts the transfer syntax."""
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in LOSSY or (syntax in MAYBE_LOSSY and dataset.get("LossyImageCompression") != "00"):
        dataset.LossyImageCompression = "01"
        dataset.setdefault("LossyImageCompressionMethod", (LOSSY | MAYBE_LOSSY)[syntax])


def _apply_table(dataset: Dataset) -> None:
    """Replace a Modality LUT by its result. Its entries are unsigned, so HU under 0 can only be there as their bits."""
    entries = dataset.ModalityLUTSequence[0]["LUTData"]
    if not isinstance(entries.value, bytes):
        entries.VR, entries.value = "US", [value % 2**16 for value in entries.value]
    stored = pixel_array(dataset)
    hu = apply_modality_lut(stored.astype(np.int32), dataset).astype(np.int16)
    if hu.min() >= 0:
        raise Skip(Verdict.REFUSED, "its Modality LUT gives no value under 0, so its values are not HU")
    hu[declared_padding(dataset, stored)] = PADDING_HU
    for keyword in ("ModalityLUTSequence", "PixelPaddingValue", "PixelPaddingRangeLimit"):
        dataset.pop(keyword, None)
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax.is_compressed:
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.add_new("PixelData", "OW", hu.astype("<i2" if syntax.is_little_endian else ">i2").tobytes())
    dataset.BitsAllocated, dataset.BitsStored, dataset.HighBit, dataset.PixelRepresentation = 16, 16, 15, 1
    dataset.RescaleSlope, dataset.RescaleIntercept = 1, 0


def open_dicom(path: str) -> Dataset:
    dataset = dcmread(path, force=True)
    if "PixelData" not in dataset or not dataset.get_item("PixelData").value:
        raise Skip(Verdict.DAMAGED, "it is truncated: its pixel data ends early")
    _state_true_syntax(dataset)
    _note_loss(dataset)
    if dataset.get("ModalityLUTSequence"):
        _apply_table(dataset)
    return dataset


def _breaks_off(stored: Array, is_tissue: Array) -> bool:
    """Whether a slice turns to zeros in the middle of a row, right under tissue, as no mask or padding does."""
    last = int(np.flatnonzero(stored.any(1))[-1])
    if last == 0 or len(stored) - last <= FEWEST_ZEROED_ROWS:
        return False
    own, above = np.flatnonzero(stored[last]), np.flatnonzero(stored[last - 1])
    if not above.size or is_tissue[last - 1][above].sum() < 0.1 * stored.shape[1]:
        return False
    return bool(abs(own[0] - above[0]) <= 2 and above[-1] - own[-1] > 8)


def stored_values(dataset: Dataset, number: int) -> Array:
    """An interrupted copy can leave a file of the right length that ends in zeros, and DICOM has no checksum."""
    stored = pixel_array(dataset, index=number)
    if not stored[-FEWEST_ZEROED_ROWS:].any():
        slope, intercept = rescale(dataset, number)
        if (
            _breaks_off(stored, stored * slope + intercept > BODY_HU)
            if stored.any()
            else "ORIGINAL" in image_type(dataset)
        ):
            raise Skip(Verdict.DAMAGED, "it is damaged: its pixel data ends in zeros")
    return stored.astype(stored.dtype.newbyteorder("="), copy=False)


def declared_padding(dataset: Dataset, stored: Array) -> Array:
    """PS3.3 C.7.5.1.1.2: one value, or the range from it to a limit."""
    value = dataset.get("PixelPaddingValue")
    if not isinstance(value, int):
        return np.zeros(stored.shape, bool)
    limit = dataset.get("PixelPaddingRangeLimit")
    # Writers often give these the wrong one of US and SS; the bits are what counts.
    ends = np.array([value, limit if isinstance(limit, int) else value]).astype(stored.dtype)
    return (stored >= ends.min()) & (stored <= ends.max())


def to_hu(dataset: Dataset, number: int, stored: Array) -> Array:
    """Declared padding becomes -3024, unless it is one value that real air has too, as where air is clipped."""
    slope, intercept = rescale(dataset, number)
    hu = (stored * slope + intercept).astype(np.float32)
    padding = declared_padding(dataset, stored)
    if padding.any() and (np.ptp(values := hu[padding]) or not FLOOR_HU <= values[0] <= AIR_HU):
        hu[padding & (hu > LOWEST_HU)] = PADDING_HU
    return hu


@lru_cache(2)
def _large(path: str, changed: int) -> Dataset:
    """A multi-frame file is parsed once for all its frames."""
    return open_dicom(path)


def read_values(path: str, number: int) -> tuple[Array, Array]:
    """One frame as stored, and in HU."""
    with reading(path):
        status = Path(path).stat()
        if status.st_size < LARGE_FILE_BYTES:
            dataset = open_dicom(path)
        else:
            with _opening:
                dataset = _large(path, status.st_mtime_ns)
        stored = stored_values(dataset, number)
        return stored, to_hu(dataset, number, stored)


def read_hu(path: str, number: int) -> Array:
    return read_values(path, number)[1]
