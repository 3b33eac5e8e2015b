"""The library nodes that are translated directly. DaCe expands the others."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass

from dace.frontend.common.einsum import EinsumParser
from dace.libraries.blas import BatchedMatMul, Dot, Einsum, Gemm, Gemv, MatMul
from dace.libraries.linalg import Cholesky, Inv, Solve
from dace.libraries.standard import Reduce
from dace.sdfg import nodes

from tileflow.dace import conflicts, symbolic
from tileflow.dace.frame import Frame
from tileflow.dace.versions import TensorTranspose, Transpose
from tileflow.mlir import control, factorizations, linalg, reductions, ufuncs, views
from tileflow.mlir.arrays import Array, apart_from, copy
from tileflow.mlir.builder import Scalar, Value
from tileflow.mlir.index import ZERO
from tileflow.mlir.types import DType, promote


@dataclass(frozen=True)
class Call:
    """A library node, with the subsets that its connectors name."""

    frame: Frame
    node: nodes.LibraryNode
    inputs: Mapping[str | None, Array]
    result: Array

    @property
    def source(self) -> Array:
        """The input of a node that has only one."""
        (source,) = self.inputs.values()
        return source

    @property
    def scales(self) -> tuple[Scalar, Scalar]:
        """The node's `alpha` and `beta`."""
        alpha, beta = (symbolic.scalar(self.frame, x) for x in (self.node.alpha, self.node.beta))
        return alpha, beta


def is_direct(node: nodes.LibraryNode) -> bool:
    """Whether `node` is translated without being expanded."""
    return type(node) in _TRANSLATIONS


def translate_library_node(call: Call) -> None:
    """Emits a node for which `is_direct` holds."""
    _TRANSLATIONS[type(call.node)](call)


def _reduce(call: Call) -> None:
    node, source = call.node, call.source
    axes = range(source.rank) if node.axes is None else [int(a) % source.rank for a in node.axes]
    reduction = conflicts.reduction(call.frame, node.wcr)
    initial = None if node.identity is None else symbolic.scalar(call.frame, node.identity)
    if initial is not None and reduction == "logical_and":
        initial = True  # DaCe starts `all` from 0, which would make it always false.
    if initial is not None and reduction in ("maximum", "minimum"):
        dtype = call.result.dtype
        worst = dtype.lowest if reduction == "maximum" else dtype.highest
        # DaCe's stand-in for "no initial value" is the last finite number.
        if _is_at_limit(initial, worst, dtype):
            initial = worst
            reductions.require_elements(source, axes, str(reduction))
    reductions.reduce(source, axes, call.result, reduction, initial)


def _is_at_limit(initial: Scalar, limit: float, dtype: DType) -> bool:
    number = initial.constant if isinstance(initial, Value) else initial
    if number is None:
        return False
    if dtype.is_float:
        return number * limit > 0 and abs(number) >= dtype.largest_finite
    return number <= limit if limit == dtype.lowest else number >= limit


def _matrix(array: Array) -> Array:
    return views.fitted(array, 2)


def _transpose(call: Call) -> None:
    source = _matrix(apart_from(call.result, call.source))
    source = views.transposed(source, range(source.rank)[::-1])
    copy(source, views.conformed(call.result, source.shape))


def _tensor_transpose(call: Call) -> None:
    b = call.frame.builder
    alpha, beta = call.scales
    source = views.transposed(apart_from(call.result, call.inputs["_inp_tensor"]), call.node.axes)
    result = views.conformed(call.result, source.shape)
    with control.parallel(b, source.shape) as position:
        value: Scalar = source.read(position)
        if alpha != 1:
            value = ufuncs.call(b, "multiply", value, alpha)
        if beta != 0:
            old = ufuncs.call(b, "multiply", result.read(position), beta)
            value = ufuncs.call(b, "add", value, old)
        result.write(position, value)


def _matmul(call: Call) -> None:
    alpha, beta = call.scales
    operands = call.inputs["_a"], call.inputs["_b"]
    # Simplification replaces the view `A[i]` by the subset `A[i, 0:N]`, with an axis too many.
    readings = [(array, _matrix(array), views.squeezed(array)) for array in operands]
    wanted = len(views.long_axes(call.result.shape))
    for left, right in itertools.product(*readings):
        if not left.rank or not right.rank:
            continue
        depths = left.shape[-1], right.shape[max(right.rank - 2, 0)]
        found = len(views.long_axes(linalg.product_shape(left, right)))
        if (depths[0] == 1) == (depths[1] == 1) and found == wanted:
            addend = call.inputs.get("_cin", call.result)
            linalg.matmul(left, right, call.result, alpha, beta, addend)
            return
    raise call.frame.builder.error("the shapes in a matrix product do not fit together")


