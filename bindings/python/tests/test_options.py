"""Every option has its effect."""

import math
import re
from datetime import datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import couplet
from couplet import Grid

NAN = np.nan
PAIR = Grid.plane([0.5, 1.5], [0.5], y_bounds=[0, 1])
ONE = Grid.plane([1], [0.5], x_bounds=[0, 2], y_bounds=[0, 1])
OFF_CENTRE = Grid.plane([0.75], [0.5], x_bounds=[0, 2], y_bounds=[0, 1])
QUARTERS = Grid.plane([0.25, 0.75, 1.25, 1.75], [0.5], y_bounds=[0, 1])

REGRIDDING = [
    ({}, OFF_CENTRE, [2, 6], [4]),
    ({"method": "bilinear"}, OFF_CENTRE, [2, 6], [3]),
    ({"method": "nearest"}, OFF_CENTRE, [2, 6], [2]),
    ({"method": "bicubic", "bounded": True}, OFF_CENTRE, [2, 6], [3]),
    ({"method": "conservative2"}, QUARTERS, [2, 6], [1, 3, 5, 7]),
    ({"method": "conservative2", "bounded": True}, QUARTERS, [2, 6], [2, 2, 6, 6]),
    ({"method": "largest"}, ONE, [6, 2], [2]),
    ({"method": "runoff", "spread": 2}, QUARTERS, [2, 6], [4, 4, 4, 4]),
    ({}, ONE, [10, NAN], [10]),
    ({"normalize": "cell"}, ONE, [10, NAN], [5]),
    ({"min_coverage": 0.6}, ONE, [10, NAN], [NAN]),
    ({"fill": "nearest"}, PAIR, [10, NAN], [10, 10]),
    ({"missing": -1e20}, PAIR, [10, NAN], [10, -1e20]),
    ({"conserve": "global", "method": "nearest"}, OFF_CENTRE, [2, 6], [4]),
    ({"scale": np.float32(2), "offset": -1}, PAIR, [2, 6], [3, 11]),
]


@pytest.mark.parametrize(("options", "target", "sent", "wanted"), REGRIDDING)
def test_a_consumer_and_a_regridder_heed_the_same_options(loop, options, target, sent, wanted):
    producer, consumer = loop(PAIR, target, **options)
    producer.send(0, [sent])
    assert_allclose(consumer.get(0), [wanted])
    assert_allclose(couplet.Regridder(PAIR, target, **options)([sent]), [wanted])


def test_levels_are_interpolated(loop):
    producer, consumer = loop(ONE.with_levels([0, 10]), ONE.with_levels([2]), vertical="linear")
    producer.send(0, [[[0]], [[5]]])
    assert_allclose(consumer.get(0), [[[1]]])


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({"every": "2h"}, [0, None, 4]),
        ({"every": timedelta(hours=2), "time": "mean"}, [None, None, 2.5]),
        ({"every": np.timedelta64(120, "m"), "time": "sum"}, [None, None, 5]),
        ({"lag": np.int64(3600)}, [None, 0, 1]),
        ({"lag": "step"}, [None, 0, 1]),
        ({"lag": 1800.0, "time": "linear"}, [None, 0.5, 2.5]),
        ({"units": "mm", "source": "a"}, [0, 1000, 4000]),
    ],
)
def test_time_options_and_units_choose_the_values(loop, options, wanted):
    producer, consumer = loop(ONE, produce={"every": 3600, "units": "m"}, **options)
    got = []
    for hour in range(3):
        producer.send(3600 * hour, [[hour**2]])
        field = consumer.get(3600 * hour)
        got.append(None if field is None else field.item())
    assert got == pytest.approx(wanted)


def test_a_reduction_tells_its_window(loop):
    _, consumer = loop(ONE, every=2, lag=1, time="mean")
    consumer.get(0)
    assert consumer.next_window == (0, 2)


@pytest.mark.parametrize("dtype", [np.float32, "f32", "float32", "f4", np.dtype("f4")], ids=repr)
def test_dtype_chooses_the_type_of_new_arrays(loop, dtype):
    producer, consumer = loop(ONE, dtype=dtype)
    producer.send(0, [[0.1]])
    assert_array_equal(consumer.get(0), np.float32([[0.1]]), strict=True)


