import signal
import time
import zipfile

import numpy as np
import pytest
from ct_files import finish, start_python

from ldct_core import atomic
from ldct_core.errors import InputError
from ldct_core.model_file import open_model, write_model
from ldct_core.parallel import threaded_map
from ldct_core.runs import claim
from ldct_core.slices import fingerprint


@pytest.mark.parametrize("nameless", [True, False])
def test_a_failed_write_changes_nothing(tmp_path, monkeypatch, nameless):
    if not nameless:
        monkeypatch.setattr(atomic, "_nameless_file", lambda folder: None)
    atomic.write_text(tmp_path / "a", "old")
    with pytest.raises(OSError, match="/a"), atomic.atomic_write(tmp_path / "a") as file:
        file.write(b"new")
        raise OSError(28, "No space left on device")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]


@pytest.mark.skipif(not hasattr(atomic.os, "O_TMPFILE"), reason="needs Linux's nameless files")
def test_a_kill_leaves_nothing(tmp_path):
    code = f"""
import os, pathlib, ldct_core.atomic
with ldct_core.atomic.atomic_write(pathlib.Path({str(tmp_path)!r}, "a")) as file:
    file.write(bytes(100000)); os.kill(os.getpid(), 9)"""
    finish(start_python("-c", code), -signal.SIGKILL)
    assert not list(tmp_path.iterdir())


def test_a_pickle_in_a_model_is_not_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    write_model(tmp_path / "model", {}, {})
    with zipfile.ZipFile(tmp_path / "model", "a") as archive, archive.open("a.npy", "w") as member:
        np.save(member, np.array([Trap()]))
    with pytest.raises(InputError, match="damaged"), open_model(tmp_path / "model"):
        pass
    assert not (tmp_path / "ran").exists()


def test_a_run_folder_refuses_other_settings_and_a_second_process(tmp_path):
    with claim(tmp_path, {"rate": 1}), pytest.raises(InputError, match="another process"), claim(tmp_path, {"rate": 1}):
        pass
    with pytest.raises(InputError, match="rate 1 -> 2"), claim(tmp_path, {"rate": 2}):
        pass


def test_fingerprint_sees_one_pixel_and_the_order():
    first, second = np.zeros((2, 3, 4, 4), np.float32)
    second[1, 2, 3] = 1
    assert len({fingerprint(first), fingerprint(second), fingerprint(first, second), fingerprint(second, first)}) == 4
    assert fingerprint(first) == fingerprint(list(first.astype(np.int16)))


def test_threaded_map_keeps_order_and_nests():
    def slow(number):
        time.sleep(0.01 * (number % 2 == 0))
        return sum(threaded_map(abs, range(number)))

    assert list(threaded_map(slow, range(9))) == [sum(range(number)) for number in range(9)]
