"""Times compilations for cuda, from SDFGs of more and more maps, with an empty cache.

No GPU is needed.
"""

import os
import tempfile
import time

import dace

import tileflow

COUNTS = (10, 100, 1000)
N = dace.symbol("N")


def chain(count: int, *, fuses: bool) -> dace.SDFG:
    """Elementwise maps through temporaries, or else stencils between two arrays."""
    sdfg = dace.SDFG("chain")
    sdfg.arg_names = ["A", "B"]
    for name in sdfg.arg_names:
        sdfg.add_array(name, [N], dace.float64)
    names = ["AB"[step % 2] for step in range(count + 1)]
    if fuses:
        temporaries = (sdfg.add_transient(f"T{n}", [N], dace.float64)[0] for n in range(count - 1))
        names = ["A", *temporaries, "B"]

    state, reach = sdfg.add_state(), 0 if fuses else 1
    for step in range(count):
        state = sdfg.add_state_after(state)
        source = names[step]
        state.add_mapped_tasklet(
            "step",
            {"i": f"{reach}:N - {reach}"},
            {
                "a": dace.Memlet(f"{source}[i - {reach}]"),
                "b": dace.Memlet(f"{source}[i + {reach}]"),
            },
            f"c = a * {step}.5 + b",
            {"c": dace.Memlet(f"{names[step + 1]}[i]")},
            external_edges=True,
        )
    return sdfg


def seconds_to_compile(sdfg: dace.SDFG) -> float:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TILEFLOW_CACHE_DIR"] = cache
        start = time.perf_counter()
        tileflow.compile(sdfg, target="cuda")
        return time.perf_counter() - start


def main() -> None:
    # Loads the compiler.
    seconds_to_compile(chain(2, fuses=True))
    print(f"| Maps | {' | '.join(map(str, COUNTS))} |")
    for label, fuses in (("Elementwise, which fuse", True), ("Stencils, a kernel each", False)):
        times = (f"{seconds_to_compile(chain(count, fuses=fuses)):.2f} s" for count in COUNTS)
        print(f"| {label} | {' | '.join(times)} |")


if __name__ == "__main__":
    main()
