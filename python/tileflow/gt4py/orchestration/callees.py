"""The GT4Py programs and field operators that a body calls."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gt4py.next.ffront.decorator import FieldOperator
from gt4py.next.otf import arguments, toolchain
from gt4py.next.type_system import type_specifications as ts
from gt4py.next.type_system import type_translation

from tileflow.gt4py import prepared
from tileflow.gt4py.backends import Executor
from tileflow.gt4py.prepared import PreparedProgram

_MEMO = "_tileflow_callee"


@dataclass(frozen=True, eq=False)
class TableTypes:
    """Stands for the types of an offset provider's entries. Equal ones are one object."""

    entries: tuple[Hashable, ...]


_table_types = functools.cache(TableTypes)


def table_types(provider: Mapping[str, Any]) -> TableTypes:
    """All that preparing a program takes from an offset provider."""
    return _table_types(tuple((name, _entry_type(entry)) for name, entry in provider.items()))


def _entry_type(entry: Any) -> Hashable:
    attributes = getattr(entry, "__dict__", {})
    if "_ndarray" not in attributes:
        return None
    if _MEMO not in attributes:
        attributes[_MEMO] = _table_types((entry.__gt_type__(),))
    known: Hashable = attributes[_MEMO]
    return known


class Callee:
    """A program on one of TileFlow's backends."""

    def __init__(self, program: Any) -> None:
        self.target: str = program.backend.executor.target
        self.is_operator = isinstance(program, FieldOperator)
        self.variants: dict[Hashable, PreparedProgram] = {}
        self._pool = pool = program._compiled_programs
        self._declared = pool.program_type.definition.pos_or_kw_args
        self._is_flat = all(
            type(t) in (ts.FieldType, ts.ScalarType) for t in self._declared.values()
        )
        marked = (pool.argument_descriptor_mapping or {}).get(arguments.StaticArg, ())
        self._is_static = [name in marked for name in self._declared]

    @staticmethod
    def of(program: Any) -> Callee | None:
        """The callee that `program` keeps, or None if its backend is another."""
        known: Callee | None = program.__dict__.get(_MEMO)
        if known is None and isinstance(getattr(program.backend, "executor", None), Executor):
            known = program.__dict__[_MEMO] = Callee(program)
        return known

    @staticmethod
    def is_kept_by(program: object) -> bool:
        """Whether this is a program that a body has called before."""
        return _MEMO in getattr(program, "__dict__", ())

    def in_order(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Sequence[Any]:
        """An argument for each parameter."""
        ordered: Sequence[Any] = self._pool._args_canonicalizer(*args, **kwargs)[0]
        return ordered

    def leaves(self, ordered: Sequence[Any]) -> tuple[Sequence[Any], Sequence[bool]]:
        """The fields and scalars in the arguments, and whether GT4Py takes each as static."""
        if extract := self._pool._primitive_values_extractor:
            ordered = extract(*ordered)[0]
        if self._is_flat:
            return ordered, self._is_static
        pairs = zip(ordered, self._is_static, strict=True)
        flat = [(leaf, is_static) for tree, is_static in pairs for leaf in prepared.leaves(tree)]
        return [leaf for leaf, _ in flat], [is_static for _, is_static in flat]

    def prepare(self, ordered: Sequence[Any], provider: Mapping[str, Any]) -> PreparedProgram:
        """Have GT4Py check the arguments' types, and lower the program for them."""
        types = tuple(map(_argument_type, ordered, self._declared.values()))
        args = arguments.CompileTimeArgs(types, {}, {}, None, {})
        source = toolchain.ConcreteArtifact(data=self._pool.definition_stage, args=args)
        return prepared.prepare_lowered(self._pool.backend.transforms(source), provider)


def _argument_type(value: Any, declared: ts.TypeSpec) -> ts.TypeSpec:
    """A number takes its parameter's type, as in a program that is compiled ahead of time."""
    if isinstance(declared, ts.ScalarType) and isinstance(value, int | float):
        return declared
    return type_translation.from_value(value)
