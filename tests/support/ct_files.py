"""Small CT files for tests."""

import copy
import json
import os
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid
from pydicom.dataset import Dataset
from safetensors.numpy import save_file
from scipy import ndimage

from data_prep.dataset import Scan
from data_prep.inventory import scan, slices_of
from data_prep.phantoms import ct_header
from ldct_core.hu import tame

ROOT = Path(__file__).parents[2]
HOSTILE = "=1|<img src=x onerror=alert(1)></script> $\\input{a}_&"
FIXTURES = ROOT / "tests" / "fixtures"


def image(number=0, noise_hu=25, shape=(48, 48), seed=0):
    """A water disc in air, whose size tells the slice, in whole HU."""
    down, across = np.indices(shape) - np.array(shape)[:, None, None] / 2
    clean = np.where(np.hypot(down, across) < min(shape) * (0.3 + 0.03 * (number % 6)), 40, -1000)
    noise = np.random.default_rng([seed, number]).normal(0, noise_hu, shape)
    return np.maximum(np.rint(clean + noise), -1024).astype(np.float32)


def item(**values):
    dataset = Dataset()
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    return dataset


def header(hu, number=0, patient="case-1", series="series", **tags):
    dataset = ct_header(hu, Scan(patient, [], []), "", number, series)
    dataset.update(item(**tags))
    return dataset


def save(dataset, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    pydicom.dcmwrite(path, dataset, enforce_file_format=True)
    return path


def write_series(folder, numbers=range(3), noise_hu=25, name="{}.dcm", series=None, **tags):
    """File names run against the order of position. Returns the slices in order of position."""
    for number in numbers:
        dataset = header(image(number, noise_hu), number, series=series or str(folder), **tags)
        save(dataset, folder / name.format(number))
    return np.array([image(number, noise_hu) for number in reversed(numbers)])


def enhanced(slices, intercepts):
    """Enhanced CT, with each frame's own rescale in its functional groups."""
    dataset = header(slices[0])
    stored = np.array([hu - intercept for hu, intercept in zip(slices, intercepts)]).astype(np.uint16)
    dataset.set_pixel_data(stored, "MONOCHROME2", 16, generate_instance_uid=False)
    dataset.SOPClassUID = uid.EnhancedCTImageStorage
    dataset.ImageType = ["ORIGINAL", "PRIMARY", "VOLUME", "NONE"]
    shared = item(
        PixelMeasuresSequence=[item(PixelSpacing=[0.75, 0.75], SliceThickness=3)],
        PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        CTImageFrameTypeSequence=[item(FrameType=list(dataset.ImageType))],
    )
    dataset.SharedFunctionalGroupsSequence = [shared]
    dataset.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, 3 * number])],
            PixelValueTransformationSequence=[item(RescaleSlope=1, RescaleIntercept=intercept, RescaleType="HU")],
        )
        for number, intercept in enumerate(intercepts)
    ]
    moved = "RescaleSlope RescaleIntercept RescaleType ImagePositionPatient ImageOrientationPatient PixelSpacing"
    for keyword in (*moved.split(), "SliceThickness"):
        delattr(dataset, keyword)
    return copy.deepcopy(dataset)


def read(path):
    """The one series at `path`."""
    inventory = scan(path)
    assert len(inventory.series) == 1, inventory
    return np.array(list(slices_of(inventory.series[0])))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def start_python(*arguments, cwd=None, **environment):
    variables = os.environ | {"PYTHONPATH": os.pathsep.join((str(ROOT), str(Path(__file__).parent)))} | environment
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, *map(str, arguments)], env=variables, cwd=cwd, **pipes)


def finish(process, code=0):
    try:
        out, errors = process.communicate(timeout=900)
    finally:
        process.kill()
    assert process.returncode == code, errors
    return out, errors


def resampled(hu, zoom, smooth=False, order=1):
    """In whole HU. An enlargement keeps the middle 512 pixels, and `smooth` averages before shrinking."""
    if zoom > 1:
        reach = int(256 / zoom)
        hu = hu[256 - reach : 256 + reach, 256 - reach : 256 + reach]
    hu = ndimage.gaussian_filter(tame(hu), max(1 / zoom - 1, 0) / 2 * smooth)
    return np.rint(ndimage.zoom(hu, zoom, order=order, mode="mirror"))


def volume(count=8, side=128, noise_hu=40, overlap=0.0, seed=0):
    """Low dose and truth of a body whose rods drift from slice to slice. `overlap` mixes in each neighbour's noise."""
    random, (down, across) = np.random.default_rng(seed), np.indices((side, side)) / side - 0.5
    rods = [(*random.uniform(-0.25, 0.25, 2), *random.normal(0, 0.003, 2), random.uniform(-120, 160)) for _ in range(9)]
    clean = np.tile(np.where(np.hypot(down, across) < 0.46, 40.0, -1000.0), (count, 1, 1))
    for number, (row, column, dr, dc, hu) in product(range(count), rods):
        clean[number] += hu * (np.hypot(down - row - number * dr, across - column - number * dc) < 0.05)
    noise = ndimage.gaussian_filter(random.normal(size=(count + 2, side, side)), (0, 0.6, 0.6))
    noise = noise - ndimage.gaussian_filter(noise, (0, 3, 3))
    noise = noise[1:-1] + overlap * (noise[2:] + noise[:-2])
    clean = ndimage.gaussian_filter(clean, (0, 0.7, 0.7))
    return np.rint([np.maximum(clean + noise_hu * noise / noise.std(), -1024), clean]).astype(np.float32)


def write_volume(folder, slices, numbers=None):
    """As DICOM, whose order of position is that of `slices`, and whose file names run against it."""
    for number in range(len(slices)) if numbers is None else numbers:
        backwards = len(slices) - 1 - number
        save(header(slices[number], backwards, series=folder.name), folder / f"{backwards:02}.dcm")


def tables(folder):
    return json.loads((folder / "results.json").read_text())["tables"]


def write_vgg(path):
    """A VGG of three small convolutions, pooled before the last, under torchvision's names."""
    random, tensors = np.random.default_rng(0), {}
    for number, inputs in ((0, 3), (2, 4), (5, 4)):
        tensors[f"features.{number}.weight"] = random.normal(0, 0.3, (4, inputs, 3, 3)).astype("f4")
        tensors[f"features.{number}.bias"] = random.normal(0, 0.1, 4).astype("f4")
    save_file(tensors, path)
    return tensors
