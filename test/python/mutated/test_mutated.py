"""A fixed sample of mutated inputs."""

from collections import Counter
from pathlib import Path

import pytest

from mutated.runs import FINE, run
from tileflow import CompileError, sources

TOOLS = Path(__file__).parents[3] / "build" / "bin"
pytestmark = pytest.mark.skipif(not TOOLS.exists(), reason="needs the build's tools")


@pytest.mark.parametrize(("kind", "count"), [("mlir", 100), ("sdfg", 20)])
def test_each_compiles_or_is_refused(kind, count, tmp_path):
    verdicts = Counter(run(kind, range(count), tmp_path, TOOLS))
    assert verdicts.keys() == set(FINE), [log.read_text() for log in tmp_path.glob("*.log")]


def test_what_an_sdfg_is_imported_as_reaches_the_tools(tmp_path):
    for name in ("tileflow-opt", "tileflow-translate"):
        (tmp_path / name).write_text("#!/bin/sh\nexit 3")
        (tmp_path / name).chmod(0o755)
    assert "crash" in run("sdfg", range(20), tmp_path, tmp_path)
    assert "func.func" in next(tmp_path.glob("*.sdfg.mlir")).read_text()


def test_an_import_that_takes_too_much_memory_is_a_fault(tmp_path, monkeypatch):
    def read(_):
        try:
            # The pages are never touched.
            bytes(5 << 30)
        finally:
            raise CompileError("not an SDFG")

    monkeypatch.setattr(sources, "read", read)
    assert list(run("sdfg", range(1), tmp_path, TOOLS)) == ["crash"]
    assert "MemoryError" in (tmp_path / "0.log").read_text()
