"""Complex numbers in arrays, reductions, loops, host code and arguments."""

import dace
import numpy as np
import pytest
from harness import check, compiled

import tileflow

M, N, K = dace.symbol("M"), dace.symbol("N"), dace.symbol("K")


def numbers(*shape, dtype=np.complex128):
    """Small whole parts, so that sums and products are exact in any order."""
    real, imag = np.random.default_rng(sum(shape)).integers(-4, 5, (2, *shape))
    return (real + 1j * imag).astype(dtype)


def scaled_add(alpha: dace.complex64, a: dace.complex64[M, N], b: dace.complex64[M, N]):
    b[:] = alpha * a + np.conj(b)


@pytest.mark.parametrize("widths", [None, (4, 8)])
def test_any_strides(widths, target):
    wide = numbers(40, 70, dtype=np.complex64)
    for a in (wide, wide[1:, 3:], wide[::-1, ::2], wide.T, wide[:0]):
        check(target, scaled_add, np.complex64(2 - 3j), a, a.copy() + 1, widths=widths)


def sums(a: dace.complex128[M, N]):
    return np.sum(a, axis=0), np.sum(a, axis=1), np.sum(a), np.mean(a)


@pytest.mark.parametrize("shape", [(8, 32), (2, 32768)])
def test_sums(shape, target):
    check(target, sums, numbers(*shape))


def products(a: dace.complex128[M, N], b: dace.complex128[N, M], x: dace.complex128[N]):
    return a @ b, a @ x, x @ b, np.multiply.reduce(x), b.T + a


def test_products(target):
    check(target, products, numbers(9, 6), numbers(6, 9), numbers(6) + 9)


def spectrum(z: dace.complex128[N]):
    return np.fft.fft(z)


def test_a_library_node_that_dace_expands(target):
    check(target, spectrum, numbers(7), rtol=1e-12)


def scatter(bins: dace.int32[M], z: dace.complex64[M], total: dace.complex64[N]):
    for i in dace.map[0:M]:
        total[bins[i]] += z[i]


def test_conflicting_writes(target):
    bins = np.arange(300, dtype=np.int32) % 7 - 2
    z, total = numbers(300, dtype=np.complex64), numbers(5, dtype=np.complex64)
    check(target, scatter, bins, z, total, reference=lambda i, z, t: np.add.at(t, i, z))
    with pytest.raises(tileflow.CheckError, match="'total'"):
        compiled(target, scatter)(bins + 1, z, total)


def permute(order: dace.int32[N], z: dace.complex128[N], out: dace.complex128[N]):
    out[order] = z[order] * 1j


def test_gather_and_scatter(target):
    check(target, permute, np.arange(50, dtype=np.int32) * 7 % 45, numbers(50), numbers(50))


def orbits(c: dace.complex128[N], steps: dace.int32[N]):
    for i in dace.map[0:N]:
        with dace.tasklet:
            start << c[i]  # noqa: F821
            last >> c[i]  # noqa: F821
            count >> steps[i]  # noqa: F821
            z, n = 0, 0
            while n < 5 and abs(z) < 30.5:
                z = z**2 + start if n != 2 else z - 1j  # noqa: F821
                n += 1
            last, count = z, n  # noqa: F841


def orbits_in_python(c, steps):
    for i, start in enumerate(c):
        z, n = 0, 0
        while n < 5 and abs(z) < 30.5:
            z, n = z * z + start if n != 2 else z - 1j, n + 1
        c[i], steps[i] = z, n


def test_a_loop_carries_a_complex_value(target):
    check(target, orbits, numbers(70), np.zeros(70, np.int32), reference=orbits_in_python)


def steered(shift: dace.complex128, z: dace.complex128[N]):
    turn = shift * 1j
    for i in range(3):
        if np.absolute(z[i]) > 3.5:
            z += turn
        turn = turn * shift


def test_the_host_reads_and_computes(target):
    check(target, steered, np.complex128(1 + 2j), numbers(9))


def regroup(x: dace.complex128[M**K], y: dace.complex128[M**K]):
    for i in range(K):
        blocks = np.reshape(x, (M**i, M, M ** (K - i - 1)))
        y += np.reshape(np.transpose(blocks, axes=(1, 0, 2)), (M**K,))


def test_sizes_that_are_powers(target):
    x, y = numbers(81), np.zeros(81, complex)
    compiled(target, regroup)(x, y, M=3)
    wanted = sum(x.reshape(3**i, 3, -1).transpose(1, 0, 2).ravel() for i in range(4))
    np.testing.assert_array_equal(y, wanted)
    with pytest.raises(tileflow.ArgumentError, match=r"must be complex128\[M \*\* K\]"):
        compiled(target, regroup)(x, y, M=3, K=10**9)


def scale(alpha: dace.complex128, z: dace.complex128[N]):
    return alpha * z


def test_scalar_arguments(target):
    program, z = compiled(target, scale), numbers(5)
    # The second call of each form takes the shortcut.
    for alpha in (2j, 1 - 1j, 3, 4, 0.5, np.complex64(2j), np.complex64(3), np.array(1 + 1j)):
        np.testing.assert_array_equal(program(alpha, z), alpha * z)
    with pytest.raises(tileflow.ArgumentError, match="'alpha' is a str, but must be a number"):
        program("1j", z)
    with pytest.raises(tileflow.ArgumentError, match="'z' has dtype complex64"):
        program(1j, z.astype(np.complex64))


def test_arrays_that_need_a_copy(target):
    z = numbers(6)
    unaligned = np.frombuffer(bytearray(1 + z.nbytes), complex, offset=1)
    unaligned[:] = z
    for array in (unaligned, z.astype(">c16")):
        np.testing.assert_array_equal(compiled(target, scale)(2j, array), 2j * z)


class Foreign:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_other_libraries(target):
    torch = pytest.importorskip("torch")
    program, z = compiled(target, scale), numbers(6)
    np.testing.assert_array_equal(program(2j, Foreign(z[::2])), 2j * z[::2])
    tensor = torch.from_numpy(z).to("cuda" if target == "cuda" else "cpu")
    np.testing.assert_array_equal(program(2j, tensor).cpu().numpy(), 2j * z)
    with pytest.raises(tileflow.ArgumentError, match="conjugated lazily"):
        program(2j, tensor.conj())


def column_sums(a: dace.complex128[M, N]):
    return np.sum(a, axis=0)


def transpose(a: dace.complex128[M, N]):
    return a.T + 1


@pytest.mark.parametrize("function", [column_sums, transpose])
def test_lanes_run_along_rows(function):
    compiled("sim", function)(numbers(64, 128))
    for traffic in tileflow.sim_traffic().values():
        # Each part is half of a number, so at best lanes use half of each sector.
        for kind in (traffic.loads, traffic.stores):
            assert kind.sectors * 32 < 2.5 * kind.bytes


@pytest.mark.parametrize("stage", ["df", "tile"])
def test_a_stage_compiles_again(stage, target, tmp_path):
    path = tmp_path / "stage.mlir"
    path.write_text(compiled(target, scale).ir(stage))
    z = numbers(5)
    np.testing.assert_array_equal(tileflow.compile(path, target=target)(2j, z), 2j * z)
