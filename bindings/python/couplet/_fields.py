"""The handles through which a task sends and gets its fields."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import (
    FLOAT64,
    Array,
    Shape,
    check_shape,
    deliver,
    gaps,
    is_plain,
    numbers,
    stage,
    stage_coverage,
    take,
    take_fraction,
)
from ._dataset import is_dataarray
from ._errors import InvalidError
from ._grid import Grid
from ._options import Bundle, Time, seconds
from ._ordering import Sorter, members_first
from ._tile import Tile

Options = list[tuple[str, str]]


class Producer:
    """Sends one tile of one field. Made by `Component.produce`.

    A model may call on every step: only calls at multiples of the field's period do anything.
    """

    name: str
    """The field's name."""
    shape: Shape
    """The shape of the arrays that it takes, halo included."""
    slot_shape: Shape
    """The shape of a slot, which has no halo."""
    dtype: np.dtype[Any]
    """The element type that it sends."""
    bundle: Bundle | None
    """The members along the first axis of its arrays, if it is a bundle."""

    def __init__(self, task: _core.Task, name: str, grid: Grid, tile: Tile, options: Options):
        declared = task.produce(name, grid._raw, tile._on(grid), options)
        self._number, shapes, self.dtype, self._missing, self._has_fraction = declared
        self.bundle = task.producer_bundle(self._number)
        self.shape, self.slot_shape = (_shaped(s, grid, tile, self.bundle) for s in shapes)
        self.name, self._task = name, task
        self._who = f'{_who(task)} cannot send "{name}"'
        self._array = f"{self._who}: the array"
        self._in_order = _sorter(f'{_who(task)} sends "{name}"', grid, tile)

    def send(self, t: Time, values: ArrayLike, fraction: ArrayLike | None = None) -> bool:
        """Sends the field if it is due at `t`, and tells whether it was.

        It waits only while a consumer is so far behind that the ring is full. A field declared with
        `fraction` needs the part of each cell that its value holds for.
        """
        if fraction is None:
            done = self._task.send_ordinary(self._number, t, values, self.shape, self.dtype)
            if done is not None:
                return done
        return self._send(t, values, fraction, True)

    def try_send(self, t: Time, values: ArrayLike, fraction: ArrayLike | None = None) -> bool:
        """Like `send`, but raises `WouldBlockError` instead of waiting."""
        return self._send(t, values, fraction, False)

    def slot(self, t: Time) -> AbstractContextManager[Array | None]:
        """Lends memory to write the field in, or None if the field is not due at `t`.

        Fill all of it. It is sent when the block ends, unless that is by an exception.
        """
        return self._slot(t, False, True)

    def try_slot(self, t: Time) -> AbstractContextManager[Array | None]:
        """Like `slot`, but entering the block raises `WouldBlockError` instead of waiting."""
        return self._slot(t, False, False)

    def slot_with_fraction(self, t: Time) -> AbstractContextManager[tuple[Array, Array] | None]:
        """Like `slot`, for a field declared with `fraction`: lends the values and the fractions."""
        return self._slot(t, True, True)

    def try_slot_with_fraction(self, t: Time) -> AbstractContextManager[tuple[Array, Array] | None]:
        """Like `slot_with_fraction`, but raises `WouldBlockError` instead of waiting."""
        return self._slot(t, True, False)

    @property
    def next_time(self) -> float:
        """When the next send is due."""
        return self._task.next_send(self._number)

    def close(self) -> None:
        """Ends this field's stream before the task finishes. What was sent stays readable."""
        self._task.close_producer(self._number)

    def __repr__(self) -> str:
        return f"<couplet.Producer {self.name!r} {self.shape} {self.dtype}>"

    def _send(self, t: Time, values: ArrayLike, fraction: ArrayLike | None, wait: bool) -> bool:
        if type(values) is float:
            values = np.array(values)
        if not (is_plain(values, self.dtype) and fraction is None):
            # Most calls are not due, and must not pay for a copy. A DataArray may be transposed.
            if not (is_dataarray(values) and sorted(np.shape(values)) == sorted(self.shape)):
                check_shape(numbers(values, self._array), self.shape, self._array)
            if not self._task.is_send_due(self._number, seconds(t), fraction is not None, wait):
                return False
            if self.bundle is not None:
                values = members_first(values, self.bundle, self._array)
                fraction = members_first(fraction, self.bundle, f"{self._who}: the fraction")
            values, fraction = self._in_order(values), self._in_order(fraction)
        plain = take(values, self.shape, self.dtype, self._array, self._missing)
        if fraction is not None:
            fraction = take_fraction(fraction, self.shape, f"{self._who}: the fraction")
        return self._task.send(self._number, seconds(t), plain, fraction, wait)

    def _slot(self, t: Time, fraction: bool, wait: bool) -> AbstractContextManager[Any]:
        if fraction != self._has_fraction:
            how, call = ("without", "slot") if fraction else ("with", "slot_with_fraction")
            raise InvalidError(f"{self._who}: it was declared {how} `fraction`, so use `{call}`")
        return self._task.block(self._number, seconds(t), self.dtype, self.slot_shape, wait)


