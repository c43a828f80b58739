"""Analytic fields of longitude and latitude in radians, and the curl of a vector field.

The scalars are those of Valcke, Piacentini and Jonville (2022), doi:10.3390/mca27020031.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import cos, sin
from numpy.typing import NDArray

Array = NDArray[Any]
Scalar = Callable[[Array, Array], Array]


def position(lon: Array, lat: Array) -> Array:
    """Points of the unit sphere, along a last axis."""
    return np.stack([cos(lon) * cos(lat), sin(lon) * cos(lat), sin(lat)], axis=-1)


def angles(points: Array) -> tuple[Array, Array]:
    x, y, z = np.moveaxis(points, -1, 0)
    return np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))


def harmonic(lon: Array, lat: Array) -> Array:
    return np.asarray(2 + cos(16 * lon) * sin(2 * lat) ** 16)


def vortex(lon: Array, lat: Array) -> Array:
    x, y, z = np.moveaxis(position(lon - 5.5, lat), -1, 0)
    x = x * sin(0.2) - z * cos(0.2)
    radius = 3 * np.hypot(x, y) + 1e-300
    speed = np.sqrt(27) / 2 * np.tanh(radius) / np.cosh(radius) ** 2
    return np.asarray(2 + 2 * np.tanh(radius / 5 * sin(np.arctan2(y, x) - 6 * speed / radius)))


def stress(lon: Array, lat: Array) -> Array:
    """Zonal belts, storm tracks and a flow over the poles, with x, y and z along a first axis."""
    storms = sin(2 * lat) ** 8 / 20
    u = storms * sin(8 * lon) * sin(8 * lat) - cos(lat) * cos(4 * lat) / 10
    u, v = u + 0.03 * sin(lat) * cos(lon), storms * cos(8 * lon) - 0.03 * sin(lon)
    inward = v * sin(lat)
    x, y = -u * sin(lon) - inward * cos(lon), u * cos(lon) - inward * sin(lon)
    return np.stack([x, y, v * cos(lat)])


def curl(lon: Array, lat: Array, vectors: Array) -> tuple[Array, Array]:
    """Between each four centres of a grid that is closed along its rows: the curl, and the area."""

    def corners(values: Array) -> list[Array]:
        east = np.roll(values, -1, axis=1)
        return [values[:-1], east[:-1], east[1:], values[1:]]

    p, v = corners(position(lon, lat)), corners(np.moveaxis(vectors, 0, -1))
    circulation = sum(((v[i] + v[i - 1]) * (p[i] - p[i - 1])).sum(-1) for i in range(4)) / 2
    area = np.linalg.norm(np.cross(p[2] - p[0], p[3] - p[1]), axis=-1) / 2
    return circulation / np.where(area > 0, area, np.nan), area
