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

    def run(name, target, data, count, cluster=2, shared=260):
        entry = ctypes.cast(library[name], ctypes.c_void_p).value
        arguments = data.ctypes.data, count, cluster, shared
        slots = struct.pack("8q", entry, TARGETS.index(target), 0, 0, *arguments)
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


MAX_DYNAMIC = 227 * 1024 - 256


@pytest.mark.parametrize(("size", "shared"), [(1, 4096), (3, 4100), (16, MAX_DYNAMIC)])
def test_clusters_gather(run, size, shared):
    expected = ramp(2 * size * 1024).reshape(2, size, 1024)
    found = run("hashColumns", "sim", expected.copy(), 2 * size, size, shared)
    for _ in range(3):
        before, expected = expected, expected[..., ::-1]
        for rank in range(size):
            expected = (expected * 3 + before[:, [rank]]) % 65521
    assert_array_equal(found, expected)


def test_other_launches_have_clusters_of_one_block(run):
    assert_array_equal(run("gatherAlone", "sim", ramp(192), 3), ramp(192) + 1)


def test_dynamic_shared_memory_is_poisoned_for_each_block(run):
    assert np.isnan(run("peek", "sim", ramp(6 * 64), 6).view(np.float32)).all()


def test_counting_clusters(run):
    counts = [run("countClusters", "sim", np.zeros(1, np.int64), size)[0] for size in (1, 2, 16)]
    assert counts == [3, 2, 2]


@pytest.mark.parametrize(
    ("name", "target", "arguments", "message"),
    [
        ("peek", "cpu", (2,), "kernel peek runs in clusters, which need the target cuda or sim"),
        ("peek", "sim", (2, 0), "from 1 to 16 blocks, not 0"),
        ("peek", "sim", (17, 17), "from 1 to 16 blocks, not 17"),
        ("peek", "sim", (4, 3), "4 blocks, which do not divide into clusters of 3"),
        ("peek", "sim", (2, 2, MAX_DYNAMIC + 1), f"has room for {MAX_DYNAMIC}"),
        ("peek", "sim", (2, 2, -1), "asks for -1 bytes"),
        ("countClusters", "cpu", (1,), "clusters need the target cuda or sim"),
        ("countClusters", "sim", (17,), "from 1 to 16 blocks, not 17"),
    ],
)
def test_clusters_that_are_refused(run, name, target, arguments, message):
    with pytest.raises(tileflow.ExecutionError, match=message):
        run(name, target, ramp(17 * 64), *arguments)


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
    "justPastDynamic": "thread 63 of block . makes a store that is out of bounds",
    "farPastDynamic": "makes a store that is out of bounds",
    "dynamicOfAnotherBlock": "of block 1 makes a load of shared memory that no thread has written",
    "sharedAcrossGather": r"races in shared memory with a store by thread \d+",
    "globalAcrossGather": r"races in global memory with a store by thread \d+",
    "blocksMeetBeforeGather": "races in global memory with a store by another block",
    "blocksMeetAcrossGather": "races in global memory with a (load|store) by another block",
    "blockSkipsGather": "^skipped: .* block 1 .* divergent cluster gather: block 0 has exited",
    "threadSkipsGather": "^skipped: .* divergent cluster gather: thread 5 has exited",
    "twoGathers": r"^first: .* divergent cluster gather: block 1 waits elsewhere \(second\)",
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
