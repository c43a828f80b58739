"""What a field means holds alike in a run, in the command and in Python."""

import subprocess
import sys
import threading
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import couplet

COMMAND = str(Path(sys.executable).with_name("couplet"))
NAN = np.nan


def cells(count):
    """Two rows of so many equal cells, which span a patch so small that it is flat."""
    lon = (np.arange(count) + 0.5) * 0.004 / count
    return {
        "lon": ("lon", lon, {"units": "degrees_east"}),
        "lat": ("lat", [-0.001, 0.001], {"units": "degrees_north"}),
    }


def grid(count):
    return couplet.Grid.lonlat(*(axis[1] for axis in cells(count).values()))


def rows(values):
    return np.stack([values, values], axis=-2)


@dataclass
class Case:
    """Two daily records of six cells in a row, which go to two cells and then to one record."""

    attributes: dict
    given: list
    regridded: list
    over_both_days: list | None
    """The mean, or for sums the sum. Classes have none."""
    options: dict = field(default_factory=dict)
    dtype: str = "f8"


NUMBERS = [[1, 2, 4, 0, 0, 3], [3, 4, 4, 6, 6, 9]]
MEANS, TOTALS = [[7 / 3, 1], [11 / 3, 7]], [[7, 3], [11, 21]]
CODES, COMMONEST = [[1, 9, 1, 5, 5, 2], [9, 9, 1, 2, 5, 2]], [[1, 5], [9, 2]]
BEARINGS = [[330, 350, 10, 80, 90, 100], [350, 10, 30, 160, 180, 200]]
WAVES = {"standard_name": "sea_surface_wave_from_direction", "units": "degree"}
CASES = {
    "mean": Case({"units": "K"}, NUMBERS, MEANS, [3, 4]),
    "integers": Case({}, NUMBERS, MEANS, [3, 4], dtype="i2"),
    "total": Case({"cell_methods": "area: sum"}, NUMBERS, TOTALS, [9, 12], dtype="i4"),
    "stated total": Case({}, NUMBERS, TOTALS, [9, 12], {"quantity": "total"}),
    "overridden": Case({"cell_methods": "area: sum"}, NUMBERS, MEANS, [3, 4], {"quantity": "mean"}),
    "flow": Case({"units": "m3 s-1"}, NUMBERS, TOTALS, [9, 12], {"method": "runoff"}),
    "stream function": Case({"units": "m3 s-1"}, NUMBERS, MEANS, [3, 4]),
    "class": Case({"flag_values": [1, 2, 5, 9]}, CODES, COMMONEST, None, dtype="i1"),
    "stated class": Case({}, CODES, COMMONEST, None, {"quantity": "class"}, dtype="i1"),
    "direction": Case(WAVES, BEARINGS, [[350, 90], [10, 180]], [0, 135]),
    "stated direction": Case(
        {}, BEARINGS, [[350, 90], [10, 180]], [0, 135], {"quantity": "direction"}
    ),
    "difference": Case(
        {"units": "degC", "units_metadata": "temperature: difference"},
        NUMBERS,
        MEANS,
        [3, 4],
        {"units": "K"},
    ),
}


def is_direction(name):
    return name.endswith("direction")


def has_sums(name, case):
    """Classes and directions make no sums, nor do rates."""
    is_rate = "s-1" in case.attributes.get("units", "")
    return not (case.over_both_days is None or is_direction(name) or is_rate)


def assert_values(name, found, expected):
    error = np.asarray(found, float) - rows(np.asarray(expected, float))
    if is_direction(name):
        error = (error + 180) % 360 - 180
    assert np.abs(error).max() < 1e-6, f"{name}: {found}"


