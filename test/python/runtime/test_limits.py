"""A program at a limit compiles, and one beyond it is refused."""

import gzip
from pathlib import Path

import numpy as np
import pytest

import tileflow
from tileflow.compiler import Source

CELL = "memref<1xf32>"
ALIASES = "!i = index !also-i=!i !i_wide = i64"


def nested(opening, depth):
    """Adds one to a cell, inside many regions."""
    return f"""
func.func @nest(%a: {CELL}, %n: index, %go: i1) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  {"\n".join(opening.replace("%i", f"%i{k}") for k in range(depth))}
  %old = df.read %a[0] : {CELL}
  %new = arith.addf %old, %one : f32
  df.write %new, %a[0] : {CELL}
  {"}" * depth}
  return
}}"""


def of_rank(rank):
    array, origin = f"memref<{'1x' * rank}f32>", ", ".join("0" * rank)
    return f"""
func.func @corner(%a: {array}) {{
  %one = arith.constant 1.0 : f32
  df.write %one, %a[{origin}] : {array}
  return
}}"""


def build(text):
    return tileflow.compile(Source(text.encode(), "deep.mlir"), "cpu")


@pytest.mark.parametrize(
    ("opening", "limit"), [("scf.for %i = %c0 to %n step %c1 {", 64), ("scf.if %go {", 200)]
)
def test_nesting(opening, limit):
    cell = np.zeros(1, np.float32)
    build(nested(opening, limit))(cell, 1, True)
    assert cell == 1
    with pytest.raises(tileflow.CompileError, match=rf"deep.mlir:\d+.*more than {limit} deep"):
        build(nested(opening, limit + 1))


def test_rank():
    corner = np.zeros((1,) * 64, np.float32)
    build(of_rank(64))(corner)
    assert corner == 1
    with pytest.raises(tileflow.CompileError, match="at most 64 dimensions, not 65"):
        build(of_rank(65))


@pytest.mark.parametrize(
    ("old", "new"),
    [("[0]", "[{}]"), ("[0]", "[-{}]"), ("1x", "{}x"), ("f32>", "f32, strided<[{}]>>")],
)
def test_numbers(old, new):
    build(of_rank(1).replace(old, new.format(2**48)))
    with pytest.raises(tileflow.CompileError, match=r"deep.mlir:\d+.*at most 2\^48"):
        build(of_rank(1).replace(old, new.format(2**48 + 1)))


def test_brackets_do_not_exhaust_the_stack():
    with pytest.raises(tileflow.CompileError, match="brackets are nested more than 512 deep"):
        build(nested("scf.if %go {", 100_000))


@pytest.mark.parametrize("term", ["1 + ", "-", "1 * ", "1 floordiv ", "1 mod ", "(1 + 1) - "])
def test_operators_do_not_exhaust_the_stack(term):
    with pytest.raises(tileflow.CompileError, match="operators are nested more than 512 deep"):
        build(of_rank(1).replace("[0]", f"[{term * 200_000}1]"))


def test_brackets_in_comments_and_strings_do_not_count():
    text = of_rank(1).replace("f32>)", f'f32> {{df.name = "\\"{"(" * 600}"}})')
    corner = np.zeros(1, np.float32)
    build(f"// {'{' * 600}\n{text}")(corner)
    assert corner == 1


def test_size():
    with pytest.raises(tileflow.CompileError, match="at most 256 MiB"):
        build(of_rank(1) + " " * (256 << 20))


def test_size_once_decompressed():
    Path("large.sdfgz").write_bytes(gzip.compress(b" " * (256 << 20) + b"{}", compresslevel=1))
    with pytest.raises(tileflow.CompileError, match="at most 256 MiB"):
        tileflow.compile("large.sdfgz", "cpu")


@pytest.mark.parametrize("axes", ["[1 0]", "[1,]", "[i, j]", "1", "[1, 0", "[1.0]", f"[{2**64}]"])
def test_malformed_axes_of_linalg(axes):
    text = """
func.func @turn(%a: memref<2x2xf32>, %b: memref<2x2xf32>) {
  linalg.transpose ins(%a : memref<2x2xf32>) outs(%b : memref<2x2xf32>) permutation = AXES
  return
}"""
    build(text.replace("AXES", "[ 1 , // columns\n 0]"))
    with pytest.raises(tileflow.CompileError, match=r"deep.mlir:3: expected a list of axes"):
        build(text.replace("AXES", axes))


@pytest.mark.parametrize("elements", ["index: 1", " // of\n index", "!i: 1", " !also-i: 1"])
def test_a_dense_array_needs_a_type_with_a_width(elements):
    with pytest.raises(tileflow.CompileError, match=r"deep.mlir:1: expected an array of a type"):
        build(f"{ALIASES} module attributes {{a.b = array<{elements}>}} {{}}")


def test_a_dense_array_may_name_its_type():
    cell = np.zeros(1, np.float32)
    build(f"{ALIASES} module attributes {{a.b = array<!i_wide: 1>}} {{{of_rank(1)}}}")(cell)
    assert cell == 1


def test_a_vector_in_lowered_code():
    text = """
gpu.module @kernels {
  gpu.func @wide(%x: f32) kernel {
    %all = vector.broadcast %x : f32 to vector<2147483648xf32>
    gpu.return
  }
}"""
    with pytest.raises(tileflow.CompileError, match=r"deep.mlir:4.*at most 1024 elements"):
        build(text + of_rank(1))
