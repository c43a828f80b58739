"""The ocean's grid, sea floor and first state, from NOAA's ETOPO and Levitus files in Debian."""

from pathlib import Path

import netCDF4
import numpy as np
from scipy import ndimage

import couplet

DATA = Path("/usr/share/ferret-vis/data")
CELL_DEGREES = 4.0
LON = np.arange(2.0, 360, CELL_DEGREES)
LAT = np.arange(-78.0, 80, CELL_DEGREES)
THICKNESS = np.array([50, 70, 100, *range(140, 700, 50)], float)
"""Of each layer in metres, from the surface down."""
DEPTH = THICKNESS.cumsum() - THICKNESS / 2


def wet_layers() -> np.ndarray:
    """The number of layers in each column of the world ocean; 0 on land and in lakes."""
    with netCDF4.Dataset(DATA / "etopo60.cdf") as file:
        fine = couplet.Grid.lonlat(file["ETOPO60X"][:], file["ETOPO60Y"][:])
        floor = -couplet.Regridder(fine, couplet.Grid.lonlat(LON, LAT))(file["ROSE"][:].filled())
    layers = np.searchsorted(DEPTH, floor)
    layers[layers < 2] = 0
    # Three copies side by side join the basins across the seam.
    basins = np.hsplit(ndimage.label(np.tile(layers > 0, 3))[0], 3)[1]
    largest = np.bincount(basins[basins > 0]).argmax()
    return np.where(basins == largest, layers, 0)


def climatology(variable: str) -> np.ndarray:
    """Levitus's annual mean of TEMP or SALT in every cell, as depth by latitude by longitude."""
    with netCDF4.Dataset(DATA / "levitus_climatology.cdf") as file:
        lon, lat, depth = (file[f"{axis}AXLEVITR"][:] for axis in "XYZ")
        source = couplet.Grid.lonlat(lon, lat, levels=depth)
        target = couplet.Grid.lonlat(LON, LAT, levels=DEPTH)
        regrid = couplet.Regridder(source, target, vertical="linear", fill="nearest")
        return np.asarray(regrid(file[variable][:]), float)