def command(*arguments, folder):
    done = subprocess.run([COMMAND, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def forcing(cases, kind):
    """Instants at the start of each day, or means or sums that are stamped at its end."""
    time = {"units": "days since 2000-01-01"} | ({} if kind == "point" else {"bounds": "edges"})
    data = xr.Dataset(
        coords=cells(6) | {"time": ("time", [0.0, 1] if kind == "point" else [1.0, 2], time)}
    )
    if kind != "point":
        data["edges"] = ("time", "two"), [[0.0, 1], [1, 2]]
    for name, case in cases.items():
        methods = f"{case.attributes.get('cell_methods', '')} time: {kind}".strip()
        values = rows(np.array(case.given, case.dtype))
        data[name.replace(" ", "_")] = (
            ("time", "lat", "lon"),
            values,
            case.attributes | {"cell_methods": methods},
        )
    return data


@pytest.mark.parametrize("kind", ["point", "mean", "sum"])
def test_a_run_the_command_and_python_give_the_same_values(run, tmp_path, kind):
    cases = {name: case for name, case in CASES.items() if kind != "sum" or has_sums(name, case)}
    source = forcing(cases, kind)
    source.to_netcdf(tmp_path / "in.nc")
    xr.Dataset({"z": (("lat", "lon"), np.zeros((2, 2)))}, cells(2)).to_netcdf(tmp_path / "to.nc")

    sections = {
        "in": 'kind = "data"\nfile = "in.nc"\n',
        "each": 'kind = "archive"\nfile = "each.nc"\ngrid = "to.nc"\n',
        "both": 'kind = "archive"\nfile = "both.nc"\ngrid = "to.nc"\n',
    }
    reduction = "sum" if kind == "sum" else "mean"
    for name, case in cases.items():
        key = name.replace(" ", "_")
        options = [f'{option} = "{value}"' for option, value in case.options.items()]
        sections["in"] += f'produce.{key}.every = "1d"\n'
        sections["each"] += f"consume.{key} = {{ {', '.join(options)} }}\n"
        options += ['every = "2d"', f'time = "{reduction}"']
        if case.over_both_days is not None:
            sections["both"] += f"consume.{key} = {{ {', '.join(options)} }}\n"
    text = "".join(f"[component.{name}]\n{body}" for name, body in sections.items())
    (tmp_path / "x.toml").write_text(f'[run]\nname = "{run.name}"\nstart = "2000-01-01"\n{text}')
    assert "warning" not in command("run", "x.toml", folder=tmp_path)
    each, both = (
        xr.load_dataset(tmp_path / name, decode_times=False) for name in ("each.nc", "both.nc")
    )

    for name, case in cases.items():
        key = name.replace(" ", "_")
        flags = [f"--{option}={value}" for option, value in case.options.items()]
        said = command(
            "regrid", "in.nc", "out.nc", "--to=to.nc", f"--var={key}", *flags, folder=tmp_path
        )
        assert said == ""
        by_command = xr.load_dataset(tmp_path / "out.nc", decode_times=False)[key]
        # Python's regridder converts no units, which leaves a difference as it is.
        options = {option: value for option, value in case.options.items() if option != "units"}
        by_python = couplet.Regridder(source, tmp_path / "to.nc", **options)(source[key])
        for found in (by_command, by_python, each[key]):
            assert_values(name, found, case.regridded)
        if case.over_both_days is None:
            assert by_command.encoding["dtype"] == case.dtype
        else:
            assert_values(name, both[key][0], np.multiply(case.over_both_days, 1 + (kind == "sum")))

    plan = command("check", "x.toml", folder=tmp_path)
    assert "total, by its cell_methods: shared out by area" in plan
    assert "mean, by the option `quantity`" in plan


def exchange(loop, values, target=2, produce=None, **consume):
    producer, consumer = loop(grid(len(values)), grid(target), produce, **consume)
    producer.send(0, rows(np.array(values, float)))
    return consumer.get(0)[0]


@pytest.mark.parametrize("name", CASES)
def test_a_models_fields_are_treated_like_a_files(loop, name):
    case = CASES[name]
    attributes = {key: str(value) for key, value in case.attributes.items()}
    options = dict(case.options)
    produce = {"units": attributes.pop("units", None), "quantity": options.pop("quantity", None)}
    found = exchange(loop, case.given[0], 2, produce | {"attributes": attributes}, **options)
    assert_values(name, rows(found), case.regridded[0])


def test_a_named_method_holds_with_a_note(loop, capfd):
    found = exchange(loop, CODES[0], 2, {"quantity": "class"}, method="conservative")
    assert found == pytest.approx([11 / 3, 4])
    assert 'averaged; method = "largest" keeps them' in capfd.readouterr().err


def test_directions_are_interpolated_in_time_and_converted(loop):
    produce = {"quantity": "direction", "units": "rad", "every": 2}
    producer, consumer = loop(grid(2), None, produce, every=1, time="linear", units="degree")
    producer.send(0, np.radians(rows([350, 100])))
    producer.send(2, np.radians(rows([30, 200])))
    assert consumer.get(0)[0] == pytest.approx([350, 100])
    assert consumer.get(1)[0] == pytest.approx([10, 150])


@pytest.mark.parametrize(
    ("produce", "consume", "words"),
    [
        ({"quantity": "class"}, {"every": 2, "time": "mean"}, "classes"),
        ({"quantity": "class"}, {"time": "linear"}, "classes"),
        ({"quantity": "class"}, {"budget": True}, "budget"),
        ({"quantity": "class", "fraction": True}, {}, "fraction"),
        ({"quantity": "direction"}, {"every": 2, "time": "max"}, "directions"),
        ({"quantity": "direction"}, {"budget": True}, "budget"),
        ({"quantity": "total", "fraction": True}, {}, "fraction"),
        ({}, {"quantity": "total", "offset": 1}, "offset"),
    ],
)
def test_what_has_no_right_answer_is_refused(run, produce, consume, words):
    with pytest.raises(couplet.Error, match=f'{words}.*quantity = "mean"'), run.alone() as task:
        task.produce("f", grid(4), every=1, **produce)
        task.consume("f", grid(2), **consume)
        task.start()


def test_merged_totals_are_added_up_and_a_budget_counts_them(run):
    with run.alone() as task:
        fine = task.produce("fine", grid(4), every=1, quantity="total")
        coarse = task.produce("coarse", grid(2), every=1, quantity="total")
        both = task.consume("f", grid(2), source=["a", "a"], field=["fine", "coarse"], budget=True)
        task.start()
        fine.send(0, rows([1.0, 2, 3, 4]))
        coarse.send(0, rows([10.0, NAN]))
        assert both.get(0)[0] == pytest.approx([13, 7])
    (budget,) = task.budgets
    assert (budget.sent, budget.received) == pytest.approx((40, 40))


@pytest.mark.parametrize(("second", "words"), [("mean", "another is a mean"), ("class", "a list")])
def test_unlike_quantities_are_not_merged(run, second, words):
    with pytest.raises(couplet.Error, match=words), run.alone() as task:
        task.produce("p", grid(4), every=1, quantity="total")
        task.produce("q", grid(4), every=1, quantity=second)
        task.consume("f", grid(2), source=["a", "a"], field=["p", "q"])
        task.start()


def test_attributes_count_whichever_rank_gives_them(run):
    def half(rank):
        with run.join("b", rank=rank, tasks=2) as task:
            attributes = {"units_metadata": "temperature: difference"} if rank else {}
            tile = np.s_[rank : rank + 1, :]
            own = task.produce(
                "f", grid(2), tile=tile, every=1, units="degC", attributes=attributes
            )
            task.start()
            own.send(0, [[2.0, 2.0]])

    ranks = [threading.Thread(target=half, args=[rank]) for rank in range(2)]
    for rank in ranks:
        rank.start()
    with run.join("a") as task:
        assert "units_metadata" in task.discover("f").attributes
        warming = task.consume("f", grid(2), units="K")
        task.start()
        assert (warming.get(0) == 2).all()
    for rank in ranks:
        rank.join()


def turned():
    """A grid whose rows run north."""
    lat, lon = np.meshgrid([-0.001, 0.001], [0.003, 0.001])
    return couplet.Grid.curvilinear(lon, lat)


def winds(task, source, vector):
    for name, axis in ("ux", "vy"):
        attributes = {"standard_name": f"{axis}_wind"}
        yield task.produce(name, source, every=1, attributes=attributes)
        yield task.consume(name, grid(4), vector=vector)


@pytest.mark.parametrize(("vector", "expected"), [(["u", "v"], [0, 1]), (False, [1, 0])])
def test_a_component_along_a_turned_grid_is_turned_or_left_as_asked(run, vector, expected):
    with run.alone() as task:
        u, east, v, north = winds(task, turned().with_angles(), vector)
        task.start()
        u.send(0, np.ones((2, 2)))
        v.send(0, np.zeros((2, 2)))
        assert [east.get(0)[0, 1], north.get(0)[0, 1]] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("vector", "words"), [(None, "vector = false"), (["u", "v"], "no angles")])
def test_a_component_that_would_point_nowhere_is_refused(run, vector, words):
    with pytest.raises(couplet.Error, match=words), run.alone() as task:
        list(winds(task, turned(), vector))
        task.start()


def test_a_restart_may_gain_a_quantity_and_change_nan(run, tmp_path):
    def leg(produce, start, **options):
        options |= {"checkpoint_every": 2, "checkpoint_dir": tmp_path, "stateless": True}
        with run.alone(**options) as task:
            producer = task.produce("f", grid(4), every=1, units="degC", **produce)
            consumer = task.consume("f", grid(2), units="K", lag=1)
            task.start()
            for time in range(start, start + 3):
                task.checkpoint_due(time)
                found = consumer.get(time)
                producer.send(time, np.ones((2, 4)))
        return found[0, 0]

    def latest():
        return max(tmp_path.iterdir())

    assert leg({}, 0) == 274.15
    assert leg({"quantity": "difference", "nan": "error"}, 2, restart=latest()) == 1
    with pytest.raises(couplet.Error, match="quantity was difference"):
        leg({}, 4, restart=latest())


@pytest.mark.parametrize("options", [{}, {"fill": "nearest"}, {"normalize": "cell"}])
def test_a_missing_layer_of_a_total_counts_the_same_on_equal_grids_as_on_others(options):
    flat = couplet.Grid.named("r4x2")
    source = flat.with_levels([5, 15], [0, 10, 20])
    amounts = np.full(source.shape, 8.0)
    amounts[1, 0] = np.nan
    for lat, rows in [(flat.lat, [4, 8]), (flat.lat[::-1], [8, 4])]:
        target = couplet.Grid.lonlat(flat.lon, lat).with_levels([10], [0, 20])
        regrid = couplet.Regridder(
            source, target, quantity="total", vertical="conservative", **options
        )
        np.testing.assert_allclose(regrid(amounts)[0, :, 0], rows)


@pytest.mark.parametrize("options", [{}, {"normalize": "cell"}, {"conserve": "global"}])
def test_the_largest_of_three_equal_directions_is_one_of_them(loop, options):
    produce = {"quantity": "direction"}
    producer, consumer = loop("r3x1", "r1x1", produce, method="largest", **options)
    producer.send(0, [[10.0, 170.0, 270.0]])
    assert consumer.get(0).item() == 10


def test_the_largest_of_directions_that_are_interpolated_is_refused(run):
    with pytest.raises(couplet.Error, match="cannot pick among directions"), run.alone() as task:
        task.produce("f", "r3x1", every=2, quantity="direction")
        task.consume("f", "r1x1", every=1, time="linear", method="largest")
        task.start()


def test_totals_on_points_are_not_averaged_by_a_merge(run):
    points = couplet.Grid.points([0, 10], [0, 10])
    with pytest.raises(couplet.Error, match="added up only on cells"), run.alone() as task:
        for name in "fg":
            task.produce(name, points, every=1, quantity="total")
        task.consume("sum", points, source=["a", "a"], field=["f", "g"])
        task.start()
