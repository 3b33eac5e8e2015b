"""Runs test_launches.py without a GPU, against the driver in mock_cuda.cpp."""

import os
import subprocess
import sys
from pathlib import Path

from tileflow import toolkit


def test_launches_on_a_mock_driver(tmp_path):
    here, include = Path(__file__).parent, toolkit.find("ptxas").parents[1] / "include"
    build = ["c++", "-std=c++17", "-shared", "-fPIC", f"-I{include}", here / "mock_cuda.cpp"]
    subprocess.run([*build, "-o", tmp_path / "libcuda.so.1"], check=True)
    # A process has one driver, so the mock needs a process of its own.
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", here / "test_launches.py"],
        env={**os.environ, "LD_LIBRARY_PATH": str(tmp_path), "TILEFLOW_TEST_TARGETS": "cuda"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "skipped" not in result.stdout
