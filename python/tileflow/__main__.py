"""The `tileflow` command."""

import argparse
import functools
import sys
from collections.abc import Callable, Sequence

import tileflow
from tileflow import cache, compiler, libraries, native, runtime, toolkit
from tileflow.options import TARGETS
from tileflow.program import STAGES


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

    explain = commands.add_parser("explain", help="show a program's kernels and their reasons")
    explain.add_argument("file", metavar="FILE", help="a .sdfg, .sdfgz or .mlir file")
    explain.add_argument("--target", choices=TARGETS)
    explain.add_argument("--widths", type=_widths, help="tile widths, such as 16,32")
    explain.add_argument("--chip", help="a GPU architecture, such as sm_90a")
    explain.add_argument("--ir", choices=STAGES, help="print the program at this stage instead")
    explain.set_defaults(run=_explain)

    options = parser.parse_args(argv)
    try:
        options.run(options)
    except tileflow.Error as error:
        print(f"tileflow: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
