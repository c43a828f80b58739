"""Draws the last ten days of the run as earth.png, and closes its water budget."""

import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr


def draw(last: xr.Dataset) -> None:
    figure, (left, right) = plt.subplots(1, 2, figsize=(12, 3.9), layout="constrained")
    bar = {"location": "bottom", "shrink": 0.7, "aspect": 40}
    sea = left.pcolormesh(last.lon, last.lat, last.sst, cmap="magma", vmin=-2, vmax=31)
    figure.colorbar(sea, label="°C", **bar)
    wind = last.where(last.sst.notnull()).thin(lon=4, lat=4)
    left.quiver(wind.lon, wind.lat, wind.stress_u, wind.stress_v, color="c", scale=6)
    left.set(title="Sea surface temperature (Veros) and wind stress (JAX-GCM)", facecolor="0.8")

    rain = right.pcolormesh(last.lon, last.lat, last.rain, cmap="Blues", vmin=0, vmax=15)
    figure.colorbar(rain, label="mm a day", **bar)
    right.contour(last.lon, last.lat, last.sst.isnull(), [0.5], colors="0.2", linewidths=0.5)
    mouths = last.river_inflow.where(last.river_inflow > 4)
    right.pcolormesh(last.lon, last.lat, mouths, cmap="autumn_r", vmin=-20, vmax=30)
    right.set(title="Rain, and in orange where most of the land's water enters the sea")
    for axes in (left, right):
        axes.set(xticks=[], yticks=[], ylim=(-80, 80))
    figure.savefig("earth.png", dpi=90)


def water_budget() -> str:
    """What fell beside the ocean's cells must have come to them by way of the rivers."""
    record = json.loads(Path("logs/run.json").read_text())
    budgets = {it["field"]: it["figures"] for it in record["budgets"]}
    fallen, rivers = budgets["fresh_water"], budgets["rivers"]
    parts = {
        "rain less evaporation, on the whole Earth": fallen["sent"],
        "received from above": fallen["received"],
        "received from rivers": rivers["received"],
        "still on its way": fallen["in flight"] + rivers["in flight"],
    }
    total, *shares = parts.values()
    parts["residual"] = total - sum(shares)
    lines = [f"  {name:<42}{kilograms:>23.14e}" for name, kilograms in parts.items()]
    relative = abs(parts["residual"]) / np.abs(shares).max()
    return "\n".join(["Water budget (kg)", *lines]) + f"  ({relative:.1e} relative)"


if __name__ == "__main__":
    draw(xr.load_dataset("earth.nc").isel(time=-1))
    print(water_budget())
    print("The picture is", Path("earth.png").resolve())
