import pickle
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

import couplet

with warnings.catch_warnings():
    # Wheels that were built against another NumPy say so when they are imported.
    warnings.simplefilter("ignore")
    import netCDF4  # noqa: F401
    import xarray as xr

LON, LAT = np.arange(15.0, 360, 30), np.arange(-75.0, 90, 30)
GRID = couplet.Grid.lonlat(LON, LAT)
COMMAND = Path(sys.executable).parent / "couplet"


@pytest.fixture
def ds():
    values = np.random.default_rng(1).random((2, 3, 6, 12), np.float32)
    return xr.Dataset(
        {
            "t": (("time", "lev", "lat", "lon"), values, {"units": "K", "valid_max": 0.9}),
            "people": (("lat", "lon"), values[0, 0], {"cell_methods": "area: sum"}),
            "soil": (
                ("lat", "lon"),
                np.arange(72.0).reshape(6, 12) % 2 * 8,
                {"flag_values": [0, 8]},
            ),
            "co2": ("time", [400.0, 401]),
        },
        {
            "time": np.array(["2000-01-01", "2000-01-02"], "M8[ns]"),
            "lev": ("lev", [1000.0, 850, 500], {"units": "hPa"}),
            "lat": LAT,
            "lon": LON,
            "height": 2.0,
        },
        {"title": "a test"},
    )


def curvilinear():
    lon, lat = np.meshgrid(np.arange(10.0, 20), np.arange(40.0, 48))
    lon, lat = lon - 0.5 * (lat - 40), lat + 0.3 * (lon - 10)
    coordinates = {"lon": (("y", "x"), lon), "lat": (("y", "x"), lat)}
    return xr.Dataset({"v": (("y", "x"), lon + 100 * lat)}, coordinates)


