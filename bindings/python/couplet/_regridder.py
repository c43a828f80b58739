"""Regridding outside any run."""

from __future__ import annotations

import os
from contextlib import ExitStack
from typing import Any, Unpack

from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array
from ._dataset import (
    Horizontal,
    Labelled,
    as_labelled,
    is_dataarray,
    is_dataset,
    is_datatree,
    look_into,
    open_file,
    warn,
)
from ._errors import InvalidError
from ._grid import Grid, as_grid
from ._kernel import Kernel
from ._labelled import Labeller
from ._options import PathLike, RegridOptions, count
from ._ordering import Sorter
from ._pickling import OncePerProcess


class Regridder(OncePerProcess):
    """Regrids whole fields from one grid to another, with the kernel that a `get` uses.

    Either grid is a `Grid`, a name, or what `Grid.from_dataset` takes. A source cell is missing if
    it is NaN, masked, or equal to `source_missing`. Large fields are shared among `threads`, which
    changes no result.
    """

    source: Grid
    target: Grid

    # dask names its tasks after this.
    __name__ = "regrid"

    def __init__(
        self,
        source: Grid | PathLike | Labelled,
        target: Grid | PathLike | Labelled,
        *,
        source_missing: float | None = None,
        threads: int = 1,
        **options: Unpack[RegridOptions],
    ) -> None:
        super().__init__()
        with ExitStack() as files:
            ours, theirs = _End(source, files), _End(target, files)
            self.source, self.target = _grids(
                ours, theirs, options.get("vertical") not in (None, "none")
            )
        self._kernel = Kernel(
            self.source, self.target, options, source_missing, count(threads, "`threads`")
        )
        self._labels_arrays = ours.dataset is not None or theirs.dataset is not None
        self._dims, self._like = ours.dims, theirs.horizontal
        self._sorter = Sorter("the regridder", self.source, origin=ours.horizontal)

    def __call__(
        self,
        values: ArrayLike | Labelled | PathLike,
        out: Array | None = None,
        *,
        fraction: ArrayLike | None = None,
        coverage: Array | None = None,
    ) -> Any:
        """Regrids a field, or a stack of them: any axes before the grid's are kept.

        The result goes into `out`, in its dtype, or else into a new array: float32 for float32 and
        otherwise float64, and masked if `values` is. `fraction` is the part of each source cell
        that its value holds for, and `coverage` receives the part of each target cell with data.

        An xarray `Dataset` or a file's path gives a `Dataset`, and a `DataTree` a `DataTree`. A
        `DataArray` gives a `DataArray` if the regridder was made from a dataset and nothing else is
        passed. All stay lazy under dask.
        """
        alone = out is None and fraction is None and coverage is None
        if isinstance(values, str | os.PathLike):
            with open_file(values) as opened:
                return _with_dates(self(opened, out, fraction=fraction, coverage=coverage).load())
        if is_dataset(values) or is_datatree(values):
            if not alone:
                raise InvalidError(
                    "a Dataset takes no `out`, `fraction` or `coverage`; pass one of its arrays"
                )
            if is_datatree(values):
                return values.map_over_datasets(self)  # type: ignore[union-attr]
            return self._labeller(values).dataset()
        if alone and self._labels_arrays and is_dataarray(values):
            return self._labeller(values).dataarray()
        return self._kernel.scalar(self._sorter(values), out, self._sorter(fraction), coverage)

    def vector(self, east: ArrayLike | Labelled, north: ArrayLike | Labelled) -> tuple[Any, Any]:
        """Regrids the two components of a vector field together, which is right near the poles."""
        if self._labels_arrays and is_dataarray(east) and is_dataarray(north):
            first, second = self._labeller(east).dataarray(self._labeller(north))
            return first, second
        return self._kernel.vector(self._sorter(east), self._sorter(north))

    def save_weights(self, path: PathLike) -> None:
        """Writes the weights as a SCRIP file, for `weights` or for CDO."""
        self._kernel.raw().save_weights(os.fspath(path))

    def _labeller(self, data: Labelled) -> Labeller:
        return Labeller(self._kernel, self._sorter, self._dims, self._like, data)

    def __repr__(self) -> str:
        return f"<couplet.Regridder {self.source._raw} to {self.target._raw}>"


class _End:
    """The source or the target of a regridder, and the dataset that it was found in."""

    def __init__(self, given: Any, files: ExitStack) -> None:
        self.dataset: _core.Dataset | None = None
        self.name: str | None = None
        self.dims: list[str] = []
        self.horizontal: Horizontal | None = None
        is_path = isinstance(given, os.PathLike) or (isinstance(given, str) and _is_path(given))
        if not (is_path or is_dataset(given) or is_dataarray(given)):
            self.grid = as_grid(given)
            return
        data = as_labelled(given)
        if is_path and data is not None:
            files.enter_context(data)
        self.dataset, self.name = look_into(given if data is None else data)
        raw, self.dims, notes = self.dataset.grid(self.name)
        self.grid = Grid(raw)
        if data is not None:
            self.horizontal = Horizontal.of(data, self.dataset, self.dims)
        for note in notes:
            warn(note)


def _with_dates(data: Labelled) -> Labelled:
    """Times that xarray cannot make dates of, such as "months since", stay numbers."""
    import xarray

    try:
        return xarray.decode_cf(data, mask_and_scale=False, decode_timedelta=False).load()
    except (ValueError, OverflowError):
        return data


def _is_path(text: str) -> bool:
    """Whether `text` is meant as a file. If the file system cannot tell, opening it says why."""
    if _core.is_grid_name(text):
        return False
    try:
        os.stat(text)
    except (FileNotFoundError, ValueError):
        return "." in text
    except OSError:
        pass
    return True


def _grids(source: _End, target: _End, vertical: bool) -> tuple[Grid, Grid]:
    """A dataset's levels belong to its grid only if they are to change."""
    ours, theirs = source.grid, target.grid
    picks_levels = target.dataset is None and theirs.levels is not None
    if source.dataset and not (vertical or picks_levels):
        ours = ours._columns()
    if target.dataset is None or (vertical and source.dataset is None):
        return ours, theirs
    levels = ours
    if vertical and source.dataset and ours.levels is not None:
        levels = Grid(source.dataset.on_levels_of(source.name, target.dataset, target.name))
    return ours, theirs._columns().with_levels(levels.levels, levels.level_bounds)
