import pytest
import torch


@pytest.fixture
def device(target, monkeypatch):
    """Where tensors must be for ops to run on the target."""
    monkeypatch.setenv("TILEFLOW_TARGET", target)
    return "cuda" if target == "cuda" else "cpu"


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)
