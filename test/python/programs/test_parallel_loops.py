"""A loop whose iterations meet only as the points of a map may becomes a map. No other does."""

import dace
import numpy as np
import pytest
from harness import check, compiled
from placements import host_loops
from samples import LAYOUTS, Samples

N = dace.symbol("N")
vector, matrix = dace.int64[N], dace.int64[N, N]
SIZES = (1, 2, 3, 70)


def check_vectors(target, function, sizes=SIZES):
    samples = Samples()
    for size in sizes:
        a, b = (samples.whole(size, dtype=np.int64) for _ in range(2))
        # Few distinct indices, so that most are repeated.
        check(target, function, a, b, np.abs(b) % min(size, 5))


def private_scalar(a: vector, b: vector, k: vector):
    t = dace.int64(0)
    for i in range(N):
        t = a[i] - b[i]
        a[i] = t * t


def reductions(a: vector, b: vector, k: vector):
    total, top = dace.int64(7), dace.int64(-1000)
    for i in range(1, N):
        if a[i] > 0:
            total -= a[i] * b[i]
        top = max(top, b[i])
    k[0] = total + top


def sum_into_an_element(a: vector, b: vector, k: vector):
    for i in range(1, N):
        a[0] += a[i] * b[i]


def reads_ahead(a: vector, b: vector, k: vector):
    for i in range(N - 1):
        a[i] = a[i + 1] + b[i]


def reads_ahead_downwards(a: vector, b: vector, k: vector):
    for i in range(N - 1, 1, -2):
        a[i] = a[i - 2] + b[i]


@pytest.mark.parametrize(
    "function",
    [private_scalar, reductions, sum_into_an_element, reads_ahead, reads_ahead_downwards],
)
def test_becomes_a_map(function, target):
    check_vectors(target, function)
    assert "scf.for" not in compiled(target, function).ir("df")


def test_reading_ahead_in_strided_arguments(target):
    values = Samples().whole(3, 70, dtype=np.int64)
    for layout in ("backwards", "every other"):
        check(target, reads_ahead, *map(LAYOUTS[layout], values))


def scatter(a: vector, b: vector, k: vector):
    for i in range(N):
        if b[i] > -50:
            a[k[i]] = b[i]


def histogram(a: vector, b: vector, k: vector):
    for i in range(N):
        a[k[i]] += b[i]


@pytest.mark.parametrize("function", [scatter, histogram])
def test_a_scatter_is_a_map_on_a_gpu(function, target):
    check_vectors(target, function)
    assert ("scf.for" in compiled(target, function).ir("df")) == (target == "cpu")


def running_total(a: vector, b: vector, k: vector):
    total = dace.int64(3)
    for i in range(1, N):
        total += b[i]
        a[i] = total
    k[0] = total


def compaction_in_place(a: vector, b: vector, k: vector):
    count = dace.int64(0)
    for i in range(N):
        if b[i] > 0:
            a[count] = a[i]
            count += 1
    k[0] = count


@pytest.mark.parametrize("function", [running_total, compaction_in_place])
def test_a_running_total_is_a_scan_on_a_gpu(function, target):
    # The last size fills more than one group at two levels.
    check_vectors(target, function, (*SIZES, 1100))
    ir = compiled(target, function).ir("df")
    assert ('df.transient "prefix"' in ir) == (target != "cpu")
    # The last kernel is the loop itself.
    assert ("scf.for" in ir[ir.rindex("df.map") :]) == (target == "cpu")


def total_of_a_total(a: vector, b: vector, k: vector):
    outer, inner = dace.int64(0), dace.int64(0)
    for i in range(N):
        outer += inner
        inner += b[i]
        a[i] = outer
        k[i] = inner


def totals_that_feed_each_other(a: vector, b: vector, k: vector):
    first, second = dace.int64(1), dace.int64(2)
    for i in range(N):
        first += second
        second -= first
        a[i] = first + b[i]
        k[i] = second


def total_of_its_last_value(a: vector, b: vector, k: vector):
    total = dace.int64(0)
    for i in range(N - 1):
        total ^= a[i]
        a[i + 1] = total


