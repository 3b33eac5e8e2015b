"""What the compiler says of a program: its calling convention and its kernels."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from tileflow import explanation, sizes
from tileflow.sizes import Size


@dataclass(frozen=True)
class Parameter:
    """An argument as the program declares it. CAPI.h describes the fields."""

    name: str
    dtype: str
    role: str
    is_array: bool
    shape: tuple[Size | None, ...]
    strides: tuple[int | None, ...]
    contiguous: bool
    unit_dim: int
    used: bool
    written: bool
    needs_contents: bool
    may_be: frozenset[str]
    copied_if: frozenset[str] = frozenset()
    is_handler: bool = False

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """Read one entry of a manifest's "arguments"."""
        shape = sizes.from_json(fields.get("shape") or [])
        unit_dim = fields.get("unit_dim")
        return cls(
            name=fields["name"],
            dtype=fields["dtype"],
            role=fields["role"],
            is_array=fields.get("shape") is not None,
            shape=shape,
            strides=tuple(fields.get("strides") or [None] * len(shape)),
            contiguous=fields.get("contiguous", False),
            unit_dim=len(shape) - 1 if unit_dim is None else unit_dim,
            used=fields.get("used", True),
            written=fields.get("written", False),
            needs_contents=fields.get("needs_contents", True),
            may_be=frozenset(fields.get("may_be", ())),
            copied_if=frozenset(fields.get("copied_if", ())),
            is_handler=fields.get("handler", False),
        )

    @property
    def type(self) -> str:
        """The type as a user would spell it, such as `float32[M, N]`."""
        if not self.is_array:
            return "Handler" if self.is_handler else self.dtype
        return f"{self.dtype}[{', '.join(map(sizes.render, self.shape))}]"


@dataclass(frozen=True)
class Variant:
    """One version of a kernel, and the condition under which the host chooses it."""

    name: str
    when: str
    tile: tuple[int, ...]
    threads: int
    notes: tuple[str, ...]
    #: Of one thread, on cuda.
    registers: int | None = None
    spilled_bytes: int | None = None

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """Read one entry of a kernel's "variants", with its facts."""
        return cls(
            name=fields["name"],
            when=fields.get("when", ""),
            tile=tuple(fields.get("tile", ())),
            threads=fields.get("threads", 1),
            notes=tuple(fields.get("notes", ())),
            registers=fields.get("registers"),
            spilled_bytes=fields.get("spilled"),
        )


@dataclass(frozen=True)
class Kernel:
    """A generated kernel: the source lines that it covers, and the arrays that it touches."""

    name: str
    lines: tuple[str, ...]
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    variants: tuple[Variant, ...]
    #: Of one launch; None if it depends on data or on a loop's index.
    least_bytes: Size | None = None

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """Read one entry of a manifest's "kernels", with its facts."""
        return cls(
            name=fields["name"],
            lines=tuple(fields.get("lines", ())),
            reads=tuple(fields.get("reads", ())),
            writes=tuple(fields.get("writes", ())),
            variants=tuple(map(Variant.from_json, fields.get("variants", ()))),
            least_bytes=sizes.from_json(fields.get("bytes")),
        )


@dataclass(frozen=True)
class Choice:
    """What the compiler has chosen for a variant or for "program", and all that it could."""

    site: str
    name: str
    value: int
    values: Sequence[int]


@dataclass(frozen=True)
class HostCode:
    """What a caller that supplies the stream and the workspace must know."""

    waits: bool = False
    libraries: Sequence[str] = ()
    workspace: Sequence[int] = ()
    tenants: Sequence[str] = ()


@dataclass(frozen=True)
class Manifest:
    """The description of one build."""

    name: str
    parameters: tuple[Parameter, ...]
    kernels: tuple[Kernel, ...]
    remarks: tuple[str, ...]
    host: HostCode = field(default=HostCode(), compare=False, repr=False)
    choices: tuple[Choice, ...] = field(default=(), compare=False, repr=False)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """Read the compiler's reply."""
        facts = fields.get("facts", {})
        for kernel in fields.get("kernels", ()):
            for subject in (kernel, *kernel.get("variants", ())):
                subject.update(facts.get(subject["name"], {}))
        return cls(
            name=fields["name"],
            parameters=tuple(map(Parameter.from_json, fields["arguments"])),
            kernels=tuple(map(Kernel.from_json, fields.get("kernels", ()))),
            remarks=tuple(fields.get("remarks", ())),
            host=HostCode(**fields.get("host", {})),
            choices=tuple(
                Choice(site, key.removeprefix("choice "), *value)
                for site in sorted(facts, key=lambda site: site != "program")
                for key, value in facts[site].items()
                if key.startswith("choice ")
            ),
        )

    def with_role(self, role: str) -> list[Parameter]:
        """Return the "positional", "symbol" or "result" parameters, in order."""
        return [parameter for parameter in self.parameters if parameter.role == role]

    @property
    def size_names(self) -> set[str]:
        """The scalars that shapes depend on."""
        return {name for p in self.parameters for size in p.shape for name in sizes.names(size)}

    @property
    def signature(self) -> str:
        """The program as a Python function would be declared."""
        listed = [f"{p.name}: {p.type}" for p in self.with_role("positional")]
        if symbols := [p.name for p in self.with_role("symbol")]:
            listed += ["*", *symbols]
        results = ", ".join(p.type for p in self.with_role("result"))
        return f"{self.name}({', '.join(listed)})" + (f" -> {results}" if results else "")

    def explain(self, target: str) -> str:
        """List the kernels, and the compiler's reasons for them."""
        return explanation.explain(self, target)
