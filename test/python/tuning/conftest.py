import pytest

from tileflow import shortcut
from tileflow.tuning import state


@pytest.fixture(autouse=True)
def _untuned():
    """Results stay in use for the rest of a process."""
    state._results.cache_clear()
    yield
    state._results.cache_clear()
    shortcut.forget_all()


@pytest.fixture
def timed(target):
    """Each target that has a clock."""
    if target == "sim":
        pytest.skip("sim is not timed")
    return target
