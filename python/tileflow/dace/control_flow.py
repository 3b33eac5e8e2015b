"""Translates an SDFG's states, loops, branches and jumps to `scf`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import Any

from dace.sdfg.state import (
    BreakBlock,
    ConditionalBlock,
    ContinueBlock,
    ControlFlowBlock,
    ControlFlowRegion,
    LoopRegion,
    ReturnBlock,
    SDFGState,
)

from tileflow.dace import loops, structure, symbols
from tileflow.dace.dataflow import Dataflow
from tileflow.dace.frame import Frame
from tileflow.dace.locations import block_location
from tileflow.dace.placement import Placement
from tileflow.mlir import control
from tileflow.mlir.arrays import transient
from tileflow.mlir.builder import Value
from tileflow.mlir.casts import dtype_of, to_index, to_scalar, truth
from tileflow.mlir.index import ZERO, Index
from tileflow.mlir.types import BOOL, INT32

# A jump records its kind, and everything is skipped until the place it leads to clears the record.
_NO_JUMP = 0
_JUMP_CODES = {ContinueBlock: 1, BreakBlock: 2, ReturnBlock: 3}
_HALTED = -1


def translate_sdfg(frame: Frame) -> None:
    """Emits the body of an SDFG whose arguments `frame` already holds."""
    with control.scope(frame.builder):
        symbols.bind_array_constants(frame)
        symbols.declare_variables(frame)
        _ControlFlow(frame).block(frame.sdfg)


class _ControlFlow:
    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._b = frame.builder
        self._placement = Placement(frame)
        if any(type(block) in _JUMP_CODES for block in structure.walk(frame.sdfg)):
            self._jump = transient(self._b, "jump", INT32)
            self._jump.write((), _NO_JUMP)

    def block(self, block: ControlFlowBlock) -> None:
        self._frame.forget_reads()
        with self._b.at(block_location(block)):
            self._placement.declare(block)
            if isinstance(block, SDFGState):
                Dataflow(self._frame, block, self._placement, translate_sdfg).translate()
            elif isinstance(block, LoopRegion):
                self._loop(block)
            elif isinstance(block, ConditionalBlock):
                self._branches(block.branches)
            elif isinstance(block, ControlFlowRegion):
                self._region(block)
            else:
                self._jump.write((), _JUMP_CODES[type(block)])

    def _region(self, region: ControlFlowRegion) -> None:
        sequence = structure.straight_line(region)
        if sequence is None:
            self._state_machine(region)
            return
        with ExitStack() as guards:
            for block in sequence:
                self.block(block)
                for edge in region.out_edges(block):
                    self._unless_jumped(block, guards)
                    with self._b.at(block_location(edge.dst)):
                        self._assign(structure.edge_assignments(edge))

    def _unless_jumped(self, block: ControlFlowBlock, guards: ExitStack) -> None:
        if structure.jumps(block):
            guards.enter_context(control.when(self._b, self._jump.read().eq(_NO_JUMP)))

    def _assign(self, assignments: Iterable[tuple[str, str]]) -> None:
        self._frame.forget_reads()
        for name, code in assignments:
            self._frame.assign(name, self._frame.evaluate(code))

    def _test(self, condition: Any) -> Value:
        self._frame.forget_reads()
        return truth(self._b, self._frame.evaluate(condition.as_string))

    def _branches(self, branches: Sequence[tuple[Any, ControlFlowRegion]]) -> None:
        if not branches:
            return
        condition, body = branches[0]
        if condition is None:
            self.block(body)
            return
        branch = control.Branch(self._b, self._test(condition))
        with self._b.inside(branch.then):
            self.block(body)
        with self._b.inside(branch.otherwise):
            self._branches(branches[1:])
        branch.join()

    def _state_machine(self, region: ControlFlowRegion) -> None:
        b = self._b
        # The start comes first, so that symbols are mostly assigned before they are read.
        order = list(region.bfs_nodes(region.start_block))
        numbers = {block: number for number, block in enumerate(order)}
        current = transient(b, "state", INT32)
        current.write((), 0)

        def leave(edges: Sequence[Any]) -> None:
            if not edges:
                return
            branch = control.Branch(b, self._test(edges[0].data.condition))
            with b.inside(branch.then):
                self._assign(structure.edge_assignments(edges[0]))
                current.write((), numbers[edges[0].dst])
            with b.inside(branch.otherwise):
                leave(edges[1:])
            branch.join()

        def step(_: list[Value]) -> list[Value]:
            for block, number in numbers.items():
                with control.when(b, current.read().eq(number)), ExitStack() as guards:
                    current.write((), _HALTED)
                    self.block(block)
                    self._unless_jumped(block, guards)
                    # Among conditional edges, an unconditional one is the `else`.
                    leave(sorted(region.out_edges(block), key=lambda e: e.data.is_unconditional()))
            return []

        control.repeat(b, [], lambda _: current.read().ne(_HALTED), step)

    def _loop(self, loop: LoopRegion) -> None:
        counted = loops.counted(loop)
        if counted is None or not self._for(loop, counted):
            self._while(loop)

    def _iteration(self, loop: LoopRegion) -> None:
        self._region(loop)
        self._clear(loop, ContinueBlock)

    def _clear(self, loop: LoopRegion, kind: type) -> None:
        if any(kind in structure.jumps(block) for block in loop.nodes()):
            jump = self._jump.read()
            self._jump.write((), jump.eq(_JUMP_CODES[kind]).select(_NO_JUMP, jump))

    def _for(self, loop: LoopRegion, counted: loops.CountedLoop) -> bool:
        """Fails, having done nothing, if the loop does not count in integers toward its limit."""
        frame, b = self._frame, self._b
        bounds = [frame.evaluate(code) for code in (counted.start, counted.limit, counted.stride)]
        if not all(dtype_of(bound).is_integer for bound in bounds):
            return False
        start, limit, stride = (to_index(b, bound) for bound in bounds)
        if stride.constant is None:
            control.require(b, stride.emit(b) > 0, "the loop's step does not lead to its end")
        elif stride.constant <= 0:
            return False
        sign = 1 if counted.ascending else -1
        limit += sign * counted.inclusive

        def trips() -> Index:
            return ((limit - start) * sign).ceil_divide(b, stride)

        with ExitStack() as body:
            if counted.ascending:
                index = body.enter_context(control.loop(b, counted.variable, start, limit, stride))
            else:
                trip = body.enter_context(control.loop(b, "trip", ZERO, trips()))
                index = start - stride * trip
            with frame.binding({counted.variable: index}):
                self._iteration(loop)
        # Few programs look at the variable after its loop.
        with b.inside(frame.variable(counted.variable).reserve()):
            final = start + stride * sign * trips().max(b, ZERO)
            frame.assign(counted.variable, to_scalar(b, final))
        return True

    def _while(self, loop: LoopRegion) -> None:
        b = self._b
        update = structure.statement_assignments(loop.update_statement)
        leaves = any(structure.jumps(block) - {ContinueBlock} for block in loop.nodes())
        updates_late = loop.inverted and not loop.update_before_condition
        self._assign(structure.statement_assignments(loop.init_statement))
        started = transient(b, "started", BOOL) if loop.inverted else None
        if started:
            started.write((), False)

        def test() -> Value:
            if started is None:
                return self._test(loop.loop_condition)
            return control.choose(
                b, started.read(), lambda: self._test(loop.loop_condition), lambda: True
            )

        def goes_on(_: list[Value]) -> Value:
            if not leaves:
                return test()
            return control.choose(b, self._jump.read().eq(_NO_JUMP), test, lambda: False)

        def iterate(_: list[Value]) -> list[Value]:
            if started:
                if updates_late:
                    with control.when(b, started.read()):
                        self._assign(update)
                started.write((), True)
            self._iteration(loop)
            if update and not updates_late:
                with ExitStack() as guards:
                    if leaves:
                        guards.enter_context(control.when(b, self._jump.read().eq(_NO_JUMP)))
                    self._assign(update)
            return []

        control.repeat(b, [], goes_on, iterate)
        self._clear(loop, BreakBlock)
