"""Whatever tuning answers, the result is the same."""

import numpy as np
import pytest
from tuned_programs import case, write_tuning

import tileflow

GPU_TILE = {"warps", "elements", "width"}
RAISED = {
    "scaled": (GPU_TILE, {"vectors"}),
    "transposed": (GPU_TILE, {"vectors"}),
    "sums": (GPU_TILE, {"vectors"}),
    "independent": ({"merge"}, {"merge"}),
    "smoothed": ({"recompute"}, {"recompute"}),
    "swept": ({"sink", "warps"}, {"sink"}),
    "relaxed": ({"resident", "width"}, {"vectors"}),
    "gathered": ({"levels", "in_flight", "warps"}, {"levels"}),
}


@pytest.mark.parametrize("name", RAISED)
def test_the_least_and_the_greatest_answer_give_numpys_result(name, target):
    source, arguments, wanted = case(name)
    program = tileflow.compile(source, target)
    raised = RAISED[name][target == "cpu"]
    assert raised <= {choice.name for choice in program.manifest.choices}
    for question in sorted(raised):
        for extreme in (min, max):
            choices = {
                choice.site: {question: extreme(choice.values)}
                for choice in program.manifest.choices
                if choice.name == question
            }
            tileflow.use_tuning(write_tuning(program, arguments, choices))
            found = [array.copy() for array in arguments]
            program(*found)
            for pair in zip(found, wanted, strict=True):
                np.testing.assert_allclose(*pair, rtol=1e-12, err_msg=str(choices))
    assert len({build.object_file for build in program._builds.values()}) > len(raised)


def test_the_greatest_answers_together_leave_a_transposition_a_small_tile():
    source, arguments, wanted = case("transposed")
    program = tileflow.compile(source, "sim")
    choices = {}
    for choice in program.manifest.choices:
        if choice.name in ("elements", "width") and choice.site.endswith("_unit"):
            choices.setdefault(choice.site, {})[choice.name] = max(choice.values)
    tileflow.use_tuning(write_tuning(program, arguments, choices))
    found = [array.copy() for array in arguments]
    program(*found)
    for pair in zip(found, wanted, strict=True):
        np.testing.assert_array_equal(*pair)
    assert "_unit: tile 32 x 128," in program.explain().replace("128 x 32", "32 x 128")


def test_a_result_reaches_a_program_that_has_been_called():
    source, arguments, _ = case("independent")
    program = tileflow.compile(source, "sim")
    program(*arguments)
    assert len(tileflow.sim_traffic()) == 1
    tileflow.use_tuning(write_tuning(program, arguments, {"program": {"merge": 0}}))
    program(*arguments)
    assert len(tileflow.sim_traffic()) == 2
    assert "2 kernels for sim, tuned to {'program': {'merge': 0}}" in program.explain()
    # Another size class keeps the default.
    program(*case("independent", 3, 50)[1])
    assert len(tileflow.sim_traffic()) == 1


@pytest.mark.parametrize(
    "choices",
    [{"program": {"merge": 7}}, {"program": {"new": 1, "": 1}}, {"gone_7": {"vectors": 4}, "": {}}],
)
def test_a_choice_that_is_not_on_offer_is_only_warned_of(choices):
    source, arguments, wanted = case("independent")
    program = tileflow.compile(source, "cpu")
    tileflow.use_tuning(write_tuning(program, arguments, choices))
    with pytest.warns(match="the tuning of independent is stale"):
        program(*arguments)
    np.testing.assert_array_equal(arguments, wanted)
