"""Fusion removes kernels and transients, and changes no result."""

import dace
import numpy as np
import pytest
from harness import check, compiled
from samples import Samples

M, N = dace.symbol("M"), dace.symbol("N")
matrix = dace.float32[M, N]
SHAPES = [(1, 1), (3, 3), (33, 68), (260, 5), (3, 4099)]


def chain(a: matrix, b: matrix, c: matrix):
    c[:] = np.abs(2 * a - b) * b + np.minimum(a, b) - 1


def siblings(a: matrix, b: matrix, c: matrix):
    b[:] = a + 1
    c[:] = a * 2


def shared_producer(a: matrix, b: matrix, c: matrix):
    square = a * a
    b[:] = square + 1
    c[:] = square - a


def through_an_argument(a: matrix, b: matrix, c: matrix):
    b[:] = a + 1
    c[:] = b * a


def into_a_stencil(a: matrix, b: matrix, c: matrix):
    total = a + b
    c[1:, 1:] = total[:-1, 1:] - total[1:, :-1]


def into_a_transpose(a: matrix, b: matrix, c: matrix):
    return (a + b).T * c.T


def inside_its_producer(a: matrix, b: matrix, c: matrix):
    b[:] = a + 1
    c[1:-1, 2:] = b[1:-1, 2:] * a[1:-1, :-2]


def overlapping_domains(a: matrix, b: matrix, c: matrix):
    b[1:, :-1] = a[1:, :-1] + 1
    c[:-1, 1:] = b[:-1, 1:] - a[:-1, 1:]


def shifted_domains(a: matrix, b: matrix, c: matrix):
    b[1:] = a[1:] + 1
    c[1:] = b[:-1] * 2


def repeated_doubling(a: matrix, b: matrix, c: matrix):
    # Copying each producer into each of its uses would take 2**14 copies of the first.
    t = a + b
    for _ in dace.unroll(range(14)):
        t[:] = t + t
    c[:] = t


def check_shapes(target, function, shapes=SHAPES, **options):
    samples = Samples()
    for shape in shapes:
        check(target, function, *(samples.whole(*shape) for _ in range(3)), **options)


def assert_one_kernel(program):
    assert len(program.kernels) == 1, program.explain()
    assert "df.transient" not in program.ir("df")


@pytest.mark.parametrize(
    "function",
    [
        chain,
        siblings,
        shared_producer,
        through_an_argument,
        into_a_stencil,
        into_a_transpose,
        inside_its_producer,
        overlapping_domains,
        shifted_domains,
    ],
)
def test_becomes_one_kernel(function, target):
    check_shapes(target, function)
    assert_one_kernel(compiled(target, function))


def test_shared_values_are_computed_once(target):
    def reference(a, b, c):
        c[:] = (a + b) * 2**14

    check_shapes(target, repeated_doubling, reference=reference)
    program = compiled(target, repeated_doubling)
    assert_one_kernel(program)
    assert program.ir("df").count("arith.addf") < 500


def softmax(x: matrix):
    exponentials = np.exp(x - np.max(x, axis=1)[:, None])
    return exponentials / np.sum(exponentials, axis=1)[:, None]


def test_softmax_is_one_kernel(target):
    samples = Samples()
    for shape in [*SHAPES, (5, 448), (2, 20_000)]:
        check(target, softmax, samples.real(*shape), rtol=1e-5)
    lone_survivor = np.full((1, 8192), -np.inf, np.float32)
    lone_survivor[0, -1] = 0
    check(target, softmax, lone_survivor)
    assert_one_kernel(compiled(target, softmax))


def into_a_reduction(a: matrix, b: matrix, c: matrix):
    return np.sum(np.abs(a - b) + c, axis=1)


def test_a_reduction_computes_its_operand(target):
    check_shapes(target, into_a_reduction)
    first, *others = compiled(target, into_a_reduction).kernels
    assert {"a", "b", "c"} <= set(first.reads)
    # A second kernel may combine the partial sums of long rows.
    assert len(others) <= 1


def input_overwritten_before_the_use(a: matrix, b: matrix, c: matrix):
    old = a * 2
    a[:] = b
    c[1:] = old[:-1] + a[1:]


def consumer_overwrites_a_neighbour(a: matrix, b: matrix, c: matrix):
    total = a + b
    a[:, 1:] = total[:, :-1] + c[:, 1:]


def shifted_read_of_an_argument(a: matrix, b: matrix, c: matrix):
    b[1:] = a[1:] + 1
    c[1:] = b[:-1] * b[1:]


def partly_overwritten(a: matrix, b: matrix, c: matrix):
    total = a + b
    total[1:-1, 1:-1] = 0
    c[:] = total


def carried_between_iterations(a: matrix, b: matrix, c: matrix):
    previous = a + 0
    for _ in range(3):
        c[1:] += previous[:-1]
        previous[:] = c - b


@pytest.mark.parametrize(
    "function",
    [
        input_overwritten_before_the_use,
        consumer_overwrites_a_neighbour,
        shifted_read_of_an_argument,
        partly_overwritten,
        carried_between_iterations,
    ],
)
def test_dependences_survive(function, target):
    check_shapes(target, function)
