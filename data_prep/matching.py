"""Matching the slices of two series by position along the slice normal, and verifying the match in the pixels."""

import bisect

import numpy as np

from data_prep.alignment import MAX_SHIFT_PIXELS, blur_slice, estimate_shift
from data_prep.privacy import safe_kernel
from data_prep.series import Frame, Series
from ldct_core.hu import Array, tame
from ldct_core.noise import blocks
from ldct_core.scan_field import get_interior_mask

TOLERANCE_MM = 0.1
MIN_CORRELATION = 0.98  # between the block means of a true pair
MIN_BLOCK_COUNT, MIN_CONTRAST_HU = 17, 100.0  # a smaller or more uniform image has too little anatomy to compare


def _get_geometry(series: Series) -> dict[str, object]:
    """Return the attributes that both doses must share, by DICOM keyword."""
    traits = series.traits
    return {
        "Rows x Columns": "x".join(map(str, traits.shape)),
        "PixelSpacing": traits.spacing_mm,
        "ImageOrientationPatient": traits.orientation,
        "ConvolutionKernel": safe_kernel(traits.kernel),
        "SliceThickness": series.thickness,
    }


def list_differences(low: Series, full: Series) -> list[str]:
    """Return each geometry or reconstruction attribute in which the series differ, with both values."""
    low_values, full_values = _get_geometry(low), _get_geometry(full)
    return [
        f"{keyword} ({value or 'none'} at low dose, {full_values[keyword] or 'none'} at full dose)"
        for keyword, value in low_values.items()
        if value != full_values[keyword]
    ]


def describe_positions(low: Series, full: Series) -> str:
    """Return the attribute that gives the slices' positions, with its range in both series."""

    def describe_range(series: Series) -> str:
        positions = [frame.place for frame in series.frames if frame.place is not None]
        return f"{len(positions)} slices from {positions[0]:g} to {positions[-1]:g}" if positions else "missing"

    is_dicom = low.traits.kind == "dicom"
    attribute = "ImagePositionPatient along the slice normal, in mm" if is_dicom else "the slice number"
    return f"{attribute} ({describe_range(low)} at low dose, {describe_range(full)} at full dose)"


def match_frames(low: Series, full: Series) -> list[tuple[Frame, Frame]]:
    """Return the frames that share a position along the slice normal, if geometry and reconstruction are equal.

    The position within the plane is not compared: in Mayo's TCIA series it differs by up to 28 mm between doses whose
    pixels align. `find_misalignment` checks the pixels instead.
    """
    if list_differences(low, full):
        return []
    if len(low.frames) == len(full.frames) == 1 and low.frames[0].place is full.frames[0].place is None:
        return [(low.frames[0], full.frames[0])]
    candidates = [(frame.place, frame) for frame in full.frames if frame.place is not None]
    pairs = []
    for frame in low.frames:
        if frame.place is not None:
            index = bisect.bisect_left(candidates, frame.place - TOLERANCE_MM, key=lambda candidate: candidate[0])
            if index < len(candidates) and candidates[index][0] <= frame.place + TOLERANCE_MM:
                pairs.append((frame, candidates[index][1]))
    return pairs


def find_misalignment(low: Array, full: Array) -> str:
    """Return how two slices fail to show the same anatomy in the same pixels, or "" if they align."""
    low_means, full_means = (blocks(tame(hu)).mean(-1).ravel() for hu in (low, full))
    if low_means.size < MIN_BLOCK_COUNT or full_means.std() < MIN_CONTRAST_HU:
        return ""
    if not np.corrcoef(low_means, full_means)[0, 1] >= MIN_CORRELATION:
        return "show different anatomy, or are shifted in the plane"
    shift = estimate_shift(blur_slice(low), blur_slice(full), get_interior_mask(low, full))
    return f"are shifted in the plane by about {shift:.1f} pixels" if shift > MAX_SHIFT_PIXELS else ""
