"""The DaCe pass."""

import copy

import dace
import numpy as np
import pytest
from dace.transformation.pass_pipeline import Pipeline

import tileflow
from tileflow.dace import VectorizeTileFlow

M, N = dace.symbol("M"), dace.symbol("N")


@dace.program
def scaled_add(
    alpha: dace.float32, A: dace.float32[M, N], B: dace.float32[M, N], C: dace.float32[M, N]
):
    C[:] = alpha * A + B


@pytest.fixture(scope="module")
def parsed():
    return scaled_add.to_sdfg()


@pytest.fixture
def sdfg(parsed, monkeypatch):
    def refuse(*args, **kwargs):
        raise AssertionError("DaCe's own back end was called")

    monkeypatch.setattr(dace.SDFG, "compile", refuse)
    return copy.deepcopy(parsed)


def result_of(run):
    """The value of every element of C, for alpha = 2, A = 3 and B = 1."""
    a, b, c = (np.full((17, 33), value, np.float32) for value in (3, 1, 0))
    run(alpha=np.float32(2), A=a, B=b, C=c, M=17, N=33)
    return np.unique(c).item()


def test_both_ways_to_run_use_tileflow(sdfg, target):
    assert VectorizeTileFlow(widths=(16, 32), target=target).apply_pass(sdfg, {}) == 1
    assert result_of(sdfg.compile()) == 7
    assert result_of(sdfg) == 7


def test_in_a_pipeline(sdfg):
    results = Pipeline([VectorizeTileFlow(target="cpu")]).apply_pass(sdfg, {})
    assert results == {"VectorizeTileFlow": 1}
    assert result_of(sdfg) == 7


def test_a_copy_follows_its_own_later_changes(sdfg):
    VectorizeTileFlow(target="cpu").apply_pass(sdfg, {})
    changed = copy.deepcopy(sdfg)
    for node, _ in changed.all_nodes_recursive():
        if isinstance(node, dace.nodes.Tasklet):
            node.code = dace.properties.CodeBlock(node.code.as_string.replace("+", "-"))
    assert result_of(changed) == 5
    assert result_of(sdfg) == 7


def test_gpu_storage_makes_cuda_the_default(sdfg, monkeypatch):
    monkeypatch.delenv("TILEFLOW_TARGET", raising=False)
    VectorizeTileFlow(use_gpu_storage=True).apply_pass(sdfg, {})
    assert sdfg.compile().target == "cuda"


@pytest.mark.parametrize("options", [{"widths": (24,)}, {"widths": (2,) * 4}, {"target": "tpu"}])
def test_bad_options_fail_in_the_constructor(options):
    with pytest.raises(tileflow.ArgumentError, match=next(iter(options))):
        VectorizeTileFlow(**options)


def test_a_failure_leaves_the_sdfg_alone(sdfg):
    sdfg.start_block.add_access("missing")
    with pytest.raises(tileflow.CompileError, match="invalid"):
        VectorizeTileFlow(target="cpu").apply_pass(sdfg, {})
    assert "compile" not in vars(sdfg)
