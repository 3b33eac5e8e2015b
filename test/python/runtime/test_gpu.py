"""CuPy and PyTorch arrays are used in place, in the order of the caller's stream."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import children
import numpy as np
import pytest

import tileflow

pytestmark = pytest.mark.gpu

BUSY_CYCLES = 200_000_000


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


def ramp(torch, *shape):
    return torch.arange(float(np.prod(shape)), device="cuda").reshape(shape)


def test_pytorch(build, torch):
    program = build("scaled_add")
    for alpha in (2, 3):
        a, b, whole = ramp(torch, 33, 65), ramp(torch, 65, 33).T, 0 * ramp(torch, 33, 67)
        program(alpha, a, b, whole[:, 1:66])
        assert torch.equal(whole, torch.nn.functional.pad(alpha * a + b, (1, 1)))


def test_cupy(build, cupy):
    program = build("scaled_add")
    for alpha in (2, 3):
        a = cupy.arange(33 * 65, dtype="f4").reshape(33, 65)
        c = cupy.zeros((33, 65), "f4", order="F")
        program(alpha, a[::-1, ::-1], a, c)
        assert cupy.array_equal(c, alpha * a[::-1, ::-1] + a)


def test_a_program_follows_its_arrays(build, torch, cupy):
    program, squares = build("differences"), np.arange(9, dtype="f4") ** 2
    on_host = torch.from_numpy(squares)
    for a in 2 * [on_host.cuda(), on_host, cupy.asarray(squares), squares]:
        result = program(a)
        assert (type(result), result.device) == (type(a), a.device)
        assert result.tolist() == np.diff(squares).tolist()


def test_libraries_mix(build, torch, cupy):
    c = torch.zeros(3, 4, device="cuda")
    with cupy.cuda.Stream(non_blocking=True):
        build("scaled_add")(2, np.ones((3, 4), "f4"), cupy.full((3, 4), 5, "f4"), c)
    assert (c == 7).all()


@pytest.mark.parametrize("protocol", ["__cuda_array_interface__", "__dlpack__ __dlpack_device__"])
def test_protocols(build, cupy, protocol):
    whole = cupy.zeros(6, "f4")
    part = whole[1::2]
    build("fill_float32")(3, SimpleNamespace(**{n: getattr(part, n) for n in protocol.split()}))
    assert whole.tolist() == 3 * [0, 3]


def test_refusals(build, torch):
    with pytest.raises(tileflow.ArgumentError, match="'A' is on a GPU, but the target is 'sim'"):
        build("fill_float32", "sim")(1, ramp(torch, 4))
    with pytest.raises(tileflow.ArgumentError, match=r"'A' cannot be used in place .* demands 1"):
        build("differences")(ramp(torch, 8)[::2])


def test_a_side_stream_of_pytorch(build, torch):
    program, a = build("reverse"), ramp(torch, 1000)
    program(a)
    a.add_(0)
    torch.cuda.synchronize()
    with torch.cuda.stream(side := torch.cuda.Stream()):
        torch.cuda._sleep(BUSY_CYCLES)
        a[:500].add_(1)
        program(a)
        assert not side.query(), "the call waited for the GPU"
        side.synchronize()
    assert torch.equal(a, ramp(torch, 1000) + (ramp(torch, 1000) >= 500))


def test_a_side_stream_of_cupy(build, cupy):
    program, a = build("fill_float32"), cupy.zeros(4, "f4")
    program(1, a)
    tileflow.synchronize()
    with cupy.cuda.Stream(non_blocking=True) as side:
        side.begin_capture()
        program(2, a)
        graph = side.end_capture()
        assert a.tolist() == 4 * [1]
        graph.launch()
        assert a.tolist() == 4 * [2]


@pytest.mark.parametrize("warm", [False, True])
def test_graph_capture(build, torch, warm):
    # Widths that no other test uses, so that a cold capture also loads the cubin.
    program, a = build("reverse", widths=(2048 if warm else 4096,)), ramp(torch, 5000)
    if warm:
        program(a.clone())
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        program(a)
    for replays in range(3):
        assert torch.equal(a.flip(0) if replays % 2 else a, ramp(torch, 5000))
        graph.replay()
    torch.cuda.synchronize()


def capture_library_calls(warm):
    import dace
    import torch

    size = dace.symbol("N")
    matrix = dace.float64[size, size]

    @dace.program
    def factor_and_solve(a: matrix, b: matrix, x: matrix):
        x[:] = np.linalg.solve(np.linalg.cholesky(a), a @ b)

    program = tileflow.compile(factor_and_solve, "cuda")
    a, b, x = torch.rand(3, 300, 300, dtype=torch.float64, device="cuda")
    a = a @ a.T + torch.eye(300, device="cuda")
    if warm == "True":
        program(a, b, x)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        program(a, b, x)
    for _ in range(2):
        b.uniform_()
        graph.replay()
        torch.testing.assert_close(x, torch.linalg.cholesky(a).T @ b)


@pytest.mark.parametrize("warm", [False, True])
def test_graph_capture_of_cublas_and_cusolver(torch, warm):
    # In a new process, so that a cold capture also creates the handles.
    children.run(capture_library_calls, warm)


def test_a_host_array_leaves_a_capture_whole(build, torch):
    program, a, c = build("scaled_add"), ramp(torch, 3, 4), ramp(torch, 3, 4)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        with pytest.raises(tileflow.ExecutionError, match="because an array is on the host"):
            program(2, np.ones((3, 4), "f4"), a, c)
        program(2, a, a, c)
    graph.replay()
    assert torch.equal(c, 3 * a)


def test_a_call_while_another_thread_captures(build, torch):
    program, a, b = build("reverse"), ramp(torch, 5000), ramp(torch, 5000)
    program(a.clone())
    side = torch.cuda.Stream()

    def call():
        with torch.cuda.stream(side):
            program(b)

    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()), ThreadPoolExecutor(1) as thread:
        program(a)
        thread.submit(call).result()
    graph.replay()
    torch.cuda.synchronize()
    assert a.tolist() == b.tolist() == list(range(5000))[::-1]


def test_a_fault_is_reported_once(build, torch):
    program, a, b = build("gather"), ramp(torch, 4), ramp(torch, 2)
    good, bad = torch.tensor([3, 1], device="cuda"), torch.tensor([0, 4], device="cuda")
    program(a, bad, b)
    with pytest.raises(tileflow.CheckError, match="'A'"):
        tileflow.synchronize()
    tileflow.synchronize()

    program(a, bad, b)
    torch.cuda.synchronize()
    with pytest.raises(tileflow.CheckError, match=r"'A'.* earlier call"):
        program(a, good, b)
    program(a, good, b)
    tileflow.synchronize()
    assert b.tolist() == [3, 1]


def test_workspace_does_not_grow(build, torch):
    program, a, on_host = build("reverse", "cuda"), ramp(torch, 1 << 20), np.ones(1000, "f4")

    def pool_after(calls):
        for _ in range(calls):
            program(a)
            program(on_host)
        tileflow.synchronize()
        return tileflow.devices()[a.device.index]

    before, after = pool_after(10), pool_after(1000)
    assert after.workspace_used_bytes == 0
    assert 0 < after.workspace_reserved_bytes <= before.workspace_reserved_bytes


def test_a_thread_with_no_context(build, torch):
    program, a = build("fill_float32"), ramp(torch, 4)
    thread = threading.Thread(target=program, args=(5, a))
    thread.start()
    thread.join()
    assert a.tolist() == 4 * [5]


def test_threads_call_one_program_on_their_own_streams(build, torch):
    program, together = build("reverse"), threading.Barrier(4, timeout=60)

    def reverses(k):
        with torch.cuda.stream(torch.cuda.Stream()):
            a = ramp(torch, 100_000)
            together.wait()
            torch.cuda._sleep(BUSY_CYCLES)
            for _ in range(101):
                a[:7].add_(k)
                program(a)
            wanted = ramp(torch, 100_000)
            wanted[:7] += 51 * k
            wanted[-7:] += 50 * k
            return torch.equal(a, wanted.flip(0))

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(reverses, range(1, 5)))


def test_another_device_than_the_current(build, torch):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    a = torch.zeros(4, device="cuda:1")
    build("fill_float32")(5, a)
    assert (a.tolist(), torch.cuda.current_device()) == (4 * [5], 0)
