"""Draws the kinds of loop that a pass looks for, and near misses of them.

Statements drawn at random would seldom add up to one.
"""

import contextlib
from collections.abc import Callable

from generated import conditions, loops
from generated import expressions as e
from generated import statements as s
from generated.draft import Axis, Counter, Draft, Extent, Variable, plus
from generated.program import kind_of

_ENDS = ["0", "1", "-1", "-2"]


def _maybe(d: Draft, count: int, block):
    return block(d) if d.one_in(count) else contextlib.nullcontext()


def _combined(d: Draft, terms: list[str], dtype: str) -> str:
    """A value that depends on every term."""
    text = terms[0]
    for term in terms[1:]:
        text += f" {'^' if dtype == 'bool' else d.pick('+-')} {term}"
    return e.bounded(d, f"({text})", dtype)


def time_steps(d: Draft) -> None:
    """Copies fields, overwrites their interiors from the copies, and sets their boundaries."""
    dtype = d.dtypes[0]
    axes = tuple(Axis(d.sizes[n % len(d.sizes)]) for n in range(d.weighted({1: 2, 2: 7, 3: 1})))
    fields = [d.array(dtype, axes) for _ in range(d.weighted({1: 3, 2: 2}))]
    others = [d.array(dtype, axes) for _ in d.repeats(0, 1)]
    with s.while_loop(d) if d.one_in(12) else s.time_loop(d):
        copies = [Variable(d.name("old"), dtype, axes) for _ in fields]
        for copy, field in zip(copies, fields, strict=True):
            d.line(f"{copy.name} = {field.name}.copy()")
        boundaries_wait = d.one_in(2)
        for field, copy in zip(fields, copies, strict=True):
            sources = copies + others + (fields if d.one_in(5) else [])
            interior = [Extent(axis.size, d.weighted({2: 8, 1: 1, 0: 1, 4: 1})) for axis in axes]
            terms = [e.part(d, copy, interior)]
            with d.focused(sources):
                terms += [e.expression(d, interior, dtype, 1) for _ in d.repeats(1, 3)]
            centre = ", ".join(f"{x.less // 2}:{x.less // 2 - x.less or ''}" for x in interior)
            d.line(f"{field.name}[{centre}] = {_combined(d, terms, dtype)}")
            for _ in () if boundaries_wait else d.repeats(0, 5):
                _boundary(d, field, fields + copies + others)
        for _ in d.repeats(1, 7) if boundaries_wait else ():
            _boundary(d, d.pick(fields), fields + copies + others)
        if d.one_in(10):
            s.statement(d, 1)


def _boundary(d: Draft, field: Variable, sources: list[Variable]) -> None:
    axis = d.integer(0, len(field.axes) - 1)
    shape = [Extent(a.size, d.weighted({0: 5, 2: 2, 1: 1})) for a in field.axes]

    def face(array: Variable, position: str) -> str:
        items = [e.cut(d, *pair) for pair in zip(array.axes, shape, strict=True)]
        items[axis] = position
        return f"{array.name}[{', '.join(items)}]"

    thick = [(":1", "1:2"), (":2", "2:4"), ("-2:", ":2"), (":2", "1:3")] * (not d.for_dace)
    thin = [("0", "1"), ("-1", "-2"), ("0", "-2"), ("-1", "1"), ("-1", "0"), ("1", "0"), ("0", "0")]
    edge, inner = d.pick(thin * 3 + thick)
    target, dtype = face(field, edge), field.dtype
    weights = {"copy": 8, "constant": 4, "formula": 3, "update": 1, "corner": 1, "any": 1}
    match d.weighted(weights):
        case "copy":
            d.line(f"{target} = {face(d.pick(sources) if d.one_in(4) else field, inner)}")
        case "constant":
            d.line(f"{target} = {e.constant(d, dtype)}")
        case "formula":
            step = e.convert(f"np.int64({d.counters[-1].name})", [], "int64", dtype)
            other = d.pick([e.constant(d, dtype), step, face(d.pick(sources), edge)])
            d.line(f"{target} = {_combined(d, [face(field, inner), other], dtype)}")
        case "update":
            s.update(d, target, dtype, e.constant(d, dtype))
        case "corner":
            d.line(f"{e.part(d, field, [])} = {e.part(d, d.pick(sources), [])}")
        case "any":
            del shape[axis]
            with d.focused(sources):
                d.line(f"{e.part(d, field, shape)} = {s.value(d, shape, dtype, 1)}")


