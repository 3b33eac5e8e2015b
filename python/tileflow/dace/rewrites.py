"""Rewrites Python that DaCe's parser misreads into Python that means the same."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Sequence
from typing import NoReturn

from tileflow.dace import copied_views, laziness, loop_variables, sharing, syntax
from tileflow.dace.syntax import Transformer, assign, load, rename


def rewrite(function: ast.FunctionDef, scalars: set[str]) -> None:
    """Changes the function in place. `scalars` are the parameters that are no arrays."""
    copied_views.mark(function)
    _ElseRemover(function).generic_visit(function)
    loop_variables.separate(function)
    ast.fix_missing_locations(function)
    rewriter = _Rewriter(function)
    bindings = {p.arg: _bindings(function, p.arg, p.arg in scalars) for p in function.args.args}
    outputs = {name for name, found in bindings.items() if _is_output(function, name, found)}
    for name, found in bindings.items():
        # A function that fills one array by assigning to its name means the others so too.
        if found and name not in outputs and (name in scalars or not outputs - scalars):
            rewriter.shield(name, found)
    rewriter.generic_visit(function)
    laziness.Branches(function).generic_visit(function)
    _IndexKeeper(function).generic_visit(function)
    ast.fix_missing_locations(function)


class _Rewriter(Transformer):
    def shield(self, name: str, binding: Sequence[ast.AST]) -> None:
        """DaCe has `x = x * 2` overwrite the caller's `x`, so the function gets its own name."""
        body = self._function.body
        first = next(n for n, top in enumerate(body) if set(binding).intersection(ast.walk(top)))
        own, statement = self._new_name(name), body[first]
        if isinstance(statement, ast.Assign):
            stored = [target for target, _ in sharing.assigned(statement)]
            rename([*(t for t in stored if isinstance(t, ast.Name)), *body[first + 1 :]], name, own)
        else:
            rename(body[first:], name, own)
            body.insert(first, assign(own, load(name), statement))

    def visit_Assign(self, node: ast.Assign) -> list[ast.stmt]:
        self.generic_visit(node)
        targets = [target for target, _ in sharing.assigned(node)]
        return [*itertools.chain(*map(self._name_view, targets)), node]

    def visit_Match(self, node: ast.Match) -> NoReturn:
        """DaCe runs every case."""
        raise ValueError(f"`match` in line {node.lineno} is not supported; write `if` and `elif`")

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.stmt]:
        self.generic_visit(node)
        return [*self._name_view(node.target), node]

    def _name_view(self, target: ast.expr) -> list[ast.stmt]:
        """DaCe joins the subscripts in `A[1:][i] = x`, so a negative `i` counts from `A`'s end."""
        if not isinstance(target, ast.Subscript) or not _cuts(view := target.value):
            return []
        target.value = load(name := self._new_name("view"))
        return [assign(name, view, target)]

    def visit_For(self, node: ast.For) -> list[ast.stmt]:
        """DaCe's loop is C's: it reads its bounds and its counter anew at each turn."""
        self.generic_visit(node)
        stored = {name for statement in node.body for name in sharing.names(statement, ast.Store)}
        before = []
        match node:
            case ast.For(ast.Name(counter), ast.Call(ast.Name("range"), bounds)):
                for position, bound in enumerate(bounds):
                    if stored.intersection(sharing.names(bound, ast.Load)):
                        before.append(assign(name := self._new_name("bound"), bound, node))
                        bounds[position] = load(name)
                if any(_assigns(n, counter) for s in node.body for n in ast.walk(s)):
                    rename(node.body, counter, own := self._new_name(counter))
                    node.body.insert(0, assign(own, load(counter), node))
        return [*before, node]


class _ElseRemover(Transformer):
    """DaCe may drop the `else` of a loop, so that becomes an `if` after the loop."""

    def __init__(self, function: ast.FunctionDef) -> None:
        super().__init__(function)
        self._flags: dict[ast.AST, str] = {}

    def visit_While(self, node: ast.While | ast.For) -> list[ast.stmt]:
        jumps = syntax.jumps(*node.body) if node.orelse else []
        breaks = [jump for jump in jumps if isinstance(jump, ast.Break)]
        self._flags |= dict.fromkeys(breaks, flag := self._new_name("finished"))
        self.generic_visit(node)
        rest, node.orelse = node.orelse, []
        if not breaks:
            return [node, *rest]
        after = ast.copy_location(ast.If(load(flag), rest, []), node)
        return [assign(flag, ast.Constant(True), node), node, after]

    def visit_For(self, node: ast.For) -> list[ast.stmt]:
        return self.visit_While(node)

    def visit_Break(self, node: ast.Break) -> list[ast.stmt]:
        flag = self._flags.get(node)
        return [assign(flag, ast.Constant(False), node), node] if flag else [node]


class _IndexKeeper(Transformer):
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
            rename([node.value], index, name := self._new_name(index))
            copies.append(assign(name, load(index), node))
        return [*copies, node]


def _bindings(function: ast.FunctionDef, name: str, is_scalar: bool) -> list[ast.AST]:
    """The statements that give a name a new value. For an array, `+=` does not."""
    nodes = ast.walk(function)
    return [
        node for node in nodes if sharing.binds(node, name) or (is_scalar and _assigns(node, name))
    ]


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
            return sharing.binds(first, name) and name not in sharing.names(first, ast.Load)


def _assigns(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Assign | ast.AugAssign) and name in sharing.names(node, ast.Store)


def _cuts(node: ast.expr) -> bool:
    """Whether a chain of subscripts keeps only a part of some axis, or starts at `np.flip(A)`."""
    if not isinstance(node, ast.Subscript):
        return isinstance(node, ast.Call) and ast.unparse(node.func).startswith("numpy.")
    parts = (item for item in syntax.items_of(node) if isinstance(item, ast.Slice))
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
