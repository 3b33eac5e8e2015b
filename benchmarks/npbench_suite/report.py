"""The results as a Markdown table with a summary, and as a plot."""

import math
import statistics
from collections.abc import Iterable, Iterator
from pathlib import Path

from npbench_suite.frameworks import LABELS, OURS
from npbench_suite.results import Result

_SLOWER = 1.1


def _figure(value: float | None) -> str:
    """Three significant digits, without an exponent."""
    if not value:
        return "" if value is None else "0"
    return f"{value:.{max(0, 2 - math.floor(math.log10(value)))}f}"


def _cell(result: Result | None) -> str:
    if result is None:
        return ""
    if result.time is None:
        return result.status
    return _figure(result.time) + f" ({result.status})" * (
        result.status in ("unchecked", "chaotic")
    )


class Report:
    """Has a row for each program that TileFlow has a result on. Later results replace earlier."""

    def __init__(self, results: Iterable[Result]) -> None:
        rows: dict[str, dict[str, Result]] = {}
        for result in results:
            rows.setdefault(result.program, {})[result.framework] = result
        self._rows = {name: row for name, row in sorted(rows.items()) if "tileflow" in row}
        self._ours = {name: row["tileflow"] for name, row in self._rows.items()}
        self._frameworks = [name for name in LABELS if self._column(name)]
        setups = {(r.preset, r.target, r.machine) for r in self._ours.values()}
        self._title = "NPBench, " + "; ".join(
            f"preset {preset}, target {target}, {machine}"
            for preset, target, machine in sorted(setups)
        )
        # NumPy runs on the host, so beside a GPU it is shown but is no peer.
        self._on_gpu = any(result.target == "cuda" for result in self._ours.values())
        others = (*OURS, "numpy") if self._on_gpu else OURS
        self._peers = [name for name in self._frameworks[1:] if name not in others]

    def _column(self, framework: str) -> list[Result]:
        return [row[framework] for row in self._rows.values() if framework in row]

    def _label(self, framework: str) -> str:
        recorded = any(not result.machine for result in self._column(framework))
        return LABELS[framework] + ", recorded" * recorded

    def _speedups(self, peers: Iterable[str]) -> dict[str, float]:
        """The best time among `peers` over TileFlow's, for the programs that have both."""
        speedups = {}
        for program, row in self._rows.items():
            times = [time for peer in peers if peer in row and (time := row[peer].time)]
            if times and (ours := row["tileflow"].time):
                speedups[program] = min(times) / ours
        return speedups

    def _table(self) -> Iterator[str]:
        columns = {"Program": list(self._rows)}
        for name in self._frameworks:
            columns[f"{self._label(name)} (ms)"] = [_cell(r.get(name)) for r in self._rows.values()]
        speedups = self._speedups(self._peers)
        columns["Speed-up over the best peer"] = [_figure(speedups.get(p)) for p in self._rows]
        for title, framework, field in [
            ("TileFlow compile (s)", "tileflow", "compile_s"),
            ("Cache hit (s)", "tileflow", "cache_hit_s"),
            ("DaCe compile (s)", "dace", "compile_s"),
            ("Workspace pool (MiB)", "tileflow", "workspace_mib"),
        ]:
            results = (row.get(framework) for row in self._rows.values())
            columns[title] = [_figure(getattr(result, field, None)) for result in results]
        columns = {title: cells for title, cells in columns.items() if any(cells)}
        rule = ["---"] + ["---:"] * (len(columns) - 1)
        for cells in [columns, rule, *zip(*columns.values(), strict=True)]:
            yield f"| {' | '.join(cells)} |"

    def _correctness(self) -> Iterator[str]:
        statuses = [result.status for result in self._ours.values()]
        yield f"TileFlow agrees with NumPy on {statuses.count('ok')} of {len(statuses)} programs."
        if unchecked := statuses.count("unchecked"):
            yield f"Timed but not checked: {unchecked}."
        for result in self._ours.values():
            if result.status == "chaotic":
                yield (
                    f"{result.program} agrees except in {result.detail}, where NumPy disagrees with"
                    " itself if the inputs move by one ulp."
                )
        if failed := [f"{r.program} ({r.status})" for r in self._ours.values() if r.time is None]:
            yield f"Failed, and left out of the means: {', '.join(failed)}."

    def _speed(self) -> Iterator[str]:
        rivals = {"the best peer": self._peers} | {LABELS[n]: [n] for n in self._frameworks[1:]}
        for label, peers in rivals.items():
            if speedups := self._speedups(peers).values():
                yield (
                    f"Over {label}, the geometric mean of the speed-ups is"
                    f" {statistics.geometric_mean(speedups):.2f}; TileFlow is faster on"
                    f" {sum(s > 1 for s in speedups)} of {len(speedups)}."
                )
        for peer in ("cupy" if self._on_gpu else "numpy", "dace"):
            if speedups := self._speedups([peer]):
                slower = [
                    f"{p} ({_figure(1 / s)}x)" for p, s in speedups.items() if s * _SLOWER < 1
                ]
                yield f"More than 10% slower than {LABELS[peer]}: {', '.join(slower) or 'none'}."

    def _compilation(self) -> Iterator[str]:
        for what, framework, field in [
            ("TileFlow compiles in", "tileflow", "compile_s"),
            ("A cache hit takes", "tileflow", "cache_hit_s"),
            ("DaCe compiles in", "dace", "compile_s"),
        ]:
            if times := {r.program: s for r in self._column(framework) if (s := getattr(r, field))}:
                longest = max(times, key=times.get)
                yield (
                    f"{what} a median of {_figure(statistics.median(times.values()))} s,"
                    f" and at most {_figure(times[longest])} s ({longest})."
                )

    def markdown(self) -> str:
        summary = (f"- {s}" for s in (*self._correctness(), *self._speed(), *self._compilation()))
        return "\n".join([self._title, "", *self._table(), "", *summary, ""])

    def write_plot(self, path: Path) -> None:
        """Draw the times as dots on a logarithmic axis, ordered by speed-up. Needs Matplotlib."""
        import matplotlib
        from matplotlib.figure import Figure

        speedups = self._speedups(self._peers)
        programs = sorted(self._rows, key=lambda program: -speedups.get(program, 0))
        figure = Figure(figsize=(8, 1.6 + 0.17 * len(programs)), layout="constrained")
        axes = figure.subplots()
        for name in self._frameworks:
            index = list(LABELS).index(name)
            times = [getattr(self._rows[p].get(name), "time", None) or math.nan for p in programs]
            style = {"zorder": 3} if name == "tileflow" else {"fillstyle": "none"}
            shape = f"C{index}{'osD^vPX*h'[index]}"
            axes.plot(times, range(len(programs)), shape, ms=5, label=self._label(name), **style)
        labels = [f"{p} ({_figure(speedups[p])}x)" if p in speedups else p for p in programs]
        axes.set_yticks(range(len(programs)), labels, fontsize=8)
        axes.set_ylim(len(programs) - 0.5, -0.5)
        axes.set_xscale("log")
        axes.minorticks_off()
        axes.tick_params(length=0)
        axes.set_xlabel(
            "Time of a call (ms); no dot where a run failed or its result was wrong.\n"
            "In brackets, TileFlow's speed-up over the best peer."
        )
        axes.set_title(self._title, fontsize="medium")
        axes.grid(alpha=0.3)
        figure.legend(loc="outside lower center", ncols=4, frameon=False)
        # Text as text keeps the file small, and the same results give the same file.
        with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "npbench"}):
            figure.savefig(path, metadata={"Date": None})
