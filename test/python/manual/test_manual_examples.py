"""Runs the examples of the manual."""

import multiprocessing
import os
import re
from concurrent.futures import ProcessPoolExecutor

import pytest
from manual_pages import PAGES, ROOT, blocks_of, name_of
from manual_reader import NOT_RUN, assert_excerpt, follow

SETTINGS = {
    # GT4Py's workers would take seconds to start.
    "GT4PY_BUILD_JOBS_MODE": "serial",
    "JAX_PLATFORMS": "cpu",
    # Open MPI's defaults refuse root, and more ranks than cores.
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
}


@pytest.fixture
def fault_of(tmp_path, pytestconfig):
    """Examples start MPI, register ops and tune, so each page gets a process."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["dace"])
    has_gpu = "cuda" in pytestconfig.targets()

    def run(page):
        with ProcessPoolExecutor(1, context) as process:
            return process.submit(follow, page, tmp_path, os.environ | SETTINGS, has_gpu).result()

    return run


@pytest.mark.skipif(not (ROOT / "build").exists(), reason="needs the build of scripts/setup")
@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_examples_run(page, fault_of):
    fault = fault_of(page)
    assert fault is None, fault


@pytest.mark.parametrize(
    ("markdown", "message"),
    [
        ("```rust\nfn main() {}\n```", "fits no rule"),
        ("```\nplain\n```", "fits no rule"),
        ("- item\n\n  ~~~python skip\n  pass\n  ~~~", "fits no rule"),
        ("```python\nundefined\n```", "NameError"),
        ("```sh\npip install nothing\nfalse\ntrue\n```", "status 1"),
        ("```mlir\nfunc.func @f(\n```", "CompileError"),
        ("```sh\necho new\n```\n```text output\nold\n```", "no line 'old'"),
        ("```c from=examples/export/main.c\nint absent;\n```", "no line 'int absent;'"),
    ],
    ids=["language", "no_language", "mark", "python", "shell", "mlir", "output", "source"],
)
def test_a_wrong_block_is_found(markdown, message, fault_of, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(markdown)
    assert message in fault_of(page)


@pytest.mark.parametrize("excerpt", ["b = 2\na = 1", "a =", "a = 3", "a ... 2", "..."])
def test_an_excerpt_has_whole_lines_in_order(excerpt):
    whole = "a = 1\n  between\n  b = 2\n"
    assert_excerpt("a ... 1\n...\nb = 2", whole)
    assert_excerpt("a = 1,000.5", whole, any_numbers=True)
    with pytest.raises(AssertionError):
        assert_excerpt(excerpt, whole)


def test_commands_that_are_not_run_name_real_scripts_and_need_every_exemption():
    shell = "".join(b.text for page in PAGES for b in blocks_of(page) if b.language == "sh")
    assert [rule for rule in NOT_RUN if not re.search(f"(?m)^{rule}", shell)] == []
    scripts = re.findall(r"\b(?:scripts|benchmarks)/[\w.-]+", shell)
    assert [script for script in scripts if not (ROOT / script).exists()] == []
