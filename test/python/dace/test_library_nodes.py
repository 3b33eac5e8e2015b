"""Library nodes that DaCe's Python front end does not make, or not with these properties."""

import dace
import numpy as np
import pytest
from dace.libraries import blas, lapack, linalg

import tileflow

sizes = pytest.mark.parametrize(("m", "k", "n"), [(3, 5, 4), (104, 101, 102)])


def whole(*shapes):
    random = np.random.default_rng(0)
    return [random.integers(-9, 10, shape).astype(np.float64) for shape in shapes]


def run(target, node, output, old, **inputs):
    """What `node` makes of `old`, the array at its connector `output`, if that has one."""
    sdfg = dace.SDFG("single_node")
    state = sdfg.add_state()
    arrays = {f"array{name}": array for name, array in (inputs | {output: old.copy()}).items()}
    for name, array in arrays.items():
        sdfg.add_array(name, array.shape, dace.float64)
    for name in inputs:
        node.add_in_connector(name, force=True)
        state.add_edge(state.add_read(f"array{name}"), None, node, name, whole_of(sdfg, name))
    node.add_out_connector(output, force=True)
    state.add_edge(node, output, state.add_write(f"array{output}"), None, whole_of(sdfg, output))
    tileflow.compile(sdfg, target=target)(**arrays)
    return arrays[f"array{output}"]


def whole_of(sdfg, connector):
    return sdfg.make_array_memlet(f"array{connector}")


def flipped(array, transposed):
    return array.swapaxes(-1, -2).copy() if transposed else array


@sizes
@pytest.mark.parametrize(("trans_a", "trans_b"), [(False, False), (True, False), (False, True)])
def test_gemm(trans_a, trans_b, m, k, n, target):
    a, b, c = whole((m, k), (k, n), (m, n))
    node = blas.Gemm("gemm", transA=trans_a, transB=trans_b, alpha=2, beta=-0.5)
    found = run(target, node, "_c", c, _a=flipped(a, trans_a), _b=flipped(b, trans_b), _c=c)
    np.testing.assert_array_equal(found, 2 * a @ b - 0.5 * c)


@sizes
def test_batched_matmul(m, k, n, target):
    a, b, c = whole((2, 1, m, k), (3, k, n), (2, 3, m, n))
    node = blas.BatchedMatMul("batched")
    node.transB, node.alpha, node.beta = True, 3, 1
    found = run(target, node, "_c", c, _a=a, _b=flipped(b, True))
    np.testing.assert_array_equal(found, 3 * a @ b + c)


@pytest.mark.parametrize("transposed", [False, True])
def test_gemv(transposed, target):
    a, x, y = whole((6, 9), (9,), (6,))
    node = blas.Gemv("gemv", transA=transposed, alpha=2, beta=3)
    found = run(target, node, "_y", y, _A=flipped(a, transposed), _x=x, _y=y)
    np.testing.assert_array_equal(found, 2 * a @ x + 3 * y)


@pytest.mark.parametrize("n", [None, 4])
def test_dot(n, target):
    x, y = whole((9,), (9,))
    assert run(target, blas.Dot("dot", n), "_result", np.ones(1), _x=x, _y=y) == x[:n] @ y[:n]


@sizes
@pytest.mark.parametrize("text", ["bmk,nkb->nbm", "mk,kn", "mk,k,kn->mn", "kk->", "bmk->kb"])
def test_einsum(text, m, k, n, target):
    size = {"b": 2, "m": m, "k": k, "n": n}
    operands = whole(*([size[x] for x in part] for part in text.partition("->")[0].split(",")))
    wanted = np.atleast_1d(np.einsum(text, *operands))
    node = blas.Einsum("einsum")
    node.einsum_str, node.alpha, node.beta = text, 2.0, 0.5
    inputs = {f"_{number}": operand for number, operand in enumerate(operands)}
    found = run(target, node, "_out", np.ones(wanted.shape), **inputs)
    np.testing.assert_array_equal(found, 2 * wanted + 0.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [("i?->i", "not a valid"), ("i,i->i", "1 operands"), ("ijk->i", "rank 2"), ("ij->k", "'k'")],
)
def test_a_wrong_einsum_is_refused(text, message):
    node = blas.Einsum("einsum")
    node.einsum_str = text
    with pytest.raises(tileflow.CompileError, match=message):
        run("cpu", node, "_out", np.ones(3), _in=np.ones((3, 3)))


def test_transposes(target):
    a, b, old = whole((3, 5), (2, 3, 4), (4, 2, 3))
    node = linalg.Transpose("transpose", dtype=dace.float64)
    np.testing.assert_array_equal(run(target, node, "_out", a.T * 0, _inp=a), a.T)
    node = linalg.TensorTranspose("permute", [2, 0, 1], alpha=2, beta=3)
    found = run(target, node, "_out_tensor", old, _inp_tensor=b)
    np.testing.assert_array_equal(found, 2 * b.transpose(2, 0, 1) + 3 * old)


def test_upper_cholesky_factor(target):
    upper = np.triu(*whole((6, 6)), 1) + 16 * np.eye(6)
    found = run(target, linalg.Cholesky("upper", lower=False), "_b", upper + 1, _a=upper.T @ upper)
    np.testing.assert_allclose(found, upper, atol=1e-12)


def test_another_node_takes_its_pure_expansion(target):
    x, y = whole((7,), (7,))
    found = run(target, blas.Axpy("axpy", a=3, n=7), "_res", np.ones(7), _x=x, _y=y)
    np.testing.assert_array_equal(found, 3 * x + y)


def test_a_node_with_no_pure_expansion_is_refused():
    with pytest.raises(tileflow.CompileError, match="Getri is not supported, as it has no pure"):
        run("cpu", lapack.Getri("getri"), "_xout", np.eye(3), _xin=np.eye(3))
