"""Forks, Ctrl-C and other signals."""

import os
import shlex
import signal
import sys
import threading
import time
from pathlib import Path

import children
import numpy as np
import pytest

import tileflow
from tileflow import toolkit
from tileflow.__main__ import main
from tileflow.launches import launch_counts


def reverses(program, size=5):
    a = np.arange(size, dtype="f4")
    program(a)
    return np.array_equal(a, np.arange(size)[::-1])


def has_workers():
    return any(name.read_text() == "tileflow\n" for name in Path("/proc/self/task").glob("*/comm"))


def fork_after_work(source):
    program = tileflow.compile(source, "cpu")

    def work(widths):
        assert not has_workers()
        assert reverses(program, 1 << 20)
        assert reverses(tileflow.compile(source, "cpu", widths), 1 << 20)
        assert tileflow.compile(source, "cuda", widths, "sm_90a").kernels
        while not has_workers():
            assert reverses(program, 1 << 20)

    children.fork(lambda: work(32))
    work(64)
    children.fork(lambda: work(128))
    assert reverses(program, 1 << 20)


def test_a_fork_after_a_compilation_and_after_a_call_on_the_pool(mlir, cache):
    children.run(fork_after_work, mlir("reverse"), env={"TILEFLOW_NUM_THREADS": "3"})


@pytest.fixture
def ctrl_c_in_ptxas(tmp_path):
    """The environment in which the first ptxas and its parent get the signal, as at a terminal."""
    script = tmp_path / "ptxas"
    real = shlex.quote(str(toolkit.find("ptxas")))
    script.write_text(f'#!/bin/sh\nmkdir once 2>&- && kill -INT $PPID $$\nexec {real} "$@"\n')
    script.chmod(0o755)
    (tmp_path / "scratch").mkdir()
    return {"TILEFLOW_PTXAS": str(script), "TMPDIR": str(tmp_path / "scratch")}


def compile_twice(source):
    with pytest.raises(KeyboardInterrupt):
        tileflow.compile(source, "cuda")
    assert not os.listdir("scratch")
    assert tileflow.compile(source, "cuda").kernels
    assert reverses(tileflow.compile(source, "cpu"))


def test_ctrl_c_in_the_compiler(mlir, cache, ctrl_c_in_ptxas):
    children.run(compile_twice, mlir("reverse"), env=ctrl_c_in_ptxas)


def explain(source):
    main(["explain", source, "--target=cuda"])


def test_ctrl_c_ends_the_command_quietly(mlir, cache, ctrl_c_in_ptxas):
    assert not children.run(explain, mlir("reverse"), env=ctrl_c_in_ptxas, status=-signal.SIGINT)


def interrupt_the_import_of_dace(source):
    def interrupt(event, arguments):
        if event == "import" and arguments[0] == "dace.sdfg.state":
            signal.raise_signal(signal.SIGINT)

    sys.addaudithook(interrupt)
    with pytest.raises(KeyboardInterrupt):
        tileflow.compile(source, "cpu")
    assert reverses(tileflow.compile(source, "cpu", widths=8))
    assert reverses(tileflow.compile(sys.modules["dace"].SDFG.from_file(source), "cpu"))


def test_ctrl_c_while_dace_is_imported(saved_sdfg, cache):
    children.run(interrupt_the_import_of_dace, saved_sdfg)


@pytest.mark.parametrize(("presses", "finishes"), [(1, True), (2, False)])
def test_only_a_second_ctrl_c_cuts_dace_short(saved_sdfg, cache, monkeypatch, presses, finishes):
    import dace

    load, loaded = dace.SDFG.from_json, []

    def load_slowly(record):
        for _ in range(presses):
            signal.raise_signal(signal.SIGINT)
        loaded.append(load(record))
        return loaded[0]

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with monkeypatch.context() as patches:
            patches.setattr(dace.SDFG, "from_json", load_slowly)
            with pytest.raises(KeyboardInterrupt):
                tileflow.compile(saved_sdfg, "cpu")
    finally:
        after = signal.signal(signal.SIGINT, before)
    assert after is signal.default_int_handler
    assert bool(loaded) == finishes
    assert reverses(tileflow.compile(saved_sdfg, "cpu"))


def signal_when(condition, number):
    def watch():
        while not condition():
            time.sleep(0.001)
        os.kill(os.getpid(), number)

    threading.Thread(target=watch, daemon=True).start()


def signal_once_changed(array, number):
    before = array[0]
    signal_when(lambda: array[0] != before, number)


def check_interruption(program, a, steps_exceed):
    """An endless call ends between two steps, and the next one works."""
    with pytest.raises(KeyboardInterrupt):
        program(a, steps=1 << 50)
    assert a.min() == a.max() > steps_exceed, "a step is half done"
    a[:] = 0
    program(a, steps=3)
    assert (a == 3).all()


def interrupt_a_time_loop(source):
    program = tileflow.compile(source, "cpu")
    # The full path, then the shortcut.
    for _ in range(2):
        a = np.zeros(1 << 16, "f4")
        signal_once_changed(a, signal.SIGINT)
        check_interruption(program, a, steps_exceed=0)


def test_ctrl_c_ends_a_time_loop(mlir):
    children.run(interrupt_a_time_loop, mlir("steps"))


def interrupt_a_time_loop_on_a_gpu():
    import cupy
    import dace

    size = dace.symbol("N")

    @dace.program
    def count(a: dace.float32[size], steps: dace.int64):
        for _ in range(steps):
            a[:] = np.max(a) + 1

    # Given widths rule out a resident kernel, which nothing cuts short.
    program, a = tileflow.compile(count, "cuda", widths=1024), cupy.zeros(1 << 16, "f4")
    replays = 3 if os.environ.get("TILEFLOW_TEST_SMALL") else 1000
    for _ in range(2):
        enough = launch_counts().replayed + replays
        signal_when(lambda enough=enough: launch_counts().replayed >= enough, signal.SIGINT)
        check_interruption(program, a, steps_exceed=3)


@pytest.mark.gpu
def test_ctrl_c_ends_a_time_loop_that_is_replayed_on_a_gpu():
    pytest.importorskip("cupy")
    children.run(interrupt_a_time_loop_on_a_gpu)


def handle_signals_in_a_time_loop(source):
    program, a = tileflow.compile(source, "cpu"), np.zeros(1 << 16, "f4")
    seen = []

    def handle(*_):
        seen.append(a[0])
        if len(seen) == 3:
            raise TimeoutError
        signal.setitimer(signal.ITIMER_REAL, 0.05)

    signal.signal(signal.SIGALRM, handle)
    signal_once_changed(a, signal.SIGALRM)
    with pytest.raises(TimeoutError):
        program(a, steps=1 << 50)
    assert seen[2] == a[0]


def test_a_time_loop_goes_on_until_a_handler_raises(mlir):
    children.run(handle_signals_in_a_time_loop, mlir("steps"))


def keep_handlers(source):
    caught = []
    signal.signal(signal.SIGUSR1, lambda number, _: caught.append(number))
    tileflow.compile(source, "cuda")
    signal.raise_signal(signal.SIGUSR1)
    signal.signal(signal.SIGTERM, lambda number, _: caught.append(number))
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)
    signal.raise_signal(signal.SIGTERM)
    assert caught == [signal.SIGUSR1, signal.SIGTERM]


def test_compiling_leaves_signal_handlers_alone(mlir, cache):
    children.run(keep_handlers, mlir("reverse"))
