"""Arrays and scalars reach the program, whatever their layout and library."""

import threading

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal

import tileflow
from tileflow import compiler
from tileflow import program as program_module


def numbers(*shape):
    """Small integers, so that every result is exact."""
    return np.random.default_rng(sum(shape)).integers(-99, 99, shape).astype(np.float32)


def unaligned(m, n):
    return np.zeros(4 * m * n + 1, np.uint8)[1:].view(np.float32).reshape(m, n)


LAYOUTS = {
    "dense": lambda m, n: np.zeros((m, n), np.float32),
    "column-major": lambda m, n: np.zeros((m, n), np.float32, order="F"),
    "odd pitch and offset": lambda m, n: np.zeros((m + 1, n + 3), np.float32)[1:, 1 : n + 1],
    "reversed": lambda m, n: np.zeros((m, n), np.float32)[::-1, ::-1],
    "sparse": lambda m, n: np.zeros((3 * m, 2 * n), np.float32)[::3, ::-2],
    "field of a record": lambda m, n: np.zeros((m, n), "f4,u1")["f0"],
    "unaligned": unaligned,
    "big-endian": lambda m, n: np.zeros((m, n), ">f4"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (7, 1), (5, 37)])
def test_layouts(build, target, layout, shape):
    program = build("scaled_add", target)
    for alpha in (2, 3):
        a, b, c = (LAYOUTS[layout](*shape) for _ in range(3))
        a[...], b[...] = numbers(*shape), alpha
        assert program(alpha, a, b, c) is None
        assert_array_equal(c, alpha * a + b)


def test_only_the_elements_of_an_output_are_written(build, target):
    whole = np.full((4, 6), 7, np.float32)
    a = numbers(4, 3)
    build("scaled_add", target)(1, a, np.broadcast_to(np.float32(1), (4, 3)), whole[:, ::2])
    assert_array_equal(whole[:, ::2], a + 1)
    assert_array_equal(whole[:, 1::2], 7)


def test_keywords_and_symbols(build, target):
    program, a, b = build("scaled_add", target), numbers(3, 4), numbers(4, 3).T
    for call in 2 * (
        lambda c: program(2.0, a, C=c, B=b),
        lambda c: program(C=c, B=b, A=a, alpha=np.float64(2), N=np.int32(4), M=3),
        lambda c: program(np.array(2.0), a, b, c, N=4),
    ):
        c = np.zeros_like(a)
        call(c)
        assert_array_equal(c, 2 * a + b)


def test_results_are_new_arrays(build, target):
    program = build("differences", target)
    inputs = [numbers(9), 2 * numbers(9), numbers(18)[::2], numbers(1)]
    for a, result in zip(inputs, list(map(program, inputs)), strict=True):
        assert_array_equal(result, np.diff(a), strict=True)
    out = np.zeros(8, np.float32)
    assert program(inputs[0], D=out, pitch=1) is out
    assert_array_equal(out, np.diff(inputs[0]))


@pytest.mark.parametrize(
    ("dtype", "good", "bad"),
    [
        ("bool", True, 2),
        ("int8", -128, 128),
        ("uint16", 65535, -1),
        ("int32", -(2**31), 2**31),
        ("uint64", 2**64 - 1, 2**64),
        ("float16", 0.1, 1e5),
        ("bfloat16", 0.1, 1e39),
        ("float32", 0.1, 1e39),
        ("float64", 0.1, 10**400),
    ],
    ids=lambda value: str(value)[:8],
)
def test_scalars(build, target, dtype, good, bad):
    element = pytest.importorskip("ml_dtypes").bfloat16 if dtype == "bfloat16" else dtype
    program = build(f"fill_{dtype}", target)
    for _ in range(2):
        a = np.zeros(5, element)
        program(good, a)
        assert a.tobytes() == np.full(5, good, element).tobytes()
    program(type(bad)(1), a)
    with pytest.raises(tileflow.ArgumentError, match=r"'x' is .*, but must"):
        program(bad, a)


