"""A build's kernels and the reasons behind them, as text."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tileflow import sizes

if TYPE_CHECKING:
    from tileflow.manifest import Kernel, Manifest, Variant
    from tileflow.trials import Launches


@dataclass(frozen=True)
class Measurement:
    """What a call took. `bandwidth` measures a copy's, in bytes a second."""

    seconds: float
    launches: Mapping[str, "Launches"]
    scalars: Mapping[str, Any]
    bandwidth: Callable[[], float]

    def time_of(self, kernel: "Kernel") -> float:
        """Return the time of all launches of a kernel's variants."""
        return sum(self.launches[v.name].seconds for v in self._launched(kernel))

    def bytes_of(self, kernel: "Kernel") -> int | None:
        """Return the least bytes of one launch, if the arguments tell."""
        least = kernel.least_bytes
        if least is None or not sizes.names(least) <= self.scalars.keys():
            return None
        return max(sizes.evaluate(least, self.scalars), 0)

    def share_of(self, kernel: "Kernel") -> float | None:
        """Return a kernel's least bytes over what a copy moves in its time."""
        least, seconds = self.bytes_of(kernel), self.time_of(kernel)
        if least is None or not seconds:
            return None
        # A reduction may take a second launch, which finishes the first.
        count = max(self.launches[v.name].count for v in self._launched(kernel))
        return least * count / seconds / self.bandwidth()

    def _launched(self, kernel: "Kernel") -> list["Variant"]:
        return [variant for variant in kernel.variants if variant.name in self.launches]


def format_seconds(seconds: float) -> str:
    """Spell a time with three digits or so."""
    return f"{seconds * 1e6:.1f} us" if seconds < 1e-3 else f"{seconds * 1e3:,.2f} ms"


def _format_lines(places: Iterable[str]) -> str:
    """Name each file once, with its runs of lines, as in `heat.py:3-5,9`."""
    runs: dict[str, list[list[int]]] = {}
    for file, _, line in (place.rpartition(":") for place in places):
        own = runs.setdefault(file, [])
        if own and own[-1][-1] == int(line) - 1:
            own[-1][1:] = [int(line)]
        else:
            own.append([int(line)])
    return ", ".join(
        f"{file}:{','.join('-'.join(map(str, run)) for run in own)}" for file, own in runs.items()
    )


def _format_launches(launches: "Launches") -> str:
    noun = "launch" if launches.count == 1 else "launches"
    return f"{launches.count} {noun}, {format_seconds(launches.seconds)}"


def _describe_variant(variant: "Variant", measured: Measurement | None) -> Iterator[str]:
    facts = [f"tile {' x '.join(map(str, variant.tile)) or '1'}"]
    facts += [f"{variant.threads} threads"] * (variant.threads > 1)
    if variant.registers is not None:
        spills = f"{variant.spilled_bytes} bytes spilled" if variant.spilled_bytes else "no spills"
        facts += [f"{variant.registers} registers", spills]
    yield f"  {variant.name}: {', '.join(facts)}"
    if variant.when:
        yield f"    when {variant.when}"
    if measured:
        yield f"    measured: {_format_launches(measured.launches[variant.name])}"
    yield from (f"    {note}" for note in variant.notes)


def _describe_kernel(kernel: "Kernel", measured: Measurement | None) -> Iterator[str]:
    yield f"{kernel.name}  {_format_lines(kernel.lines)}".rstrip()
    if measured and not any(variant.name in measured.launches for variant in kernel.variants):
        yield "  not launched: it has no points, or a library or a resident loop does its work"
        return
    yield f"  reads:  {', '.join(kernel.reads) or 'nothing'}"
    yield f"  writes: {', '.join(kernel.writes) or 'nothing'}"
    if measured and (share := measured.share_of(kernel)) is not None:
        yield f"  least bytes: {measured.bytes_of(kernel):,} a launch, {share:.0%} of the bandwidth"
    elif kernel.least_bytes is not None:
        yield f"  least bytes: {sizes.render(sizes.collect(kernel.least_bytes))}"
    for variant in kernel.variants:
        if not measured or variant.name in measured.launches:
            yield from _describe_variant(variant, measured)


def explain(manifest: "Manifest", target: str, measured: Measurement | None = None) -> str:
    """List the kernels and the compiler's remarks. If `measured`, only the variants that ran."""
    count = len(manifest.kernels)
    lines = [manifest.signature, f"{count} kernel{'' if count == 1 else 's'} for {target}"]
    if measured:
        lines.append(
            f"A call takes {format_seconds(measured.seconds)}. "
            f"A copy moves {measured.bandwidth() / 1e9:,.0f} GB/s."
        )
    for kernel in manifest.kernels:
        lines += ["", *_describe_kernel(kernel, measured)]
    known = {variant.name for kernel in manifest.kernels for variant in kernel.variants}
    for name, launches in measured.launches.items() if measured else ():
        if name not in known:
            lines += ["", f"{name}  a resident loop", f"  measured: {_format_launches(launches)}"]
    if manifest.remarks:
        lines += ["", "Remarks", *(f"  {remark}" for remark in manifest.remarks)]
    return "\n".join(lines)