@pytest.mark.parametrize(
    "function", [total_of_a_total, totals_that_feed_each_other, total_of_its_last_value]
)
def test_the_term_of_a_total_may_be_another_total(function, target):
    check_vectors(target, function, SIZES)


def compaction_after_counting(a: vector, b: vector, k: vector):
    count = dace.int64(0)
    for i in range(N):
        if b[i] > 0:
            k[i] = 1
        else:
            count += 1
            a[count - 1] = b[i]


def last_of_each_run(a: vector, b: vector, k: vector):
    count = dace.int64(0)
    for i in range(N):
        a[count] = b[i]
        if b[i] > 50:
            count += 1


def counted_on_another_condition(a: vector, b: vector, k: vector):
    count = dace.int64(0)
    for i in range(N):
        if b[i] > 0:
            a[count] = b[i]
        if b[i] > 50:
            count += 1


def two_to_a_place(a: vector, b: vector, k: vector):
    count = dace.int64(0)
    for i in range(N):
        if b[i] > 0:
            a[count >> 1] = b[i]
            count += 1


@pytest.mark.parametrize(
    ("function", "may_collide"),
    [
        (compaction_in_place, False),
        (compaction_after_counting, False),
        (last_of_each_run, True),
        (counted_on_another_condition, True),
        (two_to_a_place, True),
    ],
)
def test_only_appends_that_may_collide_vote_on_the_last(function, may_collide, target):
    check_vectors(target, function, (*SIZES, 300))
    votes = "df.update maxs" in compiled(target, function).ir("df")
    assert votes == (may_collide and target != "cpu")


def compaction_of_a_matrix(a: matrix, b: matrix, length: dace.int64):
    flat, keep = np.reshape(a, (N * N,)), np.reshape(b, (N * N,))
    count = dace.int64(0)
    for i in range(length):
        if keep[i] > 0:
            flat[count] = flat[i]
            count += 1


def test_a_compaction_of_the_first_rows(target):
    for length in (0, 1, 9, 10, 50, 81):
        check(target, compaction_of_a_matrix, *Samples().whole(2, 9, 9, dtype=np.int64), length)


def test_a_scan_is_not_said_to_run_in_order():
    assert "runs in order" not in compiled("sim", running_total).explain()


def reads_behind(a: vector, b: vector, k: vector):
    for i in range(1, N):
        a[i] = b[i] - a[i - 1]


def alternating_total(a: vector, b: vector, k: vector):
    total = dace.int64(0)
    for i in range(N):
        total = b[i] - total
    a[0] = total


def total_that_decides(a: vector, b: vector, k: vector):
    total = dace.int64(0)
    for i in range(N):
        if total < 50:
            total += b[i]
        a[i] = total


def two_combiners(a: vector, b: vector, k: vector):
    for i in range(1, N):
        a[0] = max(a[0] + b[i], a[i])


def scatter_that_is_read(a: vector, b: vector, k: vector):
    for i in range(N):
        a[k[i]] = b[i] - a[i]


def two_scatters(a: vector, b: vector, k: vector):
    for i in range(N):
        a[k[i]] = b[i]
        a[k[N - 1 - i]] = -b[i]


def sometimes_private(a: vector, b: vector, k: vector):
    latest = dace.int64(0)
    for i in range(N):
        if b[i] > 0:
            latest = b[i]
        a[i] = latest


@pytest.mark.parametrize(
    "function",
    [
        reads_behind,
        alternating_total,
        total_that_decides,
        two_combiners,
        scatter_that_is_read,
        two_scatters,
        sometimes_private,
    ],
)
def test_stays_in_order(function, target):
    check_vectors(target, function)
    program = compiled(target, function)
    assert "scf.for" in program.ir("df")
    assert "runs in order" in program.explain()


def check_matrices(target, function, sizes=(1, 2, 37)):
    samples = Samples()
    for size in sizes:
        check(target, function, *(samples.whole(size, size, dtype=np.int64) for _ in range(2)))


def triangle(A: matrix, B: matrix):
    for i in range(N):
        for j in range(i + 1, N):
            A[i, j] = A[j, i] + B[i, j]


