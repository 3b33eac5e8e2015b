"""A variable means what it does in Python, where DaCe's parser gives it storage and one type."""

import math

import dace
import numpy as np
import pytest
from like_python import Indices, M, Matrix, N, cases, check

import tileflow


def rotates_three_scalars(A: Matrix):
    a = A[0, 0]
    b = A[0, 1]
    c = A[0, 2]
    for _ in range(4):
        a, b, c = (b, c, a)
    A[1, 0] = a
    A[1, 1] = b
    A[1, 2] = c


def copies_a_scalar(A: Matrix):
    a = A[0, 0] * 2
    b = a
    a = a + 1
    A[1, 0] = a
    A[1, 1] = b


def updates_the_copy_of_a_scalar(A: Matrix):
    a = A[0, 0] * 2
    b = a
    b += 1
    A[1, 0] = a
    A[1, 1] = b


def keeps_the_previous_element(A: Matrix):
    cur = A[0, 0] + 0
    for i in range(1, N):
        prev = cur
        cur = A[0, i]
        A[1, i] = cur - prev


def assigns_to_two_names(A: Matrix):
    a = b = 0.0
    a += 1
    A[0, 0] = a
    A[0, 1] = b


def finds_a_greatest_common_divisor(A: Matrix, t: Indices):
    a = t[0] * 12
    b = t[4] * 10
    while b != 0:
        a, b = (b, a % b)
    A[0, 0] = a


def swaps_integers(A: Matrix, t: Indices):
    a = 1
    b = 2
    for i in range(M):
        a, b = (b, a)
        t[i] = a


def counts_from_a_remembered_start(A: Matrix, t: Indices):
    k = 0
    for i in range(3):
        start = k
        for j in range(N):
            if A[i, j] > 0:
                k += 1
        t[i] = k - start


def keeps_a_view_while_its_index_changes(A: Matrix, t: Indices):
    k = t[0]
    v = A[k]
    k = t[2]
    A[k, 0] = 3
    v[1] = 44


def assigns_a_quotient_to_a_variable(A: Matrix):
    m = A[0, 0]
    m = A[0, 1] / 7
    A[1, 0] = m


def sums_from_an_integer_zero(A: Matrix):
    s = 0
    for i in range(N):
        s += A[0, i] / 4
    A[1, 0] = s


def maximises_from_an_integer(A: Matrix):
    m = -1
    for i in range(N):
        if A[0, i] / 7 > m:
            m = A[0, i] / 7
    A[1, 0] = m


def halves_an_integer(A: Matrix):
    h = 1
    for i in range(N):
        h /= 2
        A[0, i] = h


def halves_an_element(A: Matrix, t: Indices):
    s = t[0]
    s /= 2
    A[1, 0] = s


def halves_a_size(A: Matrix):
    s = N
    s = s / 2
    A[1, 0] = s


def adds_to_a_truth(A: Matrix):
    c = False
    c = c + 2
    A[0, 0] = c


def sums_complex_from_a_real_zero(A: Matrix):
    z = 0.0
    for i in range(N):
        z = z + A[0, i] * 1j
    A[1, 0] = np.imag(z)


def has_another_type_in_each_branch(A: Matrix):
    if A[0, 0] > 0:  # noqa: SIM108
        s = 1
    else:
        s = 0.5
    A[1, 0] = s


def adds_doubles_to_a_single(A: Matrix):
    s = np.float32(A[0, 0])
    s = s + A[0, 1] * 1e-09
    A[1, 0] = (s - A[0, 0]) * 1000000000.0


def widens_through_another_variable(A: Matrix):
    a = 0
    b = 0
    for _ in range(N):
        b = a
        a = a + 0.25
    A[1, 0] = b


def sums_in_a_map_from_an_integer_zero(A: Matrix):
    s = 0
    for i in dace.map[0:N]:
        s += A[0, i] / 4
    A[1, 0] = s


def stays_an_index_after_a_power(A: Matrix):
    n = 0
    for k in range(3):
        n = n + 2**k
        A[0, n] = 50


def stays_an_index_after_floor(A: Matrix):
    n = 0
    for k in range(3):
        n = math.floor(abs(A[1, k]) / 4)
        A[0, n] = 50


def keeps_an_array_that_is_bound_anew(A: Matrix):
    u = A[0] + 1
    old = u
    u = u * 2
    A[1] = u - old


def keeps_the_last_step(A: Matrix):
    u = A[0].copy()
    for i in range(3):
        old = u
        u = u * 0.5 + 1
        A[i + 1] = u - old


def keeps_two_steps(A: Matrix):
    p = A[0].copy()
    u = A[1].copy()
    for _ in range(3):
        n = 2 * u - p * 0.5
        p = u
        u = n
    A[2] = u
    A[3] = p


def swaps_two_arrays(A: Matrix):
    u = A[0].copy()
    v = A[1].copy()
    for _ in range(3):
        v[:] = u * 2 + 1
        u, v = (v, u)
    A[2] = u
    A[3] = v


def swaps_through_a_third_name(A: Matrix):
    u = A[0].copy()
    v = A[1].copy()
    for _ in range(3):
        v[:] = u * 2 + 1
        w = u
        u = v
        v = w
    A[2] = u
    A[3] = v