def test_the_same_array_in_and_out(build, target):
    program, a = build("scaled_add", target), numbers(5, 6)
    expected = 9 * a
    program(2, a, a, a)
    program(2, a, a, a)
    assert_array_equal(a, expected)


def test_interleaved_slices_share_no_memory(build, target):
    program, whole = build("scaled_add", target), numbers(4, 10)
    even, odd = whole[:, ::2], whole[:, 1::2]
    expected = 6 * even
    program(1, even, even, odd)
    program(2, odd, odd, even)
    assert_array_equal(even, expected)


def read_only(array):
    array.flags.writeable = False
    return array


BAD_CALLS = {
    r"'A' has dtype float64, but must be float32\[M, N\]": lambda p, a, c: p(
        1, a.astype("d"), a, c
    ),
    r"'B' has rank 1 .* must have rank 2": lambda p, a, c: p(1, a, a[0], c),
    r"'B' has shape \(4, 3\), .* N = 4 \(from the shape of 'A'\)": (
        lambda p, a, c: p(1, a, a[:, :3], c)
    ),
    r"'A' has shape \(4, 4\), .* M = 5 \(as given\)": lambda p, a, c: p(1, a, a, c, M=5),
    r"'B' is missing; the program is scaled_add\(alpha: ": lambda p, a, c: p(1, a, C=c),
    r"5 arguments are given by position, but 4 fit": lambda p, a, c: p(1, a, a, c, 4),
    r"there is no argument 'K'": lambda p, a, c: p(1, a, a, c, K=4),
    r"'A' is given both": lambda p, a, c: p(1, a, a, c, A=a),
    r"'C' is read-only": lambda p, a, c: p(1, a, a, read_only(c[:])),
    r"'A' is a list, but must be an array": lambda p, a, c: p(1, a.tolist(), a, c),
    r"'A' cannot be used: its mask": lambda p, a, c: p(1, np.ma.array(a), a, c),
    r"'alpha' is a str, but must be a real number": lambda p, a, c: p("1", a, a, c),
    r"'alpha' is an array of shape \(4,\)": lambda p, a, c: p(a[0], a, a, c),
    r"'N' is the float 4.0, but must be an integer": lambda p, a, c: p(1, a, a, c, N=4.0),
    r"'A' and 'C' share memory, and the program writes 'C'": lambda p, a, c: p(1, c.T, a, c),
    r"'C' is written, .* \(0, 4\)": lambda p, a, c: p(1, a, a, as_strided(c, strides=(0, 4))),
    r"'C' is written, .* \(12, 4\)": lambda p, a, c: p(1, a, a, as_strided(c, strides=(12, 4))),
}


@pytest.mark.parametrize("message", BAD_CALLS, ids=range(len(BAD_CALLS)))
def test_a_bad_call_writes_nothing(build, target, message):
    program, a, c = build("scaled_add", target), numbers(4, 4), np.zeros((4, 4), np.float32)
    program(1, a, a, c.copy())
    with pytest.raises(tileflow.ArgumentError, match=message):
        BAD_CALLS[message](program, a, c)
    assert not c.any()


def test_a_familiar_geometry_is_still_checked_for_overlap(build, target):
    program, whole = build("scaled_add", target), numbers(8, 4)
    program(1, whole[:4], whole[:4], whole[4:])
    with pytest.raises(tileflow.ArgumentError, match="share memory"):
        program(1, whole[:4], whole[:4], whole[3:7])


def test_the_same_array_is_refused_where_the_order_matters(build, target):
    a = numbers(4)
    with pytest.raises(tileflow.ArgumentError, match="'A' and 'B' are the same array"):
        build("gather", target)(a, np.array([1, 2, 3, 0]), a)


def test_an_index_out_of_range_names_the_array(build, target):
    program, a, b = build("gather", target), numbers(4), np.zeros(2, np.float32)
    program(a, np.array([0, 0]), b)
    with pytest.raises(tileflow.CheckError, match="'A'"):
        program(a, np.array([0, 4]), b)
    program(a, np.array([3, 1]), b)
    assert_array_equal(b, a[[3, 1]])


