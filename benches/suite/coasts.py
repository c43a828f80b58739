"""The Earth's coasts, and a field to send across them."""

from functools import cache
from typing import Any

import netCDF4  # type: ignore[import-not-found, import-untyped, unused-ignore]
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
ICON = "/usr/share/ncarg/data/nug/triangular_grid_ICON.nc"


def read(path: str, *names: str) -> list[Array]:
    with netCDF4.Dataset(path) as file:
        return [np.asarray(file[name][:], np.float64) for name in names]


@cache
def _relief() -> list[Array]:
    return read("/usr/share/ferret-vis/data/etopo20.cdf", "ETOPO20X1_1081", "ETOPO20Y", "ROSE")


def is_sea(lon: Array, lat: Array) -> Array:
    """Whether ETOPO20 is below sea level at these places, in degrees."""
    x, y, height = _relief()
    column = np.rint((lon - x[0]) % 360 / (x[1] - x[0])).astype(int)
    row = np.rint((lat - y[0]) / (y[1] - y[0])).astype(int).clip(0, len(y) - 1)
    return np.asarray(height[row, column] < 0)


def temperature(lon: Array, lat: Array) -> Array:
    """A field that is smooth enough to be compared with itself after regridding."""
    return np.asarray(280 + 10 * np.cos(np.radians(lat)) * np.cos(np.radians(lon)))


def check(received: Array, expected: Array, tolerance: float, what: str) -> None:
    """Ends the program unless nine cells in ten are about as expected."""
    if not np.mean(np.abs(received - expected) < tolerance) > 0.9:
        raise SystemExit(f"{what} gave a wrong field")
