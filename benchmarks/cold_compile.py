"""Times the first compilation of a process: the first example, from its SDFG, for cuda.

The cache is empty, and loading the compiler counts. No GPU is needed.
"""

import os
import runpy
import tempfile
import time
from pathlib import Path

import tileflow
from tileflow.dace import VectorizeTileFlow

EXAMPLE = Path(__file__).parents[1] / "examples" / "scaled_add.py"


def main() -> None:
    sdfg = runpy.run_path(str(EXAMPLE), run_name="example")["scaled_add"].to_sdfg()
    # A process that uses a GPU starts the driver whatever it compiles with.
    tileflow.devices()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TILEFLOW_CACHE_DIR"] = cache
        start = time.perf_counter()
        VectorizeTileFlow(widths=(16, 32), target="cuda").apply_pass(sdfg, {})
        sdfg.compile()
        seconds = time.perf_counter() - start
    print(f"Compiling the first example from its SDFG, with an empty cache: {seconds:.3f} s")


if __name__ == "__main__":
    main()
