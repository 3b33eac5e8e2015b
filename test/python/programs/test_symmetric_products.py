"""A matrix times its own transpose, of which the library computes one triangle."""

import dace
import numpy as np
import pytest
from harness import check, compiled
from samples import LAYOUTS, Samples

K, M, N = (dace.symbol(name, dace.int64) for name in "KMN")
f64 = dace.float64


def whole(*shape, dtype=np.float64):
    return Samples().whole(*shape, dtype=dtype)


def large(target):
    """A side and a depth that are just enough."""
    return (131, 257) if target == "cpu" else (2051, 513)


def assert_halved(target, function):
    assert "df.symmetric" in compiled(target, function).ir("tile")


def of_columns(a: f64[K, N], c: f64[N, N]):
    c[:] = -3 * (a.T @ a)


def of_rows(a: f64[N, K], c: f64[N, N]):
    c[:] = a @ a.T


@pytest.mark.parametrize("layout", ["packed", "column-major", "offset base"])
def test_layouts(layout, target):
    n, k = large(target)
    a, c, arrange = whole(k, n), whole(n, n), LAYOUTS[layout]
    check(target, of_columns, a, arrange(c))
    check(target, of_rows, arrange(a.T), c)
    assert_halved(target, of_columns)
    assert_halved(target, of_rows)


@pytest.mark.parametrize("name", ["float32", "complex64", "complex128"])
def test_element_types(name, target):
    element = getattr(dace, name)

    def gram(a: element[K, N]):
        return a.T @ a

    n, k = large(target)
    a = whole(k, n, dtype=name)
    check(target, gram, a + 1j * a[::-1] if a.dtype.kind == "c" else a)
    assert_halved(target, gram)


def centred(a: f64[K, N], mean: f64[N]):
    m = a - mean
    return m.T @ m


def centred_apart(a: f64[K, N], mean: f64[2, N]):
    return (a - mean[0]).T @ (a - mean[1])


def negated(a: f64[K, N], mean: f64[N]):
    return (a - mean).T @ (mean - a)


def test_an_expression_is_written_out_once(target):
    n, k = large(target)
    check(target, centred, whole(k, n), whole(n))
    assert_halved(target, centred)
    check(target, centred_apart, whole(k, n), whole(2, n))
    check(target, negated, whole(k, n), whole(n))


def window(a: f64[K, dace.symbol("L", dace.int64)], c: f64[M, N]):
    c[:] = a[:, :M].T @ a[:, :N]


@pytest.mark.parametrize("order", ["CC", "CF", "FC", "FF"])
def test_more_rows_or_more_columns(order, target):
    n, k = large(target)
    a = whole(k, n + 40).copy(order[0])
    for shape in ((n, n + 37), (n + 1, n)):
        check(target, window, a, whole(*shape).copy(order[1]))
    assert_halved(target, window)


def shifted(a: f64[K, N + 1], c: f64[N, N]):
    c[:] = a[:, :N].T @ a[:, 1:]


def squared(a: f64[N, N], c: f64[N, N]):
    c[:] = a @ a


def added(a: f64[K, N], c: f64[N, N]):
    c += a.T @ a


def test_other_products_of_one_array_are_whole(target):
    n, k = large(target)
    check(target, shifted, whole(k, n + 1), whole(n, n))
    check(target, added, whole(k, n), whole(n, n))
    n = max(n, k)
    check(target, squared, whole(n, n), whole(n, n))
