"""A NIfTI file's header, geometry and values."""

import gzip
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ldct_core.errors import Unreadable
from ldct_core.hu import Array

MAX_BYTES = 8 << 30
DEFLATE_LIMIT = 1100  # no gzip stream unpacks to more than about 1,032 times its size
MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # by the low bits of xyzt_units: metres, microns. Unknown is taken for mm
DESCRIPTION_BYTES = 79


@dataclass(frozen=True)
class Nifti:
    image: Any  # nibabel's, with its values unread
    file: BinaryIO

    @property
    def affine_mm(self) -> Array:
        return self.image.affine[:3] * self._unit_mm

    @property
    def spacing_mm(self) -> Array:
        return np.array(self.image.header.get_zooms()[:3], float) * self._unit_mm

    @property
    def _unit_mm(self) -> float:
        return MM_PER_UNIT.get(int(self.image.header["xyzt_units"]) & 7, 1.0)

    @property
    def description(self) -> str:
        return self.image.header["descrip"].item().decode("latin-1")

    @property
    def rescale(self) -> tuple[float, float]:
        return float(self.image.dataobj.slope), float(self.image.dataobj.inter)

    def stated_slice_axis(self) -> int | None:
        """The axis whose spacing is the odd one out, else the head-foot axis. A default header states nothing."""
        spacing, header, affine = self.spacing_mm, self.image.header, self.affine_mm
        odd = [axis for axis in range(3) if math.isclose(spacing[axis - 1], spacing[axis - 2], rel_tol=1e-3)]
        if self.image.shape[2] == 1 or len(odd) == 1:
            return 2 if self.image.shape[2] == 1 else odd[0]
        if spacing.max() > 1.5 * np.median(spacing):
            return int(spacing.argmax())
        placed = (header["sform_code"] or header["qform_code"]) and affine[~np.eye(3, 4, dtype=bool)].any()
        return int(np.nanargmax(self._pointing())) if placed else None

    def _pointing(self) -> Array:
        """For each axis, the patient's that it runs along: 0 is left-right, 1 front-back and 2 head-foot."""
        import nibabel

        return nibabel.io_orientation(self.image.affine)[:, 0]

    def axes(self, across: int, in_array_order: bool) -> tuple[int, ...]:
        """The order (..., slices, rows, columns), with rows from front to back."""
        pointing = self._pointing()
        in_plane = sorted({0, 1, 2} - {across}, key=lambda axis: axis if in_array_order else -pointing[axis])
        return *range(len(self.image.shape) - 1, 2, -1), across, *in_plane

    def values(self) -> Array:
        """As stored. nibabel stops at the last of them, and gzip compares its checksum only at the end of the file."""
        stored = self.image.dataobj.get_unscaled()
        while isinstance(self.file, gzip.GzipFile) and self.file.read(1 << 20):
            pass
        return stored

    def save(self, values: Array, file: BinaryIO, mark: str) -> None:
        """With this header, and `mark` at the start of its description."""
        result = type(self.image)(values, None, self.image.header)
        result.header.set_slope_inter(*self.rescale)
        result.header["descrip"] = "; ".join(filter(None, (mark, self.description))).encode("latin-1")[
            :DESCRIPTION_BYTES
        ]
        if not isinstance(self.file, gzip.GzipFile):
            result.to_stream(file)
            return
        with gzip.GzipFile("", "wb", 1, file, mtime=0) as stream:
            result.to_stream(stream)


@contextmanager
def open_nifti(path: str) -> Iterator[Nifti]:
    import nibabel

    with Path(path).open("rb") as plain:
        packed = plain.peek(2)[:2] == b"\x1f\x8b"
        file: Any = gzip.GzipFile(fileobj=plain) if packed else plain
        kind = nibabel.Nifti2Image if nibabel.Nifti2Header.may_contain_header(file.read(540)) else nibabel.Nifti1Image
        file.seek(0)
        image = kind.from_file_map(kind.make_file_map({"image": file if packed else path}))
        size = math.prod(image.shape) * image.get_data_dtype().itemsize
        if size > min(MAX_BYTES, Path(path).stat().st_size * (DEFLATE_LIMIT if packed else 1)):
            raise Unreadable(
                path, f"claims shape {image.shape}: it is truncated, or over the limit of {MAX_BYTES >> 30} GiB"
            )
        yield Nifti(image, file)
