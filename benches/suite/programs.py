"""Starting the tasks of Couplet and of its peers, and granting them turns."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, TextIO

ROOT = Path(__file__).resolve().parents[2]
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
BENCH = TARGET / "bench"
CORES = len(os.sched_getaffinity(0))
PATIENCE = 600  # seconds
# What Open MPI may carry messages over. Neither leaves this machine.
NETWORKS = {
    "memory": "--mca btl self,vader",
    "tcp": "--mca btl self,tcp --mca btl_tcp_if_include lo",
}

Shape = tuple[int, int]


class Failure(Exception):
    """A program failed, or gave a wrong result."""


@dataclass(frozen=True)
class Work:
    """What the components `a` and `b` do in each step. task/task.h explains the patterns."""

    pattern: Literal["round-trip", "stream", "broadcast", "concurrent"]
    grids: tuple[Shape, Shape]
    tasks: tuple[int, int] = (1, 1)
    levels: int = 1
    fields: int = 1
    sweeps: int = 0

    def environment(self, variant: str) -> dict[str, str]:
        a, b = (f"{nx}x{ny}/{n}" for (nx, ny), n in zip(self.grids, self.tasks, strict=True))
        sizes = f"levels={self.levels} fields={self.fields} sweeps={self.sweeps}"
        work = f"{self.pattern} a={a} b={b} {sizes}"
        return {"BENCH_WORK": work, "BENCH_VARIANT": variant}

    @property
    def crowded(self) -> bool:
        return sum(self.tasks) > CORES


@dataclass(frozen=True)
class Program:
    """A command that starts all tasks of a work."""

    work: Work
    command: Sequence[str | Path]
    environment: Mapping[str, str] = field(default_factory=dict)


def couplet(profile: str, name: str, work: Work, variant: str, network: str = "") -> Program:
    """Writes an experiment file, which stays so that it can be run by hand.

    With a `network`, each task is a host, and MPI joins them over it.
    """
    file = BENCH / profile / "runs" / f"{name.replace('/', '-')}-{variant}.toml"
    settings = ", ".join(f'{key} = "{value}"' for key, value in work.environment(variant).items())
    command: list[str | Path] = [TARGET / profile / "couplet", "run", file]
    if network:
        command = [*across_hosts(work, network), command[0], "bridge", file]
    lines = [
        f"# BENCH_STEPS=1000 {' '.join(map(str, command))}",
        "[run]",
        f'name = "bench-{os.getpid()}-{file.stem}"',
        f'logs = "logs/{file.stem}"',
    ]
    for side, tasks in zip("ab", work.tasks, strict=True):
        program = json.dumps([str(BENCH / profile / "task-couplet")], ensure_ascii=False)
        lines += [f"[component.{side}]", f"command = {program}", f"tasks = {tasks}"]
        lines += [f"env = {{ {settings} }}"]
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("\n".join(lines) + "\n")
    return Program(work, command)


def _mpirun(ranks: int, network: str) -> list[str]:
    return [
        *["mpirun.openmpi", "-n", str(ranks), "--oversubscribe", "--mca", "pml", "ob1"],
        *["--mca", "oob_tcp_if_include", "lo", *NETWORKS[network].split()],
        *(["--allow-run-as-root"] if os.geteuid() == 0 else []),
    ]


def _open_mpi(work: Work, *options: str, network: str = "memory") -> list[str]:
    crowded = "--bind-to none --mca mpi_yield_when_idle 1"
    binding = crowded if work.crowded else "--bind-to core:overload-allowed"
    # Ranks poll while they wait in MPI_Init, and hundreds would keep the rest from being started.
    prefix = ["nice", "-n", "19"] if sum(work.tasks) > 128 else []
    return [*_mpirun(sum(work.tasks), network), *options, *binding.split(), *prefix]


def across_hosts(work: Work, network: str, hosts: str = "each") -> list[str]:
    """The launcher of a job whose ranks Couplet takes to be on several hosts."""
    return _open_mpi(work, "-x", f"COUPLET_HOSTS={hosts}", network=network)


def bare_mpi(work: Work, network: str) -> dict[str, Program]:
    """The library that the shim is built with, with the same settings."""
    command: list[str | Path] = [*_open_mpi(work, network=network), BENCH / "bin/task-openmpi"]
    return {
        f"Open MPI, {variant}": Program(work, command, work.environment(variant))
        for variant in ("blocking", "non-blocking")
    }


def mpi(work: Work) -> dict[str, Program]:
    """Both libraries, each in every way that is the fastest at some size."""
    open_mpi, mpich = BENCH / "bin/task-openmpi", BENCH / "bin/task-mpich"
    binding = "none" if work.crowded else "core"
    hydra = ["mpirun.mpich", "-n", str(sum(work.tasks)), "-iface", "lo", "-bind-to", binding]
    two_copies = _open_mpi(work, "--mca", "btl_vader_single_copy_mechanism", "none")
    commands: dict[str, list[str | Path]] = {
        "Open MPI": [*_open_mpi(work), open_mpi],
        "Open MPI, two copies": [*two_copies, open_mpi],
        "MPICH": ["env", "UCX_TLS=sm,self", *hydra, mpich],
    }
    return {
        f"{name}, {variant}": Program(work, command, work.environment(variant))
        for name, command in commands.items()
        for variant in ("blocking", "yielding" if work.crowded else "non-blocking")
    }


def python_script(
    profile: str, name: str, *arguments: str, ranks: int = 0, network: str = ""
) -> Any:
    """What a script of this folder prints as JSON.

    With `ranks`, Open MPI starts it. With a `network` too, each rank is a host.
    """
    work = Work("round-trip", ((0, 0), (0, 0)), (1, ranks - 1))
    launcher = across_hosts(work, network) if network else _open_mpi(work) if ranks else []
    command: list[str | Path] = [*launcher, sys.executable, Path(__file__).with_name(name)]
    printed = output([*command, *arguments], PYTHONPATH=str(BENCH / profile / "python"))
    return json.loads(next(line for line in printed.splitlines() if line.startswith("{")))


def yac(work: Work) -> Program:
    host = [sys.executable, "-S", "-c", "import ctypes, sys; ctypes.CDLL(sys.argv[1]).main()"]
    return Program(work, [*_open_mpi(work), *host, BENCH / "bin/task-yac.so"], work.environment(""))


def output(command: Sequence[str | Path], **environment: str) -> str:
    """Runs a command to its end, and returns what it printed."""
    done = subprocess.run(
        command, env=os.environ | environment, cwd=ROOT, capture_output=True, text=True
    )
    if done.returncode:
        raise Failure(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def wall_time(command: Sequence[str | Path], **environment: str) -> float:
    start = time.perf_counter()
    output(command, **environment)
    return time.perf_counter() - start


class Span(NamedTuple):
    """A task's account of one turn, in seconds."""

    side: int
    pid: int
    start: float
    end: float
    cpu: float


