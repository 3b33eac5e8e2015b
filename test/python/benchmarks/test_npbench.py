"""benchmarks/npbench.py, on a checkout of small programs that the tests write."""

import csv
import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

BENCHMARKS = Path(__file__).parents[3] / "benchmarks"
COMMAND = [sys.executable, str(BENCHMARKS / "npbench.py")]

# Ones are a fixed point of this.
SMOOTH = "{0}[1:-1] = ({0}[:-2] + {0}[2:]) / 2"
NOTHING = "A[0] = A[0]"
# The programs on which NPBench's own check is blind, with an array that gets noise.
BLIND = {
    "doitgen": "A",
    "heat_3d": "A",
    "scattering_self_energies": "Sigma",
    "seidel_2d": "A",
    "trisolv": "b",
}


def write_program(checkout, name, numpy, dace=None, *, setup="", shape="N"):
    """`numpy` and `dace` are the bodies of the two versions, which are given arrays of ones."""
    arrays = ["A", "B", "Sigma", "b"]
    info = {
        "relative_path": name,
        "module_name": name,
        "func_name": "kernel",
        "parameters": {"S": {"N": 1000}},
        "init": {"func_name": "initialize", "input_args": ["N"], "output_args": arrays},
        "input_args": ["N", *arrays],
        "output_args": [],
    }
    typed = ", ".join(f"{array}: dace.float64[N]" for array in arrays)
    folder = f"npbench/benchmarks/{name}/{name}"
    files = {
        f"bench_info/{name}.json": json.dumps({"benchmark": info}),
        f"{folder}.py": f"import os, time, numpy\ndef initialize(N):\n    {setup}\n"
        f"    return [numpy.ones(({shape})) for _ in range(4)]\n",
        f"{folder}_numpy.py": f"import time\ndef kernel(N, {', '.join(arrays)}):\n    {numpy}\n",
        f"{folder}_dace.py": "import dace\nN = dace.symbol('N')\n"
        f"@dace.program\ndef kernel({typed}):\n    {dace or numpy}\n",
    }
    for path, text in files.items():
        (checkout / path).parent.mkdir(parents=True, exist_ok=True)
        (checkout / path).write_text(text)


def run(*arguments):
    command = [*COMMAND, *map(str, arguments), "--output", "out"]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)


def statuses(framework="tileflow"):
    rows = csv.DictReader(Path("out/npbench.csv").read_text().splitlines())
    return {row["program"]: row["status"] for row in rows if row["framework"] == framework}


@pytest.fixture
def suite(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)


def test_versions_that_differ_in_form_agree(tmp_path, target):
    write_program(tmp_path, "results", "B += A; return A + 1, B * 2")
    write_program(tmp_path, "returns_argument", "A *= 3; return A", "A *= 3")
    write_program(tmp_path, "column", "A += B", shape="N, 1")
    write_program(tmp_path, "scalar", "return A.sum()")
    done = run(tmp_path, "--target", target, "--peers", "numpy")
    assert done.returncode == 0, done.stdout + done.stderr
    assert list(statuses().values()) == list(statuses("numpy").values()) == ["ok"] * 4
    assert "A cache hit takes" in done.stdout
    assert "returns_argument" in Path("out/npbench.svg").read_text()


def test_wrong_kernels_fail(tmp_path):
    for name, array in BLIND.items():
        write_program(tmp_path, name, SMOOTH.format(array), NOTHING)
    write_program(tmp_path, "fixed_point", SMOOTH.format("A"), NOTHING)
    write_program(tmp_path, "clobbers", "A += 1", "A += 1; B[3] = 0")
    write_program(tmp_path, "no_result", "A += 1; return A + 1", "A += 1")
    assert run(tmp_path, "--target", "cpu", "--peers", "none").returncode == 1
    wrong = dict.fromkeys([*BLIND, "clobbers", "no_result"], "wrong")
    assert statuses() == wrong | {"fixed_point": "no reference"}
    assert "doing nothing would pass" in Path("out/failures.log").read_text()


