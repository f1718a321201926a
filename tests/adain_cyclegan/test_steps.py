"""One device with two samples, two replicas with one each, and JAX must all make the same update."""

import json
import socket

import numpy as np
import pytest
from ct_files import ROOT, finish, start_python

import ldct
from adain_cyclegan.recipe import Noise
from adain_cyclegan.stable.config import StableConfig
from adain_cyclegan.stable.recipe import StableRecipe


def launch(mode, folder, name, **environment):
    script = ROOT / "tests" / "support" / "one_step.py"
    return start_python(script, mode, folder, folder / name, LDCT_PRECISION="float32", **environment)


@pytest.fixture(scope="module")
def single(tmp_path_factory):
    folder, trainer = tmp_path_factory.mktemp("steps"), StableRecipe(StableConfig(width=4), Noise(30, 15)).trainer()
    trainer.generators.to_full.generator.out.kernel.assign(np.full((1, 1, 4, 1), 0.3))  # zero would pass no gradient
    np.savez(folder / "start", *(variable.numpy() for player in trainer.players for variable in player.variables))
    _, errors = finish(launch("single", folder, "single"))
    assert not errors, "TensorFlow should be silent"
    return folder, np.concatenate([weight.numpy().ravel() for one in trainer.players for weight in one.weights])


def assert_same_update(single, name):
    folder, before = single
    expected, found = np.load(folder / "single.npz"), np.load(folder / f"{name}.npz")
    np.testing.assert_allclose(found["losses"], expected["losses"], rtol=1e-3)
    update = expected["weights"] - before
    assert np.mean(update != 0) > 0.6
    assert np.linalg.norm(found["weights"] - expected["weights"]) < 0.02 * np.linalg.norm(update)


def test_mirrored_on_two_logical_devices(single):
    finish(launch("mirrored", single[0], "mirrored"))
    assert_same_update(single, "mirrored")


def test_multi_worker_on_two_local_processes(single):
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        cluster = {"worker": [f"127.0.0.1:{one.getsockname()[1]}" for one in (first, second)]}
    settings = [json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}) for index in (0, 1)]
    workers = [launch("multi-worker", single[0], f"worker{n}", TF_CONFIG=text) for n, text in enumerate(settings)]
    for number, worker in enumerate(workers):
        finish(worker)
        assert_same_update(single, f"worker{number}")
        assert np.load(single[0] / f"worker{number}.npz")["chief"] == (number == 0)


def test_jax(single):
    pytest.importorskip("jax")
    finish(launch("single", single[0], "jax", KERAS_BACKEND="jax", JAX_DISABLE_MOST_OPTIMIZATIONS="1"))
    assert_same_update(single, "jax")


def test_the_bundled_network_denoises_alike_on_jax(unseen, tmp_path):
    pytest.importorskip("jax")
    np.save(tmp_path / "low", low := unseen[0])
    script = "import ldct, numpy as np; np.save('out', ldct.load('adain').denoise(np.load('low.npy')))"
    finish(start_python("-c", script, cwd=tmp_path, KERAS_BACKEND="jax", JAX_DISABLE_MOST_OPTIMIZATIONS="1"))
    expected = ldct.load("adain").denoise(low)
    assert np.std(np.load(tmp_path / "out.npy") - expected) < 0.05 * np.std(low - expected)


def test_onednn_is_off_on_a_cpu_without_avx512(monkeypatch):
    """Numba's LLVM reports the features, and here stands in for an Intel Core, where TensorFlow would turn it on."""
    monkeypatch.delenv("TF_ENABLE_ONEDNN_OPTS", raising=False)
    script = (
        "import llvmlite.binding, os;"
        "llvmlite.binding.get_host_cpu_features = lambda: {'avx2': True, 'avxvnni': True, 'avx512f': False};"
        "import adain_cyclegan.backend; from tensorflow.python.util._pywrap_util_port import IsMklEnabled;"
        "print(os.environ['TF_ENABLE_ONEDNN_OPTS'], IsMklEnabled())"
    )
    assert finish(start_python("-c", script))[0].split() == ["0", "False"]
