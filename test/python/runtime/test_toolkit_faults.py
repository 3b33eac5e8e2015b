"""A ptxas that is missing, broken or short of disk space gives an error, which is not cached."""

import os
import sys
from pathlib import Path

import children
import pytest

import tileflow
from tileflow import compiler, toolkit


@pytest.mark.parametrize("tool", toolkit.TOOLS)
def test_a_tool_is_missing(build, tool, monkeypatch):
    for each in toolkit.TOOLS:
        monkeypatch.setenv(f"TILEFLOW_{each.upper()}", str(toolkit.find(each)))
    variable = f"TILEFLOW_{tool.upper()}"
    with monkeypatch.context() as patches:
        patches.setenv(variable, "absent")
        with pytest.raises(tileflow.CompileError, match=f"{variable} is 'absent', .* no such file"):
            build("reverse", "cuda")
        patches.delenv(variable)
        patches.setattr(toolkit, "roots", lambda: [Path.cwd()])
        with pytest.raises(tileflow.CompileError, match=rf"needs {tool}, .*'tileflow\[cuda\]'"):
            build("reverse", "cuda")
        assert build("reverse", "cpu").kernels
    assert build("reverse", "cuda").kernels


@pytest.mark.parametrize(
    ("text", "mode", "message"),
    [
        ("", 0o644, "cannot run ptxas at"),
        ("for another machine", 0o755, r"ptxas .*failed: \S"),
        ("#!/bin/sh\nkill -KILL $$", 0o755, r"ptxas .*failed: \S"),
        ("#!/bin/sh", 0o755, "ptxas .*(only part|wrote nothing)"),
    ],
)
def test_ptxas_is_broken(build, cache, monkeypatch, text, mode, message):
    Path("ptxas").write_text(text)
    Path("ptxas").chmod(mode)
    with monkeypatch.context() as patches:
        patches.setenv("TILEFLOW_PTXAS", "ptxas")
        with pytest.raises(tileflow.CompileError, match=message):
            build("reverse", "cuda")
    assert not cache.exists()
    assert build("reverse", "cuda").kernels


def test_the_folder_of_temporary_files_is_missing(cache, monkeypatch):
    monkeypatch.setenv("TMPDIR", "absent")
    with pytest.raises(tileflow.CompileError, match=r"file in 'absent': .* TMPDIR") as raised:
        tileflow.compile(Path(__file__).parents[1] / "stored/Inputs/tour/df.mlir", "cuda")
    assert str(raised.value).count("error:") == 1


def compile_on_a_growing_disk(path):
    """With room for the PTX but not the cubin, ptxas writes a part and reports success."""
    source = compiler.Source(Path(path).read_bytes(), path)
    request = compiler.Request("cuda", "sm_90a", None)
    whole = compiler.build(source, request)
    scratch = Path("scratch").absolute()
    children.mount(scratch, "size=4k")
    (scratch / "ballast").write_text("a page")
    os.environ |= {"TMPDIR": str(scratch), "TILEFLOW_CACHE_DIR": "another"}
    for pages in range(2, 100):
        try:
            assert compiler.build(source, request).object_file == whole.object_file
            return
        except tileflow.CompileError as error:
            print(error)
        children.mount(scratch, f"remount,size={4 * pages}k")
    sys.exit("no disk is large enough")


def test_the_disk_of_temporary_files_is_full(mlir, cache):
    prefix = children.with_own_mounts()
    errors = children.run(compile_on_a_growing_disk, mlir("fill_float32"), prefix=prefix)
    assert "No space left" in errors
    assert "only part" in errors
