"""Sizes and subscripts, as polynomials of `index` values."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from operator import mul

from tileflow.mlir.builder import Builder, Value
from tileflow.mlir.types import INDEX

type _Monomial = tuple[Value, ...]


class Index:
    """A polynomial in normal form, so that sizes can be compared without emitting anything.

    `==` holds where two are provably equal; `!=` says only that there is no such proof.
    """

    __slots__ = ("_terms",)

    def __init__(self, terms: Mapping[_Monomial, int]) -> None:
        self._terms = {monomial: factor for monomial, factor in terms.items() if factor}

    @staticmethod
    def of(source: Index | Value | int) -> Index:
        """The polynomial of a constant or of one value."""
        if isinstance(source, Index):
            return source
        if isinstance(source, int):
            return Index({(): int(source)})
        assert source.dtype == INDEX
        return Index({(source,): 1} if source.constant is None else {(): int(source.constant)})

    @property
    def constant(self) -> int | None:
        """The value, if it is known now."""
        return None if any(self._terms) else self._terms.get((), 0)

    @property
    def from_data(self) -> bool:
        """Whether any term is computed from data."""
        return any(value.from_data for value in self._values())

    @property
    def in_slice(self) -> bool:
        """Whether any term counts the positions of a slice."""
        return any(value.in_slice for value in self._values())

    def moves_only_with(self, index: Value, oldest: Value) -> bool:
        """Whether this is a multiple of `index` plus values that were made before `oldest`."""
        return [m for m in self._terms if m and m[-1].serial >= oldest.serial] == [(index,)]

    def _values(self) -> Iterator[Value]:
        return (value for monomial in self._terms for value in monomial)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Index | int) and self._terms == Index.of(other)._terms

    def __hash__(self) -> int:
        return hash(frozenset(self._terms.items()))

    def __add__(self, other: Index | int) -> Index:
        terms = dict(self._terms)
        for monomial, factor in Index.of(other)._terms.items():
            terms[monomial] = terms.get(monomial, 0) + factor
        return Index(terms)

    def __neg__(self) -> Index:
        return self * -1

    def __sub__(self, other: Index | int) -> Index:
        return self + -other

    def __mul__(self, other: Index | int) -> Index:
        terms: dict[_Monomial, int] = {}
        for left, left_factor in self._terms.items():
            for right, right_factor in Index.of(other)._terms.items():
                monomial = tuple(sorted(left + right, key=lambda value: value.serial))
                terms[monomial] = terms.get(monomial, 0) + left_factor * right_factor
        return Index(terms)

    def emit(self, b: Builder) -> Value:
        """Computes the polynomial here."""
        total: Value | None = None
        for monomial, factor in sorted(self._terms.items(), key=_print_order):
            scale = factor if total is None else abs(factor)
            scales = [] if scale == 1 and monomial else [b.constant(scale, INDEX)]
            term = reduce(mul, [*monomial, *scales])
            total = term if total is None else total + term if factor > 0 else total - term
        return b.constant(0, INDEX) if total is None else total

    def floor_divide(self, b: Builder, divisor: Index) -> Index:
        """Stays a polynomial where a constant divisor divides every varying term."""
        constant = divisor.constant
        if constant and constant < 0:
            return (-self).floor_divide(b, -divisor)
        if constant and all(f % constant == 0 for m, f in self._terms.items() if m):
            return Index({m: f // constant for m, f in self._terms.items()})
        return self.apply(b, "arith.floordivsi", divisor)

    def ceil_divide(self, b: Builder, divisor: Index) -> Index:
        """As `floor_divide`, rounding up."""
        constant = divisor.constant
        if constant and all(f % constant == 0 for m, f in self._terms.items() if m):
            return -(-self).floor_divide(b, divisor)
        return self.apply(b, "arith.ceildivsi", divisor)

    def min(self, b: Builder, other: Index) -> Index:
        """Emits nothing where the difference is constant."""
        if (difference := (self - other).constant) is not None:
            return self if difference < 0 else other
        return self.apply(b, "arith.minsi", other)

    def max(self, b: Builder, other: Index) -> Index:
        """Emits nothing where the difference is constant."""
        if (difference := (self - other).constant) is not None:
            return self if difference > 0 else other
        return self.apply(b, "arith.maxsi", other)

    def apply(self, b: Builder, op: str, other: Index) -> Index:
        """The result of any other operation, as an opaque term."""
        return Index.of(self.emit(b).apply(op, other.emit(b)))


ZERO = Index.of(0)
ONE = Index.of(1)


def product(factors: Iterable[Index]) -> Index:
    """The number of elements in a shape."""
    return reduce(mul, factors, ONE)


def _print_order(term: tuple[_Monomial, int]) -> tuple[bool, bool, list[int]]:
    monomial, factor = term
    return factor < 0, not monomial, [value.serial for value in monomial]
