"""What the bundled models are trained on: real pairs, and routine scans under every noise and grid that we can make."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import ndimage

from data_prep.dataset import Dataset, Scan
from data_prep.projection import Kernel, Scanner
from data_prep.simulate import added_noises, simulated_scan
from gusl.guided.neighbour_training import RUN, Run, is_volume
from ldct_core.hu import FLOOR_HU, Array, tame
from ldct_core.noise import QUIET_SHARE, block_statistics, measurable, noise_level
from ldct_core.resampling import resized, shrunk_shape
from ldct_core.slices import Slices, lazily, spread

PHOTONS = 1e5  # sets only how far starved rays stand out; the noise is scaled afterwards
CHEST_HU = (55.0, 90.0)  # the noise of Mayo's chest set at full dose
RATIOS, CHEST_RATIOS = (1.8, 3.0), (3.2, 4.2)  # of the low dose's noise to the full dose's: from a quarter to a tenth
# Of the runs: a simulated quarter dose; a soft and nearly noiseless truth, as repeated scans give; heavy noise.
QUARTER_DOSE_SHARE, CLEAN_SHARE, HEAVY_SHARE = 0.15, 0.1, 0.15
SHARP_SHARE = 0.6  # of the others have the sharp anatomy and even noise of a thin-slice chest
THIN_RATIOS = (2.1, 3.6)
# How a run is made from a scan's slices: the weights of those in one of its slices, and the step to the next.
GEOMETRIES = [((1,), 1)] * 5 + [((0.5, 0.5), 1), ((0.2, 0.6, 0.2), 1)] * 2 + [((1,), 2), ((0.5, 0.5), 2), ((1,), 3)]
WIDE_GAPS = [((1,), 4), ((1,), 6)]  # in heavy noise even such slices are alike


@dataclass(frozen=True)
class MadeNoise:
    """A kind of noise, and the grid that it lies on."""

    cutoff: float  # of the kernel, in cycles a pixel: 0.3 is soft, and 0.7 nearly white
    steepness: float  # 1 gives the blotches of iterative reconstruction
    streaks: float  # 0 is even, as behind a perfect bowtie, and 1 follows every ray's attenuation
    shrink: float
    sharpening: float  # of the anatomy, as by an unsharp mask: a lung kernel on a soft one's scan
    seed: int

    @classmethod
    def drawn(cls, random: np.random.Generator, cutoffs: tuple[float, float]) -> MadeNoise:
        grid = float(random.choice([0.85, 1, 1, 1.2, 1.6])), float(random.choice([0, 0, random.uniform(0.5, 2)]))
        kernel = random.uniform(*cutoffs), random.uniform(1.3, 5)
        return cls(*kernel, random.uniform(0.3, 1), *grid, int(random.integers(2**31)))

    def anatomy(self, hu: Array) -> Array:
        hu = resized(tame(hu), shrunk_shape(hu.shape, self.shrink))
        return np.maximum(hu + np.float32(self.sharpening) * (hu - ndimage.gaussian_filter(hu, 0.8)), FLOOR_HU)

    def units(self, anatomy: Array, spacing_mm: float) -> Callable[..., Array]:
        """Gives a field for any numbers, of deviation 1 as `noise_level` measures it in that anatomy's soft tissue."""
        scanner, in_tissue = Scanner(anatomy, spacing_mm * self.shrink), measurable(*block_statistics(anatomy))
        variance, kernel = scanner.variance(PHOTONS), Kernel(self.cutoff / scanner.spacing_mm, self.steepness)
        variance = (variance / variance.mean()) ** self.streaks

        def unit(*draw: int) -> Array:
            field = scanner.noise_hu(variance, kernel, np.random.default_rng([self.seed, *draw]))
            return field / np.float32(np.percentile(block_statistics(field)[1][in_tissue], QUIET_SHARE) ** 0.5)

        return unit


def _made_pair(scan: Scan, number: int, noise: MadeNoise, full_hu: float, ratio: float) -> Scan:
    """The full dose gets `full_hu` of this noise on top of its own, and the low dose has `ratio` times its noise."""

    def dose(is_low: bool, _: int) -> Array:
        anatomy = noise.anatomy(scan.full[number])
        unit = noise.units(anatomy, scan.spacing_mm)
        hu = anatomy + full_hu * unit(0) if full_hu else anatomy
        if is_low:
            hu = hu + noise_level(hu) * (ratio**2 - 1) ** 0.5 * unit(1)
        return np.maximum(hu, FLOOR_HU)

    return replace(scan, low=lazily(partial(dose, True), 1), full=lazily(partial(dose, False), 1))


def _mirrored(scan: Scan) -> Scan:
    """With the opposite noise. AAPM's low dose is also a little blurrier than its full dose; this cancels that."""
    return replace(scan, low=lazily(lambda at: np.maximum(2 * scan.full[at] - scan.low[at], FLOOR_HU), len(scan.low)))


def _lowered(scans: Sequence[Scan], most: int, dose: float) -> Iterator[Scan]:
    """At most so many slices of each, at a simulated dose."""
    return (simulated_scan(Dataset("", [scan]).thinned(most).scans[0], dose, alone=True) for scan in scans)


