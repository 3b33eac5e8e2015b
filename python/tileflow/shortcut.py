"""The path that a repeated call takes.

Checking a call in full takes far longer than a launch. But all checks, except those on addresses
and on the range of scalars, depend only on the call's *form* (the type of each argument, and
whether it has a keyword) and its *geometry* (shapes, strides, devices, and scalars that are sizes).
So a form gets a generated function, free of loops, that looks up what the full path worked out for
the geometry. For `scale(alpha, A, B=B)` on PyTorch tensors it is, in short:

    def call(args, kwargs):
        try:
            v0, v1 = args
            v2 = kwargs["B"]
            if len(kwargs) != 1 or type(v0) is not t0 or type(v1) is not t1 or ...:
                return MISS
            p1 = v1.data_ptr()
            p2 = v2.data_ptr()
            header, device, cleared, matches, c1, c2, close0 = last[0]
            if is_blind() or v1.is_nested or v2.is_nested or not matches(v1, v2):
                header, ..., close0 = last[0] = plans[v1.shape, v1.stride(), ...]
            if p1 & 3 or not p1 or ... or (p2 - p1 in close0 and (0, p2 - p1) not in cleared):
                return MISS
            slots = pack(header, get_stream(device), v0, p1, c1, p2, c2)
        except Exception:
            return MISS
        if status := run(slots):
            check(status)

The last plan is tried first only where the arrays' library has a quicker test of a geometry.

It never explains a problem: whatever it is unsure of is a miss, and takes the full path.
"""

import struct
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any
from weakref import WeakSet

import numpy as np

from tileflow import layout, overlap, runtime, scalars
from tileflow.arrays import Matcher
from tileflow.binding import Binding
from tileflow.launcher import Launcher
from tileflow.manifest import Parameter

MISS = object()
"""What a shortcut returns when it has run nothing."""

_MAX_FORMS = 64
_MAX_PLANS = 1024
_MAX_CLEARED = 256

type Call = Callable[[Sequence[Any], Mapping[str, Any]], Any]


def _form_of(args: Sequence[Any], kwargs: Mapping[str, Any]) -> Hashable:
    """Return what the calls that share a shortcut have in common."""
    return tuple(map(type, args)), tuple(kwargs), tuple(map(type, kwargs.values()))


def _applies_to(binding: Binding) -> bool:
    """Tell whether calls of this form can have a shortcut."""
    return (
        len({binding.libraries[name] for name in binding.on_gpu}) <= 1
        and all(library.address_code for library in binding.libraries.values())
        and all(
            isinstance(value, int | float | complex | np.generic)
            if name in binding.scalars
            else value is binding.arrays[name]
            for name, value in binding.given.items()
        )
    )


def _matcher_for(binding: Binding) -> Matcher | None:
    """Return a test of the given arrays that stands for the whole geometry, if there is one."""
    arrays = [name for name in binding.given if name in binding.views]
    libraries = {binding.libraries[name] for name in arrays}
    if len(libraries) != 1 or any(_steers(binding, p) for p in binding.manifest.parameters):
        return None
    return libraries.pop().matcher([binding.arrays[name] for name in arrays])


def _steers(binding: Binding, parameter: Parameter) -> bool:
    """Tell whether a parameter is a given scalar that belongs to the geometry."""
    return (
        parameter.name in binding.given
        and not parameter.is_array
        and (parameter.name in binding.manifest.size_names or parameter.dtype == "bool")
    )


