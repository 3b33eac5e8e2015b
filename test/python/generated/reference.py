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


class InexactError(Exception):
    """The case has no single right answer."""


def _watch(value: Any) -> Any:
    if limit := _LIMITS.get(getattr(value, "dtype", None)):
        largest = abs(value).max(initial=0) if value.ndim else abs(value)
        if not float(largest) < limit:
            raise InexactError
    return value


def _watch_sum(total: Callable[..., Any], *operands: np.ndarray, **options: Any) -> Any:
    """No order of the terms gives more than the sum of their magnitudes."""
    if limit := _LIMITS.get(operands[0].dtype):
        worst = total(*(abs(x).astype(np.float64) for x in operands), **options)
        if np.max(worst, initial=0) >= limit * (1 if operands[0].itemsize == 2 else 32):
            raise InexactError
    return _watch(total(*operands, **options))


def _require(array: np.ndarray, axis: int, length: int) -> np.ndarray:
    """NumPy would shorten `a[:2]` to fit, but for TileFlow it is out of range."""
    if array.shape[axis] < length:
        raise IndexError
    return array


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
        if ast.unparse(node.func) == "np.sum":
            return _call("watch_sum", node.func, *node.args, keywords=node.keywords)
        return _call("watch", node)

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
            if isinstance(target.slice, ast.Subscript | ast.Attribute):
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
        **case.sizes,
    }
    names |= {"watch": _watch, "watch_sum": _watch_sum, "require": _require, "matmul": np.matmul}
    exec(_watched(program), names)
    return np.errstate(all="ignore")(names["generated"])