def _slices(scans: Sequence[Scan], of_others: int, of_a_chest: int) -> list[tuple[Scan, int]]:
    """At most so many of each scan, and one in three."""
    counts = (min(of_a_chest if scan.anatomy == "chest" else of_others, 1 + len(scan.full) // 3) for scan in scans)
    return [(scan, number) for scan, count in zip(scans, counts) for number in spread(len(scan.full), count)]


def for_gusl(soft: list[Scan], sharp: list[Scan], routine: list[Scan]) -> Iterator[Scan]:
    """Soft kernels at a quarter of the dose are the usual case, and so are there three times."""
    random = np.random.default_rng(0)
    yield from 3 * soft + sharp
    yield from map(_mirrored, soft + sharp)
    yield from _lowered(soft + sharp, 2, 0.1)
    yield from _lowered(routine, 3, 0.25)
    for scan, number in _slices(soft + sharp, 2, 2) + _slices(routine, 8, 27) + _slices(routine, 0, 12):
        yield _made_pair(scan, number, MadeNoise.drawn(random, (0.25, 0.6)), 0, random.uniform(*RATIOS))
    for scan, number in _slices(routine, 3, 27):
        noise = MadeNoise.drawn(random, (0.45, 0.75))
        yield _made_pair(scan, number, noise, random.uniform(*CHEST_HU), random.uniform(*CHEST_RATIOS))


def for_adain(soft: list[Scan], sharp: list[Scan], routine: list[Scan]) -> Iterator[Scan]:
    """All at about a quarter of the dose, since the discriminators know one ratio of the two pools' noise."""
    random = np.random.default_rng(0)
    yield from 2 * soft + sharp
    yield from _lowered(routine, 3, 0.25)
    for scan, number in _slices(routine, 1, 6):
        yield _made_pair(scan, number, MadeNoise.drawn(random, (0.45, 0.75)), random.uniform(30, 140), 2)


def _blended(slices: Array, taps: Sequence[float], step: int) -> Array:
    """RUN slices, each a weighted sum of consecutive ones, and `step` of those apart."""
    return np.array(
        [np.tensordot(np.array(taps, np.float32), slices[at * step :][: len(taps)], 1) for at in range(RUN)]
    )


def _made_run(scan: Scan, seed: int) -> Run:
    """Thin or thick, overlapping or with gaps, with noise that neighbours share from not at all to mostly."""
    random = np.random.default_rng([1, seed])
    kind = random.random()
    heavy = kind > 1 - HEAVY_SHARE
    geometries = GEOMETRIES + 2 * WIDE_GAPS * heavy if len(scan.full) >= 6 * RUN else GEOMETRIES[:1]
    taps, step = geometries[random.integers(len(geometries))]
    needed = (RUN - 1) * step + len(taps)
    first = int(random.integers(len(scan.full) - needed + 1))
    slices = scan.full[first : first + needed]
    if kind < QUARTER_DOSE_SHARE:
        full = _blended(np.array([tame(hu) for hu in slices]), taps, step)
        return full + np.array(list(added_noises(full, 0.25, scan.spacing_mm))), full
    noise = MadeNoise.drawn(random, (0.45, 0.75) if heavy else (0.28, 0.5))
    ratio = random.uniform(*(CHEST_RATIOS if heavy else THIN_RATIOS))
    if kind < QUARTER_DOSE_SHARE + CLEAN_SHARE:
        noise, ratio = replace(noise, sharpening=-1), 2 * ratio
    elif not heavy and random.random() < SHARP_SHARE:
        noise = replace(noise, streaks=noise.streaks / 2, shrink=1, sharpening=random.uniform(0.5, 2))
    anatomy = _blended(np.array([noise.anatomy(hu) for hu in slices]), taps, step)
    overlap = random.uniform(0, 0.6 if len(taps) > step else 0.4 / step)
    mixing = np.array([overlap, 1, overlap]) / np.hypot(1, overlap * 2**0.5)
    unit = noise.units(anatomy[RUN // 2], scan.spacing_mm)

    def field(draw: int) -> Array:
        return _blended(np.array([unit(draw, at) for at in range(RUN + len(mixing) - 1)]), mixing, 1)

    full = anatomy + np.float32(random.uniform(*CHEST_HU)) * field(0) if heavy else anatomy
    low = full + np.float32(noise_level(full[RUN // 2]) * (ratio**2 - 1) ** 0.5) * field(1)
    return np.maximum(low, FLOOR_HU), np.maximum(full, FLOOR_HU)


def runs(routine: list[Scan], count: int) -> Slices:
    """Runs of neighbouring slices, each as one array (doses, slices, rows, columns). Quiet, long scans give most."""
    volumes = [scan for scan in routine if len(scan.full) >= RUN and is_volume(simulated_scan(scan, 0.25).low[:RUN])]
    worth = np.array([len(scan.full) / noise_level(tame(scan.full[0])) ** 2.5 for scan in volumes])
    drawn = np.random.default_rng(1).choice(len(volumes), count, p=worth / worth.sum()) if volumes else ()
    return lazily(lambda number: np.array(_made_run(volumes[drawn[number]], number), np.float32), len(drawn))
