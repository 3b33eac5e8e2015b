"""Each framework's way from an NPBench program to something that can be called."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from npbench_suite.programs import Program


@dataclass(frozen=True)
class Executable:
    function: Callable[..., Any]
    # The names of the inputs that it takes.
    parameters: list[str]
    by_keyword: bool = False
    # From the SDFG on. Parsing is the same for DaCe and TileFlow, and is left out.
    compile_seconds: float | None = None

    def bind(self, values: dict[str, Any]) -> Callable[[], Any]:
        if self.by_keyword:
            keywords = {name: values[name] for name in self.parameters if name in values}
            return lambda: self.function(**keywords)
        arguments = [values[name] for name in self.parameters]
        return lambda: self.function(*arguments)


def _from_sdfg(program: Program, build: Callable[[Any], Callable[..., Any]]) -> Executable:
    sdfg = program.function("dace").to_sdfg()
    parameters = sorted({*sdfg.arg_names, *sdfg.free_symbols})
    start = time.perf_counter()
    function = build(sdfg)
    return Executable(function, parameters, True, time.perf_counter() - start)


def _tileflow(program: Program, target: str) -> Executable:
    import tileflow.dace

    return _from_sdfg(program, lambda sdfg: tileflow.compile(sdfg, target=target))


def _dace(program: Program, target: str) -> Executable:
    import dace
    from dace.transformation.auto.auto_optimize import auto_optimize

    on_gpu = target == "cuda"
    device = dace.DeviceType.GPU if on_gpu else dace.DeviceType.CPU
    if on_gpu:
        dace.Config.set("library", "blas", "default_implementation", value="cuBLAS")
    return _from_sdfg(
        program, lambda sdfg: auto_optimize(sdfg, device, use_gpu_storage=on_gpu).compile()
    )


def prepare(framework: str, program: Program, target: str) -> Executable:
    """Load a program for "tileflow", "dace", "cupy" or "numpy", and compile it if need be."""
    if compiler := {"tileflow": _tileflow, "dace": _dace}.get(framework):
        return compiler(program, target)
    return Executable(program.function(framework), program.info["input_args"])
