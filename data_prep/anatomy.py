"""Noise-free chest and abdomen slices, different for every patient and position."""

import numpy as np
from scipy import ndimage

from ldct_core.hu import AIR_HU, Array

FIELD_MM = 384.0
FAT_HU, MUSCLE_HU, LUNG_HU = -100.0, 50.0, -850.0


class _Canvas:
    """Ellipses in mm on a gently warped grid, so that no outline is exactly one. Positive `down` is the back."""

    def __init__(self, side: int, random: np.random.Generator) -> None:
        self.random, self.side, self.pixel_mm = random, side, FIELD_MM / side
        grid = (np.indices((side, side), np.float32) - (side - 1) / 2) * np.float32(self.pixel_mm)
        self.down, self.across = (axis + 4 * self.texture(45) for axis in grid)
        self.hu = np.full((side, side), AIR_HU, np.float32)

    def texture(self, grain_mm: float) -> Array:
        from PIL import Image

        cells = self.random.standard_normal((int(FIELD_MM / grain_mm) + 2,) * 2).astype(np.float32)
        return np.asarray(Image.fromarray(cells).resize((self.side, self.side), Image.Resampling.BICUBIC))

    def inside(self, across: float, down: float, wide: float, tall: float, turn: float = 0.0) -> Array:
        x, y = self.across - np.float32(across), self.down - np.float32(down)
        cosine, sine = float(np.cos(turn)), float(np.sin(turn))
        return ((x * cosine + y * sine) / float(wide)) ** 2 + ((y * cosine - x * sine) / float(tall)) ** 2 < 1

    def paint(self, hu: float | Array, *ellipse: float, within: Array | bool = True) -> Array:
        mask = self.inside(*ellipse) & within
        np.copyto(self.hu, hu, where=mask, casting="unsafe")
        return mask

    def scatter(self, region: Array, count: int, hu: tuple[float, float], radius_mm: tuple[float, float]) -> None:
        """Vessels, lesions or loops of bowel."""
        places = np.argwhere(region)
        for row, column in places[self.random.integers(len(places), size=count)] if len(places) else ():
            radius, stretch, turn, value = self.random.uniform(
                (radius_mm[0], 1, 0, hu[0]), (radius_mm[1], 2.2, 3, hu[1])
            )
            reach = int(radius * stretch / self.pixel_mm) + 1
            box = np.s_[max(row - reach, 0) : row + reach + 1, max(column - reach, 0) : column + reach + 1]
            x, y = self.across[box] - self.across[row, column], self.down[box] - self.down[row, column]
            along, normal = x * np.cos(turn) + y * np.sin(turn), y * np.cos(turn) - x * np.sin(turn)
            self.hu[box][((along / stretch) ** 2 + normal**2 < radius**2) & region[box]] = value

    def bone(self, across: float, down: float, wide: float, tall: float, turn: float = 0.0) -> None:
        self.paint(self.random.uniform(600, 1100), across, down, wide, tall, turn)
        self.paint(230 + 70 * self.texture(3), across, down, max(wide - 2, 1), max(tall - 2, 1), turn)


def _chest(canvas: _Canvas, cavity: Array, wide: float, tall: float, level: float, contraction: float) -> None:
    for side in (-1, 1):
        size = 0.75 + 0.25 * np.sin(np.pi * level)
        ellipse = side * wide * 0.52, 0, wide * 0.44 * size, tall * 0.92 * size
        lung = canvas.paint(LUNG_HU + 25 * canvas.texture(4), *ellipse, within=cavity)
        canvas.scatter(lung, 90, (-500, 60), (0.6, 2.0))
        canvas.scatter(lung, 2, (-650, 40), (2.5, 6.0))
    blood, heart = canvas.random.uniform(250, 420), 0.7 + 0.4 * level
    canvas.paint(FAT_HU, 16, -tall * 0.3, 60 * heart, 47 * heart, 0.6)
    canvas.paint(90, 16, -tall * 0.3, (54 - 5 * contraction) * heart, (42 - 4 * contraction) * heart, 0.6)
    squeeze = heart * (1 - 0.35 * contraction)
    canvas.paint(blood, 16 + 18 * heart, -tall * 0.3 + 10 * heart, 23 * squeeze, 19 * squeeze, 0.6)
    canvas.paint(blood - 110, 16 - 20 * heart, -tall * 0.3 - 14 * heart, 15 * squeeze, 21 * squeeze, 0.6)
    canvas.paint(blood, 24, tall * 0.42, 12, 12)


