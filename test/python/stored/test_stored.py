"""Files as a release wrote them. They are never written again: a new format adds a sample."""

import ctypes
import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tileflow
from tileflow import native, runtime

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


@pytest.mark.parametrize(("name", "number"), [("cpu", 1), ("sim", 2)])
def test_the_runtime_serves_objects_of_version_1(name, number):
    code = INPUTS / f"{name}_runtime_1.s"
    subprocess.run(["cc", "-shared", code, native.RUNTIME, "-o", "old.so"], check=True)
    runtime.load()
    library = ctypes.CDLL(Path("old.so").absolute())
    library.tileflow_last_error.restype = ctypes.c_char_p
    assert library.tileflow_runtime_version() >= 1
    a, b, at = np.arange(2.0, 4098).reshape(64, 64), np.ones((64, 64)), np.array(1)
    layout = [64, 64, 64, 1]
    slots = np.array([a.ctypes.data, *layout, b.ctypes.data, *layout, at.ctypes.data])
    wanted = b.copy()
    for _ in range(int(a[0, 0])):
        wanted[0, 0] = (a @ wanted)[at, 0]

    def call():
        return library.tileflow_run(library.tileflow_main, number, 0, None, slots.ctypes)

    assert call() == 0, library.tileflow_last_error()
    np.testing.assert_array_equal(b, wanted)
    at[()] = 64
    assert call() == 1
    assert b"calls.mlir:17" in library.tileflow_last_error()


def test_the_runtime_has_all_that_objects_of_version_1_may_call():
    library = ctypes.CDLL(native.RUNTIME)
    names = """
        allocate allocate_slot cholesky count_clusters end_iteration exchange_compare
        exchange_start exchange_wait fail fault_flag fetch gemm launch launch_clusters
        launch_resident release sim_access sim_barrier sim_block sim_blocks sim_cluster_gather
        sim_cluster_size sim_grid_barrier sim_shared sim_shuffle sim_thread solve symmetric_gemm
    """
    assert [name for name in names.split() if not hasattr(library, f"tileflow_{name}")] == []
