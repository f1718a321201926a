"""Fitting GUSL one level after another, streaming the slices."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from gusl.checkpoint import Arrays, LevelCheckpoint
from gusl.config import Config
from gusl.level import Level
from gusl.model import GUSL
from gusl.planes import Example, Planes, Representation
from gusl.pyramid import pyramid
from gusl.recipe import Recipe
from gusl.regression import device, fit_forest
from gusl.rows import BATCH_VALUES, Batch, Transformed, on_disk
from gusl.sampling import draw
from ldct_core.denoiser import describe_training, noise_ratio
from ldct_core.errors import InputError
from ldct_core.hu import Array, tame
from ldct_core.model_file import open_model
from ldct_core.noise import noise_level
from ldct_core.parallel import threaded_map
from ldct_core.paths import AnyPath, as_path
from ldct_core.progress import progress, say
from ldct_core.runs import claim
from ldct_core.scan_field import read_training_slices
from ldct_core.slices import Slices, fingerprint, spread, thin

VALIDATION_SHARE = 0.2
FEWEST_ROWS = 16  # from an image
MOST_VIEWS = 400  # flips add images only up to here; a large set needs none
CHECKPOINT, LEVEL_CHECKPOINT = "levels.ldct", "unfinished-level.ldct"


@dataclass(frozen=True)
class _Stream:
    """Some of the slices, each in some orientations, as the next stage of `model` sees them."""

    recipe: Recipe
    model: GUSL
    low: Slices
    full: Slices
    views: list[tuple[int, int]]  # slice, orientation

    def example(self, view: tuple[int, int]) -> Example:
        number, orientation = view
        low, full = (_oriented(hu, orientation) for hu in read_training_slices([self.low, self.full], number))
        scale, noise_hu = self.model.config.scales[len(self.model.levels)], noise_level(low)
        low, full = self.recipe.taught(low, full, noise_hu, (self.model.config.seed, *view))
        *_, last = self.model.views(low, noise_hu)
        return last, pyramid(self.model.in_range(full), scale)[scale]

    def examples(self) -> Iterator[Example]:
        return threaded_map(self.example, self.views[: self.model.config.fit_views])


@dataclass(frozen=True)
class _Sample:
    """About `count` rows of a stream, an equal share from each image. Each pass makes the same ones anew."""

    stream: _Stream
    representation: Representation
    features: Array
    count: int
    seed: int

    def _drawn(self, number: int) -> tuple[Planes, Array, Array]:
        view, full = self.stream.example(self.stream.views[number])
        planes = self.representation.planes(view, np.unique(self.features[:, 0]))
        share, random = (
            max(self.count // len(self.stream.views), FEWEST_ROWS),
            np.random.default_rng([self.seed, number]),
        )
        pixels = draw(self.representation.emphasis(view, planes.start), share, random)
        return planes, pixels, (full - planes.start).ravel()[pixels] / np.float32(planes.unit_hu)

    def __iter__(self) -> Iterator[Batch]:
        images, most = len(self.stream.views), BATCH_VALUES // len(self.features)
        for planes, pixels, target in progress(threaded_map(self._drawn, range(images)), "GUSL rows", images):
            for first in range(0, len(pixels), most):
                yield planes.sample(self.features, pixels[first : first + most]), target[first : first + most]


def _oriented(image: Array, orientation: int) -> Array:
    return np.ascontiguousarray(image[:: -1 if orientation & 2 else 1, :: -1 if orientation & 1 else 1])


def split_views(count: int, config: Config) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
    """Training and validation views, from different slices, shuffled so that any first few are a fair sample."""
    held_out = set(spread(count, max(1, round(count * VALIDATION_SHARE))))
    random, turns = np.random.default_rng(config.seed), min(config.orientations, max(1, MOST_VIEWS // count))
    order = random.permutation(count).tolist()
    views = [(number, (number + turn) % config.orientations) for turn in range(turns) for number in order]
    return [view for view in views if view[0] not in held_out], [view for view in views if view[0] in held_out]


def _fit_level(recipe: Recipe, training: _Stream, validation: _Stream, folder: Path) -> Level:
    config, stage, kind = recipe.config, len(training.model.levels), recipe.MODEL.REPRESENTATION
    checkpoint = LevelCheckpoint(folder / LEVEL_CHECKPOINT, stage)

    def fit_representation() -> Arrays:
        random = np.random.default_rng([config.seed, stage])
        arrays = kind.fit(training.examples, random).arrays()
        return arrays | {"sample_seeds": np.array([random.integers(2**32) for _ in range(2)])}

    fitted = checkpoint.get_or_compute("representation", fit_representation)  # step 1
    representation, streams = kind.from_arrays(fitted), (training, validation)
    samples = [
        _Sample(stream, representation, kind.CANDIDATES, int(config.rows * share), int(seed))
        for stream, share, seed in zip(streams, (1 - VALIDATION_SHARE, VALIDATION_SHARE), fitted["sample_seeds"])
    ]

    def select_features() -> Arrays:
        selected, diagnostics = recipe.select(*samples)
        return diagnostics | {"selected": selected}

    diagnostics = checkpoint.get_or_compute("selection", select_features)  # step 2
    selected = diagnostics.pop("selected")
    for_training, for_validation = (replace(sample, features=kind.CANDIDATES[selected]) for sample in samples)
    with on_disk(for_training, folder) as rows, on_disk(for_validation, folder) as held_out:

        def generate_features() -> Arrays:
            lnt, of_generation = recipe.generate(rows)
            return of_generation | {"weights": lnt.weights}

        diagnostics |= checkpoint.get_or_compute("generation", generate_features)
        weights = diagnostics.pop("weights")

        def extended(values: Array) -> Array:
            return np.hstack([values, values @ weights])

        both = Transformed(rows, extended), Transformed(held_out, extended)
        forest = fit_forest(*both, config.trees[stage], config, recipe.LEAST_LEAF_ROWS, checkpoint)  # step 3
    return Level(representation, selected, weights, forest, diagnostics)


def train(low: Slices, full: Slices, recipe: Recipe, folder: AnyPath, *, data: str = "") -> GUSL:
    """Fit on pairs in HU. Finished levels, steps and trees are kept in `folder`, from where the same call resumes.

    `data` is the slices' fingerprint, if it is known.
    """
    if len(low) != len(full) or len(low) < 2:
        raise InputError(f"GUSL needs two pairs or more, one to validate on; found {len(low)} low, {len(full)} full")
    summary = describe_training(low, full)
    noise_ratio(summary, least=0.95)  # pairs show the noise however slight; only a swap is refused
    say(f"Training with XGBoost on {device()}.")
    config, folder = recipe.config, as_path(folder)
    checkpoint = folder / CHECKPOINT
    with claim(folder, {**asdict(config), "data": data or fingerprint(low, full)}):
        if checkpoint.exists():
            with open_model(checkpoint) as (metadata, arrays):
                model = recipe.MODEL.from_file(config, metadata, arrays, unfinished=True)
        else:
            coarsest = config.scales[0]
            model = recipe.MODEL(config, summary, np.empty(0), [])
            images = (pyramid(model.in_range(tame(hu)), coarsest)[coarsest] for hu in thin(low, config.fit_views))
            model.centroids = recipe.centroids(images)
        training, validation = (_Stream(recipe, model, low, full, views) for views in split_views(len(low), config))
        done, stages = len(model.levels), len(config.scales)
        for _ in progress(range(done, stages), "GUSL levels", stages, done):
            model.levels.append(_fit_level(recipe, training, validation, folder))
            model.save(checkpoint)
            (folder / LEVEL_CHECKPOINT).unlink()
        recipe.complete(model, folder)
    return model
