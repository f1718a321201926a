"""GUSL's inference as one would first write it: NumPy features and XGBoost's predictor.

It is the baseline for speed, and the independent version that the tests hold the compiled path to.
"""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import xgboost
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from gusl.forest import SPLITS, Forest
from gusl.guided import context, oriented, regime, shrinkage
from gusl.guided.features import Guided
from gusl.level import Level
from gusl.model import GUSL
from gusl.planes import View
from ldct_core.hu import Array
from ldct_core.noise import heaviness


def to_booster(forest: Forest, features: int) -> Any:
    """The same trees, in XGBoost's JSON model format."""
    model = json.loads(
        xgboost.train({}, xgboost.DMatrix(np.zeros((1, features)), [0]), len(forest.leaves)).save_raw("json")
    )
    model["learner"]["learner_model_param"]["base_score"] = str(forest.base)
    for number, tree in enumerate(model["learner"]["gradient_booster"]["model"]["trees"]):
        places, nodes = [(0, 2**31 - 1)], []
        for node, (place, parent) in enumerate(places):
            if place < SPLITS and np.isfinite(forest.thresholds[number, place]):
                test = int(forest.features[number, place]), float(forest.thresholds[number, place])
                nodes.append((parent, len(places), len(places) + 1, *test))
                places += [(2 * place + 1, node), (2 * place + 2, node)]
            else:
                while place < SPLITS:
                    place = 2 * place + 1
                nodes.append((parent, -1, -1, 0, float(forest.leaves[number, place - SPLITS])))
        tree |= zip(("parents", "left_children", "right_children", "split_indices", "split_conditions"), zip(*nodes))
        tree |= {key: [0.0] * len(nodes) for key in ("base_weights", "loss_changes", "sum_hessian")}
        tree |= {key: [0] * len(nodes) for key in ("default_left", "split_type")}
        tree["tree_param"]["num_nodes"] = str(len(nodes))
    return xgboost.Booster(model_file=bytearray(json.dumps(model), "ascii"))


def _windows(image: Array, size: int, padding: int) -> Array:
    windows = sliding_window_view(np.pad(image, padding, mode="reflect"), (size, size))
    return windows.reshape(*windows.shape[:2], -1)


