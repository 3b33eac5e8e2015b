"""Draws expressions, as text. Both operands of an operator have one type.

A shape is a list of extents, and that of a scalar is empty. Floats only ever hold whole numbers.
"""

import itertools
from collections.abc import Sequence

from generated.draft import Axis, Draft, Extent, Variable, plus
from generated.program import kind_of

type Shape = Sequence[Extent]


def type_name(dtype: str) -> str:
    return {"bfloat16": "bfloat16", "bool": "np.bool_"}.get(dtype, f"np.{dtype}")


def number(dtype: str, value: float) -> str:
    return f"{type_name(dtype)}({value})"


def real_type(d: Draft) -> str:
    """A type that has both arithmetic and an order."""
    return d.pick([dtype for dtype in d.dtypes if kind_of(dtype) in "iuf"] or ["int32"])


def constant(d: Draft, dtype: str) -> str:
    if dtype == "bool":
        return d.pick(["True", "False"])
    value = d.pick([1, 2, 3, 0] if kind_of(dtype) == "u" else [1, 2, 3, 0, -1, -2])
    return f"{value}.0" if dtype == "float64" else number(dtype, value)


def draw_shape(d: Draft, rank: int | None = None) -> list[Extent]:
    if rank is None:
        rank = d.weighted({1: 5, 2: 1} if len(d.counters) > 1 else {1: 4, 2: 6, 3: 1})
    if (models := [a for a in d.focus or d.arrays if len(a.axes) >= rank]) and not d.one_in(5):
        axes = d.pick(list(itertools.combinations(d.pick(models[::-1]).axes, rank)))
    else:
        axes = [Axis(d.pick(d.sizes)) for _ in range(rank)]
    return [_extent(d, axis) for axis in axes]


def _extent(d: Draft, axis: Axis) -> Extent:
    counters = [counter for counter in d.counters if counter.size == axis.size]
    if counters and d.one_in(3):
        return Extent(axis.size, **{d.pick(["before", "after"]): d.pick(counters)})
    less = max(d.weighted({0: 6, 1: 2, 2: 2, 3: 1}), -axis.pad)
    return Extent(axis.size, less, d.weighted({1: 12, 2: 2, 3: 1}))


def _fits(axis: Axis, extent: Extent) -> bool:
    if axis.scale > 1 and not extent.is_plain:
        return False
    return axis.size == extent.size and axis.pad + extent.less >= 0


def cut(d: Draft, axis: Axis, extent: Extent) -> str:
    """A slice. Its end is a literal, which is right for an axis that is too short as well."""
    if counter := extent.before:
        shift = d.integer(0, 1)
        return f"{shift or ''}:{plus(counter.name, shift)}"
    if counter := extent.after:
        shift = d.integer(0, 1)
        return f"{plus(counter.name, 1 - shift)}:{-shift - axis.pad or ''}"
    spare = axis.scale * extent.less + axis.pad + d.integer(0, axis.scale - 1)
    start, step = d.integer(0, spare), axis.scale * extent.step
    if not d.for_dace and d.one_in(10):
        return f"{-1 - start}:{spare - start - 1 if spare > start else ''}:{-step}"
    return f"{start or ''}:{start - spare or ''}" + (f":{step}" if step > 1 else "")


def index_array(d: Draft, into: str, over: str) -> Variable:
    return d.parameter(f"to_{into}_", d.pick(["int64", "int32"]), [Axis(over)])


def subscript(d: Draft, axis: Axis, taken: Sequence[str] = ()) -> str:
    """One position, by preference from the innermost counter that is not `taken`."""
    counters = [c for c in d.counters[::-1] if c.size == axis.size]
    counters = [c for c in counters if c.below + c.above + axis.pad >= 0]
    fresh = [c for c in counters if not any(c.name in text.split() for text in taken)]
    looping = [c for c in d.counters if c.size in d.sizes]
    weights = {
        "near": 24 * bool(counters),
        "literal": 2,
        "mirrored": bool(counters) and axis.pad >= 0,
        "from data": bool(looping) and axis.pad >= 0 and not d.focus,
    }
    match d.weighted(weights):
        case "near":
            counter = d.pick(fresh * 3 + counters)
            if axis.scale > 1:
                return plus(f"{axis.scale} * {counter.name}", d.integer(0, 1))
            return plus(counter.name, d.integer(-counter.below, counter.above + axis.pad))
        case "mirrored":
            return f"{axis.size} - 1 - {d.pick(counters).name}"
        case "from data":
            counter = d.pick(looping)
            return f"{index_array(d, axis.size, counter.size).name}[{counter.name}]"
    return d.pick(["0", "-1", "0", "-1", "1", "-2"])


def _placements(array: Variable, shape: Shape) -> list[tuple[int, ...]]:
    """The ways to give each extent an axis of the array, in order."""
    choices = itertools.combinations(range(len(array.axes)), len(shape))
    return [c for c in choices if all(map(_fits, [array.axes[axis] for axis in c], shape))]


