"""The rivals that need no training, each tuned on the training pairs, and RED-CNN's cost."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy import ndimage, optimize
from skimage.restoration import denoise_nl_means

from data_prep.dataset import Dataset
from ldct_core.denoiser import MAX_STRENGTH, Denoiser, describe_training
from ldct_core.hu import Array
from ldct_core.metrics import window_scores
from ldct_core.parallel import threaded_map
from ldct_core.quality import nps, sites


class Filter(Denoiser):
    SMOOTHINGS: ClassVar[tuple[float, ...]]
    has_safeguards = False

    def __init__(self, training: dict[str, Any], smoothing: float) -> None:
        self.training, self.smoothing = training, smoothing

    @classmethod
    def tuned_on(cls, few: Dataset) -> Self:
        """With the smoothing that gives the best window PSNR."""
        options = list(map(partial(cls, describe_training(few.low, few.full)), cls.SMOOTHINGS))
        scores = threaded_map(
            lambda one: sum(window_scores(one.denoise(a), b)[0] for a, b in zip(few.low, few.full)), options
        )
        return options[int(np.argmax(list(scores)))]


class GaussianBlur(Filter):
    """Its smoothing is the sigma, in pixels."""

    SMOOTHINGS = (0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.2, 1.5, 2.0, 2.5)

    def restore(self, hu: Array, noise_hu: float) -> Array:
        return ndimage.gaussian_filter(hu, self.smoothing)


class NonLocalMeans(Filter):
    """scikit-image's, with 5x5 patches in a 13x13 search, and a smoothing that follows each slice's noise."""

    SMOOTHINGS = (0.8, 1.0, 1.2, 1.4)

    def restore(self, hu: Array, noise_hu: float) -> Array:
        return denoise_nl_means(hu, 5, 6, self.smoothing * noise_hu).reshape(hu.shape)


def matching_strength(model: Denoiser, few: Dataset) -> float:
    """The least strength at which the model leaves the full dose's noise, or else that which comes nearest to it."""
    regions = [
        [sites.regions(hu, places) for hu in (low, low - model.denoise(low), full)]
        for low, full in zip(few.low, few.full)
        if len(places := sites.uniform_sites(full))
    ]
    if not regions:
        return 1.0
    low, removed, full = map(np.concatenate, zip(*regions))
    wanted = nps.noise_power(full, 1).mean()

    def excess(strength: float) -> float:
        return float(nps.noise_power(low - strength * removed, 1).mean() - wanted)

    quietest = optimize.minimize_scalar(excess, bounds=(0, MAX_STRENGTH)).x
    return round(float(optimize.brentq(excess, 0, quietest) if excess(0) > 0 > excess(quietest) else quietest), 2)


def red_cnn_forward(hu: Array) -> Callable[[], Any]:
    """The compiled float32 forward pass at the paper's width. Its time does not depend on the weights."""
    from adain_cyclegan.backend import compile_inference
    from ldct.baselines.red_cnn import RedCNN

    forward, images = compile_inference(RedCNN()), hu[None, :, :, None] / np.float32(1024)
    return lambda: forward(images)
