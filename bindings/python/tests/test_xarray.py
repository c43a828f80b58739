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
    ds = xr.load_dataset(tmp_path / "in.nc")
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
    field = ds.t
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


def test_other_coordinates_are_refused(run, ds):
    moved = ds.assign_coords(lon=LON + 1)
    deep = GRID.with_levels([1, 2, 3])
    with run.alone() as task:
        producer = task.produce("a", GRID, every=1)
        task.consume("a", GRID)
        task.start()
        for attempt in [
            lambda: producer.send(0, moved.people),
            lambda: couplet.Regridder(GRID, "r8x4")(moved.people),
            lambda: couplet.Regridder(ds, "r8x4")(moved.people),
            lambda: couplet.Regridder(ds, "r8x4")(moved),
            lambda: couplet.Regridder(ds, "r8x4").vector(ds.people, moved.people),
            lambda: couplet.Regridder(deep, deep)(ds.t),
            lambda: couplet.analysis.area_mean(moved.people, GRID),
            lambda: GRID.with_mask(moved.soil > 0),
        ]:
            with pytest.raises(couplet.InvalidError, match=r"not those of the grid.*`\.values`"):
                attempt()
        producer.send(0, moved.people.values)
    regrid = couplet.Regridder(ds, "r8x4")
    assert regrid(moved.people.drop_vars(["lon", "lat"])).equals(regrid(ds.people))


def test_an_array_finds_the_places_that_it_left_in_its_dataset():
    source = curvilinear().reset_coords()
    source = source.assign_coords(x=("x", np.arange(10), {"axis": "X"}))
    source = source.assign_coords(y=("y", np.arange(8), {"axis": "Y"}))
    regrid = couplet.Regridder(source, "global_2")
    assert regrid(source.v[::-1].T).equals(regrid(source).v)
    with pytest.raises(couplet.InvalidError, match="not those of the grid"):
        regrid(source.v.assign_coords(x=source.x + 5))


def test_a_mask_is_put_in_order(ds):
    mask = ds.people > 0.5
    for other in [mask.T, mask[::-1]]:
        assert np.array_equal(GRID.with_mask(other).mask, mask)


def test_a_valid_range_holds_only_for_values_as_they_were_read(ds, tmp_path):
    kelvin = (ds.people * 20 + 280).assign_attrs(
        cell_methods="", valid_range=np.uint16([7500, 17500])
    )
    kelvin[0, 0] = 400
    packing = {"people": {"dtype": "u2", "scale_factor": 0.02, "_FillValue": 0}}
    kelvin.expand_dims(time=2).to_netcdf(tmp_path / "in.nc", encoding=packing)
    read = xr.load_dataarray(tmp_path / "in.nc")
    regrid = couplet.Regridder(ds, GRID)
    assert regrid(read).isnull().sum() == 2 and regrid(read[0]).isnull().sum() == 1
    with xr.set_options(keep_attrs=True):
        for changed in [read - 273.15, read.mean("time"), read.where(read.lat > 0)]:
            assert np.array_equal(regrid(changed), changed, equal_nan=True)
        read -= 273.15
    with pytest.raises(couplet.InvalidError, match="delete its valid_range"):
        regrid(read)


def test_a_result_has_the_targets_own_dimensions_and_labels(ds, tmp_path):
    stations = xr.Dataset(
        {"seen": ("station", [1.0, 2, 3]), "lon": ("station", [15.0, 45, 75])},
        {
            "lat": ("station", [15.0, 45, 75]),
            "station": list("abc"),
            "time": ("station", [1, 2, 3]),
        },
    )
    regrid = couplet.Regridder(ds, stations, method="nearest")
    for found in [regrid(ds.t), regrid(ds[["t"]]).t]:
        assert (found - stations.seen).dims == ("time", "lev", "station")
        assert found.time.equals(ds.time) and found.lat.units == "degrees_north"
        assert found.sel(station="b")[0, 1] == ds.t.sel(lon=45, lat=45)[0, 1]
    track = stations.drop_vars(["time", "station"]).rename(station="time")
    assert couplet.Regridder(ds, track, method="nearest")(ds.t).dims == ("time", "lev", "cell")

    axis = np.float32([10.1, 20.1, 30.1])
    box = xr.Dataset(coords={"longitude": axis, "latitude": axis})
    box.to_netcdf(tmp_path / "box.nc")
    for target in [box, tmp_path / "box.nc"]:
        found = couplet.Regridder(ds, target)(ds)
        assert found.people.dims == ("latitude", "longitude") and "lon" not in found.variables
        assert found.longitude.equals(box.longitude.assign_coords(height=2.0))
        assert couplet.Grid.from_dataset(found, "people") == couplet.Grid.from_dataset(box)

    rows = curvilinear().rename(x="i", y="j", lon="longitude", lat="latitude")
    found = couplet.Regridder(ds, rows.assign_coords(i=np.arange(1, 11)))(ds.people)
    assert found.dims == ("j", "i") and {*found.coords} == {"i", "longitude", "latitude", "height"}
    tiles = xr.concat(
        [rows, rows.assign_coords(longitude=rows.longitude + 90)], "tile", coords="all"
    )
    assert couplet.Regridder(ds, tiles, method="nearest")(ds.soil).sizes == tiles.sizes


