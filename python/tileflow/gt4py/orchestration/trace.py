"""What a body has done: all that its compiled unit depends on, and nothing else.

Arrays, scalars and handlers are numbered in the order of their first use. Their addresses and
values are no part of a trace, but arguments of the unit.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tileflow.gt4py.orchestration.buffers import Domain, Layout, Window
from tileflow.gt4py.prepared import Path, PreparedProgram

type Operand = tuple[int, Domain] | int | str | None
"""A field with the number of its array; a constant, if a float in hex; or the next scalar."""


class Call(NamedTuple):
    """A program, with an operand for each leaf of its parameters and then for each table."""

    program: PreparedProgram
    operands: tuple[Operand, ...]

    def fields(self) -> Iterator[tuple[str, int, bool]]:
        """The label and the array of each field, and whether the program writes it."""
        trees = [*self.program.parameters.items(), *self.program.tables.items()]
        paths = [path for name, tree in trees for path in _paths((name,), tree)]
        for path, operand in zip(paths, self.operands, strict=True):
            if isinstance(operand, tuple):
                label = path[0] + "".join(f"[{position}]" for position in path[1:])
                yield label, operand[0], path in self.program.written


def _paths(path: Path, tree: object) -> list[Path]:
    if not isinstance(tree, tuple):
        return [path]
    return [leaf for i, branch in enumerate(tree) for leaf in _paths((*path, i), branch)]


class Start(NamedTuple):
    """The start of a halo exchange. `owned` is the number of points before the halo, if known."""

    handler: int
    arrays: tuple[int, ...]
    owned: int | None


class Wait(NamedTuple):
    """The end of the exchange that the step numbered `start` began."""

    start: int


class Region(NamedTuple):
    """An array whose exchanges the compiler places."""

    array: int
    handler: int
    owned: int
    current: bool


type Step = Call | Start | Wait


class Trace(NamedTuple):
    """The key of a unit."""

    target: str
    steps: tuple[Step, ...]
    layouts: tuple[Layout, ...]
    windows: tuple[tuple[int, Window], ...]
    scratch: tuple[int, ...]
    regions: tuple[Region, ...]
