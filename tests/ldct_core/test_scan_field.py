import numpy as np
import pytest
from ct_files import image, volume

import ldct
from ldct_core.scan_field import get_interior_mask, read_training_slices

RADIUS = np.hypot(*(np.indices((200, 200)) - 99.5))


def test_neither_the_padding_nor_the_rim_reaches_training():
    full = image(0, 10, (200, 200))
    low = np.where(RADIUS > 110, -1000, full + 400 * (RADIUS > 102))
    doses = read_training_slices([[low], [np.where(RADIUS > 111, -1024, full)]], 0)
    np.testing.assert_array_equal(*doses)
    np.testing.assert_array_equal(doses[0][RADIUS < 95], full[RADIUS < 95])
    assert read_training_slices([[low]], 0)[0][RADIUS > 102].max() == -1000


def test_a_body_in_constant_air_keeps_its_outline():
    hu = np.where(RADIUS < 70, image(5, 10, (200, 200)), -1000)
    assert get_interior_mask(hu)[RADIUS < 70].all() and get_interior_mask(volume()[0][0]).all()


def test_unequal_shapes_are_named():
    with pytest.raises(ldct.InputError, match=r"pair 0.*\(8, 9\)"):
        read_training_slices([np.zeros((1, 8, 8)), np.zeros((1, 8, 9))], 0)


def test_the_real_rim_is_removed(real_ct):
    (scan,) = ldct.load_data(real_ct / "tcia-abdomen").only(["L077"]).scans

    def get_largest_block_bias(low, full):
        return np.abs((low - full).reshape(32, 16, 32, 16).mean((1, 3))).max()

    before = [get_largest_block_bias(scan.low[index], scan.full[index]) for index in (0, -1)]
    after = [get_largest_block_bias(*read_training_slices([scan.low, scan.full], index)) for index in (0, -1)]
    assert max(before) > 100 and max(after) < max(before) / 3