def _abdomen(canvas: _Canvas, cavity: Array, wide: float, tall: float, level: float) -> None:
    contrast = canvas.random.uniform(0.7, 1.3)
    canvas.scatter(cavity, 40, (20, 180), (0.8, 2.5))
    canvas.scatter(cavity & (canvas.down < tall * 0.2), 14, (10, 110), (6, 13))
    canvas.scatter(cavity & (canvas.down < 0), 3, (-1000, -950), (3, 9))
    ellipse = -wide * 0.52, -tall * 0.1, wide * (0.62 - 0.4 * level), tall * (0.9 - 0.45 * level), 0.3
    liver = canvas.paint(60 + 45 * contrast + 3 * canvas.texture(6), *ellipse, within=cavity)
    canvas.scatter(liver, 14, (150, 200), (1.0, 3.5))
    canvas.scatter(liver, 3, (55, 90), (2.5, 9.0))
    canvas.paint(115 * contrast, wide * 0.72, tall * 0.3, 42 - 30 * level, 22 - 10 * level, -0.9, within=cavity)
    for side in (-1, 1):
        size = 0.6 + 0.5 * np.sin(np.pi * level)
        canvas.paint(190 * contrast, side * wide * 0.45, tall * 0.5, 27 * size, 21 * size, side * 0.7)
        canvas.paint(-40, side * (wide * 0.45 - 7), tall * 0.5 - 6, 12 * size, 7 * size, side * 0.7)
        canvas.paint(170 * contrast - 20 * side, side * 14, tall * 0.2, 11, 10)


def anatomy_slice(patient: int, level: float, anatomy: str, side: int = 512, contraction: float = 0.0) -> Array:
    """`level` runs from 0 to 1 through the region, and the heart's `contraction` from 0 (diastole) to 1 (systole)."""
    wide, tall, fat = np.random.default_rng(patient).uniform((140, 100, 8), (175, 128, 24))
    canvas = _Canvas(side, np.random.default_rng([patient, int(level * 10_000)]))
    canvas.paint(10, 0, 0, wide, tall)
    canvas.paint(FAT_HU + 6 * canvas.texture(4), 0, 0, wide - 2, tall - 2)
    marbled = np.where(canvas.texture(7) > 1.3, -30, MUSCLE_HU) + 5 * canvas.texture(3)
    canvas.paint(marbled, 0, 0, wide - fat, tall - fat)
    wide, tall = wide - fat - 15, tall - fat - 17
    cavity = canvas.paint(FAT_HU + 9 * canvas.texture(3), 0, -5, wide, tall)
    if anatomy == "chest":
        _chest(canvas, cavity, wide, tall, level, contraction)
    else:
        _abdomen(canvas, cavity, wide, tall, level)
    for angle in np.arange(0.35, 2.6 if anatomy == "chest" else 1.7, 0.45) + 0.3 * level:
        for sign in (-1, 1):
            canvas.bone(sign * (wide + 6) * np.sin(angle), (tall + 6) * np.cos(angle) - 5, 9, 4.5, -sign * angle)
    canvas.bone(0, tall * 0.6, 20, 17)
    canvas.bone(0, tall * 0.6 + 28, 15, 13)
    canvas.paint(25, 0, tall * 0.6 + 25, 8, 8)
    return ndimage.gaussian_filter(canvas.hu, 0.55 / canvas.pixel_mm)
