"""The results as CSV, as a Markdown table and as a plot."""

import csv
import statistics
from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields
from pathlib import Path

LABELS = {"tileflow": "TileFlow", "numpy": "NumPy", "cupy": "CuPy", "dace": "DaCe"}


@dataclass(frozen=True)
class Result:
    program: str
    framework: str
    # "ok", "wrong", "error", "crash", "timeout" or "no reference"
    status: str
    ms: float | None = None
    compile_s: float | None = None
    detail: str = ""

    def __str__(self) -> str:
        time = "" if self.ms is None else f"{self.ms:.3f} ms"
        return (
            f"{self.program:26} {self.framework:9} {time:>13}  {self.status} {self.detail}".strip()
        )


class Report:
    def __init__(self, title: str, results: Sequence[Result]) -> None:
        self._title = title
        self._results = results
        self._frameworks = list(dict.fromkeys(result.framework for result in results))
        self._peers = self._frameworks[1:]
        self._rows: dict[str, dict[str, Result]] = {}
        for result in results:
            self._rows.setdefault(result.program, {})[result.framework] = result

    def write_csv(self, path: Path) -> None:
        with path.open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(field.name for field in fields(Result))
            for result in self._results:
                writer.writerow(round(v, 4) if isinstance(v, float) else v for v in astuple(result))

    def markdown(self) -> str:
        compilers = [name for name in self._frameworks if name in ("tileflow", "dace")]
        header = ["Program", *(f"{LABELS[name]} (ms)" for name in self._frameworks)]
        header += ["Speed-up over the best peer"] * bool(self._peers)
        header += [f"{LABELS[name]} compile (s)" for name in compilers]
        table = [header, ["---"] + ["---:"] * (len(header) - 1)]
        speedups = []
        for program, row in self._rows.items():
            cells = [
                program,
                *(f"{r.ms:.3f}" if r.status == "ok" else r.status for r in row.values()),
            ]
            if ratios := self._speedups(program):
                speedups.append(min(ratios.values()))
            cells += [f"{speedups[-1]:.2f}" if ratios else ""] * bool(self._peers)
            cells += [f"{s:.2f}" if (s := row[name].compile_s) else "" for name in compilers]
            table.append(cells)

        right = sum(row["tileflow"].status == "ok" for row in self._rows.values())
        summary = f"TileFlow agrees with NumPy on {right} of {len(self._rows)} programs."
        if speedups:
            summary += (
                f" It is the fastest on {sum(s > 1 for s in speedups)} of the {len(speedups)} that"
                f" a peer also gets right; the geometric mean of the speed-ups is"
                f" {statistics.geometric_mean(speedups):.2f}."
            )
        lines = [f"| {' | '.join(cells)} |" for cells in table]
        return "\n".join([self._title, "", *lines, "", summary, ""])

    def write_plot(self, path: Path) -> None:
        """Draw each framework's time as a dot on a logarithmic axis. Needs Matplotlib."""
        from matplotlib.figure import Figure

        figure = Figure(figsize=(8, 1.6 + 0.25 * len(self._rows)), layout="constrained")
        axes = figure.subplots()
        for name, marker in zip(self._frameworks, "osD^", strict=False):
            results = [row[name] for row in self._rows.values()]
            times = [result.ms if result.status == "ok" else float("nan") for result in results]
            axes.plot(times, list(self._rows), marker, label=LABELS[name], alpha=0.8)
        axes.set_xscale("log")
        axes.set_ylim(len(self._rows) - 0.5, -0.5)
        axes.set_xlabel("Time of a call (ms); no dot where a run failed or its result was wrong")
        axes.set_title(self._title, fontsize="medium")
        axes.grid(alpha=0.3)
        figure.legend(loc="outside lower center", ncols=len(self._frameworks), frameon=False)
        figure.savefig(path)

    def _speedups(self, program: str) -> dict[str, float]:
        times = {name: r.ms for name, r in self._rows[program].items() if r.status == "ok"}
        ours = times.pop("tileflow", None)
        return {name: ms / ours for name, ms in times.items()} if ours else {}
