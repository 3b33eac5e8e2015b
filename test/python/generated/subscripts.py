"""Draws statements with subscripts that only DaCe knows: empty, short, new and found axes.

In a form, `{A}` and `{B}` are matrices, `{x}` is as long as their columns and `{y}` as their rows,
`{c}` is a constant, and `{j}` a new name.
"""

from generated import expressions as e
from generated.draft import Axis, Draft

_EMPTY = [
    "{x}[:0] = {c}",
    "{A}[:, :0] += {c}",
    "{A}[0:0] = {B}[:0]",
    "{y}[:] = np.sum({A}[:0], axis=0, dtype={type})",
]
_SHORT = [
    "{A}[:] = {B} - {A}[:, 0:1]",
    "{A}[:] = {B}[-1:] + {B}[:, 1:2]",
    "{A} -= {B}[:, -1:]",
    "{A}[:, :1] += {B}[:, 1:2]",
    "{A}[1:2] = {y}",
    "{A}[:, ::2] = {B}[:, :1]",
    "{x}[:] = np.max({A}[:, 1:2], axis=1)",
    "{x}[1:] += {y}[:1]",
    "{j} = {A}[:, :1]\n{B}[:] = {B} * {j}",
]
_NEW = [
    "{A} -= {x}[:, None]",
    "{A} += {y}[None, :]",
    "{A}[:] = {x}[:, np.newaxis] * {y}[None]",
    "{A}[:, 0:1] = {x}[..., None]",
    "{A}[:] = {B}[:, 0, None] - {B}[None, -1]",
    "{A}[:] = np.max({B}[:, None, :] - {x}[None, :, None], axis=1)",
]
_FOUND = [
    "{x}[np.argmax({x})] += {c}",
    "{j} = np.argmin({y})\n{y}[{j}] -= {c}",
    "{A}[np.argmin({x})] += {y}",
    "{A}[np.argmax({x}), np.argmin({y})] *= {c}",
    "{j} = np.argmax({y})\n{x}[:] = {A}[:, {j}]",
    "{y}[0] = {x}[{x}.argmax()]",
]


def statement(d: Draft) -> None:
    dtype = e.real_type(d)
    rows, columns = d.pick(d.sizes), d.pick(d.sizes)

    def whole(*sizes: str) -> str:
        axes = tuple(map(Axis, sizes))
        found = [a for a in d.arrays if (a.dtype, a.axes) == (dtype, axes)]
        return (d.pick(found) if found and d.one_in(2) else d.array(dtype, axes)).name

    text = d.fill(
        d.pick(_SHORT + _EMPTY + _NEW + _FOUND),
        A_B=lambda: whole(rows, columns),
        x=lambda: whole(rows),
        y=lambda: whole(columns),
        c=lambda: e.constant(d, dtype),
        j=lambda: d.name("j"),
        type=lambda: e.type_name(dtype),
    )
    d.visits([rows, columns, *[rows] * ("[:, None, :]" in text)])
    for line in text.splitlines():
        d.line(line)
