"""Grids that are not rectilinear, and tiles that list their cells."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from couplet import Grid, InvalidError, Tile

OCTANTS = Grid.unstructured([45, 135], [35, 35], [[0, 90, 0], [90, 180, 0]], [[0, 0, 90]] * 2)


def test_an_unstructured_field_has_one_axis_of_cells(run):
    with run.alone() as task:
        out = task.produce("h", OCTANTS, every=1, tile=Tile(cells=[1, 0]))
        mean = task.consume("h", "r1x1", normalize="cell")
        last = task.consume("h", OCTANTS, tile=Tile.share(OCTANTS, 1, 2))
        task.start()
        out.send(0, np.array([3.0, 1.0]))
        assert_allclose(mean.get(0), [[0.5]])
        assert_array_equal(last.get(0), np.array([3.0]), strict=True)


def test_rotated_curvilinear_and_point_grids_meet(run):
    rotated = Grid.rotated([-1, 0, 1], [0, 1], pole_lon=-162, pole_lat=39.25)
    assert_allclose([rotated.lon[0, 1], rotated.lat[0, 1]], [18, 50.75])
    curvilinear = Grid.curvilinear(rotated.lon, rotated.lat).with_angles()
    with run.alone() as task:
        out = task.produce("h", rotated, every=1)
        listed = task.consume("h", curvilinear, method="idw", tile=Tile(cells=[5, 0]))
        station = task.consume("h", Grid.points([18], [51.25]), method="bilinear")
        task.start()
        out.send(0, np.arange(6.0).reshape(2, 3))
        assert_array_equal(listed.get(0), np.array([5.0, 0.0]), strict=True)
        assert_allclose(station.get(0), [2.5])


def test_transposed_latitudes_are_refused():
    with pytest.raises(InvalidError, match=r"lat must have shape \(2, 3\)"):
        Grid.curvilinear(np.zeros((2, 3)), np.zeros((3, 2)))


def test_tasks_give_their_own_cells_and_others_see_the_whole_grid(run):
    lon, lat = np.meshgrid([10.0, 20.0, 30.0], [0.0, 10.0])
    mask = np.array([[True, True, False], [True, True, True]])

    def ocean(task):
        assert task.all_gather("b", bytes([task.rank])) == [b"\0", b"\1"]
        cells = np.array([[5, -1, 0, 2], [1, 3, 4]][task.rank])
        part = Grid.part((2, 3), cells, lon.flat[cells], lat.flat[cells], mask=mask.flat[cells])
        out = task.produce("h", part.with_angles(), every=1)
        task.start()
        out.send(0, 10.0 + cells)

    peers = [run.peer(ocean, rank=rank, tasks=2) for rank in range(2)]
    with run.join("a") as task:
        grid = task.discover("h").grid
        assert grid == Grid.curvilinear(lon, lat, mask=mask).with_angles()
        field = task.consume("h", grid, tile=Tile(cells=[5, -1, 2, 5]))
        task.start()
        assert_array_equal(field.get(0, np.zeros(4)), [15, 0, np.nan, 15])
    for peer in peers:
        peer.result()


def test_an_indexed_grid_is_copied_to_its_like_and_bad_cells_are_refused(loop):
    out, field = loop(Grid.indexed(3))
    out.send(0, np.arange(3.0))
    assert_array_equal(field.get(0), np.arange(3.0), strict=True)
    assert Grid.indexed((2, 3)).shape == (2, 3)
    for cells in ([0, -2], [0, 0.5]):
        with pytest.raises(InvalidError, match="whole number"):
            Grid.part(4, cells, [0, 1], [0, 1])
