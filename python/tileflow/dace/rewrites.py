"""Rewrites Python that DaCe's parser misreads into Python that means the same."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Sequence
from typing import Any

from dace.frontend.python import astutils

from tileflow.dace import sharing

_COPIED_VIEWS = ("T", "flip", "imag", "real", "rot90", "transpose")


def rewrite(function: ast.FunctionDef, scalars: set[str]) -> None:
    """Changes the function in place. `scalars` are the parameters that are no arrays."""
    for statement in ast.walk(function):
        for target in sharing.written(statement) if isinstance(statement, ast.stmt) else ():
            _check_target(target)
    _ElseRemover(function).generic_visit(function)
    ast.fix_missing_locations(function)
    rewriter = _Rewriter(function)
    bindings = {p.arg: _bindings(function, p.arg, p.arg in scalars) for p in function.args.args}
    outputs = {name for name, found in bindings.items() if _is_output(function, name, found)}
    for name, found in bindings.items():
        # A function that fills one array by assigning to its name means the others so too.
        if found and name not in outputs and (name in scalars or not outputs - scalars):
            rewriter.shield(name, found)
    rewriter.generic_visit(function)
    _IndexKeeper(function).generic_visit(function)
    ast.fix_missing_locations(function)


def _check_target(target: ast.expr) -> None:
    """DaCe makes a copy for these views, to which a write would go."""
    match target:
        case ast.Attribute(_, name) | ast.Call(ast.Attribute(_, name)) if name in _COPIED_VIEWS:
            raise ValueError(
                f"line {target.lineno} writes to `{name}` of an array, which is a copy here; "
                "write to the array itself"
            )
        case ast.Subscript(base) | ast.Attribute(base) | ast.Call(base):
            _check_target(base)


def _load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _assign(name: str, value: ast.expr, where: ast.AST) -> ast.stmt:
    return ast.copy_location(ast.Assign([ast.Name(name, ast.Store())], value), where)


def _rename(statements: Sequence[ast.AST], old: str, new: str) -> None:
    for node in itertools.chain(*map(ast.walk, statements)):
        if isinstance(node, ast.Name) and node.id == old:
            node.id = new


class _Transformer(ast.NodeTransformer):
    def __init__(self, function: ast.FunctionDef) -> None:
        self._function = function
        self._taken = set(sharing.names(function, ast.expr_context))
        self._taken |= {node.arg for node in ast.walk(function) if isinstance(node, ast.arg)}

    def _new_name(self, stem: str) -> str:
        name = next(n for k in itertools.count(1) if (n := f"{stem}_{k}") not in self._taken)
        self._taken.add(name)
        return name

    def visit_With(self, node: ast.With) -> ast.stmt:
        """An explicit tasklet is not for the parser."""
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.stmt:
        return node


class _Rewriter(_Transformer):
    def shield(self, name: str, binding: Sequence[ast.AST]) -> None:
        """DaCe has `x = x * 2` overwrite the caller's `x`, so the function gets its own name."""
        body = self._function.body
        first = next(n for n, top in enumerate(body) if set(binding).intersection(ast.walk(top)))
        own, statement = self._new_name(name), body[first]
        if isinstance(statement, ast.Assign):
            stored = [target for target, _ in sharing.assigned(statement)]
            _rename(
                [*(t for t in stored if isinstance(t, ast.Name)), *body[first + 1 :]], name, own
            )
        else:
            _rename(body[first:], name, own)
            body.insert(first, _assign(own, _load(name), statement))

    def visit_Assign(self, node: ast.Assign) -> list[ast.stmt]:
        self.generic_visit(node)
        targets = [target for target, _ in sharing.assigned(node)]
        return [*itertools.chain(*map(self._name_view, targets)), node]

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.stmt]:
        self.generic_visit(node)
        return [*self._name_view(node.target), node]

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        """DaCe refuses `a < x < b`, and `x in (a, b)`."""
        self.generic_visit(node)
        match node.ops, node.comparators:
            case [ast.In() | ast.NotIn()], [ast.Tuple(items) | ast.List(items)] if items:
                return ast.copy_location(_membership(node, items), node)
        operands = itertools.pairwise([node.left, *node.comparators])
        parts: list[ast.expr] = [
            ast.copy_location(ast.Compare(astutils.copy_tree(left), [test], [right]), node)
            for test, (left, right) in zip(node.ops, operands, strict=True)
        ]
        return node if len(parts) == 1 else ast.copy_location(ast.BoolOp(ast.And(), parts), node)

    def _name_view(self, target: ast.expr) -> list[ast.stmt]:
        """DaCe joins the subscripts in `A[1:][i] = x`, so a negative `i` counts from `A`'s end."""
        if not isinstance(target, ast.Subscript) or not _cuts(view := target.value):
            return []
        target.value = _load(name := self._new_name("view"))
        return [_assign(name, view, target)]

    def visit_For(self, node: ast.For) -> list[ast.stmt]:
        """DaCe's loop is C's: it reads its bounds and its counter anew at each turn."""
        self.generic_visit(node)
        stored = {name for statement in node.body for name in sharing.names(statement, ast.Store)}
        before = []
        match node:
            case ast.For(ast.Name(counter), ast.Call(ast.Name("range"), bounds)):
                for position, bound in enumerate(bounds):
                    if stored.intersection(sharing.names(bound, ast.Load)):
                        before.append(_assign(name := self._new_name("bound"), bound, node))
                        bounds[position] = _load(name)
                if any(_assigns(n, counter) for s in node.body for n in ast.walk(s)):
                    _rename(node.body, counter, own := self._new_name(counter))
                    node.body.insert(0, _assign(own, _load(counter), node))
        return [*before, node]

    def visit_If(self, node: ast.If) -> list[ast.stmt]:
        self.generic_visit(node)
        if not _guards_a_read(node.test):
            return [node]
        steps = self._evaluate(node.test, name := self._new_name("condition"))
        node.test = _load(name)
        return [*steps, node]

    def visit_While(self, node: ast.While) -> ast.stmt:
        self.generic_visit(node)
        if _guards_a_read(node.test):
            steps = self._evaluate(node.test, name := self._new_name("condition"))
            leave = ast.If(ast.UnaryOp(ast.Not(), _load(name)), [ast.Break()], [])
            node.test, node.body = ast.Constant(True), [*steps, leave, *node.body]
        return node

    def _evaluate(self, test: ast.expr, name: str) -> list[ast.stmt]:
        """DaCe reads `A[i]` in `i < N and A[i] > 0` whatever `i` is, so each part gets a branch."""
        if isinstance(test, ast.UnaryOp) and _guards_a_read(test):
            negation = _assign(name, ast.UnaryOp(ast.Not(), _load(name)), test)
            return [*self._evaluate(test.operand, name), negation]
        if not isinstance(test, ast.BoolOp):
            if_true: Any = ast.If(test, [_assign(name, ast.Constant(True), test)], [])
            return [_assign(name, ast.Constant(False), test), ast.copy_location(if_true, test)]
        steps = self._evaluate(test.values[0], name)
        for part in test.values[1:]:
            undecided: ast.expr = _load(name)
            if isinstance(test.op, ast.Or):
                undecided = ast.UnaryOp(ast.Not(), undecided)
            steps.append(ast.copy_location(ast.If(undecided, self._evaluate(part, name), []), part))
        return steps


