"""Draws calls of NumPy's functions, on operands of mixed types. Only DaCe knows them.

A call has a signature like that of an einsum, with spaces between the axes. In its text, `{0}` is
an operand, `{i}` the size of an axis, and `{type}` the type that the result would have anyway.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from generated import expressions as e
from generated.draft import Axis, Draft, Extent
from generated.program import kind_of

_JOINS = {
    "i, j -> i+j": ["np.concatenate(({0}, {1}))", "np.hstack([{0}, {1}])"],
    "i j, k j -> i+k j": ["np.concatenate([{0}, {1}])", "np.vstack(({0}, {1}))"],
    "i j, i k -> i j+k": ["np.concatenate(({0}, {1}), axis=-1)", "np.hstack(({0}, {1}))"],
    "i j, k -> i*j+k": ["np.concatenate(({0}, {1}), axis=None)"],
    "i j, j -> i+1 j": ["np.vstack(({0}, {1}))"],
    "i, i -> 2 i": ["np.stack(({0}, {1}))", "np.vstack([{0}, {1}])"],
    "i, i, i -> i 3": ["np.stack([{0}, {1}, {2}], axis=1)", "np.column_stack(({0}, {1}, {2}))"],
    "i j, i j -> i j 2": ["np.stack(({0}, {1}), -1)", "np.dstack(({0}, {1}))"],
}
_PRODUCTS = {
    "k, k ->": ["np.dot({0}, {1})", "np.matmul({0}, {1})", "np.einsum('k,k', {0}, {1})"],
    "i k, k -> i": ["np.dot({0}, {1})", "np.matmul({0}, {1})", "np.einsum('ik,k->i', {0}, {1})"],
    "k, k i -> i": ["np.dot({0}, {1})", "np.einsum('k,ki', {0}, {1})"],
    "i k, k j -> i j": ["np.dot({0}, {1})", "np.matmul({0}, {1})", "np.einsum('ik,kj', {0}, {1})"],
    "j k, i k -> i j": ["np.einsum('jk,ik->ij', {0}, {1})"],
    "i k, i k -> i": ["np.einsum('ik,ik->i', {0}, {1})"],
    "i, j -> i j": ["np.outer({0}, {1})", "np.einsum('i,j->ij', {0}, {1})"],
    "i i -> i": ["np.einsum('ii->i', {0})"],
}
_REDUCTIONS = {
    "k ->": ["np.prod({0}, dtype={type})", "np.int64(np.argmax({0}))", "np.int64({0}.argmin())"],
    "j k ->": ["{0}.sum(dtype={type})", "np.int64(np.argmin({0}))"],
    "k i -> i": ["{0}.prod(0, dtype={type})", "np.argmax({0}, axis=0).astype(np.int64)"],
    "i k -> i": ["{0}.sum(axis=1, dtype={type})", "np.argmin({0}, axis=-1).astype(np.int64)"],
    "i k -> i 1": ["np.sum({0}, axis=1, dtype={type}, keepdims=True)", "{0}.max(1, keepdims=True)"],
    "k i -> 1 i": ["{0}.sum(0, dtype={type}, keepdims=True)", "np.min({0}, 0, keepdims=True)"],
}
_SCANS = {
    "i -> i": [
        "np.cumsum({0})",
        "np.add.accumulate({0}, dtype={type})",
        "np.maximum.accumulate({0})",
        "np.subtract.accumulate({0})",
    ],
    "i j -> i j": ["np.cumsum({0}, axis=1)", "{0}.cumsum(0)", "np.minimum.accumulate({0}, axis=1)"],
    "i j -> i*j": ["np.cumsum({0})"],
}
_REARRANGEMENTS = {
    "i j -> i*j": ["{0}.reshape(-1)", "{0}.flatten()", "{0}.ravel()", "{0}.flatten('F')"],
    "j i -> i j": [
        "{0}.T",
        "{0}.transpose()",
        "{0}.reshape(-1, {j})",
        "np.reshape({0}, ({i}, -1))",
        "{0}.reshape(({i}, {j}), order='F')",
    ],
    "j k i -> i j k": ["np.transpose({0}, (2, 0, 1))"],
    "i j k -> i j*k": ["{0}.reshape({i}, -1)"],
    "i -> i 1": ["{0}.reshape(-1, 1)"],
    "i j -> i j": ["np.flip({0}, 0)", "np.flip({0}, axis=-1)"],
}
_ELEMENTWISE = {
    "i, i, i -> i": ["np.clip({0}, {1}, {2})"],
    "i j, j, -> i j": ["np.clip({0}, {1}, {2})", "{0}.clip({2}, {1})"],
    "i -> i": ["np.clip({0}, 1, 3)", "{0}.astype(float)", "np.zeros_like({0})"],
    "i j -> i j": ["np.clip({0}, None, 2)", "np.full_like({0}, 3)", "np.ones_like({0})"],
    "j -> i j": ["np.full(({i}, {j}), {0})"],
    " -> i": ["np.full({i}, {0})", "np.arange({i})", "np.arange({i}, 0, -1)", "np.full({i}, 2.0)"],
}


@dataclass(frozen=True)
class _Call:
    text: str
    operands: list[list[str]]
    result: list[str]

    def result_type(self, dtypes: list[str]) -> str | None:
        """None where NumPy refuses the types, or gives complex numbers an order."""
        ordered = ("max", "min", "clip", "float")
        if "c" in map(kind_of, dtypes) and any(word in self.text for word in ordered):
            return None
        samples = [np.ones([2] * len(x), t) for x, t in zip(self.operands, dtypes, strict=True)]
        text = self.text.format(*(f"x[{n}]" for n in range(3)), i=2, j=2, k=2, type=None)
        try:
            return eval(text, {"np": np, "x": samples}).dtype.name
        except TypeError:
            return None


def _calls(table: Mapping[str, list[str]]) -> list[_Call]:
    calls = []
    for signature, texts in table.items():
        operands, result = signature.split("->")
        axes = [operand.split() for operand in operands.split(",")]
        calls += [_Call(text, axes if "{0}" in text else [], result.split()) for text in texts]
    return calls


_TABLES = _ELEMENTWISE, _JOINS, _PRODUCTS, _REDUCTIONS, _SCANS, _REARRANGEMENTS
_CALLS = [call for table in _TABLES for call in _calls(table)]
_OTHER_TYPES = ["float64", "int32", "float32", "uint8", "bool", "int64", "int8"]


def _draw(
    d: Draft, call: _Call, extents: Mapping[str, Extent], depth: int, halves: bool = False
) -> tuple[str, str]:
    """The text of a call, and its type."""
    dtypes = [d.pick(_OTHER_TYPES if d.one_in(3) else d.dtypes) for _ in call.operands]
    if not call.result_type(dtypes):
        dtypes = ["int32"] * len(dtypes)
    operands = []
    for letters, dtype in zip(call.operands, dtypes, strict=True):
        shape = [extents[letter] for letter in letters]
        is_nested = depth and d.one_in(4)
        text = (
            value(d, shape, dtype, 0) if is_nested else e.expression(d, shape, dtype, d.one_in(4))
        )
        # A whole number would survive being taken for an integer.
        if halves and kind_of(dtype) == "f" and d.one_in(2):
            text = f"({text} * {e.number(dtype, 0.5)})"
        operands.append(text)
    d.visits([extents[letter].size for letter in "ijk" if letter in set().union(*call.operands)])
    dtype, sizes = call.result_type(dtypes), {letter: x.size for letter, x in extents.items()}
    return call.text.format(*operands, **sizes, type=e.type_name(dtype)), dtype


def _whole_axes(d: Draft) -> dict[str, Extent]:
    return {letter: Extent(d.pick(d.sizes)) for letter in "ijk"}


def value(d: Draft, shape: e.Shape, dtype: str, depth: int = 1) -> str:
    """A call that has this shape, converted to this type."""
    extents = _whole_axes(d) | dict(zip("ijk", shape, strict=False))
    cut = [f"{{{letter}}}" for letter, x in extents.items() if x != Extent(x.size)]
    calls = [call for call in _CALLS if call.result == list("ijk"[: len(shape)])]
    call = d.pick([call for call in calls if not any(size in call.text for size in cut)])
    text, own = _draw(d, call, extents, depth)
    return e.convert(text, shape, own, dtype)


def store(d: Draft) -> None:
    """Stores any call in an array of its own, as nothing else may compute with halves."""
    call, extents = d.pick(_CALLS), _whole_axes(d)
    text, dtype = _draw(d, call, extents, 1, halves=True)
    sizes = str.maketrans({letter: extent.size for letter, extent in extents.items()})
    out = d.parameter("out", dtype, [Axis(size.translate(sizes)) for size in call.result or "2"])
    d.line(f"{out.name}[{':' if call.result else 0}] = {text}")
