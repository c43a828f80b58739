"""A run that this process starts and keeps a handle on."""

from __future__ import annotations

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from typing import Literal, Self

from . import _core
from ._errors import InvalidError, IoError, TaskFailedError, TimedOutError
from ._options import PathLike, Time, seconds

Status = Literal["starting", "running", "finished", "stopped", "failed"]


class Run:
    """A run under its own launcher. Made by `launch`.

    Leaving its `with` block ends the run at once if it is still going, and so does the end of this
    process. Call `wait` first to let it finish.
    """

    name: str
    """The run's name, for `peek` and for a `Component` that is `external`."""

    def __init__(self, experiment: PathLike) -> None:
        # The protocol of this socket is described in the launcher's run/parent.rs.
        self._socket, theirs = socket.socketpair()
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._ending: Status | None = None
        self._said, self._terminated = "", False
        with theirs:
            self._process = subprocess.Popen(
                [_command(), "run", "--embedded", "--", os.fspath(experiment)],
                stdin=theirs.fileno(),
                stdout=self._output,
                stderr=self._output,
                # Interrupting a notebook's cell must not end the run.
                start_new_session=True,
            )
        self._lines = self._socket.makefile(encoding="utf-8")
        try:
            self.name = self._lines.readline().removesuffix("\n")
            if not self.name:
                self._process.wait()
                raise InvalidError(self.output.strip().removeprefix("error: "))
        except BaseException:
            self.close()
            raise

    def status(self) -> Status:
        """How the run is doing. It is "starting" until all its tasks have registered."""
        if self._process.poll() is None:
            return "starting" if self.time is None else "running"
        if self._ending is None:
            self._said = self.output
            stopped = self._lines.readline() == "stopped\n"
            if self._process.returncode == 0:
                self._ending = "stopped" if stopped else "finished"
            else:
                self._ending = "stopped" if stopped and self._terminated else "failed"
            for resource in (self._lines, self._socket, self._output):
                resource.close()
        return self._ending

    @property
    def time(self) -> float | None:
        """The model time that all components have come to, while the run is running."""
        return _core.run_time(self.name) if self._process.poll() is None else None

    @property
    def output(self) -> str:
        """What `couplet run` has printed so far, such as budgets or the cause of a failure."""
        if self._output.closed:
            return self._said
        file = self._output.fileno()
        return os.pread(file, os.fstat(file).st_size, 0).decode(errors="replace")

    def stop(self, *, now: bool = False) -> None:
        """Has the run end after its next checkpoint; at once with `now`, or if it takes none.

        This does not wait. A run that has ended is left as it is.
        """
        if self._process.poll() is not None:
            return
        if not now:
            with contextlib.suppress(InvalidError):
                return _core.stop_run(self.name)
        if not self._terminated:
            self._terminated = True
            self._socket.shutdown(socket.SHUT_WR)

    def wait(self, timeout: Time | None = None) -> Status:
        """Waits until the run has "finished" or "stopped". Raises `TaskFailedError` if it fails."""
        try:
            self._process.wait(None if timeout is None else seconds(timeout))
        except subprocess.TimeoutExpired as expired:
            message = f'the run "{self.name}" is still going after {expired.timeout:g} s'
            raise TimedOutError(message) from None
        if (status := self.status()) == "failed":
            raise TaskFailedError(self.output.strip().removeprefix("error: "))
        return status

    def close(self) -> None:
        """Ends the run at once if it is still going, and returns when its processes are gone."""
        self.stop(now=True)
        self._process.wait()
        self.status()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<couplet.Run {self.name!r} {self.status()}>"


def launch(experiment: PathLike) -> Run:
    """Starts an experiment as `couplet run` does, and returns as soon as the run exists."""
    return Run(experiment)


def _command() -> str:
    """The `couplet` command of this environment, or else that on the PATH."""
    found = shutil.which("couplet", path=os.path.dirname(sys.executable)) or shutil.which("couplet")
    if found is None:
        raise IoError("cannot launch a run: the `couplet` command is not on the PATH")
    return found
