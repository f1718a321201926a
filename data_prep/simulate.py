"""Turning a routine-dose scan into a lower-dose one.

A slice's own noise says how many photons made it, and how many of them it shares with its neighbours.
"""

import zlib
from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np
from scipy import ndimage

from data_prep.dataset import Scan
from data_prep.projection import KERNELS, Kernel, Scanner, kernel_between
from ldct_core.errors import InputError
from ldct_core.hu import FLOOR_HU, Array
from ldct_core.kinship import Sketch, kinship
from ldct_core.noise import block_statistics, measurable
from ldct_core.slices import LazySlices, Slices, lazily
from ldct_core.stack import Look
from ldct_core.window import Window

LEAST_DOSE = 0.01
REACH = 2  # slices to either side whose noise is mixed in
TRIAL_PHOTONS, TRIAL_VIEWS = 1e6, 120
QUIET_PERCENTILE = 10  # of the blocks; anatomy adds to the fine detail of the others
CALIBRATION = 1.12  # the quietest blocks understate the variance by this much in AAPM 2016's L143 and L192
ANATOMY_GRAIN = 0.08  # anatomy makes a D45 slice seem coarser than its noise by this much, as a logarithm


def check_dose(dose: float) -> None:
    if not LEAST_DOSE <= dose <= 1:
        raise InputError(f"the dose is a share of the original, from {LEAST_DOSE} to 1 (0.25 is a quarter), not {dose}")


def _fine_variance(image: Array) -> Array:
    return block_statistics(image - ndimage.gaussian_filter(image, 1.0))[1]


def _level(real: Array, trial: Array, chosen: Array) -> float:
    """How many times the trial's block variances the real ones are, where they are least."""
    expected = ndimage.uniform_filter(trial, 5)[chosen]
    own, made = (np.percentile(values[chosen] / expected, QUIET_PERCENTILE) for values in (real, trial))
    return max(float(own / made), 1e-6)


def _trial(hu: Array, scanner: Scanner, random: np.random.Generator) -> tuple[Kernel, float]:
    """The kernel whose grain is like the slice's, and the photons that would give its noise with that kernel.

    It lies between the soft and the sharp one. The nearer of the two could change from one slice to the next.
    """
    mean, own = block_statistics(hu)
    chosen, own_fine = measurable(mean, own), _fine_variance(hu)
    if not chosen.any():
        raise InputError("the slice is constant, so it shows no noise to go by")

    @cache
    def levels(sharpness: float) -> tuple[float, float]:
        trial = scanner.noise_hu(scanner.variance(TRIAL_PHOTONS), kernel_between(sharpness), random, TRIAL_VIEWS)
        return _level(own, block_statistics(trial)[1], chosen), _level(own_fine, _fine_variance(trial), chosen)

    soft, sharp = (np.log(whole / fine) for whole, fine in map(levels, (0.0, 1.0)))
    sharpness = float(np.interp(0, (soft, sharp - ANATOMY_GRAIN), (0, 1)))
    return kernel_between(sharpness), TRIAL_PHOTONS / (levels(sharpness)[1] * CALIBRATION)


def _unclipped(tamed: Array, dose: float, spacing_mm: float, kernel: str, seed: int) -> Array:
    if dose == 1 or np.ptp(tamed) == 0:
        return np.zeros_like(tamed)
    random, scanner = np.random.default_rng([seed, zlib.crc32(tamed.data)]), Scanner(tamed, spacing_mm)
    own_kernel, photons = _trial(tamed, scanner, random)
    missing = scanner.variance(photons * dose) - scanner.variance(photons)
    return scanner.noise_hu(missing, own_kernel if kernel == "auto" else KERNELS[kernel], random)


def mixing_weights(sketches: dict[int, Sketch]) -> dict[int, float]:
    """For slices by their offset: the weights that make of independent noises one that is shared as theirs is.

    They are the middle row of the square root of the slices' correlation matrix.
    """
    offsets, correlation = list(sketches), np.eye(len(sketches))
    for (i, one), (j, other) in combinations(enumerate(offsets), 2):
        if abs(one - other) <= REACH:
            correlation[i, j] = correlation[j, i] = kinship(sketches[one], sketches[other]).shared
    values, vectors = np.linalg.eigh(correlation)
    row = vectors[offsets.index(0)] * np.sqrt(np.maximum(values, 0)) @ vectors.T
    return {offset: float(weight) for offset, weight in zip(offsets, row / np.linalg.norm(row)) if abs(weight) > 1e-6}


def added_noises(slices: Slices, dose: float, spacing_mm: float, kernel: str = "auto", seed: int = 0) -> LazySlices:
    """What to add to each of a scan's slices, in their order, to bring it to `dose` times its photons.

    Padding gets none. The noise follows from `seed` and the pixels, so a repeated call gives the same.
    """
    check_dose(dose)

    looks = Window(lambda at: Look.at(slices[at]), len(slices), REACH)
    noises = Window(lambda at: _unclipped(looks[at].tamed, dose, spacing_mm, kernel, seed), len(slices), REACH)

    def added(number: int) -> Array:
        own = looks[number]
        weights = mixing_weights({offset: look.sketch for offset, look in looks.around(number).items()})
        parts = noises.around(number, weights)
        noise = sum(np.float32(weights[offset]) * part for offset, part in parts.items())
        return np.where(own.padding, np.float32(0), np.maximum(noise, np.minimum(FLOOR_HU - own.tamed, 0)))

    return lazily(added, len(slices))


def added_noise(hu: Array, dose: float, spacing_mm: float, kernel: str = "auto", seed: int = 0) -> Array:
    """For one slice alone."""
    return added_noises([hu], dose, spacing_mm, kernel, seed)[0]


def simulated_scan(scan: Scan, dose: float, kernel: str = "auto", seed: int = 0, *, alone: bool = False) -> Scan:
    """The scan with a low dose made from its full dose. `alone` spares the work of sharing noise between slices."""
    noises = added_noises(scan.full, dose, scan.spacing_mm, kernel, seed)

    def low(number: int) -> Array:
        hu = scan.full[number]
        return hu + (added_noise(hu, dose, scan.spacing_mm, kernel, seed) if alone else noises[number])

    return replace(scan, low=lazily(low, len(scan.full)))
