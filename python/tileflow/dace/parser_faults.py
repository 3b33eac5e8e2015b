"""Keeps DaCe's parser from faults that cannot be seen in the SDFG afterwards."""

from __future__ import annotations

import ast
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import dace
from dace import data, subsets
from dace.frontend.python.newast import ProgramVisitor

from tileflow.dace import versions

type _Operand = Any  # A name, a number, or a name with a subset.

_add_transient_like = dace.SDFG.add_temp_transient_like
_add_assignment = ProgramVisitor._add_assignment
_add_update = ProgramVisitor._add_aug_assignment
_lock = threading.RLock()


@contextmanager
def avoided() -> Iterator[None]:
    """DaCe has no hooks for these, so its methods are replaced for the time of a parse."""
    methods: list[tuple[type, str, object]] = [(dace.SDFG, "add_temp_transient_like", _array_like)]
    # The other two rely on views with steps, which DaCe 1 simplifies wrongly.
    if not versions.IS_DACE_1:
        methods.append((ProgramVisitor, "_add_assignment", _assign))
        methods.append((ProgramVisitor, "_add_aug_assignment", _update))
    with _lock, ExitStack() as restore:
        for owner, name, method in methods:
            restore.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, method)
        yield


def _array_like(sdfg: dace.SDFG, like: data.Data, *args: Any, **kwargs: Any) -> Any:
    """DaCe makes the result of `flip(view)` a view of nothing, and may drop it as dead code."""
    if isinstance(like, data.ArrayView):
        like = data.Array(like.dtype, like.shape, storage=like.storage, debuginfo=like.debuginfo)
    return _add_transient_like(sdfg, like, *args, **kwargs)


def _assign(
    visitor: ProgramVisitor,
    node: ast.AST,
    target: _Operand,
    operand: _Operand,
    op: str | None = None,
    mask: str | None = None,
    *indices: Any,
) -> None:
    """DaCe steps through `row` too in `A[:, ::2] = row`, and in a conflicting `A[::2] += row`."""
    rank = _rank(visitor, operand)
    if rank and (op or rank < _rank(visitor, target)) and not any(indices):
        target = _without_steps(visitor, target)
    _add_assignment(visitor, node, target, operand, op, mask, *indices)


def _update(
    visitor: ProgramVisitor,
    node: ast.AST,
    read: _Operand,
    written: _Operand,
    operand: _Operand,
    op: str,
    mask: str | None = None,
    *indices: Any,
) -> None:
    """DaCe drops the step of `A[::2] += B`, so the update goes through a view."""
    if _rank(visitor, operand) and not any(indices):
        read, written = _without_steps(visitor, read), _without_steps(visitor, written)
    _add_update(visitor, node, read, written, operand, op, mask, *indices)


def _rank(visitor: ProgramVisitor, operand: _Operand) -> int:
    """The number of axes that may have several elements."""
    name, subset = operand if isinstance(operand, tuple) else (operand, None)
    if not isinstance(name, str) or name not in visitor.sdfg.arrays:
        return 0
    shape = visitor.sdfg.arrays[name].shape if subset is None else subset.size()
    return sum(size != 1 for size in shape)


def _without_steps(visitor: ProgramVisitor, target: _Operand) -> _Operand:
    name, subset = target if isinstance(target, tuple) else (target, None)
    if not isinstance(subset, subsets.Range) or all(step == 1 for _, _, step in subset.ranges):
        return target
    base = visitor.sdfg.arrays[name]
    strides = [s * step for s, (_, _, step) in zip(base.strides, subset.ranges, strict=True)]
    view, descriptor = visitor.sdfg.add_view(
        name, subset.size(), base.dtype, base.storage, strides=strides, find_new_name=True
    )
    whole = subsets.Range.from_array(descriptor)
    visitor.views[view] = name, dace.Memlet(data=name, subset=subset, other_subset=whole)
    return view, subsets.Range.from_array(descriptor)
