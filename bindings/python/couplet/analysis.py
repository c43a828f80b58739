"""Reductions, vorticity and divergence of NumPy arrays, with the code of `couplet analyze`.

A value is missing if it is NaN, masked, or equal to `missing`. A result is float32 if its
arguments are and otherwise float64. It has NaN where there is no data, and is masked there if an
argument is a masked array. Large arrays are shared among `threads`, by default one for each core
that the process may use, which changes no result.
"""

from __future__ import annotations

import math
import os
from numbers import Integral
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import FLOAT64, Array, Shape, check_shape, numbers, take
from ._errors import InvalidError
from ._grid import Grid, as_grid
from ._options import count
from ._ordering import Sorter

__all__ = [
    "Extreme",
    "Options",
    "area_mean",
    "dim_avg",
    "dim_max",
    "dim_median",
    "dim_min",
    "divergence",
    "max_element",
    "min_element",
    "stream_function",
    "velocity_potential",
    "vorticity",
]


class Options(TypedDict, total=False):
    """What every function takes by keyword."""

    missing: float | None
    threads: int | None


class Extreme(NamedTuple):
    """An element, and its index in the array."""

    value: float
    place: tuple[int, ...]


def max_element(values: ArrayLike, **options: Unpack[Options]) -> Extreme:
    """The greatest valid value and its place; of equal ones, the first."""
    return _locate("max_element", values, options)


def min_element(values: ArrayLike, **options: Unpack[Options]) -> Extreme:
    """The least valid value and its place; of equal ones, the first."""
    return _locate("min_element", values, options)


def dim_avg(values: ArrayLike, dim: int | str, **options: Unpack[Options]) -> Array:
    """The unweighted mean along an axis, or along a named dimension of an xarray `DataArray`."""
    return _reduce("dim_avg", values, dim, options)


def dim_max(values: ArrayLike, dim: int | str, **options: Unpack[Options]) -> Array:
    """The greatest value along `dim`, as in `dim_avg`."""
    return _reduce("dim_max", values, dim, options)


def dim_min(values: ArrayLike, dim: int | str, **options: Unpack[Options]) -> Array:
    """The least value along `dim`, as in `dim_avg`."""
    return _reduce("dim_min", values, dim, options)


def dim_median(values: ArrayLike, dim: int | str, **options: Unpack[Options]) -> Array:
    """The median along `dim`, as in `dim_avg`."""
    return _reduce("dim_median", values, dim, options)


def area_mean(values: ArrayLike, grid: Grid | str, **options: Unpack[Options]) -> Array:
    """The mean of each level over its valid cells, weighted by their areas.

    The array's last axes are the grid's, here as for winds. Any before them are kept.
    """
    return _on_grid("area_mean", {"the field": values}, grid, options)


def vorticity(u: ArrayLike, v: ArrayLike, grid: Grid | str, **options: Unpack[Options]) -> Array:
    """The relative vorticity of a wind, in 1/s for one in m/s.

    `u` points east and `v` north, unless the grid has angles.
    """
    return _on_grid("vorticity", {"u": u, "v": v}, grid, options)


def divergence(u: ArrayLike, v: ArrayLike, grid: Grid | str, **options: Unpack[Options]) -> Array:
    """The horizontal divergence of a wind, which is given as for `vorticity`."""
    return _on_grid("divergence", {"u": u, "v": v}, grid, options)


def stream_function(
    u: ArrayLike, v: ArrayLike, grid: Grid | str, **options: Unpack[Options]
) -> Array:
    """The field of mean zero whose Laplacian is the vorticity, on a lon-lat grid.

    On the border of a region, its slope across the border is the wind along it.
    """
    return _on_grid("stream_function", {"u": u, "v": v}, grid, options)


def velocity_potential(
    u: ArrayLike, v: ArrayLike, grid: Grid | str, **options: Unpack[Options]
) -> Array:
    """The field whose Laplacian is the divergence, on a lon-lat grid.

    It is zero on the border of a region, and on the globe its mean is.
    """
    return _on_grid("velocity_potential", {"u": u, "v": v}, grid, options)


class _Call:
    """The arguments of one call, as plain arrays of one shape and one type."""

    def __init__(self, given: dict[str, ArrayLike], options: Options) -> None:
        for key in options.keys() - Options.__annotations__.keys():
            raise InvalidError(f"unknown option {key!r}. Known: missing, threads")
        threads, missing = options.get("threads"), options.get("missing")
        cores = len(os.sched_getaffinity(0))
        self.threads = cores if threads is None else count(threads, "`threads`")
        arrays = {what: numbers(values, what) for what, values in given.items()}
        single = all(a.dtype.kind == "f" and a.dtype.itemsize <= 4 for a in arrays.values())
        self.dtype = np.dtype(np.float32) if single else FLOAT64
        self.masked = any(isinstance(array, np.ma.MaskedArray) for array in arrays.values())
        self.shape: Shape = next(iter(arrays.values())).shape
        self.fields: list[Array] = []
        for what, array in arrays.items():
            check_shape(array, self.shape, what)
            if missing is not None:
                # A float32 array holds its sentinel rounded.
                stored = array.dtype.type(missing) if array.dtype.kind == "f" else missing
                array = np.ma.masked_where(np.ma.getdata(array) == stored, array)
            if np.ma.is_masked(array):
                array = np.ma.filled(array.astype(self.dtype), np.nan)
            self.fields.append(take(array, self.shape, self.dtype, what))

    def result(self, out: Array) -> Any:
        """Like NumPy's reductions, this gives a scalar for an array without axes."""
        return (np.ma.MaskedArray(out, np.isnan(out)) if self.masked else out)[()]


def _locate(operation: str, values: ArrayLike, options: Options) -> Extreme:
    call = _Call({"the array": values}, options)
    index = _core.locate(operation, call.fields[0], call.threads)
    if index is None:
        raise InvalidError(f"{operation} finds nothing: the array has no valid value")
    place = tuple(int(i) for i in np.unravel_index(index, call.shape))
    return Extreme(float(call.fields[0][place]), place)


def _reduce(operation: str, values: ArrayLike, dim: int | str, options: Options) -> Array:
    call = _Call({"the array": values}, options)
    names, rank = tuple(getattr(values, "dims", ())), len(call.shape)
    axis = names.index(dim) if dim in names else dim
    if not isinstance(axis, Integral) or not -rank <= int(axis) < rank:
        known = f"the dimensions {names}" if names else f"{rank} axes without names"
        raise InvalidError(f"the array has no dimension {dim!r}; it has {known}")
    at = int(axis) % rank
    before, after = call.shape[:at], call.shape[at + 1 :]
    out = np.empty(before + after, call.dtype)
    shape = math.prod(before), call.shape[at], math.prod(after)
    _core.reduce(operation, call.fields[0], shape, out, call.threads)
    result: Array = call.result(out)
    return result


def _on_grid(
    operation: str, given: dict[str, ArrayLike], grid: Grid | str, options: Options
) -> Array:
    grid = as_grid(grid)
    in_order = Sorter(operation, grid)
    call = _Call({what: in_order(values) for what, values in given.items()}, options)
    stack = call.shape[: -len(grid.shape)]
    check_shape(call.fields[0], stack + grid.shape, next(iter(given)))
    levels = () if grid.levels is None else grid.shape[:1]
    out = np.empty(stack + levels if operation == "area_mean" else call.shape, call.dtype)
    _core.analyse(operation, grid._raw, call.fields, out, call.threads)
    result: Array = call.result(out)
    return result
