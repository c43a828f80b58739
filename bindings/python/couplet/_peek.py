"""A sample out of a live run."""

from __future__ import annotations

from dataclasses import dataclass

from . import _core
from ._grid import Floats, Grid
from ._options import Time, seconds


@dataclass(frozen=True, eq=False)
class Sample:
    """A field at one model time, on its producers' grid. From `peek`."""

    values: Floats
    """NaN where a cell is missing or masked, and in tiles that nobody reads."""
    fraction: Floats | None
    """For a field declared with `fraction`."""
    grid: Grid
    time: float
    """The model time of the send; for a reduction, of the last send in it."""
    date: str | None
    """The same time in the run's calendar, if it has a `start`."""
    reduction: str | None
    """Such as "mean", if no consumer takes the field as it is sent."""
    window: tuple[float, float] | None
    """From the first send in a reduction to the one after its last."""
    units: str | None
    attributes: dict[str, str]


def peek(run: str, field: str, *, source: str | None = None, timeout: Time | None = None) -> Sample:
    """Copies the newest whole sample of a field out of one of your live runs, without joining it.

    Some task must consume the field. `source` names the producer if several make it. After
    `timeout` without a whole sample this raises `TimedOutError`. Given one, it also waits for a run
    that is still starting; the default is 10 s, for a run that is there.
    """
    found = _core.peek(run, field, source, None if timeout is None else seconds(timeout))
    grid = Grid(found.pop("grid"))
    for name in ("values", "fraction"):
        if found[name] is not None:
            found[name] = found[name].reshape(grid.shape)
    return Sample(grid=grid, **found)