def has_part(array: Variable, shape: Shape) -> bool:
    return bool(_placements(array, shape))


def part(d: Draft, array: Variable, shape: Shape) -> str:
    """A view of the array, or one element."""
    placed = dict(zip(d.pick(_placements(array, shape)), shape, strict=True))
    items: list[str] = []
    for position, axis in enumerate(array.axes):
        items.append(
            cut(d, axis, placed[position]) if position in placed else subscript(d, axis, items)
        )
    if shape:
        d.visits([extent.size for extent in shape])
    return f"{array.name}[{', '.join(items)}]"


def find_array(d: Draft, shape: Shape, dtypes: Sequence[str]) -> Variable:
    """An array that has a part of this shape. The fewer there are, the more statements meet."""
    for arrays in (d.focus, d.arrays[::-1]):
        found = [a for a in arrays if a.dtype in dtypes and has_part(a, shape)]
        if found and (arrays is d.focus or not d.one_in(2 + 2 * len(found))):
            return d.pick(found)
    axes = []
    for extent in shape:
        pad, scale = d.weighted({(0, 1): 12, (1, 1): 1, (2, 1): 1, (0, 2): extent.is_plain})
        axes.append(Axis(extent.size, pad, scale))
    for counter in d.counters[::-1]:
        if counter.size in d.sizes and len(axes) < 3 and not (axes and d.one_in(3)):
            axes.insert(d.integer(0, len(axes)) if d.one_in(4) else 0, Axis(counter.size))
    return d.array(d.pick(dtypes), axes or [Axis(d.pick(d.sizes))])


def place(d: Draft, shape: Shape, dtype: str) -> str:
    return part(d, find_array(d, shape, [dtype]), shape)


def convert(text: str, shape: Shape, source: str, dtype: str) -> str:
    if source == dtype:
        return text
    if dtype == "bool":
        return f"({text} != {number(source, 0)})"
    if kind_of(source) == "c":
        text = f"np.real({text})"
    if kind_of(source) in "fc" and kind_of(dtype) == "u":
        text = f"np.abs({text})"
    if kind_of(source) in "iu" and kind_of(dtype) in "fc":
        text = f"({text} % {number(source, 5)})"
    return f"{text}.astype({type_name(dtype)})" if shape else f"{type_name(dtype)}({text})"


def bounded(d: Draft, text: str, dtype: str) -> str:
    """Brings a float back among the small numbers, so that a recurrence stays exact."""
    if kind_of(dtype) == "c":
        mixed = f"np.real({text} * {type_name(dtype)}(1 + 2j))"
        real = "float32" if dtype == "complex64" else "float64"
        return f"(np.fmod({mixed}, {number(real, 5)}) * {type_name(dtype)}(1 - 1j))"
    if kind_of(dtype) != "f":
        return text
    modulus = number(dtype, 5 if dtype.endswith("16") else 11)
    return f"({text} % {modulus})" if d.one_in(4) else f"np.fmod({text}, {modulus})"


def read(d: Draft, shape: Shape, dtype: str) -> str:
    array = find_array(d, shape, [dtype, *d.dtypes] if d.one_in(3) else [dtype])
    return convert(part(d, array, shape), shape, array.dtype, dtype)


def _scalar_leaf(d: Draft, dtype: str) -> str:
    scalars = [scalar for scalar in d.scalars if scalar.dtype == dtype]
    match d.weighted({"read": 10, "variable": 5 * bool(scalars), "counter": bool(d.counters)}):
        case "variable":
            return d.pick(scalars[::-1]).name
        case "counter":
            return convert(f"np.int64({d.pick(d.counters).name})", [], "int64", dtype)
    return read(d, [], dtype)


def _array_leaf(d: Draft, shape: Shape, dtype: str) -> str:
    is_whole = all(extent == Extent(extent.size) for extent in shape)
    weights = {
        "read": 20,
        "flipped": 1,
        "transposed": 2 * (len(shape) == 2),
        "gathered": 2 * (shape[0].is_plain and not d.focus),
        "reshaped": len(shape) == 2 and is_whole and not d.focus,
    }
    match d.weighted(weights):
        case "flipped":
            return f"np.flip({read(d, shape, dtype)})"
        case "transposed":
            return f"np.transpose({read(d, shape[::-1], dtype)})"
        case "gathered":
            size = d.pick(d.sizes)
            indices = part(d, index_array(d, size, shape[0].size), shape[:1])
            source = d.array(dtype, [Axis(size), *(Axis(extent.size) for extent in shape[1:])])
            rest = [cut(d, *pair) for pair in zip(source.axes[1:], shape[1:], strict=True)]
            d.visits([extent.size for extent in shape])
            return f"{source.name}[{', '.join([indices, *rest])}]"
        case "reshaped":
            sizes = ", ".join(extent.size for extent in shape)
            return f"np.reshape({read(d, shape[::-1], dtype)}, ({sizes}))"
    return read(d, shape, dtype)


