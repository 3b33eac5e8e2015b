"""A program while it is drawn: its text so far, and what is in scope."""

import contextlib
import itertools
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from hypothesis import strategies as st

#: However small a slice is, its kernel takes as long on `sim` as this many elements.
_LAUNCH = 32


def plus(text: str, number: int) -> str:
    return f"{text} {'-+'[number > 0]} {abs(number)}" if number else text


@dataclass(frozen=True)
class Axis:
    """`scale * size + pad` elements. A size is a symbol or a literal, or a formula of them."""

    size: str
    pad: int = 0
    scale: int = 1

    def __str__(self) -> str:
        return plus(self.size if self.scale == 1 else f"{self.scale} * {self.size}", self.pad)


@dataclass(frozen=True)
class Counter:
    """A loop's variable, which stays within `range(below, size - above)`."""

    name: str
    size: str
    below: int = 0
    above: int = 0
    #: The part of that range that it covers, on average.
    share: float = 1


@dataclass(frozen=True)
class Extent:
    """The length of a slice: every `step`-th of `size - less`, or all on one side of a counter."""

    size: str
    less: int = 0
    step: int = 1
    before: Counter | None = None
    after: Counter | None = None

    @property
    def is_plain(self) -> bool:
        return self == Extent(self.size, self.less)


@dataclass(frozen=True)
class Variable:
    """An array, or without axes a scalar."""

    name: str
    dtype: str
    axes: tuple[Axis, ...] = ()


class Draft:
    """Every choice is a draw whose first option is the simplest, so that programs shrink."""

    def __init__(self, draw: st.DrawFn, for_dace: bool) -> None:
        self._draw = draw
        self.sizes: Sequence[str] = ()
        self.dtypes: Sequence[str] = ()
        #: Whether to keep to what DaCe's parser takes, and means what NumPy does by.
        self.for_dace = for_dace
        self.arrays: list[Variable] = []
        self.scalars: list[Variable] = []
        self.counters: list[Counter] = []
        #: If there are any, the only arrays that expressions should read.
        self.focus: Sequence[Variable] = ()
        self._parameters: list[Variable] = []
        self._lines: list[str] = []
        self._depth = 1
        self._numbers = itertools.count()
        self._costs: list[tuple[tuple[Counter, ...], tuple[str, ...]]] = []

    def integer(self, least: int, most: int) -> int:
        return self.pick(sorted(range(least, most + 1), key=abs))

    def pick[T](self, options: Sequence[T]) -> T:
        return options[self._draw(st.integers(0, len(options) - 1))]

    def weighted[T](self, weights: Mapping[T, int]) -> T:
        return self.pick([option for option, weight in weights.items() for _ in range(weight)])

    def one_in(self, count: int) -> bool:
        return self.integer(1, count) == count

    def repeats(self, least: int, most: int) -> Iterator[int]:
        """Draws before each turn, so that the shrinker can cut one out."""
        for turn in range(most):
            if turn >= least and self.integer(0, 2) == 0:
                return
            yield turn

    def fill(self, form: str, **makers: Callable[[], str]) -> str:
        """Makes each field that a form has, once. The maker `x_y` serves `{x}` and `{y}`."""
        by_field = {field: make for key, make in makers.items() for field in key.split("_")}
        fields = dict.fromkeys(re.findall(r"{(\w+)}", form))
        return form.format_map({field: by_field[field]() for field in fields})

    def name(self, stem: str) -> str:
        return f"{stem}{next(self._numbers)}"

    def parameter(self, stem: str, dtype: str, axes: Sequence[Axis] = ()) -> Variable:
        """Adds a parameter that only the caller knows of."""
        self._parameters.append(Variable(self.name(stem), dtype, tuple(axes)))
        return self._parameters[-1]

    def array(self, dtype: str, axes: Sequence[Axis]) -> Variable:
        """Adds a parameter that any later statement may use."""
        self.arrays.append(self.parameter("a", dtype, axes))
        return self.arrays[-1]

    def line(self, text: str) -> None:
        self._lines.append("    " * self._depth + text)
        self.visits([])

    def visits(self, sizes: Sequence[str]) -> None:
        """Notes that the statement under way touches a box of elements."""
        self._costs.append((tuple(self.counters), tuple(sizes)))

    @contextlib.contextmanager
    def block(self, header: str, *counters: Counter) -> Iterator[None]:
        self.line(f"{header}:")
        outer = self.arrays.copy(), self.scalars.copy(), self.counters
        self.counters = [*self.counters, *counters]
        self._depth += 1
        yield
        self._depth -= 1
        self.arrays = [a for a in self.arrays if a in outer[0] or a in self._parameters]
        self.scalars, self.counters = outer[1:]

    @contextlib.contextmanager
    def focused(self, arrays: Sequence[Variable]) -> Iterator[None]:
        outer, self.focus = self.focus, arrays
        yield
        self.focus = outer

    def source(self) -> str:
        def declare(parameter: Variable) -> str:
            shape = f"[{', '.join(map(str, parameter.axes))}]" if parameter.axes else ""
            return f"    {parameter.name}: dace.{parameter.dtype}{shape},"

        return "\n".join(["def generated(", *map(declare, self._parameters), "):", *self._lines])

    def cost(self, sizes: Mapping[str, int]) -> tuple[float, float]:
        """Estimates the statements that Python runs, and the elements that they touch."""

        def value(size: str) -> int:
            return max(eval(size, dict.fromkeys(self.sizes, 1) | dict(sizes)), 1)

        whole = [((), [axis.size for axis in p.axes]) for p in self._parameters]
        statements = elements = 0.0
        for counters, box in self._costs + whole:
            trips = math.prod(value(counter.size) * counter.share for counter in counters)
            statements += 0 if box else trips
            elements += trips * max(math.prod(map(value, box)), _LAUNCH if box else 1)
        return statements, elements