def test_a_dataset_comes_back_as_the_command_writes_it(ds, tmp_path):
    ds.to_netcdf(tmp_path / "in.nc")
    command = [COMMAND, "regrid", "in.nc", "out.nc", "--to", "r8x4"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    found = couplet.Regridder(ds, "r8x4")(ds)
    with xr.open_dataset(tmp_path / "out.nc") as written:
        xr.testing.assert_allclose(found.drop_vars("co2"), written)
        assert all(found[name].attrs == written[name].attrs for name in ["t", "lat", "lon"])
    assert found.title == "a test" and found.co2.equals(ds.co2) and found.t.dtype == np.float32
    assert np.isclose(found.people.sum(), ds.people.sum()) and set(found.soil.values.flat) <= {0, 8}
    from_paths = couplet.Regridder(tmp_path / "in.nc", str(tmp_path / "out.nc"))
    xr.testing.assert_allclose(from_paths(tmp_path / "in.nc"), found)


def test_a_grid_is_found_in_a_dataset_an_array_or_a_file(ds, tmp_path):
    assert couplet.Grid.from_dataset(ds) == GRID.with_levels([1000, 850, 500])
    assert couplet.Grid.from_dataset(ds.people) == couplet.Grid.from_dataset(ds, "soil") == GRID
    assert couplet.Grid.from_dataset(xr.Dataset(coords={"lon": LON, "lat": LAT})) == GRID
    description = (
        "gridtype = lonlat\nxsize = 12\nysize = 6\nxfirst = 15\nxinc = 30\nyfirst = -75\nyinc = 30"
    )
    (tmp_path / "grid.txt").write_text(description)
    assert couplet.Grid.from_dataset(tmp_path / "grid.txt") == GRID
    assert GRID.areas.shape == (6, 12) and np.isclose(GRID.areas.sum(), 4 * np.pi * 6.37122e6**2)
    with pytest.raises(couplet.InvalidError, match="longitude and a latitude"):
        couplet.Grid.from_dataset(ds[["co2"]])
    with pytest.raises(couplet.IoError, match="absent"):
        couplet.Grid.from_dataset(tmp_path / "absent.nc")


def test_an_array_in_another_order_is_put_in_the_grids(ds):
    field = ds.t.assign_attrs(valid_max=2)
    regrid = couplet.Regridder(GRID.with_levels(ds.lev), couplet.Grid.named("r8x4", levels=ds.lev))
    expected = regrid(field.values)
    shifted = field.assign_coords(lon=(field.lon + 180) % 360 - 180).sortby("lon")
    for other in [field[:, :, ::-1], field.T, shifted, field[:, ::-1]]:
        found = regrid(other)
        assert type(found) is np.ndarray and np.array_equal(found, expected)
        assert np.array_equal(
            couplet.Regridder(ds, "r8x4")(other).sel(lev=850).transpose("time", ...), expected[:, 1]
        )
    mean = couplet.analysis.area_mean
    assert mean(ds.people.T[::-1, ::-1], GRID) == mean(ds.people.values, GRID)


def test_cells_in_another_order_are_found():
    source = curvilinear()
    regrid = couplet.Regridder(source, "global_2")
    for other in [source.v[::-1], source.v.T, source.v.roll(x=3, roll_coords=True)]:
        xr.testing.assert_identical(regrid(other), regrid(source.v))


def test_other_coordinates_are_taken_as_stored_with_one_warning(ds):
    regrid, moved = couplet.Regridder(GRID, "r8x4"), ds.people.assign_coords(lon=LON + 1)
    with pytest.warns(UserWarning, match="not those of the grid") as heard:
        assert np.array_equal(regrid(moved), regrid(moved.values))
        regrid(moved)
    assert [warning.filename for warning in heard] == [__file__]


def test_a_send_puts_its_tile_in_order(run, ds):
    with run.alone() as task:
        producer = task.produce("a", GRID, tile=np.s_[2:5], every=1, dtype="float32")
        consumer = task.consume("a", GRID, tile=np.s_[2:5])
        task.start()
        producer.send(0, ds.people[2:5][::-1].T)
        sample = couplet.peek(run.name, "a").to_xarray()
        assert np.array_equal(consumer.get(0), ds.people[2:5])
    assert sample.name == "a" and sample.sel(lat=15, lon=45) == ds.people.sel(lat=15, lon=45)


def test_dask_arrays_stay_lazy(ds):
    regrid = couplet.Regridder(ds, "r8x4")
    lazy = pickle.loads(pickle.dumps(regrid))(ds.chunk(time=1, lat=3))
    assert lazy.t.chunks == ((1, 1), (3,), (4,), (8,))
    xr.testing.assert_identical(lazy.compute(), regrid(ds))
    by_hand = xr.apply_ufunc(
        regrid,
        ds.t.chunk(time=1),
        input_core_dims=[["lat", "lon"]],
        output_core_dims=[["y", "x"]],
        dask="parallelized",
        output_dtypes=["f4"],
        dask_gufunc_kwargs={"output_sizes": {"y": 4, "x": 8}},
    )
    assert np.array_equal(by_hand, regrid(ds.t.values))


def test_weights_are_saved_and_loaded(tmp_path):
    source = curvilinear()
    regrid = couplet.Regridder(source, "global_2", method="bilinear")
    regrid.save_weights(tmp_path / "weights.nc")
    again = couplet.Regridder(source, "global_2", weights=tmp_path / "weights.nc")
    xr.testing.assert_allclose(again(source), regrid(source))
    with pytest.raises(couplet.InvalidError, match="target of 16200 cells"):
        couplet.Regridder(source, "r8x4", weights=tmp_path / "weights.nc")


def test_levels_are_interpolated_in_the_sources_units(ds):
    target = ds.isel(lev=[0]).assign_coords(lev=("lev", [92500.0], {"units": "Pa"}))
    ds.t.attrs.clear()
    found = couplet.Regridder(ds, target, vertical="linear")(ds)
    assert found.lev.values == [925] and found.people.equals(ds.people)
    assert np.allclose(found.t[:, 0], ds.t[:, :2].mean("lev"))


def test_components_along_the_grid_are_turned_and_staggered_ones_have_their_own_grid():
    # With its pole on the equator at 90°W, the grid's rows run north at 0°E 0°N.
    pole = {
        "grid_mapping_name": "rotated_latitude_longitude",
        "grid_north_pole_longitude": -90.0,
        "grid_north_pole_latitude": 0.0,
    }

    def field(value, **attrs):
        return ("rlat", "rlon"), np.full((2, 2), value), {"grid_mapping": "pole", **attrs}

    variables = {"u": field(1.0, standard_name="x_wind"), "v": field(0.0, standard_name="y_wind")}
    source = xr.Dataset(
        variables | {"pole": ((), 0, pole), "p": (("lat", "lon"), np.full((6, 12), 7.0))},
        {"rlon": [-91.0, -89], "rlat": [-1.0, 1], "lon": LON, "lat": LAT},
    )
    regrid = couplet.Regridder(source, couplet.Grid.lonlat([-0.2, 0.2], [-0.2, 0.2]))
    found = regrid(source)
    assert np.allclose([found.u, found.v - 1, found.p - 7], 0, atol=1e-2)
    assert "pole" not in found and "standard_name" not in found.u.attrs
    assert np.array_equal(regrid.vector(source.u, source.v)[1], found.v)
    with pytest.warns(UserWarning, match="still points along"):
        regrid(source.u)


def test_a_dataset_without_coordinates_takes_those_of_the_source():
    source = curvilinear()
    regrid = couplet.Regridder(source, "global_2")
    assert regrid(source.drop_vars(["lon", "lat"]).transpose()).v.equals(regrid(source).v)


def test_the_package_needs_no_xarray():
    script = "import sys, couplet; couplet.Regridder('r2x1', 'r1x1')([[1, 2]]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert b"numpy" in loaded and b"xarray" not in loaded
