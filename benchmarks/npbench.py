"""Runs NPBench's DaCe programs through TileFlow and its peers, checks them, and times them.

A time is the median of up to ten synchronised calls after a warm-up, each on fresh copies of the
inputs that are already on the device. A run that is interrupted still reports what it has measured.
"""

import argparse
import importlib.util
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

from npbench_suite import jobs, results, schedule, workers
from npbench_suite.frameworks import LABELS
from npbench_suite.programs import PRESETS, find_programs
from npbench_suite.report import Report
from npbench_suite.resources import host_gibibytes
from npbench_suite.results import Result

import tileflow

DEFAULT_PEERS = {"cuda": ["cupy", "dace"], "cpu": ["numpy", "dace"], "sim": []}
CORES = len(os.sched_getaffinity(0))


def absolute(text: str) -> Path:
    return Path(text).resolve()


def positive(text: str) -> float:
    if not 0 < (value := float(text)) < 1e6:
        raise ValueError(text)
    return value


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("checkout", nargs="?", type=absolute, help="of https://github.com/spcl/npbench")
    add("names", nargs="*", help="the programs; by default all")
    add("--preset", choices=PRESETS, help="by default S, or on sim tiny, which is S shrunk")
    add("--target", choices=DEFAULT_PEERS, default="cuda" if tileflow.devices() else "cpu")
    add(
        "--peers",
        help="some of numpy,cupy,dace,jax,jax_lib,emitted,cutile,tuned, or none; by default DaCe"
        " and the target's library, unless there are recorded times",
    )
    add("--no-check", action="store_true", help="only time; the results are marked as unchecked")

    add = parser.add_argument_group("files").add_argument
    add("--output", type=Path, default=Path("build/npbench"), help="a folder for the results")
    add(
        "--recorded",
        type=Path,
        metavar="CSV",
        help="the peers' times on the same GPU and preset, in the columns program, cupy_ms,"
        " dace_gpu_ms, jax_ms and dace_compile_s",
    )
    add(
        "--merge",
        type=Path,
        action="append",
        default=[],
        metavar="CSV",
        help="an earlier npbench.csv to include; later results replace earlier ones. Without a"
        " checkout, only the report is made",
    )
    add("--sdfgs", type=absolute, metavar="DIR", help="keeps the parsed SDFGs, by program name")
    add("--references", type=absolute, metavar="DIR", help="keeps NumPy's slow but small outputs")

    add = parser.add_argument_group("time and resources").add_argument
    add("--run-limit", type=positive, help="seconds for one call; by default 10, or on sim 120")
    add("--prepare-limit", type=positive, default=300, help="seconds for each untimed step")
    add("--jit-limit", type=positive, default=300, help="more seconds for a call that compiles")
    add("--tuning-seconds", type=positive, default=10, help="for each program of the peer tuned")
    add("--repeat-seconds", type=positive, default=0.3, help="no call is repeated after this time")
    # The cores that are left over launch the kernels that are being timed.
    add("--jobs", "--batch", type=int, default=max(1, CORES - 2), help="untimed steps at once")
    add("--memory", type=positive, default=0.8 * host_gibibytes(), help="GiB to plan with")
    add("--idle-host", action="store_true", help="on cuda, prepare nothing while timing")
    return parser


def choose_work(options: argparse.Namespace) -> None:
    """Fill in the programs, the frameworks and the defaults that depend on the target."""
    known = find_programs(options.checkout)
    if not known:
        raise ValueError(f"{options.checkout} is not a checkout of NPBench")
    if unknown := [name for name in options.names if name not in known]:
        raise ValueError(f"no DaCe version of {', '.join(unknown)}; there are {', '.join(known)}")
    options.programs = [known[name] for name in dict.fromkeys(options.names or known)]

    simulated = options.target == "sim"
    options.preset = options.preset or ("tiny" if simulated else "S")
    options.run_limit = options.run_limit or (120 if simulated else 10)
    peers = [] if options.recorded else DEFAULT_PEERS[options.target]
    peers = peers if options.peers is None else options.peers.split(",")
    peers = list(dict.fromkeys(peer for peer in peers if peer != "none"))
    options.frameworks = ["tileflow", *peers]
    on_gpu = options.target == "cuda"
    usable = [name for name in list(LABELS)[1:] if name not in ("cupy", "cutile") or on_gpu]
    if unusable := [peer for peer in peers if peer not in usable]:
        raise ValueError(
            f"{unusable[0]!r} is not a peer on {options.target}: {', '.join(usable)} are"
        )
    if options.target == "cuda" and not tileflow.devices():
        raise ValueError("there is no GPU")
    if options.jobs < 1:
        raise ValueError("--jobs must be positive")


