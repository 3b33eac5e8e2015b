"""The measurements, and the CSV files that hold them."""

import csv
from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields
from pathlib import Path

_RECORDED_COLUMNS = {"cupy": "cupy_ms", "dace": "dace_gpu_ms", "jax": "jax_ms"}


@dataclass(frozen=True)
class Result:
    program: str
    framework: str
    # "ok", "unchecked", "recorded", or "chaotic" if it differs only where NumPy's own rounding
    # decides; else "wrong", "error", "crash", "timeout", "no reference" or "no SDFG"
    status: str
    ms: float | None = None
    compile_s: float | None = None
    detail: str = ""
    cache_hit_s: float | None = None
    # The memory that TileFlow's pool holds on the GPU after the calls.
    workspace_mib: float | None = None
    # The calls that `ms` is the median of. If there are none, it is the time of the first call.
    warm_calls: float | None = None
    preset: str = ""
    target: str = ""
    # Empty for a recorded result.
    machine: str = ""

    @property
    def time(self) -> float | None:
        """The milliseconds, unless the run failed or is known to be wrong."""
        return self.ms if self.status in ("ok", "unchecked", "recorded", "chaotic") else None

    def __str__(self) -> str:
        time = "" if self.ms is None else f"{self.ms:.3f} ms"
        return (
            f"{self.program:26} {self.framework:9} {time:>13}  {self.status} {self.detail}".strip()
        )


def write(path: Path, results: Iterable[Result]) -> None:
    draft = path.with_suffix(".tmp")
    with draft.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(field.name for field in fields(Result))
        for result in results:
            writer.writerow(f"{v:.6g}" if isinstance(v, float) else v for v in astuple(result))
    draft.replace(path)


def _rows(path: Path, columns: Iterable[str]) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        reader = csv.DictReader(file, restval="")
        if missing := [name for name in columns if name not in (reader.fieldnames or ())]:
            raise ValueError(f"{path} has no column {missing[0]!r}")
        return list(reader)


def _number(text: str) -> float | None:
    return float(text) if text else None


def read(path: Path) -> list[Result]:
    """Read what `write` wrote."""
    types = {field.name: str if field.type is str else _number for field in fields(Result)}
    return [
        Result(**{name: convert(row[name]) for name, convert in types.items()})
        for row in _rows(path, types)
    ]


def read_recorded(path: Path) -> list[Result]:
    """Read the peers' times on a GPU: a row for each program, with words where a run failed."""
    results = []
    for row in _rows(path, ["program", *_RECORDED_COLUMNS.values()]):
        for framework, column in _RECORDED_COLUMNS.items():
            try:
                status, ms = "recorded", float(row[column])
            except ValueError:
                status, ms = row[column] or "no result", None
            compile_s = _number(row.get("dace_compile_s", "")) if framework == "dace" else None
            results.append(Result(row["program"], framework, status, ms, compile_s))
    return results
