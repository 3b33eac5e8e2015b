"""Files as a release wrote them. They are never written again: a new format adds a sample."""

import ctypes
import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tileflow

INPUTS = Path(__file__).parent / "Inputs"
EXAMPLE = Path(__file__).parents[3] / "examples" / "export"


@pytest.mark.parametrize("name", sorted(path.name for path in INPUTS.glob("*.mlir*")))
def test_a_program(name, target):
    if name.startswith("gpu") and target == "cpu":
        with pytest.raises(tileflow.CompileError, match="distributed for another target"):
            tileflow.compile(INPUTS / name, target)
        return
    a, b = np.random.default_rng(0).integers(-9, 9, (2, 13, 21)).astype("f4")
    c = np.zeros_like(a)
    tileflow.compile(INPUTS / name, target)(2.0, a, b, c)
    np.testing.assert_array_equal(c, 2 * a + b)


@pytest.mark.parametrize("name", sorted(path.name for path in (INPUTS / "tour").iterdir()))
def test_a_program_with_many_kinds_of_op(name, target):
    if name.startswith("tile") and target == "cpu":
        pytest.skip("it was scheduled for a GPU")
    a, at = np.random.default_rng(0).random((13, 5)), np.arange(13) % 5
    found = [a.copy(), at, np.zeros(5), np.zeros((5, 5)), np.zeros(13), np.zeros(13)]
    tileflow.compile(INPUTS / "tour" / name, target)(*found)
    solution = np.linalg.solve(np.linalg.cholesky(a.T @ a), np.bincount(at, a[:, 0]))
    for _ in range(3):
        solution[1:-1] = solution[2:] + solution[:-2]
    shifted = a - a.max(axis=1, keepdims=True)
    sums = (shifted**2).sum(axis=1)
    wanted = [shifted / sums[:, None], at, solution, a.T @ a, sums, sums.cumsum()]
    for ours, theirs in zip(found, wanted, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-10)


@pytest.mark.parametrize("name", sorted(path.name for path in INPUTS.glob("*.mlirbc")))
def test_bytecode_is_shown_as_text(name):
    Path("shown.mlir").write_text(tileflow.compile(INPUTS / name, "sim").ir("input"))
    a, c = np.ones((3, 5), "f4"), np.zeros((3, 5), "f4")
    tileflow.compile("shown.mlir", "sim")(2.0, a, a, c)
    assert (c == 3).all()


def test_bytecode_of_a_later_version():
    # The section of a dialect's version: its tag, its length and the number.
    first, second = b"\x07\x03\x03", b"\x07\x03\x05"
    stored = (INPUTS / "df_version_1.mlirbc").read_bytes()
    Path("later.mlirbc").write_bytes(stored.replace(first, second, 1))
    with pytest.raises(tileflow.CompileError, match=r"version 2 of the dialect 'df'.* upgrade"):
        tileflow.compile("later.mlirbc", "cpu")


def test_a_caller_of_abi_1_links_with_a_new_export():
    heat = runpy.run_path(str(EXAMPLE / "heat.py"), run_name="heat")["heat"]
    tileflow.export(heat, "heat", "new", target="cpu", layout="column")
    shutil.copy(INPUTS / "heat_abi_1.h.txt", "heat.h")
    subprocess.run(["cc", EXAMPLE / "main.c", "-I.", "new/libheat.a", "-lm"], check=True)
    assert subprocess.check_output("./a.out") == b"right\n"


def test_the_runtime_serves_objects_of_version_1():
    library = ctypes.CDLL(str(Path(tileflow.__file__).parent / "lib" / "libTileFlowRuntime.so"))
    assert library.tileflow_runtime_version() >= 1
