"""A softmax and a LayerNorm as a user of DaCe writes them."""

import dace
import numpy as np

M, N = dace.symbol("M"), dace.symbol("N")


def softmax(T):
    @dace.program
    def softmax(x: T[M, N], out: T[M, N]):
        wide = x.astype(np.float32)
        e = np.exp(wide - np.max(wide, axis=1)[:, None])
        out[:] = e / np.sum(e, axis=1)[:, None]

    return softmax


def layer_norm(T):
    @dace.program
    def layer_norm(x: T[M, N], weight: T[N], bias: T[N], out: T[M, N]):
        wide = x.astype(np.float32)
        centred = wide - np.mean(wide, axis=1)[:, None]
        variance = np.mean(centred * centred, axis=1)
        out[:] = centred / np.sqrt(variance + 1e-5)[:, None] * weight + bias

    return layer_norm