class _ElseRemover(_Transformer):
    """DaCe may drop the `else` of a loop, so that becomes an `if` after the loop."""

    def __init__(self, function: ast.FunctionDef) -> None:
        super().__init__(function)
        self._flags: dict[ast.AST, str] = {}

    def visit_While(self, node: ast.While | ast.For) -> list[ast.stmt]:
        jumps = sharing.jumps(node.body) if node.orelse else []
        breaks = [jump for jump in jumps if isinstance(jump, ast.Break)]
        self._flags |= dict.fromkeys(breaks, flag := self._new_name("finished"))
        self.generic_visit(node)
        rest, node.orelse = node.orelse, []
        if not breaks:
            return [node, *rest]
        after = ast.copy_location(ast.If(_load(flag), rest, []), node)
        return [_assign(flag, ast.Constant(True), node), node, after]

    def visit_For(self, node: ast.For) -> list[ast.stmt]:
        return self.visit_While(node)

    def visit_Break(self, node: ast.Break) -> list[ast.stmt]:
        flag = self._flags.get(node)
        return [_assign(flag, ast.Constant(False), node), node] if flag else [node]


class _IndexKeeper(_Transformer):
    """DaCe's view `row = A[k]` moves along when `k` changes, so it gets a copy of `k`."""

    def __init__(self, function: ast.FunctionDef) -> None:
        super().__init__(function)
        follow = sharing.Sharing(function).after
        self._stale = {
            node: [k for k in dict.fromkeys(_indices(value)) if follow(node, target.id, k)]
            for node in ast.walk(function)
            if isinstance(node, ast.Assign) and len(node.targets) == 1
            if isinstance(target := node.targets[0], ast.Name)
            if isinstance(value := node.value, ast.Subscript)
        }

    def visit_Assign(self, node: ast.Assign) -> list[ast.stmt]:
        copies = []
        for index in self._stale.get(node, ()):
            _rename([node.value], index, name := self._new_name(index))
            copies.append(_assign(name, _load(index), node))
        return [*copies, node]