def _operand(array: Array, transposed: bool) -> Array:
    """An operand of BLAS, whose last two axes may have to change places."""
    axes = list(range(array.rank))
    return views.transposed(array, [*axes[:-2], *axes[:-3:-1]]) if transposed else array


def _gemm(call: Call) -> None:
    left = _operand(_matrix(call.inputs["_a"]), call.node.transA)
    right = _operand(_matrix(call.inputs["_b"]), call.node.transB)
    addend = _matrix(call.inputs.get("_c", call.result))
    addend = views.broadcast(addend, linalg.product_shape(left, right))
    linalg.matmul(left, right, call.result, *call.scales, addend)


def _batched_matmul(call: Call) -> None:
    left = _operand(call.inputs["_a"], call.node.transA)
    right = _operand(call.inputs["_b"], call.node.transB)
    linalg.matmul(left, right, call.result, *call.scales, call.result)


def _vector(call: Call, connector: str) -> Array:
    vector = views.fitted(call.inputs[connector], 1)
    if vector.rank != 1:
        raise call.frame.builder.error(f"'{connector}' of '{call.node.label}' must be a vector")
    return vector


def _gemv(call: Call) -> None:
    matrix = _operand(_matrix(call.inputs["_A"]), call.node.transA)
    addend = call.inputs.get("_y", call.result)
    linalg.matmul(matrix, _vector(call, "_x"), call.result, *call.scales, addend)


def _dot(call: Call) -> None:
    x, y = _vector(call, "_x"), _vector(call, "_y")
    if call.node.n:
        first = views.Slice(ZERO, symbolic.index(call.frame, call.node.n))
        x, y = views.sliced(x, [first]), views.sliced(y, [first])
    linalg.matmul(x, y, call.result, 1, 0, call.result)


def _einsum(call: Call) -> None:
    b, text = call.frame.builder, call.node.einsum_str
    try:
        parsed = EinsumParser(text)
    except ValueError as error:
        raise b.error(f"'{text}' is not a valid einsum: {error}") from None
    if len(parsed.inputs) != len(call.inputs):
        raise b.error(f"the einsum '{text}' does not fit {len(call.inputs)} operands")
    # DaCe pairs the subscripts with the connectors in the order of their names.
    operands = [
        (views.fitted(call.inputs[connector], len(letters)), letters)
        for connector, letters in zip(sorted(call.inputs, key=str), parsed.inputs, strict=True)
    ]
    linalg.einsum(operands, parsed.output, call.result, *call.scales)


def _unconverted(call: Call) -> AbstractContextManager[Array]:
    """The result before the conversion that DaCe may have folded into a factorisation."""
    dtype = promote(call.result.dtype, *(array.dtype for array in call.inputs.values()))
    return reductions.accumulator(call.result, dtype, [])


def _cholesky(call: Call) -> None:
    with _unconverted(call) as result:
        matrix, factor = (_operand(_matrix(a), not call.node.lower) for a in (call.source, result))
        factorizations.cholesky(matrix, factor)


def _solve(call: Call) -> None:
    matrix, sides = _matrix(call.inputs["_ain"]), _matrix(call.inputs["_bin"])
    if sides.rank == 2 and sides.shape[0] == 1 and matrix.shape[0] != 1:
        sides = views.fitted(sides, 1)
    if sides.rank > 2:
        raise call.frame.builder.error("the right-hand sides must be a vector or a matrix")
    with _unconverted(call) as result:
        factorizations.solve(matrix, sides, result)


def _inv(call: Call) -> None:
    with _unconverted(call) as result:
        factorizations.invert(_matrix(call.source), result)


_TRANSLATIONS: dict[type, Callable[[Call], None]] = {
    Reduce: _reduce,
    Transpose: _transpose,
    TensorTranspose: _tensor_transpose,
    MatMul: _matmul,
    BatchedMatMul: _batched_matmul,
    Gemm: _gemm,
    Gemv: _gemv,
    Dot: _dot,
    Einsum: _einsum,
    Cholesky: _cholesky,
    Solve: _solve,
    Inv: _inv,
}
