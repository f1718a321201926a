"""The losses of Sec. III-C."""

from adain_cyclegan.backend import Tensor, ops


def discriminator_loss(real_scores: Tensor, fake_scores: Tensor) -> Tensor:
    """Eq. 8 for one domain, as LSGAN defines it: squared error, where the paper prints an L1 norm."""
    return ops.mean(ops.square(real_scores - 1)) + ops.mean(ops.square(fake_scores))


def adversarial_loss(fake_scores: Tensor) -> Tensor:
    """Eq. 8 from the generator's side: its images should be scored as real."""
    return ops.mean(ops.square(fake_scores - 1))


def cycle_loss(images: Tensor, round_trip: Tensor) -> Tensor:
    """Eq. 9: an image sent to the other dose and back should return unchanged."""
    return ops.mean(ops.abs(round_trip - images))


def identity_loss(images: Tensor, same_dose: Tensor) -> Tensor:
    """Eq. 10: an image sent to the dose that it already has should not change."""
    return ops.mean(ops.abs(same_dose - images))


def supervised_loss(restored: Tensor, full: Tensor) -> Tensor:
    """Sec. IV-C."""
    return ops.mean(ops.square(restored - full))
