"""Kernels that keep a row in shared memory: every size of block, and rows that start anywhere.

The data are small integers, so each sum is exact in any order.
"""

import os

import dace
import numpy as np
import pytest
from harness import check, compiled

import tileflow

B, M, N = (dace.symbol(name, dace.int64) for name in "BMN")
f16, f32, f64 = dace.float16, dace.float32, dace.float64

# Rows and columns of float32, and the variant that they get.
SHAPES = [
    (3, 3, "general"),
    (37, 4, "short"),
    (67, 37, "short"),
    (21, 256, "short"),
    (9, 262, "short"),
    (19, 511, "short"),
    (9, 514, "medium"),
    (5, 1024, "medium"),
    (11, 2051, "long"),
    (7, 2044, "long"),
    (7, 3072, "cluster"),
    (3, 6002, "cluster"),
    (5, 16385, "cluster"),
    (2, 24576, "cluster"),
]
GPU_SHAPES = [(70001, 67), (20011, 1023), (3001, 5120), (601, 32771), (50, 131072), (3, 1_100_001)]
if os.environ.get("TILEFLOW_TEST_SMALL"):
    GPU_SHAPES = [(9001, 67), (1101, 515), (281, 4100), (3, 131072)]


def shapes(target):
    return [shape[:2] for shape in SHAPES] + (GPU_SHAPES if target == "cuda" else [])


def integers(*shape, dtype=np.float32):
    return np.random.default_rng(shape).integers(-2, 3, shape).astype(dtype)


def launched(function):
    prefix = f"{function.__name__}_"
    return [name.split(prefix)[-1].split("_", 1)[1] for name in tileflow.sim_traffic()]


def centre(x: f32[M, N], w: f32[N], y: f32[M, N], totals: f32[M]):
    lowered = x - np.max(x, axis=1)[:, None]
    totals[:] = np.sum(lowered, axis=1)
    y[:] = lowered * w + totals[:, None]


def gradients(x: f32[M, N], dy: f32[M, N], w: f32[N], dx: f32[M, N], dw: f32[N], top: f32[N]):
    dx[:] = dy * w - x * np.sum(dy * x, axis=1)[:, None]
    dw[:] = np.sum(dy * x, axis=0)
    top[:] = np.max(dy - x, axis=0)


def two_products(a: f64[M, N], x: f64[N]):
    return (a @ x) @ a


def test_sweeps_of_any_length(target):
    for m, n in shapes(target):
        check(target, centre, integers(m, n), integers(n), integers(m, n), integers(m))


def test_column_reductions_of_any_length(target):
    for m, n in shapes(target):
        dy = integers(m + 1, n)[:m].copy()
        check(target, gradients, integers(m, n), dy, integers(n), dy * 0, *integers(2, n))


def test_columns_that_need_the_sum_of_the_row(target):
    for m, n in shapes(target):
        a, x = integers(m, n, dtype=np.float64), integers(n, dtype=np.float64)
        check(target, two_products, a, x)


@pytest.mark.parametrize(("m", "n", "variant"), SHAPES[1:])
def test_a_row_is_read_once_with_wide_accesses(m, n, variant):
    x, y = integers(2, m, n + 4)[:, :, :n] if n % 4 == 0 else (integers(m, n), integers(m, n))
    compiled("sim", centre)(x, integers(n), y, integers(m))
    assert launched(centre) == ["shift"] * (n % 4 != 0) + [variant]
    *_, traffic = tileflow.sim_traffic().values()
    if n > 1000:
        # The vector is as long as a row. Each warp also reads the head and the tail.
        assert traffic.loads.sectors * 32 < 2.5 * x.nbytes
        assert traffic.stores.bytes / traffic.stores.requests > 400


def test_the_matrices_of_column_reductions_are_read_once():
    x, dy, dx = integers(3, 600, 1024)
    compiled("sim", gradients)(x, dy, integers(1024), dx, *integers(2, 1024))
    assert sum(t.loads.bytes for t in tileflow.sim_traffic().values()) < 2.4 * x.nbytes


def descend(a: dace.float32[M, N], w: dace.float32[N]):
    w -= np.sum(a * np.sum(a * w, axis=1)[:, None], axis=0)


