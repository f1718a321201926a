"""The GUSL paper's Figs. 3 to 5, and pictures of what a fitted model has learned."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gusl.guided.features import Guided
from gusl.model import GUSL
from gusl.rft import elbow, ranks
from ldct.report.pictures import Panel, charts, difference, gallery
from ldct_core.hu import Array, tame
from ldct_core.noise import noise_level

LNT_REACH = 5  # of a 7x7 kernel read two pixels away


def sorted_losses(model: GUSL) -> Any:
    losses = np.sort(model.levels[-1].diagnostics["training_loss"])
    figure = charts([("Candidate, by rank", "RFT loss (HU²)", {"level 1": (np.arange(len(losses)), losses)})])
    figure.axes[0].axvline(elbow(losses), color="grey", linestyle="--", label="elbow")
    figure.axes[0].legend()
    return figure


def joint_ranking(model: GUSL) -> Any:
    level = model.levels[-1]
    training, validation = (ranks(level.diagnostics[f"{part}_loss"]) for part in ("training", "validation"))
    points = {"all": (training, validation), "selected": (training[level.selected], validation[level.selected])}
    return charts(
        [("Rank in training rows", "Rank in validation rows", points)], linestyle="", marker=".", markersize=2
    )


def lnt_losses(model: GUSL) -> Any:
    level = model.levels[-1]
    losses = {
        "selected by RFT": level.diagnostics["training_loss"][level.selected],
        "LNT": level.diagnostics["lnt_loss"],
    }
    curves = {name: (np.arange(len(values)), np.sort(values)) for name, values in losses.items()}
    return charts([("Feature, by rank", "RFT loss (HU²)", curves)], marker=".")


def lnt_kernels(model: GUSL) -> Array:
    """(features, 2, 11, 11): each LNT feature of the paper configuration as a filter on L and a filter on L - P'."""
    level = model.levels[-1]
    arrays, one = level.representation.arrays(), np.ones((1, 1))
    planes = [(0, k.reshape(5, 5)) for k in arrays["saab_low"]] + [
        (1, k.reshape(7, 7)) for k in arrays["saab_difference"]
    ]
    planes += [(0, one), (1, one)]
    kernels = np.zeros((level.lnt.shape[1], 2, 2 * LNT_REACH + 1, 2 * LNT_REACH + 1))
    for (plane, down, right), weights in zip(level.features, level.lnt):
        source, kernel = planes[plane]
        top, left = (LNT_REACH + shift - len(kernel) // 2 for shift in (down, right))
        kernels[:, source, top : top + len(kernel), left : left + len(kernel)] += weights[:, None, None] * kernel
    return kernels


def _mosaic(kernels: Array) -> Array:
    side, across = kernels.shape[-1], math.ceil(math.sqrt(len(kernels)))
    tiles = np.full((across * across, side + 1, side + 1), np.nan)
    tiles[: len(kernels), :side, :side] = kernels / (np.abs(kernels).max((1, 2), keepdims=True) + 1e-12)
    return tiles.reshape(across, across, side + 1, side + 1).swapaxes(1, 2).reshape(across * (side + 1), -1)


def kernels(paper: GUSL, ours: GUSL) -> Any:
    arrays, guided = paper.levels[-1].representation.arrays(), ours.levels[-1].representation
    assert isinstance(guided, Guided)
    panels = {
        "Saab, 5x5, of L": arrays["saab_low"].reshape(-1, 5, 5),
        "Saab, 7x7, of L - P'": arrays["saab_difference"].reshape(-1, 7, 7),
        "LNT, as filters on L - P'": lnt_kernels(paper)[:, 1],
        "Ours: filters by edge class": guided.filters[0, 1:, :25].reshape(-1, 5, 5),
    }
    figure = Figure((14, 3.9), layout="constrained")
    for (title, values), axis in zip(panels.items(), figure.subplots(1, len(panels))):
        axis.imshow(_mosaic(values) if len(values) else [[np.nan]], cmap="coolwarm", vmin=-1, vmax=1)
        axis.set_title(title)
        axis.set_axis_off()
    return figure


def level_by_level(model: GUSL, hu: Array) -> Any:
    columns = []
    for scale, level, view in zip(model.config.scales, model.levels, model.views(tame(hu), noise_level(hu))):
        restored = level.predict(view)
        images = (f"L{scale}: input", view.low), (f"P'{scale}: coarse", view.coarse), (f"P{scale}: restored", restored)
        columns.append(
            [*(Panel(*image) for image in images), difference(f"R{scale}: residual", restored - view.coarse)]
        )
    return gallery(list(zip(*columns)), inches=2.6)
