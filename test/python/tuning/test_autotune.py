"""The search, and the file that keeps its results."""

import codecs
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dace
import numpy as np
import pytest
from tuned_programs import case, write_tuning

import tileflow
from tileflow import compiler, trials
from tileflow.tuning import search, table

STORED = Path(__file__).parent / "Inputs/version_1.json"


def test_a_tuned_call_runs_once_on_the_arguments(timed, capsys):
    source, arguments, wanted = case("relaxed")
    program = tileflow.compile(source, timed)
    with tileflow.autotune("tuning.json", seconds=3) as found:
        program(*arguments)
    np.testing.assert_allclose(arguments, wanted, rtol=1e-12)
    [result] = found.values()
    assert 0 < result.seconds <= result.default_seconds
    assert table.read(Path("tuning.json")) == found
    assert "Tuning relaxed" in capsys.readouterr().err

    with tileflow.autotune("tuning.json", seconds=3) as again:
        program(*arguments)
    assert not again


def test_namesakes_are_tuned_apart():
    def adding(number):
        @dace.program
        def step(A: dace.float64[8]):
            A[:] = A + number

        return tileflow.compile(step, "cpu")

    with tileflow.autotune(seconds=1e-9, progress=False) as found:
        for number in (1, 2, 1):
            adding(number)(np.zeros(8))
    assert len(found) == 2


def test_views_results_and_an_array_given_twice(timed):
    @dace.program
    def unannotated(A, B):
        B[:] = A + 1
        return B * 2

    memory = np.zeros((9, 80), np.float32)
    view = memory[1:, ::2]
    with tileflow.autotune(seconds=1, progress=False) as found:
        doubled = tileflow.compile(unannotated, timed)(view, view)
    assert len(found) == 1
    assert (doubled == 2).all()
    assert (view == 1).all()
    assert memory.sum() == view.size


@pytest.fixture
def clock(monkeypatch):
    """Makes the time of a variant, and of a call, a function of the choices in its build."""

    def install(cost):
        def profile(trial, build):
            ran = real(trial, build)
            own = {n: {c.name: c.value for c in build.manifest.choices if c.site == n} for n in ran}
            return {n: trials.Launches(1, cost(n, own[n])) for n in ran}

        real = trials.Trial.profile
        monkeypatch.setattr(trials.Trial, "profile", profile)
        monkeypatch.setattr(
            trials.Trial, "time", lambda t, b: sum(x.seconds for x in t.profile(b).values())
        )

    return install


def test_each_kernel_gets_its_own_best_answer(clock):
    clock(lambda name, own: 1 + abs(own["vectors"] - (4 if "_0_" in name else 1)))
    source, arguments, _ = case("relaxed")
    with tileflow.autotune(progress=False) as found:
        tileflow.compile(source, "cpu")(*arguments)
    choices = tuple((f"relaxed_{n}_unit", "vectors", v) for n, v in ((0, 4), (1, 1)))
    assert list(found.values()) == [table.Result(choices, 5, 2)]


def test_a_gain_within_the_noise_keeps_the_default(clock):
    clock(lambda _, own: 1 - 0.002 * own["vectors"])
    source, arguments, _ = case("scaled")
    with tileflow.autotune(progress=False) as found:
        tileflow.compile(source, "cpu")(*arguments)
    assert [result.choices for result in found.values()] == [()]


def test_a_candidate_with_another_result_is_rejected(clock, monkeypatch):
    def miscompile(source, request):
        text = source.text.replace(b"arith.addf", b"arith.subf") if request.tuning else source.text
        return build(source._replace(text=text), request)

    build = compiler.build
    monkeypatch.setattr(compiler, "build", miscompile)
    clock(lambda _, own: 1 / own["vectors"])
    source, arguments, wanted = case("scaled")
    with pytest.warns(match="rejected .* 'B' differs"), tileflow.autotune(progress=False) as found:
        tileflow.compile(source, "cpu")(*arguments)
    assert [result.choices for result in found.values()] == [()]
    np.testing.assert_allclose(arguments, wanted)


