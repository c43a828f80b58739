"""Regridding of NumPy arrays with one set of options."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import (
    FLOAT64,
    Array,
    Shape,
    deliver,
    numbers,
    stage,
    stage_coverage,
    take,
    take_fraction,
)
from ._dataset import look_into
from ._errors import InvalidError
from ._grid import Grid
from ._options import as_text
from ._pickling import OncePerProcess, building


class Subject(NamedTuple):
    """What the library needs to know of a variable to choose how it is regridded."""

    attributes: Sequence[tuple[str, Any]] = ()
    is_paired: bool = False


_PLAIN = Subject()


class Kernel(OncePerProcess):
    """Two grids and the options between them. It makes the variants that some variables need."""

    FOR_FIELDS = ("scale", "offset", "normalize", "conserve", "quantity")
    """The options that are for fields, and not for their coordinates."""

    def __init__(
        self,
        source: Grid,
        target: Grid,
        options: Mapping[str, Any],
        source_missing: float | None,
        threads: int,
        subject: Subject = _PLAIN,
    ) -> None:
        super().__init__()
        self.source, self.target = source, target
        self._options = {key: value for key, value in options.items() if value is not None}
        self.missing, self._settings = options.get("missing"), (source_missing, threads)
        self._built: dict[int, _core.Regridder] = {}
        self._subject = subject
        self._variants: list[Kernel] = []
        self._turned: dict[Hashable, Grid] = {}
        self._treatment = self.raw().treatment(subject, source._raw)[0]

    def scalar(
        self,
        values: ArrayLike,
        out: Array | None = None,
        fraction: ArrayLike | None = None,
        coverage: Array | None = None,
    ) -> Array:
        given = numbers(values, "the field")
        stack = self._stack(given)
        source, target = stack + self.source.shape, stack + self.target.shape
        whole = given.dtype.kind in "iu" and not np.ma.is_masked(given)
        single = given.dtype.kind == "f" and given.dtype.itemsize <= 4
        floats = np.dtype(np.float32) if single else FLOAT64
        plain = take(given, source, given.dtype.newbyteorder("=") if whole else floats, "the field")
        parts = None if fraction is None else take_fraction(fraction, source, "the fraction")
        if out is None:
            staged = np.empty(target, floats)
            out = _like(given, staged)
        else:
            staged = stage(out, target, "`out`")
        covered = stage_coverage(coverage, target, "`coverage`")
        raw = self.raw()
        for k in np.ndindex(stack):
            part, cover = (None if array is None else array[k] for array in (parts, covered))
            raw.apply(plain[k], part, staged[k], cover)
        deliver(staged, out, self.missing)
        if covered is not None and coverage is not None:
            deliver(covered, coverage, None)
        return out

    def vector(self, east: ArrayLike, north: ArrayLike) -> tuple[Array, Array]:
        given = numbers(east, "east"), numbers(north, "north")
        stack = self._stack(given[0])
        u = take(given[0], stack + self.source.shape, FLOAT64, "east")
        v = take(given[1], stack + self.source.shape, FLOAT64, "north")
        staged = [np.empty(stack + self.target.shape) for _ in given]
        raw = self.raw()
        for k in np.ndindex(stack):
            raw.apply_vector((u[k], v[k]), (staged[0][k], staged[1][k]))
        results = _like(given[0], staged[0]), _like(given[1], staged[1])
        for written, result in zip(staged, results, strict=True):
            deliver(written, result, self.missing)
        return results

    def _stack(self, field: Array) -> Shape:
        return field.shape[: -len(self.source.shape)]

    def raw(self) -> _core.Regridder:
        """This process's own: a forked child has none of its parent's threads."""
        process = os.getpid()
        if process not in self._built:
            with building():
                self._built[process] = self._built.get(process) or self._build()
        return self._built[process]

    def _build(self) -> _core.Regridder:
        options = dict(self._options)
        weights = look_into(options.pop("weights"))[0] if "weights" in options else None
        grids = self.source._raw, self.target._raw
        return _core.Regridder(*grids, as_text(options), weights, *self._settings, self._subject)

    @property
    def rescales(self) -> bool:
        return "scale" in self._options or "offset" in self._options

    def treated(self, subject: Subject, source: Grid) -> tuple[Kernel, list[str]]:
        """The variant for a variable on `source`, and the notes that follow its name."""
        treatment, notes = self.raw().treatment(subject, source._raw)
        for known in (self, *self._variants):
            if known._treatment == treatment and known._is_for(source, self.target, self._options):
                return known, notes
        self._variants.append(
            made := Kernel(source, self.target, self._options, *self._settings, subject)
        )
        return made, notes

    def turned(self, key: Hashable, angles: Callable[[], Array | None]) -> Grid:
        """The source with its own angles, or else with these, which `key` stands for."""
        if _core.has_angles(self.source._raw):
            return self.source
        if key not in self._turned:
            self._turned[key] = self.source.with_angles(angles())
        return self._turned[key]

    def changed(self, **changes: Any) -> Kernel:
        return self._variant(self.source, self.target, self._options | changes)

    def flat(self) -> Kernel:
        """The variant for fields without levels."""
        options = self._options | {"vertical": None}
        return self._variant(self.source._columns(), self.target._columns(), options)

    def from_grid(self, source: Grid) -> Kernel:
        """The variant for another source."""
        if "weights" in self._options:
            raise InvalidError("the weights are for one source grid")
        if self.source.levels is not None and source.levels is not None:
            return self._variant(source, self.target, self._options)
        return self._variant(
            source._columns(), self.target._columns(), self._options | {"vertical": None}
        )

    def _variant(self, source: Grid, target: Grid, options: dict[str, Any]) -> Kernel:
        for known in (self, *self._variants):
            if known._is_for(source, target, options):
                return known
        self._variants.append(made := Kernel(source, target, options, *self._settings))
        return made

    def _is_for(self, source: Grid, target: Grid, options: dict[str, Any]) -> bool:
        """All variants have the same weights, which are not compared."""
        keys = (options.keys() | self._options.keys()) - {"weights"}
        has_options = all(options.get(key) == self._options.get(key) for key in keys)
        return has_options and (self.source, self.target) == (source, target)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_built": {}, "_variants": [], "_turned": {}}


def _like(given: Array, result: Array) -> Array:
    return np.ma.MaskedArray(result) if isinstance(given, np.ma.MaskedArray) else result
