"""The grids of the comparison, as plain arrays from which each library builds its own."""

import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import iris_sample_data  # type: ignore[import-not-found, import-untyped, unused-ignore]
import netCDF4  # type: ignore[import-not-found, import-untyped, unused-ignore]
import numpy as np
from fields import Array, Scalar, angles, position
from numpy.polynomial.legendre import leggauss

import couplet


@dataclass(frozen=True)
class Cells:
    """Angles are in radians, and have the grid's shape; corners have one more axis."""

    lon: Array
    lat: Array
    corner_lon: Array
    corner_lat: Array
    mask: Array
    # Of the columns and of the rows, if the grid is rectilinear.
    edges: tuple[Array, Array] | None = None

    def grid(self) -> couplet.Grid:
        lon, lat, xs, ys = map(np.degrees, (self.lon, self.lat, self.corner_lon, self.corner_lat))
        if self.edges:
            x, y = map(np.degrees, self.edges)
            return couplet.Grid.lonlat(
                lon[0], lat[:, 0], lon_bounds=x, lat_bounds=y, mask=self.mask
            )
        if lon.ndim == 2:
            return couplet.Grid.curvilinear(lon, lat, corner_lon=xs, corner_lat=ys, mask=self.mask)
        return couplet.Grid.unstructured(lon, lat, xs, ys, mask=self.mask)

    def means(self, field: Scalar) -> Array:
        """By Gauss's rule: over each box, or over each triangle of a fan."""
        nodes, weights = leggauss(4)
        total, area = np.zeros((2, *self.lon.shape))
        corners = position(self.corner_lon, self.corner_lat)
        for i, j in np.ndindex(4, 4):
            s, t, weight = (nodes[i] + 1) / 2, (nodes[j] + 1) / 2, weights[i] * weights[j]
            if self.edges:
                x, y = self.edges
                lon, lat = np.meshgrid(x[:-1] + s * np.diff(x), y[:-1] + t * np.diff(y))
                total += weight * np.cos(lat) * field(lon, lat)
                area += weight * np.cos(lat)
                continue
            for last in range(2, corners.shape[-2]):
                a, b, c = (corners[..., k, :] for k in (0, last - 1, last))
                point = (1 - s) * a + s * ((1 - t) * b + t * c)
                size = s * (a * np.cross(b - a, c - a)).sum(-1) / (point**2).sum(-1) ** 1.5
                total += weight * size * field(*angles(point))
                area += weight * size
        return np.asarray(total / np.where(area != 0, area, np.nan))


def around(shared: Array) -> Array:
    """The four corners of each cell, from the rows and columns of corners that cells share."""
    return np.stack([shared[:-1, :-1], shared[:-1, 1:], shared[1:, 1:], shared[1:, :-1]], axis=2)


def lonlat(columns: int, lat: Array) -> Cells:
    x = np.linspace(0, 2 * np.pi, columns + 1)
    edges = x - np.pi / columns, np.r_[-np.pi / 2, (lat[:-1] + lat[1:]) / 2, np.pi / 2]
    (lons, lats), (xs, ys) = np.meshgrid(x[:-1], lat), np.meshgrid(*edges)
    return Cells(lons, lats, around(xs), around(ys), np.ones(lons.shape, bool), edges)


def regular(rows: int) -> Cells:
    return lonlat(2 * rows, np.pi * ((np.arange(rows) + 0.5) / rows - 0.5))


def gaussian(n: int) -> Cells:
    return lonlat(4 * n, np.arcsin(leggauss(2 * n)[0]))


def cube(n: int) -> Cells:
    """The equiangular cubed sphere."""
    ticks = np.tan(np.linspace(-1, 1, n + 1) * np.pi / 4)
    face = around(np.stack([np.ones((n + 1, n + 1)), *np.meshgrid(ticks, ticks)], axis=-1))
    face /= np.linalg.norm(face, axis=-1, keepdims=True)
    faces = [np.roll(face * [side, side, 1], axis, -1) for axis in range(3) for side in (1, -1)]
    corners = np.reshape(faces, (-1, 4, 3))
    return Cells(*angles(corners.sum(1)), *angles(corners), np.ones(len(corners), bool))


def read(path: Path, *names: str) -> list[Array]:
    with netCDF4.Dataset(path) as file:
        return [np.ma.filled(file[name][:].astype(float), np.nan) for name in names]


def from_cdo(operators: str, *names: str) -> list[Array]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "made.nc")
        subprocess.run(["cdo", "-s", "-f", "nc", *operators.split(), path], check=True)
        return read(path, *names)


def hexagons(n: int) -> Cells:
    """The icosahedral grid of the model GME."""
    names = "lon", "lat", "lon_bnds", "lat_bnds"
    made = from_cdo(f"setgridtype,unstructured -const,1,gme{n}", *names)
    lon, lat, xs, ys = map(np.radians, made)
    return Cells(lon, lat, xs, ys, np.ones(lon.shape, bool))


def orca() -> Cells:
    """NEMO's eORCA1 with its land."""
    path = Path(iris_sample_data.path, "NEMO", "nemo_1m_20150101-20150201_grid-T.nc")
    *places, sst = read(path, "nav_lon", "nav_lat", "bounds_lon", "bounds_lat", "tos")
    lon, lat, xs, ys = map(np.radians, places)
    return Cells(lon, lat, xs, ys, np.isfinite(sst[0]))


def ocean(rows: int) -> Cells:
    """A regular grid with the land of CDO's topography."""
    (height,) = from_cdo(f"topo,r{2 * rows}x{rows}", "topo")
    return replace(regular(rows), mask=height < 0)


def share(cells: Cells, other: Cells) -> Array:
    """The share of each cell that the other grid's unmasked cells cover."""
    regridder = couplet.Regridder(other.grid(), cells.grid(), normalize="cell", missing=0)
    return np.asarray(regridder(np.ones(other.lon.shape)))


def above(air: Cells, sea: Cells) -> tuple[Cells, Cells]:
    """Both grids, the first masked where it holds no sea at all."""
    return replace(air, mask=share(air, sea) > 1e-12), sea
