"""A compiled program: its builds, and the choice among them at each call."""

import contextlib
import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tileflow import arrays, compiler, explanation, modules, nsight, runtime, sources, trials
from tileflow.binding import Binding
from tileflow.compiler import Build, Request, Source
from tileflow.errors import ArgumentError, CompileError, ExecutionError
from tileflow.handlers import Handlers
from tileflow.launcher import Launcher
from tileflow.manifest import Kernel, Manifest
from tileflow.options import FORMS, Options, check_chip, check_target, check_widths
from tileflow.shortcut import MISS, Shortcuts
from tileflow.tuning import builds
from tileflow.tuning import state as tuning

STAGES = ("input", "df", "tile", "gpu", "llvm", "ptx", "python", "dot")
_MAX_SIGNATURES = 1024


class Program:
    """What `tileflow.compile` returns. Call it like the function that it came from."""

    def __init__(
        self,
        source: Source,
        options: Options,
        closure: Callable[[], Mapping[str, Any]] | None = None,
    ) -> None:
        self._source = source
        self._options = options
        self._closure = closure
        self._builds: dict[Request, Build] = {}
        self._shortcuts = Shortcuts()
        self._default = self._request(options.target or runtime.default_target())
        self._manifest = self._build(self._default).manifest
        #: The request of the last call that took the full path, if it was tuned.
        self._tuned: Request | None = None
        self._handlers = Handlers(self._manifest) or None
        self._range = nsight.named_range(self._manifest.name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Run the program, and return its results: None, one array or a tuple."""
        if self._closure:
            kwargs = {**self._closure(), **kwargs}
        if self._handlers or self._range:
            with self._range or contextlib.nullcontext():
                if self._handlers:
                    return self._handlers.call(self._run, args, kwargs)
                return self._run(args, kwargs)
        results = self._shortcuts.latest(args, kwargs)
        return self._run(args, kwargs) if results is MISS else results

    def __repr__(self) -> str:
        return f"<tileflow.Program {self._manifest.signature}>"

    @property
    def target(self) -> str:
        """The target that was asked for, or else the default one."""
        return self._default.target

    @property
    def kernels(self) -> list[Kernel]:
        """The generated kernels, with the variants of each."""
        return list(self._manifest.kernels)

    @property
    def manifest(self) -> Manifest:
        """The compiler's description of the program's parameters and kernels."""
        return self._manifest

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """Return the kernels, and the reasons behind them, as text.

        With the arguments of a call, which are left as they are, it measures the kernels that run.
        Without, it shows the default schedule, unless the last new call took a tuned one.
        """
        if not args and not kwargs:
            request = self._tuned or self._default
            return self._build(request).manifest.explain(request.place)
        if self._closure:
            kwargs = {**self._closure(), **kwargs}
        if self._handlers:
            raise ArgumentError("a program that exchanges halos is not timed; give no arguments")
        binding = Binding(self._manifest, args, kwargs)
        request, device = self._request_for(binding, self._choose_target(binding))
        with trials.trial_of(binding, request.target, device) as trial:
            request = tuning.for_call(self._source, request, binding)
            build = self._build(request)
            bandwidth = functools.partial(
                trials.copy_bandwidth, request.target, request.chip, device
            )
            measured = explanation.Measurement(
                trial.time(build), trial.profile(build), binding.scalars, bandwidth
            )
        return explanation.explain(build.manifest, request.place, measured)

    def picture(self) -> Any:
        """Return the dataflow before and after fusion as a `graphviz.Source`.

        A notebook shows it inline.
        """
        try:
            import graphviz
        except ModuleNotFoundError:
            raise CompileError(
                "a picture needs Graphviz; install 'tileflow[picture]', or use ir('dot')"
            ) from None
        return graphviz.Source(self.ir("dot"))

    def ir(self, stage: str = "df", locations: bool = True) -> str:
        """Return the program after a stage: "input", "df", "tile", "gpu", "llvm" or "ptx".

        A stage that the program's target does not pass through is shown for cuda. "python" is the
        module of the target "numpy", "cupy" or "cutile". "dot" is the text of `picture`.
        """
        if stage not in STAGES:
            raise ArgumentError(f"stage is {stage!r}, but must be one of {', '.join(STAGES)}")
        if stage == "input" and self._source.is_bytecode:
            request = Request("cpu", None, None)
            return compiler.lower(self._source, request, "imported", locations=locations)
        if stage == "input":
            return self._source.text.decode(errors="replace")
        request = self._default
        if stage == "python":
            if self.target not in FORMS:
                raise ArgumentError(
                    f"the target '{self.target}' has no module; those of {FORMS} do"
                )
            return self._build(request).object_file.decode()
        if stage == "dot":
            on_gpu = self.target in ("cuda", "sim", "cutile")
            return compiler.draw(self._source, Request("sim" if on_gpu else "cpu", None, None))
        if self.target in FORMS:
            has_kernels = self.target == "cutile"
            request = replace(
                self._request("cuda" if has_kernels or stage != "df" else "cpu"),
                cutile=has_kernels and stage == "tile",
            )
        elif stage == "ptx" or (stage == "gpu" and self.target == "cpu"):
            request = self._request("cuda")
        return compiler.lower(self._source, request, stage, locations=locations)

    def _request(self, target: str, device: runtime.Device | None = None) -> Request:
        chip = self._options.chip if target in ("cuda", "sim") else None
        if target == "cuda" and not chip:
            chip = device.chip if device else runtime.default_chip()
        return Request(target, chip, self._options.widths)

    def _build(self, request: Request) -> Build:
        if request not in self._builds:
            self._builds[request] = builds.build(self._source, request)
        return self._builds[request]

    def _choose_target(self, binding: Binding) -> str:
        if not binding.on_gpu:
            has_arrays = binding.views.keys() & binding.given.keys()
            return self._options.target or ("cpu" if has_arrays else self.target)
        if self._options.target not in (None, "cuda", "cupy", "cutile"):
            raise ArgumentError(
                f"'{binding.on_gpu[0]}' is on a GPU, but the target is '{self.target}'; "
                "copy it to the host, or compile for 'cuda'"
            )
        return self._options.target or "cuda"

    def _choose_device(self, binding: Binding) -> runtime.Device:
        for view in binding.views.values():
            if view.device is not None:
                return runtime.device(view.device)
        try:
            return runtime.device()
        except ExecutionError as error:
            raise ExecutionError(
                f"cannot run {self._manifest.name} on target 'cuda': {error}; "
                "targets 'cpu' and 'sim' need none"
            ) from None

    def _request_for(self, binding: Binding, target: str) -> tuple[Request, int]:
        """Return what to build for a call if it is not tuned, and the ordinal of its device."""
        device = self._choose_device(binding) if target == "cuda" else None
        request = replace(self._request(target, device), unit_dims=binding.unit_dims)
        return request, device.ordinal if device else 0

    def _run(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        results = self._shortcuts.call(args, kwargs)
        return self._check_and_run(args, kwargs) if results is MISS else results

    def _check_and_run(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        binding = Binding(self._manifest, args, kwargs)
        target = self._choose_target(binding)
        if target in FORMS:
            return modules.run(self._build(self._default), target, binding)
        request, device = self._request_for(binding, target)
        tuning.tune(self._source, request, binding, device)
        request = tuning.for_call(self._source, request, binding)
        self._tuned = request if request.tuning else None
        launcher = Launcher(self._build(request), target, device)
        if launcher.run(binding) and not tuning.is_tuning():
            self._shortcuts.learn(args, kwargs, binding, launcher)
        return binding.results


def _program(source: object, text: Source, options: Options) -> Program:
    closure = functools.partial(sources.closure_of, source)
    return Program(text, options, closure if closure() else None)


def _signature(name: str, value: object) -> Hashable:
    """Return all that the front end may take from an argument."""
    if library := arrays.library_of(value):
        view = arrays.view_of(name, value, library)
        return view.dtype, view.shape, view.strides, view.device is None
    return repr(type(value) if isinstance(value, int | float | complex | np.generic) else value)


class _UnannotatedProgram(Program):
    """Imports a program for each signature that it is called with, and stands for the latest."""

    def __init__(self, function: object, options: Options) -> None:
        self._function = function
        self._options = options
        self._by_signature: dict[Hashable, Program] = {}
        self._by_text: dict[Source, Program] = {}
        self._latest: Program | None = None

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._for_arguments(args, kwargs)(*args, **kwargs)

    def _for_arguments(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Program:
        signature = (
            *(_signature(f"argument {i + 1}", value) for i, value in enumerate(args)),
            *((name, _signature(name, value)) for name, value in kwargs.items()),
        )
        if (program := self._by_signature.get(signature)) is None:
            if len(self._by_signature) >= _MAX_SIGNATURES:
                self._by_signature, self._by_text = {}, {}
            text = sources.read(self._function, args, kwargs)
            program = self._by_text.get(text) or _program(self._function, text, self._options)
            self._by_signature[signature] = self._by_text[text] = program
        self._latest = program
        return program

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        if args or kwargs:
            return self._for_arguments(args, kwargs).explain(*args, **kwargs)
        return super().explain()

    def __repr__(self) -> str:
        return repr(self._latest) if self._latest else "<tileflow.Program, not yet called>"

    def __getattr__(self, name: str) -> Any:
        if name not in ("_source", "_default", "_manifest", "_builds", "_tuned"):
            raise AttributeError(name)
        if self._latest is None:
            raise CompileError(
                "the program has no type annotations, so it is compiled only when it is called"
            )
        return getattr(self._latest, name)


def compile(
    source: object, target: str | None = None, widths: Any = None, chip: str | None = None
) -> Program:
    """Compile an array program.

    Args:
        source: A `@dace.program`, an SDFG, or the path of a .sdfg, .sdfgz, .mlir or .mlirbc file.
        target: "cuda", "cpu" or "sim". By default TILEFLOW_TARGET, else wherever the arrays of
            each call live. With "numpy", "cupy" or "cutile" a call runs the module that
            `tileflow.emit` writes.
        widths: One to three powers of two, the tile of the innermost dimensions of each map. By
            default the compiler chooses.
        chip: The GPU architecture. By default that of the GPU, or without one "sm_90a".
    """
    options = Options(check_target(target, forms=True), check_widths(widths), check_chip(chip))
    if sources.needs_arguments(source):
        return _UnannotatedProgram(source, options)
    return _program(source, sources.read(source), options)
