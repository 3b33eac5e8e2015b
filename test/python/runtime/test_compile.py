"""Options, sources and the command line."""

import os
import subprocess
import sys

import numpy as np
import pytest

import tileflow
from tileflow.__main__ import main


def python(code):
    return subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True)


def fills(program):
    a = np.zeros(3, np.float32)
    program(2, a)
    return a.tolist() == [2, 2, 2]


def test_importing_needs_only_numpy():
    code = (
        "import sys, numpy.typing; before = set(sys.modules); import tileflow\n"
        "print({m.split('.')[0] for m in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    assert python(code).communicate()[0].strip() == "{'tileflow'}"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"widths": (16, 24)}, "widths holds 24, .* such as 16 or 32"),
        ({"widths": (0,)}, "widths holds 0"),
        ({"widths": ()}, "one to three"),
        ({"widths": (2, 2, 2, 2)}, "one to three"),
        ({"widths": (16.0,)}, "one to three"),
        ({"target": "gpu"}, "target is 'gpu', but must be 'cuda', 'cpu' or 'sim'"),
        ({"chip": "hopper"}, "chip is 'hopper'"),
    ],
)
def test_bad_options(build, options, message):
    with pytest.raises(tileflow.ArgumentError, match=message):
        build("scaled_add", **options)


def test_the_environment_names_the_target(build, monkeypatch):
    monkeypatch.setenv("TILEFLOW_TARGET", "sim")
    assert build("fill_float32").target == "sim"
    assert build("fill_float32", "cpu").target == "cpu"


def test_bad_sources(tmp_path):
    with pytest.raises(tileflow.CompileError, match=r"cannot read absent\.mlir"):
        tileflow.compile("absent.mlir")
    with pytest.raises(tileflow.ArgumentError, match=r"source is 'program\.py'"):
        tileflow.compile("program.py")
    (tmp_path / "broken.mlir").write_text("\nfunc.func @f( {")
    with pytest.raises(tileflow.CompileError, match=r"broken\.mlir:2"):
        tileflow.compile(tmp_path / "broken.mlir")


def test_inspection(build):
    program = build("scaled_add", "cuda", widths=(16, 32))
    [kernel] = program.kernels
    assert (set(kernel.reads), kernel.writes) == ({"A", "B"}, ("C",))
    assert all(variant.name in program.explain() for variant in kernel.variants)
    assert "df.map" in program.ir("input")
    assert "loc(" in program.ir("df")
    assert "loc(" not in program.ir("df", locations=False)
    assert ".entry" in program.ir("ptx")
    with pytest.raises(tileflow.ArgumentError, match="stage is 'sass'"):
        program.ir("sass")


def test_cuda_without_a_gpu_is_an_error(build):
    if tileflow.devices():
        pytest.skip("there is a GPU")
    with pytest.raises(tileflow.ExecutionError, match="target 'cuda': there is no GPU"):
        fills(build("fill_float32", "cuda"))


def test_the_command(mlir, cache, capsys):
    assert main(["info"]) == 0
    info = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert info["cache"] == str(cache)
    assert os.path.isfile(info["blas"])
    assert os.path.isfile(info["lapack"])
    assert main(["explain", str(mlir("scaled_add")), "--target=sim", "--widths=16,32"]) == 0
    assert "1 kernel for sim" in capsys.readouterr().out
    assert main(["explain", "absent.mlir"]) == 1
    assert "cannot read absent.mlir" in capsys.readouterr().err


@pytest.mark.parametrize("words", [["explain"], ["emit", "--to=numpy"], ["explain", "--help"]])
def test_the_command_is_quiet_when_its_reader_has_left(mlir, words, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "tileflow", *words, mlir("scaled_add")]
    run = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (run.returncode, run.stderr) == (1, b"")
