"""Regridding outside any run."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from couplet import Grid, InvalidError, Regridder

FINE = Grid.plane(np.arange(6) + 0.5, np.arange(4) + 0.5)
COARSE = Grid.plane([1, 3, 5], [1, 3])


def block_means(field):
    return field.reshape(*field.shape[:-2], 2, 2, 3, 2).mean(axis=(-3, -1))


@pytest.mark.parametrize("stack", [(), (3,), (2, 3), (0,)])
def test_leading_axes_are_kept(stack):
    field = np.random.default_rng(1).random((*stack, 4, 6))
    assert_allclose(Regridder(FINE, COARSE)(field), block_means(field))


@pytest.mark.parametrize(("given", "wanted"), [("f4", "f4"), (">f4", "f4"), ("i2", "f8")])
def test_only_single_precision_stays_single(given, wanted):
    field = np.arange(24).reshape(4, 6)
    result = Regridder(FINE, COARSE)(field.astype(given))
    assert_array_equal(result, block_means(field).astype(wanted), strict=True)


def test_missing_cells_count_for_nothing_however_they_are_marked():
    field = np.ones((4, 6), int)
    field[:2, :3] = -9
    wanted = [[None, 1, 1], [1, 1, 1]]
    assert Regridder(FINE, COARSE)(np.ma.masked_less(field, 0)).tolist() == wanted
    out, coverage = np.ma.zeros((3, 2), np.int8).T, np.zeros((2, 3))
    assert Regridder(FINE, COARSE, source_missing=-9)(field, out, coverage=coverage) is out
    assert (out.tolist(), coverage.tolist()) == (wanted, [[0, 0.5, 1], [1, 1, 1]])


def test_a_fraction_weights_the_values():
    field, fraction = np.random.default_rng(2).random((2, 5, 4, 6))
    wanted = block_means(field * fraction) / block_means(fraction)
    assert_allclose(Regridder(FINE, COARSE)(field, fraction=fraction), wanted)


def test_a_transposed_field_and_a_consumers_option_are_refused():
    with pytest.raises(InvalidError, match="looks transposed"):
        Regridder(FINE, COARSE)(np.zeros((6, 4)))
    with pytest.raises(InvalidError, match='unknown key "lag"'):
        Regridder(FINE, COARSE, lag=1)


def test_a_regridder_serves_threads_forked_children_and_pickles(run):
    regrid = Regridder("r1024x512", "r8x4", threads=2)
    waves = np.tile(np.sin(np.arange(1024) / 50), (512, 1))
    fields = [waves + offset for offset in range(3)]
    wanted = [Regridder("r1024x512", "r8x4")(field) for field in fields]
    assert np.ptp(wanted[0]) > 1
    with ThreadPoolExecutor() as threads:
        assert_array_equal(list(threads.map(regrid, fields)), wanted)
    assert_array_equal(run.fork(lambda: regrid(fields[1])).result(), wanted[1])
    assert_array_equal(pickle.loads(pickle.dumps(regrid))(fields[2]), wanted[2])