def test_the_missing_value_is_marked(ds, tmp_path):
    north = ds[["t"]].where(ds.lat > 0)
    found = couplet.Regridder(ds, "r8x4", missing=-999)(north)
    found.to_netcdf(tmp_path / "out.nc")
    assert found.t.min() == -999
    assert xr.load_dataset(tmp_path / "out.nc").t.equals(couplet.Regridder(ds, "r8x4")(north).t)


def test_a_tree_is_regridded_node_by_node(ds):
    regrid = couplet.Regridder(ds, "r8x4")
    tree = xr.DataTree.from_dict({"/": ds.drop_vars(["t", "people", "soil"]), "a/b": ds[["t"]]})
    for found in [regrid(tree), tree.map_over_datasets(regrid)]:
        assert found["a/b"].t.equals(regrid(ds).t) and found.co2.equals(ds.co2)


@pytest.mark.parametrize("kind", ["lonlat", "curvilinear", "rotated"])
def test_bounds_and_the_like_may_be_coordinates(ds, tmp_path, kind):
    rotated = couplet.Grid.rotated([-9, 0, 9], [-9, 0, 9], pole_lon=-162, pole_lat=39)
    rows = couplet.Grid.curvilinear(rotated.lon, rotated.lat)
    grid = {"lonlat": GRID, "curvilinear": rows, "rotated": rotated}[kind]
    source = couplet.Regridder(ds, grid)(ds[["t", "people"]].rename(people="area"))
    source.t.attrs["cell_measures"] = "area: area"
    source["time_bnds"] = ("time", "ends"), np.c_[ds.time, ds.time + np.timedelta64(1, "D")]
    source.time.attrs["bounds"] = "time_bnds"
    source.time.encoding["units"] = "days since 2000-01-01"
    source.to_netcdf(tmp_path / "in.nc")
    plain = xr.load_dataset(tmp_path / "in.nc")
    linked = xr.load_dataset(tmp_path / "in.nc", decode_coords="all")
    expected, regrid = (
        couplet.Regridder(plain, "r36x18")(plain),
        couplet.Regridder(linked, "r36x18"),
    )
    assert regrid.source == grid and regrid(linked.t).variable.equals(expected.t.variable)
    regrid(linked).to_netcdf(tmp_path / "out.nc")
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "out.nc"), expected.set_coords("area"))
    back = couplet.Regridder(ds, linked)(ds[["t"]])
    assert couplet.Grid.from_dataset(back.isel(lev=0)) == grid


@pytest.mark.parametrize("units", ["months since 1960-01-01", "hour since 0000-01-01 00:00:00"])
def test_a_path_may_have_times_that_are_no_dates_to_xarray(ds, tmp_path, units):
    path = tmp_path / "in.nc"
    ds.assign_coords(time=("time", [0.5, 1.5], {"units": units})).to_netcdf(path)
    regrid = couplet.Regridder(path, "r8x4")
    found = regrid(path)
    ds.to_netcdf(path)  # NetCDF refuses this if the file has been left open.
    assert (
        found.time.units == units and list(found.time) == [0.5, 1.5] and found.t.shape[2:] == (4, 8)
    )


