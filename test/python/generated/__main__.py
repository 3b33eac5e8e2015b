"""Tries many generated programs, and writes each failure as a test.

    PYTHONPATH=test/python .venv/bin/python -m generated --count 1000 --seed 0 --target sim

The programs have the seeds that follow `--seed`, so runs on distant seeds can share the work.
"""

import argparse
import contextlib
import itertools
import os
import random
import re
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from hypothesis.configuration import set_hypothesis_home_dir

from generated.search import Tally, search
from generated.strategies import ALL_FAMILIES, DACE_FAMILIES
from generated.worker import Worker
from tileflow.options import TARGETS

# DaCe's parser takes several times as long as the compiler.
_FRONT_ENDS = {"statements": 5, "operators": 4, "dace": 1}


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("generated", description=__doc__.partition("\n")[0])
    add = parser.add_argument
    add("--count", type=int, default=1000, help="the number of different programs")
    add("--seed", type=int, default=0, help="that of the first program")
    add("--target", choices=[*TARGETS, "numpy"], default="cpu")
    add("--family", choices=ALL_FAMILIES, nargs="+", default=list(ALL_FAMILIES))
    add("--front-end", choices=_FRONT_ENDS, nargs="+", default=list(_FRONT_ENDS))
    add("--shrink", type=float, default=120, metavar="SECONDS", help="the limit for each failure")
    add("--output", type=Path, default=Path(__file__).parent, help="the folder for the tests")
    options = parser.parse_args()
    if "dace" not in options.front_end:
        options.family = [name for name in options.family if name not in DACE_FAMILIES]
        if not options.family:
            parser.error("these families need the front end 'dace'")
    return options


def _explore(options: argparse.Namespace, worker: Worker, tally: Tally, found: list[Path]) -> None:
    for seed in itertools.count(options.seed):
        if len(tally.programs) >= options.count:
            return
        choose = random.Random(seed).choices
        [family] = choose(options.family, [ALL_FAMILIES[name][1] for name in options.family])
        [front_end] = choose(options.front_end, [_FRONT_ENDS[name] for name in options.front_end])
        front_end = "dace" if family in DACE_FAMILIES else front_end
        if finding := search(worker.judge, family, front_end, seed, tally, options.shrink):
            found.append(options.output / f"test_{family}_{options.target}_{seed}.py")
            found[-1].write_text(finding.as_test())
            print(f"{found[-1]}: {finding.verdict.failure}", flush=True)
        if seed % 50 == 49:
            print(f"up to seed {seed}: {tally}", flush=True)


def main() -> int:
    options, tally, found = _parse_options(), Tally(), []
    options.output = options.output.resolve()
    options.output.mkdir(parents=True, exist_ok=True)
    # DaCe saves graphs that fail validation under the working directory.
    with tempfile.TemporaryDirectory(prefix="tileflow-test-") as scratch, contextlib.chdir(scratch):
        set_hypothesis_home_dir(scratch)
        os.environ |= {"TILEFLOW_CACHE_DIR": scratch, "TILEFLOW_VERIFY": "1"}
        os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)
        worker = Worker(options.target)
        with contextlib.closing(worker), contextlib.suppress(KeyboardInterrupt):
            _explore(options, worker, tally, found)
    refused = defaultdict(list)
    for program, text in tally.refusals.items():
        refused[" ".join(re.sub(r"\S*\.py\S*|\d+", "", text)[:150].split())].append(program.source)
    for reason, sources in refused.items():
        print(f"{len(sources)} refused: {reason}\n{min(sources, key=len)}")
    print(f"{options.target}: {len(found)} failures in {tally}")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
