"""Draws statements of any kind, in any nesting."""

import contextlib
from collections.abc import Iterator

from generated import conditions, functions, loops, subscripts
from generated import expressions as e
from generated.draft import Axis, Counter, Draft, Extent, Variable, plus
from generated.program import kind_of

_UPDATES = {"b": "|&^", "i": "++-*^|&", "u": "++-*^|&", "f": "++-", "c": "++-"}


def value(d: Draft, shape: e.Shape, dtype: str, depth: int = 2) -> str:
    """An expression to store. In a loop it may feed itself, and so must not grow."""
    is_call = d.for_dace and not d.focus and d.one_in(4)
    text = functions.value(d, shape, dtype) if is_call else e.expression(d, shape, dtype, depth)
    is_narrow = dtype.endswith("16")
    return e.bounded(d, text, dtype) if (d.counters or is_narrow) and not d.one_in(8) else text


def update(d: Draft, target: str, dtype: str, term: str) -> None:
    kind = kind_of(dtype)
    if kind in "iuf" and d.one_in(5):
        d.line(f"{target} = np.{d.pick(['maximum', 'minimum'])}({target}, {term})")
    else:
        d.line(f"{target} {d.pick(_UPDATES[kind])}= {term}")


def store(d: Draft, target: str, shape: e.Shape, dtype: str) -> None:
    match d.weighted({"assign": 6, "update": 3, "broadcast": 1}):
        case "assign":
            d.line(f"{target} = {value(d, shape, dtype)}")
        case "update":
            update(d, target, dtype, value(d, shape, dtype, 1))
        case "broadcast":
            d.line(f"{target} = {e.operand(d, shape, dtype, 0)}")


def assign_slice(d: Draft) -> None:
    shape, dtype = e.draw_shape(d), d.pick(d.dtypes)
    store(d, e.place(d, shape, dtype), shape, dtype)


def assign_element(d: Draft) -> None:
    dtype = d.pick(d.dtypes)
    store(d, e.place(d, [], dtype), [], dtype)


def assign_masked(d: Draft) -> None:
    dtype = d.pick(d.dtypes)
    array = d.array(dtype, [Axis(extent.size) for extent in e.draw_shape(d)])
    mask = e.condition(d, [Extent(axis.size) for axis in array.axes])
    d.line(f"{array.name}[{mask}] = {e.constant(d, dtype)}")


def scatter(d: Draft) -> None:
    """Where indices repeat, the last write wins."""
    dtype, into, over = d.pick(d.dtypes), d.pick(d.sizes), d.pick(d.sizes)
    target, indices = d.array(dtype, [Axis(into)]), e.index_array(d, into, over)
    d.line(f"{target.name}[{indices.name}] = {value(d, [Extent(over)], dtype, 1)}")


def _plain_shape(d: Draft) -> list[Extent]:
    return [Extent(extent.size, extent.less) for extent in e.draw_shape(d)]


def _define(d: Draft, stem: str, shape: e.Shape, dtype: str, text: str) -> Variable:
    array = Variable(d.name(stem), dtype, tuple(Axis(x.size, -x.less) for x in shape))
    d.line(f"{array.name} = {text}")
    d.arrays.append(array)
    return array


def temporary(d: Draft) -> None:
    shape, dtype = _plain_shape(d), d.pick(d.dtypes)
    text = f"({e.expression(d, shape, dtype)} {'^' if dtype == 'bool' else '+'} "
    text += f"{e.operand(d, shape, dtype, 0)})"
    array = _define(d, "t", shape, dtype, e.bounded(d, text, dtype) if d.counters else text)
    for _ in d.repeats(0, 1):
        statement(d, 1)
    _use(d, array)


def view(d: Draft) -> None:
    shape, dtype = _plain_shape(d), d.pick(d.dtypes)
    array = _define(d, "v", shape, dtype, e.place(d, shape, dtype))
    with d.focused([array]):
        shape = e.draw_shape(d, len(shape))
    shape = [Extent(x.size, x.less, x.step) for x in shape]
    shape = shape if e.has_part(array, shape) else [Extent(a.size, -a.pad) for a in array.axes]
    store(d, e.part(d, array, shape), shape, dtype)


def _use(d: Draft, array: Variable) -> None:
    """Makes a temporary show in the result."""
    shape = [Extent(axis.size, d.weighted({0: 3, 1: 1, 2: 1}) - axis.pad) for axis in array.axes]
    operator = "^" if array.dtype == "bool" else "+"
    other = e.part(d, array, shape) if d.one_in(2) else e.operand(d, shape, array.dtype, 1)
    text = f"({e.part(d, array, shape)} {operator} {other})"
    text = e.bounded(d, text, array.dtype) if d.counters else text
    d.line(f"{e.place(d, shape, array.dtype)} = {text}")


