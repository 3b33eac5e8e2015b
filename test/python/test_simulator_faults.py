"""The simulator catches faults planted in a program's text, and passes the text left intact."""

import re

import numpy as np
import pytest

import tileflow

# B = A.T, which goes through shared memory.
TRANSPOSE = """
!matrix = memref<?x?xf32, strided<[?, ?]>>
func.func @transpose(%A: !matrix {df.name = "A"}, %B: !matrix {df.name = "B"},
                     %m: index {df.name = "M", df.symbol}, %n: index {df.name = "N", df.symbol}) {
  df.shape %A[%m, %n] : !matrix
  df.shape %B[%n, %m] : !matrix
  df.map (%i, %j) in (%n, %m) {
    %a = df.read %A[%j, %i] : !matrix
    df.write %a, %B[%i, %j] : !matrix
  }
  return
}
"""


@pytest.fixture
def compile_text(tmp_path):
    def compile_text(text, target="sim"):
        path = tmp_path / "program.mlir"
        path.write_text(text)
        return tileflow.compile(path, target=target, widths=(32, 32))

    return compile_text


def check(program):
    """Run on sizes that leave partial tiles along both dimensions."""
    a = np.arange(45 * 70, dtype=np.float32).reshape(45, 70)
    b = np.full((70, 45), np.nan, np.float32)
    program(a, b)
    np.testing.assert_array_equal(b, a.T)


def edit(text, pattern, replacement):
    edited, count = re.subn(pattern, replacement, text)
    assert count, f"the program has no {pattern!r}"
    return edited


@pytest.mark.parametrize("stage", ["tile", "gpu"])
def test_intact_text_passes(compile_text, stage):
    check(compile_text(compile_text(TRANSPOSE).ir(stage)))


def test_df_text_compiles_to_the_same_result(compile_text, target):
    program = compile_text(TRANSPOSE, target)
    check(program)
    check(compile_text(program.ir("df"), target))


def test_removed_barrier(compile_text):
    text = edit(compile_text(TRANSPOSE).ir("gpu"), r"gpu\.barrier.*", "")
    with pytest.raises(tileflow.ExecutionError, match=r"(races in|load of) shared memory"):
        check(compile_text(text))


@pytest.mark.parametrize(("access", "array"), [("load", "A"), ("store", "B")])
def test_removed_mask(compile_text, access, array):
    text = edit(compile_text(TRANSPOSE).ir("tile"), rf"(tile\.{access} .*) mask %\w+", r"\1")
    with pytest.raises(tileflow.ExecutionError, match=rf"'{array}'.* {access} .*out of bounds"):
        check(compile_text(text))