def recurrence(d: Draft) -> None:
    """A nest in which elements depend on their neighbours, as in Gauss-Seidel."""
    dtype = d.dtypes[0]
    is_regular = not d.one_in(4)
    choices = [size for size in d.sizes if size != "8"]
    sizes = [d.pick(choices) for _ in range(d.weighted({1: 2, 2: 14, 3: 1}))]
    arrays = [d.array(dtype, [Axis(size) for size in sizes]) for _ in d.repeats(1, 2)]
    arrays += [
        d.array(dtype, [Axis(d.pick(sizes))]) for _ in range(d.one_in(8 if is_regular else 2))
    ]

    def near(array: Variable, ends: list[str], *, centre: bool = False) -> str:
        if len(array.axes) != len(sizes) or (not is_regular and d.one_in(6)):
            return e.part(d, array, [])
        items = [plus(c.name, 0 if centre else d.integer(-c.below, c.above)) for c in counters]
        # Before and after an inner loop, a statement takes the end of the row that is close by.
        items += [d.pick(ends) for _ in sizes[len(counters) :]]
        return f"{array.name}[{', '.join(items)}]"

    def assign(ends: list[str]) -> None:
        target = d.pick(arrays[:1] * 2 + arrays)
        terms = [near(target, ends), *(near(d.pick(arrays), ends) for _ in d.repeats(2, 4))]
        with _maybe(d, 8, s.branch):
            d.line(f"{near(target, ends, centre=not d.one_in(4))} = {_combined(d, terms, dtype)}")

    def nest() -> None:
        with s.loop(d, sizes[len(counters)], d.pick([1, 1, 1, 2, None]), is_regular) as counter:
            counters.append(counter)
            if len(counters) == len(sizes):
                for _ in range(d.weighted({1: 3, 2: 1})):
                    assign([])
            else:
                if d.one_in(3):
                    assign(["0", "1"] if is_regular else _ENDS)
                nest()
                if d.one_in(3):
                    assign(["-1", "-2"] if is_regular else _ENDS)
            counters.pop()

    counters: list[Counter] = []
    with _maybe(d, 4, s.time_loop), d.focused(arrays):
        nest()


def factorisation(d: Draft) -> None:
    """Triangular loops with inner products, as in LU, Cholesky and substitution."""
    dtype, size = d.dtypes[0], d.sizes[0]
    matrix = d.array(dtype, [Axis(size)] * 2)
    a, other = matrix.name, d.array(dtype, matrix.axes).name if d.one_in(4) else matrix.name
    times, minus = ("&", "^") if dtype == "bool" else ("*", "-")

    def over(stem: str, bounds: str, share: float = 0.5):
        counter = Counter(d.name(stem), size, share=share)
        return counter.name, d.block(f"for {counter.name} in range({bounds})", counter)

    def finish(target: str, pivot: str) -> None:
        terms = [target, pivot] if d.one_in(2) else [target, e.constant(d, dtype)]
        d.line(f"{target} = {_combined(d, terms, dtype)}")

    def eliminate(i: str, j: str) -> None:
        start, stop = d.weighted({("0", j): 4, ("0", i): 2, (f"{i} + 1", j): 1, (j, i): 1})
        left, right = d.pick([f"{a}[{i}, @]"] * 5 + [f"{a}[@, {i}]"]), f"{other}[@, {j}]"
        right = d.pick([right, right, f"{other}[{j}, @]"])
        target = f"{a}[{i}, {j}]"
        if dtype not in ("bool", "bfloat16") and d.one_in(2):
            d.visits([size])
            left, right = (text.replace("@", f"{start}:{stop}") for text in (left, right))
            d.line(f"{target} -= {left} @ {right}")
        else:
            k, inner = over("k", f"{start}, {stop}")
            with inner:
                term = f"{left} {times} {right}".replace("@", k)
                d.line(f"{target} {minus}= {e.bounded(d, f'({term})', dtype)}")
        finish(target, f"{a}[{j}, {j}]")

    i, rows = over("i", d.weighted({size: 4, f"1, {size}": 1, f"{size} - 1, -1, -1": 1}), 1)
    with rows:
        for _ in d.repeats(1, 2):
            j, columns = over("j", d.pick([i, f"{i}, {size}", f"{i} + 1, {size}", f"{i} + 1"]))
            with columns:
                eliminate(*((j, i) if d.one_in(6) else (i, j)))
            if d.one_in(3):
                eliminate(i, i)


def compaction(d: Draft) -> None:
    """Appends at a count, or stores a running total."""
    dtype, size = d.dtypes[0], d.pick(d.sizes)
    count, start = d.name("count"), d.weighted({0: 3, 1: 1})
    with _maybe(d, 6, s.time_loop):
        out = d.array(dtype, [Axis(size, 2, d.weighted({1: 3, 2: 1}))])
        if out.axes[0].scale > 1 or not d.one_in(4):
            d.arrays.remove(out)
        d.line(f"{count} = {start}")
        with s.loop(d, size):
            for _ in range(out.axes[0].scale):
                with s.branch(d) if d.one_in(4) else d.block(f"if {e.condition(d, [], 1)}"):
                    lines = [f"{out.name}[{count}] = {s.value(d, [], dtype, 1)}", f"{count} += 1"]
                    for line in lines[::-1] if d.one_in(4) else lines:
                        d.line(line)
            if d.one_in(4):
                total = e.convert(f"np.int64({count})", [], "int64", dtype)
                d.line(f"{e.place(d, [], dtype)} = {total}")
        d.line(f"{d.parameter('length', 'int64', [Axis('2')]).name}[0] = {count}")


