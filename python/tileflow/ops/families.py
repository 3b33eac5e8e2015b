"""Chooses and compiles a program for the devices, types and options of each call."""

import functools
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, override

import torch

import tileflow
from tileflow import sizes
from tileflow.errors import ArgumentError
from tileflow.formulas.tracing import Formula
from tileflow.options import FORMS, check_target
from tileflow.program import Program

type Results = tuple[torch.Tensor | None, ...]


class Implementation(ABC):
    """What an op computes. A result that a call does not produce is None."""

    def __init__(self, parameters: Mapping[str, str], results: Sequence[str]) -> None:
        #: The type of each parameter, as a PyTorch schema spells it.
        self.parameters = parameters
        self.results = tuple(results)

    @abstractmethod
    def run(self, *args: Any) -> Results:
        """Compute the results."""

    @abstractmethod
    def allocate(self, *args: Any) -> Results:
        """Return empty tensors like the results. The arguments may have symbolic sizes."""


def device_of(arguments: Mapping[str, Any]) -> torch.device:
    """Return the device that all the tensors are on."""
    names = {v.device: name for name, v in arguments.items() if isinstance(v, torch.Tensor)}
    if len(names) > 1:
        places = " and ".join(f"'{name}' is on {device}" for device, name in names.items())
        raise ArgumentError(f"{places}, but all must be on the same device")
    [(device, name)] = names.items()
    if device.type not in ("cpu", "cuda", "meta"):
        raise ArgumentError(f"'{name}' is on {device}, but must be on the CPU or a CUDA device")
    return device


class _Member(NamedTuple):
    program: Program
    run: Callable[..., Results]


class Family(Implementation):
    """Programs that differ in target, tensors' types and ranks, or `str` or `bool` options."""

    def __init__(self, parameters: Mapping[str, str], results: Sequence[str]) -> None:
        super().__init__(parameters, results)
        self._members: dict[Hashable, _Member] = {}

        # Like a program's shortcut, these functions are generated so as to be free of loops.
        self._arguments = ", ".join(f"v{i}" for i in range(len(parameters)))
        terms = {
            "Tensor": "{0}.dtype, {0}.device, {0}.ndim, ",
            "Tensor?": "{0} is None or ({0}.dtype, {0}.device), ",
            "str": "{0}, ",
            "bool": "{0}, ",
        }
        kinds = list(parameters.values())
        key = "".join(terms.get(kind, "").format(f"v{i}") for i, kind in enumerate(kinds))
        key += f"v{kinds.index('Tensor')}.is_cuda or getenv('TILEFLOW_TARGET')"
        self._key = eval(f"lambda {self._arguments}: ({key})", {"getenv": os.environ.get})

    @abstractmethod
    def compile(self, arguments: Mapping[str, Any], target: str) -> Program:
        """Return a program whose parameters are named after some of `arguments`."""

    def program(self, *args: Any) -> Program:
        """Return the program that a call with these arguments runs."""
        return self._member(args).program

    @override
    def run(self, *args: Any) -> Results:
        try:
            member = self._members.get(self._key(*args))
        except (AttributeError, TypeError):
            member = None
        return (member or self._member(args)).run(*args)

    @override
    def allocate(self, *args: Any) -> Results:
        program, arguments = self.program(*args), dict(zip(self.parameters, args, strict=True))
        manifest, device = program.manifest, device_of(arguments)
        values = {name: arguments[name] for name in manifest.size_names & arguments.keys()}
        equations = [
            sizes.Equation(size, found, parameter.name)
            for parameter in manifest.with_role("positional")
            if parameter.is_array
            for size, found in zip(parameter.shape, arguments[parameter.name].shape, strict=False)
            if size is not None
        ]
        sizes.infer(equations, values)
        tensors = [
            torch.empty(
                [torch.sym_max(0, sizes.evaluate(size or 0, values)) for size in result.shape],
                dtype=getattr(torch, result.dtype),
                device=device,
            )
            for result in manifest.with_role("result")
        ]
        return tuple(None if k is None else tensors[k] for k in self._places(program))

    def _places(self, program: Program) -> list[int | None]:
        """Return the position of each result among those of the program."""
        places = {p.name: k for k, p in enumerate(program.manifest.with_role("result"))}
        return [places.get(name) for name in self.results]

    def _member(self, args: Sequence[Any]) -> _Member:
        if len(args) != len(self.parameters):
            raise ArgumentError(
                f"{len(args)} arguments are given, but the op takes {', '.join(self.parameters)}"
            )
        arguments = dict(zip(self.parameters, args, strict=True))
        for name, value in arguments.items():
            if self.parameters[name] in ("Tensor", "Tensor" if value is None else "Tensor?"):
                check_tensor(name, value)
        key = self._key(*args)
        if key not in self._members:
            wanted = check_target(None, forms=True)
            on_host = "sim" if wanted == "sim" else "cpu"
            target = "cuda" if device_of(arguments).type == "cuda" else on_host
            target = wanted if wanted in FORMS else target
            program = self.compile(arguments, target)
            self._members[key] = _Member(program, self._caller(program))
        return self._members[key]

    def _caller(self, program: Program) -> Callable[..., Results]:
        variables = {name: f"v{i}" for i, name in enumerate(self.parameters)}
        manifest = program.manifest
        passed = [variables[p.name] for p in manifest.with_role("positional")]
        symbols = [p.name for p in manifest.with_role("symbol") if p.name in variables]
        passed += [f"**{{{name!r}: {variables[name]}}}" for name in symbols]
        result = "r" if len(manifest.with_role("result")) == 1 else "r[{}]"
        picks = ["None" if k is None else result.format(k) for k in self._places(program)]
        namespace: dict[str, Any] = {"program": program.__call__}
        exec(
            f"def run({self._arguments}):\n"
            f"    r = program({', '.join(passed)})\n"
            f"    return ({''.join(f'{pick}, ' for pick in picks)})",
            namespace,
        )
        run: Callable[..., Results] = namespace["run"]
        return run


