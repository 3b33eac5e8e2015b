"""Times tileflow.ops on a GPU, beside Liger, PyTorch, QuACK and NumPy-style DaCe programs.

Without a GPU it checks the results and times whole calls; give it small shapes.
"""

import argparse
import itertools
import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from ops_suite.jobs import DACE_OPS, FRAMEWORKS, LOSSES, PASSES, ROW_OPS, Job, Result, Shape
from ops_suite.report import Report
from ops_suite.schedule import Schedule

SHAPES = [
    (32768, 1024),
    (16384, 4096),
    (16384, 4099),
    (16384, 5120),
    (8192, 16384),
    (2048, 65536),
    (1024, 131072),
    (512, 262144),
]
DTYPES = ["bfloat16", "float16", "float32"]


def parse_shape(text: str, rank: int) -> Shape:
    sizes = text.split("x")
    if len(sizes) != rank or not all(size.isdecimal() and int(size) for size in sizes):
        raise argparse.ArgumentTypeError(f"'{text}' is not {rank} positive sizes joined by x")
    return tuple(map(int, sizes))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--ops", nargs="+", choices=ROW_OPS + LOSSES, default=ROW_OPS + LOSSES)
    add("--frameworks", nargs="+", choices=FRAMEWORKS, default=FRAMEWORKS)
    add("--modes", nargs="+", choices=PASSES, default=PASSES, help="backward includes forward")
    add("--shapes", nargs="+", type=lambda s: parse_shape(s, 2), default=SHAPES, metavar="MxN")
    add(
        "--loss-shape",
        type=lambda s: parse_shape(s, 3),
        default=(4096, 4096, 128256),
        metavar="TOKENSxHIDDENxVOCABULARY",
    )
    add("--dace-dtypes", nargs="+", choices=DTYPES, default=DTYPES)
    add("--workers", type=int, default=len(os.sched_getaffinity(0)), help="that compile at once")
    add("--timeout", type=float, default=90, help="seconds for one compilation or measurement")
    add("--json", type=Path, help="also write every result here, as it comes")
    options = parser.parse_args()
    if options.workers < 1:
        parser.error("--workers must be at least 1")
    return options


def list_jobs(options: argparse.Namespace) -> Iterator[Job]:
    modes = tuple(options.modes)
    for op, framework in itertools.product(options.ops, options.frameworks):
        if op in LOSSES:
            if framework not in ("quack", "dace") and "backward" in modes:
                shape = options.loss_shape[:: 2 if op == "jsd" else 1]
                yield Job(op, shape, "bfloat16", framework, ("backward",))
            continue
        dtypes = {} if framework == "dace" else {"bfloat16": modes}
        compares_dace = "dace" in options.frameworks and op in DACE_OPS and "forward" in modes
        if compares_dace and framework in ("dace", "tileflow"):
            dtypes = dict.fromkeys(options.dace_dtypes, ("forward",)) | dtypes
        for dtype, shape in itertools.product(dtypes, options.shapes):
            yield Job(op, shape, dtype, framework, dtypes[dtype])


def progress(result: Result) -> str:
    times = {"device": result.device_seconds, "call": result.call_seconds}
    parts = [f"{name} {seconds * 1e6:.1f} us" for name, seconds in times.items() if seconds]
    if result.error is not None:
        parts.append(f"error {result.error:.1e}")
    return f"{result.job} {result.mode}: {', '.join(parts)} {result.failure[:400]}".rstrip()


def main() -> int:
    options = parse_arguments()
    jobs = list(dict.fromkeys(list_jobs(options)))
    if not jobs:
        sys.exit("These options leave nothing to measure.")
    sys.stdout.reconfigure(line_buffering=True)

    start = time.perf_counter()
    results = []
    with Schedule(jobs, options.workers, options.timeout) as schedule:
        schedule.warm()
        compiled = time.perf_counter()
        machine = schedule.describe()
        for result in schedule.measure():
            print(progress(result))
            results.append(result)
            if options.json:
                record = {"machine": machine, "results": results}
                options.json.write_text(json.dumps(record, default=vars))
    print(f"\nCompiled in {compiled - start:.0f} s, ran in {time.perf_counter() - compiled:.0f} s.")
    print(f"\n{Report(machine, jobs, results)}")
    return int(any(r.failure for r in results if r.job.framework in ("tileflow", "dace")))


if __name__ == "__main__":
    sys.exit(main())
