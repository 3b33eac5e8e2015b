"""The custom call as text, for XLA's other clients."""

import re
import sys
from pathlib import Path

import dace_programs as programs
import numpy as np
import pytest
from embedding_inputs import INPUTS, assert_close, random, run

import tileflow
from tileflow import stablehlo
from tileflow.__main__ import main

CLIENT = Path(__file__).with_name("xla_client.py")


def run_through_jaxlib(target, text, array):
    Path("module.mlir").write_text(text)
    np.save("in.npy", array)
    platform = "cuda" if target == "cuda" else "cpu"
    run(sys.executable, CLIENT, platform, "module.mlir", "in.npy", "out.npy")
    return np.load("out.npy")


def test_a_column_major_call_runs_with_a_handler_that_c_registered(target):
    programs.smooth.to_sdfg().save("smooth.sdfg")
    command = ["stablehlo", "smooth.sdfg", "M=21", "N=34", "--target", target]
    text = run(sys.executable, "-m", "tileflow", *command)
    assert "operand_layouts = [dense<[0, 1]> : tensor<2xindex>]" in text
    a = random(21, 34)
    assert_close(run_through_jaxlib(target, text, a), programs.smoothed(a))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("header = array<i64: 1", "header = array<i64: 99", "newer TileFlow"),
        ("21x34", "22x34", "written for other shapes"),
    ],
)
def test_a_call_that_does_not_fit_is_an_error(old, new, message):
    text = stablehlo.custom_call(programs.smooth, {"M": 21, "N": 34}, target="cpu")
    with pytest.raises(AssertionError, match=message):
        run_through_jaxlib("cpu", text.replace(old, new), random(21 + (old == "21x34"), 34))


def test_shapes_must_be_static():
    with pytest.raises(tileflow.ArgumentError, match="give a value for N"):
        stablehlo.custom_call(programs.smooth, {"M": 21}, target="cpu")


POWER = """
func.func @f(%n: index {df.name = "N", df.symbol}, %k: index {df.name = "K", df.symbol},
             %i: index {df.name = "I", df.symbol}, %x: memref<f32>) {
  %base = arith.index_cast %n : index to i64
  %exponent = arith.index_cast %k : index to i64
  %wide = OPERATOR %base, %exponent : i64
  %size = arith.index_cast %wide : i64 to index
  %t = memref.alloc(%size) : memref<?xf32>
  %old = memref.load %x[] : memref<f32>
  memref.store %old, %t[%i] : memref<?xf32>
  linalg.reduce { arith.addf } ins(%t : memref<?xf32>) outs(%x : memref<f32>) dimensions = [0]
  return
}"""


@pytest.mark.parametrize(
    ("operator", "name"), [("arith.muli", "tileflow_cuda"), ("math.ipowi", "tileflow_cuda_waiting")]
)
def test_a_call_that_allocates_stays_out_of_command_buffers(operator, name):
    Path("power.mlir").write_text(POWER.replace("OPERATOR", operator))
    text = stablehlo.custom_call("power.mlir", {"N": 2, "K": 3, "I": 0}, target="cuda")
    assert re.findall(r"tileflow_cuda\w*", text) == [name]


def test_a_stored_call_of_format_1_runs():
    text, a = (INPUTS / "custom_call_format_1.mlir").read_text(), random(100)
    assert_close(run_through_jaxlib("cpu", text, a), a[::-1])


@pytest.mark.parametrize(
    "value", ["many", "{[]: 1}", "-" * 5000 + "1", "-" * 50_000 + "1"], ids=len
)
def test_a_value_that_is_no_literal(value, capsys):
    with pytest.raises(SystemExit):
        main(["stablehlo", "smooth.sdfg", f"N={value}"])
    assert "is not like N=1024" in capsys.readouterr().err
