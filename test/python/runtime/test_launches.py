"""Graph replay, resident launches and clusters on cuda, driven through the C ABI."""

import ctypes
import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_char_p, c_int32, c_int64, c_uint64, c_void_p

import pytest

import tileflow
from tileflow import native, runtime
from tileflow.launches import launch_counts
from tileflow.options import TARGETS

pytestmark = pytest.mark.gpu

BATCH, CACHE_NODES = 64, 32768

# step: *to = *from * 3 + value, so that the result depends on the order of all launches.
# meet: the blocks wait for each other, then *to = *to * 3 + the number that have arrived.
PTX = b"""
.version 7.0
.target sm_80
.address_size 64
.visible .entry step(.param .u64 to, .param .u64 from, .param .u64 value) {
  .reg .u64 %to, %from, %value, %x;
  ld.param.u64 %to, [to];
  ld.param.u64 %from, [from];
  ld.param.u64 %value, [value];
  ld.global.u64 %x, [%from];
  mad.lo.u64 %x, %x, 3, %value;
  st.global.u64 [%to], %x;
  ret;
}
.visible .entry meet(.param .u64 to, .param .u64 counter) {
  .reg .u64 %to, %counter, %x, %wide;
  .reg .u32 %index, %blocks, %arrived;
  .reg .pred %p;
  mov.u32 %index, %tid.x;
  setp.ne.u32 %p, %index, 0;
  @%p ret;
  mov.u32 %blocks, %nctaid.x;
  mov.u32 %arrived, 1;
  setp.eq.u32 %p, %blocks, 1;
  @%p bra MET;
  ld.param.u64 %counter, [counter];
  red.global.add.u32 [%counter], 1;
WAIT:
  ld.acquire.gpu.global.u32 %arrived, [%counter];
  setp.lt.u32 %p, %arrived, %blocks;
  @%p bra WAIT;
MET:
  mov.u32 %index, %ctaid.x;
  setp.ne.u32 %p, %index, 0;
  @%p ret;
  ld.param.u64 %to, [to];
  ld.global.u64 %x, [%to];
  cvt.u64.u32 %wide, %arrived;
  mad.lo.u64 %x, %x, 3, %wide;
  st.global.u64 [%to], %x;
  ret;
}
"""

# measure: *to = *to * 3 + (the cluster's size << 32) + the bytes of dynamic shared memory.
CLUSTER_PTX = b"""
.version 7.8
.target sm_90
.address_size 64
.visible .entry measure(.param .u64 to) {
  .shared .align 16 .b8 fixed[1024];
  .reg .u64 %to, %x, %shape;
  .reg .u32 %index, %size, %bytes;
  .reg .pred %p;
  mov.u32 %index, %ctaid.x;
  st.volatile.shared.u32 [fixed], %index;
  setp.ne.u32 %p, %index, 0;
  @%p ret;
  mov.u32 %size, %cluster_nctarank;
  mov.u32 %bytes, %dynamic_smem_size;
  mov.b64 %shape, {%bytes, %size};
  ld.param.u64 %to, [to];
  ld.global.u64 %x, [%to];
  mad.lo.u64 %x, %x, 3, %shape;
  st.global.u64 [%to], %x;
  ret;
}
"""
MAX_DYNAMIC = 226 * 1024


class Kernel(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("code", c_char_p),
        ("threads", c_int32),
        ("shared", c_int32),
        ("state", c_void_p),
    )


STEP, MEET = Kernel(b"step", PTX, 1), Kernel(b"meet", PTX, 1024)
TOO_WIDE = Kernel(b"step", PTX, 2048)
PROGRAM = ctypes.CFUNCTYPE(c_int32, c_void_p, c_void_p)
LAUNCH = (c_int32, c_void_p, c_void_p, c_int64, c_void_p, c_int64)
ABI = native.open_library(
    native.RUNTIME,
    {
        "tileflow_run": (c_int32, PROGRAM, c_int32, c_int32, c_void_p, c_void_p),
        "tileflow_launch": LAUNCH,
        "tileflow_launch_resident": LAUNCH,
        "tileflow_launch_clusters": (*LAUNCH[:4], c_int64, c_int64, *LAUNCH[4:]),
        "tileflow_count_clusters": (c_int32, c_void_p, c_int64, c_void_p),
        "tileflow_end_iteration": (c_int32, c_void_p),
        "tileflow_exchange_wait": (c_int32, c_void_p, c_void_p, c_int64),
        "tileflow_allocate": (c_int32, c_void_p, c_int64, c_void_p),
        "tileflow_release": (c_int32, c_void_p, c_void_p),
        "tileflow_fetch": (c_int32, c_void_p, c_void_p, c_void_p, c_int64),
        "tileflow_fail": (c_int32, c_void_p, c_char_p),
    },
)
SALTS = itertools.count(1 << 32, 1 << 32)


