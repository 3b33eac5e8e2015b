"""Matrix products, on both sides of the size at which they call a library."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import dace
import numpy as np
import pytest
from harness import check, compiled, copies
from samples import LAYOUTS, Samples

import tileflow
from tileflow import runtime

B, H, K, M, N = (dace.symbol(name, dace.int64) for name in "BHKMN")
f32, f64, c64, c128 = dace.float32, dace.float64, dace.complex64, dace.complex128

SMALL, LARGE = (5, 7, 6), (104, 101, 102)
sizes = pytest.mark.parametrize(("m", "k", "n"), [SMALL, LARGE], ids=["small", "large"])


def whole(*shapes, dtype=np.float64):
    """An array of each shape, whose products are exact."""
    samples = Samples()
    arrays = [samples.whole(*shape, dtype=dtype) for shape in shapes]
    if np.dtype(dtype).kind == "c":
        return [array + 1j * samples.whole(*array.shape, dtype=dtype) for array in arrays]
    return arrays


def library_calls(target, function):
    # A symmetric call is the other side of a branch.
    text = compiled(target, function).ir("tile")
    return text.count("df.gemm") - text.count("df.symmetric")


def launches():
    return sum(traffic.launches for traffic in runtime.sim_traffic().values())


def product(a: f64[M, K], b: f64[K, N], c: f64[M, N]):
    c[:] = a @ b


def product_f32(a: f32[M, K], b: f32[K, N]):
    return a @ b


def product_c64(a: c64[M, K], b: c64[K, N]):
    return a @ b


def product_i32(a: dace.int32[M, K], b: dace.int32[K, N]):
    return a @ b


def product_f16(a: dace.float16[M, K], b: dace.float16[K, N]):
    return a @ b


@sizes
@pytest.mark.parametrize(
    ("function", "dtype", "calls"),
    [(product_f32, np.float32, 1), (product_c64, np.complex64, 1), (product_i32, np.int32, 0)],
)
def test_element_types(function, dtype, calls, m, k, n, target):
    check(target, function, *whole((m, k), (k, n), dtype=dtype))
    assert library_calls(target, function) == calls


def test_the_parts_of_a_long_inner_axis_are_not_added_one_by_one(target):
    random = np.random.default_rng(0)
    a, b = random.random((2, 40_000), np.float32), random.random((40_000, 12), np.float32)
    # A CPU would call BLAS at this size, but not for reversed rows.
    a = a[::-1] if target == "cpu" else a
    *_, memory = copies(target, a, b)
    memory.call(compiled(target, product_f32))
    error = np.abs(memory.results[0] / (a.astype(np.float64) @ b) - 1)
    # A CPU has few parts, which are long.
    assert error.mean() < np.finfo(np.float32).eps * (2 if target == "cpu" else 1)


@sizes
def test_16_bit_floats_are_summed_in_float32(m, k, n, target):
    a, b = (array / 16 for array in whole((m, k), (k, n), dtype=np.float16))
    check(target, product_f16, a, b, reference=lambda a, b: (np.float32(a) @ b).astype(a.dtype))
    assert library_calls(target, product_f16) == 1


def test_float32_keeps_all_its_bits(target):
    a = Samples().real(256, 256)
    check(target, product_f32, a, np.eye(256, dtype=np.float32))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("position", range(3))
def test_layouts(layout, position, target):
    # A layout that suits no library runs the generated kernel, which is slow to simulate.
    declined = layout in ("backwards", "upside down", "every other")
    m, k, n = SMALL if target == "sim" and declined and position else LARGE
    arrays = whole((m, k), (k, n), (m, n))
    arrays[position] = LAYOUTS[layout](arrays[position])
    check(target, product, *arrays)


@pytest.mark.parametrize(
    ("m", "k", "n"),
    [(0, 5, 5), (5, 0, 5), (5, 5, 0), (1, 1100, 1000), (1100, 1, 1000), (1100, 1000, 1)],
)
def test_empty_and_flat_matrices(m, k, n, target):
    check(target, product, *whole((m, k), (k, n), (m, n)))


def scaled(alpha: f64, beta: f64, a: f64[M, K], b: f64[K, N], c: f64[M, N]):
    c[:] = alpha * a @ b + beta * c


def scaled_sum(alpha: f64, beta: f64, a: f64[M, K], b: f64[K, N], c: f64[M, N]):
    c[:] = alpha * (beta * c - a @ b)


def scaled_complex(alpha: c128, beta: c128, a: c128[M, K], b: c128[K, N], c: c128[M, N]):
    c[:] = beta * c - alpha * a @ b


@sizes
def test_scales(m, k, n, target):
    shapes = (m, k), (k, n), (m, n)
    for function in (scaled, scaled_sum):
        check(target, function, 1.5, -2.0, *whole(*shapes))
        if target == "sim":
            assert launches() == ((m, k, n) == SMALL)
    check(target, scaled_complex, 1.5 + 2j, -2 + 0.5j, *whole(*shapes, dtype=np.complex128))
    if target == "sim":
        assert launches() == ((m, k, n) == SMALL)


@pytest.mark.parametrize(("alpha", "beta"), [(0.0, 2.0), (2.0, 0.0)])
def test_a_scale_of_zero_keeps_nan(alpha, beta, target):
    m, k, n = LARGE
    a, b, c = whole((m, k), (k, n), (m, n))
    a[3, 4], c[7, 8], c[9, 9] = np.nan, np.nan, np.inf
    check(target, scaled, alpha, beta, a, b, c)


def transposes(a: f64[K, M], b: f64[N, K], c: f64[N, M]):
    c[:] = (a.T @ b.T).T


def slices(a: f64[M, K], b: f64[K, N], c: f64[M, N]):
    c[1:, :-1] -= a[:-1, 1:] @ b[:-1, 1:]


def steps(a: f64[M, K], b: f64[K, N], c: f64[M, N]):
    for i, j, p in dace.map[0:M, 0:N, 0:K]:
        c[M - 1 - i, j] += a[i, K - 1 - p] * b[p, j]


def steps_in_numpy(a, b, c):
    c[::-1] += a[:, ::-1] @ b


def layer(a: f64[M, K], b: f64[K, N], bias: f64[N]):
    return np.maximum(np.maximum(a, 0) @ b + bias, 0)


def two_products(a: f64[M, K], b: f64[K, N], d: f64[K, N]):
    return (a @ b) * (a @ d)


def row_maxima(a: f64[M, K], b: f64[K, N]):
    return np.max(a @ b, axis=1)


def mixed(a: f32[M, K], b: f64[K, N]):
    return a @ b


@sizes
def test_operands_and_epilogues(m, k, n, target):
    a, b, c, d, bias = whole((m, k), (k, n), (m, n), (k, n), (n,))
    check(target, transposes, a.T.copy(), b.T.copy(), c.T.copy())
    check(target, slices, a, b, c)
    check(target, steps, a, b, c, reference=steps_in_numpy)
    check(target, layer, a, b, bias)
    check(target, two_products, a, b, d)
    check(target, row_maxima, a, b)
    check(target, mixed, a.astype(np.float32), b)
    for function in (transposes, slices, steps, layer, two_products, row_maxima, mixed):
        assert library_calls(target, function) == 1 + (function is two_products), function


def square(a: f64[N, N]):
    a[:] = a @ a


def update_from_itself(a: f64[N, N], b: f64[N, N]):
    a += a @ b


def trailing_update(a: f64[N, N]):
    a[100:, 100:] -= a[100:, :100] @ a[:100, 100:]


@pytest.mark.parametrize("n", [6, 104])
def test_the_result_may_be_an_operand(n, target):
    check(target, square, *whole((n, n)))
    check(target, update_from_itself, *whole((n, n), (n, n)))
    check(target, trailing_update, *whole((n + 100, n + 100)))


def gathered(a: f64[H, K], rows: dace.int32[M], b: f64[K, N], c: f64[M, N]):
    for i, j, p in dace.map[0:M, 0:N, 0:K]:
        c[i, j] += a[rows[i], p] * b[p, j]


def gathered_in_numpy(a, rows, b, c):
    c += a[rows] @ b


@sizes
def test_rows_chosen_by_data(m, k, n, target):
    a, b, c = whole((m + 9, k), (k, n), (m, n))
    rows = Samples().indices(m + 9, m)
    check(target, gathered, a, rows, b, c, reference=gathered_in_numpy)
    assert library_calls(target, gathered) == 1
    rows[2] = m + 9
    for arguments in copies(target, a, rows, b, c):
        with pytest.raises(tileflow.CheckError, match="'a'"):
            arguments.call(compiled(target, gathered))


def rank_2k(a: f64[N, K], b: f64[N, K], c: f64[N, N]):
    for i, j, p in dace.map[0:N, 0:N, 0:K]:
        c[i, j] += a[i, p] * b[j, p] - 2 * b[i, p] * a[j, p]


def rank_2k_in_numpy(a, b, c):
    c += a @ b.T - 2 * b @ a.T


def lower_half(a: f64[N, K], c: f64[N, N]):
    for i, j in dace.map[0:N, 0:N]:
        if j <= i:
            for p in dace.map[0:K]:
                c[i, j] += a[i, p] * a[j, p]


def lower_half_in_numpy(a, c):
    c += np.tril(a @ a.T)


@sizes
def test_loops_written_by_hand(m, k, n, target):
    a, b, c = whole((n, k), (n, k), (n, n))
    check(target, rank_2k, a, b, c, reference=rank_2k_in_numpy)
    check(target, lower_half, a, c, reference=lower_half_in_numpy)
    assert library_calls(target, rank_2k) == 2
    assert library_calls(target, lower_half) == 1


def batched(a: f64[B, M, K], b: f64[B, K, N]):
    return a @ b


def shared_right(a: f64[B, M, K], b: f64[K, N]):
    return a @ b


def shared_left(a: f64[M, K], b: f64[B, K, N]):
    return a @ b


def two_batches(a: f64[B, H, M, K], b: f64[B, H, K, N]):
    return a @ b


def deep(a: f64[M, B, K], b: f64[B, K, N]):
    return np.tensordot(a, b, axes=([1, 2], [0, 1]))


def heads(q: f64[B, M, H, K], keys: f64[B, N, H, K]):
    return np.einsum("bihk,bjhk->bhij", q, keys)


@sizes
@pytest.mark.parametrize("layout", ["packed", "odd pitch"])
def test_batches(layout, m, k, n, target):
    # Swapping the first axes in memory keeps dimensions from merging.
    def lay_out(array):
        if layout == "packed" or array.ndim < 3:
            return array
        return LAYOUTS[layout](array.swapaxes(0, 1)).swapaxes(0, 1)

    for function, *shapes in (
        (batched, (3, m, k), (3, k, n)),
        (shared_right, (3, m, k), (k, n)),
        (shared_left, (m, k), (3, k, n)),
        (two_batches, (2, 3, m, k), (2, 3, k, n)),
        (deep, (m, 3, k), (3, k, n)),
        (heads, (2, m, 3, k), (2, n, 3, k)),
    ):
        check(target, function, *map(lay_out, whole(*shapes)))
        assert library_calls(target, function) == 1, function


def with_vectors(a: f64[M, N], x: f64[N], y: f64[M]):
    return a @ x, y @ a, np.dot(x, x)


def test_products_with_vectors_stay_maps(target):
    check(
        target,
        with_vectors,
        *whole((9, 7), (7,), (9,)),
        reference=lambda a, x, y: (a @ x, y @ a, x @ x),
    )
    assert library_calls(target, with_vectors) == 0


def test_threads_share_the_library(target):
    m, k, n = LARGE
    a, b = whole((m, k), (k, n), dtype=np.float32)
    program = compiled(target, product_f32)
    with ThreadPoolExecutor(4) as pool:
        for scale, found in enumerate(pool.map(lambda scale: program(scale * a, b), range(8))):
            np.testing.assert_array_equal(found, scale * a @ b)


def test_a_missing_library_is_named_when_first_needed(target, tmp_path):
    (tmp_path / "product.mlir").write_text(compiled(target, product_f32).ir("input"))
    script = f"""
import numpy as np, tileflow
program = tileflow.compile("product.mlir", target={target!r})
for n in (4, 128):
    print(program(np.ones((n, n), "f"), np.ones((n, n), "f"))[0, 0])
"""
    variable = "TILEFLOW_CUBLAS" if target == "cuda" else "TILEFLOW_BLAS"
    environment = os.environ | {variable: str(tmp_path / "absent.so")}
    run = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=False
    )
    assert run.stdout.split() == ["4.0"]
    assert f"ExecutionError: {variable} is " in run.stderr


@pytest.mark.gpu
def test_a_product_can_be_captured_and_holds_no_more_memory():
    cupy = pytest.importorskip("cupy")
    a, b, c = map(cupy.asarray, whole((256, 256), (256, 256), (256, 256)))
    program = compiled("cuda", product)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        program(a, b, c)
        stream.synchronize()
        reserved = runtime.device().workspace_reserved_bytes
        for _ in range(1000):
            program(a, b, c)
        stream.synchronize()
        assert runtime.device().workspace_reserved_bytes <= reserved
        stream.begin_capture()
        program(a, b, c)
        graph = stream.end_capture()
        c.fill(0)
        graph.launch(stream)
        np.testing.assert_array_equal(c.get(), a.get() @ b.get())