def operand(d: Draft, shape: Shape, dtype: str, depth: int) -> str:
    """An expression that broadcasts to the shape."""
    weights = {"same": 10, "constant": 2, "scalar": bool(shape), "lower": 4 * (len(shape) > 1)}
    match d.weighted(weights):
        case "constant":
            return constant(d, dtype)
        case "scalar":
            return expression(d, [], dtype, min(depth, 1))
        case "lower":
            axis = d.integer(0, len(shape) - 1)
            lower = expression(d, [*shape[:axis], *shape[axis + 1 :]], dtype, depth)
            items = ["None" if other == axis else ":" for other in range(len(shape))]
            return f"{lower}[{', '.join(items)}]" if axis else lower
    return expression(d, shape, dtype, depth)


def condition(d: Draft, shape: Shape, depth: int = 0) -> str:
    dtype = d.pick(d.dtypes)
    left = expression(d, shape, dtype, depth)
    if dtype == "bool":
        return left
    comparisons = ["!=", "=="] if kind_of(dtype) == "c" else [">", "<", ">=", "<=", "!=", "=="]
    right = operand(d, shape, dtype, 0) if d.one_in(2) else constant(d, dtype)
    return f"({left} {d.pick(comparisons)} {right})"


_ARITHMETIC = ["({} + {})", "({} - {})", "({} + {})", "({} * {})"]
_EXTREMES = ["np.maximum({}, {})", "np.minimum({}, {})"]
_BITWISE = ["({} ^ {})", "({} | {})", "({} & {})"]
_BINARY = {
    "b": _BITWISE,
    "i": _ARITHMETIC * 3 + _EXTREMES + _BITWISE,
    "u": _ARITHMETIC * 3 + _EXTREMES + _BITWISE,
    "f": _ARITHMETIC * 2 + _EXTREMES,
    "c": _ARITHMETIC,
}
_UNARY = {
    "b": ["np.logical_not({0})"],
    "i": ["(-{0})", "np.abs({0})", "({0} // {1})", "({0} % {1})", "({0} >> {1})"],
    "u": ["({0} // {1})", "({0} % {1})", "({0} >> {1})", "({0} << {1})"],
    "f": ["(-{0})", "np.abs({0})"],
    "c": ["(-{0})", "np.conj({0})"],
}


def reduce(d: Draft, text: str, dtype: str, axis: int | None) -> str:
    kind = kind_of(dtype)
    functions = {"b": ["any", "all"], "c": ["sum"]}.get(kind, ["sum", "sum", "max", "min"])
    function = d.pick(functions)
    options = "" if axis is None else f", axis={axis}"
    if function == "sum" and kind in "iu":
        options += f", dtype={type_name(dtype)}"
    text = f"np.{function}({text}{options})"
    return bounded(d, text, dtype) if function == "sum" and d.one_in(2) else text


def _reduction(d: Draft, shape: Shape, dtype: str, depth: int) -> str:
    if not shape:
        return reduce(d, expression(d, draw_shape(d), dtype, depth), dtype, None)
    axis = d.integer(0, len(shape))
    inner = [*shape[:axis], *draw_shape(d, 1), *shape[axis:]]
    return reduce(d, expression(d, inner, dtype, depth), dtype, axis)


def _product(d: Draft, shape: Shape, dtype: str) -> str:
    [inner] = draw_shape(d, 1)
    rows = d.integer(0, 1) if len(shape) == 1 else len(shape) // 2
    left, right = [*shape[:rows], inner], [inner, *shape[rows:]]
    d.visits([extent.size for extent in (*shape, inner)])
    return f"({expression(d, left, dtype, 0)} @ {expression(d, right, dtype, 0)})"


def expression(d: Draft, shape: Shape, dtype: str, depth: int = 2) -> str:
    """An expression of exactly this shape and type."""
    kind = kind_of(dtype)
    may_reduce = len(shape) < 3 and not d.focus
    weights = {
        "leaf": 5,
        "binary": 12,
        "unary": 1,
        "where": 2 * bool(shape),
        "comparison": 3 * (kind == "b"),
        "reduction": 3 * may_reduce,
        "product": may_reduce and dtype not in ("bool", "bfloat16"),
    }
    match d.weighted(weights) if depth else "leaf":
        case "binary":
            pair = [expression(d, shape, dtype, depth - 1), operand(d, shape, dtype, depth - 1)]
            return d.pick(_BINARY[kind]).format(*(pair[::-1] if d.one_in(4) else pair))
        case "unary":
            inner = expression(d, shape, dtype, depth - 1)
            return d.pick(_UNARY[kind]).format(inner, number(dtype, 3))
        case "where":
            sides = expression(d, shape, dtype, depth - 1), operand(d, shape, dtype, depth - 1)
            return f"np.where({condition(d, shape)}, {', '.join(sides)})"
        case "comparison":
            return condition(d, shape, depth - 1)
        case "reduction":
            return _reduction(d, shape, dtype, depth - 1)
        case "product":
            return _product(d, shape, dtype)
    return _array_leaf(d, shape, dtype) if shape else _scalar_leaf(d, dtype)