def test_no_candidate_starts_after_the_budget(monkeypatch):
    def counted(source, request):
        requests.append(request)
        return build(source, request)

    build, requests = compiler.build, []
    monkeypatch.setattr(compiler, "build", counted)
    source, arguments, _ = case("scaled")
    with tileflow.autotune(seconds=1e-9, progress=False) as found:
        tileflow.compile(source, "cpu")(*arguments)
    assert found
    assert not any(request.tuning for request in requests)


@pytest.mark.parametrize(
    ("dtype", "found", "wanted", "agrees"),
    [
        ("float32", [1.00001, np.nan, 1e-6], [1, np.nan, 0], True),
        ("float32", [1.001, 1], [1, 1], False),
        ("float64", [np.nan, 1], [1, 1], False),
        ("float64", [2, 1, 1e30], [1, 1, 1e30], False),
        ("complex128", [1 + 1e-12j], [1], True),
        ("int64", [2**60 + 1], [2**60], False),
    ],
)
def test_what_counts_as_the_same_result(dtype, found, wanted, agrees):
    assert search.agree(np.array(found, dtype), np.array(wanted, dtype), dtype) == agrees


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_version_1_applies(encoding):
    path = Path("réglage é.json")
    path.write_text(STORED.read_text(), encoding, newline="\r\n")
    source, arguments, wanted = case("independent")
    tileflow.use_tuning(path)
    tileflow.compile(source, "sim")(*arguments)
    assert len(tileflow.sim_traffic()) == 2
    np.testing.assert_array_equal(arguments, wanted)


def test_an_export_takes_the_tuning(monkeypatch):
    sdfg = case("independent")[0].to_sdfg()
    with pytest.raises(tileflow.ArgumentError, match=r"not been tuned on sm_90a; there is indep"):
        tileflow.export(sdfg, "p", ".", target="cuda", chips="sm_90a", tuning=STORED)
    sdfg.name = "independent"
    sdfg.save("program.sdfg")
    command = [sys.executable, "-m", "tileflow", "export", "program.sdfg", "--name", "p"]

    def has_two_kernels(*options):
        subprocess.run([*command, "--target", "cuda", "--chip", "sm_90a", *options], check=True)
        return b"independent_1_" in Path("libp.so").read_bytes()

    assert not has_two_kernels()
    assert has_two_kernels("--tuning", STORED)
    monkeypatch.setenv("TILEFLOW_TUNING", str(STORED))
    assert has_two_kernels()


def test_writers_lose_none_of_each_others_results():
    path = Path("tuning.json")
    results = [{table.Key(f"f{n}()", "cpu", (), 4, ""): table.Result((), 1, 1)} for n in range(32)]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda one: table.add(path, one), results))
    assert len(table.read(path)) == 32
    assert [file.name for file in Path().iterdir()] == ["tuning.json"]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (b"", "not a tuning file: Expecting value"),
        (codecs.BOM_UTF8 + b"[]", "not a tuning file"),
        (b'{"name": "another tool"}', "it lacks 'format'"),
        (b'{"format": "tileflow-tuning", "version": 2}', "version 2 .* upgrade"),
        (STORED.read_bytes().replace(b'"merge": 0', b'"merge": "no"'), "'no' is no int"),
    ],
)
def test_another_file_is_refused_and_kept(text, reason):
    Path("notes.json").write_bytes(text)
    with pytest.raises(tileflow.ArgumentError, match=reason), tileflow.autotune("notes.json"):
        pass
    assert Path("notes.json").read_bytes() == text


def test_bad_options_are_refused_before_any_tuning():
    with pytest.raises(tileflow.ArgumentError, match="cannot read"):
        tileflow.use_tuning("absent.json")
    with pytest.raises(tileflow.ArgumentError, match="cannot write"), tileflow.autotune("a/b.json"):
        pass
    with pytest.raises(tileflow.ArgumentError, match="positive"), tileflow.autotune(seconds=0):
        pass


def test_an_answer_that_is_not_on_offer_is_refused():
    source, arguments, _ = case("scaled")
    program = tileflow.compile(source, "cpu")
    path = write_tuning(program, arguments, {"program": {"merge": 7}}, "cpu")
    assert json.loads(path.read_text())["version"] == table.VERSION
    tileflow.use_tuning(path)
    with pytest.raises(tileflow.CompileError, match=r"'merge' is 7.* one of 0, 1"):
        program(*arguments)
