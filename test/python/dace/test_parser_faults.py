"""Programs that DaCe's parser or its simplification gets wrong, and TileFlow gets right."""

import dace
import numpy as np
import pytest
from dace.frontend.python.newast import ProgramVisitor

import tileflow

M, N = dace.symbol("M"), dace.symbol("N")
Matrix, Integers = dace.float64[M, N], dace.int64[M, N]


def flips_a_prefix(A: Matrix, B: Integers):
    for i in range(1, A.shape[1]):
        A[0, i] = np.sum(np.flip(A[1, :i]) * A[0, :i])


def flips_in_place(A: Matrix, B: Integers):
    for i in range(1, A.shape[1]):
        A[0, :i] = np.flip(A[0, :i])


def flips_a_column(A: Matrix, B: Integers):
    A[:, 1] = np.flip(A[:, 0])


def flips_twice(A: Matrix, B: Integers):
    row = np.flip(A[0])
    A[1, 1:] += row[:-1] * np.flip(row)[1:]


def rotates_a_slice(A: Matrix, B: Integers):
    B[1:, :] = np.rot90(A[1:, :], 2) * 8


def updates_with_steps(A: Matrix, B: Integers):
    A[::2, 1::3] += B[::2, 1::3]
    A[1, ::2] *= A[0, ::2]
    A[::2, :] -= B[0]
    A[::3, ::2] += A[1, 1]


def updates_an_overlap_with_steps(A: Matrix, B: Integers):
    A[2::2, :] += A[:-2:2, :]


def updates_with_steps_in_a_loop(A: Matrix, B: Integers):
    for i in range(1, A.shape[0]):
        A[i, ::2] += A[i - 1, ::2]


def updates_with_steps_in_a_map(A: Matrix, B: Integers):
    for i in dace.map[0:5]:
        A[i, ::2] += B[i, ::2]


def broadcasts_with_steps(A: Matrix, B: Integers):
    A[::2, ::2] = B[0, ::2]
    A[1::2, 1::2] = B[1, 1::2]


def accumulates_with_steps(A: Matrix, B: Integers):
    for i in dace.map[0:5]:
        A[0, 1::2] += B[i, 1::2]


def steps_through_a_view(A: Matrix, B: Integers):
    inner = A[1:, 1:]
    inner[::2, 1::3] = B[1::2, 2::3] + 1
    B[1::2, 1::2] = inner[::2, ::2] * 8


def slices_a_view_with_steps(A: Matrix, B: Integers):
    even = A[:, ::2]
    even[1:, 1::2] = even[:-1, :-1:2] + 1


def branches_in_a_descending_loop(A: Matrix, B: Integers):
    for i in range(A.shape[1] - 1, 0, -1):
        if i != A.shape[1] - 2:
            A[0, i] = 0
        if i < 3:
            B[0, i] = -1


def converts_a_truth(A: Matrix, B: Integers):
    B[:, 0] = np.any(A > 3, axis=1)


def converts_a_sum(A: Matrix, B: Integers):
    B[0] = np.sum(A, axis=0)


def converts_a_product(A: Matrix, B: Integers):
    B[:, 0] = A @ A[0]


def converts_a_solution(A: Matrix, B: Integers):
    B[:2, 0] = np.linalg.solve(A[:2, :2] + np.identity(2), A[2, :2] * 9.7)


def converts_an_inverse(A: Matrix, B: Integers):
    B[:2, :2] = np.linalg.inv((A[:2, :2] + np.identity(2)) / 97)


CONVERSIONS = [
    converts_a_truth,
    converts_a_sum,
    converts_a_product,
    converts_a_solution,
    converts_an_inverse,
]
SLICES = [
    flips_a_prefix,
    flips_in_place,
    flips_a_column,
    flips_twice,
    rotates_a_slice,
    updates_with_steps,
    updates_an_overlap_with_steps,
    updates_with_steps_in_a_loop,
    updates_with_steps_in_a_map,
    broadcasts_with_steps,
    accumulates_with_steps,
    steps_through_a_view,
    slices_a_view_with_steps,
]
CONTROL_FLOW = [branches_in_a_descending_loop]


def check(function, source, target):
    found = (np.arange(35.0).reshape(5, 7) + 1) / 8, np.arange(35).reshape(5, 7)
    wanted = [array.copy() for array in found]
    function(*wanted)
    tileflow.compile(source, target=target)(*found)
    np.testing.assert_allclose(found, wanted, rtol=1e-12)


@pytest.mark.parametrize("function", [*SLICES, *CONVERSIONS, *CONTROL_FLOW])
def test_a_program_means_what_numpy_means(function, target):
    check(function, dace.program(function), target)


