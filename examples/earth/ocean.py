"""Veros on a global grid of 4 degrees with 15 levels. It has no sea ice."""

import os
from datetime import timedelta
from typing import Any

import geography
import numpy as np

import couplet

os.environ |= {
    "VEROS_BACKEND": "numpy",
    "VEROS_LINEAR_SOLVER": "scipy",
    "VEROS_LOGLEVEL": "warning",
}
from veros import VerosSetup, veros_routine

DAY = timedelta(days=1)
HEAT_CAPACITY = 3991.868  # J kg-1 K-1
FREEZING = -1.8  # °C
SALINITY = 35.0
FRESH_DENSITY = 1000.0  # kg m-3
UNITS = {
    "surface_taux": "N m-2",
    "surface_tauy": "N m-2",
    "qnet": "W m-2",
    "fresh_water": "kg m-2 s-1",
    "rivers": "kg m-2 s-1",
}
LAYERS = geography.wet_layers()
INSIDE = np.s_[2:-2, 2:-2]


def with_halo(field: np.ndarray) -> np.ndarray:
    """A field in Veros's layout: longitude first, the deepest level first, two cells of halo."""
    turned = field.T[..., ::-1] if field.ndim == 3 else field.T
    rest = [(0, 0)] * (field.ndim - 2)
    return np.pad(np.pad(turned, [(2, 2), (0, 0), *rest], "wrap"), [(0, 0), (2, 2), *rest])


class WorldOcean(VerosSetup):
    """Its surface is forced by the arrays in `fluxes`, which the coupling fills."""

    def __init__(self) -> None:
        super().__init__()
        self.fluxes = {name: np.zeros(LAYERS.shape) for name in UNITS}

    @veros_routine
    def set_parameter(self, state: Any) -> None:
        settings, degrees = state.settings, geography.CELL_DEGREES
        settings.update(
            identifier="ocean",
            restart_output_filename="",
            nx=len(geography.LON),
            ny=len(geography.LAT),
            nz=len(geography.DEPTH),
            x_origin=geography.LON[0] + degrees / 2,
            y_origin=geography.LAT[0] + degrees / 2,
            coord_degree=True,
            enable_cyclic_x=True,
            dt_mom=1800.0,
            dt_tracer=DAY.total_seconds(),
            eq_of_state_type=3,
        )
        settings.update(  # Eddies
            enable_neutral_diffusion=True,
            enable_skew_diffusion=True,
            K_iso_0=1000.0,
            K_iso_steep=1000.0,
            K_gm_0=1000.0,
            iso_dslope=0.004,
            iso_slopec=0.001,
        )
        settings.update(  # Friction and vertical mixing
            enable_hor_friction=True,
            enable_hor_friction_cos_scaling=True,
            hor_friction_cosPower=1,
            A_h=2e-11 * (degrees * settings.degtom) ** 3,
            enable_implicit_vert_friction=True,
            enable_tke=True,
            enable_kappaH_profile=True,
            c_k=0.1,
            c_eps=0.7,
            alpha_tke=30.0,
            mxl_min=1e-8,
            tke_mxl_choice=2,
            kappaM_min=2e-4,
            kappaH_min=2e-5,
        )

    @veros_routine
    def set_grid(self, state: Any) -> None:
        own = state.variables
        own.dxt = np.full(own.dxt.shape, geography.CELL_DEGREES)
        own.dyt = np.full(own.dyt.shape, geography.CELL_DEGREES)
        own.dzt = geography.THICKNESS[::-1]

    @veros_routine
    def set_coriolis(self, state: Any) -> None:
        own = state.variables
        by_row = 2 * state.settings.omega * np.sin(np.radians(own.yt))
        own.coriolis_t = np.tile(by_row, (len(own.xt), 1))

    @veros_routine
    def set_topography(self, state: Any) -> None:
        # The lowest wet level, counted from 1 at the bottom of the grid; 0 is land.
        lowest = np.where(LAYERS > 0, len(geography.DEPTH) + 1 - LAYERS, 0)
        state.variables.kbot = with_halo(lowest)

    @veros_routine
    def set_initial_conditions(self, state: Any) -> None:
        own = state.variables
        for name in ("temp", "salt"):
            first = with_halo(geography.climatology(name.upper())) * own.maskT
            setattr(own, name, np.stack([first] * own.temp.shape[-1], -1))

    @veros_routine
    def set_forcing(self, state: Any) -> None:
        own, density = state.variables, state.settings.rho_0
        flux = {name: with_halo(values) for name, values in self.fluxes.items()}
        east, north, wet = flux["surface_taux"], flux["surface_tauy"], own.maskT[..., -1]
        # Stress acts on the faces of the cells.
        own.surface_taux = own.maskU[..., -1] * (east + np.roll(east, -1, 0)) / 2
        own.surface_tauy = own.maskV[..., -1] * (north + np.roll(north, -1, 1)) / 2
        own.forc_tke_surface = wet * (np.hypot(east, north) / density) ** 1.5
        # In place of sea ice, water at the freezing point is cooled no further.
        liquid = own.temp[..., -1, own.tau] > FREEZING
        heat = np.where(liquid, flux["qnet"], np.maximum(flux["qnet"], 0))
        own.forc_temp_surface = wet * heat / (HEAT_CAPACITY * density)
        water = flux["fresh_water"] + flux["rivers"]
        own.forc_salt_surface = wet * -SALINITY * water / FRESH_DENSITY

    @veros_routine
    def set_diagnostics(self, state: Any) -> None:
        state.diagnostics.clear()

    @veros_routine
    def after_timestep(self, state: Any) -> None:
        pass


def main(task: couplet.Component) -> None:
    grid = couplet.Grid.lonlat(geography.LON, geography.LAT, mask=LAYERS > 0)
    temperature = task.produce("temp", grid, every=DAY, units="degC")
    inflow = task.produce("river_inflow", grid, every=DAY, units=UNITS["rivers"])
    inputs = [
        task.consume(name, grid, every=DAY, time="mean", lag="step", units=units, missing=0)
        for name, units in UNITS.items()
    ]
    task.start()

    model = WorldOcean()
    model.setup()
    own = model.state.variables
    np.testing.assert_allclose(own.yt[2:-2], geography.LAT)
    for day in range(timedelta(seconds=task.end_time or 0).days):
        temperature.send(day * DAY, own.temp[INSIDE][..., -1, own.tau].T)
        for field in inputs:
            field.get(day * DAY, out=model.fluxes[field.name])
        inflow.send(day * DAY, model.fluxes["rivers"])
        model.step(model.state)


if __name__ == "__main__":
    with couplet.Component("ocean") as component:
        main(component)