def test_skip_lets_a_consumer_pass_due_times(loop):
    producer, consumer = loop(ONE, skip=True, depth=3)
    for t in range(3):
        producer.send(t, [[t]])
    assert consumer.get(2) == 2


def test_depth_lets_a_producer_run_ahead_until_the_ring_is_full(loop):
    producer, consumer = loop(ONE, depth=5)
    for t in range(2 + 5):
        assert producer.try_send(t, [[t]])
    with pytest.raises(couplet.WouldBlockError):
        producer.try_send(7, [[7]])
    with pytest.raises(BlockingIOError), producer.try_slot(7):
        pass
    consumer.close()
    loop.task.wait()
    assert producer.try_send(7, [[7]])


def test_an_optional_field_that_nobody_produces_has_no_data(run):
    with run.alone() as task:
        consumer = task.consume("f", ONE, every=1, optional=True)
        task.start()
        with consumer.view(0) as view:
            assert (consumer.is_connected, consumer.get(0), view) == (False, None, None)


def test_a_fraction_weights_the_values_and_shows_in_the_coverage(loop):
    producer, consumer = loop(PAIR, ONE, produce={"fraction": True})
    producer.send(0, [[2, 10]], fraction=np.float32([[0.75, 0.25]]))
    with producer.slot_with_fraction(1) as (values, fraction):
        values[:], fraction[:] = [2, 10], [0.75, 0.25]
    for t, dtype in enumerate([np.float64, np.float32]):
        coverage = np.zeros((1, 1), dtype)
        assert (consumer.get(t, coverage=coverage), coverage) == (4, 0.5)
    with pytest.raises(couplet.InvalidError, match="use `slot_with_fraction`"):
        producer.slot(2)


def test_a_vector_keeps_its_speed_at_the_pole(run):
    source = Grid.lonlat(np.arange(0, 360, 10), [-89, 0, 89])
    pole = Grid.lonlat([0, 90, 180, 270], [0, 90])
    lon = np.broadcast_to(np.radians(source.lon), source.shape)
    wind = {"u": -np.sin(lon), "v": -np.cos(lon)}
    with run.alone() as task:
        producers = [task.produce(name, source, every=1) for name in wind]
        consumers = [task.consume(n, pole, method="bilinear", vector=("u", "v")) for n in wind]
        task.start()
        for producer in producers:
            producer.send(0, wind[producer.name])
        assert_allclose(np.hypot(*(c.get(0)[1] for c in consumers)), 1, rtol=1e-3)
    u, v = couplet.Regridder(source, pole, method="bilinear").vector(*wind.values())
    assert_allclose(np.hypot(u[1], v[1]), 1, rtol=1e-3)


def test_a_budget_adds_up_what_was_sent(run):
    with run.alone() as task:
        producer = task.produce("f", "r4x2", every=10, units="W m-2")
        consumer = task.consume("f", "r3x3", budget=True)
        task.start()
        producer.send(0, np.full((2, 4), 2.0))
        consumer.get(0)
    [budget] = task.budgets
    assert (budget.field, budget.consumer, budget.units) == ("f", "a", "W m-2")
    energy = 2 * 10 * 4 * math.pi * 6.37122e6**2
    assert (budget.sent, budget.received) == pytest.approx((energy, energy))


def test_discover_gives_a_declaration_with_its_text_intact(run):
    attributes = {"long name": 'a "b" \\ \n\x7f °C 🌊', "n": "12"}
    grid = Grid.named("n2", levels=[1, 2])

    def model(b):
        options = {"units": "1", "missing": -9, "attributes": attributes, "fraction": True}
        b.produce("f", grid, every="1h", dtype="f32", **options)
        b.start()

    peer = run.peer(model)
    with run.join("a") as a:
        offer = a.discover("f")
        assert a.discover("g") is None
        a.start()
    peer.result()
    assert offer == couplet.Offer("b", grid, 3600, np.dtype("f4"), "1", -9, True, attributes)


