"""What the corrections to DaCe's versions of NumPy's functions share."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dace
import numpy
from dace import data, symbolic
from dace.frontend.common.op_repository import Replacements
from dace.frontend.python.nested_call import NestedCall
from dace.frontend.python.newast import ProgramVisitor

from tileflow.dace import promotion
from tileflow.dace.building import Shape, elementwise, new_state

type Correction = Callable[..., Any]

#: One of DaCe's registries, a key, and what it holds for the time of a parse.
ENTRIES: list[tuple[dict[Any, Any], Any, Correction]] = []

_FUNCTIONS, _UFUNCS = dict(Replacements._rep), dict(Replacements._ufunc_rep)


@dataclass(frozen=True)
class Site:
    """The place of a call that is being parsed. An operand is the name of an array, or a number."""

    visitor: ProgramVisitor

    def run(self, function: Correction, args: Sequence[Any], options: Mapping[str, Any]) -> Any:
        """Calls a correction, which gets each type as DaCe's."""

        def given(value: Any) -> Any:
            is_type = isinstance(value, type) and issubclass(value, numpy.generic)
            return dace.dtype_to_typeclass(value) if is_type else value

        return function(self, *map(given, args), **{k: given(v) for k, v in options.items()})

    def array(self, operand: Any) -> data.Data | None:
        """The descriptor of an operand, unless that is a number."""
        return self.visitor.sdfg.arrays.get(operand) if isinstance(operand, str) else None

    def shape(self, operand: Any) -> list[Any]:
        """Empty for a scalar, also where DaCe has made a temporary vector of one element of it."""
        array = self.array(operand)
        if array is None or isinstance(array, data.Scalar):
            return []
        is_temporary = array.transient and not isinstance(array, data.View)
        return [] if is_temporary and tuple(array.shape) == (1,) else list(array.shape)

    def dtype(self, *operands: Any) -> dace.typeclass:
        """The type to which the operands promote."""

        def stand_in(operand: Any) -> Any:
            if array := self.array(operand):
                return array.dtype.type
            is_size = symbolic.issymbolic(operand)
            return promotion.symbolic_type(operand).type if is_size else operand

        return dace.dtype_to_typeclass(numpy.result_type(*map(stand_in, operands)).type)

    def kind(self, operand: Any) -> str:
        """NumPy's letter for the kind of an operand's type."""
        return str(numpy.dtype(self.dtype(operand).type).kind)

    def axes(self, array: str, axis: Any) -> list[int]:
        """The axes that an argument names, counted from the first. None names all."""
        rank = len(self.shape(array)) or 1
        given = range(rank) if axis is None else listed(axis)
        axes = [a % rank for a in map(operator.index, given) if -rank <= a < rank]
        if len(set(axes)) != len(given):
            raise ValueError(
                f"axis is {axis}, but must name distinct axes of an array that has {rank}"
            )
        return axes

    def original(self, function: str, *args: Any, **options: Any) -> Any:
        """Adds DaCe's own version of a function, such as `numpy.stack`."""
        return self.add(_FUNCTIONS[function], *args, **options)

    def add(self, replacement: Correction, *args: Any, **options: Any) -> Any:
        """Adds what one of DaCe's replacements builds, after all that has been parsed."""
        visitor = self.visitor
        result = replacement(visitor, visitor.sdfg, new_state(visitor), *args, **options)
        if isinstance(result, tuple) and isinstance(result[0], NestedCall):
            visitor.last_block = result[0].last_state
            return result[1]
        return result

    def ufunc(self, name: str, *args: Any, method: str = "ufunc", **options: Any) -> Any:
        """Adds DaCe's own version of a ufunc, or of one of its methods."""
        visitor, state = self.visitor, new_state(self.visitor)
        results = _UFUNCS[method](visitor, None, visitor.sdfg, state, name, list(args), options)
        return results[0] if len(results) == 1 else results

    def copy(self, operand: Any, dtype: Any = None, shape: Shape | None = None) -> str:
        """A new array of an operand, converted and broadcast."""
        dtype, own = dtype or self.dtype(operand), self.shape(operand)
        shape = list(own if shape is None else shape) or [1]
        if self.array(operand) is None:
            number = operand.item() if isinstance(operand, numpy.generic) else operand
            return elementwise(self.visitor, str(number), dtype, shape)
        pairs = zip(own[::-1], shape[::-1], strict=False)
        differs = any(n != 1 and symbolic.inequal_symbols(n, m) for n, m in pairs)
        if differs or len(own) > len(shape):
            raise ValueError(f"the shape {own} does not broadcast to {shape}")
        axes = range(len(shape) - len(own), len(shape))
        return elementwise(self.visitor, "{}", dtype, shape, (operand, axes))

    def converted(self, operand: Any, dtype: dace.typeclass) -> str:
        """An array of the given type, which is the operand itself if that is one."""
        array = self.array(operand)
        return operand if array is not None and array.dtype == dtype else self.copy(operand, dtype)

    def promoted(self, operands: Any, dtype: Any = None) -> list[str]:
        """Arrays of one type."""
        dtype = dtype or self.dtype(*operands)
        return [self.converted(operand, dtype) for operand in operands]

    def reshaped(self, array: str, shape: Shape) -> str:
        """A view with the same elements in row-major order."""
        same = list(self.visitor.sdfg.arrays[array].shape) == list(shape)
        return array if same else str(self.original("numpy.reshape", array, list(shape)))


def listed(value: Any) -> list[Any]:
    """The items of a shape, or of axes, which may be given as a single number."""
    return list(value) if isinstance(value, list | tuple) else [value]


def corrects(*names: str) -> Callable[[Correction], Correction]:
    """Has a function of a `Site` stand for `numpy.dot`, say, or for the method `.dot`."""

    def register(function: Correction) -> Correction:
        def replacement(visitor: ProgramVisitor, _: Any, __: Any, /, *args: Any, **kw: Any) -> Any:
            return Site(visitor).run(function, args, kw)

        # Python names the function in an error about its arguments.
        function.__qualname__ = names[0].lstrip(".")
        for name in names:
            if name.startswith("."):
                keys = ((kind, name[1:]) for kind in ("Array", "View"))
                ENTRIES.extend((Replacements._method_rep, key, replacement) for key in keys)
            else:
                ENTRIES.append((Replacements._rep, name, replacement))
        return function

    return register
