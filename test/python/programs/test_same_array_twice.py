"""One array as an input and an output gives NumPy's result or an error, however kernels fuse."""

import dace
import numpy as np
import pytest
from harness import check, compiled, copies
from samples import Samples

import tileflow

N = dace.symbol("N")
vector, matrix = dace.int64[N], dace.int64[N, N]


def whole(*shape):
    return Samples().whole(*shape, dtype=np.int64)


def overwritten(a: vector, b: vector):
    b[:] = a + 1
    b[:] = a * 2


def test_a_dead_store_still_counts(target):
    x = whole(5)
    for memory in copies(target, x, x):
        with pytest.raises(tileflow.ArgumentError, match="are the same array"):
            memory.call(compiled(target, overwritten))


def relative(a: vector, b: vector):
    first = a[0]
    b[:] = a - first


def test_an_element_is_read_before_it_is_overwritten(target):
    # The second call finds the geometry familiar.
    for x in whole(2, 3000):
        check(target, relative, x, x)


def both_products(a: matrix, x: vector, y: vector, z: vector, u: vector, v: vector):
    u[:] = a @ x + z
    v[:] = y @ a


def test_a_shared_sweep_keeps_the_order_of_the_source(target):
    x, y, z, u = whole(4, 40)
    check(target, both_products, whole(40, 40), x, y, z, u, z)
