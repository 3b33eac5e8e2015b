"""Row programs as users spell them: each is one kernel, which keeps no matrix in memory."""

import re

import dace
import numpy as np
import pytest
from harness import check, compiled

import tileflow

B, M, N = dace.symbol("B"), dace.symbol("M"), dace.symbol("N")
Matrix, Row, Labels = dace.float32[M, N], dace.float32[N], dace.int64[M]


def softmax(x: Matrix):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def softmax_in_place(x: Matrix):
    x -= np.max(x, axis=1)[:, None]
    x[:] = np.exp(x)
    x /= np.sum(x, axis=1)[:, None]


def masked_softmax(x: dace.float32[B, B, M, N], mask: dace.bool[M, N]):
    z = np.where(mask, x / N, -1e9)
    e = np.exp(z - np.max(z, axis=3, keepdims=True))
    return e / np.sum(e, axis=3, keepdims=True)


def layer_norm(x: dace.float32[B, M, N], w: Row, b: Row):
    eps = 1e-5
    mean, variance = np.mean(x, axis=-1, keepdims=True), np.var(x, axis=-1, keepdims=True)
    return (x - mean) / np.sqrt(variance + eps) * w + b


def layer_norm_by_rows(x: dace.float64[M, N], out: dace.float64[M, N]):
    for i in range(M):
        centred = x[i] - np.mean(x[i])
        out[i] = centred / np.sqrt(np.sum(centred**2) / N + 1e-5)


def add_rms_norm(x: dace.float16[M, N], residual: dace.float16[M, N], w: dace.float16[N]):
    h = x + residual
    wide = h.astype(np.float32)
    return (wide / np.sqrt(np.mean(wide**2, axis=1) + 1e-6)[:, None]).astype(np.float16) * w, h


def normalize(x: dace.float16[M, N]):
    return x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-4)


def cross_entropy(x: Matrix, labels: Labels):
    z = x - np.max(x, axis=1, keepdims=True)
    log_p = z - np.log(np.sum(np.exp(z), axis=1, keepdims=True))
    return -log_p[np.arange(M), labels]


def layer_norm_backward(x: Matrix, w: Row, dy: Matrix):
    centred = x - np.mean(x, axis=1, keepdims=True)
    std = np.sqrt(np.mean(centred**2, axis=1, keepdims=True) + 1e-5)
    y, g = centred / std, dy * w
    dx = (g - g.mean(axis=1, keepdims=True) - y * (g * y).mean(axis=1, keepdims=True)) / std
    return dx, np.sum(dy * y, axis=0), np.sum(dy, axis=0)


def rms_norm_backward_by_rows(x: Matrix, w: Row, dy: Matrix, dx: Matrix, dw: Row):
    for i in range(M):
        rms = np.sqrt(np.mean(x[i] * x[i]) + 1e-6)
        y, g = x[i] / rms, dy[i] * w
        dx[i] = (g - y * np.mean(g * y)) / rms
        dw += dy[i] * y


# The maps inside each kernel.
SWEEPS = {
    softmax: [3],
    softmax_in_place: [3],
    masked_softmax: [3],
    layer_norm: [3],
    layer_norm_by_rows: [3],
    add_rms_norm: [2],
    normalize: [2],
    cross_entropy: [2],
    layer_norm_backward: [4, 1],
    rms_norm_backward_by_rows: [3, 1],
}


def random_arguments(function, columns):
    random, sizes = np.random.default_rng(0), {B: 2, M: 5, N: columns}
    for array in function.__annotations__.values():
        shape, dtype = [sizes[size] for size in array.shape], np.dtype(array.dtype.type)
        if dtype.kind == "f":
            yield random.standard_normal(shape).astype(dtype)
        else:
            low, high = (0, 2) if dtype.kind == "b" else (-columns, columns)
            yield random.integers(low, high, shape).astype(dtype)


@pytest.mark.parametrize("function", SWEEPS)
def test_results(target, function):
    for columns in (37, 256):
        arguments = list(random_arguments(function, columns))
        tolerance = max(4 * np.finfo(arguments[0].dtype).eps, 1e-5)
        check(target, function, *arguments, rtol=tolerance, atol=tolerance / 10)


@pytest.mark.parametrize("function", SWEEPS)
def test_form(function):
    text = compiled("sim", function).ir("df", locations=False)
    kernels = re.split(r"^    df\.map", text, flags=re.MULTILINE)[1:]
    assert [kernel.count("df.map") for kernel in kernels] == SWEEPS[function]
    assert not re.search(r"df\.transient.*\?x\?", text)
    if function is not layer_norm_by_rows:
        assert not any("f64" in kernel for kernel in kernels)
    if function is softmax_in_place:
        assert text.count("df.write") == 1


def test_label_out_of_range(target):
    x, labels = np.zeros((2, 5), np.float32), np.array([0, 5])
    with pytest.raises(tileflow.CheckError, match="out of range"):
        compiled(target, cross_entropy)(x, labels)