class Consumer:
    """Gets one field on one tile. Made by `Component.consume`.

    A model may call on every step: only calls at multiples of the field's period do anything.
    """

    name: str
    """The field's name."""
    shape: Shape
    """The shape of the arrays that it fills, halo included."""
    bundle: Bundle | None
    """The members along the first axis of those arrays, if it is a bundle."""

    def __init__(self, task: _core.Task, name: str, grid: Grid, tile: Tile, options: Options):
        self._number, shape, self._missing = task.consume(name, grid._raw, tile._on(grid), options)
        self.bundle = task.consumer_bundle(self._number)
        self.shape = _shaped(shape, grid, tile, self.bundle)
        self.name, self._task = name, task
        self._written = tile._written
        self._dtype: np.dtype[Any] | None = None
        self._who = f'{_who(task)} cannot get "{name}"'
        self._out, self._coverage = f"{self._who}: `out`", f"{self._who}: `coverage`"

    def get(
        self,
        t: Time,
        out: Array | None = None,
        *,
        coverage: Array | None = None,
        masked: bool = False,
    ) -> Array | None:
        """The field, or None if it is not due at `t` or has no data yet. It waits if need be.

        The values go into `out`, in its dtype, or else into a new array, which with `masked` is a
        masked array. On the grid `scalar` it is a plain number instead.
        `coverage` receives the part of each cell that has data, from 0 to 1.
        """
        if coverage is None and not masked:
            done = self._task.get_ordinary(self._number, t, out, self.shape)
            if done is not None:
                return out if done else None
        return self._get(t, out, coverage, masked, True)

    def try_get(
        self,
        t: Time,
        out: Array | None = None,
        *,
        coverage: Array | None = None,
        masked: bool = False,
    ) -> Array | None:
        """Like `get`, but raises `WouldBlockError` instead of waiting."""
        return self._get(t, out, coverage, masked, False)

    def view(self, t: Time) -> AbstractContextManager[Array | None]:
        """Lends the field, read-only and until the block ends, or None as `get` would give.

        If it needs no regridding or conversion, this is the producer's own slot.
        """
        return self._task.block(self._number, seconds(t), self._new_dtype(), self.shape, True)

    def try_view(self, t: Time) -> AbstractContextManager[Array | None]:
        """Like `view`, but entering the block raises `WouldBlockError` instead of waiting."""
        return self._task.block(self._number, seconds(t), self._new_dtype(), self.shape, False)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of new arrays: the option `dtype`; else that of the samples if they arrive as
        they are, and float64 if they are regridded, scaled or interpolated."""
        if self._dtype is None:
            self._dtype = self._task.consumer_dtype(self._number)
        return self._dtype

    @property
    def is_connected(self) -> bool:
        """Whether the run has started and somebody produces the field."""
        return self._task.is_connected(self._number)

    @property
    def next_time(self) -> float:
        """When the next get is due."""
        return self._task.next_get(self._number)

    @property
    def next_window(self) -> tuple[float, float] | None:
        """For a reduction: from the next get's first sample to the one after its last."""
        return self._task.next_window(self._number)

    def close(self) -> None:
        """Stops consuming this field before the task finishes, so that no producer waits for it."""
        self._task.close_consumer(self._number)

    def __repr__(self) -> str:
        return f"<couplet.Consumer {self.name!r} {self.shape}>"

    def _new_dtype(self) -> np.dtype[Any]:
        return self.dtype if self._dtype is not None or self.is_connected else FLOAT64

    def _get(
        self, t: Time, out: Array | None, coverage: Array | None, masked: bool, wait: bool
    ) -> Array | None:
        as_number = out is None and not self.shape and not masked
        if out is None:
            new = np.empty if self._written is ... else np.zeros
            out = staged = new(self.shape, self._new_dtype())
        else:
            staged = stage(out, self.shape, self._out)
        covered = stage_coverage(coverage, self.shape, self._coverage)
        if not self._task.get(self._number, seconds(t), staged, covered, wait):
            return None
        if masked and not isinstance(out, np.ma.MaskedArray):
            deliver(staged, out, None, self._written)
            out = np.ma.MaskedArray(out, gaps(staged, self._missing, self._written))
        else:
            deliver(staged, out, self._missing, self._written)
        if covered is not None and coverage is not None:
            deliver(covered, coverage, None, self._written)
        return out.item() if as_number else out


def _shaped(extents: Sequence[int], grid: Grid, tile: Tile, bundle: Bundle | None) -> Shape:
    """The shape in NumPy of a field's levels, rows and columns. The levels count every member's."""
    members = () if bundle is None else (bundle if isinstance(bundle, int) else len(bundle),)
    levels, rows, columns = extents
    member = grid._shaped((levels // math.prod(members), rows, columns), tile.cells is not None)
    return members + member


def _who(task: _core.Task) -> str:
    return f"{task.facts.name}[{task.facts.rank}]"


def _sorter(who: str, grid: Grid, tile: Tile) -> Callable[[Any], Any]:
    """What puts a `DataArray` in the order of a tile, if that is a rectangle without a halo."""
    window = tile._window(grid)
    if window is None:
        return lambda given: given
    levels = grid.levels
    if levels is not None and tile.levels is not None:
        levels = levels[tile.levels if isinstance(tile.levels, slice) else list(tile.levels)]
    return Sorter(who, grid, window, levels)