class _Writer:
    """Writes the functions of a form. Parameter `i` is `v<i>`, and has the constant `c<i>`."""

    def __init__(self, binding: Binding, keywords: Sequence[str]) -> None:
        self.binding = binding
        self.keywords = keywords
        self.matcher = _matcher_for(binding)
        self.index = {p.name: i for i, p in enumerate(binding.manifest.parameters)}

    def read_arguments(self) -> list[str]:
        positional = [name for name in self.binding.given if name not in self.keywords]
        return [
            f"[{', '.join(f'v{self.index[name]}' for name in positional)}] = args",
            *(f"v{self.index[name]} = kwargs[{name!r}]" for name in self.keywords),
        ]

    def geometry(self) -> str:
        binding, parts = self.binding, []
        for i, parameter in enumerate(binding.manifest.parameters):
            if parameter.name not in binding.given:
                continue
            if parameter.is_array:
                parts.append(_geometry_code(binding, parameter.name).format(f"v{i}"))
            elif _steers(binding, parameter):
                parts.append(f"v{i}")
        return f"({''.join(f'{part}, ' for part in parts)})"

    def find_plan(self, names: str) -> list[str]:
        if not self.matcher:
            return [f"{names} = plans[{self.geometry()}]"]
        arrays = [f"v{self.index[n]}" for n in self.binding.given if n in self.binding.views]
        unknown = ["is_blind()", *map(self.matcher.unfit_code.format, arrays)]
        unknown.append(f"not matches({', '.join(arrays)})")
        return [
            f"{names} = last[0]",
            f"if {' or '.join(unknown)}: {names} = last[0] = plans[{self.geometry()}]",
        ]

    def read_addresses(self, names: Iterable[str]) -> list[str]:
        codes = {self.index[name]: self.binding.libraries[name].address_code for name in names}
        return [f"p{i} = {code.format(f'v{i}')}" for i, code in codes.items()]

    def slots(self) -> list[tuple[str, str]]:
        """Return the `struct` format and the expression of each piece of the call."""
        pieces = [("24s", "header"), ("Q", "get_stream(device)" if self.binding.on_gpu else "0")]
        for i, parameter in enumerate(self.binding.manifest.parameters):
            if parameter.is_array:
                pieces += [("Q", f"p{i}"), (f"{16 * len(parameter.shape)}s", f"c{i}")]
            elif parameter.name not in self.binding.given:
                pieces.append((f"{len(scalars.pack(parameter.dtype, 0))}s", f"c{i}"))
            elif "complex" in parameter.dtype:
                pieces.append((scalars.FORMATS[parameter.dtype], f"v{i}.real, v{i}.imag"))
            elif parameter.dtype == "bfloat16":
                pieces.append((scalars.FORMATS["bfloat16"], f"bfloat16_bits(v{i})"))
            else:
                pieces.append((scalars.FORMATS[parameter.dtype], f"v{i}"))
        return pieces

    def source(self, pairs: Sequence[tuple[str, str]]) -> str:
        binding, index = self.binding, self.index
        other_form = [f"len(kwargs) != {len(self.keywords)}"]
        other_form += [f"type(v{index[name]}) is not t{index[name]}" for name in binding.given]
        plan = ["header", "device", "cleared", "matches"]
        plan += [f"c{i}" for name, i in index.items() if _has_constant(binding, name)]
        plan += [f"close{k}" for k in range(len(pairs))]
        plan += [f"new{index[name]}" for name in binding.allocators]
        unsafe = [f"p{index[name]} & {view.itemsize - 1}" for name, view in binding.views.items()]
        # A tensor can have a shape but no memory, such as a gradient that is known to be zero.
        unsafe += [f"not p{index[name]}" for name in binding.views if name in binding.given]
        for k, (a, b) in enumerate(pairs):
            distance = f"p{index[b]} - p{index[a]}"
            unsafe.append(f"({distance} in close{k} and ({k}, {distance}) not in cleared)")

        attempt = [
            *self.read_arguments(),
            f"if {' or '.join(other_form)}: return MISS",
            *self.read_addresses(name for name in binding.views if name in binding.given),
            *self.find_plan(", ".join(plan)),
            *(f"v{index[name]} = new{index[name]}()" for name in binding.allocators),
            *self.read_addresses(binding.allocators),
            f"if {' or '.join(unsafe) or False}: return MISS",
            f"slots = pack({', '.join(expression for _, expression in self.slots())})",
        ]
        results = [f"v{index[result.name]}" for result in binding.manifest.with_role("result")]
        return "\n".join(
            [
                "def geometry(args, kwargs):",
                *(f"    {line}" for line in self.read_arguments()),
                f"    return {self.geometry()}",
                "def call(args, kwargs):",
                "    try:",
                *(f"        {line}" for line in attempt),
                "    except Exception: return MISS",
                "    if status := run(slots): check(status)",
                f"    return {', '.join(results)}",
            ]
        )


def _geometry_code(binding: Binding, name: str) -> str:
    return binding.libraries[name].geometry_code(binding.views[name])


def _has_constant(binding: Binding, name: str) -> bool:
    return name in binding.views or name not in binding.given


