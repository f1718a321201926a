"""What slices have in common, and going through a stack with each one's neighbours."""

import threading
import weakref
from collections import Counter

import numpy as np
import pytest
from ct_files import volume
from hypothesis import given
from hypothesis import strategies as st

from ldct_core.errors import Unreadable
from ldct_core.kinship import Sketch, kinship
from ldct_core.parallel import threaded_map
from ldct_core.window import OPEN_WINDOWS, Window


@pytest.mark.parametrize("overlap", [0, 0.2, 0.5])
def test_shared_noise_is_measured(overlap):
    first, *others = map(Sketch.of, volume(4, 256, overlap=overlap)[0])
    expected = np.array([2 * overlap, overlap**2, 0]) / (1 + 2 * overlap**2)
    np.testing.assert_allclose([kinship(first, other).shared for other in others], expected, atol=0.04)


def test_other_anatomy_dose_or_size_is_no_kin():
    own, after = volume(2, noise_hu=15)[0]
    assert kinship(Sketch.of(own), Sketch.of(after)).likeness == 1
    for other in (np.roll(after, 50, 0), volume(2, noise_hu=30)[0][1], after[:120], np.zeros_like(own)):
        assert kinship(Sketch.of(own), Sketch.of(other)).likeness == 0


@given(st.integers(1, 40), st.integers(0, 3))
def test_each_slice_is_made_once_and_few_are_held(count, reach):
    made, alive, most, lock = Counter(), weakref.WeakValueDictionary(), [0], threading.Lock()

    def make(number):
        with lock:
            made[number] += 1
            alive[number] = value = np.array([number])
            most[0] = max(most[0], len(alive))
        return value

    window = Window(make, count, reach)

    def around(number):
        return {offset: int(value[0]) for offset, value in window.around(number).items()}

    for number, found in enumerate(threaded_map(around, range(count))):
        assert found == {at - number: at for at in range(count) if abs(at - number) <= reach}
    assert set(made.values()) == {1} and most[0] <= 2 * window.kept


def test_an_unreadable_slice_is_an_error_only_in_its_own_turn():
    def make(number):
        if number == 1:
            raise Unreadable("1.dcm", "it is truncated")
        return number

    window = Window(make, 4, 2)
    assert window.around(2) == {-2: 0, 0: 2, 1: 3}
    with pytest.raises(Unreadable):
        window[1]


def test_windows_that_are_no_longer_used_forget():
    windows = [Window(np.ones, 2, 1) for _ in range(OPEN_WINDOWS + 3)]
    held = [weakref.ref(window[1]) for window in windows]
    assert sum(one() is not None for one in held) == OPEN_WINDOWS
