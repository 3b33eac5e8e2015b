"""Feeds mutated programs to the tools. Each must compile, or be refused with a message.

An SDFG is compiled by Python first, and the tools get the MLIR that was imported from it.
Each input that fails is kept, with the command and what it printed.
"""

import multiprocessing
import os
import resource
import shlex
import subprocess
import sys
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

import tileflow
from mutated import mlir_mutations
from tileflow import sources

_SECONDS = 60
_MEBIBYTES = 4096
_COMMANDS = [
    *2 * [["tileflow-opt", "--tileflow-pipeline=target=cuda stage=ptx"]],
    ["tileflow-opt", "--tileflow-pipeline=target=cpu"],
    ["tileflow-opt", "--tileflow-pipeline=target=sim widths=4,32"],
    ["tileflow-translate", "--to-numpy"],
    ["tileflow-translate", "--to-cutile"],
]
# The prebuilt MLIR is not instrumented, so it does not undo what its inlined headers poison.
_ENVIRONMENT = {
    "ASAN_OPTIONS": f"allow_user_poisoning=0:detect_leaks=0:abort_on_error=1"
    f":hard_rss_limit_mb={_MEBIBYTES}",
    "UBSAN_OPTIONS": "halt_on_error=1:abort_on_error=1:print_stacktrace=1",
    "TILEFLOW_VERIFY": "1",
}

#: "compiled", "refused", or the name of a fault; and what was printed.
type Verdict = tuple[str, str]
FINE = ("compiled", "refused")


def _limit_memory(inherited: int = 0) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (inherited + (_MEBIBYTES << 20),) * 2)


def _run_tool(command: Sequence[str], path: Path, tools: Path, is_sanitized: bool) -> Verdict:
    words = [str(tools / command[0]), *command[1:], "--mlir-disable-threading", str(path)]
    try:
        done = subprocess.run(
            [*words, "-o", os.devnull],
            env=os.environ | _ENVIRONMENT,
            capture_output=True,
            timeout=_SECONDS,
            check=False,
            # A sanitizer reserves terabytes, and has a limit of its own.
            preexec_fn=None if is_sanitized else _limit_memory,
        )
    except subprocess.TimeoutExpired:
        return "hang", shlex.join(words)
    printed = done.stderr.decode(errors="replace")
    if done.returncode == 0:
        return "compiled", ""
    is_refusal = done.returncode == 1 and "error" in printed
    return "refused" if is_refusal else "crash", f"{shlex.join(words)}\n{printed}"


def _compile_sdfg(path: Path, log: Path) -> None:
    """Leave the imported MLIR beside the SDFG, if it comes that far."""
    # A fork starts with all the data of its parent, which under pytest may be gigabytes.
    _limit_memory(int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize())
    os.environ |= _ENVIRONMENT | {"TILEFLOW_CACHE_DIR": os.devnull}
    with log.open("w") as output:
        os.dup2(output.fileno(), sys.__stderr__.fileno())
        try:
            source = sources.read(path)
            path.with_suffix(".sdfg.mlir").write_bytes(source.text)
            tileflow.compile(source, target="cpu")
        except Exception as error:
            # The front end turns whatever DaCe raises into a refusal.
            if isinstance(error, tileflow.Error) and not isinstance(error.__context__, MemoryError):
                os._exit(1)
            traceback.print_exc(file=output)
            output.flush()
            os._exit(2)


def _run_python(path: Path) -> Verdict:
    log = path.with_suffix(".log")
    child = multiprocessing.get_context("fork").Process(target=_compile_sdfg, args=(path, log))
    child.start()
    child.join(_SECONDS)
    verdict = {0: "compiled", 1: "refused", None: "hang"}.get(child.exitcode, "crash")
    child.kill()
    child.join()
    return verdict, log.read_text(errors="replace")


def run(
    kind: str, numbers: range, folder: Path, tools: Path, more: Sequence[Path] = ()
) -> Iterator[str]:
    """Yield the verdict on the input of each number, which is all that it depends on."""
    if kind == "sdfg":
        from mutated import sdfg_mutations as mutations
    else:
        mutations = mlir_mutations
    samples = list(mutations.samples())
    samples += [text for other in more for text in mlir_mutations.samples(other)]
    is_sanitized = b"__asan_init" in (tools / "tileflow-opt").read_bytes()
    for number in numbers:
        random, path = Random(number), folder / f"{number}.{kind}"
        path.write_text(mutations.mutate(random.choice(samples), random))
        verdict, printed, mlir = "compiled", "", path
        if kind == "sdfg":
            mlir = path.with_suffix(".sdfg.mlir")
            mlir.unlink(missing_ok=True)
            verdict, printed = _run_python(path)
        if verdict in FINE and mlir.exists():
            verdict, printed = _run_tool(random.choice(_COMMANDS), mlir, tools, is_sanitized)
        if verdict in FINE:
            for file in (path, mlir, path.with_suffix(".log")):
                file.unlink(missing_ok=True)
        else:
            path.with_suffix(".log").write_text(f"{verdict}: {printed}")
        yield verdict