class _Shortcut:
    """The generated function of one form, and its plan for each geometry."""

    def __init__(self, binding: Binding, keywords: Sequence[str]) -> None:
        self._plans: dict[Hashable, tuple[Any, ...]] = {}
        self._last: list[tuple[Any, ...]] = [()]
        self._pairs = [
            (a.name, b.name)
            for a, b in overlap.hazards(binding.manifest.parameters)
            if a.name in binding.given and b.name in binding.given
        ]
        writer = _Writer(binding, keywords)
        namespace: dict[str, Any] = {
            "MISS": MISS,
            "plans": self._plans,
            "last": self._last,
            "is_blind": writer.matcher and writer.matcher.is_blind,
            "pack": struct.Struct("<" + "".join(code for code, _ in writer.slots())).pack,
            "bfloat16_bits": scalars.bfloat16_bits,
            "run": runtime.runner(),
            "check": runtime.check,
        }
        namespace |= {f"t{writer.index[name]}": type(v) for name, v in binding.given.items()}
        for name in binding.on_gpu[:1]:
            namespace["get_stream"] = binding.libraries[name].stream_getter(binding.arrays[name])
        exec(compile(writer.source(self._pairs), "<tileflow shortcut>", "exec"), namespace)
        self.call: Call = namespace["call"]
        self.geometry: Call = namespace["geometry"]

    def add_plan(self, geometry: Hashable, binding: Binding, launcher: Launcher) -> None:
        views = binding.views
        constants = [
            layout.pack_geometry(p, views[p.name])
            if p.is_array
            else scalars.pack(p.dtype, binding.scalars[p.name])
            for p in launcher.build.manifest.parameters
            if _has_constant(binding, p.name)
        ]
        close = [overlap.close_distances(views[a], views[b]) for a, b in self._pairs]

        # Arrays that are close but harmless, such as interleaved slices, are so at this distance.
        distances = enumerate(views[b].address - views[a].address for a, b in self._pairs)
        cleared = {(k, distance) for k, distance in distances if distance in close[k]}
        if (earlier := self._plans.get(geometry)) and len(earlier[2]) < _MAX_CLEARED:
            cleared |= earlier[2]

        # Each step is atomic and a plan never changes, so threads need no lock.
        if len(self._plans) >= _MAX_PLANS:
            self._plans.clear()
        matcher = _matcher_for(binding)
        plan = (
            launcher.header,
            launcher.device,
            cleared,
            matcher and matcher.matches,
            *constants,
            *close,
        )
        self._plans[geometry] = self._last[0] = (*plan, *binding.allocators.values())


class Shortcuts:
    """The shortcuts of one program. Most calls need only `latest`."""

    def __init__(self) -> None:
        self.forget()
        _all_shortcuts.add(self)

    def forget(self) -> None:
        """Send every call along the full path once more."""
        self.latest: Call = lambda _args, _kwargs: MISS
        self._by_form: dict[Hashable, dict[Hashable, _Shortcut]] = {}

    def call(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Run the call if any shortcut knows it, and otherwise return MISS."""
        for known in list(self._by_form.get(_form_of(args, kwargs), {}).values()):
            if (results := known.call(args, kwargs)) is not MISS:
                self.latest = known.call
                return results
        return MISS

    def learn(
        self, args: Sequence[Any], kwargs: Mapping[str, Any], binding: Binding, launcher: Launcher
    ) -> None:
        """Remember a call that has passed all checks, and has used its arrays in place."""
        # Without an array to fix the device, the next call may be meant for another.
        if not _applies_to(binding) or (launcher.target == "cuda" and not binding.on_gpu):
            return
        if len(self._by_form) >= _MAX_FORMS:
            self._by_form.clear()
        # One form may need several functions, such as for tensors on the host and on a GPU.
        variants = self._by_form.setdefault(_form_of(args, kwargs), {})
        variant = tuple(_geometry_code(binding, name) for name in binding.views)
        if (known := variants.get(variant)) is None:
            known = variants[variant] = _Shortcut(binding, tuple(kwargs))
        known.add_plan(known.geometry(args, kwargs), binding, launcher)
        self.latest = known.call


_all_shortcuts: WeakSet[Shortcuts] = WeakSet()


def forget_all() -> None:
    """Have every program choose its builds again."""
    for shortcuts in list(_all_shortcuts):
        shortcuts.forget()
