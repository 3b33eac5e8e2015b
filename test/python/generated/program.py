"""A generated program, and the cases that it runs on."""

import ast
import functools
import re
import textwrap
from dataclasses import dataclass

import ml_dtypes
import numpy as np
from programs.samples import LAYOUTS

SYMBOLS = ("M", "N", "K", "T")
MIXED = "mixed"


def numpy_type(name: str) -> np.dtype:
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def kind_of(name: str) -> str:
    """NumPy's letter for a type, with bfloat16 among the floats."""
    return "f" if name == "bfloat16" else np.dtype(name).kind


@dataclass(frozen=True)
class Parameter:
    """An array, or without a shape a scalar.

    One like `to_N_3` holds indices into `N` elements, and one like `halves3` halves and NaN.
    """

    name: str
    dtype: str
    shape: tuple[ast.expr, ...]


@dataclass(frozen=True)
class Case:
    """The arguments of one call. `layout` is a key of `LAYOUTS`, or MIXED to give each its own."""

    sizes: dict[str, int]
    layout: str = "packed"
    seed: int = 0


@dataclass(frozen=True)
class Program:
    """A function called `generated`, and the way to compile it."""

    source: str
    front_end: str
    widths: tuple[int, ...] | None = None
    #: Unless it is 0, the seed of the answers to all that tuning may choose.
    tuning: int = 0

    @property
    def text(self) -> str:
        return textwrap.dedent(self.source).strip() + "\n"

    def parse(self) -> ast.FunctionDef:
        return ast.parse(self.text).body[0]

    @functools.cached_property
    def parameters(self) -> list[Parameter]:
        return [_parameter(argument) for argument in self.parse().args.args]

    def arguments(self, case: Case) -> list[np.ndarray | np.generic]:
        return [_argument(parameter, case) for parameter in self.parameters]


def _parameter(argument: ast.arg) -> Parameter:
    match argument.annotation:
        case ast.Subscript(value=element, slice=ast.Tuple(elts=shape)):
            pass
        case ast.Subscript(value=element, slice=size):
            shape = [size]
        case element:
            shape = []
    return Parameter(argument.arg, element.attr.rstrip("_"), tuple(shape))


def _argument(parameter: Parameter, case: Case) -> np.ndarray | np.generic:
    # Seeded by name, so that an array keeps its values while others are shrunk away.
    random = np.random.default_rng([case.seed, *parameter.name.encode()])
    shape = [eval(ast.unparse(size), dict(case.sizes)) for size in parameter.shape]
    if indexed := re.fullmatch(r"to_(\w+)_\d+", parameter.name):
        bound = eval(indexed[1], dict(case.sizes))
        values = random.integers(-bound, max(bound, 1), shape)
    elif parameter.name.startswith("halves"):
        values = random.choice([0.5, 0.5, np.nan, 0, 1, -0.5, 1.5, -2], shape)
    else:
        values = _values(random, parameter.dtype, shape)
    values = np.asarray(values).astype(numpy_type(parameter.dtype))
    if not shape:
        return values[()]
    return LAYOUTS[random.choice(list(LAYOUTS)) if case.layout == MIXED else case.layout](values)


def _values(random: np.random.Generator, dtype: str, shape: list[int]) -> np.ndarray:
    small = random.integers(-4, 5, shape)
    match kind_of(dtype):
        case "b":
            return small > 0
        case "c":
            return small + 1j * random.integers(-4, 5, shape)
        case "i" | "u" if random.random() < 0.25:
            return random.integers(-(2**63), 2**63, shape)
        case "u":
            return small + 4
    return small
