"""The size expressions of a manifest, and how symbols follow from shapes."""

import bisect
import functools
import operator
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

type Size = int | str | tuple[str, Size, Size]


def _truncating_div(a: int, b: int) -> int:
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def _power(base: int, exponent: int) -> int:
    """Round toward zero. A power beyond 64 bits is no size, so it need not be exact."""
    if abs(base) == 1:
        return base if exponent % 2 else 1
    return 0 if exponent < 0 else int(base ** min(exponent, 64))


_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "floordiv": operator.floordiv,
    "ceildiv": lambda a, b: -(-a // b),
    "div": _truncating_div,
    "rem": lambda a, b: a - b * _truncating_div(a, b),
    "pow": _power,
    "min": min,
    "max": max,
}
_INFIX = {"add": "+", "sub": "-", "mul": "*", "floordiv": "//", "pow": "**"}

_NO_BRACKETS = {("add", "add"), ("add", "mul"), ("sub", "mul"), ("mul", "mul")}


def from_json(size: Any) -> Any:
    """Turn the lists of a size, or of a shape, into tuples."""
    return tuple(map(from_json, size)) if isinstance(size, list) else size


def names(size: Size | None) -> set[str]:
    """Return the scalars that `size` depends on."""
    if isinstance(size, tuple):
        return names(size[1]) | names(size[2])
    return {size} if isinstance(size, str) else set()


def evaluate(size: Size, values: Mapping[str, int]) -> int:
    """Return the value of `size`, which may be negative."""
    if isinstance(size, tuple):
        return _OPERATORS[size[0]](evaluate(size[1], values), evaluate(size[2], values))
    return values[size] if isinstance(size, str) else size


def render(size: Size | None, *, nested: bool = False) -> str:
    """Spell `size` as a user would."""
    if not isinstance(size, tuple):
        return "any" if size is None else str(size)
    op, left, right = size
    if op == "add" and isinstance(right, int) and right < 0:
        op, right = "sub", -right
    if op not in _INFIX:
        return f"{op}({render(left)}, {render(right)})"
    parts = (
        render(part, nested=not (isinstance(part, tuple) and (op, part[0]) in _NO_BRACKETS))
        for part in (left, right)
    )
    text = f" {_INFIX[op]} ".join(parts)
    return f"({text})" if nested else text


def _terms(size: Size) -> Counter[tuple[Size, ...]]:
    """Return the coefficient of each product. Only a number is multiplied into a sum."""
    if isinstance(size, int):
        return Counter({(): size})
    if isinstance(size, str) or size[0] not in ("add", "mul") or _is_shifted(size):
        return Counter({(size,): 1})
    left, right = _terms(size[1]), _terms(size[2])
    if size[0] == "add":
        left.update(right)
        return left
    if any(left) and any(right):
        left = left if len(left) == 1 else Counter({(size[1],): 1})
        right = right if len(right) == 1 else Counter({(size[2],): 1})
    return Counter({tuple(sorted(a + b, key=str)): left[a] * right[b] for a in left for b in right})


def _is_shifted(size: tuple[str, Size, Size]) -> bool:
    return size[0] == "add" and isinstance(size[1], str) and isinstance(size[2], int)


def collect(size: Size) -> Size:
    """Return `size` with like terms added up."""

    def joined(op: str, parts: Sequence[Size]) -> Size:
        return functools.reduce(lambda left, right: (op, left, right), parts)

    terms = sorted(_terms(size).items(), key=lambda term: -len(term[0]))
    return joined("add", [joined("mul", [factor, *product]) for product, factor in terms])


class Equation(NamedTuple):
    """A dimension of the argument `origin`: its declared size, and the one that was found."""

    size: Size
    found: int
    origin: str


type _Linear = dict[str, int]
"""The coefficient of each unknown, and under "" the constant. Zeros are left out."""


def _combine(a: int, x: _Linear, b: int, y: _Linear) -> _Linear:
    terms = {name: a * x.get(name, 0) + b * y.get(name, 0) for name in x | y}
    return {name: factor for name, factor in terms.items() if factor}


def _linearise(size: Size, values: Mapping[str, int]) -> _Linear | None:
    if names(size) <= values.keys():
        return _combine(evaluate(size, values), {"": 1}, 0, {})
    if not isinstance(size, tuple):
        return {str(size): 1}
    left, right = _linearise(size[1], values), _linearise(size[2], values)
    if left is None or right is None:
        return None
    if size[0] in ("add", "sub"):
        return _combine(1, left, 1 if size[0] == "add" else -1, right)
    for factor, other in ((left, right), (right, left)):
        if size[0] == "mul" and factor.keys() <= {""}:
            return _combine(factor.get("", 0), other, 0, {})
    return None


type _Solution = tuple[str, int, str]
"""A symbol, its value, and the argument that it follows from."""


def _solve_linear(equations: Sequence[Equation], values: Mapping[str, int]) -> _Solution | None:
    """Eliminate until an equation has one unknown. Rounding is left for the shape check."""
    rows = [
        (_combine(1, row, -found, {"": 1}), origin)
        for size, found, origin in equations
        if (row := _linearise(size, values)) is not None
    ]
    while rows := [entry for entry in rows if entry[0].keys() - {""}]:
        rows.sort(key=lambda entry: len(entry[0].keys() - {""}))
        pivot, origin = rows.pop(0)
        name, *others = sorted(pivot.keys() - {""})
        if not others:
            return name, -pivot.get("", 0) // pivot[name], origin
        rows = [(_combine(pivot[name], row, -row.get(name, 0), pivot), at) for row, at in rows]
    return None


def _solve_growing(equations: Sequence[Equation], values: Mapping[str, int]) -> _Solution | None:
    """Search for the only value that fits a size such as N * N. N // 2 has two, and so none."""
    for size, found, origin in equations:
        if len(unknown := names(size) - values.keys()) != 1:
            continue
        name = unknown.pop()

        def at(value: int, size: Size = size, name: str = name) -> int:
            return evaluate(size, {**values, name: value})

        value = bisect.bisect_left(range(1 << 62), found, lo=1, key=at)
        if at(value) == found != at(value + 1):
            return name, value, origin
    return None


def infer(equations: Sequence[Equation], values: dict[str, int]) -> dict[str, str]:
    """Add the symbols that `equations` determine to `values`, and return where each is from."""
    # Any size below 1 gives an empty dimension, so those are asked last.
    exact = [equation for equation in equations if equation.found > 0]
    origins = {}
    for size, found, origin in exact:
        if isinstance(size, str) and size not in values:
            values[size], origins[size] = found, origin
    unknown = {name for equation in equations for name in names(equation.size)} - values.keys()
    while unknown - values.keys() and (
        solution := _solve_linear(exact, values)
        or _solve_growing(exact, values)
        or _solve_linear(equations, values)
    ):
        name, values[name], origins[name] = solution
    return origins
