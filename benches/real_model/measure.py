"""Measures the memory and CPU time that coupling a realistic model takes, as tasks are added."""

import argparse
import fcntl
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

TARGET = Path(__file__).resolve().parents[2] / os.environ.get("CARGO_TARGET_DIR", "target")
BENCH = TARGET / "bench"
MIB = 2**20
PATIENCE = 600  # seconds


@dataclass(frozen=True)
class Size:
    ocean: str
    """Columns, rows, and the side of a block."""
    gaussian: int
    fields: int
    tasks: tuple[int, ...]
    """On each side."""
    tolerance: float
    """How far a regridded or filled value may be from the field, which goes from 5 to 25."""


FULL = Size("1442 1021 32", 160, 30, (8, 64, 256), 0.5)
TINY = Size("74 51 8", 8, 4, (1, 2, 4), 4.0)


@dataclass(frozen=True)
class Result:
    """Sums over all tasks, in MiB and in seconds of CPU time."""

    memory: float
    """Beside the rings and the models' own arrays."""
    rings: float
    set_up: float
    """With what the first exchange takes beyond a later one."""
    set_up_user: float
    """The same without the kernel's time, in which rings are cleared."""
    step: float


def memory(pids: Sequence[str]) -> tuple[int, int]:
    """The bytes that these processes take, and those of them that are rings.

    It is the sum of their proportional set sizes, except that a run's files count in full, also
    where no task has them mapped.
    """
    total, files, rings = 0, set(), 0
    for pid in pids:
        for mapping in re.split(r"\n(?=[0-9a-f]+-)", Path(f"/proc/{pid}/smaps").read_text()):
            _, mode, *_, name = mapping.partition("\n")[0].split()
            sizes = {key: 1024 * int(kb) for key, kb in re.findall(r"(\w+): +(\d+) kB", mapping)}
            if name.startswith("/dev/shm/couplet."):
                files.add(name)
                if name.endswith(".data") and "w" in mode:
                    rings = max(rings, sizes["Size"])
            else:
                total += sizes["Pss"]
    return total + sum(512 * os.stat(name).st_blocks for name in files), rings


def measure(command: Sequence[str | Path], size: Size, tasks: int, fields: int) -> Result:
    with tempfile.NamedTemporaryFile("w+") as report, tempfile.TemporaryFile("w+") as said:
        fcntl.flock(report, fcntl.LOCK_EX)
        settings = {"REAL_MODEL": f"{size.ocean} {size.gaussian} {fields} 4 {report.name}"}
        with subprocess.Popen(command, env=os.environ | settings, stdout=said, stderr=said) as run:
            deadline = time.monotonic() + PATIENCE
            while (text := Path(report.name).read_text()).count("\n") < 2 * tasks:
                if run.poll() is not None or time.monotonic() > deadline:
                    run.terminate()
                    said.seek(0)
                    sys.exit(f"{' '.join(map(str, command))} failed:\n{said.read()}")
                time.sleep(0.2)
            pids, *columns = zip(*map(str.split, text.splitlines()), strict=True)
            try:
                taken, rings = memory(pids)
            finally:
                fcntl.flock(report, fcntl.LOCK_UN)
        error = max(map(float, columns.pop()))
        if run.returncode or error > size.tolerance:
            sys.exit(f"{command[0]} ended with status {run.returncode}, and was off by {error}")
    own, start, start_user, first, first_user, step = (sum(map(float, it)) for it in columns)
    return Result(
        memory=(taken - rings - own) / MIB,
        rings=rings / MIB,
        set_up=start + first - 2 * step,
        set_up_user=start_user + first_user - 2 * step,
        step=step,
    )


def couplet(profile: str, tasks: int) -> list[str | Path]:
    file = BENCH / profile / "runs" / f"real-model-{tasks}.toml"
    program = json.dumps([str(BENCH / profile / "real-model")], ensure_ascii=False)
    lines = ["[run]", f'name = "real-model-{os.getpid()}"', 'logs = "logs/real-model"']
    for name in ("ocean", "atmosphere"):
        lines += [f"[component.{name}]", f"command = {program}", f"tasks = {tasks}"]
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("\n".join(lines) + "\n")
    return [TARGET / profile / "couplet", "run", file]


def yac(tasks: int) -> list[str | Path]:
    options = (
        f"-n {2 * tasks} --oversubscribe --bind-to none --mca mpi_yield_when_idle 1 "
        "--mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo"
    )
    root = ["--allow-run-as-root"] if os.geteuid() == 0 else []
    host = [sys.executable, "-S", "-c", "import ctypes, sys; ctypes.CDLL(sys.argv[1]).main()"]
    return ["mpirun.openmpi", *options.split(), *root, *host, BENCH / "bin/real-model-yac.so"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="tiny sizes, in the debug build")
    size, profile = (TINY, "debug") if parser.parse_args().check else (FULL, "release")
    few, more, most = size.tasks

    print("| coupler | tasks | fields | memory, MiB | rings, MiB | set-up, s | step, s |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    ours = {}
    for tasks, fields in [(few, 1), *((tasks, size.fields) for tasks in size.tasks)]:
        ours[tasks, fields] = it = measure(couplet(profile, tasks), size, tasks, fields)
        figures = f"{it.memory:.0f} | {it.rings:.0f} | {it.set_up:.2f} | {it.step:.3f}"
        print(f"| Couplet | {tasks} + {tasks} | {fields} | {figures} |", flush=True)
    # Its tasks spin while they wait, so on shared cores its CPU time says nothing.
    theirs = measure(yac(few), size, few, size.fields)
    print(f"| YAC | {few} + {few} | {size.fields} | {theirs.memory:.0f} | | | |\n")

    one, small, medium, large = ours.values()
    added = (large.memory - small.memory) / (2 * most - 2 * few)
    for what, value in {
        f"memory at {2 * few} tasks, over YAC's": small.memory / theirs.memory,
        f"MiB for each further task, up to {2 * most}": added,
        f"set-up at {2 * more} tasks, over {2 * few}": medium.set_up / small.set_up,
        f"set-up of {size.fields} fields over one, in user time": small.set_up_user
        / one.set_up_user,
        f"a step at {2 * more} tasks, over {2 * few}": medium.step / small.step,
    }.items():
        print(f"- {what}: {value:.2f}")


if __name__ == "__main__":
    main()
