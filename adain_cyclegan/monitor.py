"""Judging a checkpoint without paired data."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ldct_core.denoiser import Denoiser
from ldct_core.hu import Array, tame
from ldct_core.metrics import WINDOW_HU
from ldct_core.noise import noise_left, noise_level
from ldct_core.quality.tissue import anatomy_share, tissue_shifts
from ldct_core.slices import Slices, thin

PROBES = 4
PROBE_SIDE = 256
USUAL_NOISE_HU = 40.0
HARMFUL_SHIFT_HU, HARMFUL_REMOVAL = 20.0, 2.0
ANATOMY_BAND_SIGMAS = (2.0, 8.0)  # pixels: coarser than the noise, and finer than the wavelet's low band
SMOOTHNESS_COST, COST_PER_HU = 0.25, 0.02  # in the penalty, where noise e times the full dose's costs 1


@dataclass(frozen=True)
class Signs:
    noise_ratio: float  # the output's noise over what the full-dose pool would have; 1 is the aim
    shift_hu: float  # of the tissue that moves most; scaled down in noise above USUAL_NOISE_HU, which blurs it
    anatomy: float  # see `anatomy_share`
    removed: float  # the removed signal over the input's noise; about 0.5 at quarter dose
    contrast_gain: float  # see `compute_contrast_gain`

    @property
    def is_inverted(self) -> bool:
        """A generator that negates the image is cycle-consistent, and the discriminators do not always notice."""
        return self.contrast_gain < 0

    @property
    def harmful(self) -> bool:
        """Removing twice as much as there is noise, or moving a tissue this far, is worse than doing nothing."""
        return not (self.removed < HARMFUL_REMOVAL and self.shift_hu < HARMFUL_SHIFT_HU)

    @property
    def penalty(self) -> float:
        """Lower is better. Noise left above the full dose's costs more than as much below it."""
        excess = math.log(self.noise_ratio)
        noise = max(excess, -SMOOTHNESS_COST * excess)
        return noise + COST_PER_HU * self.shift_hu + self.anatomy * self.removed + max(self.removed - 1, 0)


def compute_contrast_gain(low: Array, restored: Array) -> float:
    """Return the regression slope of the output's anatomy on the input's: about 1 if it is kept, -1 if inverted."""
    fine, coarse = ANATOMY_BAND_SIGMAS
    before, after = (ndimage.gaussian_filter(hu, fine) - ndimage.gaussian_filter(hu, coarse) for hu in (low, restored))
    return float(np.sum(before * after, dtype=float) / (np.sum(before * before, dtype=float) + 1e-6))


class Monitor:
    """Denoises the middle of a few low-dose training slices."""

    def __init__(self, low: Slices, noise_ratio: float) -> None:
        self.noise_ratio = noise_ratio
        self.probes = [(_middle(hu), noise_level(hu)) for hu in map(tame, thin(low, PROBES))]

    def __call__(self, denoiser: Denoiser) -> tuple[Signs, Array]:
        """The signs, and a preview: input, output and difference side by side, from 0 to 255."""
        rows = []
        for low, noise_hu in self.probes:
            restored = denoiser.restore(low, noise_hu)
            if not np.isfinite(restored).all():
                return Signs(*[math.inf] * 5), np.zeros((1, 1), np.uint8)
            shift = max(map(abs, tissue_shifts(restored, low).values()), default=0.0)
            shift *= min(1, USUAL_NOISE_HU / noise_hu)
            ratio = noise_left(low, restored) * self.noise_ratio
            removed = np.sqrt(np.mean((low - restored) ** 2)) / noise_hu
            rows.append((ratio, shift, anatomy_share(low, restored), removed, compute_contrast_gain(low, restored)))
        shown = [np.interp(hu, WINDOW_HU, (0, 1)) for hu in (low, restored)]
        panels = np.hstack([*shown, np.interp((low - restored) / noise_hu, (-3, 3), (0, 1))])
        return Signs(*np.mean(rows, axis=0).tolist()), (255 * panels).astype(np.uint8)


def _middle(hu: Array) -> Array:
    top, left = (max(side - PROBE_SIDE, 0) // 2 for side in hu.shape)
    return hu[top : top + PROBE_SIDE, left : left + PROBE_SIDE].copy()