def test_another_process_makes_the_weights_once(ds):
    regrid = couplet.Regridder(ds, "r8x4")
    lazy = regrid(ds.t.chunk(time=1, lev=1))
    script = """if True:
        import pickle, sys
        from couplet import _core
        made, make = [], _core.Regridder
        _core.Regridder = lambda *given: made.append(1) or make(*given)
        lazy, regrid = pickle.load(sys.stdin.buffer)
        values = [pickle.loads(lazy).compute().values for _ in range(3)]
        values += [pickle.loads(regrid)(values[0][..., :1, :1].repeat(6, 2).repeat(12, 3))]
        pickle.dump((len(made), values[:3]), sys.stdout.buffer)
    """
    sent = pickle.dumps((pickle.dumps(lazy), pickle.dumps(regrid)))
    done = subprocess.run([sys.executable, "-c", script], input=sent, stdout=subprocess.PIPE)
    made, values = pickle.loads(done.stdout)
    assert made == 1 and all(np.array_equal(it, regrid(ds.t)) for it in values)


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
    assert "pole" not in found and found.u.standard_name == "eastward_wind"
    assert np.array_equal(regrid.vector(source.u, source.v)[1], found.v)
    with pytest.warns(UserWarning, match="still points along"):
        regrid(source.u)


def currents():
    """1 m/s to the east, as components along a curvilinear grid."""
    rlon, rlat = np.arange(-30.0, -20), np.arange(10.0, 18)
    here, ahead = (
        couplet.Grid.rotated(rlon + step, rlat, pole_lon=-162, pole_lat=39) for step in (0, 1e-5)
    )
    angle = np.arctan2(ahead.lat - here.lat, (ahead.lon - here.lon) * np.cos(np.radians(here.lat)))
    on = "y", "x"
    return xr.Dataset(
        {
            "u": (on, np.cos(angle), {"standard_name": "sea_water_x_velocity"}),
            "v": (on, -np.sin(angle), {"standard_name": "sea_water_y_velocity"}),
        },
        {
            "lon": (on, here.lon, {"units": "degrees_east"}),
            "lat": (on, here.lat, {"units": "degrees_north"}),
            "x": ("x", np.arange(10), {"axis": "X"}),
            "y": ("y", np.arange(8), {"axis": "Y"}),
        },
    )


@pytest.mark.parametrize("unstated", [[], ["x"], ["y"]])
@pytest.mark.parametrize("dims", ["yx", "xy"])
@pytest.mark.parametrize("descending", ["", "x", "y", "xy"])
def test_the_axes_decide_which_way_components_point(dims, descending, unstated):
    sea = currents()
    stored = sea.transpose(*dims).isel(dict.fromkeys(descending, slice(None, None, -1)))
    stored = stored.drop_vars(unstated)
    target = couplet.Grid.points([sea.lon[4, 4]], [sea.lat[4, 4]])
    regrid = couplet.Regridder(stored, target, method="bilinear")
    results = [regrid(stored), regrid(stored.drop_vars(["lon", "lat", "x", "y"], errors="ignore"))]
    results.append(
        couplet.Regridder(couplet.Grid.from_dataset(sea), target, method="bilinear")(stored)
    )
    for found in results:
        assert np.allclose([found.u - 1, found.v], 0, atol=1e-3)


def test_axes_of_the_other_handedness_are_refused():
    sea = currents().assign_coords(y=("y", -np.arange(8), {"axis": "Y"}))
    with pytest.raises(couplet.InvalidError, match="to the right of its x axis"):
        couplet.Regridder(sea, "global_2")(sea)


def test_the_command_and_a_run_follow_the_axes_too(run, tmp_path):
    sea = currents()
    target = xr.Dataset({"z": ("p", [0.0])}, {it: ("p", [sea[it][4, 4]]) for it in ("lon", "lat")})
    target.to_netcdf(tmp_path / "to.nc")
    (tmp_path / "run.toml").write_text(f"""
        run = {{name = "{run.name}", duration = "1h"}}
        [component.sea]
        kind = "data"
        file = "in.nc"
        produce = {{u.every = "1h", v.every = "1h"}}
        [component.out]
        kind = "archive"
        file = "out.nc"
        grid = "to.nc"
        consume.u = {{vector = ["u", "v"], method = "bilinear"}}
        consume.v = {{vector = ["u", "v"], method = "bilinear"}}
    """)
    for stored in [sea.transpose("x", "y"), sea.isel(x=slice(None, None, -1))]:
        stored.to_netcdf(tmp_path / "in.nc")
        for arguments in ["regrid in.nc out.nc --to to.nc --method bilinear", "run run.toml"]:
            subprocess.run([COMMAND, *arguments.split()], cwd=tmp_path, check=True)
            found = xr.load_dataset(tmp_path / "out.nc", decode_times=False)
            assert np.allclose([found.u - 1, found.v], 0, atol=1e-3)
            (tmp_path / "out.nc").unlink()


