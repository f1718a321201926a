"""NIfTI and `.npy` files, as a stack of slices that can be written back in kind."""

import math
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np

from data_prep.nifti import Nifti, open_nifti
from data_prep.series import Found, Frame, Traits, is_denoised, reading
from ldct_core.axes import find_slice_axis
from ldct_core.errors import NotUsable
from ldct_core.hu import Array, check_dimensions, check_finite, check_hu, check_shape

RED_CNN_NAME = re.compile(r"(.+)[_ ](\d+)[_ ](input|target)", re.IGNORECASE)
RED_CNN_RESCALE = (4096.0, -1024.0)
AXIS_OPTION = "--slice-axis"
_opening = threading.Lock()


@dataclass(frozen=True)
class Volume:
    stored: Array  # as the file has it
    axes: tuple[int, ...]  # that order `stored` as (..., rows, columns)
    rescale: tuple[float, float]
    save: Callable[[Array, BinaryIO, str], None]  # with a few words on what was done, if the format has room

    def frame(self, stored: Array, number: int) -> Array:
        """A view of one slice of `stored`, or of a copy of it."""
        ordered = stored.transpose(self.axes)
        return ordered[np.unravel_index(number, ordered.shape[:-2])]

    def hu(self, number: int) -> Array:
        return (self.frame(self.stored, number) * np.float64(self.rescale[0]) + self.rescale[1]).astype(np.float32, "C")

    def __len__(self) -> int:
        return math.prod(self.stored.shape[axis] for axis in self.axes[:-2])


def kind_of(name: str, head: bytes) -> Literal["nifti", "npy"] | None:
    if head.startswith(b"\x93NUMPY") or name.lower().endswith(".npy"):
        return "npy"
    return "nifti" if name.lower().endswith((".nii", ".nii.gz")) or head[344:348] == b"n+1\0" else None


def stem_of(path: str) -> str:
    return re.sub(r"(?i)\.(npy|nii|nii\.gz)$", "", Path(path).name)


def _check_type(dtype: np.dtype[Any], path: str) -> None:
    if dtype.kind not in "iuf":
        raise NotUsable(path, f"holds {dtype} values, not HU")


def _open_npy(path: str, slice_axis: int | None) -> Volume:
    stored = np.lib.format.open_memmap(path, "r")
    _check_type(stored.dtype, path)
    check_dimensions(stored.shape, path)
    # RED-CNN's scripts save [0, 1] under these names; others save HU under the same names.
    scaled = RED_CNN_NAME.fullmatch(stem_of(path)) and stored.dtype.kind == "f" and np.abs(stored).max() <= 2
    rescale, axes = RED_CNN_RESCALE if scaled else (1.0, 0.0), (0, 1)
    if stored.ndim == 3:
        across = find_slice_axis(stored, path, slice_axis, AXIS_OPTION, rescale)
        axes = (across, *sorted({0, 1, 2} - {across}))  # type: ignore[assignment]
    check_shape(stored.transpose(axes).shape, path)
    return Volume(stored, axes, rescale, lambda values, file, _: np.save(file, values))


def _nifti_axes(nifti: Nifti, path: str, slice_axis: int | None, values: Callable[[], Array]) -> tuple[int, ...]:
    """The values are read only if neither the user nor the header says where the slices lie."""
    _check_type(nifti.image.get_data_dtype(), path)
    if len(nifti.image.shape) < 3:
        return 1, 0
    stated = nifti.stated_slice_axis()
    across = stated if slice_axis is None else slice_axis % 3
    if across is None:
        first = values().reshape((*nifti.image.shape[:3], -1), order="F")[..., 0]
        across = find_slice_axis(first, path, None, AXIS_OPTION, nifti.rescale, usual=2)
    # Slices first, under a header that says nothing, is an array that was saved as it was.
    return nifti.axes(across, in_array_order=stated is None and across == 0)


def _open_nifti(path: str, slice_axis: int | None) -> Volume:
    with open_nifti(path) as nifti:
        stored = nifti.values()
    return Volume(stored, _nifti_axes(nifti, path, slice_axis, lambda: stored), nifti.rescale, nifti.save)


@lru_cache(2)
def _opened(path: str, kind: str, slice_axis: int | None, changed: tuple[int, int]) -> Volume:
    volume = (_open_npy if kind == "npy" else _open_nifti)(path, slice_axis)
    check_hu(np.stack([volume.hu(number) for number in {0, len(volume) // 2, len(volume) - 1}]), path)
    return volume


def open_volume(path: str, kind: str, slice_axis: int | None) -> Volume:
    with reading(path), _opening:
        status = Path(path).stat()
        return _opened(path, kind, slice_axis, (status.st_mtime_ns, status.st_size))


def read_hu(kind: str, frame: Frame) -> Array:
    hu = open_volume(frame.path, kind, frame.slice_axis).hu(frame.number)
    check_finite(hu, frame.path)
    return hu


def _index_npy(path: str, slice_axis: int | None) -> Found:
    """A `.npy` has no geometry, so its slices are placed by their number."""
    volume = open_volume(path, "npy", slice_axis)
    traits = Traits("npy", volume.frame(volume.stored, 0).shape)
    if volume.stored.ndim == 3:
        return [(traits, Frame(path, number, number, slice_axis=volume.axes[0])) for number in range(len(volume))]
    numbered = re.search(r"(?<![\d])(?<!\b[LlCc])(\d+)\D*$", stem_of(path))
    return [(traits, Frame(path, 0, int(numbered[1]) if numbered else None))]


def _index_nifti(path: str, slice_axis: int | None) -> Found:
    with open_nifti(path) as nifti:
        axes = _nifti_axes(nifti, path, slice_axis, nifti.values)
    *outer, rows, columns = (nifti.image.shape[axis] for axis in axes)
    check_shape((math.prod(outer), rows, columns), path)
    affine, across = nifti.affine_mm, axes[-3] if outer else 2
    traits = Traits(
        "nifti",
        (rows, columns),
        spacing_mm=round(float(nifti.spacing_mm[axes[-1]]), 3),
        orientation=tuple(np.round(affine[:, [axes[-1], axes[-2]]].T.ravel(), 3).tolist()),
        denoised=is_denoised(nifti.description),
    )
    along, found = int(np.argmax(np.abs(affine[:, across]))), []
    for number in range(math.prod(outer)):
        phase, position = divmod(number, outer[-1] if outer else 1)
        corner = tuple((affine[:, 3] + position * affine[:, across]).tolist())
        found.append((traits, Frame(path, number, corner[along], corner, phase=(str(phase + 1),), slice_axis=across)))
    return found


def index_volume(path: str, kind: Literal["nifti", "npy"], slice_axis: int | None) -> Found:
    return (_index_npy if kind == "npy" else _index_nifti)(path, slice_axis)
