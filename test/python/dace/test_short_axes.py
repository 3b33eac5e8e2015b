"""A slice of one element keeps its axis. The matrices are square, so a wrong axis fits too."""

import dace
import numpy as np
import pytest
from like_python import cases

import tileflow

N = 5
Square, Cube = dace.float64[N, N], dace.float64[N, N, N]


def subtracts_a_column(A: Square, C: Cube):
    return A - 2 * A[:, 0:1]


def returns_a_column(A: Square, C: Cube):
    return A[:, -1:] + 0


def multiplies_a_column_by_a_row(A: Square, C: Cube):
    return A[:, :1] @ A[2:3]


def sums_along_the_short_axis(A: Square, C: Cube):
    return np.sum(C[:, 1:2], axis=1) + np.sum(A[1:2], axis=0)


def mixes_with_new_axes(A: Square, C: Cube):
    return C - C[:, 0:1, None, 1] + C[None, 0, ..., 1:2]


def names_a_column(A: Square, C: Cube):
    column = A[:, 1:2]
    column[2, 0] = 50
    C[0] = np.where(column > 9, A, -A)


def relaxes_paths(A: Square, C: Cube):
    for k in range(N):
        A[:] = np.minimum(A, A[:, k : k + 1] + A[k : k + 1, :])


def fills_from_a_column(A: Square, C: Cube):
    C[0] = A[:, 0:1]
    C[1:, :, 0:1] = A[:, 1:2]
    C[:, 1:2] -= C[:, 2:3, 3:4]


def broadcasts_in_a_map(A: Square, C: Cube):
    for i in dace.map[0:N]:
        C[i] = A - A[:, i : i + 1]


def updates_in_a_map(A: Square, C: Cube):
    for i in dace.map[0:N]:
        C[:, :, i : i + 1] += A[:, i : i + 1]


def reshapes_a_column(A: Square, C: Cube):
    return np.reshape(A[:, 1:2], (N,)) + np.reshape(A[:, 2, None], (1, N))


def reshapes_to_the_strides_of_the_base(A: Square, C: Cube):
    return np.reshape(A[:, 1:3], (2, N)) + 0


def gathers_beside_a_short_slice(A: Square, C: Cube):
    rows = np.flip(np.arange(N))
    return A[rows, 0:1] * A[:, 1:2] + C[1:2, rows, 2:3] + C[1:2, :, rows]


def slices_by_an_object(A: Square, C: Cube):
    return A[:, slice(0, 1)] * A[:, 1:2]


def samples():
    return [np.arange(float(N**rank)).reshape((N,) * rank) * 37 % 23 for rank in (2, 3)]


@pytest.mark.parametrize("function", cases(globals()))
def test_agrees_with_numpy(function, target):
    found, wanted = samples(), samples()
    returned = tileflow.compile(dace.program(function), target)(*found)
    result = function(*wanted)
    for ours, theirs in zip([*found, returned], [*wanted, result], strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_a_column_may_be_stored_in_a_vector(target):
    @dace.program
    def stores(a: Square, x: dace.float64[N]):
        x[:] = a[:, 1:2]
        x += a[:, 2:3]

    a, x = samples()[0], np.zeros(N)
    tileflow.compile(stores, target)(a, x)
    np.testing.assert_array_equal(x, a[:, 1] + a[:, 2])


def test_a_program_that_needs_the_axis_dropped_gets_that_and_a_warning(target, capsys):
    @dace.program
    def pulls(a: Square, x: dace.float64[N]):
        column = a[:, 0:1]
        x[:] = np.add.outer(-column, column) @ x
        last = a[:, 4:5]
        a[:, :4] -= last

    a, x = samples()[0], np.ones(N)
    wanted = np.add.outer(-a[:, 0], a[:, 0]) @ x, a[:, :4] - a[:, 4:5]
    with pytest.warns(UserWarning, match=r"`a\[:, 0:1\]` and its like lose their axes"):
        tileflow.compile(pulls, target)(a, x)
    np.testing.assert_array_equal(x, wanted[0])
    np.testing.assert_array_equal(a[:, :4], wanted[1])
    assert not capsys.readouterr().out


def test_an_fft_of_one_row(target):
    @dace.program
    def transforms(a: dace.complex128[4, 4]):
        a[0:1] = np.fft.fft(a[1:2])

    a = np.arange(16.0).reshape(4, 4) * (1 + 2j)
    tileflow.compile(transforms, target)(a)
    np.testing.assert_allclose(a[0], np.fft.fft(a[1]), atol=1e-12)
