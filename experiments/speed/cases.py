"""What `bench.py` times through Python. Each case runs in a process of its own and returns its seconds."""

import itertools
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pydicom

import ldct
from data_prep.dataset import Dataset, Scan
from data_prep.dicom_index import OWN_TAGS, SHARED_TAGS
from data_prep.dicom_write import Derivation
from data_prep.inventory import scan, slices_of
from data_prep.listing import list_files
from data_prep.rewrite import rewrite
from data_prep.simulate import added_noises
from data_prep.source_file import Job, no_change
from experiments.speed.timing import seconds
from ldct_core.hu import Array
from ldct_core.parallel import threaded_map
from ldct_core.slices import LazySlices, pick


def _slices(folder: str) -> LazySlices:
    return slices_of(scan(Path(folder)).series[0])


def _images(folder: str) -> Array:
    return np.squeeze(list(_slices(folder)))


def _repeats(images: Array, usual: int) -> int:
    return usual if images.ndim == 2 else 1


def denoise(folder: str, model: str) -> float:
    images, denoiser = _images(folder), ldct.load(model)
    denoiser.denoise(images if images.ndim == 2 else images[:3])
    return seconds(lambda: denoiser.denoise(images), _repeats(images, 15), warm_up=False)


def one_by_one(folder: str, model: str) -> float:
    """As a stack is denoised, on all cores, but with no slice's neighbours."""
    images, denoiser = _images(folder), ldct.load(model)
    denoiser.denoise(images[0])
    return seconds(lambda: list(denoiser.map(denoiser.denoise, images)), 1, warm_up=False)


def red_cnn(folder: str) -> float:
    from experiments.baselines import red_cnn_forward

    return seconds(red_cnn_forward(_images(folder)), 3)


def plain_gusl(folder: str) -> float:
    from experiments.speed.plain_gusl import plain_copy

    return seconds(partial(plain_copy(ldct.load("gusl")).denoise, _images(folder)), 3)  # type: ignore[arg-type]


def plain_network(folder: str) -> float:
    from adain_cyclegan.backend import compile_inference
    from experiments.speed.plain_keras import plain_generator

    return seconds(partial(compile_inference(plain_generator()), _images(folder)[None, :, :, None] / 1024))


def training_step(recipe: str) -> float:
    from experiments.table2 import step_cost

    return step_cost("proposed", recipe, "standard")["step_seconds"]


def plain_training_step() -> float:
    from experiments.speed.plain_keras import plain_step

    step, batch = plain_step(), np.random.default_rng(0).normal(0, 0.03, (2, 1, 128, 128, 1)).astype(np.float32)
    return seconds(lambda: float(step(*batch)))


def _cycled(root: str, count: int) -> list[LazySlices]:
    """`count` pairs, which repeat the files under `root`. Training cannot tell, and reads each anew."""
    pools = [_slices(f"{root}/{dose}") for dose in ("low", "full")]
    return [pick(pool, itertools.islice(itertools.cycle(range(len(pool))), count)) for pool in pools]


def train_gusl(root: str, count: int, budget: str) -> float:
    from gusl.guided.config import preset
    from gusl.guided.recipe import GuidedRecipe
    from gusl.training import train

    low, full = _cycled(root, count)
    with tempfile.TemporaryDirectory(dir=root) as folder:
        return seconds(lambda: train(low, full, GuidedRecipe(preset(budget)), Path(folder)), 1, warm_up=False)


def train_adain(root: str, count: int) -> float:
    from adain_cyclegan.stable.config import preset
    from adain_cyclegan.stable.recipe import StableRecipe
    from adain_cyclegan.training import train

    low, full = _cycled(root, count)
    with tempfile.TemporaryDirectory(dir=root) as folder:
        return seconds(
            lambda: train(low, full, partial(StableRecipe, preset(budget="smoke")), Path(folder)), 1, warm_up=False
        )


def index(folder: str) -> float:
    return seconds(lambda: scan(Path(folder)), 1, warm_up=False)


def plain_index(folder: str) -> float:
    def fields(path: str) -> list[object]:
        dataset = pydicom.dcmread(path)
        return [dataset[tag].value for tag in SHARED_TAGS + OWN_TAGS if tag in dataset]  # type: ignore[index, operator]

    return seconds(lambda: list(map(fields, list_files(Path(folder)))), 1, warm_up=False)


def read(folder: str) -> float:
    return seconds(lambda: _images(folder), 3)


def write(folder: str) -> float:
    job = Job(Derivation("Copy", "Unchanged", "Copy", ("113087", "Smoothing"), 1), no_change)
    with tempfile.TemporaryDirectory(dir=Path(folder).parent) as out:
        return seconds(lambda: rewrite(scan(Path(folder)), Path(out), lambda _: job), 1, warm_up=False)


def simulate(folder: str) -> float:
    slices = list(_slices(folder))
    lower = partial(added_noises, dose=0.25, spacing_mm=384 / len(slices[0]))
    lower(slices[:1])[0]
    mapper: Any = threaded_map if slices[1:] else map
    return seconds(lambda: list(mapper(lower(slices).__getitem__, range(len(slices)))), 1, warm_up=False)


def score(folder: str) -> float:
    from ldct.evaluation import assess

    full = np.array(list(_slices(folder)))
    low = full + np.random.default_rng(0).normal(0, 20, full.shape[1:]).astype(np.float32)
    return seconds(lambda: assess(np.asarray, Dataset("bench", [Scan("bench", low, full)])), 1, warm_up=len(full) == 1)
