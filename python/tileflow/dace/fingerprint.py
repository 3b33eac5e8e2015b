"""A digest of all that an SDFG holds, the same in every process.

DaCe's own hash leaves out source lines and names, and takes as long as a translation. This one
reads every attribute of every object, so an attribute that a new DaCe adds can cost a hit, but
cannot cause a wrong one.
"""

from __future__ import annotations

import contextlib
import enum
import gc
import hashlib
import marshal
from collections import OrderedDict
from collections.abc import Callable
from itertools import chain, compress, count, filterfalse, repeat
from operator import is_
from typing import Any

import dace
import numpy
import sympy
from dace.sdfg.graph import OrderedDiGraph
from dace.sdfg.sdfg import NestedDict
from dace.sdfg.state import ControlFlowRegion, SDFGState
from dace.subsets import Range

_ATOMS = frozenset({type(None), bool, int, float, complex, str})
# The behaviour of a class from elsewhere is code that no key covers.
_PACKAGES = ("ast", "builtins", "ctypes", "dace", "ml_dtypes", "numpy", "sympy")
# Random names, history, and what the other attributes determine.
_IGNORED: dict[type, set[str]] = {
    object: {"_guid"},
    dace.Memlet: {"_edge", "_sdfg", "_state"},
    dace.data.Array: {"_packed_c_strides", "_packed_fortran_strides"},
    OrderedDiGraph: {"_cfg_list", "_edges", "_nodes", "_nx"},
    SDFGState: {
        "_scope_dict_tochildren_cached",
        "_scope_dict_toparent_cached",
        "_scope_leaves_cached",
        "_scope_tree_cached",
    },
    dace.SDFG: {"_build_folder", "_orig_sdfg", "_transformation_hist", "compile", "sourcecode"},
}


class _OpaqueError(Exception):
    """A value cannot be described in full."""


def fingerprint(sdfg: dace.SDFG) -> bytes | None:
    """None if the SDFG holds something that is not plain data, such as a class of the user's."""
    # Nothing here is garbage, and one full collection takes longer than all the rest.
    collects = gc.isenabled()
    gc.disable()
    try:
        return _Description({}).digest(sdfg)
    except (_OpaqueError, RecursionError, TypeError):
        return None
    finally:
        if collects:
            gc.enable()


def _name(kind: type) -> str:
    # SymPy's undefined functions belong to no module.
    if (kind.__module__ or "sympy").partition(".")[0] not in _PACKAGES:
        raise _OpaqueError
    return f"{kind.__module__}.{kind.__qualname__}"


