"""Between xarray's objects and the library's reader of CF files. xarray is imported lazily."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any, TypeAlias

import numpy as np

from . import _core
from ._errors import InvalidError, IoError

Labelled: TypeAlias = Any
"""An xarray `Dataset` or `DataArray`."""

FIELD = "the array"
"""The name under which the reader knows a `DataArray`."""

# xarray moves these attributes to `encoding` when it opens a file.
_LINKS = ("coordinates", "grid_mapping", "bounds", "formula_terms")


def is_dataarray(value: object) -> bool:
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(value, xarray.DataArray)


def is_dataset(value: object) -> bool:
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(value, xarray.Dataset)


def is_numeric(variable: Any) -> bool:
    return bool(variable.dtype.kind in "biuf")


def warn(message: str) -> None:
    """Warns, and blames the first caller outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def attributes(given: Mapping[Any, Any]) -> list[tuple[str, Any]]:
    """Those that are text or numbers, as the extension takes them."""
    pairs: list[tuple[str, Any]] = []
    for name, value in given.items():
        if isinstance(value, str | bytes):
            text = value if isinstance(value, str) else value.decode(errors="replace")
            pairs.append((str(name), text))
        elif isinstance(value, int | float | np.number | np.ndarray | list | tuple):
            numbers = np.ravel(np.asarray(value, object)).tolist()
            if all(
                isinstance(number, int | float | np.integer | np.floating) for number in numbers
            ):
                pairs.append((str(name), (np.asarray(value).dtype.name, numbers)))
    return pairs


def read(data: Labelled, beside: Mapping[str, Any] | None = None) -> _core.Dataset:
    """The reader's view of a `Dataset`, or of a `DataArray` with the variables `beside` it."""
    found = data.variables if is_dataset(data) else {**data.coords.variables, FIELD: data.variable}
    variables = {**(beside or {}), **{str(name): variable for name, variable in found.items()}}
    maps = [str(name) for name, variable in data.coords.variables.items() if variable.ndim > 1]
    arrays = []
    for name, variable in variables.items():
        known = {key: variable.encoding[key] for key in _LINKS if key in variable.encoding}
        if len(maps) == 2 and name not in data.coords:
            known.setdefault("coordinates", " ".join(maps))
        known |= variable.attrs
        if not is_numeric(variable):
            # Of dates, the reader needs only which dimension is time.
            is_date = variable.dtype.kind in "Mm" or "calendar" in variable.encoding
            if variable.ndim == 1 and is_date:
                known = {"standard_name": "time"}
            elif variable.ndim > 0:
                continue
        arrays.append((name, [(str(d), n) for d, n in variable.sizes.items()], attributes(known)))

    def values(name: str, box: list[tuple[int, int]]) -> Any:
        part = variables[name][tuple(slice(*ends) for ends in box)]
        plain = part.values if is_numeric(part) else np.arange(part.size)
        return np.ascontiguousarray(plain, np.float64).ravel()

    shown = data.encoding.get("source", f"the {type(data).__name__}")
    return _core.Dataset(str(shown), arrays, attributes(data.attrs), values)


def open_file(path: str | os.PathLike[str], **options: Any) -> Labelled:
    """A file as xarray opens it."""
    import xarray

    # An absolute path cannot be taken for a URL.
    whole = os.path.abspath(path)
    try:
        os.stat(whole)
        return xarray.open_dataset(whole, **options)
    except OSError as cause:
        raise IoError(f"cannot open {os.fspath(path)}: {cause.strerror or cause}") from None
    except ValueError as cause:
        raise InvalidError(f"xarray cannot read {os.fspath(path)}: {cause}") from None


def look_into(source: Any) -> tuple[_core.Dataset, str | None]:
    """The reader's view of a dataset, a `DataArray` or a path, and a `DataArray`'s name there."""
    if is_dataarray(source) or is_dataset(source):
        return read(source), FIELD if is_dataarray(source) else None
    if not isinstance(source, str | os.PathLike):
        kind = type(source).__name__
        raise InvalidError(f"expected an xarray Dataset or DataArray, or a path, not {kind}")
    if described := _core.Dataset.described(os.fspath(source)):
        return described, None
    if find_spec("xarray") and find_spec("netCDF4"):
        return read(open_file(source, decode_times=False, decode_timedelta=False)), None
    return _core.Dataset.open(os.fspath(source)), None


def to_variables(contents: Any) -> dict[str, Any]:
    """xarray's variables for the arrays that the extension lays out, but those without values."""
    import xarray

    return {
        name: xarray.Variable(
            list(dict(sizes)), values.astype(dtype).reshape([n for _, n in sizes]), attrs
        )
        for name, sizes, dtype, attrs, values in contents[1]
        if values.size
    }


class Labels:
    """What `couplet regrid` writes about a horizontal grid."""

    def __init__(self, grid: _core.Grid) -> None:
        contents = _core.coordinates(grid)
        _, sizes, _, attrs, _ = contents[1][-1]
        self.sizes: dict[str, int] = dict(sizes)
        self.attrs = {key: attrs[key] for key in attrs.keys() & {"grid_mapping"}}
        """What a field on it has."""
        self.coordinates = to_variables(contents)
        bounds = (variable.attrs.get("bounds") for variable in self.coordinates.values())
        named = [name for name in (*bounds, *self.attrs.values()) if name]
        self.others = {name: self.coordinates.pop(name) for name in named}
        """The bounds and the rotated pole."""

    def of_dataarray(self) -> dict[str, Any]:
        """The coordinates of a `DataArray`, which cannot hold bounds."""
        coordinates = {name: variable.copy() for name, variable in self.coordinates.items()}
        for variable in coordinates.values():
            variable.attrs.pop("bounds", None)
        return coordinates | {name: self.others[name] for name in self.attrs.values()}