def test_a_column_reduction_may_update_what_the_rows_read(target):
    a, w = np.sign(integers(70, 1024)), np.sign(integers(1024))
    check(target, descend, a, w)
    if target == "sim":
        assert launched(descend)[-1].endswith("_parts")


def test_a_row_too_long_for_a_cluster_is_streamed():
    n = 470_001
    arguments = *(integers(1, n) * sign for sign in (1, -1)), integers(n), integers(1, n)
    check("sim", gradients, *arguments, *integers(2, n))
    assert "streamed" in launched(gradients)


def test_rows_that_start_differently(target):
    wide, w = integers(9, 1100), integers(1040)
    for x, y in [
        (wide[:, :1025], integers(9, 1025)),
        (wide[:, 1:1025], integers(9, 1024)),
        (wide[::-1, :1024], integers(9, 1024)),
        (wide[:, :1026], integers(9, 1104)[:, :1026]),
        (np.broadcast_to(wide[0, :1024], (9, 1024)), integers(9, 1024)),
    ]:
        for start in (0, 1):
            check(target, centre, x, w[start : start + x.shape[1]], y, integers(9))


def in_place(x: f32[M, N], seen: f32[M]):
    x[:] = x - np.min(x, axis=1)[:, None]
    seen += np.sum(x, axis=1)
    x[:] = x * seen[:, None]


def clipped(x: f32[M, N], keep: dace.bool_[M, N], y: f32[M, N]):
    for i in dace.map[0:M]:
        top = np.max(x[i])
        for j in dace.map[0:N]:
            if keep[i, j]:
                y[i, j] = top - x[i, j]
        total = np.sum(y[i])
        y[i] += total


def clipped_in_numpy(x, keep, y):
    y[:] = np.where(keep, x.max(axis=1, keepdims=True) - x, y)
    y += y.sum(axis=1, keepdims=True)


def test_rows_that_are_written_and_read_again(target):
    for m, n in [(67, 37), (5, 1027), (2, 16388)]:
        check(target, in_place, integers(m, n), integers(m))
        arguments = integers(m, n), integers(m, n + 1)[:, :n].copy() > 0, integers(m, n)
        check(target, clipped, *arguments, reference=clipped_in_numpy)


def batched(x: f16[B, M, N], mask: f16[B, N], w: f32[N], y: f16[B, M, N], dw: f32[N]):
    masked = x + mask[:, None, :]
    y[:] = (masked - np.max(masked, axis=2)[:, :, None]) * w
    dw[:] = np.sum(x.astype(np.float32), axis=(0, 1))


def test_several_leading_dimensions_and_mixed_types(target):
    for b, m, n in [(3, 5, 64), (2, 19, 1032), (3, 8, 1027), (2, 3, 32776)]:
        x, mask = integers(b, m, n, dtype=np.float16), integers(b, n, dtype=np.float16)
        check(target, batched, x, mask, integers(n), x * 0, integers(n))


def raised(x: f32[M, N]):
    for i in dace.map[0:M]:
        top = np.max(x[i])
        for j in dace.map[0:N]:
            steps = 0
            while steps < 3 and x[i, j] < 4:
                x[i, j] += top
                steps += 1


def raised_in_numpy(x):
    top = x.max(axis=1, keepdims=True)
    for _ in range(3):
        x += np.where(x < 4, top, 0)


def test_a_loop_in_a_sweep_sees_its_own_writes(target):
    check(target, raised, integers(5, 1027), reference=raised_in_numpy)
    assert target != "sim" or launched(raised) == ["medium"]


def test_a_known_length_takes_the_next_class_if_its_own_lacks_room():
    rows = f32[M, 400]

    @dace.program
    def four_matrices(a: rows, b: rows, c: rows, d: rows, y: rows):
        y[:] = a * b + c * d + np.sum(a + b + c + d, axis=1)[:, None]

    a, b, c, d, y = integers(5, 9, 400)
    tileflow.compile(four_matrices, "sim", chip="sm_80")(a, b, c, d, y)
    np.testing.assert_array_equal(y, a * b + c * d + np.sum(a + b + c + d, axis=1)[:, None])
    assert launched(four_matrices.f) == ["medium"]