def test_each_variable_is_regridded_by_what_it_means(ds):
    bearings = np.tile([350.0, 10], (6, 6))
    waves = {"standard_name": "sea_surface_wave_from_direction", "units": "degree"}
    ds["waves"] = ("lat", "lon"), bearings, waves
    ds["radians"] = ("lat", "lon"), np.radians(bearings + 90), waves | {"units": "rad"}
    pairs = couplet.Grid.lonlat(np.arange(30, 360, 60), LAT)
    found = couplet.Regridder(ds, pairs)(ds)
    assert np.allclose(np.cos(np.radians(found.waves)), 1) and np.allclose(found.radians, np.pi / 2)
    summed = ds.people.values.reshape(6, 6, 2).sum(-1)
    assert np.allclose(found.people, summed)
    assert np.allclose(couplet.Regridder(GRID, pairs, quantity="total")(ds.people.values), summed)
    as_mean = couplet.Regridder(ds, pairs, quantity="mean")(ds.people)
    assert np.allclose(as_mean, summed / 2)
    assert np.allclose(couplet.Regridder(pairs, GRID)(as_mean.to_dataset()).people[:, ::2], as_mean)
    north = ds.people.where(ds.lat > 0)
    assert couplet.Regridder(ds, pairs, missing=-1)(north).min() == -1
    with pytest.warns(UserWarning, match="'soil' holds classes.*averaged"):
        assert np.allclose(couplet.Regridder(ds, pairs, method="conservative")(ds.soil), 4)
    with pytest.raises(couplet.InvalidError, match=r"'people'.*totals take no `offset`"):
        couplet.Regridder(ds, pairs, offset=1)(ds)


def test_the_fixed_values_of_yacs_weights_are_applied(run, tmp_path):
    links = {"src_address": ("link", [1, 2]), "dst_address": ("link", [1, 1])}
    links["remap_matrix"] = ("link", "num_wgts"), [[0.5], [0.5]]

    def write(name, values):
        fixed = {"fixed_values": ("value", values), "num_dst_per_fixed_value": ("value", [2, 1])}
        fixed["dst_address_fixed"] = "fixed", [5, 4, 3]
        xr.Dataset(links | fixed).to_netcdf(tmp_path / name)
        return tmp_path / name

    source = couplet.Grid.named("r2x1")
    target = couplet.Grid.named("r6x1", mask=[[1, 1, 1, 0, 1, 1]])
    first, second = write("a.nc", [7.0, 8]), write("b.nc", [0.0, -1])
    expected = [[20, np.nan, 8, np.nan, 7, np.nan]]
    regrid = couplet.Regridder(source, target, weights=first, scale=10)
    assert np.array_equal(regrid([[1.0, 3]]), expected, equal_nan=True)
    with run.alone() as task:
        producer = task.produce("a", source, every=1)
        one = task.consume("a", target, weights=first, scale=10)
        other = task.consume("b", target, field="a", weights=second, scale=10)
        task.start()
        producer.send(0, [[1.0, 3]])
        assert np.array_equal(one.get(0), expected, equal_nan=True)
        assert other.get(0)[0, ::2].tolist() == [20, -1, 0]
    with pytest.raises(couplet.InvalidError, match="fixed values"):
        regrid.save_weights(tmp_path / "saved.nc")
    with pytest.raises(couplet.InvalidError, match="target of 5 cells"):
        couplet.Regridder(source, "r4x1", weights=first)


def test_a_dataset_without_coordinates_takes_those_of_the_source():
    source = curvilinear()
    regrid = couplet.Regridder(source, "global_2")
    assert regrid(source.drop_vars(["lon", "lat"]).transpose()).v.equals(regrid(source).v)


def test_the_package_needs_no_xarray():
    script = "import sys, couplet; couplet.Regridder('r2x1', 'r1x1')([[1, 2]]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert b"numpy" in loaded and b"xarray" not in loaded
