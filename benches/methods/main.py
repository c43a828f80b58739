"""The errors and the speed of `conservative2` and `bicubic`, beside YAC's like methods.

`make bench-methods` runs this. Times are on one thread, and the contenders take turns.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from statistics import median
from typing import Any, Literal

import grids
import numpy as np
import peer
from fields import Array, curl, harmonic, stress, vortex
from grids import Cells

import couplet

Method = Literal["conservative", "conservative2", "bicubic"]
Regrid = Callable[[Array], Array]
HIGHER: tuple[Method, Method] = "conservative2", "bicubic"


def pairs(check: bool) -> Iterator[tuple[str, Cells, Cells]]:
    if check:
        yield "cube to a regular grid", *grids.above(grids.cube(6), grids.ocean(18))
        return
    orca = grids.orca()
    yield "n32 to 1°", grids.gaussian(32), grids.regular(180)
    yield "n32 to 1°, land", *grids.above(grids.gaussian(32), grids.ocean(180))
    yield "cube to 1°", grids.cube(32), grids.regular(180)
    air, _ = grids.above(grids.gaussian(48), orca)
    yield "n48 to ORCA", air, orca
    yield "ORCA to n48", orca, air
    yield "hexagons to ORCA", *grids.above(grids.hexagons(32), orca)


def race(rounds: int, *jobs: Callable[[], Any]) -> list[float]:
    """The median seconds of jobs that take turns."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds):
        for job, own in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            own.append(time.perf_counter() - start)
    return [median(own) for own in times]


def misfits(source: Cells, target: Cells, regrids: list[Regrid]) -> Iterator[str]:
    """The mean relative error of cell means in %, over the cells that are wholly covered."""
    whole = grids.share(target, source) > 1 - 1e-6
    for field in harmonic, vortex:
        values, truth = source.means(field), target.means(field)
        errors = (100 * abs(regrid(values) / truth - 1)[whole].mean() for regrid in regrids)
        yield f"{field.__name__} " + " / ".join(f"{error:.3g}" for error in errors)


def curl_errors(source: Cells, target: Cells, regrids: list[Regrid]) -> Iterator[str]:
    """The root mean square error of the curl in % of the curl's own, if the target is finer."""
    if target.lon.size < source.lon.size:
        return
    at = target.lon, target.lat
    truth, area = curl(*at, np.where(target.mask, stress(*at), np.nan))
    errors = []
    for regrid in regrids:
        found, _ = curl(*at, np.stack([regrid(part) for part in stress(source.lon, source.lat)]))
        errors.append(np.sqrt(np.nansum(area * (found - truth) ** 2) / np.nansum(area * truth**2)))
    yield "curl " + " / ".join(f"{100 * error:.3g}" for error in errors)


def beside_yac(name: str, source: Cells, target: Cells, method: Method, rounds: int) -> None:
    layouts, ones = (peer.Layout(source), peer.Layout(target)), np.ones(source.lon.shape)
    regrids: list[Regrid] = []

    def set_up(regrid: Regrid) -> None:
        """Both finish their set-up in the first call."""
        if not np.allclose(regrid(ones)[target.mask], 1, atol=0.01):
            raise SystemExit(f"{name}, {method}: a constant field did not stay constant")

    def ours() -> Regrid:
        return couplet.Regridder(source.grid(), target.grid(), method=method, fill="nearest")

    def theirs() -> Regrid:
        return peer.regridder(*layouts, method)

    # Each regridder is dropped at once, since a living one would lend the next its weights.
    own, other = race(rounds, lambda: set_up(ours()), lambda: set_up(theirs()))
    regrids += [ours(), theirs()]
    errors = (misfits if method == "conservative2" else curl_errors)(source, target, regrids)
    times = f"{own * 1e3:7.0f} /{other * 1e3:6.0f} ms{own / other:6.2f}"
    print(f"{name:<24}{method:<15}{times}  {', '.join(errors)}", flush=True)


def beside_first_order(name: str, cells: tuple[Cells, Cells], levels: int, rounds: int) -> None:
    source, target = (it.grid().with_levels(np.arange(levels)) for it in cells)
    values, out = np.random.default_rng(1).random(source.shape), np.empty(target.shape)

    def get(method: Method) -> Callable[[], Array]:
        regridder = couplet.Regridder(source, target, method=method)
        return lambda: regridder(values, out)

    gets = [get("conservative"), *map(get, HIGHER)]
    firsts = race(1, *gets)
    plain, *times = race(rounds, *gets)
    for method, first, seconds in zip(HIGHER, firsts[1:], times, strict=True):
        print(f"{name:<24}{method:<15}{seconds / plain:6.2f}{first * 1e3:9.1f} ms", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="tiny sizes")
    check = parser.parse_args().check

    print("A get of 8 levels over a first-order one (target without land: 3), and the first get")
    rows, n = (18, 4) if check else (180, 48)
    sea, air = grids.ocean(rows), grids.gaussian(n)
    for land, sides in ("", (air, grids.regular(rows))), (", land", grids.above(air, sea)):
        for name, cells in (f"n{n} to regular", sides), (f"regular to n{n}", sides[::-1]):
            beside_first_order(name + land, cells, 8, 1 if check else 200)
    print("\nCouplet / YAC: set-up, its ratio (target on meshes: 0.5), and errors in %")
    for name, source, target in pairs(check):
        for method in HIGHER:
            beside_yac(name, source, target, method, 1 if check else 3)


if __name__ == "__main__":
    main()
