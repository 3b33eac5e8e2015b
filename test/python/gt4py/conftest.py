"""Skips these tests where GT4Py is not installed."""

import importlib.metadata
import os

try:
    # An import would find this folder.
    importlib.metadata.version("gt4py")
except importlib.metadata.PackageNotFoundError:
    collect_ignore_glob = ["*"]

# A worker process takes seconds to start. One test asks for them.
os.environ.setdefault("GT4PY_BUILD_JOBS_MODE", "serial")