def test_a_triangle_is_one_flat_map(target):
    check_matrices(target, triangle)
    ir = compiled(target, triangle).ir("df")
    assert "scf.for" not in ir
    assert ir.count("df.map") == ir.count("df.map (%i, %j)") == 1


def down_the_columns(A: matrix, B: matrix):
    for i in range(1, N):
        A[i, :] = B[i, :] - A[i - 1, :]


def down_the_diagonals(A: matrix, B: matrix):
    for i in range(1, N):
        A[i, 1:] = B[i, 1:] - A[i - 1, :-1]


def test_a_loop_moves_inside_the_threads(target):
    check_matrices(target, down_the_columns)
    program = compiled(target, down_the_columns)
    assert len(program.kernels) == 1
    assert host_loops(program) == 0
    # The element above stays in a register.
    assert "iter_args" in program.ir("df")


def test_a_loop_stays_around_points_that_need_their_neighbours(target):
    check_matrices(target, down_the_diagonals)
    assert host_loops(compiled(target, down_the_diagonals)) == 1


def total_from_a_private_row(A: matrix, B: matrix):
    row = np.empty((N,), np.int64)
    total = dace.int64(0)
    for i in range(N):
        term = dace.int64(0)
        for j in range(N):
            term = A[i, j] - term
            row[j] = term
        total += row[N - 1 - i]
        B[i, 0] = total


def test_a_running_total_whose_terms_pass_through_a_temporary(target):
    check_matrices(target, total_from_a_private_row)


def nested_count(a: vector, b: vector, k: vector):
    hits = 0
    for i in range(N):
        for j in range(10):
            if a[i] * j < b[i]:
                hits += 1
    k[0] = hits


def extremes(a: vector, b: vector, k: vector):
    low, high = a[0], b[0]
    for i in range(N):
        if a[i] < low:
            low = a[i]
        if high <= b[i]:
            high = b[i]
    k[0] = low * 1000 + high


@pytest.mark.parametrize("function", [nested_count, extremes])
def test_conditional_reductions_are_maps(function, target):
    check_vectors(target, function)
    assert "scf.for" not in compiled(target, function).ir("df")


def greatest(x: dace.float64[N]):
    best = x[0]
    for i in range(N):
        if x[i] > best:
            best = x[i]
    return best


@pytest.mark.parametrize("values", [[1, np.nan, 3, 2], [np.nan, 1], [-np.inf, np.nan]])
def test_a_comparison_passes_over_nan_unless_it_starts_from_one(values, target):
    check(target, greatest, np.array(values, np.float64))


def sum_through_the_array(a: vector, b: vector, k: vector):
    for i in range(1, N):
        a[i] = a[i - 1] + b[i]


def test_a_running_total_in_an_array_is_a_scan_on_a_gpu(target):
    check_vectors(target, sum_through_the_array)
    ir = compiled(target, sum_through_the_array).ir("df")
    assert ('df.transient "prefix"' in ir) == (target != "cpu")


def convolve(x: dace.float64[N], y: dace.float64[20]):
    for i in range(N):
        for j in range(N):
            y[i + j] += x[i] * x[j]


def test_a_sum_that_would_need_atomics_keeps_its_order(target):
    check(target, convolve, np.arange(9.0), np.ones(20))
    assert "tile.atomic" not in compiled(target, convolve).ir("tile")


def there_and_back(a: matrix, b: matrix):
    scratch = np.empty(N, np.int64)
    for i in range(N):
        scratch[0] = a[i, 0]
        for j in range(1, N):
            scratch[j] = a[i, j] - scratch[j - 1]
        for j in range(N):
            b[i, j] = scratch[N - 1 - j]


def test_the_scratch_array_of_a_recurrence_is_private(target):
    for size in (1, 2, 37):
        check(target, there_and_back, *Samples().whole(2, size, size, dtype=np.int64))
    # One loop is left, over the parts that fit the budget for private arrays.
    program = compiled(target, there_and_back)
    assert host_loops(program) == program.ir("df").count("df.parts") == 1
