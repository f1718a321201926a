"""What the machine can do to a run ends in a result or a message, never in a traceback or a wait."""

import os
import shutil
import sys
import zipfile

import numpy as np
import pytest
from ct_files import FIXTURES, ROOT, finish, image, start_python, write_series

from data_prep import dicom_pixels, download

KERNEL = "from gusl.pyramid import upscale; import numpy; print(upscale(numpy.ones((4, 4), 'f')).mean())"
unix = pytest.mark.skipif(sys.platform == "win32", reason="needs Unix")


def test_a_broken_numba_cache_is_mended(tmp_path):
    finish(start_python("-c", KERNEL, NUMBA_CACHE_DIR=str(tmp_path)))
    (index,), (code,) = tmp_path.rglob("*.nbi"), tmp_path.rglob("*.nbc")
    for path in (index, code):
        path.write_bytes(path.read_bytes()[:50])
        assert finish(start_python("-c", KERNEL, NUMBA_CACHE_DIR=str(tmp_path)))[0] == "1.0\n"
        assert path.stat().st_size > 50


def test_with_nowhere_to_keep_a_numba_cache(tmp_path):
    """A file stands where each folder would be made, which stops root too."""
    shutil.copytree(ROOT / "gusl", tmp_path / "gusl", ignore=shutil.ignore_patterns("__pycache__"))
    (blocked := tmp_path / "gusl" / "__pycache__").touch()
    places = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    assert finish(start_python("-c", KERNEL, cwd=tmp_path, **places))[0] == "1.0\n"


@unix
def test_a_network_after_a_fork_fails_at_once():
    code = f"""
import multiprocessing, ldct
model = ldct.load({str(FIXTURES / "format1" / "proposed-stable.ldct")!r})
def work(_):
    try:
        model.denoise([[0, 90], [-50, 20]], noise_hu=20)
    except ldct.InputError as error:
        return str(error)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.map_async(work, [0]).get(60))"""
    assert "spawn" in finish(start_python("-c", code))[0]


@unix
def test_an_array_that_does_not_fit_on_the_disk(tmp_path):
    np.save(tmp_path / "a.npy", np.array([image(), image()]))
    code = """
import resource, sys, ldct.cli
resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))
sys.exit(ldct.cli.main(["denoise", "a.npy", "b.npy", "--strength", "0"]))"""
    _, errors = finish(start_python("-c", code, cwd=tmp_path, PYTHONDONTWRITEBYTECODE="1"), 2)
    assert "b.npy" in errors and "None" not in errors and os.listdir(tmp_path) == ["a.npy"]  # noqa: PTH208


def test_too_little_memory_is_not_called_damage(command, tmp_path, monkeypatch):
    write_series(tmp_path / "in")
    monkeypatch.setattr(dicom_pixels, "pixel_array", lambda *_, **__: np.empty(2**60, "u1"))
    code, printed = command("denoise", tmp_path / "in", tmp_path / "out")
    assert code == 2 and "too little memory" in printed


@pytest.mark.parametrize("content", ["", "[1]", "\0\0"])
def test_a_damaged_record_of_a_run(command, tmp_path, content):
    for dose, noise in (("low", 24), ("full", 12)):
        write_series(tmp_path / "in" / dose, noise_hu=noise)
    (tmp_path / "m.run").mkdir()
    (tmp_path / "m.run" / "run.json").write_text(content)
    code, printed = command("train", "gusl", "--data", tmp_path / "in", "--out", tmp_path / "m")
    assert code == 2 and "run.json: is damaged" in printed


@unix
def test_looping_links(command, tmp_path):
    write_series(tmp_path / "in")
    (loop := tmp_path / "loop").symlink_to(loop)
    for arguments in ((loop, tmp_path / "out"), (tmp_path / "in", loop), (tmp_path / "in", loop / "out")):
        code, printed = command("denoise", *arguments)
        assert code == 2 and "loop" in printed.removeprefix(f"error: {tmp_path}")
    (tmp_path / "in" / "loop").symlink_to("loop")
    assert command("denoise", tmp_path / "in", tmp_path / "out")[0] == 1


def test_a_locked_zip_under_a_tilde(tmp_path, monkeypatch, capsys):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a", "text")
        archive.getinfo("a").flag_bits |= 1
    monkeypatch.setenv("HOME", str(tmp_path))
    assert download.main(["--zips=~/a.zip", "--out", str(tmp_path / "out")]) == 2
    assert "password" in capsys.readouterr().err