@pytest.mark.parametrize("function", [flips_a_prefix, *CONVERSIONS])
def test_an_sdfg_that_dace_parsed_alone(function, target):
    check(function, dace.program(function).to_sdfg(), target)


def test_an_sdfg_that_has_lost_its_flip_is_refused():
    @dace.program
    def flips_out(A: Matrix, column: dace.float64[M]):
        column[:] = np.flip(A[:, 0])

    with pytest.raises(tileflow.CompileError, match=r"compile the @dace\.program"):
        tileflow.compile(flips_out.to_sdfg(), target="cpu")


def test_dace_is_left_as_it_was():
    before = dace.SDFG.add_temp_transient_like, ProgramVisitor._add_aug_assignment
    tileflow.compile(dace.program(flips_a_column), target="cpu")
    assert (dace.SDFG.add_temp_transient_like, ProgramVisitor._add_aug_assignment) == before


@pytest.mark.parametrize(
    ("dtype", "a", "b"),
    [
        ("uint8", [250, 7], [100, 255]),
        ("int32", [2_000_000_000, -7], [1_000_000_007, 3]),
        ("float64", [1e-20, 0.1, -0.5], [1, 360, 360]),
    ],
)
def test_a_remainder_neither_rounds_nor_overflows(dtype, a, b, target):
    vector = getattr(dace, dtype)[N]

    @dace.program
    def remainder(A: vector, B: vector):
        return A % B

    a, b = np.array(a, dtype), np.array(b, dtype)
    np.testing.assert_array_equal(tileflow.compile(remainder, target)(a, b), a % b)


def test_a_periodic_index(target):
    @dace.program
    def rolled(A: dace.float64[N], B: dace.float64[N]):
        for i in dace.map[0:N]:
            B[i] = A[(i - 7) % N]

    a, b = np.arange(5.0), np.zeros(5)
    tileflow.compile(rolled, target)(a, b)
    np.testing.assert_array_equal(b, np.roll(a, 7))


def test_quotients_of_sizes(target):
    @dace.program
    def scaled(B: Integers):
        spacing = 1.0 / (N - 1)
        whole = N // (M - 1) + N % (M - 1)
        return B * (M / N), B * ((N - 1) / 2), B * spacing, B * whole, np.full((2,), M / N)

    b = np.ones((3, 4), np.int64)
    found = tileflow.compile(scaled, target)(b)
    assert [x.flat[0] for x in found] == [0.75, 1.5, 1 / 3, 2, 0.75]
    assert [x.dtype.kind for x in found] == list("fffif")


def test_powers_of_integers_are_integers(target):
    @dace.program
    def powers(A: dace.int64[N], B: dace.int64[N], C: dace.int64[N]):
        for i in dace.map[0:N]:
            C[i] = A[i] + 2**60 + i * 3**30 + N**2
        return A**2, A**B, 3**B, np.power(A, 2), A * 2**-1

    a, b, c = np.array([2**31 + 1, -3]), np.array([2, 39]), np.zeros(2, np.int64)
    found = tileflow.compile(powers, target)(a, b, c)
    np.testing.assert_array_equal(c, a + 2**60 + np.arange(2) * 3**30 + 4)
    for x, wanted in zip(found, (a**2, a**b, 3**b, a**2, a / 2), strict=True):
        np.testing.assert_array_equal(x, wanted, strict=True)


@pytest.mark.parametrize("unsigned", ["bool_", "uint8", "uint32"])
def test_a_product_with_an_unsigned_array_keeps_its_sign(unsigned, target):
    vector = getattr(dace, unsigned)[N]

    @dace.program
    def mixed(A: vector, B: dace.int8[N]):
        return A * B, B * A, A // B, np.multiply(A, B)

    a, b = np.array([0, 200, 255]).astype(unsigned), np.array([5, -7, 1], np.int8)
    found = tileflow.compile(mixed, target)(a, b)
    for x, wanted in zip(found, (a * b, a * b, a // b, a * b), strict=True):
        np.testing.assert_array_equal(x, wanted, strict=True)


def test_a_factor_of_an_index_keeps_its_digits(target):
    @dace.program
    def angles(A: dace.float64[N], B: dace.float64[N]):
        for i in dace.map[0:N]:
            A[i] = i * (1 / 3)
            B[i] = 2 * np.pi * i

    a, b = np.zeros(9), np.zeros(9)
    tileflow.compile(angles, target)(a, b)
    np.testing.assert_array_equal(a, np.arange(9) * (1 / 3))
    np.testing.assert_array_equal(b, 2 * np.pi * np.arange(9))
