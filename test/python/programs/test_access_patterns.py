"""Broadcasts, transposes, stencils, updates in place, branches, and loops inside maps."""

import dace
import numpy as np
import pytest
from harness import check
from samples import LAYOUTS, Samples, column_major

K, M, N = dace.symbol("K"), dace.symbol("M"), dace.symbol("N")
f32 = dace.float32
PROGRAMS = []


def case(*all_widths):
    """Registers a function of float32 arrays, for the default widths and for those given."""

    def register(function):
        PROGRAMS.extend(
            pytest.param(function, widths, id=f"{function.__name__}-{widths}")
            for widths in (None, *all_widths)
        )
        return function

    return register


@case((4, 8))
def broadcasts(a: f32[M, N], row: f32[N], column: f32[M, 1], one: f32[1]):
    a[:] = a * row + column - one[0]


@case()
def outer_product(x: f32[K], y: f32[M], z: f32[N], out: f32[K, M, N]):
    out[:] = x[:, None, None] * y[None, :, None] + z[None, None, :]


@case((4, 8))
def indices_as_values(a: f32[M, N]):
    for i, j in dace.map[0:M, 0:N]:
        a[i, j] = i * 1000 - j


@case((16, 32), (8,))
def transpose(a: f32[M, N], b: f32[N, M]):
    b[:] = a.T


@case()
def both_orders_at_once(a: f32[N, N], b: f32[N, N]):
    b[:] = a - 2 * a.T


@case()
def transpose_in_place(a: f32[N, N]):
    a[:] = a.T


@case((2, 4, 8))
def permute(a: f32[K, M, N], b: f32[N, K, M], c: f32[M, K, N]):
    b[:] = np.transpose(a, (2, 0, 1))
    c[:] = np.transpose(a, (1, 0, 2))


@case()
def reverse_and_stride(a: f32[M, N], b: f32[M, N], c: f32[M, N]):
    for i, j in dace.map[0:M, 0:N]:
        b[i, j] = a[M - 1 - i, N - 1 - j]
    c[::2, 1::3] = a[::2, 1::3] + 1


@case()
def diagonal(a: f32[N, N], d: f32[N]):
    for i in dace.map[0:N]:
        a[i, i] += d[i]


@case((16, 32))
def five_point(a: f32[M, N], b: f32[M, N]):
    b[1:-1, 1:-1] = 0.25 * (a[1:-1, 1:-1] + a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:])


@case((2, 4, 8))
def stencil_in_3d(a: f32[K, M, N], b: f32[K, M, N]):
    b[1:-1, 1:, :-1] = a[2:, 1:, :-1] - a[:-2, 1:, :-1] + a[1:-1, :-1, 1:]


@case()
def time_steps(a: f32[M, N], b: f32[M, N]):
    for _ in range(3):
        b[1:-1, 1:-1] = a[:-2, 1:-1] - a[1:-1, 2:]
        a[1:-1, 1:-1] = b[2:, 1:-1] + b[1:-1, :-2]


@case((4, 8))
def stencil_in_place(a: f32[M, N]):
    a[1:-1, 1:-1] = a[:-2, 1:-1] + a[2:, 1:-1] - a[1:-1, :-2] - a[1:-1, 2:]


@case()
def shifts_in_place(a: f32[M, N], b: f32[M, N]):
    a[:, 1:] += a[:, :-1]
    b[:-1] = b[1:]


@case()
def swap(a: f32[M, N], b: f32[M, N]):
    old = a.copy()
    a[:] = b
    b[:] = old


@case((4, 8))
def branches(a: f32[M, N], b: f32[M, N], c: f32[M, N]):
    for i, j in dace.map[0:M, 0:N]:
        if a[i, j] > 30:
            b[i, j] = a[i, j] * 2
        elif a[i, j] > -30:
            if c[i, j] > 0:
                c[i, j] = b[i, j]
        else:
            b[i, j] = c[i, j] - 1


@case()
def masked_assignment(a: f32[M, N], b: f32[M, N]):
    b[a > 0] = 7
    a[:] = np.where(b < a, b, -a)


@case()
def branch_for_a_whole_row(a: f32[M, N], keep: f32[M]):
    for i in dace.map[0:M]:
        if keep[i] > 0:
            for j in dace.map[0:N]:
                a[i, j] = keep[i]


@case()
def branch_around_maps(a: f32[M, N], b: f32[M, N], choice: f32[1]):
    if choice[0] > 0:
        a += b
    else:
        b -= a


# DaCe's parser misplaces the subscripts of a loop written directly in a map; see docs/dace.md.
def running_sum(source, row):
    for j in range(1, row.shape[0]):
        row[j] = row[j - 1] + source[j]


@case((8,))
def scan_along_rows(a: f32[M, N], b: f32[M, N]):
    for i in dace.map[0:M]:
        running_sum(a[i], b[i])


@case()
def scan_along_columns(a: f32[M, N], b: f32[M, N]):
    for j in dace.map[0:N]:
        running_sum(a[:, j], b[:, j])


@case((8,))
def loop_as_long_as_the_index(a: f32[N, N], b: f32[N]):
    for i in dace.map[0:N]:
        total = 0.0
        for j in range(i):
            if a[i, j] > 0:
                total += a[i, j]
        b[i] = total


@case()
def loop_as_long_as_the_data(a: f32[M, N], steps: f32[M, N]):
    for i, j in dace.map[0:M, 0:N]:
        rest = a[i, j] + 0
        count = 0.0
        while rest > 0:
            rest -= 17
            count += 1
        steps[i, j] = count


@case((4, 8))
def triangle(a: f32[M, N], b: f32[M, N], scale: f32[M]):
    for i in dace.map[0:M]:
        for j in dace.map[i:N]:
            b[i, j] = a[i, j] * scale[i]


@case()
def sum_over_a_triangle(a: f32[N, N], b: f32[N]):
    for i in dace.map[0:N]:
        for j in dace.map[0 : i + 1]:
            b[i] += a[i, j]


@case()
def private_array(a: f32[M, N], b: f32[M, N]):
    for i in dace.map[0:M]:
        doubled = a[i] * 2
        b[i, 1:] = doubled[1:] - doubled[:-1]


def arguments(function, samples, layout, k, m, n):
    sizes = {K: k, M: m, N: n}
    shapes = [
        [sizes.get(size, size) for size in a.shape] for a in function.__annotations__.values()
    ]
    return [layout(samples.whole(*shape)) for shape in shapes]


@pytest.mark.parametrize(("function", "widths"), PROGRAMS)
def test_agrees_with_numpy(function, widths, target):
    samples = Samples()
    sizes = [(0, 0, 0), (2, 0, 3), (2, 3, 0), (1, 1, 1), (2, 2, 2), (3, 3, 3), (3, 16, 32)]
    sizes += [(3, 18, 34), (4, 65, 63), (3, 130, 7), (3, 3, 132)]
    trials = [(LAYOUTS["packed"], size) for size in sizes]
    trials += [(layout, (3, 19, 36)) for layout in LAYOUTS.values()]
    for layout, size in trials:
        check(target, function, *arguments(function, samples, layout, *size), widths=widths)


@pytest.mark.parametrize("function", [transpose, five_point, stencil_in_place, shifts_in_place])
def test_many_blocks(function, target):
    samples = Samples()
    for layout, m, n in [(np.copy, 260, 256), (np.copy, 17, 4099), (column_major, 257, 259)]:
        check(target, function, *arguments(function, samples, layout, 1, m, n))
