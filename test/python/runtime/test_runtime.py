"""The simulator, the thread pool and the workspace, driven by the programs in kernels.c."""

import ctypes
import os
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tileflow
from tileflow import native, runtime
from tileflow.options import TARGETS


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    source = Path(__file__).with_name("kernels.c")
    path = tmp_path_factory.mktemp("kernels") / "kernels.so"
    include = f"-I{source.parents[3] / 'include'}"
    subprocess.run(
        ["cc", "-O1", "-shared", "-fPIC", include, source, native.RUNTIME, "-o", path], check=True
    )
    runner, library = runtime.runner(), ctypes.CDLL(path)

    def run(name, target, data, count):
        entry = ctypes.cast(library[name], ctypes.c_void_p).value
        slots = struct.pack("6q", entry, TARGETS.index(target), 0, 0, data.ctypes.data, count)
        runtime.check(runner(slots))
        return data

    return run


def ramp(size):
    """Starts on a sector."""
    memory = np.empty(size + 8, np.int32)
    data = memory[-memory.ctypes.data % 32 // 4 :][:size]
    data[:] = range(size)
    return data


def test_barriers_order_accesses(run):
    rows = ramp(192).reshape(3, 64)
    assert_array_equal(run("reverse", "sim", rows.copy(), 3), rows[:, ::-1])
    assert_array_equal(run("rotate", "sim", rows.copy(), 3), np.roll(rows, -1, axis=1))


@pytest.mark.parametrize(("wish", "blocks"), [(1, 1), (2, 2), (500, 3)])
def test_grid_barriers_order_accesses(run, wish, blocks):
    size = blocks * 64
    assert_array_equal(run("rotateGrid", "sim", ramp(size), wish), np.roll(ramp(size), -1000))
    stores = tileflow.sim_traffic()["rotateGrid"].stores
    assert stores == tileflow.Transfers(2000 * blocks, 8000 * blocks, 256_000 * blocks)


def test_cpu_refuses_a_resident_kernel(run):
    with pytest.raises(tileflow.ExecutionError, match="kernel rotateGrid is resident"):
        run("rotateGrid", "cpu", ramp(64), 1)


def test_shuffles(run):
    sums = ramp(128).reshape(4, 32).sum(axis=1)
    assert_array_equal(run("warpSums", "sim", ramp(128), 2), sums.repeat(32))


def test_the_seed_decides_the_order(run, monkeypatch):
    def order(seed):
        monkeypatch.setenv("TILEFLOW_SIM_SEED", str(seed))
        return run("takeTickets", "sim", np.zeros(2 + 70 * 64, np.int32), 70)[2:].tolist()

    assert order(1) == order(1) != order(2)
    assert sorted(order(1)) == list(range(70 * 64))


def test_traffic(run):
    run("strided", "sim", ramp(1024), 1)
    assert tileflow.sim_traffic() == {
        "strided": tileflow.Traffic(
            launches=1,
            loads=tileflow.Transfers(requests=2, sectors=64, bytes=256),
            stores=tileflow.Transfers(requests=1, sectors=2, bytes=64),
        )
    }


FAULTS = {
    "outOfBounds": "in kernel outOfBounds, thread 6 of block 1 makes a store that is out of bounds",
    "misaligned": "claims an alignment of 8 bytes, but lies 4 past",
    "unwritten": "a load of shared memory that no thread has written",
    "missingBarrier": r"races in shared memory with a (load|store) by thread \d+",
    "overwrittenBroadcast": r"races in global memory with a (load|store) by thread \d+",
    "blocksMeet": "races in global memory with a store by another block",
    "blocksMeetAcrossBarrier": "races in global memory with a store by another block",
    "loadMeetsAtomic": "races in global memory",
    "earlyExit": "^skipped: .* divergent barrier: thread 5 has exited",
    "twoBarriers": r"^first: .* divergent barrier: thread 32 waits elsewhere \(second\)",
    "partialShuffle": "^partial: .* divergent shuffle: thread 40 has exited",
    "missingGridBarrier": "races in global memory with a (load|store) by another block",
    "sharedOfAnotherBlock": "of block 1 makes a load of shared memory that no thread has written",
    "blockExits": "^step: .* of block 1 waits at a divergent grid barrier: block 0 has exited",
    "twoGridBarriers": r"^first: .* divergent grid barrier: block 1 waits elsewhere \(second\)",
    "threadExits": "^skipped: .* divergent grid barrier: thread 5 has exited",
    "mixedBarriers": "divergent barrier: thread 32 waits elsewhere",
    "notResident": "^grid: .* the launch is not resident",
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_in_any_order(run, monkeypatch, name):
    for seed in range(20):
        monkeypatch.setenv("TILEFLOW_SIM_SEED", str(seed))
        with pytest.raises(tileflow.ExecutionError, match=FAULTS[name]):
            run(name, "sim", ramp(128), 2)
    assert run("reverse", "sim", ramp(64), 1)[0] == 63


def test_a_faulty_access_does_not_happen(run):
    data = ramp(128)
    with pytest.raises(tileflow.ExecutionError):
        run("outOfBounds", "sim", data, 2)
    assert data[70] == 70


def test_each_block_runs_once_whoever_else_launches(run):
    def count(blocks):
        data = np.zeros(blocks + 1, np.int32)
        for _ in range(200):
            run("count", "cpu", data, blocks)
        return data.tolist() == [200] * blocks + [0]

    with ThreadPoolExecutor(4) as executor:
        assert all(executor.map(count, [0, 1, 2, 3, 17, 1000, 100_003, 300_001, 200_000]))


def shares_long_blocks(run):
    return any(len(set(run("identify", "cpu", ramp(32), 32))) > 1 for _ in range(50))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_long_blocks_are_shared_out_even_after_a_fork(run):
    if runtime.cpu_threads() == 1:
        pytest.skip("needs two cores")
    assert shares_long_blocks(run)
    if (child := os.fork()) == 0:
        status = 1
        try:
            status = 0 if shares_long_blocks(run) else 2
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("size", [4, 1 << 20])
def test_workspace_is_reused_and_poisoned(run, size):
    addresses, words = run("transientInLoop", "sim", ramp(8), size).reshape(4, 2).T
    assert len(set(addresses)) == 1
    assert addresses[0] % 256 == 0
    assert np.isnan(words.view(np.float32)).all()


@pytest.mark.parametrize("size", [-1, 1 << 60, (1 << 63) - 1])
def test_too_much_workspace_is_an_error(run, size):
    with pytest.raises(tileflow.ExecutionError, match="out of memory"):
        run("transientInLoop", "cpu", ramp(8), size)


@pytest.mark.parametrize(
    ("value", "bits"),
    [(1 + 2**-8, 0x3F80), (1 + 2**-8 + 2**-40, 0x3F81), (-1e300, 0xFF80), (np.nan, 0x7FC0)],
)
def test_rounding_to_bfloat16(value, bits):
    truncate = ctypes.CDLL(native.RUNTIME)["__truncdfbf2"]
    truncate.restype = ctypes.c_float
    assert struct.pack("f", truncate(ctypes.c_double(value)))[:2] == struct.pack("H", bits)