@contextlib.contextmanager
def scalar(d: Draft, dtype: str) -> Iterator[str]:
    """A variable, which is stored once the caller is done with it."""
    variable = Variable(d.name("s"), dtype)
    start = e.expression(d, [], dtype, 1) if d.one_in(2) else e.number(dtype, 0)
    d.line(f"{variable.name} = {start}")
    d.scalars.append(variable)
    yield variable.name
    result = e.bounded(d, variable.name, dtype) if d.counters else variable.name
    d.line(f"{e.place(d, [], dtype)} = {result}")


def carried_scalar(d: Draft, depth: int) -> None:
    dtype = d.pick(d.dtypes)
    with scalar(d, dtype) as name, loop(d):
        for _ in d.repeats(0, 1):
            statement(d, depth - 1)
        with branch(d) if d.one_in(4) else contextlib.nullcontext():
            store(d, name, [], dtype)
        for _ in d.repeats(0, 1):
            statement(d, depth - 1)


@contextlib.contextmanager
def loop(
    d: Draft, size: str | None = None, margin: int | None = None, dense: bool = False
) -> Iterator[Counter]:
    """A loop along an axis, which leaves room at both ends for the subscripts of neighbours."""
    size = size or d.pick(d.sizes)
    margins = [0, 0, 1, 1, 2] if margin is None else [margin]
    below, above = d.pick(margins), d.pick(margins)
    start, stop, share = str(below), plus(size, -above), 1.0
    if (outer := [c for c in d.counters if c.size == size]) and d.one_in(2):
        other, shift, share = d.pick(outer), d.integer(0, 1), 0.5
        if d.one_in(2):
            start, below = plus(other.name, shift), other.below + shift
        else:
            stop, above = plus(other.name, shift), other.above + 1 - shift
    step = d.weighted({1: 12, -1: 3} | ({} if dense else {2: 1, 3: 1, -2: 1}))
    if step < 0:
        start, stop = f"{stop} - 1", f"{start} - 1"
    counter = Counter(d.name("i"), size, below, above, share / abs(step))
    bounds = f"{start}, {stop}" + (f", {step}" if step != 1 else "")
    with d.block(f"for {counter.name} in range({bounds})", counter):
        yield counter


@contextlib.contextmanager
def time_loop(d: Draft) -> Iterator[None]:
    bounds, size = d.weighted({("T", "T"): 6, ("1, T", "T"): 1, ("2", "2"): 1, ("3", "3"): 1})
    counter = Counter(d.name("step"), size)
    with d.block(f"for {counter.name} in range({bounds})", counter):
        yield


@contextlib.contextmanager
def while_loop(d: Draft) -> Iterator[None]:
    """A count makes sure that it ends."""
    count = d.name("n")
    d.line(f"{count} = 0")
    test = f" and {e.condition(d, [], 1)}" if not d.one_in(4) else ""
    with d.block(f"while {count} < T{test}", Counter(count, "T")):
        yield
        d.line(f"{count} += 1")


@contextlib.contextmanager
def branch(d: Draft) -> Iterator[None]:
    if d.for_dace and d.one_in(2):
        test = conditions.draw(d)
    elif d.counters and d.one_in(2):
        left = d.pick(d.counters[::-1]).name
        rights = ["2", f"{d.pick(d.sizes)} - 2", *(c.name for c in d.counters if c.name != left)]
        test = f"{left} {d.pick(['<', '>', '==', '!=', '>='])} {d.pick(rights)}"
        test = f"{left} % 2 == 0" if d.one_in(4) else test
    else:
        test = f"{d.pick(d.sizes)} > 4" if d.one_in(6) else e.condition(d, [], 1)
    with d.block(f"if {test}"):
        yield


def body(d: Draft, depth: int, most: int = 3) -> None:
    for _ in d.repeats(1, most):
        statement(d, depth)


def statement(d: Draft, depth: int) -> None:
    """One statement, with blocks down to `depth`."""
    along = sum(counter.size in d.sizes for counter in d.counters)
    nests = depth > 1
    weights = {
        assign_slice: 12 if along < 2 else 2,
        assign_element: 1 + 10 * along,
        temporary: 3 * (along < 2),
        view: 2 * (along < 2),
        assign_masked: not along,
        scatter: not along,
        loop: 8 * (nests and along < 3),
        carried_scalar: 3 * (nests and along < 3),
        branch: 3 * nests,
        time_loop: 2 * (nests and not along),
        while_loop: 1 * nests,
    }
    if d.for_dace:
        weights |= {
            functions.store: 3 * (along < 2),
            subscripts.statement: 2 * (along < 2),
            conditions.store: 1,
            loops.loop: 3 * (nests and along < 3),
        }
    kind = d.weighted(weights)
    if kind is carried_scalar:
        carried_scalar(d, depth)
    elif kind is loops.loop:
        loops.loop(d, lambda: body(d, depth - 1, 1))
    elif kind in (loop, branch, time_loop, while_loop):
        with kind(d):
            body(d, depth - 1, 2)
        if kind is branch and d.one_in(2):
            with d.block("else"):
                body(d, depth - 1, 1)
    else:
        kind(d)
