"""Keeps the axes of size 1 that slices such as `A[:, 0:1]` leave, and DaCe's parser drops."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import numpy
from dace import subsets
from dace.frontend.python import newast
from dace.frontend.python.newast import ProgramVisitor

from tileflow.dace import syntax
from tileflow.dace.building import add_view, elementwise

#: By parser, whether each of NumPy's axes of the present target has size 1.
_target_axes: WeakKeyDictionary[ProgramVisitor, list[bool]] = WeakKeyDictionary()


_UPDATES = "tileflow_updates"


@dataclass
class _Attempt:
    drops_axes: bool
    #: The file, line and text of each slice that has a short axis.
    slices: list[tuple[str, int, str]] = field(default_factory=list)


_attempt: ContextVar[_Attempt] = ContextVar("attempt")


def settle[T](parse: Callable[[], T]) -> T:
    """Parses with NumPy's axes, or else with DaCe's, on which programs written for it may rely."""
    # DaCe prints the line of a failure, which matters only if no attempt succeeds.
    printed: list[str] = []
    vars(newast)["print"] = lambda *parts, **_: printed.append(" ".join(map(str, parts)))
    _attempt.set(first := _Attempt(drops_axes=False))
    try:
        return parse()
    except Exception as error:
        trace = printed.copy()
        if first.slices:
            _attempt.set(_Attempt(drops_axes=True))
            try:
                parsed = parse()
            except Exception:
                pass
            else:
                _warn(*first.slices[0], error)
                return parsed
        for line in trace:
            print(line)
        raise
    finally:
        vars(newast).pop("print", None)


def _warn(file: str, line: int, text: str, error: Exception) -> None:
    reason = str(error).partition("\n")[0]
    message = f"`{text}` and its like lose their axes of size 1, as in DaCe. With them: {reason}"
    warnings.warn_explicit(message, UserWarning, file, line)


def mark_updates(program: ast.AST) -> None:
    """The operand of an update always keeps its axes, also by way of a variable."""
    values = [node.value for node in ast.walk(program) if isinstance(node, ast.AugAssign)]
    names = {value.id for value in values if isinstance(value, ast.Name)}
    assignments = (node for node in ast.walk(program) if isinstance(node, ast.Assign))
    values += [node.value for node in assignments if ast.unparse(node.targets[0]) in names]
    for value in values:
        setattr(value, _UPDATES, True)


def _is_slice(item: ast.expr) -> bool:
    return isinstance(item, ast.Slice) or ast.unparse(item).startswith("slice(")


def _kinds(node: ast.expr, parsed: Any) -> Iterator[str]:
    """What each item is, once `...` is spelled out: "new", "short", "long" or "index"."""
    sizes = parsed.subset.size()
    items = [":" if _is_slice(item) else ast.unparse(item) for item in syntax.items_of(node)]
    gap = [*items, "..."].index("...")
    items[gap : gap + 1] = [":"] * (len(sizes) - sum(item not in ("None", "...") for item in items))
    remaining = iter(sizes)
    for item in items:
        if item == "None":
            yield "new"
        elif next(remaining) != 1:
            yield "long"
        else:
            yield "short" if item == ":" else "index"


def _is_kept(visitor: ProgramVisitor, node: ast.Subscript) -> bool:
    """Whether this attempt keeps the short axes of a slice, which it then remembers."""
    attempt = _attempt.get()
    if attempt.drops_axes and not hasattr(node, _UPDATES):
        return False
    attempt.slices.append((visitor.filename, node.lineno, ast.unparse(node)))
    return True


def keep(visitor: ProgramVisitor, node: ast.Subscript, parsed: Any) -> None:
    """Makes DaCe's memlet for a read of `A[:, 0:1]` into that of `A[:, None, 0]`."""
    kinds = list(_kinds(node, parsed))
    if {"long", "short"} <= set(kinds) and _is_kept(visitor, node):
        parts = [
            part for kind in kinds for part in (["new", "index"] if kind == "short" else [kind])
        ]
        parsed.new_axes = [position for position, part in enumerate(parts) if part == "new"]


def _model(visitor: ProgramVisitor, kinds: Sequence[str], parsed: Any, short: Any) -> list[int]:
    """NumPy's shape for a gather with `short` as each short slice. No two long axes are equal."""
    items: list[Any] = []
    sizes: list[int] = []
    for kind in kinds:
        if kind == "new":
            items.append(None)
            continue
        if (index := parsed.arrdims.get(len(sizes))) is None:
            items.append({"index": 0, "short": short, "long": slice(None)}[kind])
        else:
            shape = visitor.defined[index].shape if isinstance(index, str) else numpy.shape(index)
            unique = [1 if size == 1 else len(kinds) + 2 + k for k, size in enumerate(shape[::-1])]
            items.append(numpy.zeros(unique[::-1], int))
        sizes.append(1 if kind == "short" else len(sizes) + 2)
    return list(numpy.broadcast_to(False, sizes)[tuple(items)].shape)


def restore(visitor: ProgramVisitor, node: ast.Subscript, parsed: Any, gathered: str) -> str:
    """DaCe gathers `A[0, :, t]` for `A[0:1, :, t]`, which lacks an axis and has another order."""
    kinds = list(_kinds(node, parsed))
    array = visitor.sdfg.arrays[gathered]
    if "short" not in kinds or array.total_size == 1 or not _is_kept(visitor, node):
        return gathered
    wanted = _model(visitor, kinds, parsed, slice(None))
    places = (wanted.index(size) for size in _model(visitor, kinds, parsed, 0) if size != 1)
    axes = [0 if size == 1 else next(places) for size in array.shape]
    sizes = {axis: size for axis, size in zip(axes, array.shape, strict=True) if size != 1}
    shape = [sizes.get(axis, 1) for axis in range(len(wanted))]
    return elementwise(visitor, "{}", array.dtype, shape, (gathered, axes))


def note(visitor: ProgramVisitor, node: ast.expr, parsed: Any) -> None:
    """Remembers the axes of a memlet. The last one before an assignment is its target."""
    base = node.value if isinstance(node, ast.Subscript) else node
    kinds = _kinds(node, parsed) if isinstance(base, ast.Name) and not parsed.arrdims else ()
    _target_axes[visitor] = [kind != "long" for kind in kinds if kind != "index"]


def align(visitor: ProgramVisitor, value: Any) -> Any:
    """DaCe writes to the long axes of a target, so its value must lose the others too."""
    is_short = _target_axes.get(visitor)
    if not is_short or not isinstance(value, str) or value not in visitor.sdfg.arrays:
        return value
    array = visitor.sdfg.arrays[value]
    kept = long = [axis for axis, size in enumerate(array.shape) if size != 1]
    if len(long) < is_short.count(False):
        shift = len(is_short) - len(array.shape)
        kept = [a for a in range(len(array.shape)) if a + shift >= 0 and not is_short[a + shift]]
    if not long or len(kept) == len(array.shape) or not set(long) <= set(kept):
        return value
    return add_view(visitor, value, subsets.Range.from_array(array), kept)[0]
