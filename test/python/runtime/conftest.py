import subprocess
from pathlib import Path

import numpy as np
import pytest
from df_programs import PROGRAMS

import tileflow
from tileflow import toolkit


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


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """The folder of an empty disk cache, which child processes use too."""
    monkeypatch.setenv("TILEFLOW_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def _build_mock(source, library):
    include = toolkit.find("ptxas").parents[1] / "include"
    options = ["-std=c++17", "-shared", "-fPIC", f"-I{include}"]
    subprocess.run(["c++", *options, Path(__file__).with_name(source), "-o", library], check=True)
    return library


@pytest.fixture(scope="session")
def mock_driver(tmp_path_factory):
    """The environment in which a new process has the driver of mock_cuda.cpp."""
    library = _build_mock("mock_cuda.cpp", tmp_path_factory.mktemp("driver") / "libcuda.so.1")
    return {"LD_LIBRARY_PATH": str(library.parent)}


@pytest.fixture(scope="session")
def mock_libraries(tmp_path_factory):
    """The file that stands for both cuBLAS and cuSOLVER."""
    if not (toolkit.find("ptxas").parents[1] / "include" / "cusolverDn.h").exists():
        pytest.skip("needs the headers of cuBLAS and cuSOLVER")
    return str(_build_mock("mock_libraries.cpp", tmp_path_factory.mktemp("libraries") / "mock.so"))


@pytest.fixture(scope="session")
def saved_sdfg(tmp_path_factory):
    """The path of an SDFG that does what `reverse` does."""
    dace = pytest.importorskip("dace")
    size = dace.symbol("N")

    @dace.program
    def reverse(A: dace.float32[size]):
        A[:] = np.flip(A)

    path = tmp_path_factory.mktemp("saved") / "reverse.sdfg"
    reverse.to_sdfg().save(str(path))
    return path