class Team:
    """The running tasks of a program. They sleep between turns."""

    def __init__(self, work: Work, lines: list[TextIO], failure: Callable[[], Failure]) -> None:
        self.work = work
        self._lines = lines
        self._failure = failure
        self._order(lines, 0, 0)
        self._opened = self._spans()
        self.pids = [span.pid for span in self._opened]
        self.setup_time = max(s.end for s in self._opened) - min(s.start for s in self._opened)

    def step_time(self, steps: int) -> float:
        """The time from `a` starting to the last task ending, over the number of steps."""
        # Untimed steps wake the tasks and warm the caches, but would give a stream a head start.
        untimed = 1 + steps // 10 if self.work.pattern == "round-trip" else 0
        self._order(self._lines, untimed, steps)
        spans = self._spans()
        return (max(s.end for s in spans) - min(s.start for s in spans if s.side == 0)) / steps

    def keep_waiting(self, seconds: float) -> Span:
        """Starts a step of `b` ahead of that of `a`, and returns the account of `b`."""
        a, b = sorted(range(2), key=lambda task: self._opened[task].side)
        self._order([self._lines[b]], 0, 1)
        time.sleep(seconds)
        self._order([self._lines[a]], 0, 1)
        return self._spans()[b]

    def peak_memory(self) -> float:
        """The sum of the tasks' peak resident bytes. A shared page counts in each that maps it."""
        statuses = (Path(f"/proc/{pid}/status").read_text() for pid in self.pids)
        return sum(int(status.split("VmHWM:")[1].split()[0]) * 1024 for status in statuses)

    @staticmethod
    def _order(lines: list[TextIO], untimed: int, timed: int) -> None:
        for line in lines:
            print(untimed, timed, file=line, flush=True)

    def _spans(self) -> list[Span]:
        replies = [line.readline().split() for line in self._lines]
        if not all(replies):
            raise self._failure()
        return [Span(int(side), int(pid), *map(float, times)) for side, pid, *times in replies]


@contextmanager
def start(program: Program) -> Iterator[Team]:
    """Starts the tasks, and ends them when the context does."""

    def failure() -> Failure:
        # The launcher needs a moment to say what went wrong.
        with suppress(subprocess.TimeoutExpired):
            launcher.wait(10)
        return Failure(f"{' '.join(map(str, program.command))} failed:\n{log.read_text()}")

    def accept() -> TextIO:
        for _ in range(PATIENCE):
            with suppress(TimeoutError), server.accept()[0] as connection:
                connection.settimeout(PATIENCE)
                return connection.makefile("rw")
            if launcher.poll() is not None:
                break
        raise failure()

    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
        log, tasks = Path(folder, "log"), sum(program.work.tasks)
        server.bind(f"{folder}/control")
        server.listen(tasks)
        server.settimeout(1)
        environment = {**os.environ, **program.environment, "BENCH_CONTROL": server.getsockname()}
        with log.open("w") as file:
            launcher = subprocess.Popen(
                program.command, env=environment, stdin=subprocess.DEVNULL, stdout=file, stderr=file
            )
        try:
            lines = [accept() for _ in range(tasks)]
            yield Team(program.work, lines, failure)
            for line in lines:
                line.close()
            if launcher.wait(PATIENCE):
                raise failure()
        finally:
            launcher.terminate()
            launcher.wait()