def _membership(test: ast.Compare, items: Sequence[ast.expr]) -> ast.expr:
    is_in = isinstance(test.ops[0], ast.In)
    join, equals = (ast.Or(), ast.Eq()) if is_in else (ast.And(), ast.NotEq())
    parts: list[ast.expr] = [
        ast.Compare(astutils.copy_tree(test.left), [equals], [x]) for x in items
    ]
    return ast.BoolOp(join, parts) if parts[1:] else parts[0]


def _binds(statement: ast.AST, name: str) -> bool:
    targets = () if isinstance(statement, ast.For) else sharing.assigned(statement)
    return any(isinstance(target, ast.Name) and target.id == name for target, _ in targets)


def _bindings(function: ast.FunctionDef, name: str, is_scalar: bool) -> list[ast.AST]:
    """The statements that give a name a new value. For an array, `+=` does not."""
    nodes = ast.walk(function)
    return [node for node in nodes if _binds(node, name) or (is_scalar and _assigns(node, name))]


def _is_output(function: ast.FunctionDef, name: str, bindings: Sequence[ast.AST]) -> bool:
    """Whether a parameter is assigned although its old value, or its new one, is unread."""
    if not bindings:
        return False
    total, *own = (sharing.names(node, ast.Load).count(name) for node in (function, *bindings))
    return total == sum(own) or _is_overwritten_unread(function.body, name)


def _is_overwritten_unread(statements: Sequence[ast.stmt], name: str) -> bool:
    """Whether the first to mention `name` gives it a value that is not made from it."""
    match next(s for s in statements if name in sharing.names(s, ast.expr_context)):
        case ast.For(_, header, body) if name not in sharing.names(header, ast.Load) and any(
            name in sharing.names(statement, ast.expr_context) for statement in body
        ):
            return _is_overwritten_unread(body, name)
        case first:
            return _binds(first, name) and name not in sharing.names(first, ast.Load)


def _assigns(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Assign | ast.AugAssign) and name in sharing.names(node, ast.Store)


def _items(node: ast.Subscript) -> list[ast.expr]:
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


def _cuts(node: ast.expr) -> bool:
    """Whether a chain of subscripts keeps only a part of some axis."""
    if not isinstance(node, ast.Subscript):
        return False
    parts = (item for item in _items(node) if isinstance(item, ast.Slice))
    return any(part.lower or part.upper or part.step for part in parts) or _cuts(node.value)


def _operands(node: ast.AST) -> list[str]:
    """The variables of an expression, outside its subscripts and calls."""
    if isinstance(node, ast.Subscript | ast.Call | ast.Attribute):
        return []
    own = [node.id] if isinstance(node, ast.Name) else []
    return [*own, *(name for part in ast.iter_child_nodes(node) for name in _operands(part))]


def _indices(node: ast.AST) -> list[str]:
    subscripts = (part for part in ast.walk(node) if isinstance(part, ast.Subscript))
    return [name for subscript in subscripts for name in _operands(subscript.slice)]


def _guards_a_read(test: ast.expr) -> bool:
    """Whether a part of `and` or `or` has a subscript that an earlier one may keep in range.

    That one then tests a term of the subscript, or no element at all, as `N > 1` does.
    """
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return _guards_a_read(test.operand)
    if not isinstance(test, ast.BoolOp):
        return False
    tested: set[str] = set()
    tests_a_size = False
    for part in test.values:
        reads = any(isinstance(node, ast.Subscript) for node in ast.walk(part))
        if _guards_a_read(part) or tested & _subscript_terms(part) or (tests_a_size and reads):
            return True
        tests_a_size |= not reads
        tested |= _terms(part)
    return False


def _terms(node: ast.AST) -> set[str]:
    """The text of each variable and element that an expression computes with."""
    if isinstance(node, ast.Name | ast.Subscript):
        return {ast.unparse(node)}
    return {term for part in ast.iter_child_nodes(node) for term in _terms(part)}


def _subscript_terms(node: ast.AST) -> set[str]:
    subscripts = (part for part in ast.walk(node) if isinstance(part, ast.Subscript))
    return {term for subscript in subscripts for term in _terms(subscript.slice)}