def running_total(d: Draft) -> None:
    dtype = d.dtypes[0]
    with _maybe(d, 4, s.loop), contextlib.ExitStack() as stack:
        # The term of one may be the other.
        totals = [stack.enter_context(s.scalar(d, dtype)) for _ in d.repeats(1, 2)]
        stack.enter_context(s.loop(d))
        for total in totals:
            if d.one_in(3):
                d.line(f"{e.place(d, [], dtype)} = {e.bounded(d, total, dtype)}")
            with _maybe(d, 3, s.branch):
                s.update(d, total, dtype, e.expression(d, [], dtype, 1))
            if not d.one_in(4):
                d.line(f"{e.place(d, [], dtype)} = {e.bounded(d, total, dtype)}")


def extremum(d: Draft) -> None:
    """Finds the best element, and where it is."""
    dtype = d.dtypes[0] if kind_of(d.dtypes[0]) in "iuf" else "int32"
    where = d.name("where")
    d.line(f"{where} = -1")
    with s.scalar(d, dtype) as best, s.loop(d) as counter:
        element = e.expression(d, [], dtype, 1)
        with d.block(f"if {element} {d.pick(['>', '<', '>=', '<='])} {best}"):
            d.line(f"{best} = {element}")
            d.line(f"{where} = {counter.name}")
    d.line(f"{d.parameter('found', 'int64', [Axis('2')]).name}[0] = {where}")


def conflicts(d: Draft) -> None:
    """Points of a map, or iterations of a loop, that write the same elements."""
    dtype = d.dtypes[0]
    counters = [Counter(d.name("i"), d.pick(d.sizes)) for _ in range(d.integer(1, 2))]
    bins, first, last = d.pick(d.sizes), counters[0], counters[-1]
    looked_up = f"{e.index_array(d, bins, first.size).name}[{first.name}]"
    diagonal = " + ".join(counter.name for counter in counters if counter.size == first.size)
    axes, position = d.pick(
        [
            ([Axis(bins)], looked_up),
            ([Axis(bins), Axis(last.size)], f"{looked_up}, {last.name}"),
            ([Axis(first.size)], first.name),
            ([Axis(last.size)], last.name),
            ([Axis(bins, 1)], "0"),
            ([Axis(first.size)], f"{first.name} // 2"),
            ([Axis(first.size, scale=2)], diagonal),
        ]
    )
    target = d.parameter("h", dtype, axes)
    element, is_map = f"{target.name}[{position}]", d.one_in(2)
    with contextlib.ExitStack() as blocks:
        if is_map:
            names = ", ".join(counter.name for counter in counters)
            ranges = ", ".join(f"0:{counter.size}" for counter in counters)
            blocks.enter_context(d.block(f"for {names} in dace.map[{ranges}]", *counters))
        for counter in () if is_map else counters:
            blocks.enter_context(d.block(f"for {counter.name} in range({counter.size})", counter))
        blocks.enter_context(_maybe(d, 3, s.branch))
        term = e.expression(d, [], dtype, 1)
        if is_map:
            d.line(f"{element} {'|' if dtype == 'bool' else '+'}= {term}")
        elif d.one_in(3):
            d.line(f"{element} = {term}")
        else:
            s.update(d, element, dtype, term)
    d.arrays.append(target)


def rows(d: Draft) -> None:
    """Reduces a matrix and broadcasts the result back, as norms and softmaxes do."""
    dtype = d.dtypes[0]
    shape = [Extent(d.sizes[0]), Extent(d.sizes[-1])]
    minus = "^" if dtype == "bool" else "-"
    text = e.expression(d, shape, dtype, 1)
    for _ in d.repeats(1, 3):
        axis, name = d.weighted({1: 3, 0: 1}), d.name("r")
        d.line(f"{name} = {e.reduce(d, text, dtype, axis)}")
        if d.one_in(3):
            d.line(f"{e.place(d, [shape[1 - axis]], dtype)} = {name}")
        matrix = text if d.one_in(2) else e.expression(d, shape, dtype, 1)
        text = d.name("t")
        d.line(f"{text} = {matrix} {minus} {name}{'[:, None]' * axis}")
    d.line(f"{e.place(d, shape, dtype)} = {text}")


def few(d: Draft, statement: Callable[[Draft], None]) -> None:
    """One or two statements of a kind, which DaCe may treat otherwise in a block."""
    with _maybe(d, 3, d.pick([s.time_loop, s.branch, s.loop])):
        for _ in d.repeats(1, 2):
            statement(d)


def control_flow(d: Draft) -> None:
    loops.loop(d, lambda: conditions.store(d) if d.one_in(2) else s.statement(d, 2))
