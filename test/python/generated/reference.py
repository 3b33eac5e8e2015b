"""Runs a program in NumPy.

A compiler may fuse a product with a sum, and reorder a reduction. Neither shows while all floats
are small whole numbers, so the run watches every result, and gives up at one that is not small.
"""

import ast
import copy
import functools
from collections.abc import Callable
from typing import Any

import dace
import ml_dtypes
import numpy as np

from generated.program import Case, Program

# A loop's partial sums in another order may exceed those that are seen, so the wide types leave
# room. Loops over 16-bit floats keep their order. float64 must also convert to any integer.
_LIMITS = {
    np.dtype(ml_dtypes.bfloat16): 2**8,
    np.dtype(np.float16): 2**11,
    np.dtype(np.float32): 2**18,
    np.dtype(np.complex64): 2**18,
    np.dtype(np.float64): 2**30,
    np.dtype(np.complex128): 2**30,
}
_TOTALS = {"sum", "prod", "cumsum", "accumulate", "dot", "matmul", "einsum"}


class InexactError(Exception):
    """The case has no single right answer."""


def _watch(value: Any) -> Any:
    if limit := _LIMITS.get(getattr(value, "dtype", None)):
        largest = abs(value).max(initial=0) if value.ndim else abs(value)
        if float(largest) >= limit:
            raise InexactError
    return value


def _magnitudes(operand: Any) -> Any:
    """In units of the smallest step, which is 1 or a half."""
    if not isinstance(operand, np.ndarray):
        return operand
    magnitudes = abs(operand.astype(np.complex128))
    return magnitudes * (2 if operand.dtype.kind == "f" and (magnitudes % 1).any() else 1)


def _watch_sum(total: Callable[..., Any], *operands: Any, **options: Any) -> Any:
    """No order of the terms gives more than the sum, or the product, of their magnitudes."""
    result = total(*operands, **options)
    if total.__name__ in ("cumsum", "accumulate") and not result.size:
        raise IndexError  # DaCe reads the first element.
    if limit := _LIMITS.get(result.dtype):
        terms = [*map(_magnitudes, operands)]
        if total is np.prod:
            terms[0] = np.maximum(terms[0], 1)
        elif total == np.subtract.accumulate:
            total = np.add.accumulate
        worst = total(*terms, **{key: x for key, x in options.items() if key != "dtype"})
        if np.max(worst, initial=0) >= limit * (1 if result.itemsize == 2 else 32):
            raise InexactError
    return _watch(result)


def _require(array: np.ndarray, axis: int, length: int) -> np.ndarray:
    """NumPy would shorten `a[:2]` to fit, but for TileFlow it is out of range."""
    if array.shape[axis] < length:
        raise IndexError
    return array


def _last(*values: Any) -> Any:
    """TileFlow may read what `and`, `or` or a chain of comparisons skips, so it must be there."""
    return values[-1]


def _call(name: str, *arguments: ast.expr, keywords: list[ast.keyword] | None = None) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), keywords or [])


class _Watcher(ast.NodeTransformer):
    def visit_arg(self, node: ast.arg) -> ast.arg:
        return ast.arg(node.arg)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.op, ast.MatMult):
            return _call("watch_sum", ast.Name("matmul", ast.Load()), node.left, node.right)
        return _call("watch", node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if getattr(node.func, "attr", None) in _TOTALS:
            if not ast.unparse(node.func).startswith("np."):
                node.args.insert(0, node.func.value)
                node.func.value = ast.Name("np", ast.Load())
            return _call("watch_sum", node.func, *node.args, keywords=node.keywords)
        return _call("watch", node)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        self.generic_visit(node)
        return _call("last", *node.values, node)

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        return _call("last", *node.comparators, node) if len(node.ops) > 1 else node

    def visit_While(self, node: ast.While) -> ast.stmt:
        """TileFlow too skips the reads that follow the test of a count."""
        self.generic_visit(node)
        if isinstance(node.test, ast.Call) and isinstance(node.test.args[-1], ast.BoolOp):
            node.test = node.test.args[-1]
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        if ast.unparse(node.value) == "dace.map":
            return node
        node.value = self.visit(node.value)
        for axis, item in enumerate(getattr(node.slice, "elts", [node.slice])):
            match item:
                case (
                    ast.Slice(upper=ast.Constant() as length, step=None)
                    | ast.Slice(lower=ast.UnaryOp(operand=length), step=None)
                ):
                    node.value = _call("require", node.value, ast.Constant(axis), length)
        if any(isinstance(inner, ast.Compare) for inner in ast.walk(node.slice)):
            node.slice = self.visit(node.slice)
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        """NumPy forgets to copy a mask or a strided vector that overlaps the destination."""
        self.generic_visit(node)
        if isinstance(target := node.targets[0], ast.Subscript):
            node.value = _call("copy", node.value)
            if not isinstance(target.slice, ast.Slice | ast.Tuple):
                target.slice = _call("copy", target.slice)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.stmt]:
        [check] = ast.parse(f"watch({ast.unparse(node.target)})").body
        return [self.generic_visit(node), check]


@functools.lru_cache(maxsize=1)
def _watched(program: Program) -> Any:
    module = ast.fix_missing_locations(_Watcher().visit(ast.parse(program.text)))
    return compile(module, "<generated>", "exec")


def function(program: Program, case: Case) -> Callable[..., None]:
    """The program, with numbers for its symbols."""
    names = {
        "np": np,
        "dace": dace,
        "bfloat16": ml_dtypes.bfloat16,
        "copy": copy.copy,
        "last": _last,
        **case.sizes,
    }
    names |= {"watch": _watch, "watch_sum": _watch_sum, "require": _require, "matmul": np.matmul}
    exec(_watched(program), names)
    return np.errstate(all="ignore")(names["generated"])
