"""What the importer accepts, what it refuses, and the signature and locations that it writes."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import dace
import numpy as np
import pytest

import tileflow
from tileflow.dace import import_program, needs_arguments

M, N = dace.symbol("M"), dace.symbol("N")
WEIGHTS = np.arange(3.0)
SHAPE_ONLY = np.zeros(5)


@dace.program
def scaled_add(alpha: dace.float32, B: dace.float32[M, N], A: dace.uint8[M, N]):
    total = alpha * A + B
    return total, np.mean(total, axis=0)


@pytest.fixture(scope="module")
def sdfg():
    return scaled_add.to_sdfg()


def line_of(text):
    """The `file:line` of the first line of this file that ends in `text`."""
    lines = Path(__file__).read_text().splitlines()
    return f"{__file__}:{next(n for n, line in enumerate(lines, 1) if line.endswith(text))}"


def one_tasklet(code, language=dace.Language.Python, name="A"):
    sdfg = dace.SDFG("program")
    sdfg.add_array(name, [N], dace.float64)
    state = sdfg.add_state()
    tasklet = state.add_tasklet("work", {}, {"y": None}, code, language)
    tasklet.debuginfo = dace.dtypes.DebugInfo(12, 4, filename='my "odd"\n\\ é.py')
    state.add_edge(tasklet, "y", state.add_write(name), None, dace.Memlet(data=name, subset="0"))
    return sdfg


def test_the_order_of_arguments(sdfg):
    arguments = re.findall(r'df\.name = "(\w+)"(?:, df\.(\w+))?', import_program(sdfg))
    assert arguments == [
        ("alpha", ""),
        ("B", ""),
        ("A", "unsigned"),
        ("M", "symbol"),
        ("N", "symbol"),
        ("__return_0", "result"),
        ("__return_1", "result"),
    ]


def test_every_operation_is_at_a_line_of_the_user(sdfg):
    text = import_program(sdfg)
    assert all(line.endswith(("{", "(")) or " loc(" in line for line in text.splitlines())
    assert set(re.findall(r'loc\("(.*?)"', text)) == {__file__}
    file, line = line_of("total = alpha * A + B").rsplit(":", 1)
    assert re.search(rf'arith.mulf .* loc\("{re.escape(file)}":{line}:', text)


def test_a_path_stays_text(target):
    sdfg = one_tasklet("y = 2")
    assert r'loc("my \22odd\22\0A\5C \C3\A9.py":12:4)' in import_program(sdfg)
    a = np.zeros(2)
    tileflow.compile(sdfg, target=target)(a)
    assert a.tolist() == [2, 0]


def test_stride_symbols_are_optional(target):
    sdfg = one_tasklet("y = 2")
    pitch = dace.symbol("pitch")
    sdfg.add_array("B", [M, N], dace.float64, strides=[1, pitch])
    assert "df.unit_dim = 0" in import_program(sdfg)
    a = np.zeros(2)
    tileflow.compile(sdfg, target=target)(A=a, B=np.zeros((3, 2)))
    assert a.tolist() == [2, 0]


@pytest.mark.parametrize("suffix", [".sdfg", ".sdfgz"])
def test_a_saved_file(sdfg, suffix, tmp_path):
    path = tmp_path / f"saved{suffix}"
    sdfg.save(str(path), compress=suffix == ".sdfgz")
    assert import_program(path) == import_program(sdfg)


@pytest.mark.parametrize("contents", [None, b"", b"{}", b"[1]", b"\x1f\x8b\x08 cut short"])
def test_a_missing_or_corrupt_file(contents, tmp_path):
    path = tmp_path / "bad.sdfg"
    if contents is not None:
        path.write_bytes(contents)
    with pytest.raises(tileflow.CompileError, match=r"bad\.sdfg: (cannot read|not an SDFG)"):
        import_program(path)


def test_the_text_does_not_depend_on_the_hash_seed():
    script = "import test_sources as t; print(t.import_program(t.scaled_add))"
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script],
            env=os.environ | {"PYTHONHASHSEED": seed, "PYTHONPATH": path},
        )
        for seed in "12"
    )
    assert b"df.map" in first
    assert first == second


def test_a_program_without_annotations(target):
    @dace.program
    def shifted(a, by=1.0):
        return a + by

    assert needs_arguments(shifted)
    assert not needs_arguments(scaled_add)
    program = tileflow.compile(shifted, target=target)
    assert program(np.zeros(2)).tolist() == [1, 1]
    assert program(np.zeros((1, 2)), 2.5).tolist() == [[2.5, 2.5]]


def test_global_arrays_are_looked_up_at_each_call(target, monkeypatch):
    @dace.program
    def weighted(a: dace.float64[3]):
        return a * WEIGHTS + SHAPE_ONLY.shape[0]

    program = tileflow.compile(weighted, target=target)
    assert program(np.ones(3)).tolist() == [5, 6, 7]
    monkeypatch.setitem(globals(), "WEIGHTS", np.full(3, 4.0))
    assert program(np.ones(3)).tolist() == [9, 9, 9]


def test_a_method_uses_the_fields_of_its_object(target):
    class Counter:
        def __init__(self):
            self.counts = np.zeros(2)

        @dace.method
        def add(self, a: dace.float64[2]):
            self.counts += a

    counter = Counter()
    program = tileflow.compile(counter.add, target=target)
    program(np.ones(2))
    assert counter.counts.tolist() == [1, 1]
    counter.counts = np.full(2, 5.0)
    program(np.ones(2))
    assert counter.counts.tolist() == [6, 6]


def with_complex(a: dace.complex128[N]):
    return np.arcsin(a)  # complex


def with_callback(a: dace.float64[N]):
    a[0] = os.getpid()  # callback


def with_stream(a: dace.float64[N]):
    queue = dace.define_stream(dace.float64)
    for i in dace.map[0:N]:
        with dace.tasklet:
            x << a[i]  # noqa: F821
            y >> queue(-1)  # noqa: F821
            y = x  # noqa: F821, F841
    queue >> a


def with_inverse(a: dace.int64[N, N]):
    return np.linalg.inv(a)  # inverse


def with_computed_result(a: dace.float64[N], count: dace.int64[1]):
    n = count[0] + 1
    return a[:n] * 2


def with_bad_syntax(a: dace.float64[N]):
    del a


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("function", "line", "message"),
    [
        (with_complex, "# complex", "'arcsin' is not supported on complex numbers"),
        (with_callback, "# callback", "os_getpid.* a callback into Python"),
        (with_stream, None, "'queue' is a stream"),
        (with_inverse, "# inverse", "a factorisation cannot give int64"),
        (with_computed_result, None, "the size of '__return' depends on"),
        (with_bad_syntax, None, "DaCe cannot parse 'with_bad_syntax'"),
    ],
)
def test_refused_programs(function, line, message):
    with pytest.raises(tileflow.CompileError, match=message) as raised:
        import_program(dace.program(function))
    assert str(raised.value).startswith(f"{line_of(line) if line else __file__}:")


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("y = mystery(1)", "the function 'mystery' is not supported"),
        ("y = nowhere", "'nowhere' is not defined"),
        ("y = [1, 2][0]", r"'\[1, 2\]\[0\]' is not supported"),
        ("y = 1j // 2", "'floor_divide' is not supported on complex numbers"),
        ("y = sqrt(1, 2)", "'sqrt' takes 1 arguments, but has 2"),
        ("y = 1.5 << N", "needs a common integer type"),
        ("y = dace.uint8(N) + 300", "300 is out of range for uint8"),
        ("import os", "'import os' is not supported"),
    ],
)
def test_refused_tasklets(code, message):
    with pytest.raises(tileflow.CompileError, match=rf"\.py:12: .*{message}"):
        import_program(one_tasklet(code))


def test_a_cpp_tasklet_is_refused():
    with pytest.raises(tileflow.CompileError, match=r"\.py:12: the C\+\+ tasklet 'work' .* Python"):
        import_program(one_tasklet("y = 1;", dace.Language.CPP))


def test_an_invalid_sdfg_is_refused():
    sdfg = one_tasklet("y = 1")
    del sdfg.arrays["A"]
    with pytest.raises(tileflow.CompileError, match="DaCe finds it invalid"):
        import_program(sdfg)


def test_a_compile_time_argument_is_refused():
    @dace.program
    def repeated(a: dace.float64[N], times: dace.compiletime):
        a *= times

    with pytest.raises(tileflow.CompileError, match=r"compile-time parameter 'times'.*to_sdfg"):
        import_program(repeated, (np.ones(2), 3))


@dace.program
def with_a_branch_in_a_map(A: dace.float32[N]):
    for i in dace.map[0:N]:
        if A[i] > 0:
            A[i] = 1


def test_nested_sdfgs_from_a_newer_dace_are_refused(tmp_path):
    record, path = with_a_branch_in_a_map.to_sdfg().to_json(), tmp_path / "saved.sdfg"
    path.write_text(json.dumps(record))
    assert "scf.if" in import_program(path)
    path.write_text(json.dumps(record | {"dace_version": "99.0"}))
    with pytest.raises(tileflow.Error, match=r"saved by DaCe 99\.0"):
        import_program(path)


@pytest.mark.parametrize("size", [200_000, 1 << 22])
def test_a_result_that_is_too_large_for_the_host(size):
    side = dace.symbol("side")

    @dace.program
    def cube(x: dace.float64[side]):
        return np.ones((side, side, side))

    program = tileflow.compile(cube, "cpu")
    with pytest.raises(tileflow.ExecutionError, match="no memory for the result"):
        program(np.ones(size))
    assert program(np.ones(2)).sum() == 8


def test_a_saved_location_that_is_no_text_is_refused():
    record = dace.SDFG("odd").to_json()
    place = {"start_line": 1, "start_column": 0, "end_line": 1, "end_column": 0}
    record["attributes"]["debuginfo"] = {"type": "DebugInfo", "filename": {"a": 1}, **place}
    Path("odd.sdfg").write_text(json.dumps(record))
    with pytest.raises(tileflow.CompileError, match=r"odd\.sdfg.*cannot translate"):
        tileflow.compile("odd.sdfg", "cpu")