def _shrunk(stage: shrinkage.Shrinkage, view: View) -> Array:
    kernels, (rows, columns) = stage.saab.kernels, view.low.shape
    own, pilot = (_windows(image / np.float32(view.noise_hu), 5, 4) @ kernels.T for image in (view.low, view.coarse))
    own[..., 0] -= pilot[..., 0]
    pilot[..., 0] = 0
    tissue = np.where(np.pad(view.coarse, 2, mode="reflect") > -500, 1, 0.05).astype(np.float32)[..., None]
    weight = (tissue / (1 + 4 * np.mean(pilot**2, -1, keepdims=True)) ** 2)[:: shrinkage.ROW_STEP]
    sums = np.concatenate([weight * own[:: shrinkage.ROW_STEP] ** 2, weight], -1)
    for axis, step in enumerate((shrinkage.BLOCK // shrinkage.ROW_STEP, shrinkage.BLOCK)):
        sums = np.add.reduceat(sums, np.arange(0, sums.shape[axis], step), axis)
    precision = shrinkage.precisions(sums.transpose(0, 2, 1)).transpose(0, 2, 1)
    precision = precision.repeat(shrinkage.BLOCK, 0).repeat(shrinkage.BLOCK, 1)[: rows + 4, : columns + 4]
    energy, guide = own**2 * precision, pilot**2 * precision
    flat = 1 / (1 + 4 * np.sum(pilot**2, -1, keepdims=True) / np.sum(1 / precision, -1, keepdims=True))
    wiener, calm = own / (1 + guide), own / (1 + energy.mean(-1, keepdims=True) / 2)
    terms = (
        own, own - pilot, wiener, own / (1 + energy / 8), own / (1 + energy**2 / 16), calm,
        own / (1 + 4 * guide.mean(-1, keepdims=True)), own * flat, (own - pilot) * flat, wiener * flat,
        calm * heaviness(view.noise_hu),
    )  # fmt: skip
    by_term = regime.mixed(stage.weights, view.noise_hu, stage.usual_hu).T
    patches = sum(term * weights for term, weights in zip(terms, by_term)) @ kernels / 25
    noise = sum(patches[4 - i : 4 - i + rows, 4 - j : 4 - j + columns, 5 * i + j] for i in range(5) for j in range(5))
    return view.low - noise * np.float32(view.noise_hu)


def _guided_rows(stage: Guided, view: View) -> tuple[Array, Array]:
    estimate_hu, margin = _shrunk(stage.shrinkage, view), context.REACH + 2
    low, guess = (context.pad(image / np.float32(view.noise_hu)) for image in (view.low, estimate_hu))

    def at(image: Array, down: int = 0, right: int = 0) -> Array:
        return image[margin + down : down - margin, margin + right : right - margin]

    def box(image: Array, size: int) -> Array:
        return at(ndimage.uniform_filter(image, size))

    smooth, removed, shifts = (
        ndimage.uniform_filter(guess, 3),
        low - guess,
        [(i, j) for i in range(-2, 3) for j in range(-2, 3)],
    )
    means, totals = [], []
    for use_smooth, step, tolerance in context.GUIDED_MEANS:
        guide = smooth if use_smooth else guess
        weights = [1 / (1 + ((at(guide, i * step, j * step) - at(guide)) / tolerance) ** 2) ** 2 for i, j in shifts]
        totals.append(sum(weights))
        means.append(
            sum(w * at(low, i * step, j * step) for w, (i, j) in zip(weights, shifts)) / totals[-1] - at(guess)
        )
    along, across = (2 * slope for slope in np.gradient(smooth))
    gradient = across**2 + along**2
    structure = box(gradient, 5)
    cosine, sine = box(across**2 - along**2, 5) / (structure + 1e-4), box(2 * across * along, 5) / (structure + 1e-4)
    planes = [
        *means, *totals, at(guess) * view.noise_hu, at(smooth) * view.noise_hu, at(gradient), structure, cosine, sine,
        at(guess - smooth), at(guess) - box(guess, 7), at(smooth) - box(guess, 15),
        at(removed), box(removed, 3), box(removed**2, 5), box(removed**2, 15),
    ]  # fmt: skip
    turned = (cosine + 1j * sine) * np.exp(1j * np.pi / 8)
    sector = 4 * (turned.real > 0) + 2 * (turned.imag > 0) + (np.abs(turned.real) > np.abs(turned.imag))
    strength = np.searchsorted(oriented.STRENGTHS, structure)
    classes = np.where(strength, 1 + (2 * strength - 2 + (np.abs(turned) > oriented.STRAIGHT)) * 8 + sector, 0)
    taps = [at(removed, *shift) for shift in shifts] + [at(guess, *shift) - at(guess) for shift in shifts] + means
    filters = regime.mixed(stage.filters, view.noise_hu, stage.shrinkage.usual_hu)
    correction = np.einsum("trc,rct->rc", np.array(taps), filters[classes])
    in_training = regime.feature(view.noise_hu, stage.shrinkage.usual_hu)
    return np.stack(
        [*planes, correction, np.full_like(correction, in_training)], -1
    ), estimate_hu + correction * np.float32(view.noise_hu)


def _paper_rows(level: Level, view: View) -> Array:
    arrays, difference, (rows, columns) = level.representation.arrays(), view.low - view.coarse, view.low.shape
    parts = [_windows(view.low, 5, 4) @ arrays["saab_low"].T, _windows(difference, 7, 5) @ arrays["saab_difference"].T]
    planes = np.concatenate([*parts, *(_windows(image, 1, 2) for image in (view.low, difference))], -1).transpose(
        2, 0, 1
    )
    chosen = level.representation.CANDIDATES[level.selected]
    return np.stack([planes[plane, 2 + i : 2 + i + rows, 2 + j : 2 + j + columns] for plane, i, j in chosen], -1)


class PlainLevel:
    def __init__(self, level: Level) -> None:
        self.level, self.booster = level, to_booster(level.forest, sum(level.lnt.shape))

    def predict(self, view: View) -> Array:
        if isinstance(self.level.representation, Guided):
            (rows, start), unit_hu = _guided_rows(self.level.representation, view), view.noise_hu
        else:
            rows, start, unit_hu = _paper_rows(self.level, view), view.coarse, 1.0
        rows = rows.reshape(start.size, -1)
        residual = self.booster.inplace_predict(np.hstack([rows, rows @ self.level.lnt]))
        return start + residual.reshape(start.shape) * np.float32(unit_hu)


def plain_copy(model: GUSL) -> GUSL:
    return replace(model, levels=[PlainLevel(level) for level in model.levels])  # type: ignore[misc]
