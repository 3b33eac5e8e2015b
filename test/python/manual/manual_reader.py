"""Follows a page as a reader would. docs/contributing.md gives the rule for each kind of block."""

import contextlib
import io
import linecache
import os
import re
import shutil
import subprocess
import sys
import traceback
import warnings
from pathlib import Path

from manual_pages import ROOT, blocks_of

import tileflow

# The only commands that are not run, by how they begin.
NOT_RUN = {
    r"scripts/(demo|setup|lint|test|reference)\b": "builds, or changes the checkout",
    r"(cmake|ninja) ": "builds or installs",
    r"pip install ": "needs the network",
    r"python benchmarks/": "takes minutes, and most need a GPU",
    r"PYTHONPATH=test/python python -m (generated|mutated) ": "is the long mode of a test",
    r"pytest model/": "needs a checkout of ICON4Py",
    r"TILEFLOW_TEST_TARGETS=cuda compute-sanitizer ": "runs the tests themselves",
    r"TILEFLOW_NSIGHT=1 ncu ": "needs Nsight, and the right to read a GPU's counters",
}

_FILE_NAME = re.compile(r"(?:#|//) (\w+\.(?:py|mlir))\n")
_NUMBER = r"\d+(?:[.,]\d+)*(?: [num]?s\b)?"


def assert_excerpt(excerpt, whole, any_numbers=False):
    """Each line must be a line of `whole`, in order. `...` stands for any text within one."""
    assert excerpt.strip(" .\n"), "the excerpt is empty"
    rest = (" ".join(line.split()) for line in whole.splitlines())
    for line in excerpt.splitlines():
        if line.strip() in ("", "..."):
            continue
        parts = " ".join(line.split()).split("...")
        pieces = [re.split(_NUMBER, part) if any_numbers else [part] for part in parts]
        pattern = re.compile(".*".join(_NUMBER.join(map(re.escape, p)) for p in pieces))
        assert any(map(pattern.fullmatch, rest)), f"no line {line.strip()!r} in:\n{whole}"


class Reader:
    """Works in the current folder, with one namespace for all blocks of Python."""

    def __init__(self, has_gpu):
        self.has_gpu = has_gpu
        self.namespace = {"__name__": "__main__"}
        self.script = ""
        self.output = ""

    def read(self, block):
        match block.language, block.mark:
            case _, "output" | "measured":
                if self.output is not None:
                    assert_excerpt(block.text, self.output, block.mark == "measured")
            case _, mark if mark.startswith("from="):
                assert_excerpt(block.text, (ROOT / mark.removeprefix("from=")).read_text())
            case "python" | "sh", "gpu" if not self.has_gpu:
                self.output = None
            case "python", "" if _FILE_NAME.match(block.text):
                self.save(block)
            case "python", "" | "gpu":
                self.output = self.run_python(block)
            case "sh", "" | "gpu":
                self.output = self.run_shell(block.text)
            case "mlir", "":
                tileflow.compile(self.save(block) or self.save(block, "block.mlir"), "cpu")
            case "json", "":
                with warnings.catch_warnings(action="error"):
                    tileflow.use_tuning(self.save(block, "block.json"))
                tileflow.use_tuning(None)
            case "text", "diagram":
                pass
            case _:
                raise AssertionError("the block fits no rule of docs/contributing.md")

    def save(self, block, name=None):
        if match := _FILE_NAME.match(block.text):
            name = match[1]
        if name:
            Path(name).write_text(block.text, encoding="utf-8")
        return name

    def run_python(self, block):
        # DaCe and GT4Py read a function's source. It keeps the line numbers of the page.
        padding = "\n" * (block.line - 1)
        self.script += padding[self.script.count("\n") :] + block.text
        path = Path("page.py").absolute()
        path.write_text(self.script, encoding="utf-8")
        linecache.checkcache()
        with contextlib.redirect_stdout(io.StringIO()) as output:
            exec(compile(padding + block.text, path, "exec"), self.namespace)
        return output.getvalue()

    def run_shell(self, text):
        commands = text.replace("\\\n", "").splitlines()
        kept = [c for c in commands if not any(re.match(rule, c) for rule in NOT_RUN)]
        done = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", "\n".join(kept)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert done.returncode == 0, f"status {done.returncode}:\n{done.stdout}{done.stderr}"
        return done.stdout


def follow(page, folder, environment, has_gpu):
    """Give the first fault of a page, or None. It changes the process, so give it its own."""
    os.chdir(folder)
    # If an earlier test started MPI, this process has its variables, and mpiexec would not run.
    os.environ.clear()
    os.environ.update(environment)
    sys.path.insert(0, str(folder))
    tools = [Path(sys.executable).parent, ROOT / "build" / "bin", os.environ["PATH"]]
    os.environ["PATH"] = os.pathsep.join(map(str, tools))
    shutil.copytree(ROOT / "examples", "examples")
    for name in (".venv", "build", "test"):
        Path(name).symlink_to(ROOT / name)

    reader = Reader(has_gpu)
    for block in blocks_of(page):
        try:
            reader.read(block)
        except Exception:
            return f"{page}:{block.line}: {traceback.format_exc()}"
    return None
