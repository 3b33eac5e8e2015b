"""A fixed sample of mutated inputs."""

from collections import Counter
from pathlib import Path

import pytest

from mutated.runs import FINE, run

TOOLS = Path(__file__).parents[3] / "build" / "bin"


@pytest.mark.parametrize(("kind", "count"), [("mlir", 100), ("sdfg", 20)])
def test_each_compiles_or_is_refused(kind, count, tmp_path):
    if kind == "mlir" and not TOOLS.exists():
        pytest.skip("needs the build's tools")
    verdicts = Counter(run(kind, range(count), tmp_path, TOOLS))
    assert verdicts.keys() == set(FINE), [log.read_text() for log in tmp_path.glob("*.log")]
