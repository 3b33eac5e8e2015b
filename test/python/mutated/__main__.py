"""Feeds many mutated programs to the tools, and keeps those that crash or hang."""

import argparse
import collections
import sys
from pathlib import Path

from mutated.runs import FINE, run


def main() -> int:
    parser = argparse.ArgumentParser("mutated", description=__doc__)
    add = parser.add_argument
    add("kind", choices=["mlir", "sdfg"])
    add("--count", type=int, default=1000)
    add("--first", type=int, default=0, help="the number of the first input")
    add("--tools", type=Path, default=Path("build/bin"), help="the folder of tileflow-opt")
    add("--samples", type=Path, action="append", default=[], help="a folder of more .mlir files")
    add("--faults", type=Path, default=Path("build/faults"), help="where inputs are kept")
    options = parser.parse_args()
    options.faults.mkdir(parents=True, exist_ok=True)
    numbers = range(options.first, options.first + options.count)
    counts = collections.Counter()
    for verdict in run(options.kind, numbers, options.faults, options.tools, options.samples):
        counts[verdict] += 1
        if counts.total() % 500 == 0 or counts.total() == options.count:
            print(dict(counts), flush=True)
    return int(not counts.keys() <= set(FINE))


if __name__ == "__main__":
    sys.exit(main())