def check_tensor(name: str, value: object) -> None:
    """Refuse anything but a tensor."""
    if not isinstance(value, torch.Tensor):
        raise ArgumentError(f"'{name}' is a {type(value).__name__}, but must be a PyTorch tensor")


class Traced(Family):
    """The programs of a formula."""

    def __init__(self, formula: Formula) -> None:
        super().__init__(formula.parameters, formula.results)
        self._formula = formula

    @override
    def compile(self, arguments: Mapping[str, Any], target: str) -> Program:
        return tileflow.compile(self._formula.source(arguments, target), target)


class UserProgram(Family):
    """Anything that `tileflow.compile` takes. Its results are matched by position."""

    def __init__(self, source: object, results: Sequence[str] | None) -> None:
        self._for_target = functools.cache(functools.partial(tileflow.compile, source))
        manifest = self._for_target("cpu").manifest
        positional, returned = manifest.with_role("positional"), manifest.with_role("result")

        def refusal(problem: str) -> ArgumentError:
            return ArgumentError(f"{manifest.signature} cannot be an op: {problem}")

        if written := [p.name for p in positional if p.written]:
            raise refusal(f"it writes its argument '{written[0]}'; return a new array instead")
        if not returned or not any(p.is_array for p in positional):
            raise refusal("it must take an array and return one")
        if any(None in p.shape for p in returned):
            raise refusal("it does not state the shape of each result")
        if results is not None and len(results) != len(returned):
            raise refusal(f"it has {len(returned)} results, but {len(results)} are named")
        names = [*(p.name for p in positional), *(results or ())]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise refusal(f"'{repeated[0]}' names two of its parameters and results")

        scalars = {"bool": "bool", "float": "float", "bfloat": "float", "complex": "complex"}
        parameters = {
            p.name: "Tensor" if p.is_array else scalars.get(p.dtype.rstrip("0123456789"), "SymInt")
            for p in positional
        }
        inferred = {name for p in positional for size in p.shape for name in sizes.names(size)}
        for symbol in manifest.with_role("symbol"):
            if symbol.name not in inferred and (symbol.used or symbol.name in manifest.size_names):
                parameters[symbol.name] = "SymInt"
        super().__init__(parameters, results or [p.name for p in returned])

    @override
    def compile(self, arguments: Mapping[str, Any], target: str) -> Program:
        return self._for_target(target)

    @override
    def _places(self, program: Program) -> list[int | None]:
        return list(range(len(self.results)))
