"""What may be passed as an array, and what comes back."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import couplet

FIELD = np.arange(8.0).reshape(2, 4)
TYPES = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]


def unaligned():
    array = np.zeros(65, np.uint8)[1:].view(float).reshape(2, 4)
    assert not array.flags.aligned
    return array


LAYOUTS = {
    "fortran": lambda: np.zeros((2, 4), order="F"),
    "strided": lambda: np.zeros((4, 8))[::2, ::2],
    "reversed": lambda: np.zeros((2, 4))[::-1],
    "big-endian": lambda: np.zeros((2, 4), ">f8"),
    "float32": lambda: np.zeros((2, 4), np.float32),
    "int16": lambda: np.zeros((2, 4), np.int16),
    "unaligned": unaligned,
}


@pytest.mark.parametrize("dtype", [*TYPES, "float32", "float64"])
def test_every_element_type_crosses_with_its_extremes(loop, dtype):
    producer, consumer = loop(produce={"dtype": dtype})
    limits = np.iinfo(dtype) if dtype in TYPES else np.finfo(dtype)
    field = FIELD.astype(dtype)
    field[0, :2] = limits.min, limits.max
    assert producer.send(0, field) is True
    assert_array_equal(consumer.get(0), field, strict=True)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_can_be_sent_and_filled(loop, layout):
    producer, consumer = loop()
    field, out = LAYOUTS[layout](), LAYOUTS[layout]()
    field[...] = FIELD
    producer.send(0, field)
    assert consumer.get(0, out) is out
    assert_array_equal(out, FIELD)


def test_lists_and_broadcast_arrays_can_be_sent(loop):
    producer, consumer = loop()
    producer.send(0, [[0, 1, 2, 3], [4, 5, 6, 7]])
    assert_array_equal(consumer.get(0), FIELD)
    producer.send(1, np.broadcast_to(3.0, (2, 4)))
    assert_array_equal(consumer.get(1), np.full((2, 4), 3.0))


@pytest.mark.parametrize("shape", [(4, 2), (8,), (1, 2, 4), (2, 5), ()])
def test_another_shape_is_refused_and_the_call_stays_due(loop, shape):
    producer, consumer = loop()
    with pytest.raises(couplet.InvalidError, match=r'a\[0\] cannot send "f".*must have \(2, 4\)'):
        producer.send(0, np.zeros(shape))
    producer.send(0, FIELD)
    for argument in ("out", "coverage"):
        with pytest.raises(ValueError, match=rf"`{argument}` has shape .* must have \(2, 4\)"):
            consumer.get(0, **{argument: np.zeros(shape)})
    assert_array_equal(consumer.get(0), FIELD)


@pytest.mark.parametrize(
    ("dtype", "value", "complaint"),
    [
        ("float32", np.float64(1), "float32 cannot hold exactly"),
        ("int32", np.float32(1), "int32 cannot hold exactly"),
        ("int8", np.int64(128), "128, which is no int8"),
        ("uint64", np.int64(-1), "-1, which is no uint64"),
        ("int64", np.uint64(2**63), "which is no int64"),
        ("float32", np.int32(2**24 + 1), "16777217, which is no float32"),
        ("float64", np.int64(2**53 + 1), "which is no float64"),
        ("float64", np.int64(2**63 - 1), "which is no float64"),
        ("float64", 1j, "real numbers, not complex128"),
        ("float64", "1", "real numbers"),
    ],
)
def test_a_conversion_that_could_change_a_value_is_refused(loop, dtype, value, complaint):
    producer, _ = loop(produce={"dtype": dtype})
    with pytest.raises(couplet.InvalidError, match=complaint):
        producer.send(0, np.full((2, 4), value))


def test_masked_cells_arrive_as_nan_and_the_sent_array_is_untouched(loop):
    producer, consumer = loop()
    field = np.ma.masked_equal(FIELD, 5)
    producer.send(0, field)
    assert_array_equal(consumer.get(0), [[0, 1, 2, 3], [4, np.nan, 6, 7]])
    assert_array_equal(field.data, FIELD)


def test_a_send_that_is_not_due_copies_nothing_and_still_moves_time_on(loop, monkeypatch):
    producer, _ = loop(produce={"every": 10})
    field = np.ma.masked_equal(FIELD, 5)
    assert producer.send(0, field) is True
    monkeypatch.delattr(np.ma, "filled")
    assert producer.send(5, field) is False
    with pytest.raises(couplet.InvalidError, match="cannot go back"):
        producer.send(4, field)
    with pytest.raises(couplet.InvalidError, match="transposed"):
        producer.send(6, field.T)


def test_masked_integers_cross_as_the_missing_value(loop):
    producer, consumer = loop(produce={"dtype": np.int16, "missing": -9})
    producer.send(0, np.ma.masked_equal(FIELD.astype(np.int16), 5))
    got = consumer.get(0, masked=True)
    assert (got.dtype, got.tolist()) == (np.int16, [[0, 1, 2, 3], [4, None, 6, 7]])


def test_masked_integers_without_a_missing_value_are_refused(loop):
    producer, _ = loop(produce={"dtype": int})
    with pytest.raises(couplet.InvalidError, match="need a `missing` value"):
        producer.send(0, np.ma.masked_equal(FIELD.astype(int), 5))


def test_the_mask_of_out_follows_each_get(loop):
    producer, consumer = loop(missing=1e20)
    out = np.ma.zeros((2, 4), np.float32)
    for t in (0, 1):
        producer.send(t, np.ma.masked_equal(FIELD, t))
        assert consumer.get(t, out) is out
        assert_array_equal(out.mask, t == FIELD)
        assert out.sum() == 28 - t


def test_an_output_that_cannot_be_written_is_refused(loop):
    producer, consumer = loop()
    producer.send(0, FIELD)
    both = np.zeros((2, 4))
    for arguments, complaint in [
        ({"out": np.broadcast_to(0.0, (2, 4))}, "read-only"),
        ({"out": FIELD.tolist()}, "must be a NumPy array"),
        ({"out": np.zeros((2, 4), complex)}, "no element type"),
        ({"coverage": np.zeros((2, 4), int)}, "floating-point"),
        ({"out": both, "coverage": both}, "overlaps another argument"),
    ]:
        with pytest.raises(couplet.InvalidError, match=complaint):
            consumer.get(0, **arguments)


@pytest.mark.parametrize("order", "CF")
def test_a_call_that_is_not_due_leaves_out_alone(loop, order):
    producer, consumer = loop(produce={"every": 10})
    producer.send(0, FIELD)
    consumer.get(0)
    out = np.full((2, 4), -1.0, order=order)
    assert producer.send(5, FIELD) is False
    assert consumer.get(5, out) is None
    assert (out == -1).all()
    assert (producer.next_time, consumer.next_time) == (10, 10)


@pytest.mark.parametrize("order", "CF")
def test_halos_are_neither_sent_nor_written(loop, order):
    sent, got = couplet.Tile(halo=1), couplet.Tile(x=slice(1, 3), halo=(0, 2))
    producer, consumer = loop(produce={"tile": sent}, tile=got)
    producer.send(0, np.pad(FIELD, 1, constant_values=99))
    out = consumer.get(0, np.full((2, 6), -1.0, order=order))
    assert_array_equal(out, [[-1, -1, 1, 2, -1, -1], [-1, -1, 5, 6, -1, -1]])
    assert_array_equal(out[got.interior], FIELD[:, 1:3])
    assert (producer.shape, producer.slot_shape) == ((4, 6), (2, 4))


@pytest.mark.parametrize("missing", [None, -9.0])
def test_a_masked_get_masks_the_gaps_and_not_the_halo(loop, missing):
    options = {} if missing is None else {"missing": missing}
    producer, consumer = loop(tile=couplet.Tile(halo=1), **options)
    values = np.arange(8.0).reshape(2, 4)
    values[1, 2] = np.nan
    producer.send(0, values)
    got = consumer.get(0, masked=True)
    assert_array_equal(np.argwhere(got.mask), [[2, 3]])
    assert got.sum() == np.nansum(values)


@pytest.mark.parametrize("halo", [0, 1])
def test_holes_are_left_alone_in_any_array_and_are_zero_in_a_new_one(loop, halo):
    producer, consumer = loop(tile=couplet.Tile(cells=[7, -1, 3, -1], halo=halo))

    def padded(values, rim):
        return [rim] * halo + values + [rim] * halo

    size = 4 + 2 * halo
    strided, coverage = np.full(2 * size, -5.0)[::2], np.full(size, -5, np.float32)
    producer.send(0, FIELD)
    consumer.get(0, strided, coverage=coverage)
    assert strided.tolist() == padded([7, -5, 3, -5], -5)
    assert coverage.tolist() == padded([1, -5, 1, -5], -5)
    producer.send(1, FIELD)
    assert consumer.get(1, np.ma.masked_all(size)).tolist() == padded([7, None, 3, None], None)
    producer.send(2, FIELD)
    np.full(size, 666.0)  # for the new array to inherit, if it is not cleared
    assert consumer.get(2).tolist() == padded([7, 0, 3, 0], 0)


def test_a_list_of_masked_rows_keeps_its_masks(loop):
    producer, consumer = loop()
    rows = [np.ma.masked_equal([1, 1e20, 3, 4], 1e20), [5, 6, np.ma.masked, 8]]
    expected = [[1, np.nan, 3, 4], [5, 6, np.nan, 8]]
    producer.send(0, rows)
    assert_array_equal(consumer.get(0), expected)
    assert_array_equal(np.ma.filled(couplet.Regridder("r4x2", "r4x2")(rows), np.nan), expected)
