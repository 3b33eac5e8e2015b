"""Times ICON4Py's diffusion step beside GT4Py's own backends, and nabla4 beside hand-written CUDA.

It needs icon4py-atmosphere-diffusion, icon-grid-generator and psutil; --ranks mpi4py and pymetis.
The neighbour tables are those of a generated icosahedral grid; the coefficients are synthetic.
Each framework runs ten steps, and its fields must agree with a backend of GT4Py's to 1e-10.
Without a GPU, give it a small grid: --target cpu --grid R2B2 --nabla4-grid R2B2 --levels 12
"""

import argparse
import json
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from icon_suite import report
from icon_suite.jobs import OURS, PEERS, Job, Result
from icon_suite.schedule import Schedule

PARTS = ("diffusion", "nabla4")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS)
    add("--frameworks", nargs="+", choices=OURS + PEERS, default=OURS + PEERS)
    add("--target", choices=("cuda", "cpu", "sim"), default="cuda")
    add("--grid", default="R3B5", help="of diffusion; R3B5 has 276,480 edges")
    add("--nabla4-grid", default="R11B4", help="R11B4 has 929,280 edges")
    add("--levels", type=int, default=80)
    add("--steep-slopes", action="store_true", help="also diffuse temperature over steep slopes")
    add("--ranks", nargs="+", type=int, default=[1], help="more than one are checked, not timed")
    add("--workers", type=int, default=8, help="jobs that compile at once")
    add("--timeout", type=float, default=600, help="seconds for a job to become ready for timing")
    add("--cache", type=Path, help="keep compiled code here; by default each job starts cold")
    add("--keep", type=Path, help="keep logs, kernel lists and fields here, and compare with them")
    add("--json", type=Path, help="also write every result here, as it comes")
    options = parser.parse_args()
    if min(options.workers, *options.ranks) < 1 or options.levels < 4:
        parser.error("--workers and --ranks must be at least 1, and --levels at least 4")
    if options.target == "cuda" and options.ranks != [1]:
        parser.error("--ranks needs --target cpu or sim")
    return options


def list_jobs(options: argparse.Namespace) -> Iterator[Job]:
    if "diffusion" in options.parts:
        setting = (options.target, options.grid, options.levels, options.steep_slopes)
        for ranks in options.ranks:
            yield from (Job("diffusion", name, *setting, ranks) for name in options.frameworks)
    if "nabla4" in options.parts:
        setting = (options.target, options.nabla4_grid, options.levels)
        names = [name for name in options.frameworks if name in ("tileflow", "orchestrated")]
        yield from (Job("nabla4", name, *setting) for name in names)


def main() -> int:
    options = parse_arguments()
    sys.stdout.reconfigure(line_buffering=True)
    # So that the workers are ended too, halted ones included.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    results = {job: Result(job) for job in list_jobs(options)}
    start = time.perf_counter()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = (options.keep or Path(scratch)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        cache = options.cache and options.cache.absolute()
        schedule = Schedule(folder, cache, options.workers, options.timeout)
        for result, stage in schedule.run(list(results), Path(scratch)):
            results[result.job] = result
            detail = f"{result.seconds * 1e3:.3f} ms" if result.seconds else result.failure
            print(f"{time.perf_counter() - start:4.0f} s  {result.job}: {stage} {detail}".rstrip())
            if stage in ("done", "ended"):
                report.compare(results.values(), folder)
            if options.json:
                options.json.write_text(json.dumps(list(results.values()), default=vars))
    print(f"\n{report.table(list(results.values()))}")
    return int(any(report.fault(r) for r in results.values() if r.job.framework in OURS))


if __name__ == "__main__":
    sys.exit(main())
