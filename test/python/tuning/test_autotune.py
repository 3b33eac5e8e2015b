"""The search, and the file that keeps its results."""

import codecs
import functools
import json
import re
import shutil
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
from tileflow.tuning import files, search
from tileflow.tuning.results import Key

STORED = Path(__file__).parent / "Inputs/version_1.json"


def test_a_tuned_call_runs_once_on_the_arguments(timed, capsys):
    source, arguments, wanted = case("relaxed")
    program = tileflow.compile(source, timed)
    with tileflow.autotune("tuning.json", seconds=3) as found:
        program(*arguments)
    np.testing.assert_allclose(arguments, wanted, rtol=1e-12)
    [result] = found
    assert 0 < result.seconds <= result.default_seconds
    assert list(files.read(Path("tuning.json")).values()) == found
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
    choices = {"relaxed_0_unit": {"vectors": 4}, "relaxed_1_unit": {"vectors": 1}}
    assert found == [tileflow.TuningResult("relaxed", 5, 2, choices)]


def test_a_gain_within_the_noise_keeps_the_default(clock):
    clock(lambda _, own: 1 - 0.002 * own["vectors"])
    source, arguments, _ = case("scaled")
    with tileflow.autotune(progress=False) as found:
        tileflow.compile(source, "cpu")(*arguments)
    assert [result.choices for result in found] == [{}]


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
    assert [result.choices for result in found] == [{}]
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
        ("float64", [2, 1e30, 1e30], [1, 1e30, 1e30], False),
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
    with pytest.warns(match="tuned in another form; that schedule is used"):
        tileflow.compile(source, "sim")(*arguments)
    assert len(tileflow.sim_traffic()) == 2
    np.testing.assert_array_equal(arguments, wanted)


def is_unmerged():
    return b"independent_1_" in Path("libp.so").read_bytes()


def test_an_export_takes_the_tuning_of_its_largest_class():
    source, arguments, _ = case("independent")
    program = tileflow.compile(source, "cuda", chip="sm_90a")
    write_tuning(program, case("independent", 3, 5)[1], {})
    path = write_tuning(program, arguments, {"program": {"merge": 0}})
    export = functools.partial(tileflow.export, source, "p", ".", target="cuda", chips="sm_90a")
    export(tuning=path)
    assert is_unmerged()
    export()
    assert not is_unmerged()
    for other in ({"layout": "column"}, {"chips": "sm_80"}, {"widths": 64}):
        with pytest.raises(tileflow.ArgumentError, match=r"no result .* has independent on sm_90a"):
            export(tuning=path, **other)


@pytest.mark.parametrize("by_option", [True, False])
def test_the_command_takes_a_file(by_option, monkeypatch):
    sdfg = case("independent")[0].to_sdfg()
    sdfg.name = "independent"
    sdfg.save("program.sdfg")
    command = [sys.executable, "-m", "tileflow", "export", "program.sdfg", "--name", "p"]
    if by_option:
        command += ["--tuning", STORED]
    else:
        monkeypatch.setenv("TILEFLOW_TUNING", str(STORED))
    subprocess.run([*command, "--target", "cuda", "--chip", "sm_90a"], check=True)
    assert is_unmerged()


def test_writers_lose_nothing_of_a_file():
    path = Path("tuning.json")
    document = json.loads(STORED.read_text()) | {"owner": "me"}
    path.write_text(json.dumps(document))
    path.chmod(0o600)
    result = tileflow.TuningResult("f", 1, 1, {})
    keys = [Key("f", "", "cpu", "", str(n), 4) for n in range(32)]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda key: files.add(path, key, result, {}), keys))
    assert len(files.read(path)) == 33
    after = json.loads(path.read_text())
    assert after | {"results": after["results"][:1]} == document
    assert path.stat().st_mode & 0o777 == 0o600
    assert [file.name for file in Path().iterdir()] == ["tuning.json"]


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="it writes as deeply as it reads")
def test_a_file_that_is_too_deep_to_be_written_is_kept():
    path, depth = Path("tuning.json"), sys.getrecursionlimit()
    text = STORED.read_text().replace("{", '{"notes": ' + "[" * depth + "]" * depth + ",", 1)
    path.write_text(text)
    with pytest.raises(tileflow.ArgumentError, match="nested too deeply"):
        files.add(path, Key("f", "", "cpu", "", "", 4), tileflow.TuningResult("f", 1, 1, {}), {})
    assert path.read_text() == text


def test_what_the_file_lacks_is_tuned_whoever_has_called_it():
    source, arguments, _ = case("scaled")
    program = tileflow.compile(source, "cpu")
    for _ in range(2):
        with tileflow.autotune("tuning.json", seconds=1e-9, progress=False) as found:
            with ThreadPoolExecutor() as other:
                other.submit(program, *arguments).result()
            program(*arguments)
        assert len(found) == 1
        Path("tuning.json").unlink()


def test_a_result_that_cannot_be_saved_does_not_stop_the_call():
    source, arguments, wanted = case("scaled")
    Path("folder").mkdir()
    with tileflow.autotune("folder/tuning.json", seconds=1e-9, progress=False):
        shutil.rmtree("folder")
        with pytest.warns(match="is not saved"):
            tileflow.compile(source, "cpu")(*arguments)
    np.testing.assert_allclose(arguments, wanted)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (b"", "not a tuning file: Expecting value"),
        (codecs.BOM_UTF8 + b"[]", "not a tuning file"),
        (b'{"name": "another tool"}', "it lacks 'format'"),
        (b'{"format": "tileflow-tuning", "version": 2}', "version 2 .* upgrade"),
        (STORED.read_bytes().replace(b'"merge": 0', b'"merge": "no"'), "'no' is no int"),
        pytest.param(b"[" * 200_000, "not a tuning file: it is nested too deeply", id="deep"),
        pytest.param(
            re.sub(rb'"seconds": [\d.e-]+', b'"seconds": ' + b"9" * 400, STORED.read_bytes()),
            "not a tuning file: int too large",
            id="huge",
        ),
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
