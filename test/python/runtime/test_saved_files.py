"""A file works however an editor has saved it and wherever it lies, or the error says why not."""

import gzip
import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tileflow
from tileflow.__main__ import main

FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip of both": lambda text: gzip.compress(text.replace("\n", "\r\n").encode("utf-8-sig")),
}
TUNING = Path(__file__).parents[1] / "tuning" / "Inputs" / "version_1.json"
MODULE = """\
import dace
import numpy as np

N = dace.symbol("N")


@dace.program
def reverse(A: dace.float32[N]):
    A[:] = np.flip(A)  # à l'envers
"""


def save(text, form, suffix):
    path = Path("mes données", f"größe 日本{suffix}")
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(FORMS[form](text))
    return path


def reverses(program):
    a = np.arange(5, dtype="f4")
    program(a)
    return a.tolist() == [4, 3, 2, 1, 0]


def explain(path, capsys):
    assert main(["explain", str(path), "--target=cpu"]) == 0
    return capsys.readouterr().out.replace(str(path), "FILE")


def check_refusal(path, message, capsys):
    with pytest.raises(tileflow.Error, match=message) as raised:
        tileflow.compile(path)
    assert main(["explain", str(path)]) == 1
    assert capsys.readouterr().err == f"tileflow: {raised.value}\n"


@pytest.mark.parametrize("suffix", [".sdfg", ".sdfgz"])
@pytest.mark.parametrize("form", FORMS)
def test_an_sdfg(saved_sdfg, form, suffix, capsys):
    path = save(saved_sdfg.read_text(), form, suffix)
    assert reverses(tileflow.compile(path, "cpu"))
    assert explain(path, capsys) == explain(saved_sdfg, capsys)


@pytest.mark.parametrize("form", ["crlf", "bom"])
def test_mlir(mlir, form, capsys):
    path = save("// größe" + mlir("reverse").read_text(), form, ".mlir")
    assert reverses(tileflow.compile(path, "cpu"))
    assert explain(path, capsys) == explain(mlir("reverse"), capsys)


@pytest.mark.parametrize("form", ["utf-16", "gzip"])
def test_mlir_that_is_not_plain(mlir, form, capsys):
    path = save(mlir("reverse").read_text(), form, ".mlir")
    check_refusal(path, "日本.mlir is compressed, or is not UTF-8", capsys)


@pytest.mark.parametrize(
    ("suffix", "advice"),
    [(".sdfg.gz", "decompress it"), (".mlir.zip", "decompress it"), (".py", "to_sdfg")],
)
def test_another_suffix(suffix, advice, capsys):
    path = Path(20 * "deep/", f"größe{suffix}")
    check_refusal(path, f"größe{suffix}', but must be .*{advice}", capsys)


@pytest.mark.parametrize("form", ["crlf", "bom"])
def test_a_module_of_python(form, monkeypatch):
    program = runpy.run_path(str(save(MODULE, form, ".py").absolute()), run_name="saved")["reverse"]
    compiled = tileflow.compile(program, "cpu")
    assert reverses(compiled)
    assert "größe 日本.py:9" in compiled.explain()
    assert reverses(tileflow.compile(program, "numpy"))
    # Line tables put the path into the PTX, where ptxas takes only ASCII.
    monkeypatch.setenv("TILEFLOW_NSIGHT", "1")
    assert tileflow.compile(program, "cuda").kernels


def test_a_compressed_tuning_file(mlir, capsys):
    path, message = save(TUNING.read_text(), "gzip", ".json"), "it is compressed, or is not UTF-8"
    with pytest.raises(tileflow.ArgumentError, match=message):
        tileflow.use_tuning(path)
    assert main(["export", str(mlir("reverse")), "--name=r", f"--tuning={path}"]) == 1
    assert message in capsys.readouterr().err


def command(*words, encoding):
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    return subprocess.check_output([sys.executable, "-m", "tileflow", *words], env=environment)


def test_the_command_prints_utf_8_in_any_locale(mlir):
    path = save(mlir("reverse").read_text(), "crlf", ".mlir")
    assert command("emit", path, "--to=numpy", encoding="latin-1") == tileflow.emit(path).encode()


def test_the_command_prints_a_path_that_is_not_utf_8(mlir):
    options = ["--name=r", "--target=cpu", "-o", b"d\xe9j\xe0"]
    files = command("export", mlir("reverse"), *options, encoding="utf-8:strict").splitlines()
    assert b"d\xe9j\xe0/r.h" in files
    assert all(map(os.path.isfile, files))


@pytest.mark.filterwarnings("ignore")
def test_loading_an_sdfg_can_run_code(saved_sdfg, monkeypatch):
    """As docs/python.md warns: DaCe imports the module that a library node names."""
    Path("named_by_an_sdfg.py").write_text("open('has run', 'w').close()")
    monkeypatch.syspath_prepend(Path.cwd())
    record = json.loads(saved_sdfg.read_text())
    node = {"type": "LibraryNode", "classpath": "named_by_an_sdfg.Node", "attributes": {}}
    record["nodes"][0]["nodes"].append(node)
    Path("foreign.sdfg").write_text(json.dumps(record))
    with pytest.raises(tileflow.CompileError):
        tileflow.compile("foreign.sdfg")
    assert Path("has run").exists()
