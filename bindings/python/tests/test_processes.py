"""Failures, signals, threads and forks."""

import os
import resource
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import couplet

FIELD = np.arange(8.0).reshape(2, 4)


def producing(then):
    """A model that sends "f" at time 0 and goes on with `then(producer)`."""

    def model(task):
        producer = task.produce("f", "r4x2", every=1)
        task.start()
        producer.send(0, FIELD)
        then(producer)

    return model


def die_inside_a_slot(producer):
    with producer.slot(1):
        os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize(
    ("then", "exception", "complaint"),
    [
        (lambda _: None, couplet.EndedError, "finished before"),
        (lambda _: sys.exit(0), couplet.EndedError, "finished before"),
        (lambda _: sys.exit(3), couplet.TaskFailedError, "gave up: SystemExit: 3"),
        (lambda _: {}["ice"], couplet.TaskFailedError, r"b\[0\] gave up: KeyError: 'ice'"),
        (die_inside_a_slot, couplet.TaskFailedError, r"b\[0\]"),
    ],
)
def test_a_consumer_learns_how_its_producer_left(run, then, exception, complaint):
    run.peer(producing(then))
    with pytest.raises(exception, match=complaint), run.join("a") as a:
        consumer = a.consume("f", "r4x2")
        a.start()
        consumer.get(0)
        consumer.get(1)


def test_a_component_that_is_dropped_fails_the_run(run):
    run.fork(lambda: run.join("b").start())
    with pytest.raises(couplet.TaskFailedError, match="without finishing"), run.join("a") as a:
        a.produce("f", "r4x2", every=1)
        consumer = a.consume("f", "r4x2", timeout=30)
        a.start()
        consumer.get(0)


def test_all_faults_reach_every_task(run):
    peer = run.peer(lambda b: (b.fault("no bathymetry"), b.start()))
    with pytest.raises(couplet.RegistrationError) as own, run.join("a") as a:
        a.consume("heat", "r4x2")
        a.start()
    with pytest.raises(couplet.RegistrationError) as other:
        peer.result()
    for refusal in (own, other):
        assert "no bathymetry" in str(refusal.value) and '"heat"' in str(refusal.value)


def test_a_deadlock_is_an_exception(run):
    with pytest.raises(couplet.DeadlockError), run.alone() as task:
        task.produce("f", "r4x2", every=1)
        consumer = task.consume("f", "r4x2")
        task.start()
        consumer.get(0)


def test_a_get_that_timed_out_can_be_tried_again(loop):
    producer, consumer = loop(timeout="10ms")
    with pytest.raises(couplet.TimedOutError):
        consumer.get(0)
    producer.send(0, FIELD)
    assert_array_equal(consumer.get(0), FIELD)


def test_files_that_are_not_there_raise_their_kinds(run, tmp_path):
    with pytest.raises(couplet.IoError, match=r"absent\.toml"):
        run.alone(experiment=tmp_path / "absent.toml")
    with pytest.raises(couplet.CheckpointError):
        run.alone(restart=tmp_path)


def test_calls_after_the_finish_are_refused(loop):
    producer, consumer = loop()
    loop.task.finish()
    for call in (lambda: producer.send(0, FIELD), lambda: consumer.get(0), loop.task.start):
        with pytest.raises(couplet.InvalidError, match=r"has finished|has left"):
            call()


def test_two_components_can_wait_for_each_other_in_one_process(run):
    def model(name, other, lag):
        with run.join(name) as task:
            producer = task.produce(name, "r4x2", every=1)
            consumer = task.consume(other, "r4x2", lag=lag)
            task.start()
            field = FIELD.copy()
            for t in range(50):
                consumer.get(t, field)
                producer.send(t, field + 1)
            return field

    with ThreadPoolExecutor() as threads:
        first, second = threads.submit(model, "a", "b", 1), threads.submit(model, "b", "a", 0)
        assert_array_equal(first.result(), FIELD + 98)
        assert_array_equal(second.result(), FIELD + 99)


def test_wait_returns_when_a_tried_get_can_go_on(run):
    asked, ask = os.pipe()
    run.peer(producing(lambda producer: (os.read(asked, 1), producer.send(1, -FIELD))))
    with run.join("a") as a:
        consumer = a.consume("f", "r4x2")
        a.start()
        consumer.get(0)
        with pytest.raises(couplet.WouldBlockError):
            consumer.try_get(1)
        os.write(ask, b"!")
        a.wait()
        assert_array_equal(consumer.try_get(1), -FIELD)


