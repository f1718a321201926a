"""What `ldct denoise` did to each series, in a line and in a picture. Both are read back from the files."""

import textwrap
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from data_prep.choice import describe
from data_prep.inventory import read_frame
from data_prep.rewrite import Outcome
from data_prep.series import Series
from ldct_core.atomic import Occupied
from ldct_core.errors import InputError
from ldct_core.hu import BODY_HU, Array, tame
from ldct_core.metrics import LUNG_WINDOW_HU, WINDOW_HU
from ldct_core.noise import measure_noise, noise_left, noise_level
from ldct_core.parallel import threaded_map
from ldct_core.paths import check_outside
from ldct_core.quality.tissue import tissue_masks, tissue_shifts
from ldct_core.slices import spread

MEASURED_SLICES, PICTURED_SERIES = 5, 6
WINDOWS_HU = {"lung": LUNG_WINDOW_HU, "brain": (0.0, 80.0), "soft tissue": WINDOW_HU}
LUNG_SHARE, ENCLOSED_SHARE = 0.1, 0.3  # of the body's area
SKULL_HU = 300.0
DIFFERENCE_NOISES = 3


def _name(series: Series) -> str:
    return f"{series.traits.patient} {describe(series)}"


def _before_and_after(series: Series, outcome: Outcome, most: int) -> list[tuple[Array, Array]]:
    frames = [frame for frame in series.frames if frame.path not in outcome.failures]
    sampled, kind = [frames[number] for number in spread(len(frames), most)], series.traits.kind
    results = [replace(frame, path=str(outcome.targets[frame.path])) for frame in sampled]
    return list(zip(*([tame(read_frame(kind, frame)) for frame in side] for side in (sampled, results))))


def _measures(pair: tuple[Array, Array]) -> tuple[float, float, dict[str, float]]:
    before, after = pair
    noise = measure_noise(before)
    return noise.level_hu, noise.level_hu * noise_left(before, after, noise.grain), tissue_shifts(after, before)


def line(series: Series, outcome: Outcome, left_alone: str, given_noise_hu: float | None) -> str:
    """Medians of the noise, and the mean shift of the tissue that moved most, over a few slices."""
    name, pairs = _name(series), _before_and_after(series, outcome, MEASURED_SLICES)
    if not pairs:
        return f"{name}: NOT done."
    before, after, shifts = zip(*threaded_map(_measures, pairs))
    if left_alone:
        return f"{name}: left alone, as {left_alone}; noise {np.median(before):.1f} HU."
    by_tissue = defaultdict(list)
    for tissue, shift in (item for own in shifts for item in own.items()):
        by_tissue[tissue].append(shift)
    most = max(by_tissue, key=lambda tissue: abs(np.mean(by_tissue[tissue])), default=None)
    moved = f"largest tissue shift {np.mean(by_tissue[most]):+z.1f} HU ({most})" if most else "no tissue to measure"
    given = f" (denoised as {given_noise_hu:g})" if given_noise_hu else ""
    same = sum(np.array_equal(*pair) for pair in pairs)
    partly = f"; {same} of the {len(pairs)} slices measured were left alone, as too quiet or too busy" if same else ""
    return f"{name}: noise {np.median(before):.1f}{given} -> {np.median(after):.1f} HU, {moved}{partly}."


def window_for(hu: Array) -> str:
    """From the pixels, as headers often name no body part or the wrong one. A brain is tissue enclosed by bone."""
    smooth = ndimage.gaussian_filter(hu, 1.0)
    body, bone = np.sum(smooth > BODY_HU), smooth > SKULL_HU
    if np.sum(tissue_masks(hu).get("lung", 0)) > LUNG_SHARE * body:
        return "lung"
    enclosed = ndimage.binary_fill_holes(ndimage.binary_dilation(bone, iterations=3)) & (np.abs(smooth - 30) < 40)
    return "brain" if enclosed.sum() > ENCLOSED_SHARE * body else "soft tissue"


def check_picture(picture: Path, source: Path, description: str) -> None:
    from PIL import Image, UnidentifiedImageError

    check_outside(picture, source)
    if picture.suffix.lower() != ".png":
        raise InputError(f"{picture}: the picture's name must end in .png")
    if picture.exists():
        try:
            with Image.open(picture) as earlier:
                ours = earlier.info.get("Description") == description
        except UnidentifiedImageError:
            ours = False
        if not ours:
            raise Occupied(picture)


def draw(series: list[Series], outcome: Outcome, picture: Path, description: str) -> None:
    from ldct.report.pictures import Panel, gallery, save

    rows: list[list[Panel]] = []
    for one in (series[number] for number in spread(len(series), PICTURED_SERIES)):
        for before, after in _before_and_after(one, outcome, 1):
            kind, reach = window_for(before), float(np.ceil(DIFFERENCE_NOISES * noise_level(before)))
            name = textwrap.fill(f"Before: {_name(one)}", 34, max_lines=4)
            window = WINDOWS_HU[kind]
            rows.append([
                Panel(name, before, window),
                Panel(f"After\n{kind} window, {window[0]:g} to {window[1]:g} HU", after, window),
                Panel(f"Before - after\n±{reach:g} HU", before - after, (-reach, reach)),
            ])  # fmt: skip
    if rows:
        save(gallery(rows, footer="The middle slice of each series"), picture, description)
