"""The part of a grid that one task holds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from types import EllipsisType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._errors import InvalidError
from ._grid import Grid, cell_list
from ._options import count


def _everything() -> slice:
    return slice(None)


@dataclass(frozen=True, kw_only=True)
class Tile:
    """A rectangle of cells on some or all levels, and the halo around it in the task's array.

    A slice means what it does to NumPy; a range must lie within the grid. `halo` is the number of
    extra rows and columns on each side, or `(rows, columns)`. A send skips them, and a get leaves
    them alone.

    `cells` stands in place of `y` and `x`: the indices `y * nx + x` that the array holds along one
    axis, in its order. An element at -1 is a hole, which is neither read nor written, and a
    consumer may have a cell more than once.
    """

    y: slice | range = field(default_factory=_everything)
    x: slice | range = field(default_factory=_everything)
    levels: slice | Sequence[int] | None = None
    halo: int | tuple[int, int] = 0
    cells: slice | Sequence[int] | NDArray[Any] | None = None

    @staticmethod
    def share(grid: Grid, rank: int, tasks: int, *, halo: int | tuple[int, int] = 0) -> Tile:
        """The band of rows that falls to `rank` when so many tasks split the grid evenly."""
        if grid._cells is not None:
            return Tile(cells=grid._cells, halo=halo)
        rows, columns = grid._raw.share(count(rank, "rank"), count(tasks, "tasks"))
        if grid._flat:
            return Tile(cells=slice(*columns), halo=halo)
        return Tile(y=slice(*rows), halo=halo)

    @property
    def interior(self) -> tuple[Any, ...]:
        """The index that picks the tile's cells from the task's array, leaving out the halo."""
        widths = self._halo[self.cells is not None :]
        return (..., *(slice(width, -width or None) for width in widths))

    @property
    def _halo(self) -> tuple[int, int]:
        widths: Any = (self.halo, self.halo) if np.ndim(self.halo) == 0 else self.halo
        if len(widths) != 2:
            raise InvalidError(f"a halo is one number or (rows, columns), not {self.halo!r}")
        rows = count(widths[0], "a halo") if self.cells is None else 0
        return rows, count(widths[1], "a halo")

    @property
    def _written(self) -> tuple[Any, ...] | EllipsisType:
        """The index of the elements that a get writes: all but the halo and the holes."""
        if self.cells is not None and not isinstance(self.cells, slice):
            has_cell = cell_list(self.cells, "a tile's cells") >= 0
            if not has_cell.all():
                return ..., self._halo[1] + np.flatnonzero(has_cell)
        return self.interior if any(self._halo) else ...

    def _window(self, grid: Grid) -> tuple[range, range] | None:
        """The rows and columns, if the task's array is just that rectangle."""
        _, rows, columns = grid._raw.shape
        x: Any = self.x if self.cells is None else self.cells
        is_band = grid._flat and isinstance(x, slice) and x.step is None
        if any(self._halo) or not (self.cells is None or is_band):
            return None
        return range(*_ends(self.y, rows, "y")), range(*_ends(x, columns, "x"))

    def _on(self, grid: Grid) -> _core.Tile:
        depth, rows, columns = grid._raw.shape
        levels = range(depth)[self.levels] if isinstance(self.levels, slice) else self.levels
        if levels is not None and np.ndim(levels) != 1:
            raise InvalidError(f"a tile's levels must be a slice or a list, not {levels!r}")
        indices = None if levels is None else [count(level, "a level") for level in levels]
        y, x = _ends(self.y, rows, "y"), _ends(self.x, columns, "x")
        if grid._flat and isinstance(self.cells, slice) and self.cells.step is None:
            return _core.Tile(indices, y, _ends(self.cells, columns, "cells"), self._halo, None)
        cells = range(rows * columns)[self.cells] if isinstance(self.cells, slice) else self.cells
        listed = None if cells is None else cell_list(cells, "a tile's cells")
        return _core.Tile(indices, y, x, self._halo, listed)


TileLike = Tile | slice | tuple[slice | range | Sequence[int] | EllipsisType, ...] | None
"""A tile, or the index that would cut it from a whole field, such as `np.s_[10:20, :]`."""


def as_tile(tile: TileLike, grid: Grid) -> Tile:
    if tile is None or isinstance(tile, Tile):
        return tile or Tile(cells=grid._cells)
    axes = (("levels", "cells") if grid._flat else ("levels", "y", "x"))[-len(grid.shape) :]
    index: list[Any] = list(tile) if isinstance(tile, tuple) else [tile]
    gap = next((k for k, entry in enumerate(index) if entry is ...), len(index))
    before, after = index[:gap], index[gap + 1 :]
    left_out = len(axes) - len(before) - len(after)
    if left_out < 0:
        raise InvalidError(f"the tile {tile!r} has more axes than the grid's {axes}")
    return Tile(**dict(zip(axes, before + [_everything()] * left_out + after, strict=True)))


def _ends(part: slice | range, size: int, axis: str) -> tuple[int, int]:
    if not isinstance(part, slice | range) or part.step not in (None, 1):
        raise InvalidError(f"a tile's {axis} must be a slice or range without a step, not {part!r}")
    if isinstance(part, slice):
        part = range(size)[part]
    return count(part.start, f"a tile's {axis}"), count(part.stop, f"a tile's {axis}")