def when_waiting(task, action):
    """Starts a thread that does `action` once another is inside a call of the task's."""

    def watch():
        while True:
            try:
                task.wait()
            except couplet.InvalidError as refusal:
                if "one thread at a time" in str(refusal):
                    return action()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    return watcher


def insist(call):
    """Repeats a call that found the watcher inside one."""
    while True:
        try:
            return call()
        except couplet.InvalidError as refusal:
            if "one thread at a time" not in str(refusal):
                raise


def press_ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)


@pytest.fixture
def ctrl_c():
    """Python's usual handler, which a process started in the background lacks."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield press_ctrl_c
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_ends_a_get_which_stays_due(loop, ctrl_c):
    producer, consumer = loop(timeout=30, dtype=float)
    with pytest.raises(KeyboardInterrupt):
        watcher = when_waiting(loop.task, ctrl_c)
        insist(lambda: consumer.get(0))
    watcher.join()
    producer.send(0, FIELD)
    assert_array_equal(consumer.get(0), FIELD)


def test_ctrl_c_ends_the_wait_for_other_tasks(run, ctrl_c):
    with pytest.raises(KeyboardInterrupt), run.join("a") as a:
        when_waiting(a, ctrl_c)
        insist(a.start)


def test_another_thread_can_abandon_a_waiting_task(loop):
    _, consumer = loop(timeout=30)
    consumer.dtype  # noqa: B018 (asked now, so that the next call is the get itself)
    watcher = when_waiting(loop.task, lambda: loop.task.abandon("enough"))
    with pytest.raises(couplet.StoppedError):
        insist(lambda: consumer.get(0))
    watcher.join()


def test_a_forked_child_cannot_act_and_does_no_harm(run):
    def model():
        with run.alone() as task:
            producer, consumer = task.produce("f", "r4x2", every=1), task.consume("f", "r4x2")
            task.start()
            producer.send(0, FIELD)
            with consumer.view(0) as view:
                if (child := os.fork()) == 0:
                    with pytest.raises(couplet.InvalidError, match="forked child"):
                        producer.send(1, view)
                    return "child"
                status = os.waitpid(child, 0)[1]
            producer.send(1, -FIELD)
            return status, consumer.get(1)

    def job():
        outcome = model()
        if outcome == "child":
            os._exit(0)
        return outcome

    status, field = run.fork(job).result()
    assert status == 0
    assert_array_equal(field, -FIELD)


def test_the_example_runs_under_the_launcher(run, tmp_path):
    example = Path(__file__).parents[3] / "examples" / "ocean.py"
    (tmp_path / "air.py").write_text("""if True:
        import couplet
        with couplet.Component("air") as air:
            flux = air.produce("flux", "n8", every=900, units="W m-2")
            sst = air.consume("sst", "n8", lag=3600, units="degC")
            air.start()
            for t in range(0, int(air.end_time), 900):
                sst.get(t)
                with flux.slot(t) as out:
                    out[:] = 1000
    """)
    (tmp_path / "slab.toml").write_text(f"""
        run = {{ name = "{run.name}", duration = "11h" }}
        component.ocean.command = ['{sys.executable}', '{example}']
        component.air.command = ['{sys.executable}', 'air.py']
    """)
    command = Path(sys.executable).with_name("couplet")
    subprocess.run([command, "run", "slab.toml"], cwd=tmp_path, check=True, timeout=50)
    # Ten hours of 1000 W/m2 into 2e8 J/(m2 K).
    assert "288.1800 K" in (tmp_path / "logs" / "ocean.0.log").read_text()


def test_a_message_that_memory_cannot_hold_is_an_error(run):
    def gather():
        with run.alone() as task, open("/proc/self/statm") as sizes:
            message, pages = bytes(96 << 20), int(sizes.read().split()[0])
            resource.setrlimit(resource.RLIMIT_AS, [pages * resource.getpagesize() + 2**27] * 2)
            task.all_gather("a", message)

    with pytest.raises(couplet.SharedMemoryError, match="no memory for a message"):
        run.fork(gather).result()
