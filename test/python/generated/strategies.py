"""Draws a whole program, and cases that are awkward but quick to run."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass

from hypothesis import strategies as st
from programs.samples import LAYOUTS

from generated import functions, idioms, statements, subscripts
from generated.draft import Draft
from generated.program import MIXED, SYMBOLS, Case, Program

#: How a program starts, and the family's share of a search.
FAMILIES = {
    "statements": (lambda d: statements.body(d, 4), 6),
    "slices": (lambda d: statements.body(d, 1, 4), 3),
    "time_steps": (idioms.time_steps, 3),
    "recurrence": (idioms.recurrence, 3),
    "factorisation": (idioms.factorisation, 1),
    "compaction": (idioms.compaction, 1),
    "running_total": (idioms.running_total, 1),
    "extremum": (idioms.extremum, 1),
    "conflicts": (idioms.conflicts, 2),
    "rows": (idioms.rows, 1),
}
#: The families that `lowering` cannot take. Through DaCe, the others have some of their forms too.
DACE_FAMILIES = {
    "functions": (lambda d: idioms.few(d, functions.store), 2),
    "control_flow": (idioms.control_flow, 1),
    "subscripts": (lambda d: idioms.few(d, subscripts.statement), 1),
}
ALL_FAMILIES = FAMILIES | DACE_FAMILIES

_DTYPES = {
    "int64": 3,
    "int32": 4,
    "float64": 4,
    "float32": 5,
    **dict.fromkeys(["int16", "int8", "uint64", "uint32", "uint16", "uint8", "bool"], 1),
    **dict.fromkeys(["float16", "bfloat16", "complex128", "complex64"], 1),
}
_SIZES = [("N",), ("M", "N"), ("M", "N"), ("M", "N"), ("M", "N", "K"), ("N", "8"), ("33", "N")]
_WIDTHS = {None: 20, (4,): 1, (64,): 1, (4, 8): 1, (16, 32): 1, (2, 2, 8): 1}

# A program runs on one case from each. Wavefronts start at 16 rows of 16 elements for each lag.
_TINY = [2, 1, 0, 3, 4]
_SMALL = [5, 6, 7, 8, 9]
_MEDIUM = [18, 15, 16, 17, 19, 20, 21, 31, 32, 33, 35, 37]
_LARGE = [40, 53, 63, 64, 65, 70, 127, 128, 129, 255, 256, 257, 513, 1024, 1025, 4099, 33001]
_LADDER = sorted(_TINY + _SMALL + _MEDIUM + _LARGE)
_CLASSES = [_SMALL, _TINY, _MEDIUM, _LARGE, _LADDER]

_MOST_STATEMENTS = 15_000
# A few cases are large enough for a build of their own for column-major arrays.
_MOST_ELEMENTS = {100_000: 15, 500_000: 1}


@dataclass(frozen=True)
class Trial:
    program: Program
    cases: tuple[Case, ...]


@st.composite
def trials(draw: st.DrawFn, family: str, front_end: str) -> Trial:
    d = Draft(draw, front_end == "dace")
    d.sizes = d.pick(_SIZES)
    # A DaCe program has no name for bfloat16 that NumPy also knows.
    dtypes = _DTYPES | {"bfloat16": not d.for_dace}
    d.dtypes = [d.weighted(dtypes) for _ in range(d.weighted({1: 3, 2: 1}))]
    if d.one_in(4):
        d.scalars.append(d.parameter("x", d.dtypes[0]))
    if d.one_in(6):
        statements.statement(d, 2)
    ALL_FAMILIES[family][0](d)
    if d.one_in(4):
        statements.statement(d, 2)
    source, widths = d.source(), d.weighted(_WIDTHS)
    symbols = [name for name in SYMBOLS if re.search(rf"(\b|_){name}(\b|_)", source)]
    cases = tuple(_case(d, symbols, sizes) for sizes in _CLASSES)
    tuning = d.integer(1, 99) if widths is None and d.one_in(3) else 0
    return Trial(Program(source, front_end, widths, tuning), cases)


def _case(d: Draft, symbols: Sequence[str], choices: Sequence[int]) -> Case:
    sizes = {name: d.pick([2, 3, 4, 5, 1, 0] if name == "T" else choices) for name in symbols}
    limits = _MOST_STATEMENTS, d.weighted(_MOST_ELEMENTS)
    while sizes and any(map(operator.gt, d.cost(sizes), limits)):
        largest = max(sizes, key=sizes.get)
        if sizes[largest] <= 2:
            break
        sizes[largest] = _LADDER[_LADDER.index(sizes[largest]) - 1]
    return Case(sizes, d.pick(["packed"] * 3 + [MIXED] * 4 + list(LAYOUTS)), d.integer(0, 99))