class _Description:
    """Lists of atoms, each of which the earlier ones explain.

    Values are described a column at a time, such as one attribute of all memlets, which keeps the
    loops out of the interpreter.
    """

    def __init__(self, known: dict[int, tuple[object, bytes]]) -> None:
        self._known = known
        self._words: list[object] = []
        self._numbers: dict[int, int] = {}
        # Holding on to the objects keeps their ids unique.
        self._objects: list[Any] = []
        self._pending: dict[type, list[Any]] = {}

    def digest(self, root: object) -> bytes:
        self._column([root])
        while self._pending:
            self._records(self._pending.pop(next(iter(self._pending))))
        # Later versions of the format depend on which strings are shared.
        return hashlib.sha256(marshal.dumps(self._words, 2)).digest()

    def _column(self, values: list[Any]) -> None:
        kinds = set(map(type, values))
        if kinds <= _ATOMS:
            self._words.append(values)
        elif len(kinds) == 1:
            self._words.append(_name(kind := kinds.pop()))
            self._writer(kind)(values)
        else:
            types = [*map(type, values)]
            numbers = {kind: number for number, kind in enumerate(dict.fromkeys(types))}
            self._words.append(([*map(_name, numbers)], [*map(numbers.get, types)]))
            for kind in numbers:
                self._writer(kind)([*compress(values, map(is_, types, repeat(kind)))])

    def _writer(self, kind: type) -> Callable[[list[Any]], None]:
        if kind in _ATOMS:
            return self._words.append
        if kind in (list, tuple):
            return self._sequences
        if kind in (dict, OrderedDict, NestedDict):
            return self._mappings
        if kind in (set, frozenset):
            return lambda sets: self._sequences([sorted(s, key=str) if s else () for s in sets])
        if issubclass(kind, numpy.ndarray | numpy.generic):
            return self._arrays
        if issubclass(kind, sympy.Basic | enum.Enum | type):
            return self._constants
        if issubclass(kind, dace.typeclass) or kind in (Range, dace.dtypes.DebugInfo):
            return self._records
        has_slots = any(vars(base).get("__slots__") for base in kind.__mro__)
        is_builtin = any(base.__module__ == "builtins" for base in kind.__mro__[:-1])
        if has_slots or is_builtin or not _name(kind).startswith(("dace.", "ast.")):
            raise _OpaqueError
        return self._references

    def _sequences(self, sequences: list[Any]) -> None:
        self._words.append([*map(len, sequences)])
        self._column([*chain.from_iterable(filter(None, sequences))])

    def _mappings(self, mappings: list[Any]) -> None:
        self._sequences(mappings)
        self._column([value for mapping in mappings if mapping for value in mapping.values()])

    def _arrays(self, arrays: list[Any]) -> None:
        if any(array.dtype.hasobject for array in arrays):
            raise _OpaqueError
        self._words.append([(str(a.dtype), a.shape, a.tobytes()) for a in arrays])

    def _constants(self, constants: list[Any]) -> None:
        """These never change, so it does not matter which of them are the same object."""
        keys = [*map(id, constants)]
        numbers: dict[bytes, int] = {}
        by_key = {}
        for key, value in dict(zip(keys, constants, strict=True)).items():
            if key not in self._known:
                self._known[key] = value, self._constant(value)
            by_key[key] = numbers.setdefault(self._known[key][1], len(numbers))
        self._words.append(([*numbers], [*map(by_key.get, keys)]))

    def _constant(self, value: Any) -> bytes:
        if isinstance(value, type):
            return _name(value).encode()
        if isinstance(value, enum.Enum):
            return repr(value).encode()
        if isinstance(value, sympy.Number):
            return str(sympy.srepr(value)).encode()
        # SymPy's equality overlooks the types that DaCe attaches.
        parts = value._hashable_content(), value.args, getattr(value, "dtype", None)
        return _Description(self._known).digest(parts)

    def _references(self, objects: list[Any]) -> None:
        numbers, keys = self._numbers, [*map(id, objects)]
        by_key = dict(zip(keys, objects, strict=True))
        if new := [*filterfalse(numbers.__contains__, by_key)]:
            numbers.update(zip(new, count(len(numbers))))
            self._objects += objects
            self._pending.setdefault(type(objects[0]), []).extend(map(by_key.get, new))
        self._words.append([*map(numbers.get, keys)])

    def _records(self, owners: list[Any]) -> None:
        """Describes the attributes of objects of one class."""
        kind = type(owners[0])
        if issubclass(kind, dace.InterstateEdge | ControlFlowRegion):
            for owner in owners:
                _fill_caches(owner)
        records: list[dict[str, Any]] = [owner.__dict__ for owner in owners]
        names = [*records[0]]
        # No record holds a name twice, so this holds only if each has them all.
        if [*chain.from_iterable(records)] != names * len(records):
            rows: dict[tuple[str, ...], list[int]] = {}
            for row, record in enumerate(records):
                rows.setdefault(tuple(record), []).append(row)
            self._words.append(tuple(rows.values()))
            for alike in rows.values():
                self._records([owners[row] for row in alike])
            return
        ignored = (unused for base, unused in _IGNORED.items() if issubclass(kind, base))
        self._words.append(wanted := sorted(set(names).difference(*ignored)))
        if issubclass(kind, OrderedDiGraph):
            self._sequences([graph._nodes for graph in owners])
            self._sequences([graph._edges.values() for graph in owners])
        cells: list[Any] = [*chain.from_iterable(map(dict.values, records))]
        for name in wanted:
            column = cells[names.index(name) :: len(names)]
            if name == "_ext_sdfg_path" and any(column):
                raise _OpaqueError
            if name in ("_in_connectors", "_out_connectors"):
                # DaCe makes connectors from sets, so their order varies and means nothing.
                column = [c if len(c) < 2 else {k: c[k] for k in sorted(c)} for c in column]
            elif name == "dtype" and issubclass(kind, dace.typeclass):
                column = [None if c is o else c for c, o in zip(column, owners, strict=True)]
            self._column(column)


def _fill_caches(owner: Any) -> None:
    """These may be stale, and so count. Once they are filled, a translation leaves them alone."""
    # The translation reports whatever is wrong here.
    with contextlib.suppress(Exception):
        if isinstance(owner, dace.InterstateEdge):
            owner.is_unconditional()
        elif isinstance(owner, ControlFlowRegion):
            _ = owner.start_block