class Host:
    """Plays a compiled program, and works out what its cell of GPU memory must hold."""

    def __init__(self, stream, cell):
        self.stream, self.cell, self.expected = stream, cell, 0
        # Keeps the batches of one test from matching those of another.
        self.salt = next(SALTS)
        zero = c_uint64()
        stream.copy(cell, ctypes.addressof(zero), 8)

    def start(self, body):
        """Call `body` as a program, and give the launch counts of that call."""
        raised = []

        def program(call, _):
            self.call = call
            try:
                return body() or 0
            except Exception as error:
                raised.append(error)
                return 0

        before, target = launch_counts(), TARGETS.index("cuda")
        status = ABI.tileflow_run(PROGRAM(program), target, 0, self.stream.handle, None)
        if raised:
            raise raised[0]
        runtime.check(status)
        return launch_counts().since(before)

    def verify(self):
        value = c_uint64()
        self.stream.copy(ctypes.addressof(value), self.cell, 8)
        assert value.value == self.expected

    def run(self, body):
        counts = self.start(body)
        self.verify()
        return counts

    def expect(self, value):
        self.expected = (self.expected * 3 + value) % 2**64

    def step(self, value=0, to=None, source=None, kernel=STEP):
        slots = (c_int64 * 3)(to or self.cell, source or self.cell, self.salt + value)
        runtime.check(ABI.tileflow_launch(self.call, byref(kernel), 1, slots, 3))
        self.expect(self.salt + value)

    def meet(self, wish, blocks):
        slots = (c_int64 * 1)(self.cell)
        runtime.check(ABI.tileflow_launch_resident(self.call, byref(MEET), wish, slots, 1))
        self.expect(blocks)

    def measure(self, kernel, size, shared):
        slots = (c_int64 * 1)(self.cell)
        runtime.check(
            ABI.tileflow_launch_clusters(self.call, byref(kernel), 2 * size, size, shared, slots, 1)
        )
        self.expect((size << 32) + shared)

    def count_clusters(self, size):
        count = c_int64()
        runtime.check(ABI.tileflow_count_clusters(self.call, size, byref(count)))
        return count.value

    def through_workspace(self, size):
        address = c_void_p()
        runtime.check(ABI.tileflow_allocate(self.call, size, byref(address)))
        self.step(to=address.value)
        self.step(source=address.value)
        ABI.tileflow_release(self.call, address)

    def fetch(self):
        value = c_uint64()
        runtime.check(ABI.tileflow_fetch(self.call, byref(value), self.cell, 8))
        assert value.value == self.expected

    def loop(self, values, body):
        for value in values:
            body(value)
            runtime.check(ABI.tileflow_end_iteration(self.call))

    def batches(self, values):
        """Give a program that launches a batch for each value, after an empty iteration."""

        def batch(value):
            for _ in range(0 if value is None else BATCH):
                self.step(value)

        return lambda: self.loop([None, *values], batch)


@pytest.fixture
def cuda():
    """The driver, in the primary context."""
    driver, context = ctypes.CDLL("libcuda.so.1"), c_void_p()
    assert driver.cuDevicePrimaryCtxRetain(byref(context), 0) == 0
    assert driver.cuCtxPushCurrent_v2(context) == 0
    yield driver
    driver.cuCtxPopCurrent_v2(byref(context))


@pytest.fixture
def new_host(cuda, monkeypatch):
    monkeypatch.delenv("TILEFLOW_GRAPHS", raising=False)

    def new_host():
        handle = c_void_p()
        assert cuda.cuStreamCreate(byref(handle), 1) == 0
        stream = runtime.Stream(0, handle.value)
        return Host(stream, cells.enter_context(stream.memory(8)))

    with ExitStack() as cells:
        yield new_host


@pytest.fixture
def host(new_host):
    return new_host()


@pytest.fixture
def measure(cuda):
    """A kernel that has never been launched."""
    if runtime.device(0).capability != (9, 0):
        pytest.skip("needs the clusters and the shared memory of sm_90")
    return Kernel(b"measure", CLUSTER_PTX, 1)