def keeps_a_view_of_an_array_that_is_bound_anew(A: Matrix):
    u = A[0] + 1
    inner = u[1:-1]
    u = u * 2
    A[1, 1:-1] = inner + u[2:]


def starts_from_a_view(A: Matrix):
    u = A[0]
    for _ in range(3):
        u = u * 0.5 + 1
    A[1] = u


def starts_a_direction_from_a_residual(A: Matrix):
    r = A[0].copy()
    p = r
    rs = r @ r
    for _ in range(2):
        r = r - 0.1 * p
        new = r @ r
        p = r + new / rs * p
        rs = new
    A[1] = p


def updates_through_a_second_name(A: Matrix):
    r = A[0].copy()
    p = r
    r -= 0.1 * p
    A[1] = p


def binds_its_argument_anew(A: Matrix):
    A = A - np.max(A)
    A = np.exp(A / 9)
    return A / np.sum(A)


@dace.program
def doubled_plus_one(x: dace.float64):
    x = x * 2
    return x + 1


def passes_a_scalar_by_value(A: Matrix):
    a = A[0, 1] + 0
    b = doubled_plus_one(a)
    A[1, 0] = a
    A[1, 1] = b


@dace.program
def shifted_square(x: dace.float64[N]):
    x = x - 1
    return x * x


def passes_an_array_that_is_bound_anew(A: Matrix):
    A[1] = shifted_square(A[0])


def binds_its_argument_anew_after_a_write(A: Matrix):
    A += 1
    A = A * 2
    return A + 1


def binds_its_argument_anew_in_a_branch(A: Matrix):
    A[0] = 5
    if A[1, 1] > -99:
        A = A * 2
    return A + 1


def sums_a_view_from_an_integer_zero(A: Matrix):
    total = 0
    row = A[1]
    A[1] = A[1] / 4
    for j in range(N):
        total += row[j]
    return total


def annotates_a_copy(A: Matrix):
    a = A[0, 0] * 2
    b: dace.float64 = a
    a = a + 1
    return a * b


@dace.program
def rectified(x: dace.float64):
    if x < 0:
        return 0
    return x


def returns_an_integer_or_a_fraction(A: Matrix):
    for j in range(N):
        A[0, j] = rectified(A[0, j] / 4)


@dace.program
def halved(n: dace.int64):
    n /= 2
    return n


def passes_a_scalar_that_is_updated(A: Matrix, t: Indices):
    k = t[0] + 2
    A[0, 0] = halved(k)
    A[0, 1] = k


@dace.program
def total_of(x):
    total = 0
    for i in range(3):
        total += x[i]
    return total


def widens_for_each_type_of_argument(A: Matrix, t: Indices):
    A[0, 0] = total_of(A[1] / 4)
    t[0] = total_of(t + 2**60) - 3 * 2**60


def has_greek_names(A: Matrix):
    Δx = 0.5  # noqa: PLC2401
    φ = A[0] * Δx  # noqa: PLC2401
    A[1] = φ + 1


@pytest.mark.parametrize("function", cases(globals()))
def test_means_what_python_means(function):
    check(function, "cpu")


def test_an_argument_that_is_only_assigned_is_an_output():
    @dace.program
    def doubled(x: dace.float64[N], y: dace.float64[N]):
        y = x * 2  # noqa: F841

    y = np.zeros(3)
    tileflow.compile(doubled, "cpu")(np.arange(3.0), y)
    assert y.tolist() == [0, 2, 4]


def test_an_argument_that_is_assigned_before_it_is_read_is_an_output():
    @dace.program
    def bordered(x: dace.float64[N], y: dace.float64[N]):
        y = x * 2
        y[0] = -1

    y = np.zeros(3)
    tileflow.compile(bordered, "cpu")(np.arange(3.0), y)
    assert y.tolist() == [-1, 2, 4]


@dace.program
def advance(old: Matrix, new: Matrix):
    new[:] = old + 1


def swaps_arguments_that_a_call_writes(B: Matrix, C: Matrix):
    for _ in range(3):
        advance(B, C)
        B, C = C, B


def writes_a_transpose(B: Matrix):
    view = B.T
    view[0, 1] = 44


def writes_a_flip(B: Matrix):
    view = np.flip(B[0])
    view[0] = 50


def swaps_its_arguments(B: Matrix, C: Matrix):
    for _ in range(3):
        C[:] = B + 1
        B, C = C, B


@pytest.mark.parametrize(
    "function",
    [writes_a_transpose, writes_a_flip, swaps_its_arguments, swaps_arguments_that_a_call_writes],
)
def test_a_copy_that_would_show_is_refused(function):
    with pytest.raises(tileflow.CompileError, match=r"gets a copy of '.', but in NumPy"):
        tileflow.compile(dace.program(function), "cpu")


def test_a_module_may_have_any_name():
    def twice(x: dace.float64[N]):
        return x * 2

    twice.__module__ = "1 résumé"
    assert tileflow.compile(dace.program(twice), "cpu")(np.ones(2)).tolist() == [2, 2]
