"""The tests of the compiler on text. CMake writes the paths of a build to lit.site.cfg.py."""

import os
from pathlib import Path

import lit.formats

tests = Path(__file__).parent
build = Path(config.build_dir)

config.name = "TileFlow"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "python"]
config.test_source_root = str(tests)
config.test_exec_root = str(build / "test")

config.substitutions += [
    ("%build", str(build)),
    ("%plugin", str(build / "lib" / "TileFlowPlugin.so")),
    ("%{scripts}", str(tests.parent / "scripts")),
    ("%docs", str(tests.parent / "docs")),
]

config.environment["PATH"] = os.pathsep.join(
    [str(build / "bin"), config.llvm_tools_dir, config.environment["PATH"]]
)
config.environment["TILEFLOW_VERIFY"] = "1"
for name in ("TILEFLOW_PTXAS", "TILEFLOW_LIBDEVICE", "CUDA_HOME"):
    if name in os.environ:
        config.environment[name] = os.environ[name]
