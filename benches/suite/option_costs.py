"""Times sends and gets with each option, in turns: option_costs.py SOURCE TARGET FIELDS ROUNDS

It prints JSON: for the sends and for the gets, each case's seconds in each round.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import couplet
from coasts import Array, check, is_sea, temperature

SOURCE, TARGET = sys.argv[1:3]
FIELDS, ROUNDS = map(int, sys.argv[3:5])


def in_blocks(cells: Array) -> list[Array]:
    corners = [(y, x) for y in range(0, len(cells), 16) for x in range(0, cells.shape[1], 16)]
    return [np.concatenate([cells[y : y + 16, x : x + 16].ravel() for y, x in corners])]


def dealt(cells: Array) -> list[Array]:
    return [cells.ravel()[first::16] for first in range(16)]


@dataclass(frozen=True)
class Options:
    masked: bool = False
    nan_for_land: bool = False
    # Gives the cells of each of the source's tiles, from the indices of all.
    tiles: Callable[[Array], list[Array]] | None = None
    fraction: bool = False
    vector: bool = False
    target: str = TARGET
    dtype: str = "float64"
    consume: dict[str, Any] = field(default_factory=dict)


CASES = {
    "plain": Options(),
    "mask": Options(masked=True),
    "NaN for land": Options(nan_for_land=True),
    "mask, fill": Options(masked=True, consume={"fill": "nearest"}),
    "mask, conserve": Options(masked=True, consume={"conserve": "global"}),
    "vector": Options(vector=True),
    "fraction": Options(fraction=True),
    "linear": Options(consume={"time": "linear", "lag": 0.5}),
    "offset": Options(consume={"offset": -273.15}),
    "budget": Options(consume={"budget": True}),
    "listed in blocks": Options(tiles=in_blocks),
    "mask, blocks, vector, fill": Options(
        masked=True, tiles=in_blocks, vector=True, consume={"fill": "nearest"}
    ),
    "columns dealt to 16 tiles": Options(tiles=dealt),
    "equal grids": Options(target=SOURCE),
    "equal grids, mask": Options(target=SOURCE, masked=True),
    "equal grids, f32": Options(target=SOURCE, dtype="float32"),
    "equal grids, mask, f32": Options(target=SOURCE, dtype="float32", masked=True),
}


def centres(name: str) -> tuple[Array, ...]:
    grid = couplet.Grid.named(name)
    return tuple(np.meshgrid(np.asarray(grid.lon), np.asarray(grid.lat)))


class Loop:
    """A task that gets what it sends."""

    def __init__(self, number: int, options: Options) -> None:
        self.options, self.now = options, 0
        source, target = (
            couplet.Grid.named(name, mask=is_sea(*centres(name)) if options.masked else None)
            for name in (SOURCE, options.target)
        )
        values = temperature(*centres(SOURCE)).astype(options.dtype)
        if options.nan_for_land:
            values[~is_sea(*centres(SOURCE))] = np.nan
        indices = np.arange(values.size).reshape(values.shape)
        lists = options.tiles(indices) if options.tiles else [indices]
        run = f"bench-{os.getpid()}-{number}"
        self.task = couplet.Component("a", run=run, components=["a"], threads=1)
        self.sends, self.gets = [], []
        for k in range(FIELDS):
            for cells in lists:
                producer = self.task.produce(
                    f"f{k}",
                    source,
                    every=1,
                    tile=couplet.Tile(cells=cells) if options.tiles else None,
                    dtype=options.dtype,
                    fraction=options.fraction,
                )
                self.sends.append((producer, values.ravel()[cells]))
            pair = [f"f{k - k % 2}", f"f{k - k % 2 + 1}"] if options.vector else None
            consumer = self.task.consume(f"f{k}", target, vector=pair, **options.consume)
            self.gets.append((consumer, np.empty(consumer.shape, options.dtype)))
        self.fraction = np.full(values.shape, 0.5) if options.fraction else None
        self.task.start()

    def step(self) -> tuple[float, float]:
        start = time.perf_counter()
        for producer, values in self.sends:
            producer.send(self.now, values, self.fraction)
        sent = time.perf_counter()
        for consumer, out in self.gets:
            consumer.get(self.now, out)
        self.now += 1
        return sent - start, time.perf_counter() - sent

    def finish(self, name: str) -> None:
        places = centres(self.options.target)
        expected = temperature(*places) + self.options.consume.get("offset", 0)
        # On a coarse grid, `conserve` moves values by the share in which the seas' areas differ.
        tolerance = 15 if self.options.vector or "conserve" in self.options.consume else 2
        sea = is_sea(*places)
        check(self.gets[-1][1][sea], expected[sea], tolerance, name)
        self.task.finish()


def main() -> None:
    times: dict[str, dict[str, list[float]]] = {"sends": {}, "gets": {}}
    loops = {name: Loop(number, options) for number, (name, options) in enumerate(CASES.items())}
    for _ in range(ROUNDS):
        for name, loop in loops.items():
            # The first steps bring back what the other cases have pushed out of the cache.
            *_, last = (loop.step() for _ in range(3))
            for calls, seconds in zip(times.values(), last, strict=True):
                calls.setdefault(name, []).append(seconds)
    for name, loop in loops.items():
        loop.finish(name)
    print(json.dumps(times))


if __name__ == "__main__":
    main()
