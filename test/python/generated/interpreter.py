"""Runs df as a front end wrote it, one element at a time, by the rules of the dialect's reference.

No code of the compiler takes part, not even its parser. So a wrong result here is the front end's,
and one that is wrong only on a target is the compiler's. It reads the text of `tileflow.mlir`,
which has one op on each line and a value for each subscript.
"""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from generated import arithmetic

type _Step = Callable[[], None]
type _Combiner = Callable[[Any, Any], Any] | None

_NAME = re.compile(r"%[\w.]+")


class FaultError(Exception):
    """The program failed a check, or read what nothing had written."""


class TooLongError(Exception):
    """The run would take more steps than it was given."""


@dataclass
class _Op:
    results: list[str]
    name: str
    text: str
    regions: list[list["_Op"]] = field(default_factory=list)

    @property
    def operands(self) -> list[str]:
        return _NAME.findall(self.text)

    @property
    def type(self) -> str:
        return self.text.rpartition(" : ")[2]


@dataclass
class _Memory:
    name: str
    shape: Sequence[int]
    elements: dict[tuple[int, ...], Any] = field(default_factory=dict)

    def check(self, position: tuple[int, ...]) -> tuple[int, ...]:
        for index, size in zip(position, self.shape, strict=True):
            if not 0 <= index < size:
                raise FaultError(f"{position} is out of range for {self.name} of {self.shape}")
        return position


def _parse(lines: Iterator[str]) -> tuple[list[_Op], str]:
    """The ops of a region, and the line that closes it."""
    ops = []
    while not (line := next(lines)).startswith("}"):
        results, name, text = re.fullmatch(r"(?:(%[^=]*) = )?([\w.^]+)(.*)", line).groups("")
        ops.append(_Op(_NAME.findall(results), name, text.removesuffix(" {")))
        while line.endswith("{"):
            region, line = _parse(lines)
            ops[-1].regions.append(region)
    return ops, line


def _element_type(memref: str) -> str:
    return re.match(r"memref<(?:[?\d]+x)*(complex<\w+>|\w+)", memref)[1]


