"""Noise as a scanner makes it: photon and electronic noise in parallel projections, then filtered back-projection.

Back-projection is linear, so the noise is reconstructed alone and added to the image, which keeps its sharpness.
The constants of the tube and the kernels were fitted to AAPM 2016's patient L143.
"""

from dataclasses import astuple, dataclass

import numpy as np
from scipy import fft, ndimage

from ldct_core.compiled import index, kernel
from ldct_core.hu import Array
from ldct_core.parallel import in_bands

WATER_PER_MM = 0.0192
VIEWS = 600
COARSE_VIEWS, COARSE_SIDE = 60, 96  # attenuation is smooth enough to be projected at this resolution
DETECTOR_MM = 0.25
BOWTIE_MM = 110.0  # the beam falls to 1/e this far from the centre
ELECTRONIC_VARIANCE = 30.0  # in photons, squared


@dataclass(frozen=True)
class Kernel:
    """The window on the ramp filter."""

    cutoff_per_mm: float
    steepness: float

    def response(self, per_mm: Array) -> Array:
        return np.exp(-((per_mm / self.cutoff_per_mm) ** self.steepness))


KERNELS = {"soft": Kernel(0.425, 2.22), "sharp": Kernel(0.79, 6.0)}  # like Siemens' B30 and D45


def kernel_between(sharpness: float) -> Kernel:
    """The soft kernel at 0, and the sharp one at 1."""
    ends = zip(astuple(KERNELS["soft"]), astuple(KERNELS["sharp"]))
    return Kernel(*(soft ** (1 - sharpness) * sharp**sharpness for soft, sharp in ends))


class Scanner:
    """The rays through one slice."""

    def __init__(self, hu: Array, spacing_mm: float) -> None:
        self.shape, self.spacing_mm = hu.shape, spacing_mm
        self.detector_mm = max(DETECTOR_MM, spacing_mm / 4)
        step = max(1, max(hu.shape) // COARSE_SIDE)
        density = ndimage.uniform_filter(np.maximum(hu / np.float32(1000) + 1, 0), step)[
            step // 2 :: step, step // 2 :: step
        ]
        self.reach_mm = float(np.hypot(*hu.shape)) * spacing_mm / 2 + 2 * step * spacing_mm
        self.offsets_mm = np.linspace(-self.reach_mm, self.reach_mm, int(2 * self.reach_mm / (step * spacing_mm)) + 1)
        down, across = ((np.arange(step // 2, side, step) - (side - 1) / 2) * spacing_mm for side in hu.shape)
        sums = np.zeros((COARSE_VIEWS, len(self.offsets_mm)))
        width_mm = self.offsets_mm[1] - self.offsets_mm[0]
        _project(density, down / width_mm, across / width_mm, sums)
        attenuation = ndimage.gaussian_filter1d(sums, 0.7) * WATER_PER_MM * (step * spacing_mm) ** 2 / width_mm
        bowtie = 0.1 + 0.9 * np.exp(-((self.offsets_mm / BOWTIE_MM) ** 2))
        self.transmitted = np.exp(-attenuation) * bowtie

    def variance(self, photons: float) -> Array:
        """Of each ray's logarithm, for `photons` on the central ray. Scanners smooth rays that get very few."""
        counts = photons * self.transmitted + 2
        return 1 / counts + ELECTRONIC_VARIANCE / counts**2

    def noise_hu(self, variance: Array, kernel: Kernel, random: np.random.Generator, views: int = VIEWS) -> Array:
        """One noise image from rays of this variance. Fewer views make it streakier, and no stronger."""
        bins = fft.next_fast_len(int(2 * self.reach_mm / self.detector_mm) + 2, real=True)
        offsets_mm = (np.arange(bins) - (bins - 1) / 2) * self.detector_mm
        # Half a turn on, a view is its own mirror image.
        spread = np.sqrt(
            np.array([np.interp(offsets_mm, self.offsets_mm, row) for row in (*variance, variance[0, ::-1])])
        )
        before, share = np.divmod(np.arange(views) * COARSE_VIEWS / views, 1)
        rows, share = before.astype(int), share[:, None]
        rays = (spread[rows] * (1 - share) + spread[rows + 1] * share).astype(np.float32)
        rays *= random.standard_normal(rays.shape, np.float32)
        per_mm = fft.rfftfreq(bins, self.detector_mm)
        gain = 1000 / WATER_PER_MM * np.pi / np.sqrt(views * VIEWS * self.detector_mm / DETECTOR_MM)
        filtered = fft.irfft(fft.rfft(rays) * (gain * per_mm * kernel.response(per_mm)).astype(np.float32), bins)
        image = np.zeros(self.shape, np.float32)
        in_bands(_back_project, len(image), filtered, self.spacing_mm / self.detector_mm, image)
        return image


@kernel
def _project(density: Array, down: Array, across: Array, sums: Array) -> None:
    for view in range(len(sums)):
        sine, cosine = np.sin(np.pi * view / len(sums)), np.cos(np.pi * view / len(sums))
        for row in range(len(down)):
            for column in range(len(across)):
                place = down[row] * sine + across[column] * cosine + (sums.shape[1] - 1) / 2
                left = int(place)
                sums[view, left] += density[row, column] * (1 - (place - left))
                sums[view, left + 1] += density[row, column] * (place - left)


@kernel
def _back_project(first: int, end: int, rays: Array, bins_per_pixel: float, image: Array) -> None:
    rows, columns = image.shape
    total = np.empty(columns, np.float32)
    angles = np.pi * np.arange(len(rays)) / len(rays)
    sines, cosines = np.sin(angles) * bins_per_pixel, np.cos(angles) * bins_per_pixel
    for row in range(first, end):
        total[:] = 0
        for view in range(len(rays)):
            step = np.float32(cosines[view])
            start = np.float32(
                (row - (rows - 1) / 2) * sines[view] - (columns - 1) / 2 * step + (rays.shape[1] - 1) / 2
            )
            for x in range(columns):
                place = start + step * np.float32(x)
                left = np.int32(place)
                near = rays[view, index(left)]
                total[x] += near + (rays[view, index(left + 1)] - near) * (place - np.float32(left))
        image[row] = total
