"""Runs the statements of a tasklet, with its local variables as SSA values."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from tileflow.dace import spellings, syntax
from tileflow.dace.expressions import Expressions, Lookup
from tileflow.mlir import control, types
from tileflow.mlir.arrays import Array, Position
from tileflow.mlir.builder import Builder, Scalar, Value
from tileflow.mlir.casts import convert, dtype_of, to_index, truth
from tileflow.mlir.index import ONE, ZERO
from tileflow.mlir.types import DType

type Store = Callable[[Array, Position, Scalar], None]

# Variables that no program can name.
_RUNS = "<the iteration goes on>"
_LOOPS = "<the loop goes on>"
_NEXT = "<the next index>"


@dataclass(frozen=True)
class Output:
    """A connector that is written where the tasklet assigns it."""

    array: Array
    store: Store


class Statements:
    """`outer` resolves inputs and symbols. An output absent from `outputs` is a variable."""

    def __init__(
        self,
        b: Builder,
        outer: Lookup,
        outputs: Mapping[str, Sequence[Output]],
        declared: Mapping[str, DType],
    ) -> None:
        self._b = b
        self._outer = outer
        self._outputs = outputs
        self.variables: dict[str, Scalar] = {}
        self._expressions = Expressions(b, self._lookup, declared)

    def _lookup(self, name: str) -> Scalar | Array | None:
        if name in self.variables:
            return self.variables[name]
        return self._outputs[name][0].array if name in self._outputs else self._outer(name)

    def run(self, statements: Sequence[ast.stmt]) -> None:
        """Emits statements. Those behind a `break` or `continue` run only if it was not taken."""
        for done, statement in enumerate(statements, 1):
            self._statement(statement)
            if syntax.jumps(statement) and statements[done:]:
                self._branch(truth(self._b, self.variables[_RUNS]), statements[done:], [])
                return

    def _statement(self, statement: ast.stmt) -> None:
        b, expressions = self._b, self._expressions
        match statement:
            case ast.Pass() | ast.Expr(ast.Constant()) | ast.AnnAssign(value=None):
                pass
            case ast.Assign([ast.Tuple(targets)], value):
                self._assign_all(targets, expressions.evaluate_all(value))
            case ast.Assign(targets, value):
                self._assign_all(targets, [expressions.evaluate(value)] * len(targets))
            case ast.AnnAssign(target, annotation, ast.expr() as value):
                dtype = spellings.dtype(syntax.dotted_name(annotation) or "")
                if dtype is None:
                    raise expressions.unsupported(statement)
                self._assign(target, convert(b, expressions.evaluate(value), dtype))
            case ast.AugAssign(target, op, value):
                self._assign(target, expressions.evaluate(ast.BinOp(target, op, value)))
            case ast.Expr(ast.Call() as call) if targets := syntax.result_arguments(call):
                inputs = ast.Call(call.func, call.args[: -len(targets)], [])
                self._assign_all(targets, expressions.evaluate_all(inputs))
            case ast.If(test, body, orelse):
                self._branch(truth(b, expressions.evaluate(test)), body, orelse)
            case ast.For(ast.Name(name), ast.Call(ast.Name("range"), bounds, []), body, []):
                self._for(name, bounds, body)
            case ast.While(test, body, []):
                self._while(test, body)
            case ast.Break():
                self.variables[_RUNS] = self.variables[_LOOPS] = False
            case ast.Continue():
                self.variables[_RUNS] = False
            case ast.Assert(test):
                message = f"assertion failed: {ast.unparse(test)}"
                control.require(b, truth(b, expressions.evaluate(test)), message)
            case _:
                raise expressions.unsupported(statement)

    def _assign_all(self, targets: Sequence[ast.expr], values: Sequence[Scalar]) -> None:
        if len(targets) != len(values):
            raise self._b.error(f"{len(values)} values are assigned to {len(targets)} names")
        for target, value in zip(targets, values, strict=True):
            self._assign(target, value)

    def _assign(self, target: ast.expr, value: Scalar) -> None:
        match target:
            case ast.Name(name) if name not in self._outputs:
                self.variables[name] = value
            case ast.Name(name):
                for output in self._outputs[name]:
                    if not output.array.is_single:
                        raise self._b.error(f"the array '{name}' is assigned a number")
                    output.store(output.array, output.array.origin, value)
            case ast.Subscript(ast.Name(name)) if name in self._outputs:
                for output in self._outputs[name]:
                    output.store(*self._expressions.element(output.array, target), value)
            case _:
                raise self._b.error(f"'{ast.unparse(target)}' is assigned, but is no output")

    def _branch(
        self, condition: Value, body: Sequence[ast.stmt], orelse: Sequence[ast.stmt]
    ) -> None:
        self._adopt(syntax.stored_names(*body, *orelse))
        before, sides = self.variables, []
        branch = control.Branch(self._b, condition)
        for block, statements in ((branch.then, body), (branch.otherwise, orelse)):
            self.variables = dict(before)
            with self._b.inside(block):
                self.run(statements)
            sides.append(self.variables)
        then, otherwise = sides
        changed = [name for name in then | otherwise if then.get(name) is not otherwise.get(name)]
        # False is the weakest zero: it stands for a variable that one side leaves undefined.
        pairs = [(then.get(name, False), otherwise.get(name, False)) for name in changed]
        self.variables = then | dict(zip(changed, branch.join(pairs), strict=True))

    def _adopt(self, names: Sequence[str]) -> None:
        """Makes local variables of the inputs that are about to be assigned conditionally."""
        for name in names:
            if name not in self._outputs and self._lookup(name) is not None:
                self.variables[name] = self._expressions.evaluate(ast.Name(name))

    def _for(self, name: str, bounds: Sequence[ast.expr], body: Sequence[ast.stmt]) -> None:
        b = self._b
        values = [to_index(b, self._expressions.evaluate(bound)) for bound in bounds]
        start, stop, step = ([ZERO] * (len(values) == 1) + values + [ONE])[:3]
        trips = (stop - start).ceil_divide(b, step)
        body = [ast.Assign([ast.Name(name, ast.Store())], ast.Name(_NEXT, ast.Load())), *body]
        if syntax.jumps(*body):
            body = [ast.If(ast.Name(_LOOPS, ast.Load()), list(body), [])]

        with self._loop(body, {_NEXT: b.value(types.INDEX)}) as carried:

            def iterate(trip: Value, state: list[Value]) -> list[Value]:
                index = (start + step * to_index(b, trip)).emit(b)
                self._unpack(carried, state)
                self.variables |= {_RUNS: True, _NEXT: index}
                self.run(body)
                return self._pack(carried)

            self._unpack(carried, control.count(b, trips, self._pack(carried), iterate))

    def _while(self, test: ast.expr, body: Sequence[ast.stmt]) -> None:
        b = self._b
        if syntax.jumps(*body):
            test = ast.BoolOp(ast.And(), [ast.Name(_LOOPS, ast.Load()), test])

        with self._loop(body, {}) as carried:

            def goes_on(state: list[Value]) -> Value:
                self._unpack(carried, state)
                return truth(b, self._expressions.evaluate(test))

            def iterate(state: list[Value]) -> list[Value]:
                self._unpack(carried, state)
                self.variables[_RUNS] = True
                self.run(body)
                return self._pack(carried)

            self._unpack(carried, control.repeat(b, self._pack(carried), goes_on, iterate))

    @contextmanager
    def _loop(
        self, body: Sequence[ast.stmt], given: Mapping[str, Scalar]
    ) -> Iterator[dict[str, DType]]:
        """Gives the variables that a loop carries, each in a type that holds all its values.

        The types come from running the body, into a region that is then dropped, until none grows.
        """
        stored = [name for name in syntax.stored_names(*body) if name not in self._outputs]
        self._adopt(stored)
        outside = self.variables
        start = outside | {_RUNS: True, _LOOPS: True}
        stored += [_LOOPS] * bool(syntax.jumps(*body))
        carried = {name: dtype_of(start[name]) for name in stored if name in start}
        while True:
            self.variables = {**start, **given} | {n: self._b.value(t) for n, t in carried.items()}
            with self._b.inside(self._b.region()):
                self.run(body)
            found = {n: dtype_of(self.variables[n]) for n in stored if n in self.variables}
            grown = {n: types.promote(t, carried.get(n, t)) for n, t in found.items()}
            if grown == carried:
                break
            carried = grown
        self.variables = start
        yield carried
        self.variables = outside | {n: self.variables[n] for n in carried if n != _LOOPS}

    def _pack(self, carried: Mapping[str, DType]) -> list[Value]:
        return [convert(self._b, self.variables.get(n, 0), dtype) for n, dtype in carried.items()]

    def _unpack(self, carried: Mapping[str, DType], state: Sequence[Value]) -> None:
        self.variables = self.variables | dict(zip(carried, state, strict=True))
