"""A call of a program as a custom call of XLA. Nothing here needs JAX.

lib/XLA/Handler.cpp reads the attributes.
"""

from __future__ import annotations

import hashlib
import math
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from tileflow import compiler, layout, native, portable, runtime, scalars
from tileflow.compiler import Source
from tileflow.errors import ArgumentError
from tileflow.manifest import Manifest, Parameter
from tileflow.mlir import types
from tileflow.options import TARGETS
from tileflow.shapes import Shapes
from tileflow.views import View

LIBRARY = native.XLA
"""It exports the handlers, and `tileflow_xla_register`."""
LAYOUTS = ("row", "column")
_FORMAT = 1


class Buffer(NamedTuple):
    """An operand or a result. `order` has its dimensions from the slowest to the fastest."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    order: tuple[int, ...]

    @property
    def view(self) -> View:
        """Its strides, at no address."""
        itemsize = max(types.BY_NAME[self.dtype].bits // 8, 1)
        strides = [
            itemsize * math.prod(self.shape[d] for d in self.order[self.order.index(dim) + 1 :])
            for dim in range(len(self.shape))
        ]
        return View(0, self.shape, tuple(strides), self.dtype, itemsize)

    def batched(self, size: int) -> Buffer:
        """The same with a new, slowest dimension."""
        order = (0, *(dim + 1 for dim in self.order))
        return self._replace(shape=(size, *self.shape), order=order)


class CustomCall(NamedTuple):
    """All that XLA is told. The results end with the workspace, if there is one."""

    target_name: str
    operands: tuple[Buffer, ...]
    results: tuple[Buffer, ...]
    #: The result that each written operand becomes.
    aliases: dict[int, int]
    attributes: dict[str, bytes | list[int]]


@dataclass(frozen=True)
class Options:
    """What the caller chose. `columns` names the column-major arrays."""

    columns: frozenset[str]
    widths: tuple[int, ...] | None = None
    chip: str | None = None


def column_major(manifest: Manifest, given: object) -> frozenset[str]:
    """Return the arrays that are column-major under a layout for all, or under one for some."""
    arrays = [p.name for p in manifest.parameters if p.is_array]
    layouts = given if isinstance(given, Mapping) else dict.fromkeys(arrays, given)
    for name, value in layouts.items():
        if name not in arrays:
            raise ArgumentError(f"layout names {name!r}, which is no array of {manifest.signature}")
        if value not in LAYOUTS:
            raise ArgumentError(f"a layout is {value!r}, but must be 'row' or 'column'")
    return frozenset(name for name, value in layouts.items() if value == "column")


@dataclass(frozen=True, repr=False)
class Call:
    """A call whose shapes are known, for any target."""

    name: str
    source_for: Callable[[str], Source]
    options: Options
    operands: tuple[Buffer, ...]
    #: The program's results, and then the operands that it writes.
    results: tuple[Buffer, ...]
    #: Those operands whose contents do not matter.
    overwritten: frozenset[str]
    #: The slots of the scalars that are no operands.
    constants: tuple[tuple[str, bytes], ...]
    #: The positions among the parameters of the scalars that are.
    by_reference: tuple[int, ...]
    #: From the innermost: the size of each batch, and the arrays that have it.
    batches: tuple[tuple[int, frozenset[str]], ...] = ()

    @classmethod
    def of(cls, source_for: Callable[[str], Source], known: Shapes, options: Options) -> Self:
        """A scalar that has no value in `known` becomes an operand of rank 0."""
        manifest = known.manifest
        if handlers := [p.name for p in manifest.parameters if p.is_handler]:
            raise ArgumentError(f"'{handlers[0]}' is a halo handler, which XLA cannot pass")

        def buffer(p: Parameter) -> Buffer:
            shape = known.shapes.get(p.name) or known.evaluate(p)
            if p.name in options.columns:
                portable.check_order(p, "column")
            order = tuple(range(len(shape)))
            return Buffer(
                p.name, p.dtype, shape, order[::-1] if p.name in options.columns else order
            )

        passed = [p for p in manifest.parameters if p.name not in known.scalars]
        operands = [p for p in passed if p.role != "result"]
        results = [*manifest.with_role("result"), *(p for p in operands if p.written)]
        if not results:
            raise ArgumentError(f"{manifest.signature} returns nothing and writes nothing")
        dtypes = {p.name: p.dtype for p in manifest.parameters}
        return cls(
            manifest.name,
            source_for,
            options,
            tuple(map(buffer, operands)),
            tuple(map(buffer, results)),
            frozenset(p.name for p in operands if p.written and not p.needs_contents),
            tuple((name, scalars.pack(dtypes[name], v)) for name, v in known.scalars.items()),
            tuple(manifest.parameters.index(p) for p in passed if not p.is_array),
        )

    def __repr__(self) -> str:
        return self.name

    def batched(self, size: int, operands: Sequence[str]) -> Self:
        """The call for a batch, in which some operands and all results have a new dimension."""
        names = frozenset([*operands, *(result.name for result in self.results)])
        return replace(
            self,
            operands=tuple(b.batched(size) if b.name in names else b for b in self.operands),
            results=tuple(b.batched(size) for b in self.results),
            batches=(*self.batches, (size, names)),
        )

    def compile(self, target: str) -> CustomCall:
        """Compile the program, and write the call."""
        source, chip = self.source_for(target), self.options.chip
        chip = portable.choose_chip(
            target, chip if chip and chip.startswith("sm_") == (target == "cuda") else None
        )
        buffers = {buffer.name: buffer for buffer in (*self.operands, *self.results)}
        names = [p.name for p in compiler.describe(source).parameters]
        request = replace(
            portable.request(target, chip, self.options.widths),
            unit_dims=tuple((b.name, b.order[-1]) for b in buffers.values() if len(b.order) > 1),
            by_reference=self.by_reference,
            batches=tuple(tuple(sorted(map(names.index, batch))) for _, batch in self.batches),
        )
        build = compiler.build(source, request)
        arguments, positions = self._pack(build.manifest.parameters, buffers)

        slots, unbounded = runtime.size_slots(build.manifest.host.workspace, arguments)
        results = list(self.results)
        if needed := sum(size for size in slots if size != runtime.UNBOUNDED):
            results.append(Buffer("", "uint8", (needed + runtime.SLOT_ALIGNMENT,), (0,)))
        places = {result.name: k for k, result in enumerate(self.results)}
        # A command buffer holds the call as a child graph, which can neither wait nor allocate.
        waiting = "_waiting" * (build.manifest.host.waits or unbounded is not None)
        return CustomCall(
            f"tileflow_cuda{waiting}" if target == "cuda" else "tileflow_cpu",
            self.operands,
            tuple(results),
            {k: places[b.name] for k, b in enumerate(self.operands) if b.name in places},
            {
                "header": [_FORMAT, TARGETS.index(target)],
                "chip": chip.encode(),
                "code": build.object_file,
                "digest": hashlib.sha256(build.object_file).hexdigest().encode(),
                "arguments": [word for (word,) in struct.iter_unpack("<q", arguments)],
                # XLA takes no empty array.
                "operands": [*(positions[b.name] for b in self.operands), -1],
                "results": [*(positions[b.name] for b in self.results), -1],
                "slots": slots,
            },
        )

    def _pack(
        self, parameters: Sequence[Parameter], buffers: Mapping[str, Buffer]
    ) -> tuple[bytes, dict[str, int]]:
        """Return the arguments with null addresses, and the slot at which each begins."""
        constants, packed, positions = dict(self.constants), b"", {}
        counts = (scalars.pack("int64", size) for size, _ in self.batches)
        for parameter in parameters:
            positions[parameter.name] = len(packed) // 8
            if (buffer := buffers.get(parameter.name)) is None:
                packed += constants.get(parameter.name) or next(counts)
            elif problem := layout.find_problem(parameter, buffer.view):
                raise ArgumentError(
                    f"'{parameter.name}' cannot be a dense array of XLA's: {problem}"
                )
            else:
                packed += bytes(8) + layout.pack_geometry(parameter, buffer.view)
        return packed, positions
