"""The transplant loss: noise from one patient, added to another's full dose, should come off again.

The paper's losses are content with a blur, which the cycle undoes. This one shows what is noise and what is edge,
and needs no pairs.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from adain_cyclegan.backend import Tensor, ops
from adain_cyclegan.cyclegan import Images, Losses, SwitchableCycleGAN
from adain_cyclegan.stable.detail import NOISE, blur, edge_energy, without_mean

STRUCTURE_WIDTH = 1.5  # pixels, of the structure that makes a place not flat
HALF_FLAT_ENERGY = 0.25  # of that structure, at which a place counts half
LOCAL_WIDTH = 10.0  # pixels, of the region in which the full dose's noise is measured
USUAL_WEIGHT = 0.02  # of the pool's usual noise in that measurement, against 1 for a flat region
KEPT_SHARE = 0.75  # of a full dose's worth of the added noise; less than all, since not all tissue is flat


def _flatness(images: Tensor) -> Tensor:
    return 1 / (1 + ops.square(edge_energy(images, STRUCTURE_WIDTH) / HALF_FLAT_ENERGY))


def harvest_noise(low: Tensor) -> Tensor:
    """Even noise of unit variance, with the spectrum of the flat parts of each patch.

    A fixed all-pass filter spreads it over the patch; left patchy, it would teach patchy denoising.
    """
    flat = (without_mean(low) * _flatness(low))[..., 0]
    phase = np.angle(np.fft.fft2(np.random.default_rng(0).normal(size=flat.shape[1:]))).astype(np.float32)
    real, imaginary = ops.fft2((flat, ops.zeros_like(flat)))
    cosine, sine = np.cos(phase), np.sin(phase)
    noise = ops.fft2((real * cosine - imaginary * sine, real * sine + imaginary * cosine))[0][..., None]
    return noise * ops.rsqrt(ops.mean(ops.square(noise), (1, 2, 3), keepdims=True) + 1e-10)


def local_noise(images: Tensor, usual: float) -> Tensor:
    """The noise's standard deviation around each pixel, or `usual` where nothing near is flat."""
    weight = _flatness(images / usual * NOISE)
    energy = blur(weight * ops.square(without_mean(images)), LOCAL_WIDTH)
    return ops.sqrt((energy + USUAL_WEIGHT * usual**2) / (blur(weight, LOCAL_WIDTH) + USUAL_WEIGHT))


def missing_noise(low: Tensor, full: Tensor, noise_ratio: float) -> Tensor:
    """What would make `full` a low-dose patch: `low`'s kind of noise, in proportion to `full`'s own."""
    return harvest_noise(low) * local_noise(full, NOISE / noise_ratio) * (noise_ratio**2 - 1) ** 0.5


def transplant_loss(cleaned: Tensor, full: Tensor, added: Tensor, noise_ratio: float) -> Tensor:
    """Removing all of the added noise would over-smooth, as supervised training does. Where tissue is flat,
    keeping 1 / (noise_ratio + 1) of it leaves a full dose's noise.
    """
    return ops.mean(ops.square(cleaned - full - KEPT_SHARE / (noise_ratio + 1) * added)) / NOISE**2


@dataclass(frozen=True)
class Transplanted(Images):
    added: Tensor  # to `full`
    cleaned: Tensor  # G(x + added; c_x)


class StableCycleGAN(SwitchableCycleGAN):
    """Eq. 7 plus the transplant loss, which costs a seventh pass."""

    def __init__(self, *networks: Any, transplant_weight: float, noise_ratio: float, **weights: Any) -> None:
        """`noise_ratio` is the low-dose pool's noise over the full-dose pool's."""
        super().__init__(*networks, **weights)
        self.transplant_weight, self.noise_ratio = transplant_weight, noise_ratio

    def translate(self, low: Tensor, full: Tensor) -> Transplanted:
        """That pass shares a call with the round trips."""
        fake_full, fake_low, same_low, same_full = self.first_passes(low, full)
        added = missing_noise(low, full, self.noise_ratio)
        *again, cleaned = self.generators([fake_full, fake_low, full + added], to_low=(True, False, False))
        return Transplanted(low, full, fake_full, fake_low, again[0], again[1], same_low, same_full, added, cleaned)

    def generator_losses(self, images: Any) -> Losses:
        losses = super().generator_losses(images)
        transplant = transplant_loss(images.cleaned, images.full, images.added, self.noise_ratio)
        return losses | {
            "generator": losses["generator"] + self.transplant_weight * transplant,
            "transplant": transplant,
        }
