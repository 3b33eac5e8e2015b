"""A fixed sample of generated programs, and checks that the search would notice a fault."""

import functools
import runpy

import pytest

from generated import comparison, front_ends
from generated.program import Case, Program
from generated.search import Tally, search
from generated.strategies import DACE_FAMILIES, FAMILIES
from tileflow.compiler import Source


def _assert_agreement(target, searches):
    tally, judge = Tally(), functools.partial(comparison.judge, target)
    for family, front_end, seed in searches:
        if finding := search(judge, family, front_end, seed, tally, shrink_seconds=0):
            pytest.fail(
                f"save this in test/python/generated:\n\n{finding.as_test()}", pytrace=False
            )
    assert not tally.refusals
    assert tally.cases["compared"] > tally.cases["inexact"] + tally.cases["out of range"], tally
    assert tally.cases["interpreted"], tally


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family(target, family):
    # Each target has programs of its own.
    front_end, first = {"cpu": ("operators", 0), "sim": ("statements", 10)}.get(
        target, ("operators", 20)
    )
    _assert_agreement(target, [(family, front_end, first + n) for n in range(2)])


def test_through_dace(target):
    _assert_agreement(target, [("slices", "dace", 0), ("recurrence", "dace", 0)])


@pytest.mark.parametrize("family", DACE_FAMILIES)
def test_a_family_that_only_dace_takes(family):
    # These forms try the front end, which is the same for each target.
    _assert_agreement("cpu", [(family, "dace", seed) for seed in range(2)])


_SQUARES = """
def generated(a: dace.float32[N]):
    for i in range(1, N):
        a[i] = a[i - 1] * a[i - 1] + np.float32(2)
"""


@pytest.mark.parametrize(("size", "outcome"), [(2, "compared"), (9, "inexact")])
def test_a_case_that_could_round_is_left_out(size, outcome):
    verdict = comparison.judge("cpu", Program(_SQUARES, "statements"), [Case({"N": size})])
    assert not verdict.failure
    assert verdict.counts[outcome] == 1


def test_halves_count_twice_toward_rounding():
    source = """
    def generated(a: dace.float16[N], b: dace.float16[2]):
        b[0] = (a * np.float16({})).sum()
    """
    for factor, outcome in ("1", "compared"), ("0.5", "compared"), ("1.5", "inexact"):
        verdict = comparison.judge(
            "cpu", Program(source.format(factor), "dace"), [Case({"N": 450})]
        )
        assert verdict.counts[outcome] == 1, verdict


def test_a_row_is_read_before_a_column_of_its_array_is_written(target):
    source = "def generated(a: dace.int32[N + 2, N]):\n    a[2::2, 4] = a[4, ::2]"
    comparison.check(target, Program(source, "operators"), Case({"N": 5}))


def test_a_mask_is_read_before_its_array_is_written(target):
    source = "def generated(a: dace.bool[N, N]):\n    a[a.T] = False"
    comparison.check(target, Program(source, "dace"), Case({"N": 9}))


def test_the_reference_also_reads_first_a_mask_that_a_call_returns():
    source = "def generated(a: dace.bool[N, N]):\n    a[np.flip(a)] = False"
    comparison.check("cpu", Program(source, "dace"), Case({"N": 9}))


def test_random_choices_reach_the_compiler():
    source = """
    def generated(a: dace.int32[M, N], b: dace.int32[M, N]):
        for i in range(1, M):
            b[i, :] = b[i - 1, :] ^ (a[i, :] + b[i, :])
    """
    programs = [Program(source, "statements", None, seed) for seed in range(4)]
    text = front_ends.FRONT_ENDS["statements"](programs[0])
    assert len({comparison._compile("sim", p, text).explain() for p in programs}) == len(programs)
    for program in programs:
        comparison.check("sim", program, Case({"M": 35, "N": 33}))


def test_a_refusal_is_no_failure():
    source = "def generated(a: dace.float32[N]):\n    a[:] = np.sort(a)"
    verdict = comparison.judge("cpu", Program(source, "dace"), [])
    assert verdict.refusal
    assert not verdict.failure


def _subtract_instead(text):
    return text.replace("arith.addf", "arith.subf")


def test_a_fault_of_the_compiler_is_told_from_one_of_the_front_end(monkeypatch):
    monkeypatch.setattr(
        comparison,
        "Source",
        lambda text, name: Source(_subtract_instead(text.decode()).encode(), name),
    )
    verdict = comparison.judge("cpu", Program(_SQUARES, "statements"), [Case({"N": 2})])
    assert verdict.failure == "cpu differs"


def test_a_finding_is_a_test_that_fails_until_the_fault_is_fixed(monkeypatch, tmp_path):
    lower = front_ends.FRONT_ENDS["statements"]
    with monkeypatch.context() as patch:
        patch.setitem(
            front_ends.FRONT_ENDS, "statements", lambda p: lower(p).replace("addi %", "subi %")
        )
        judge = functools.partial(comparison.judge, "cpu")
        finding = search(judge, "compaction", "statements", 0, Tally(), shrink_seconds=0)
        (tmp_path / "written.py").write_text(finding.as_test())
        written = runpy.run_path(tmp_path / "written.py")["test_generated"]
        with pytest.raises(AssertionError, match="unoptimised df"):
            written("cpu")
    written("cpu")
