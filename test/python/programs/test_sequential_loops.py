"""A loop around kernels is one resident kernel while they are small, and else the host's."""

import re

import dace
import numpy as np
import pytest
from harness import check, compiled, copies
from samples import Samples

import tileflow
from tileflow.launches import launch_counts

N = dace.symbol("N")
vector = dace.int64[N]


def whole(*shape):
    return Samples().whole(*shape, dtype=np.int64)


def launches():
    """How often the last call on sim launched each kernel."""
    return {name: traffic.launches for name, traffic in tileflow.sim_traffic().items()}


def assert_one_resident_launch():
    assert [count for name, count in launches().items() if name.endswith("_loop")] == [1]
    assert set(launches().values()) == {1}


def exchange(a: vector, b: vector, steps: dace.int64):
    for t in range(steps):
        b[1:] = a[:-1] - a[1:] + t
        a[:-1] = b[1:] + b[:-1]


def test_no_steps_change_nothing(target):
    for steps in (0, -1):
        check(target, exchange, *whole(2, 40), steps)


# One block, and several with a barrier across the grid.
@pytest.mark.parametrize("size", [40, 9000])
def test_small_kernels_are_resident(size, target):
    check(target, exchange, *whole(2, size), 12)
    if target == "sim":
        assert_one_resident_launch()


def test_the_host_launches_large_kernels(target):
    check(target, exchange, *whole(2, 300_000), 2)
    if target == "sim":
        assert list(launches().values()) == [2, 2]


def spread(a: vector, b: vector):
    while np.min(a) < 90:
        b[0] = a[0]
        b[1:] = np.maximum(a[1:], a[:-1])
        a[:] = b + 7


def test_a_loop_that_data_ends_is_resident(target):
    for size in (1, 40):
        check(target, spread, *whole(2, size))
    if target == "sim":
        assert_one_resident_launch()


def branches(a: vector, b: vector, steps: dace.int64):
    for t in range(steps):
        if a[t] > 0:
            a[:] = b - a
        else:
            b[1:] = a[:-1] + b[t]


def test_branches_on_data_are_resident(target):
    check(target, branches, *whole(2, 40), 12)
    if target == "sim":
        assert_one_resident_launch()


def test_an_index_out_of_range_is_still_an_error(target):
    for memory in copies(target, *whole(2, 10), 11):
        with pytest.raises(tileflow.CheckError, match="out of range"):
            memory.call(compiled(target, branches))


def scale_by_elements(a: vector, b: vector):
    first = a[0] * 2
    a[:] = a * first - np.sum(b)
    b[:] = b + a[N - 1] + first


def test_scalars_stay_on_the_device(target):
    for size in (1, 300):
        check(target, scale_by_elements, *whole(2, size))
    ir = compiled(target, scale_by_elements).ir("df")
    assert "df.read" in ir
    # The host's ops are those directly in the function.
    assert not re.search(r"^ {4}%\S+ = df\.read", ir, re.MULTILINE)


def scatter_by_segments(a: vector, b: vector, starts: vector, rows: vector):
    for j in range(N - 1):
        weight = a[j] % 5
        first = starts[j]
        last = starts[j + 1]
        for p in range(first, last):
            a[rows[p]] += b[p] * weight


def test_ranges_from_data_are_resident(target):
    a, b = whole(2, 30)
    starts, rows = np.sort(np.abs(a) % 31), np.abs(b) % 30
    check(target, scatter_by_segments, a, b, starts, rows)
    if target == "sim":
        assert_one_resident_launch()
    starts[-1] = 31
    for memory in copies(target, a, b, starts, rows):
        with pytest.raises(tileflow.CheckError, match="out of range"):
            memory.call(compiled(target, scatter_by_segments))


def products_in_order(a: dace.float64[N, N], factors: dace.float64[5, N, N]):
    for t in range(5):
        a[:] = a @ factors[t]


def test_small_matrix_products_are_resident(target):
    check(target, products_in_order, np.eye(4), whole(5, 4, 4) % 3.0)
    if target == "sim":
        assert_one_resident_launch()


def energies(a: vector, history: dace.int64[6]):
    for t in range(6):
        a[:] = a ^ t
        energy = dace.int64(5)
        for i in range(N - 2):
            for j in range(i + 1, N):
                energy += a[i] * a[j] * history[0]
        history[t] = energy % 7 + 1


def test_a_sum_over_pairs_is_spread_over_a_resident_kernel(target):
    for size in (1, 2, 3, 70):
        check(target, energies, whole(size), whole(6))
    if target == "sim":
        assert_one_resident_launch()
        assert 'df.transient "partial"' in compiled(target, energies).ir("tile")


def shift_repeatedly(a: vector, steps: dace.int64):
    for _ in range(steps):
        a[1:] = a[:-1] + 1


@pytest.mark.gpu
@pytest.mark.parametrize("size", [100, 1 << 20])
def test_a_loop_holds_no_more_memory_after_many_calls(size):
    cupy = pytest.importorskip("cupy")
    program, a = compiled("cuda", shift_repeatedly), cupy.zeros(size, np.int64)
    before, pools = launch_counts(), set()
    for _ in range(1000):
        program(a, 80)
        tileflow.synchronize()
        pools.add(tileflow.devices()[0].workspace_reserved_bytes)
    assert a[-1] == min(size - 1, 80_000)
    assert len(pools) == 1
    counts = launch_counts().since(before)
    assert counts.instantiated < 20
    assert (counts.replayed > 1000) == (size > 100)
