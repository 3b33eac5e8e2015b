"""The library nodes that are translated directly. DaCe expands the others."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from dace.libraries.blas import MatMul
from dace.libraries.linalg import Cholesky
from dace.libraries.standard import Reduce
from dace.sdfg import nodes

from tileflow.dace import conflicts, symbolic
from tileflow.dace.frame import Frame
from tileflow.dace.versions import TensorTranspose, Transpose
from tileflow.mlir import control, linalg, reductions, ufuncs, views
from tileflow.mlir.arrays import Array, apart_from, copy
from tileflow.mlir.builder import Scalar, Value
from tileflow.mlir.types import DType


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
    alpha, beta = (symbolic.scalar(call.frame, x) for x in (call.node.alpha, call.node.beta))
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
    alpha, beta = (symbolic.scalar(call.frame, x) for x in (call.node.alpha, call.node.beta))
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


def _cholesky(call: Call) -> None:
    axes = [0, 1] if call.node.lower else [1, 0]
    linalg.cholesky(*(views.transposed(_matrix(a), axes) for a in (call.source, call.result)))


_TRANSLATIONS: dict[type, Callable[[Call], None]] = {
    Reduce: _reduce,
    Transpose: _transpose,
    TensorTranspose: _tensor_transpose,
    MatMul: _matmul,
    Cholesky: _cholesky,
}
