"""Each framework's way from an NPBench program to something that can be called."""

import functools
import os
import runpy
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from npbench_suite.programs import Program

# For a few programs NPBench has a second JAX version, which calls library routines.
LABELS = {
    "tileflow": "TileFlow",
    "numpy": "NumPy",
    "cupy": "CuPy",
    "dace": "DaCe",
    "jax": "JAX",
    "jax_lib": "JAX library",
    "emitted": "Emitted arrays",
    "cutile": "Emitted cuTile",
    "tuned": "Tuned",
}
# TileFlow's modules of Python. The first is for NumPy, or on a GPU for CuPy.
EMITTED = ("emitted", "cutile")
OURS = ("tileflow", "tuned", *EMITTED)
FROM_SDFG = (*OURS, "dace")
JAX = ("jax", "jax_lib")
# These compile during their first call.
JUST_IN_TIME = ("cupy", "cutile", "tuned", *JAX)


@dataclass(frozen=True)
class Executable:
    function: Callable[..., Any]
    # The names of the inputs that it takes.
    parameters: list[str]
    by_keyword: bool = False
    # From the SDFG on. Parsing is the same for DaCe and TileFlow, and is left out.
    compile_seconds: float | None = None
    # The parameters that are declared as vectors. NumPy's version may take a column instead.
    vectors: list[str] = field(default_factory=list)
    # The keywords under which arrays for the results can be passed.
    results: list[str] = field(default_factory=list)

    def bind(self, values: dict[str, Any]) -> Callable[..., Any]:
        if self.by_keyword:
            keywords = {name: values[name] for name in self.parameters if name in values}
            keywords |= {name: values[name].reshape(-1) for name in self.vectors}
            return functools.partial(self.function, **keywords)
        arguments = [values[name] for name in self.parameters]
        return lambda: self.function(*arguments)

    def bind_on_gpu(self, values: dict[str, Any], examples: Any) -> Callable[[], Any]:
        """Bind a program without array arguments, whose results would else go to the host."""
        import cupy

        call = self.bind(values)
        examples = examples if isinstance(examples, tuple) else (examples,)
        shapes = dict(zip(self.results, ((e.shape, e.dtype) for e in examples), strict=True))
        return lambda: call(**{name: cupy.empty(*shape) for name, shape in shapes.items()})


def _from_sdfg(path: Path, build: Callable[[Any], Callable[..., Any]]) -> Executable:
    import dace

    sdfg = dace.SDFG.from_file(str(path))
    parameters = sorted({*sdfg.arg_names, *sdfg.free_symbols})
    vectors = [
        name
        for name in sdfg.arg_names
        if isinstance(array := sdfg.arrays.get(name), dace.data.Array) and len(array.shape) == 1
    ]
    results = sorted(name for name in sdfg.arrays if name.startswith("__return"))
    start = time.perf_counter()
    function = build(sdfg)
    return Executable(function, parameters, True, time.perf_counter() - start, vectors, results)


def _tileflow(path: Path, target: str) -> Executable:
    import tileflow.dace

    # Starting the driver is no part of compiling.
    if target == "cuda":
        tileflow.devices()
    return _from_sdfg(path, lambda sdfg: tileflow.compile(sdfg, target=target))


def _emitted(path: Path, form: str) -> Executable:
    import tileflow

    def build(sdfg: Any) -> Callable[..., Any]:
        # cuTile reads the source of a kernel.
        module = Path(f"{sdfg.name}_{form}.py").resolve()
        module.write_text(tileflow.emit(sdfg, form), encoding="utf-8")
        return runpy.run_path(str(module))[sdfg.name]

    return _from_sdfg(path, build)


def _dace(path: Path, target: str) -> Executable:
    import dace
    from dace.transformation.auto.auto_optimize import auto_optimize

    on_gpu = target == "cuda"
    device = dace.DeviceType.GPU if on_gpu else dace.DeviceType.CPU
    # `Executable.bind` passes vectors as views.
    dace.Config.set("compiler", "allow_view_arguments", value=True)
    if on_gpu:
        dace.Config.set("library", "blas", "default_implementation", value="cuBLAS")
    return _from_sdfg(
        path, lambda sdfg: auto_optimize(sdfg, device, use_gpu_storage=on_gpu).compile()
    )


def prepare(framework: str, program: Program, target: str, sdfg: Path) -> Executable:
    """Load a program for one of `LABELS`, and compile it if need be."""
    if framework in EMITTED:
        arrays = "cupy" if target == "cuda" else "numpy"
        return _emitted(sdfg, arrays if framework == "emitted" else "cutile")
    if compiler := {"tileflow": _tileflow, "tuned": _tileflow, "dace": _dace}.get(framework):
        return compiler(sdfg, target)
    if framework in JAX:
        # Other workers need the device's memory too.
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        import jax

        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_platforms", "cuda" if target == "cuda" else "cpu")
    return Executable(program.function(framework), program.info["input_args"])
