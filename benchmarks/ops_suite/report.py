"""The results as Markdown."""

from collections.abc import Iterable, Iterator, Sequence

from ops_suite.jobs import LOSSES, PEERS, ROW_OPS, Job, Machine, Result

_TITLES = {"forward": "Forward", "backward": "Forward and backward"}
_NOTE_LENGTH = 110
_MAX_NOTES = 9


def _seconds(result: Result | None) -> float | None:
    """The device's time where there is one, if the result can be trusted."""
    if result is None or result.failure:
        return None
    return result.device_seconds or result.call_seconds


def _ratio(ours: float | None, theirs: Iterable[float | None]) -> str:
    best = min(filter(None, theirs), default=None)
    return f"{ours / best:.2f}" if ours and best else ""


def _table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    if rows:
        yield f"\n{title}\n"
        for cells in (header, ["-"] * len(header), *rows):
            yield f"|{'|'.join(cells)}|"


class Report:
    def __init__(self, machine: Machine, jobs: Sequence[Job], results: Sequence[Result]) -> None:
        self._machine = machine
        self._jobs = jobs
        self._results = {
            (r.job.op, r.job.size, r.job.dtype, r.job.framework, r.mode): r for r in results
        }
        self._notes: list[str] = []

    def __str__(self) -> str:
        self._notes = []
        machine = self._machine
        lines = [", ".join([machine.name, *map(" ".join, machine.versions.items())]) + "."]
        if machine.copy_bytes_per_second:
            lines.append(f"A copy moves {machine.copy_bytes_per_second / 1e9:,.0f} GB/s.")
        lines.append(
            "Percentages are shares of that rate, in device time. A ratio is our time over the "
            "best peer's, so below 1 is ahead. Call: µs of a whole call, ours / the best peer's."
        )
        lines += [*self._rows("forward"), *self._rows("backward"), *self._dace(), *self._losses()]
        lines.append("")
        lines += [f"{i}. {note}" for i, note in enumerate(self._notes[:_MAX_NOTES], 1)]
        if len(self._notes) > _MAX_NOTES:
            lines.append("\nThe other failures are in the lines above the tables, and in the JSON.")
        return "\n".join(lines)

    def _cases(self, ops: Sequence[str], framework: str | None = None) -> list[tuple[str, str]]:
        jobs = (job for job in self._jobs if framework in (None, job.framework))
        return list(dict.fromkeys((job.op, job.size) for job in jobs if job.op in ops))

    def _note(self, result: Result) -> str:
        if not result.failure:
            return ""
        note = f"{result.job.framework}: {result.failure}"[:_NOTE_LENGTH]
        if note not in self._notes:
            self._notes.append(note)
        return f"[{self._notes.index(note) + 1}]"

    def _share(self, result: Result | None) -> str:
        if result is None:
            return ""
        if not result.device_seconds:
            return self._note(result) or "ok"
        rate = result.least_bytes / result.device_seconds
        return f"{rate / self._machine.copy_bytes_per_second * 100:.1f}{self._note(result)}"

    def _rows(self, mode: str) -> Iterator[str]:
        present = {job.framework for job in self._jobs}
        names = ["tileflow", *(peer for peer in PEERS if peer in present)]
        rows, previous = [], None
        for op, size in self._cases(ROW_OPS):
            ours, *peers = all_ = [
                self._results.get((op, size, "bfloat16", n, mode)) for n in names
            ]
            if not any(all_):
                continue
            seconds = _seconds(ours)
            calls = (
                min((r.call_seconds for r in group if _seconds(r)), default=None)
                for group in ([ours], peers)
            )
            rows.append(
                [
                    op if op != previous else "",
                    size,
                    f"{seconds * 1e6:.0f}" if seconds else "",
                    *map(self._share, all_),
                    _ratio(seconds, map(_seconds, peers)),
                    "/".join(f"{call * 1e6:.0f}" if call else "-" for call in calls),
                ]
            )
            previous = op
        header = ["Op", "Shape", "µs", *(f"{name} %" for name in names), "Ratio", "Call"]
        return _table(f"{_TITLES[mode]}, bfloat16", header, rows)

    def _dace(self) -> Iterator[str]:
        dtypes = list(dict.fromkeys(job.dtype for job in self._jobs if job.framework == "dace"))
        rows, previous = [], None
        for op, size in self._cases(ROW_OPS, "dace"):
            cells = [op if op != previous else "", size]
            for dtype in dtypes:
                plain, ours = (
                    self._results.get((op, size, dtype, name, "forward"))
                    for name in ("dace", "tileflow")
                )
                ratio = _ratio(_seconds(plain), [_seconds(ours)])
                cells += [self._share(plain), self._note(ours) or ratio if ours else ""]
            rows.append(cells)
            previous = op
        header = ["Op", "Shape", *(cell for dtype in dtypes for cell in (f"{dtype} %", "Ratio"))]
        return _table("NumPy style in DaCe, forward; ratios are to tileflow.ops", header, rows)

    def _losses(self) -> Iterator[str]:
        names = list(dict.fromkeys(job.framework for job in self._jobs if job.op in LOSSES))
        rows = []
        for op, size in self._cases(LOSSES):
            results = {n: self._results.get((op, size, "bfloat16", n, "backward")) for n in names}
            peers = (_seconds(results.get(peer)) for peer in PEERS)
            ratio = _ratio(_seconds(results.get("tileflow")), peers)
            rows.append([op, size, *map(self._cost, results.values()), ratio])
        title = "Losses, forward and backward, bfloat16: a whole call, and peak memory with inputs"
        return _table(title, ["Op", "Shape", *names, "Ratio"], rows)

    def _cost(self, result: Result | None) -> str:
        if result is None:
            return ""
        time = f"{result.call_seconds * 1e3:.2f} ms" if result.call_seconds else ""
        memory = f", {result.peak_bytes / 2**30:.2f} GiB" if result.peak_bytes else ""
        return time + memory + self._note(result)
