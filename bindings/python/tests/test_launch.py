import os
import random
import signal
import subprocess
import sys
import time
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

import couplet

COMMAND = str(Path(sys.executable).with_name("couplet"))

# It warms by the mean of what it sent over the last two steps, so any lost state shows.
MODEL = """
import os, sys, time, couplet
with couplet.Component("model") as task:
    out = task.produce("x", "scalar", every=1)
    back = task.consume("past", "scalar", field="x", every=2, time="mean", lag="step")
    open(f"{task.name}.pid", "w").write(str(os.getpid()))
    task.start()
    x = float((task.restart_dir / "x").read_text()) if task.restart_dir else 1.0
    for t in range(int(task.start_time), int(task.end_time) + 1):
        if folder := task.checkpoint_due(t):
            (folder / "x").write_text(repr(x))
        if t == task.end_time:
            break
        x += (back.get(t) or 0) / 37
        out.send(t, x)
        time.sleep(float(sys.argv[1]))
        assert t < 3 or "crash" not in sys.argv, "out of luck"
"""
ARCHIVE = """
[component.out]
kind = "archive"
file = "out.nc"
consume.x = { every = 7, time = "mean" }
"""


@pytest.fixture
def experiment(run, tmp_path):
    def write(options, more="", arguments=("0.005",), folder="."):
        (tmp_path / folder).mkdir(exist_ok=True)
        path = tmp_path / folder / "x.toml"
        (tmp_path / folder / "model.py").write_text(MODEL)
        command = [sys.executable, "model.py", *arguments]
        path.write_text(
            f"[run]\nname = '{run.name}'\n{options}\n[component.model]\ncommand = {command}\n{more}"
        )
        return path

    return write


def until_running(run):
    while run.status() == "starting":
        time.sleep(0.005)


def is_gone(pid_file):
    stat = Path(f"/proc/{pid_file.read_text()}/stat")
    return not stat.exists() or ") Z " in stat.read_text()


def test_a_chain_of_stops_at_random_moments_gives_the_bytes_of_an_unbroken_run(experiment):
    options = "duration = 400\ncheckpoint_every = 5\nrestart = 'latest'"
    unbroken = experiment(options, ARCHIVE, ["0"], folder="unbroken")
    with couplet.launch(unbroken) as run:
        assert run.wait() == "finished"

    ways = [
        lambda run: run.stop(),
        lambda run: subprocess.run([COMMAND, "stop", run.name], check=True, capture_output=True),
        lambda run: run._process.send_signal(signal.SIGUSR1),
    ]
    chain, moments, reached = experiment(options, ARCHIVE, ["0.05"]), random.Random(19), []
    for stop in ways:
        with couplet.launch(chain) as run:
            until_running(run)
            time.sleep(moments.uniform(0, 0.3))
            stop(run)
            assert run.wait() == "stopped"
            assert "stopped on request, after its checkpoint at t = " in run.output
        reached.append(len(list(chain.parent.glob("checkpoints/*[0-9]"))))
    assert 0 < reached[0] < reached[1] < reached[2] < 80
    with couplet.launch(experiment(options, ARCHIVE, ["0"])) as run:
        assert run.wait() == "finished"
    assert chain.with_name("out.nc").read_bytes() == unbroken.with_name("out.nc").read_bytes()


def test_without_checkpoints_the_command_refuses_to_stop_and_the_block_leaves_no_process(
    experiment,
):
    path = experiment("duration = 1e6")
    with couplet.launch(path) as run:
        assert couplet.peek(run.name, "x", timeout=timedelta(seconds=30)).values >= 1
        assert run.status() == "running" and run.time is not None
        refused = subprocess.run([COMMAND, "stop", run.name], capture_output=True, text=True)
        assert refused.returncode == 1 and "has no `checkpoint_every`" in refused.stderr
        with pytest.raises(couplet.TimedOutError):
            run.wait(0.01)
    assert run.status() == "stopped" and is_gone(path.with_name("model.pid"))
    assert not list(Path("/dev/shm").glob(f"*{run.name}*"))


def test_the_run_ends_with_the_process_that_launched_it(experiment, run):
    path = experiment("duration = 1e6")

    def launch_and_die():
        launched = couplet.launch(path)
        until_running(launched)
        os.kill(os.getpid(), signal.SIGKILL)

    run.fork(launch_and_die).process.join()
    record = path.with_name("logs") / "run.json"
    while not record.exists():
        time.sleep(0.02)
    assert "stopped by SIGTERM" in record.read_text() and is_gone(path.with_name("model.pid"))


def test_a_bad_experiment_raises_at_the_launch(experiment):
    with pytest.raises(couplet.InvalidError, match="durration"):
        couplet.launch(experiment("durration = 4"))


def test_a_notebook_takes_its_seat_and_a_failed_run_frees_its_name(experiment):
    notebook = "[component.notebook]\nexternal = true\nconsume.seen.field = 'x'"
    with couplet.launch(experiment("duration = 6", notebook, ["0", "crash"])) as run:
        left_open = couplet.Component("notebook", run=run.name)
        left_open.consume("seen", "scalar", depth=9)
        left_open.start()
        with pytest.raises(couplet.TaskFailedError, match="out of luck"):
            run.wait()

    with couplet.launch(experiment("duration = 6", notebook)) as run:
        with couplet.Component("notebook", run=run.name) as task:
            seen = task.consume("seen", "scalar")
            task.start()
            got = [seen.get(timedelta(seconds=t)) for t in range(3)]
            assert seen.get(np.timedelta64(3, "s")) == got[2]
        assert got == [1.0, 1.0, 1 + 1 / 37] and type(got[0]) is float
        assert run.wait() == "finished"
    with pytest.raises(couplet.TaskFailedError, match="out of luck"):
        left_open.finish()


def test_peek_with_a_timeout_waits_for_a_run_that_is_not_there_yet(experiment, run):
    peeking = run.fork(lambda: float(couplet.peek(run.name, "x", timeout=30).values))
    time.sleep(0.1)
    with couplet.launch(experiment("duration = 1e6")):
        assert peeking.result() >= 1


def test_check_shows_names_units_and_options_that_do_nothing(experiment):
    path = experiment("duration = 1")
    script = MODEL.replace("every=1)", "every=1, units='km')")
    path.with_name("model.py").write_text(script.replace("every=2", "units='m', variable='y'"))
    said = subprocess.run(
        [COMMAND, "check", path], check=True, capture_output=True, text=True
    ).stdout
    for part in ["name   sent as x", "units  km -> m", "`variable` does nothing", "use `field`"]:
        assert part in said
