"""Runs test_launches.py without a GPU, against the driver in mock_cuda.cpp."""

import os
import subprocess
import sys
from pathlib import Path


def test_launches_on_a_mock_driver(mock_driver):
    here = Path(__file__).parent
    # A process has one driver, so the mock needs a process of its own.
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", here / "test_launches.py"],
        env={**os.environ, **mock_driver, "TILEFLOW_TEST_TARGETS": "cuda"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "skipped" not in result.stdout
