"""YAC's like methods, through the core of its Python package, in this process."""

from collections.abc import Callable
from typing import Any

import numpy as np
from fields import Array, position
from grids import Cells
from yac import core  # type: ignore[import-not-found, import-untyped, unused-ignore]

CELL = core.yac_location.YAC_LOC_CELL
FRACAREA = core.yac_interp_method_conserv_normalisation.YAC_INTERP_CONSERV_FRACAREA


class Layout:
    """A grid as YAC takes it. Of a mesh it gets the unmasked cells, with shared corners."""

    def __init__(self, cells: Cells) -> None:
        self.cells = cells
        self.held = np.ones_like(cells.mask) if cells.edges else cells.mask
        lon, lat = cells.corner_lon[self.held], cells.corner_lat[self.held]
        places = position(lon, lat).reshape(-1, 3).round(7) + 0.0
        _, first, numbers = np.unique(places, axis=0, return_index=True, return_inverse=True)
        rings = numbers.reshape(lon.shape)
        new = rings != np.roll(rings, 1, axis=1)
        self.mesh = new.sum(1), lon.ravel()[first], lat.ravel()[first], rings[new]

    def field(self, name: str) -> Any:
        cells, held = self.cells, self.held
        if cells.edges:
            x, y = cells.edges
            grid = core.BasicGrid.reg_2d_new(name, x[:-1], y, cyclic=[True, False])
        else:
            grid = core.BasicGrid.unstruct_new(name, *self.mesh)
        centres = grid.add_coordinates(CELL, cells.lon[held], cells.lat[held])
        return core.InterpField(centres, grid.add_mask(CELL, cells.mask[held].astype(np.int32)))


def regridder(source: Layout, target: Layout, method: str) -> Callable[[Array], Array]:
    """For one field at a time. Cells that the method leaves out take the nearest value."""
    stack = core.InterpolationStack()
    if method == "conservative2":
        stack.add_conservative(order=2, partial_coverage=True, normalisation=FRACAREA)
    else:
        stack.add_bernstein_bezier()
    stack.add_nnn(n=1)
    weights = core.compute_weights(stack, source.field("source"), target.field("target"))
    interpolation = weights.get_interpolation(collection_size=1)

    def apply(values: Array) -> Array:
        result = np.full(target.held.shape, np.nan)
        result[target.held] = np.ravel(interpolation(values[source.held].reshape(1, 1, -1)))
        return np.where(target.cells.mask, result, np.nan)

    return apply
