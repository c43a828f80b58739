"""JAX-GCM at T31 with 8 levels. Its land surface and sea ice follow its own climatologies."""

import warnings
from datetime import timedelta
from importlib.resources import files
from typing import Any

import numpy as np

import couplet

STEP = timedelta(hours=6)
DAY = timedelta(days=1)
UNITS = {
    "stress_u": "N m-2",
    "stress_v": "N m-2",
    "net_heat_flux": "W m-2",
    "precipitation": "kg m-2 s-1",
    "net_precipitation": "kg m-2 s-1",
    "runoff": "kg m-2 s-1",
}
GRID = couplet.Grid.lonlat(
    np.linspace(0, 360, 96, endpoint=False), couplet.Grid.named("n24").y[::-1]
)


def build(start: str) -> tuple[Any, Any]:
    """The model and its climatologies. JAX loads slowly, which a check need not wait for."""
    warnings.simplefilter("ignore", FutureWarning)
    from jcm.forcing import ForcingData
    from jcm.model import Model
    from jcm.physics.speedy.speedy_coords import get_speedy_coords
    from jcm.terrain import TerrainData

    data, coords = files("jcm") / "data/bc/t30/clim", get_speedy_coords()
    np.testing.assert_allclose(np.degrees(coords.horizontal.latitudes), GRID.y, atol=1e-3)
    terrain = TerrainData.from_file(str(data / "terrain.nc"), coords)
    model = Model(coords=coords, terrain=terrain, start_time=start)
    model.bootstrap_state()
    return model, ForcingData.from_file(str(data / "forcing.nc"), coords)


def advance(model: Any, climate: Any, sst: np.ndarray) -> dict[str, np.ndarray]:
    """One step over this sea. Returns its mean fluxes at the surface, as latitude by longitude."""
    from jax.numpy import asarray

    forcing = climate.copy(sea_surface_temperature=asarray(sst.T, "float32"))
    days = STEP / DAY
    result = model.resume(
        forcing=forcing, save_interval=days, total_time=days, output_averages=True
    )
    surface = result.physics["surface_exchange"]
    names = ("stress_u", "stress_v", "net_heat_flux", "precipitation", "evaporation")
    return {name: np.asarray(getattr(surface, name)[0], float).T for name in names}


def main(task: couplet.Component) -> None:
    sea = task.consume("sea_surface_temperature", GRID, every=DAY, units="K")
    outputs = [task.produce(name, GRID, every=STEP, units=units) for name, units in UNITS.items()]
    task.start()

    model, climate = build(str(task.date_at(0))[:10])
    from_ocean, sea_share = np.empty(GRID.shape), np.empty(GRID.shape)
    for step in range(timedelta(seconds=task.end_time or 0) // STEP):
        time = step * STEP
        sea.get(time, out=from_ocean, coverage=sea_share)
        # The ocean model has no lakes, and ends at 80°N.
        prescribed = np.asarray(climate.sea_surface_temperature.values[time.days % 365]).T
        fluxes = advance(model, climate, np.where(sea_share > 0.1, from_ocean, prescribed))
        fluxes["net_precipitation"] = fluxes["precipitation"] - fluxes["evaporation"]
        # The land stores no water: whatever misses the ocean's cells runs off at once.
        fluxes["runoff"] = fluxes["net_precipitation"] * (1 - sea_share)
        for output in outputs:
            output.send(time, fluxes[output.name])


if __name__ == "__main__":
    with couplet.Component("atmosphere") as component:
        main(component)
