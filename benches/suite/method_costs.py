"""Times gets with land by each method, in turns: method_costs.py SOURCE TARGET FIELDS ROUNDS

A grid is one that Couplet has a name for, or `icon`. It prints JSON: each case's seconds for one
field in each round.
"""

import json
import os
import sys
import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import couplet
from coasts import ICON, Array, check, is_sea, read, temperature

FIELDS, ROUNDS = map(int, sys.argv[3:5])
# The latitudes from which on a field with a moving edge has no data, one step after another.
EDGES = [60, 62, 64, 66, 64, 62]


@dataclass(frozen=True)
class Options:
    consume: dict[str, Any] = field(default_factory=dict)
    has_edge: bool = False


CASES = {
    "first order": Options(),
    "conservative2": Options({"method": "conservative2"}),
    "bicubic": Options({"method": "bicubic"}),
    "largest": Options({"method": "largest"}),
    "conservative2, bounded": Options({"method": "conservative2", "bounded": True}),
    "bicubic, bounded": Options({"method": "bicubic", "bounded": True}),
    "a moving edge": Options(has_edge=True),
    "a moving edge, fill": Options({"fill": "nearest"}, has_edge=True),
    "a moving edge, conservative2": Options({"method": "conservative2"}, has_edge=True),
    "a moving edge, bicubic": Options({"method": "bicubic"}, has_edge=True),
}


class Sea:
    """A grid whose land is masked."""

    def __init__(self, name: str) -> None:
        if name == "icon":
            arrays = read(ICON, "clon", "clat", "clon_vertices", "clat_vertices")
            self.lon, self.lat, *corners = map(np.degrees, arrays)
            self.mask = is_sea(self.lon, self.lat)
            self.grid = couplet.Grid.unstructured(self.lon, self.lat, *corners, mask=self.mask)
        else:
            plain = couplet.Grid.named(name)
            self.lon, self.lat = np.meshgrid(np.asarray(plain.lon), np.asarray(plain.lat))
            self.mask = is_sea(self.lon, self.lat)
            self.grid = couplet.Grid.named(name, mask=self.mask)


class Loop:
    """A task that gets what it sends."""

    def __init__(self, number: int, options: Options, source: Sea, target: Sea) -> None:
        self.target, self.now = target, 0
        # With noise, bounds have something to clip and no two classes are the same.
        noise = np.random.default_rng(1).random(source.lon.shape)
        values = temperature(source.lon, source.lat) + noise - 0.5
        edges = EDGES if options.has_edge else [91]
        self.samples: list[Array] = [np.where(source.lat < it, values, np.nan) for it in edges]
        # Fields with the same gaps would share the work of a move, so a moving edge has one field.
        names = [f"f{k}" for k in range(1 if options.has_edge else FIELDS)]
        run = f"bench-{os.getpid()}-{number}"
        self.task = couplet.Component("a", run=run, components=["a"], threads=1)
        self.producers = [self.task.produce(it, source.grid, every=1) for it in names]
        consumers = [self.task.consume(it, target.grid, **options.consume) for it in names]
        self.gets = [(it, np.empty(it.shape)) for it in consumers]
        self.task.start()

    def step(self) -> float:
        for producer in self.producers:
            producer.send(self.now, self.samples[self.now % len(self.samples)])
        start = time.perf_counter()
        for consumer, out in self.gets:
            consumer.get(self.now, out)
        self.now += 1
        return (time.perf_counter() - start) / len(self.gets)

    def finish(self, name: str) -> None:
        target = self.target
        sea = target.mask & (target.lat < min(EDGES))
        check(self.gets[-1][1][sea], temperature(target.lon, target.lat)[sea], 2, name)
        self.task.finish()


def main() -> None:
    source, target = map(Sea, sys.argv[1:3])
    loops = {name: Loop(at, it, source, target) for at, (name, it) in enumerate(CASES.items())}
    times: dict[str, list[float]] = {name: [] for name in loops}
    for _ in range(ROUNDS):
        for name, loop in loops.items():
            # The first steps bring back what the other cases have pushed out of the cache.
            steps = [loop.step() for _ in range(2 + len(loop.samples))]
            times[name].append(float(np.mean(steps[2:])))
    for name, loop in loops.items():
        loop.finish(name)
    print(json.dumps(times))


if __name__ == "__main__":
    main()
