"""Tests, logical operators, indices from reductions and unrolled loops mean what Python means."""

import dace
import numpy as np
import pytest
from like_python import Indices, M, Matrix, N, cases, check

import tileflow

WEIGHTS = [1.5, 2, 3]
NEVER = False


def compares_floats_for_equality(A: Matrix):
    for i in range(M):
        half = A[i, 0] / 2
        if half == -3.5:
            A[i, 1] = 100
        if half != 2.5:
            A[i, 2] = 200
        if A[i, 0] / 4 == 0.75:
            continue
        A[i, 3] = 300


def compares_floats_in_a_map(A: Matrix):
    for i in dace.map[0:M]:
        if A[i, 0] / 2 == -3.5:
            A[i, 1] = 100


def finds_nan(A: Matrix):
    A[2, 0] = np.nan
    for i in dace.map[0:M]:
        if A[i, 0] != A[i, 0]:
            A[i, 0] = 100


def takes_a_fraction(A: Matrix):
    x = A[0, 0] / 4
    while x % 1 != 0:
        x *= 2
    return x


def counts_with_a_comparison(A: Matrix):
    x = A[0, 0] / 2
    A[0, int(x == -3.5)] = 100


def branches_on_sizes(A: Matrix):
    if N in (5, 9):
        A[0] = 1
    if M not in [7, 8]:
        A[1] = 2
    if not N % 3:
        A[2] = 3
    if N % 3 or M % 7:
        A[3] = 4
    if N == 9 or M == 1:
        A[4] = 5
    if NEVER and N > 0:
        A[5] = np.triu(A)[0]


def branches_on_counters(A: Matrix):
    for i in range(M):
        if i % 2 and i:
            A[i, 0] = 1
        if i in (2, 3):
            A[i, 1] = ~i


def chooses_an_operand(A: Matrix, t: Indices):
    for i in range(M):
        A[i, 0] = t[i] or 9
        A[i, 1] = t[i] and A[i, 2]
        A[i, 3] = i or 7


def updates_the_largest(A: Matrix):
    for _ in range(3):
        j = np.argmax(A[0])
        A[0, j] -= 5
        A[1:, j] *= 2
        A[2, j:] += 1


def counts_the_nearest(A: Matrix):
    counts = np.zeros((N,))
    for i in dace.map[0:M]:
        counts[np.argmin(A[i])] += 1
    return counts


def scales_integers_in_a_map(A: Matrix, t: Indices):
    for i in dace.map[0:M]:
        t[i] *= 1.5
        t[i] += A[i, 0] / 4


def flattens_to_a_copy(A: Matrix):
    flat = A.flatten()
    flat *= 2
    return flat


def scatters_from_half_way(A: Matrix, t: Indices):
    odd = A[0, 1::2]
    A[odd.shape[0] :, t] = 3


def continues_under_a_computed_test(A: Matrix):
    x, i = 0.0, 0
    while x < 2:
        x += 1
        if x == 2:
            continue
        A[0] += 1
    while i + 1 < 3:
        i += 1
        if i == 2:
            continue
        A[1] += 1
    return x + i


def counts_down_to_zero(A: Matrix):
    x = A[0, 1]
    for i in range(4, -1, -1):
        if i - 1 >= 0:
            A[i, 2] = 100
        if 0 <= i < 3 and x > 0:
            A[i, 3] = 200
    for i in range(2):
        for j in range(i, 3):
            if 2 * j > 0:
                A[j, 4] += 1


def has_else_after_loops(A: Matrix):
    i = 0
    while i < 3:
        i += 1
        if A[i, 0] > 50:
            break
    else:
        i = -1
    for j in range(M):
        if A[j, 0] > 0:
            break
    else:
        i = -2
    for j in range(M):
        if A[j, 0] > 50:
            break
    else:
        return i + 0.5
    return 2.0


def skips_dead_jumps_and_branches(A: Matrix):
    for weight in WEIGHTS:
        if weight > 5:
            continue
        A += weight
    if N > 2 and NEVER:
        A[0] = np.sort(A[0])


def unrolls_with_else(A: Matrix):
    for weight in WEIGHTS:
        A += weight
    else:  # noqa: PLW0120
        A *= 2


def divides_sizes(A: Matrix):
    for i in range(M):
        if i < M // 2:
            A[i] += (i - 4) // 3


def combines_the_bits_of_counters(A: Matrix):
    for i in range(M):
        for j in range(N):
            if i & 1:
                A[i, j >> 1] += (i & j) + (i | N) + (i ^ j) + (1 << j)


def wraps_typed_constants(A: Matrix):
    with_bounds = np.uint32(2166136261)
    A[0, 0] = with_bounds * np.uint32(16777619)
    A[0, 1] = np.int8(100) + np.int8(100)


def writes_to_the_transpose_of_a_vector(A: Matrix, t: Indices):
    t.T[0] = 100


def chooses_without_reading_the_other(A: Matrix, t: Indices):
    for i in dace.map[0:M]:
        A[i, 0] = (t[i - 1] if i > 0 else 0) + (t[i + 1] if i < M - 1 else 0.5)
        A[i, 1] += 1 if t[i] > 1 else 2.5 if t[i] > 0 else A[i, 2]
    return A[0, 0] if N > 20 else A[0, 1]


def reads_counters_after_their_loops(A: Matrix):
    for i in range(M):
        for j in range(i + 1):
            A[i, j] += 1
        A[i, 8] = j
    A[0, 0] = i
    for i in range(M - 1, 0, -2):
        A[i, 1] = 0
    A[i, 2] = 50
    for i in dace.map[0:M]:
        A[i, 3] = i