class Interpreter:
    def __init__(self, text: str) -> None:
        text = re.sub(r' loc\("[^"]*":\d+:\d+\)', "", text)
        header, body = text.split(" {\n", 1)
        #: The name, type and keyword of each parameter.
        self._parameters = re.findall(r'(%[\w.]+): (.*) \{df.name = "(\w+)"', header)
        self._values: dict[str, Any] = {}
        #: What the present point of the innermost map has changed, and the value from before.
        self._journal: list[tuple[_Memory, tuple[int, ...], Any, _Combiner, Any]] | None = None
        self._steps_left = 0
        self._main = self._region(_parse(line.strip() for line in body.splitlines())[0])

    def run(self, arguments: Mapping[str, Any], most_steps: int) -> None:
        """Changes the arrays among `arguments` in place."""
        self._steps_left, self._journal, arrays = most_steps, None, []
        for name, type_, keyword in self._parameters:
            # A symbol that the program never reads may be left out.
            given = arguments[keyword] if "memref" in type_ else arguments.get(keyword, 0)
            if not isinstance(given, np.ndarray):
                self._values[name] = arithmetic.fit(type_)(given)
                continue
            if given.size > most_steps:
                raise TooLongError
            elements = map(arithmetic.fit(_element_type(type_)), given.ravel().tolist())
            contents = dict(zip(np.ndindex(given.shape), elements, strict=True))
            self._values[name] = _Memory(keyword, given.shape, contents)
            arrays.append((given, contents))
        self._main()
        for array, contents in arrays:
            array[...] = np.array(list(contents.values())).reshape(array.shape).astype(array.dtype)

    def _region(self, ops: Sequence[_Op]) -> Callable[[], list[Any]]:
        """A function that runs the ops, and returns the operands of their terminator."""
        ends = ("scf.yield", "df.yield", "scf.condition", "return")
        yielded = ops[-1].operands if ops and ops[-1].name in ends else []
        steps = [self._step(op) for op in ops if op.name not in (*ends, "^body", "df.shape")]

        def run() -> list[Any]:
            self._steps_left -= len(steps) + 1
            if self._steps_left < 0:
                raise TooLongError
            for step in steps:
                step()
            return self._get(yielded)

        return run

    def _get(self, names: Sequence[str]) -> list[Any]:
        return [self._values[name] for name in names]

    def _set(self, names: Sequence[str], values: Sequence[Any]) -> None:
        self._values.update(zip(names, values, strict=True))

    def _step(self, op: _Op) -> _Step:
        regions, operands = [self._region(region) for region in op.regions], op.operands
        match op.name:
            case "df.scope" | "df.tasklet":
                return lambda: self._set(op.results, regions[0]())
            case "scf.if":
                then, otherwise = [*regions, list][:2]
                test = operands[0]
                return lambda: self._set(op.results, then() if self._values[test] else otherwise())
            case "scf.for":
                return lambda: self._for(op.results, operands, *regions)
            case "scf.while":
                carried = op.regions[1][0].operands if op.results else []
                return lambda: self._while(op.results, operands, carried, *regions)
            case "df.map":
                rank = len(operands) // 2
                return lambda: self._map(operands[:rank], operands[rank:], *regions)
            case "df.transient":
                return lambda: self._allocate(op)
            case "df.read":
                return lambda: self._read(*op.results, *self._get(operands))
            case "df.write" | "df.update":
                return self._store(op)
            case "df.assert":
                return lambda: self._assert(op)
        return self._compute(op)

    def _for(self, results: list[str], operands: list[str], body: Callable) -> None:
        index, bounds, carried = operands[0], operands[1:4], operands[4::2]
        values = self._get(operands[5::2])
        for position in range(*self._get(bounds)):
            self._set([index, *carried], [position, *values])
            values = body()
        self._set(results, values)

    def _while(
        self,
        results: list[str],
        operands: list[str],
        carried: list[str],
        test: Callable,
        body: Callable,
    ) -> None:
        self._set(operands[::2], self._get(operands[1::2]))
        while (passed := test())[0]:
            self._set(carried, passed[1:])
            self._set(operands[::2], body())
        self._set(results, passed[1:])

    def _map(self, indices: list[str], extents: list[str], body: Callable) -> None:
        """Takes back each point's changes, so that no other sees them, and redoes them last."""
        outer, changes = self._journal, []
        for point in itertools.product(*map(range, self._get(extents))):
            self._set(indices, point)
            self._journal = []
            body()
            for memory, position, before, _, _ in reversed(self._journal):
                memory.elements[position] = before
            changes += self._journal
        self._journal = outer
        for memory, position, _, combiner, value in changes:
            self._change(memory, position, combiner, value)

    def _change(self, memory: _Memory, position: tuple, combiner: _Combiner, value: Any) -> None:
        before = memory.elements.get(position)
        if self._journal is not None:
            self._journal.append((memory, position, before, combiner, value))
        memory.elements[position] = combiner(before, value) if combiner else value

    def _store(self, op: _Op) -> _Step:
        type_, operands, combiner = _element_type(op.type), op.operands, None
        if op.name == "df.update":
            combiner = arithmetic.operation(op.text.split()[0], type_, type_)

        def store() -> None:
            value, memory, *position = self._get(operands)
            self._change(memory, memory.check(tuple(position)), combiner, value)

        return store

    def _read(self, result: str, memory: _Memory, *position: int) -> None:
        if (value := memory.elements.get(position)) is None:
            raise FaultError(f"nothing has written {memory.check(position)} of {memory.name}")
        self._values[result] = value

    def _allocate(self, op: _Op) -> None:
        given = iter(self._get(op.operands))
        sizes = re.match(r"memref<((?:[?\d]+x)*)", op.type)[1].split("x")[:-1]
        shape = [next(given) if size == "?" else int(size) for size in sizes]
        self._values[op.results[0]] = _Memory(op.results[0], shape)

    def _assert(self, op: _Op) -> None:
        if not self._values[op.operands[0]]:
            raise FaultError(op.text)

    def _compute(self, op: _Op) -> _Step:
        [result], operands, values = op.results, op.operands, self._values
        name, words = op.name.partition(".")[2], re.findall(r"[^\s,\[\]]+", op.text)
        source, _, type_ = op.type.partition(" to ")
        if name == "constant":
            if words[0] in ("true", "false"):
                values[result] = -(words[0] == "true")
            elif op.name == "complex.constant":
                values[result] = complex(
                    *(arithmetic.literal(*words[i : i + 3 : 2]) for i in (0, 3))
                )
            else:
                values[result] = arithmetic.literal(words[0], source)
            return lambda: None
        if name in ("cmpi", "cmpf"):
            name, type_ = words[0], "i1"
        elif name in ("re", "im"):
            type_ = source[len("complex<") : -1]
        function = arithmetic.operation(name, source, type_ or source)

        def compute() -> None:
            values[result] = function(*[values[operand] for operand in operands])

        return compute