def earlier_results(options: argparse.Namespace) -> list[Result]:
    merged = [result for path in options.merge for result in results.read(path)]
    setups = {(result.preset, result.target) for result in merged if result.machine}
    if options.checkout:
        setups.add((options.preset, options.target))
    if not setups:
        raise ValueError("give a checkout to run, or results to --merge")
    if len(setups) > 1:
        listed = " and ".join(f"preset {preset} on {target}" for preset, target in sorted(setups))
        raise ValueError(f"cannot merge results of {listed}")
    if not options.recorded:
        return merged
    if (target := setups.pop()[1]) != "cuda":
        raise ValueError(f"recorded times are those of a GPU, but the target is {target}")
    return results.read_recorded(options.recorded) + merged


def measure(options: argparse.Namespace, table: dict[tuple[str, str], Result]) -> None:
    """Add each result to `table` and to the CSV file as it comes."""
    name = tileflow.devices()[0].name if options.target == "cuda" else f"{CORES} cores"
    setup = {"preset": options.preset, "target": options.target, "machine": name}
    failures = options.output / "failures.log"
    failures.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory(prefix="npbench-", ignore_cleanup_errors=True) as scratch:
        settings = jobs.Settings(
            preset=options.preset,
            target=options.target,
            frameworks=options.frameworks,
            check=not options.no_check,
            run_limit=options.run_limit,
            prepare_limit=options.prepare_limit,
            jit_limit=options.jit_limit,
            repeat_seconds=options.repeat_seconds,
            idle_host=options.idle_host,
            scratch=Path(scratch),
            sdfgs=options.sdfgs or Path(scratch),
            references=options.references,
            tuning=options.output.resolve() / "tuning.json",
            tuning_seconds=options.tuning_seconds,
        )
        machine = schedule.Machine(options.jobs, options.memory)
        print(f"Preparing {len(options.programs)} programs, {options.jobs} steps at a time")
        start = time.monotonic()
        try:
            for progress, outcome in schedule.run(options.programs, settings, machine):
                program, framework, findings, log = outcome
                result = table[program, framework] = Result(program, framework, **findings, **setup)
                results.write(options.output / "npbench.csv", table.values())
                print(f"{progress} {time.monotonic() - start:4.0f} s  {result}")
                if result.time is None:
                    with failures.open("a") as file:
                        file.write(f"{result}\n{log}\n")
        finally:
            # `timeout` signals both the process and its group.
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            workers.abort()


def write_report(folder: Path, table: dict[tuple[str, str], Result]) -> None:
    results.write(folder / "npbench.csv", (table[key] for key in sorted(table)))
    report = Report(table.values())
    (folder / "npbench.md").write_text(report.markdown())
    print(f"\n{report.markdown()}")
    if not importlib.util.find_spec("matplotlib"):
        print("There is no plot, because Matplotlib is not installed.")
    elif any(result.time for result in table.values() if result.framework == "tileflow"):
        report.write_plot(folder / "npbench.svg")


def main() -> int:
    parser = make_parser()
    options = parser.parse_intermixed_args()
    try:
        if options.checkout:
            choose_work(options)
        table = {(r.program, r.framework): r for r in earlier_results(options)}
        for folder in filter(None, [options.output, options.sdfgs, options.references]):
            folder.mkdir(parents=True, exist_ok=True)
    except (ValueError, OSError) as error:
        parser.error(str(error))

    sys.stdout.reconfigure(line_buffering=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    interrupted = False
    if options.checkout:
        try:
            measure(options, table)
        except KeyboardInterrupt:
            interrupted = True
            print("Interrupted: the report lacks the programs that had not finished.")
    ours = [result for result in table.values() if result.framework == "tileflow"]
    if ours:
        write_report(options.output, table)
    return int(interrupted or any(result.time is None for result in ours))


if __name__ == "__main__":
    sys.exit(main())
