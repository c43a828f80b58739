"""Exchange between two tasks, beside MPI's sends, its shared windows and a bare flag."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace

import programs
from case import Case
from programs import Program, Shape, Work, start
from results import Row, Samples, Target

KIB, MIB = 2**10, 2**20
# A flag that crosses faster than this, in seconds, has stayed within one last-level cache.
NEAR = 120e-9


def one_grid(size: int) -> tuple[Shape, Shape]:
    """The same grid for both sides, with a field of so many bytes."""
    nx = min(size // 8, 1024)
    return (nx, size // 8 // nx), (nx, size // 8 // nx)


def half_trips(case: Case, entrants: Mapping[str, Program]) -> dict[str, Samples]:
    """Each entrant's times in the turns during which the cores stayed near, and stayed far."""
    with ExitStack() as stack:
        teams = {name: stack.enter_context(start(it, probed=True)) for name, it in entrants.items()}
        trips = case.race(teams, rounds=21)
    times: dict[str, dict[str, list[float]]] = {"near": {}, "far": {}}
    for name, turns in trips.items():
        flags = teams[name].flag_times[-len(turns) :]
        for cores, found in times.items():
            found[name] = [
                trip / 2
                for trip, ends in zip(turns, flags, strict=True)
                if case.tiny or all((flag < NEAR) == (cores == "near") for flag in ends)
            ]
    return dict(times)


def exchange(case: Case, size: int, fields: int = 1) -> Iterator[Row]:
    work = Work("round-trip", one_grid(size), fields=fields)
    huge = replace(work, pages="huge")
    sends, windows = programs.mpi(work), programs.windows(work)
    ours = {way: case.couplet(work, way) for way in ("in-place", "copying")}
    races = {"": half_trips(case, ours | sends | windows)}
    if size * fields >= case.pick(MIB // 2, 256 * KIB):
        ours = {way: case.couplet(huge, way, "-huge") for way in ours}
        races[", huge arrays"] = half_trips(case, ours | programs.mpi(huge))

    for pages, race in races.items():
        for cores, times in race.items():
            in_place = 2 if size >= 32 * KIB else 1.3 if size > 64 else 1
            copying = 1.5 if 32 * KIB <= size <= MIB else 1
            if cores == "far" and (size == MIB or fields > 1):
                copying = 4
            contests: list[tuple[str, list[str], float | None]] = [
                ("in-place", [*sends], None if pages else in_place),
                ("copying", [*sends], None if pages else copying),
                *(("in-place", [name], None) for name in windows if not pages),
            ]
            for way, peers, target in contests:
                # Without turns of every peer, the fastest may be missing.
                count = min(len(times[name]) for name in (way, *peers))
                if count >= case.pick(3, 1):
                    theirs = {name: times[name][:count] for name in peers}
                    label = f"{case.label}, {cores}, {way}{pages}"
                    yield Row(label, Target("≥", target), times[way][:count], theirs)
