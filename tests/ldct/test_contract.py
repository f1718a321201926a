"""What every denoiser promises, and what the bundled ones must achieve."""

import inspect
import json
import zipfile
from functools import cache

import numpy as np
import pytest
from ct_files import FIXTURES, finish, image, read, start_python

import ldct
from data_prep.anatomy import anatomy_slice
from data_prep.choice import Choice
from data_prep.inventory import scan, slices_of
from data_prep.pairing import find_datasets
from data_prep.phantoms import phantom_scan
from ldct.evaluation import assess
from ldct_core.hu import padding_mask, tame
from ldct_core.metrics import window_scores
from ldct_core.model_file import open_model, write_model
from ldct_core.quality.tissue import anatomy_share, tissue_shifts
from ldct_core.slices import marks_of

STORED = {name: FIXTURES / "format1" / f"{name}.ldct" for name in ("gusl", "gusl-paper")}
load = cache(ldct.load)


@pytest.fixture(params=[*ldct.BUNDLED, STORED["gusl-paper"]], ids=["gusl", "adain", "gusl-paper"])
def model(request):
    return load(request.param)


@pytest.mark.parametrize("shape", [(1, 1), (3, 7), (45, 70), (1, 33, 32), (3, 40, 40)])
def test_any_shape(model, shape):
    hu = np.random.default_rng(0).normal(40, 30, shape).astype(np.int16)
    before = hu.copy()
    restored = model.denoise(hu)
    assert (restored.shape, restored.dtype) == (shape, np.float32) and np.isfinite(restored).all()
    np.testing.assert_array_equal(hu, before)
    np.testing.assert_array_equal(restored, model.denoise(np.asfortranarray(hu, float)))
    if len(shape) == 3 and not (model.reach and shape[0] > 1):
        np.testing.assert_array_equal(restored[-1], model.denoise(hu[-1]))


def test_strength(model):
    hu = image(shape=(64, 64))
    np.testing.assert_array_equal(model.denoise(hu, 0), hu)
    np.testing.assert_allclose(hu - model.denoise(hu, 0.5), (hu - model.denoise(hu)) / 2, atol=1e-3)


def test_padding_metal_and_quiet_scans_are_left_alone(model):
    hu, results = image(5, shape=(64, 64)), []
    hu[30:33, 30:33] = 9000
    for padding in (-3024, -1500, -1000, 0):
        hu[:, :6] = padding
        restored = model.denoise(hu)
        assert (restored[:, :6] == padding).all() and (restored[30:33, 30:33] == 9000).all()
        results.append(restored[:, 8:])
    assert np.ptp(results, axis=0).max() == 0
    for quiet in (image(noise_hu=3, shape=(64, 64)), np.zeros((64, 64)), anatomy_slice(1, 0.5, "chest")):
        np.testing.assert_array_equal(model.denoise(quiet), quiet)


@pytest.mark.parametrize(
    "bad", [np.zeros(5), np.zeros((0, 4)), [[np.nan, 1]], np.eye(64), image() + 1024, [["a"]], np.zeros((2049, 4))]
)
def test_bad_arrays(bad):
    with pytest.raises(ldct.InputError):
        load("gusl").denoise(bad)


def test_damaged_and_foreign_files(tmp_path):
    content, path = STORED["gusl"].read_bytes(), tmp_path / "model"
    flipped = content[:3000] + bytes([content[3000] ^ 1]) + content[3001:]
    for damaged in (b"", b"\x80\x04K\x01.", content[:-50], flipped):
        path.write_bytes(damaged)
        with pytest.raises(ldct.InputError, match="model: is damaged"):
            ldct.load(path)
    with open_model(STORED["gusl"]) as (metadata, arrays):
        write_model(path, metadata, arrays | {"stage0/forest/features": arrays["stage0/forest/features"] + 10_000})
    with pytest.raises(ldct.InputError, match="unknown feature"):
        ldct.load(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", json.dumps({"format": 2}))
    with pytest.raises(ldct.InputError, match="upgrade"):
        ldct.load(path)


def test_gusl_and_help_load_nothing_heavy():
    code = """
import sys, ldct.cli
ldct.cli.build_parser()
assert "numpy" not in sys.modules
import ldct.commands.denoise, ldct.commands.train, ldct.commands.evaluate
ldct.load("gusl").denoise([[0, 90], [-50, 20]])
print(sorted({"tensorflow", "keras", "xgboost"} & set(sys.modules)))"""
    assert finish(start_python("-c", code))[0] == "[]\n"


def test_bundled_models_are_small():
    assert sum(ldct.model_path(name).stat().st_size for name in ldct.BUNDLED) < 3e6


@pytest.mark.parametrize("name", ldct.BUNDLED)
@pytest.mark.parametrize(("dose", "kernel"), [(0.25, "soft"), (0.1, "sharp")])
def test_bundled_models_follow_the_noise(name, dose, kernel):
    phantom = phantom_scan(5, 1, dose=dose, kernel=kernel)
    low, full = phantom.low[0], phantom.full[0]
    assert window_scores(load(name).denoise(low), full)[0] > window_scores(low, full)[0] + 2


@pytest.mark.parametrize(("name", "least"), [("gusl", 33.75), ("adain", 32.85)])
def test_bundled_models_on_l506(real_ct, name, least):
    fitted, test = find_datasets(scan(real_ct / "aapm-b30"), Choice())[0].split()
    marks = set(load(name).training["scans"])
    assert marks.isdisjoint(marks_of(test.full)) and marks.issuperset(marks_of(fitted.full))
    scores = assess(load(name), test).scores
    assert scores["window_psnr"] > least and scores["lesion_survival"] > 0.82
    if name == "gusl":
        assert scores["speck_survival"] > 0.85
    else:
        assert 0.9 < scores["noise_ratio"] < 1.1 and scores["texture_gap"] < 0.1


def test_bundled_gusl_on_thin_slices(real_ct):
    full, low = (read(path)[0] for path in sorted((real_ct / "aapm-thin").iterdir()))
    assert window_scores(load("gusl").denoise(low), full)[0] > window_scores(low, full)[0] + 3


@pytest.mark.parametrize("name", ldct.BUNDLED)
def test_bundled_models_do_no_harm_on_other_scanners(real_ct, name):
    for series in scan(real_ct / "other-scanners").series:
        hu = slices_of(series)[len(series.frames) // 2]
        restored = load(name).denoise(hu)
        assert max(map(abs, tissue_shifts(restored, hu).values())) < 2, series.location
        assert anatomy_share(tame(hu), tame(restored)) < 0.2, series.location
        kept = padding_mask(hu) | (hu >= 2500)
        np.testing.assert_array_equal(restored[kept], hu[kept])


@pytest.mark.parametrize("name", ["load", "load_data", "train", "evaluate", "export"])
def test_public_functions_show_their_signatures(name):
    """Annotations are evaluated on demand, which fails on a name that is imported only for the type checker."""
    assert inspect.signature(getattr(ldct, name)).parameters
