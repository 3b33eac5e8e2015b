import pytest

import tileflow


@pytest.fixture(autouse=True)
def _untuned():
    """Results stay in use for the rest of a process."""
    yield
    tileflow.use_tuning(None)


@pytest.fixture
def timed(target):
    """Each target that has a clock."""
    if target == "sim":
        pytest.skip("sim is not timed")
    return target