def totals_narrow_integers(A: Matrix):
    narrow = (A + 100).astype(np.uint8)
    A[0, 0] = np.sum(narrow)
    A[0, 1] = np.prod(narrow[0, :3].astype(np.int8))
    A[1] = np.add.accumulate(narrow[1])


def scans_in_a_loop(A: Matrix):
    for i in range(M):
        if i % 2 and 8 % 3:
            A[i] = np.cumsum(A[i])


def cancels_a_scalar(A: Matrix, t: Indices):
    s = np.int32(0)
    for i in range(M):
        if t[i] > s:
            s = -(s - s)
    for i in dace.map[0:M]:
        A[i, 0] += t[i] - t[i] + 0 * t[i]
    return s


def reuses_names(A: Matrix, t: Indices):
    for k in range(3):
        A[k] += 1
    for i in range(M):
        k = t[i] > 0
        A[i, 0] = ~k
    total = 0
    for i in dace.map[0:M]:
        total = 2 * A[i, 1]
        total += 1
        A[i, 2] = total


def chooses_subscripts_and_types(A: Matrix, t: Indices):
    for i in range(M):
        A[0 if i == 0 else -1, 0] += t[i]
        either = np.uint8(t[0]) if t[i] > 0 else -1
        A[i, 1] = either
    row = A[2 if N > 4 else 3]
    row[:] = A[4] if t[0] > 0 else -A[5]


def reads_an_unrolled_variable_later(A: Matrix):
    weight = 10.0
    for weight in WEIGHTS:
        A += weight
    return weight


def evaluates_the_items_first(A: Matrix):
    a, b = 1.0, 2.0
    for item in (a, b):
        b += item
        A[0] += item
    for k in (1, 2):
        for item in (A[3, 0], A[3, k]):
            A[3] += item
        for row in (A[4], A[k]):
            A[5] += row


@dace.program
def step(B: Matrix):
    B[0, 0] += 1
    return B[0, 0]


def skips_calls(A: Matrix):
    if A[0, 1] > 100 and step(A) > 0:
        A[1] = 0
    if N > 0 or step(A) > 0:
        A[2] = 0
    i = 0
    while i < 3 and step(A) < 100:
        i += 1
    A[3, 0] = step(A) if A[0, 1] > 100 else 2.0


@pytest.mark.filterwarnings("ignore:overflow encountered")
@pytest.mark.parametrize("function", cases(globals()))
def test_means_what_python_means(function, target):
    check(function, target)


def test_an_optional_float_is_compared_with_none():
    @dace.program
    def shifts(x, by=None):
        if by is not None:
            return x + by
        return x + 0

    assert tileflow.compile(shifts, "cpu")(np.ones(2), 0.5).tolist() == [1.5, 1.5]


def leaves_an_unrolled_loop(B: Matrix):
    for _ in range(2):
        for weight in WEIGHTS:
            if B[0, 0] > weight:
                break
            B += weight


def rebinds_an_unrolled_variable(B: Matrix, C: Matrix):
    for array in (B, C):
        array = array + 1  # noqa: PLW2901


def writes_to_a_transpose(B: Matrix):
    B.T[1, 0] = 9


def writes_to_a_part_of_a_transpose(B: Matrix):
    B.T[1:][0] = 9


def writes_to_a_flip(B: Matrix):
    np.flip(B)[0] = 9


def chooses_a_subscript_in_a_test(B: Matrix):
    for i in range(M):
        if B[0 if i == 0 else 1, 0] > 0:
            B[i, 1] = 0


def writes_to_a_real_part(Z: dace.complex128[N]):
    Z.real[:] = 0


def may_skip_a_write(B: Matrix):
    B[1, 0] = B[0, 1] > 100 and step(B) > 0


def repeats_a_write(B: Matrix):
    if 0 < step(B) < 5:
        B[1] = 0


def matches(B: Matrix):
    match N:
        case 100:
            B[0] = 1


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (leaves_an_unrolled_loop, "is unrolled"),
        (rebinds_an_unrolled_variable, "is unrolled"),
        (writes_to_a_transpose, "writes to `T`"),
        (writes_to_a_part_of_a_transpose, "writes to `T`"),
        (writes_to_a_flip, "writes to `flip`"),
        (chooses_a_subscript_in_a_test, "to a variable first"),
        (writes_to_a_real_part, "writes to `real`"),
        (may_skip_a_write, "just when Python"),
        (repeats_a_write, "just when Python"),
        (matches, "`match` in line"),
    ],
)
def test_what_would_mean_something_else_is_refused(function, reason):
    with pytest.raises(tileflow.CompileError, match=reason):
        tileflow.compile(dace.program(function), "cpu")


def test_a_refusal_has_the_line_of_the_statement():
    line = writes_to_a_transpose.__code__.co_firstlineno + 1
    with pytest.raises(tileflow.CompileError, match=rf"meaning\.py:{line}: "):
        tileflow.compile(dace.program(writes_to_a_transpose), "cpu")


def test_numbers_from_counters_and_choices_take_the_type_of_an_array():
    @dace.program
    def scales(x: dace.float32[N]):
        for turn in range(3):
            x[turn] += 1
        return x * turn / (N >> 1) * (2.0 if N > 2 else 0.5)

    result = tileflow.compile(scales, "cpu")(np.ones(4, np.float32))
    assert (result.dtype, result.tolist()) == (np.float32, [4, 4, 4, 2])


def test_reusing_the_name_of_a_counter_leaves_its_loop_parallel():
    @dace.program
    def picks(A: Matrix, t: Indices):
        for i in range(M):
            for j in range(N):
                A[i, j] += 1
        for i in range(M):
            j = i if t[i] > 0 else 0
            A[i, 0] = j

    assert "in order" not in tileflow.compile(picks, "sim").explain()
