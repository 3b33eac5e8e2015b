"""On a GPU, time steps take turns between a field and its copy, with a kernel for each."""

import dace
import numpy as np
import pytest
from harness import check, compiled, copies
from samples import Samples

import tileflow

L, M, N = dace.symbol("L"), dace.symbol("M"), dace.symbol("N")
field = dace.int64[M, N]


def whole(*shape):
    return Samples().whole(*shape, dtype=np.int64)


def takes_turns(target, function):
    return "take turns" in compiled(target, function).explain()


def fixed_rim(u: field, v: field, steps: dace.int64):
    for t in range(steps):
        old = u.copy()
        u[1:-1, 1:-1] = old[2:, 1:-1] ^ old[:-2, 1:-1] + old[1:-1, 2:] - v[1:-1, :-2] * t


def mirrored(u: field, v: field, steps: dace.int64):
    for _ in range(steps):
        old = u.copy()
        u[1:-1, 1:-1] += old[2:, 1:-1] ^ old[1:-1, :-2]
        u[:, -1] = u[:, -2]
        u[0, :] = 3 - u[1, :]
        u[:, 0] = u[:, 1] + v[:, 0]
        u[-1, 1:] = 7


def periodic(u: field, v: field, steps: dace.int64):
    for _ in range(steps):
        old = u.copy()
        u[1:-1, 1:-1] = old[2:, 1:-1] ^ old[1:-1, :-2] + v[1:-1, 1:-1]
        u[1:-1, -1] = old[1:-1, 0] - old[2:, -2]
        u[0, :] = u[-2, :]
        u[-1, :] = u[1, :]
        u[0, 0] = u[-1, -1]


def coupled(u: field, v: field, steps: dace.int64):
    for _ in range(steps):
        u_old = u.copy()
        v_old = v.copy()
        u[1:, :] = u_old[:-1, :] + v_old[1:, :]
        v[:, 1:] = v_old[:, :-1] ^ u_old[:, :-1]
        u[0, :] = u[1, :]
        v[:, 0] = 0


def staggered(u: field, v: field, steps: dace.int64):
    for _ in range(steps):
        v_old = v.copy()
        u_old = u.copy()
        u[1:, :] = u_old[:-1, :] + v[:-1, :]
        u[0, :] = 1
        v[:-1, 1:] = v_old[:-1, :-1] ^ u[1:, 1:]


def extrapolated(u: field, v: field, steps: dace.int64):
    for _ in range(steps):
        old = u.copy()
        u[1:, :] = old[:-1, :] ^ v[1:, :]
        u[0, :] = 2 * u[1, :] - u[2, :]


def half_updated(u: field, v: field, steps: dace.int64):
    for _ in range(steps):
        u_old = u.copy()
        v_old = v.copy()
        u[1:, :] = u_old[:-1, :] + 1
        v[:, 1:] = v_old[:, :-1] ^ u[:, :-1]
        u[0, :] = 5


@pytest.mark.parametrize(
    ("function", "alternates"),
    [
        (fixed_rim, True),
        (mirrored, True),
        (periodic, True),
        (coupled, True),
        (staggered, True),
        (extrapolated, False),
        (half_updated, False),
    ],
)
def test_boundaries(function, alternates, target):
    for shape, steps in [((9, 37), 5), ((3, 3), 4), ((35, 4), 1), ((5, 5), 0), ((5, 5), -2)]:
        check(target, function, *whole(2, *shape), steps)
    check(target, function, whole(20, 14).T[::2], whole(7, 40)[::-1, ::2], 2)
    assert takes_turns(target, function) == (alternates and target != "cpu")


def test_a_field_that_is_all_boundary(target):
    check(target, mirrored, *whole(2, 2, 2), 4)
    check(target, fixed_rim, *whole(2, 1, 5), 4)


def test_a_step_is_one_kernel():
    compiled("sim", mirrored, (4, 32))(*whole(2, 20, 50), 6)
    assert [kernel.launches for kernel in tileflow.sim_traffic().values()] == [3, 3]


def in_place(u: dace.int64[L, M, N], source: dace.int64[N], steps: dace.int64):
    for t in range(1, steps):
        u[1:-1, :, :] = u[2:, :, :] ^ u[:-2, :, :] + source[t]


def test_a_copy_that_the_compiler_makes(target):
    check(target, in_place, whole(6, 5, 20), whole(20), 8)
    assert takes_turns(target, in_place) == (target != "cpu")


def reach_from_data(u: dace.int64[N], count: dace.int64[N], steps: dace.int64):
    for _ in range(steps):
        old = np.empty(N - 1, np.int64)
        old[:] = u[:-1]
        for i in dace.map[1:N]:
            s = dace.int64(0)
            for k in range(count[i]):
                s ^= old[k]
            u[i] = s


def test_an_index_out_of_range_is_still_an_error(target):
    for function, arguments in [
        (mirrored, (*whole(2, 1, 5), 4)),
        (in_place, (whole(6, 5, 20), whole(20), 23)),
        (reach_from_data, (whole(20), np.full(20, 20), 2)),
    ]:
        for copy in copies(target, *arguments):
            with pytest.raises(tileflow.Error, match="out of range"):
                copy.call(compiled(target, function))
