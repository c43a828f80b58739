"""Measures runs that span pretended hosts. `make bench-hosts` builds the programs and runs this."""

import argparse
import math
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import measure as real_model
import programs
import report
from case import Case, Measure
from measures import KIB, MIB, one_grid
from programs import Shape, Team, Work, start
from results import Row, Table, Target

# Open MPI takes minutes to start so many ranks on a few cores, so that case runs only if named.
USUAL = "^(?!memory/512)"


def exchange(case: Case, size: int, network: str, target: float | None) -> Iterator[Row]:
    work, ways = Work("round-trip", one_grid(size)), ("in-place", "copying")
    ours = {way: programs.couplet(case.profile, case.name, work, way, network) for way in ways}
    peers = programs.bare_mpi(work, network)
    trips = case.start_and_race(ours | peers)
    times = {name: [time / 2 for time in samples] for name, samples in trips.items()}
    theirs = {name: times[name] for name in peers}
    for way in ways:
        wanted = Target("≤", target if way == "copying" else None)
        yield Row(f"{case.label}, {way}", wanted, times[way], theirs)


def coasts(case: Case, grids: tuple[str, str]) -> Iterator[Row]:
    sizes = case.pick(("30", "11"), ("2", "1"))
    script = (case.profile, "coasts_yac.py", *grids, *sizes)
    for name, times in programs.python_script(*script, ranks=2, network="tcp").items():
        times.pop("memory", None)
        yield Row(f"{case.label}, {name}", Target("≥", 1.3), times.pop("Couplet"), times)


def written(team: Team) -> int:
    """The bytes that the tasks have written so far, which Open MPI does with `writev`."""
    accounts = (Path(f"/proc/{pid}/io").read_text() for pid in team.pids)
    return sum(int(account.split("wchar:")[1].split()[0]) for account in accounts)


def wire(case: Case, grids: tuple[Shape, Shape]) -> Iterator[Row]:
    work, steps = Work("stream", grids, (4, 3)), case.pick(20, 2)
    with start(programs.couplet(case.profile, case.name, work, "copying", "tcp")) as team:
        team.step_time(2)
        before = written(team)
        team.step_time(steps)
        sent = (written(team) - before) / steps
    # Each consumer reads the source's rows that overlap its own band.
    (columns, rows), (_, own_rows), consumers = *grids, work.tasks[1]
    edges = [own_rows * rank // consumers * rows / own_rows for rank in range(consumers + 1)]
    read = sum(math.ceil(edges[k + 1]) - math.floor(edges[k]) for k in range(consumers))
    yield Row(case.label, Target("≤", 1.05), [sent], {"the cells read": [8 * columns * read]}, "B")


def memory(case: Case, most: int) -> Iterator[Row]:
    size = case.pick(real_model.FULL, real_model.TINY)

    def taken(tasks: int) -> tuple[float, float]:
        """The bytes of Couplet's run, and of bare MPI, with so many tasks on each side."""
        work = Work("concurrent", ((8, tasks), (8, tasks)), (tasks, tasks))
        couplet, _, file = real_model.couplet(case.profile, tasks)
        command = [*programs.across_hosts(work, "tcp", "cyclic:2"), couplet, "bridge", file]
        ours = real_model.measure(command, size, tasks, size.fields)
        with start(programs.bare_mpi(work, "tcp")["Open MPI, blocking"]) as team:
            team.step_time(1)
            bare, _ = real_model.memory([str(pid) for pid in team.pids])
        return MIB * ours.memory, bare

    few = size.tasks[0]
    ours, bare = (
        (b - a) / (2 * (most - few)) for a, b in zip(taken(few), taken(most), strict=True)
    )
    label = f"up to {2 * most} tasks"
    row = Row(f"{label}, with MPI's own", Target("≤", 2), [ours], {"1 MiB": [MIB]}, "B")
    yield row
    yield replace(row, label=f"{label}, without MPI's own", ours=[ours - bare])
    yield replace(row, label=f"{label}, a rank of bare MPI", target=Target("≤"), ours=[bare])


def suite(tiny: bool) -> Iterator[tuple[Table, Mapping[str, Measure]]]:
    sizes = {"4KiB": 4 * KIB, "1MiB": MIB, "8MiB": 8 * MIB, "64MiB": 64 * MIB}
    targets = {("tcp", "4KiB"): 1.5, ("tcp", "8MiB"): 1.5}
    yield (
        Table(
            "exchange",
            "An exchange between two hosts",
            "Half a round trip between two tasks, beside two MPI ranks that send the field to each "
            "other. MPI goes over shared memory or over TCP on loopback. "
            "Ratio: Couplet's time over that of bare MPI.",
        ),
        {
            f"{network}-{name}": partial(
                exchange, size=sizes[name], network=network, target=targets.get((network, name))
            )
            for network in programs.NETWORKS
            for name in (["4KiB"] if tiny else sizes)
        },
    )
    pairs = [("36x18", "24x12")] if tiny else [("360x180", "192x96"), ("icon", "192x96")]
    yield (
        Table(
            "coasts",
            "Thirty fields each way, with coasts, between two hosts",
            "A round trip of conservative coupling with a 192x96 grid, both from Python and over "
            "TCP on loopback. YAC is the faster of separate fields and one bundle. "
            "Ratio: YAC's time over Couplet's.",
        ),
        {grids[0]: partial(coasts, grids=grids) for grids in pairs},
    )
    source, target = ((96, 48), (40, 20)) if tiny else ((1440, 720), (200, 100))
    yield (
        Table(
            "wire",
            "Bytes on the wire",
            "All that the tasks write to their sockets in a step, with MPI's headers, from 4 tasks "
            "to 3 that are a host each. Ratio: that over the bytes of the cells that are read.",
        ),
        {
            "copied": partial(wire, grids=(source, source)),
            "regridded": partial(wire, grids=(source, target)),
        },
    )
    yield (
        Table(
            "memory",
            "The memory that a further task adds",
            "The model of `make bench-real-model`, with its tasks dealt to two hosts.",
        ),
        {str(2 * most): partial(memory, most=most) for most in ([2] if tiny else [64, 256])},
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="the cases to run, by name")
    parser.add_argument("--check", action="store_true", help="tiny sizes, in the debug build")
    args = parser.parse_args()
    for table, measures in suite(args.check):
        for name, measure in measures.items():
            case = Case(f"{table.name}/{name}", args.check)
            if re.search(args.only or USUAL, case.name):
                print(case.name, file=sys.stderr, flush=True)
                table.rows += measure(case)
        if table.rows:
            print(report.markdown(table), flush=True)


if __name__ == "__main__":
    main()
