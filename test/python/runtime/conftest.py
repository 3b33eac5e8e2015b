import pytest
from df_programs import PROGRAMS

import tileflow


@pytest.fixture(scope="session")
def mlir(tmp_path_factory):
    """Gives the path of one of the programs in df_programs.py."""
    folder = tmp_path_factory.mktemp("programs")
    for name, text in PROGRAMS.items():
        (folder / f"{name}.mlir").write_text(text)
    return lambda name: folder / f"{name}.mlir"


@pytest.fixture
def build(mlir):
    """Compiles one of the programs in df_programs.py."""
    return lambda name, *args, **kwargs: tileflow.compile(mlir(name), *args, **kwargs)