def test_a_crash_or_a_hang_stops_nothing_else(tmp_path):
    write_program(tmp_path, "crashes", "A += 1", setup="os._exit(7)")
    write_program(tmp_path, "hangs", "time.sleep(600)", "A += 1")
    write_program(tmp_path, "unparsable", "A += 1", "A += undefined")
    run(tmp_path, "--target", "cpu", "--peers", "numpy", "--no-check", "--run-limit", 2)
    assert statuses() == {"crashes": "no reference", "hangs": "unchecked", "unparsable": "no SDFG"}
    assert "crash: exit code 7" in Path("out/failures.log").read_text()
    assert statuses("numpy") == {
        "crashes": "no reference",
        "hangs": "timeout",
        "unparsable": "unchecked",
    }


def test_an_interrupted_run_reports_what_it_has(tmp_path):
    write_program(tmp_path, "quick", "A += 1")
    write_program(tmp_path, "slow", "A += 1", setup="time.sleep(600)")
    command = [*COMMAND, tmp_path, "--target", "sim", "--jobs", "2", "--output", "out"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout if "quick" in line)
        so_far = statuses()
        process.send_signal(signal.SIGTERM)
        process.communicate(timeout=60)
    assert so_far == {"quick": "ok"}
    assert process.returncode == 1
    assert "| quick |" in Path("out/npbench.md").read_text()


def test_kept_sdfgs_are_not_parsed_again(tmp_path):
    for dace in ("A += 1", "A += undefined"):
        write_program(tmp_path, "kept", "A += 1", dace)
        run(tmp_path, "--target", "sim", "--sdfgs", "sdfgs")
        assert statuses() == {"kept": "ok"}


def test_kept_references_are_for_the_same_inputs_only(tmp_path, suite, monkeypatch, capsys):
    from npbench_suite import programs, reference

    monkeypatch.setattr(reference, "_KEEP_SECONDS", 0)
    write_program(tmp_path, "kept", "print('computed'); return A + 1")
    program = programs.find_programs(tmp_path)["kept"]
    inputs = program.inputs("tiny")
    for value, computes in [(1, True), (1, False), (5, True)]:
        inputs["A"][:] = value
        outputs = reference.expected_outputs(program, "tiny", inputs, tmp_path)
        assert outputs["result 0"].tolist() == [value + 1] * 40
        assert bool(capsys.readouterr().out) == computes


def test_tolerance(suite):
    from npbench_suite.values import agree

    wanted = np.ones(300_000)
    assert agree(wanted + 5e-6, wanted, {})
    assert not agree(wanted + 2e-5, wanted, {})
    assert agree(wanted + 2e-5, wanted, {"norm_error": 1e-3})
    assert agree(wanted + 2e-5, wanted, {"rtol": 1e-3})
    assert agree(np.append(wanted[1:], 1.001), wanted, {})
    assert not agree(np.append(wanted[1:], 1.1), wanted, {})
    assert not agree(wanted * np.nan, wanted * np.nan, {})
    assert not agree(np.array([10**9 + 1]), np.array([10**9]), {})


def test_report_from_merged_and_recorded_results(suite):
    from npbench_suite.results import Result, write

    def ours(name, status, ms, compile_s, preset="L"):
        setup = {"preset": preset, "target": "cuda", "machine": "a GPU"}
        return Result(name, "tileflow", status, ms, compile_s, **setup)

    write(Path("1.csv"), [ours("a", "crash", None, 9.0), ours("b", "ok", 4.0, 2.0)])
    write(Path("2.csv"), [ours("a", "ok", 1.0, 1.0), ours("c", "wrong", 0.1, 6.0)])
    write(Path("3.csv"), [ours("a", "ok", 1.0, 1.0, "M")])
    Path("peers.csv").write_text(
        "program,cupy_ms,dace_gpu_ms,jax_ms\na,timeout,20,18\nb,2,3.9,error\nc,1,1,1\nd,1,1,1\n"
    )
    report = run("--merge", "1.csv", "--merge", "2.csv", "--recorded", "peers.csv").stdout
    for part in [
        "CuPy, recorded (ms)",
        "| a | 1.00 | timeout | 20.0 | 18.0 | 18.0 | 1.00 |",
        "agrees with NumPy on 2 of 3",
        "Over the best peer, the geometric mean of the speed-ups is 3.00",
        "slower than CuPy: b (2.00x).",
        "slower than DaCe: none.",
        "a median of 2.00 s, and at most 6.00 s (c)",
    ]:
        assert part in report
    assert run("--merge", "out/npbench.csv").stdout == report
    assert "cannot merge" in run("--merge", "1.csv", "--merge", "3.csv").stderr
    assert "has no column" in run("--merge", "peers.csv").stderr
