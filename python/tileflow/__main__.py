"""The `tileflow` command."""

import argparse
import ast
import functools
import io
import os
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import tileflow
from tileflow import (
    cache,
    compiler,
    exporting,
    libraries,
    native,
    runtime,
    stablehlo,
    toolkit,
    xla,
)
from tileflow.options import FORMS, TARGETS
from tileflow.program import STAGES

_FILE = "a .sdfg, .sdfgz, .mlir or .mlirbc file"


def _describe_gpus() -> str:
    # With no GPU, asking for the current one raises the reason.
    return "; ".join(
        f"{gpu.name} ({gpu.chip}, {gpu.memory_bytes / 2**30:.0f} GiB, "
        f"driver for CUDA {gpu.cuda_version[0]}.{gpu.cuda_version[1]})"
        for gpu in runtime.devices() or [runtime.device()]
    )


def _describe_cpu() -> str:
    return f"{compiler.describe_host().split()[0]}, {runtime.cpu_threads()} threads"


def _info(_: argparse.Namespace) -> None:
    facts: dict[str, Callable[[], object]] = {
        "version": lambda: tileflow.__version__,
        "gpu": _describe_gpus,
        "cpu": _describe_cpu,
        **{tool: functools.partial(toolkit.find, tool) for tool in toolkit.TOOLS},
        **{name: functools.partial(runtime.library_path, name) for name in libraries.NAMES},
        "compiler": lambda: native.COMPILER,
        "runtime": lambda: native.RUNTIME,
        "xla": lambda: native.XLA,
        "cache": cache.directory,
    }
    for name, fact in facts.items():
        try:
            value = fact()
        except tileflow.Error as error:
            value = error
        print(f"{name:<10} {value}")


def _explain(options: argparse.Namespace) -> None:
    program = tileflow.compile(options.file, options.target, options.widths, options.chip)
    print(program.ir(options.ir) if options.ir else program.explain())


def _export(options: argparse.Namespace) -> None:
    names = ("target", "chips", "layout", "widths", "tuning")
    choices = {name: getattr(options, name) for name in names}
    print(*tileflow.export(options.file, options.name, options.output, **choices), sep="\n")


def _emit(options: argparse.Namespace) -> None:
    text = tileflow.emit(options.file, options.to, options.widths)
    if str(options.output) == "-":
        print(text, end="")
        return
    try:
        if options.output.exists() and options.output.samefile(options.file):
            raise tileflow.ArgumentError(f"cannot write {options.output}: it is the input")
        options.output.write_text(text, encoding="utf-8")
    except OSError as error:
        raise tileflow.ArgumentError(f"cannot write {options.output}: {error.strerror}") from None


def _stablehlo(options: argparse.Namespace) -> None:
    choices = {name: getattr(options, name) for name in ("target", "chip", "layout", "widths")}
    print(stablehlo.custom_call(options.file, dict(options.values), **choices), end="")


def _assignment(text: str) -> tuple[str, object]:
    name, _, value = text.rpartition("=")
    try:
        return name, ast.literal_eval(value)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise argparse.ArgumentTypeError(f"{text!r} is not like N=1024") from None


def _widths(text: str) -> list[int]:
    try:
        return [int(width) for width in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not like 16,32") from None


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    parser = argparse.ArgumentParser(prog="tileflow", description=tileflow.__doc__)
    parser.add_argument("--version", action="version", version=tileflow.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    info = commands.add_parser("info", help="show the GPU, toolkit, libraries and cache in use")
    info.set_defaults(run=_info)

    def add_command(
        name: str, summary: str, targets: Sequence[str] = TARGETS
    ) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary)
        command.add_argument("file", metavar="FILE", help=_FILE)
        if targets:
            command.add_argument("--target", choices=targets)
        command.add_argument("--widths", type=_widths, help="tile widths, such as 16,32")
        return command

    explain = add_command("explain", "show a program's kernels and their reasons", TARGETS + FORMS)
    explain.add_argument("--chip", help="a GPU architecture, such as sm_90a")
    explain.add_argument("--ir", choices=STAGES, help="print the program at this stage instead")
    explain.set_defaults(run=_explain)

    export = add_command("export", "write a library, a C header and a Fortran module")
    export.add_argument("--name", required=True, help="the prefix of the files and functions")
    export.add_argument("-o", "--output", metavar="DIR", default=".")
    export.add_argument(
        "--chip",
        dest="chips",
        action="extend",
        type=lambda text: text.split(","),
        default=[],
        help="such as sm_80,sm_90a, or for the host x86-64-v3,x86-64-v4",
    )
    export.add_argument("--layout", choices=exporting.LAYOUTS, default="any")
    export.add_argument("--tuning", metavar="FILE", help="what tileflow.autotune has written")
    export.set_defaults(run=_export)

    emit = add_command("emit", "write a program as a module of Python", targets=())
    emit.add_argument("--to", choices=FORMS, required=True)
    emit.add_argument(
        "-o", "--output", metavar="OUT.py", type=Path, default="-", help="by default, print it"
    )
    emit.set_defaults(run=_emit)

    call = add_command("stablehlo", "print a module that calls the program from XLA")
    call.add_argument(
        "values", metavar="NAME=VALUE", nargs="*", type=_assignment, help="symbols, and constants"
    )
    call.add_argument("--chip", help="such as sm_90a, or for the host x86-64-v3")
    call.add_argument("--layout", choices=xla.LAYOUTS, default="column")
    call.set_defaults(run=_stablehlo)

    if isinstance(sys.stdout, io.TextIOWrapper):
        # Python and MLIR are UTF-8 in any locale, and a path is printed as the bytes that it is.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        try:
            options = parser.parse_args(argv)
            options.run(options)
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        # As Python ends, which stops a shell's loop too, but with no traceback.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    except (tileflow.Error, OSError) as error:
        # A reader that has left has seen enough.
        if not isinstance(error, BrokenPipeError):
            print(f"tileflow: {error}", file=sys.stderr)
        if isinstance(error, OSError):
            # Python would try to write the rest as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
