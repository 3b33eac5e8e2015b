"""NumPy's products, solvers and transforms."""

from __future__ import annotations

import itertools
import math
from typing import Any

import dace
from dace.frontend.common.einsum import EinsumParser
from dace.frontend.common.op_repository import Replacements
from dace.frontend.python.common import StringLiteral
from dace.libraries.blas import Einsum

from tileflow.dace.building import new_state
from tileflow.dace.numpy_calls import Site, corrects


@corrects("numpy.matmul")
def _matmul(site: Site, a: str, b: str) -> Any:
    return site.add(Replacements.getop("Array", "MatMult", "Array"), a, b)


@corrects("numpy.dot", ".dot")
def _dot(site: Site, a: Any, b: Any, out: Any = None) -> Any:
    """DaCe knows two vectors and two matrices, and leaves `out` unwritten for the matrices."""
    left, right = site.shape(a), site.shape(b)
    if len(left) == len(right) == 1 and left != [1]:
        return site.original("numpy.dot", a, b, out)
    if out is not None or (left and right and max(len(left), len(right)) > 2):
        raise ValueError("np.dot takes at most two axes, and `out` only for vectors; use `@`")
    if left and right and (left[-1] == 1) != (right[0] == 1):
        raise ValueError(f"np.dot cannot multiply the shapes {left} and {right}")
    if left and right and max(len(left), len(right)) == 2:
        return _matmul(site, a, b)
    # What seems a scalar may be a vector of one element, whose product with a column has one axis.
    if (len(left) > 1 and left[-1] == 1) or (len(right) > 1 and right[-2] == 1):
        raise ValueError("np.dot cannot tell a scalar from a vector of one element; use `*`")
    return site.ufunc("multiply", a, b)


@corrects("numpy.outer")
def _outer(site: Site, a: str, b: str) -> Any:
    rows, columns = (math.prod(site.shape(operand)) for operand in (a, b))
    return site.ufunc("multiply", site.reshaped(a, [rows, 1]), site.reshaped(b, [1, columns]))


@corrects("numpy.einsum")
def _einsum(
    site: Site,
    subscripts: Any,
    *operands: str,
    dtype: Any = None,
    optimize: Any = False,
    **own: Any,
) -> Any:
    """DaCe's own computes in the first operand's type, and takes a view to be contiguous."""
    text, arrays = "".join(str(subscripts).split()), site.promoted(operands, dtype)
    if "->" not in text:
        text += "->" + "".join(sorted(c for c in text if c.isalpha() and text.count(c) == 1))
    if own or (optimize and len(arrays) > 2):
        arrays = [site.copy(array) for array in arrays]
        return site.original("numpy.einsum", StringLiteral(text), *arrays, optimize=optimize, **own)
    return _add_einsum(site, text, arrays)


def _add_einsum(site: Site, text: str, arrays: list[str]) -> str:
    parsed, shapes = EinsumParser(text), [site.shape(array) for array in arrays]
    ranks = [len(letters) for letters in parsed.inputs]
    if len(ranks) != len(arrays) or any(s and len(s) != ranks[k] for k, s in enumerate(shapes)):
        raise ValueError(f"the einsum '{text}' does not fit the shapes {shapes}")
    axes = itertools.chain(*map(zip, parsed.inputs, shapes))
    sizes = {letter: size for letter, size in axes if size != 1}
    shape = [sizes.get(letter, 1) for letter in parsed.output] or [1]
    result, _ = site.visitor.add_temp_transient(shape, site.dtype(arrays[0]))

    state, node = new_state(site.visitor), Einsum("einsum")
    node.einsum_str, whole = text, site.visitor.sdfg.make_array_memlet
    for position, array in enumerate(arrays):
        node.add_in_connector(connector := f"in{position:02}")
        state.add_edge(state.add_read(array), None, node, connector, whole(array))
    node.add_out_connector("out")
    state.add_edge(node, "out", state.add_write(result), None, whole(result))
    return str(result)


@corrects("numpy.linalg.solve")
def _solve(site: Site, a: str, b: str) -> Any:
    """DaCe gives the result the type of `b`."""
    exact = site.kind(a) in "biu" and site.kind(b) in "biu"
    operands = site.promoted([a, b], dace.float64 if exact else None)
    return site.original("numpy.linalg.solve", *operands)


def _transform(function: str) -> None:
    @corrects(function)
    def transform(site: Site, a: str, n: Any = None, axis: int = -1, norm: Any = None) -> Any:
        """DaCe expands the transform of a whole vector alone, but its parser takes any array."""
        shape = site.shape(a) or [1]
        length = shape[site.axes(a, axis)[0]]
        single = site.dtype(a) in (dace.float16, dace.float32, dace.complex64)
        points = site.copy(a, dace.complex64 if single else dace.complex128)
        if n is not None or length != math.prod(shape):
            raise ValueError("an FFT runs along a single row or column, and takes no length `n`")
        vector = site.reshaped(points, [length])
        return site.reshaped(site.original(function, vector, norm=norm or "backward"), shape)


_transform("numpy.fft.fft")
_transform("numpy.fft.ifft")
