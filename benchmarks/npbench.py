"""Runs NPBench's DaCe programs through TileFlow and its peers, checks them, and times them."""

import argparse
import contextlib
import importlib.util
import itertools
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from npbench_suite import jobs
from npbench_suite.programs import Program, find_programs
from npbench_suite.report import Report, Result
from npbench_suite.workers import Worker, step

import tileflow

DEFAULT_PEERS = {"cuda": ["cupy", "dace"], "cpu": ["numpy", "dace"], "sim": []}
CORES = len(os.sched_getaffinity(0))
# For restoring the arrays between calls, which the limit on the calls does not count.
GRACE_SECONDS = 3


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("checkout", type=Path, help="of https://github.com/spcl/npbench")
    add("names", nargs="*", help="the programs; by default all")
    add("--preset", choices=["S", "M", "L", "paper"], default="S")
    add("--target", choices=DEFAULT_PEERS, default="cuda" if tileflow.devices() else "cpu")
    add(
        "--peers", help="some of numpy,cupy,dace, or none; by default DaCe and the target's library"
    )
    add(
        "--run-limit", type=float, default=10, help="seconds for one framework's calls of a program"
    )
    add("--prepare-limit", type=float, default=180, help="seconds for each step that is not timed")
    add("--batch", type=int, default=max(1, CORES // 2), help="programs to prepare at once")
    add("--output", type=Path, default=Path("build/npbench"), help="a folder for the results")
    options = parser.parse_intermixed_args()

    known = find_programs(options.checkout.resolve())
    if not known:
        parser.error(f"{options.checkout} is not a checkout of NPBench")
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"no DaCe version of {', '.join(unknown)}; there are {', '.join(known)}")
    options.programs = [known[name] for name in dict.fromkeys(options.names or known)]

    peers = DEFAULT_PEERS[options.target] if options.peers is None else options.peers.split(",")
    options.frameworks = ["tileflow", *dict.fromkeys(peer for peer in peers if peer != "none")]
    usable = ["numpy", "dace", *(["cupy"] if options.target == "cuda" else [])]
    if unusable := [peer for peer in options.frameworks[1:] if peer not in usable]:
        parser.error(f"{unusable[0]!r} is not a peer on {options.target}: {', '.join(usable)} are")
    if options.target == "cuda" and not tileflow.devices():
        parser.error("there is no GPU")
    if options.batch < 1 or options.run_limit <= 0:
        parser.error("--batch and --run-limit must be positive")
    return options


def run_batch(programs: Sequence[Program], options: argparse.Namespace) -> Iterator[Result]:
    """Prepare and check in parallel. While one contender is timed, all others are idle."""
    settings = jobs.Settings(options.preset, options.target, options.run_limit)
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="npbench-")))
        references, contenders = {}, {}
        for program in programs:
            folder = scratch / program.name
            job = partial(jobs.reference, program, settings, folder)
            references[program.name] = worker = Worker(job, folder / "reference")
            stack.callback(worker.stop)
            for framework in options.frameworks:
                job = partial(jobs.contender, program, settings, folder, framework)
                contenders[program.name, framework] = worker = Worker(job, folder / framework)
                stack.callback(worker.stop)

        print(f"Preparing {', '.join(references)}")
        step([*references.values(), *contenders.values()], "preparing", options.prepare_limit)
        for (name, framework), worker in contenders.items():
            if worker.running and not references[name].running:
                worker.findings |= {**references[name].findings, "status": "no reference"}
            step([worker], "loading the inputs", options.prepare_limit)
            step([worker], "running", options.run_limit + GRACE_SECONDS)
            step([worker], "fetching the outputs", options.prepare_limit)
            print(Result(name, framework, **({"status": "unchecked"} | worker.findings)))

        print("Checking")
        step(list(contenders.values()), "checking", options.prepare_limit)
        for (name, framework), worker in contenders.items():
            result = Result(name, framework, **worker.findings)
            if result.status == "wrong":
                print(result)
            elif result.status in ("error", "crash") and worker.log.exists():
                with (options.output / "failures.log").open("a") as log:
                    log.write(f"{result}\n{worker.log.read_text(errors='replace')[-8000:]}\n")
            yield result


def main() -> int:
    options = parse_arguments()
    sys.stdout.reconfigure(line_buffering=True)
    options.output.mkdir(parents=True, exist_ok=True)
    (options.output / "failures.log").unlink(missing_ok=True)
    machine = tileflow.devices()[0].name if options.target == "cuda" else f"{CORES} cores"
    title = f"NPBench, preset {options.preset}, target {options.target}, {machine}"

    results: list[Result] = []
    for batch in itertools.batched(options.programs, options.batch):
        results += run_batch(batch, options)
        # After every batch, so that an interrupted run leaves what it has measured.
        report = Report(title, results)
        report.write_csv(options.output / "npbench.csv")
        (options.output / "npbench.md").write_text(report.markdown())
        print(f"{len(results) // len(options.frameworks)} of {len(options.programs)} done\n")

    print(report.markdown())
    if not importlib.util.find_spec("matplotlib"):
        print("There is no plot, because Matplotlib is not installed.")
    elif any(result.status == "ok" for result in results):
        report.write_plot(options.output / "npbench.svg")
    return int(any(r.status != "ok" for r in results if r.framework == "tileflow"))


if __name__ == "__main__":
    sys.exit(main())