@contextmanager
def captured(cuda, host):
    """Capture the host's stream, then launch the graph."""
    stream, graph, executable = c_void_p(host.stream.handle), c_void_p(), c_void_p()
    assert cuda.cuStreamBeginCapture_v2(stream, 0) == 0
    try:
        yield
    finally:
        assert cuda.cuStreamEndCapture(stream, byref(graph)) == 0
    assert cuda.cuGraphInstantiateWithFlags(byref(executable), graph, c_uint64(0)) == 0
    assert cuda.cuGraphLaunch(executable, stream) == 0
    host.verify()
    cuda.cuGraphExecDestroy(executable)
    cuda.cuGraphDestroy(graph)


def mock_variable(cuda, name):
    if not hasattr(cuda, name):
        pytest.skip("needs the mock driver")
    return c_int64.in_dll(cuda, name)


def test_a_program_without_a_loop_launches_directly(host):
    def program():
        for _ in range(100):
            host.step()

    assert [host.run(program) for _ in range(3)] == 3 * [(100, 0, 0)]


def test_a_steady_loop_replays_in_its_first_call(host):
    assert host.run(lambda: host.loop((1 + 10 * BATCH) * [0], host.step)) == (1 + BATCH, 1, 9)


def test_a_changing_loop_replays_in_later_calls(host):
    def program():
        host.loop(range(1 + 3 * BATCH + 10), host.step)

    assert [host.run(program) for _ in range(3)] == [(203, 0, 0), (1, 4, 4), (1, 0, 4)]


def test_one_changed_parameter_is_another_batch(host):
    host.run(host.batches([0, 0]))
    values = [0, *(BATCH - 1) * [0], 1]
    assert host.run(lambda: host.loop(values, host.step)) == (1 + BATCH, 0, 0)


def test_graphs_can_be_turned_off(host, monkeypatch):
    monkeypatch.setenv("TILEFLOW_GRAPHS", "0")
    assert host.run(host.batches(5 * [0])) == (5 * BATCH, 0, 0)


@pytest.mark.parametrize(("kernels", "counts"), [(1, (20, 0, 0)), (3, (6, 1, 18))])
def test_a_fetch_sees_pending_launches(host, kernels, counts):
    def body(_):
        for value in range(kernels):
            host.step(value)
        host.fetch()

    assert host.run(lambda: host.loop(range(20), body)) == counts


def test_workspace_repeats_and_does_not_grow(host):
    def body(_):
        for size in (8, 1 << 12, 1 << 16, 1 << 20):
            host.through_workspace(size)

    def program():
        host.loop(range(40), body)

    assert host.run(program).replayed >= 2
    for _ in range(10):
        host.run(program)
    before = runtime.device(0)
    # Now and then the driver's pool hands out other addresses.
    assert sum(host.run(program).direct < BATCH for _ in range(100)) >= 80
    assert runtime.device(0) == before


def test_a_large_block_is_not_held_for_a_smaller_temporary(host):
    def program():
        for mebibytes in (128, 40):
            host.through_workspace(mebibytes << 20)
        held.append(runtime.device(0).workspace_used_bytes)

    held = []
    host.run(program)
    assert held[0] < 48 << 20


def test_workspace_outlasts_pending_launches(host):
    counts = host.run(lambda: host.loop([256 << i for i in range(12)], host.through_workspace))
    assert counts == (24, 0, 0)


def test_a_failed_check_follows_pending_launches(host):
    def program():
        host.loop(range(10), host.step)
        return ABI.tileflow_fail(host.call, b"out of range")

    with pytest.raises(tileflow.CheckError, match="out of range"):
        host.run(program)
    host.verify()


def test_a_deferred_launch_that_fails_is_reported(host):
    def program():
        host.loop(range(5), host.step)
        expected = host.expected
        host.step(kernel=TOO_WIDE)
        host.step()
        host.expected = expected

    for _ in range(3):
        with pytest.raises(tileflow.ExecutionError, match="cannot launch kernel step"):
            host.run(program)
        host.verify()


def test_resident_launches_keep_their_place_in_a_loop(host, cuda):
    multiprocessors = c_int32()
    assert cuda.cuDeviceGetAttribute(byref(multiprocessors), 16, 0) == 0

    def body(wish):
        host.step()
        host.meet(wish, min(wish, multiprocessors.value))

    assert host.run(lambda: host.loop([1, 2, 1 << 40, 3, 1], body)).direct == 10


def test_capture(host, cuda):
    def program():
        host.batches([0, 0, 0])()
        host.meet(2, 2)
        host.meet(3, 3)

    host.run(program)
    with captured(cuda, host):
        assert host.start(program) == (3 * BATCH + 2, 0, 0)


