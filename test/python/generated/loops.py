"""Draws the loops that only DaCe knows: over lists, and with `break`, `continue` or `else`.

Each keeps a trace, in which a turn too many or too few shows whatever the body does.
"""

from collections.abc import Callable

from generated import conditions
from generated.draft import Axis, Counter, Draft

# Each header, with the size of its counter. A literal keeps the counter out of subscripts.
_RANGES = {
    "for {k} in range({n})": "{n}",
    "for {k} in range({n} - 1, -1, -1)": "{n}",
    "for {k} in range({n} - 1, 0, -2)": "{n}",
    "for {k} in range(4, -1, -1)": "5",
    "for {k} in range(6, -1, -3)": "3",
    "for {k} in range(2, -3, -1)": "5",
}
_WHILES = {
    "while {k} < T": "T",
    "while {k} + 1 < 2 * T": "T",
    "while {k} * {k} < T + 5": "4",
    "while T - {k}": "T",
    "while {k} < T and ({test})": "T",
}
_LISTS = {
    "for {k} in (2, 0, 1)": "3",
    "for {k} in [1, -1]": "2",
    "for {k} in ({n}, 3)": "2",
}


def loop(d: Draft, body: Callable[[], None]) -> None:
    headers = d.pick([_RANGES, _WHILES, _RANGES, _WHILES, _LISTS])
    form, name, size = d.pick(list(headers)), d.name("n"), d.pick(d.sizes)
    trace = d.parameter("trace", "int64", [Axis("2")]).name

    def note(event: str) -> None:
        d.line(f"{trace}[0] = {trace}[0] * 3 + {event}")

    if headers is _WHILES:
        d.line(f"{name} = 0")
    header = d.fill(form, k=lambda: name, n=lambda: size, test=lambda: conditions.draw(d))
    with d.block(header, Counter(name, headers[form].format(n=size))):
        if headers is _WHILES:
            d.line(f"{name} += 1")
        for _ in d.repeats(1, 2):
            with d.block(f"if {conditions.draw(d)}"):
                note("1")
                # DaCe unrolls a loop over a list, which then cannot jump.
                if headers is not _LISTS and not d.one_in(4):
                    d.line(d.pick(["continue", "break"]))
            note(name)
        if d.one_in(2):
            body()
    if d.one_in(2):
        with d.block("else"):
            note("2")
