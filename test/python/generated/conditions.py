"""Draws tests, and values of `and` and `or`, that DaCe could decide by algebra on integers.

In a form, `{x}` and `{y}` are floats, `{i}` is a loop's variable or a size, `{n}` is a size, `{a}`
and `{b}` are data of one type, and `{p}` and `{q}` are tests.
"""

from generated import expressions as e
from generated.draft import Axis, Draft

_ON_FLOATS = [
    *("{x} == 0.5", "{x} != -0.5", "{x} >= 0.5", "2 * {x} == 1", "{x} in (0.5, 1.0)"),
    *("{x} != {x}", "{x} == {x}", "{x} % 1 == 0", "{x} % 2 > 1", "{x}", "not {x}"),
    *("0 < {x} < 1", "{x} > 0 and {x} < 1", "not {x} < {y}", "{x} < {y} or {x} >= {y}"),
]
_ON_SIZES = [
    *("{i} % 2", "not {i} % 2", "{i} % 3 == 1", "{i}", "not {i}", "{i} - 1", "{i} & 1"),
    *("{i} < {n} // 2", "{i} < {n} / 2", "{i} - 1 >= 0", "{i} > 0", "{i} == 0", "{i} * {i} > {n}"),
    *("{i} in (0, 5, 8)", "{i} not in (1, 2, 6, 18)", "{i} in [3, {n} - 1]"),
    *("0 < {i} < {n} - 1", "1 <= {i} <= 6 != {n}", "{i} % 2 and {n} % 3", "{i} % 2 or {n} - 5"),
]
_ON_DATA = ["{a} < {b}", "{a}", "0 < {a} <= {b}", "{a} != {b} != 1", "{a} in (1, 2)", "{a} and {b}"]
_JOINED = ["({p}) and ({q})", "({p}) or ({q})", "not (({p}) and ({q}))", "not ({p}) or ({q})"]
_DATA_VALUES = ["({a} or {b})", "({a} and {b})", "({a} and {b} or {c})"]
_SIZE_VALUES = ["{i} or 5", "{i} and {n}", "{i} % 2 or {n}", "{i} % 3 and 7", "~{i}", "0 < {i} < 6"]


def _perhaps_named(d: Draft, text: str) -> str:
    """DaCe compares an element in a tasklet, but a variable in the condition itself."""
    if d.one_in(2):
        return text
    d.line(f"{(name := d.name('s'))} = {text}")
    return name


def _half(d: Draft) -> str:
    """A multiple of 0.5, or NaN."""
    dtype = d.pick(["float64", "float32"])
    if d.one_in(4):
        return d.parameter("halves", dtype).name
    counters = [counter for counter in d.counters if counter.size in d.sizes]
    size, position = (counters[-1].size, counters[-1].name) if counters else ("2", "0")
    return _perhaps_named(d, f"{d.parameter('halves', dtype, [Axis(size)]).name}[{position}]")


def _fill(d: Draft, form: str, dtype: str) -> str:
    return d.fill(
        form,
        x_y=lambda: _half(d),
        i=lambda: d.pick([counter.name for counter in d.counters[::-1]] * 3 + [*d.sizes]),
        n=lambda: d.pick(d.sizes),
        a_b_c=lambda: _perhaps_named(d, e.expression(d, [], dtype, 0)),
        p_q=lambda: draw(d, may_join=False),
    )


def draw(d: Draft, may_join: bool = True) -> str:
    """A test for `if` or `while`. It may first write lines that define variables."""
    forms = d.pick([_ON_SIZES, _ON_FLOATS] * 2 + [_ON_DATA] + [_JOINED] * may_join)
    return _fill(d, d.pick(forms), e.real_type(d))


def store(d: Draft) -> None:
    """Stores one of the operands of `and` or `or`, which is more than its truth."""
    is_data = d.one_in(2)
    dtype = e.real_type(d) if is_data else "int64"
    text = _fill(d, d.pick(_DATA_VALUES if is_data else _SIZE_VALUES), dtype)
    d.line(f"{e.place(d, [], dtype)} = {text}")