def test_a_run_has_its_calendar_and_its_end(run):
    with run.alone(start=datetime(2004, 2, 28), calendar="noleap", duration="2d") as task:
        task.start()
    assert (task.start_time, task.end_time, task.calendar) == (0, 172800, "noleap")
    assert task.date_at(86400).startswith("2004-03-01")


def test_a_restart_inside_a_window_continues_the_mean(run, tmp_path):
    def model(times, **options):
        with run.alone(checkpoint_every=3, checkpoint_dir=tmp_path, **options) as task:
            producer = task.produce("f", ONE, every=1)
            consumer = task.consume("f", ONE, every=4, time="mean")
            task.start()
            assert (task.start_time, task.restart_dir) == (times[0], options.get("restart"))
            for t in times:
                producer.send(t, [[t]])
                mean = consumer.get(t)
            if folder := task.checkpoint_due(times[-1] + 1):
                (folder / "state").write_text("saved")
            return mean

    model([0, 1, 2], duration=3)
    checkpoint = tmp_path / f"{run.name}-3"
    assert (checkpoint / "state").read_text() == "saved"
    assert model([3, 4], restart=checkpoint) == 2.5


def test_a_checkpoint_can_be_taken_by_hand(run, tmp_path):
    with run.alone(checkpoint_dir=tmp_path) as task:
        producer = task.produce("f", ONE, every=1)
        task.start()
        producer.send(0, [[0]])
        task.checkpoint(1)
    with run.alone(restart=tmp_path / f"{run.name}-1") as task:
        task.produce("f", ONE, every=1)
        task.start()
    assert task.start_time == 1


def test_an_experiment_file_overrides_the_code(run, tmp_path):
    path = tmp_path / "experiment.toml"
    path.write_text(f"""
        run.name = "{run.name}"
        [component.a]
        command = ["unused"]
        produce.f = {{ dtype = "i32", missing = -1 }}
        consume.f = {{ missing = -2 }}
    """)
    with couplet.Component("a", experiment=path, threads=1) as task:
        producer, consumer = task.produce("f", PAIR, every=1), task.consume("f", PAIR)
        task.start()
        producer.send(0, np.ma.masked_equal([[3, 4]], 4))
        got = consumer.get(0, masked=True)
    assert (got.dtype, got.tolist(), got.data.tolist()) == (np.int32, [[3, None]], [[3, -2]])


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"metod": "nearest"}, 'Did you mean "method"'),
        ({"method": "bilinar"}, 'Did you mean "bilinear"'),
        ({"every": "5m"}, "minutes or months"),
        ({"depth": -1}, "depth = -1"),
        ({"dtype": complex}, "no element type"),
        ({"dtype": "i8"}, "8 bytes to NumPy"),
        ({"lag": object()}, "`lag` cannot be"),
    ],
)
def test_a_bad_option_is_refused_with_the_cause(run, options, complaint):
    with run.alone() as task:
        with pytest.raises(couplet.InvalidError, match=complaint):
            task.consume("f", ONE, **options)
        task.start()


def test_the_annotations_name_every_option_that_a_model_can_use(run):
    def known(call):
        with pytest.raises(couplet.InvalidError) as refusal:
            call(unheard_of=1)
        return set(re.findall(r"\w+", str(refusal.value).partition("Known:")[2]))

    built_in = {"variable", "fraction_variable", "coverage_variable"}
    built_in |= {"file", "find", "records", "cyclic", "between", "max_gap"}
    built_in |= {"operation", "var", "dim"}
    with run.alone() as task:
        for call, annotated, others in [
            (lambda **o: task.produce("f", ONE, **o), couplet.ProduceOptions, built_in),
            (lambda **o: task.consume("f", ONE, **o), couplet.ConsumeOptions, built_in),
            (lambda **o: couplet.Regridder(ONE, ONE, **o), couplet.RegridOptions, set()),
            (run.alone, couplet.RunOptions, {"name", "logs", "bind", "host_timeout"}),
        ]:
            # `stateless` is a key of the component's section, not of `[run]`.
            assert known(call) - others == set(annotated.__annotations__) - {"stateless"}
        task.start()