def test_workspace(build, target):
    program = build("reverse", target)
    for size in (0, 3, 40_000, 40_000):
        a = numbers(size)
        program(a)
        assert_array_equal(a, numbers(size)[::-1])


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_dlpack(build, target):
    program, a, c = build("scaled_add", target), numbers(6, 8)[1:, ::-2], numbers(5, 4)
    program(2, OnlyDLPack(a), a, OnlyDLPack(c))
    assert_array_equal(c, 3 * a)
    with pytest.raises(tileflow.ArgumentError, match="'C'"):
        program(2, a, a, OnlyDLPack(read_only(c)))


def test_pytorch_on_the_host(build, target):
    torch = pytest.importorskip("torch")
    program = build("differences", target)
    for scale in (1, 2):
        a = scale * torch.arange(9.0) ** 2
        assert torch.equal(program(a), torch.diff(a))
    with pytest.raises(tileflow.ArgumentError, match="'A' cannot be used: it is on meta"):
        program(a.to("meta"))

    z = torch.tensor([1j, 2j])
    fill = build("fill_float32", target)
    fill(3, z.imag)
    with pytest.raises(tileflow.ArgumentError, match="'A' cannot be used: it is negated"):
        fill(3, z.conj().imag)

    filled = torch.zeros(6, dtype=torch.bfloat16)
    build("fill_bfloat16", target)(1.5, OnlyDLPack(filled[1::2]))
    assert filled.tolist() == 3 * [0, 1.5]


def test_a_tensor_that_changes_between_calls(build, target):
    torch = pytest.importorskip("torch")
    program = build("scaled_add", target)
    a, b, c = torch.arange(48.0).reshape(3, 4, 4).clone().unbind()
    a = a.clone()
    changes = [
        a.t_,
        lambda: a.as_strided_((4, 4), (0, 1)),
        lambda: a.set_(torch.arange(32.0), 3, (4, 4), (7, 2)),
        a.requires_grad_,
    ]
    for change in changes:
        for _ in range(2):
            program(2.0, a, b, c)
        change()
        program(2.0, a, b, c)
        assert torch.equal(c, 2 * a + b)
    for other in (b[:3], b.int(), b.to("meta"), torch._neg_view(b)):
        program(2.0, b, b, c)
        with pytest.raises(tileflow.ArgumentError):
            program(2.0, other, b, c)


def test_only_a_large_array_in_another_order_compiles_again(build, monkeypatch):
    program, requests, compile_ = build("scaled_add", "cpu"), [], compiler.build
    monkeypatch.setattr(compiler, "build", lambda s, r: requests.append(r) or compile_(s, r))
    for shape, order in [((8, 9), "F"), ((300, 300), "C"), ((300, 300), "F"), ((301, 400), "F")]:
        a, c = np.asarray(numbers(*shape), order=order), np.zeros(shape, np.float32)
        program(2, a, c, c)
        assert_array_equal(c, 2 * a)
    assert [request.unit_dims for request in requests] == [(("A", 0),)]


def test_a_repeated_call_is_not_checked_in_full(build, monkeypatch):
    program, a = build("scaled_add", "cpu"), numbers(4, 5)
    program(1.0, a, a, C=np.zeros_like(a))
    program(1.0, a, a, np.zeros_like(a))
    monkeypatch.delattr(program_module, "Binding")
    b, c = 2 * a, np.zeros_like(a)
    program(3.0, b, a, C=c)
    program(1.0, c, a, b)
    assert_array_equal(b, 8 * a)


def test_threads_share_a_program(build, target):
    program, right = build("scaled_add", target), []

    def work(rows):
        a, c = numbers(rows, 130), np.zeros((rows, 130), np.float32)
        for _ in range(50):
            program(1, a, c, c)
        right.append(np.array_equal(c, 50 * a))

    threads = [threading.Thread(target=work, args=(rows,)) for rows in (3, 3, 50, 200)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert right == 4 * [True]