def test_launches_between_exchanges_are_issued_first_and_replayed(host, cuda):
    @ctypes.CFUNCTYPE(c_void_p, c_void_p, c_int64, c_int32, c_void_p)
    def wait(context, handle, device, stream):
        value = c_uint64()
        runtime.Stream(device, stream).copy(ctypes.addressof(value), host.cell, 8)
        is_up_to_date.append(value.value == host.expected)

    def program(value):
        def body():
            runtime.check(ABI.tileflow_end_iteration(host.call))
            for part in range(2):
                for _ in range(3):
                    host.step(value + part)
                runtime.check(ABI.tileflow_exchange_wait(host.call, handler, 0))

        return body

    is_up_to_date, handler = [], (c_void_p * 4)(None, *[ctypes.cast(wait, c_void_p)] * 3)
    counts = [host.run(program(value)) for value in (0, 0, 2, 0)]
    assert counts == [(6, 0, 0), (0, 2, 2), (6, 0, 0), (0, 0, 2)]
    assert is_up_to_date == [True] * 8
    with captured(cuda, host), pytest.raises(tileflow.ExecutionError, match="exchange halos"):
        host.start(program(0))


SHAPES = [(1, 0), (1, MAX_DYNAMIC), (2, 16), (3, 100_000), (8, 0), (11, 16), (16, MAX_DYNAMIC)]


def test_clusters_are_first_counted_and_launched_under_capture(host, cuda, measure):
    def program():
        counts.extend(host.count_clusters(size) for size in range(1, 17))
        for shape in SHAPES:
            host.measure(measure, *shape)

    counts, multiprocessors = [], c_int32()
    with captured(cuda, host):
        assert host.start(program) == (len(SHAPES), 0, 0)
    assert cuda.cuDeviceGetAttribute(byref(multiprocessors), 16, 0) == 0
    assert counts[0] == multiprocessors.value
    for size, count in enumerate(counts, 1):
        assert multiprocessors.value / 3 < size * count <= multiprocessors.value


def test_clusters_are_replayed_with_their_own_shape(host, measure):
    def program(shape):
        def body(_):
            host.step()
            host.measure(measure, *shape)

        return lambda: host.loop(range(1 + 3 * BATCH // 2), body)

    for shape in SHAPES:
        assert host.run(program(shape)) == (2 + BATCH, 1, 2)


def test_too_much_dynamic_shared_memory(host, measure):
    with pytest.raises(tileflow.ExecutionError, match=f"a block has room for {MAX_DYNAMIC}"):
        host.run(lambda: host.measure(measure, 2, MAX_DYNAMIC + 1))


def test_clusters_are_set_up_once(host, cuda, measure):
    def program():
        for size, shared in SHAPES:
            host.count_clusters(size)
            host.measure(measure, size, shared)

    setups = mock_variable(cuda, "mockSetups")
    host.run(program)
    before = setups.value
    host.run(program)
    assert setups.value == before


def test_a_gpu_without_clusters(host, cuda, measure):
    lacks = mock_variable(cuda, "mockLacksClusters")
    lacks.value = 1
    try:
        host.run(lambda: host.measure(measure, 1, MAX_DYNAMIC))
        with pytest.raises(tileflow.ExecutionError, match="GPU 0 has no clusters"):
            host.run(lambda: host.measure(measure, 2, 0))
    finally:
        lacks.value = 0


def test_threads_share_the_cache(new_host):
    def work(host):
        for _ in range(10):
            host.run(host.batches(range(4)))

    hosts, before = [new_host() for _ in range(4)], launch_counts()
    with ThreadPoolExecutor(4) as executor:
        list(executor.map(work, hosts))
    assert launch_counts().since(before) == (16 * BATCH, 16, 16 * 9)


def test_a_cycle_longer_than_the_cache_keeps_what_fits(host):
    fits = CACHE_NODES // BATCH
    program = host.batches(range(fits + 20))
    assert [host.run(program)[1:] for _ in range(4)] == [(0, 0), (fits, fits), (0, fits), (0, fits)]
    assert host.run(host.batches(3 * [-1])) == (BATCH, 1, 2), "a full cache takes a new loop"


def test_evicted_graphs_are_destroyed_and_do_not_keep_returning(host, cuda):
    live, fits = mock_variable(cuda, "mockLiveNodes"), CACHE_NODES // BATCH
    program = host.batches([value // 2 for value in range(2 * (fits + 20))])
    assert [host.run(program).instantiated for _ in range(4)] == [fits + 20, 0, 0, 0]
    assert live.value == CACHE_NODES


def test_a_driver_that_refuses_graphs(host, cuda):
    refuses = mock_variable(cuda, "mockRefusesGraphs")
    refuses.value = 1
    try:
        assert host.run(host.batches(5 * [0])) == (5 * BATCH, 0, 0)
    finally:
        refuses.value = 0
