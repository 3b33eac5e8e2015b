"""Keeps the MLIR text of SDFGs in the disk cache. Finding that of a file does not import DaCe."""

import contextlib
import functools
import hashlib
import importlib.util
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from tileflow import cache

_LOADED_AT = time.time_ns()
_DEPENDENCIES = ("networkx", "numpy", "sympy")
_WITHOUT_PYTHON = ("__pycache__", "external", "runtime")
# The settings that DaCe's types and subsets consult, with their defaults.
_SETTINGS = {
    ("compiler", "default_data_types"): "Python",
    ("optimizer", "symbolic_positive"): "True",
}


def key(content: bytes, *circumstances: object) -> str | None:
    """Name the text of a file or a fingerprint, unless the code that translates it is unknown."""
    code = _code()
    return code and cache.key(content, ["translation", code, _settings(), *circumstances])


def file_key(path: str | os.PathLike[str]) -> str | None:
    """Name the text of a saved SDFG, in which the path may appear as a location."""
    try:
        # A pipe can be read only once.
        return key(Path(path).read_bytes(), os.fspath(path)) if os.path.isfile(path) else None
    except OSError:
        return None


def read(name: str | None) -> str | None:
    """Return the text under a key, if the cache holds it."""
    entry = cache.read(name) if name else None
    return None if entry is None else entry.decode()


def _origin(package: str) -> Path:
    spec = importlib.util.find_spec(package)
    if spec is None or spec.origin is None:
        raise FileNotFoundError(package)
    return Path(spec.origin)


def _modules(folder: str | Path) -> Iterator[str]:
    for entry in os.scandir(folder):
        if entry.name.endswith(".py"):
            yield entry.path
        elif entry.name not in _WITHOUT_PYTHON and entry.is_dir():
            yield from _modules(entry.path)


@functools.cache
def _code() -> str | None:
    """Identify all code that has a part in a translation. DaCe may be a checkout under edit."""
    try:
        dace = _origin("dace").parent
        own = sorted(_modules(Path(__file__).parent))
        others = [*sorted(_modules(dace)), *(str(_origin(name)) for name in _DEPENDENCIES)]
        files = [(path, (s := os.stat(path)).st_size, s.st_mtime_ns) for path in own + others]
        texts = b"".join(Path(path).read_bytes() for path in [*own, str(dace / "version.py")])
    except (OSError, ValueError):
        return None
    # This process may still run what such a file held before.
    if any(_LOADED_AT < modified <= time.time_ns() for _, _, modified in files):
        return None
    return hashlib.sha256(ascii([sys.version, files]).encode() + texts).hexdigest()


def _settings() -> list[str]:
    if "dace" not in sys.modules and not _may_be_configured():
        return list(_SETTINGS.values())
    return [str(importlib.import_module("dace").Config.get(*path)) for path in _SETTINGS]


def _may_be_configured() -> bool:
    """Whether the environment or any file that DaCe would read mentions one of the settings."""
    text = " ".join(os.environ)
    for folder in (".", os.path.expanduser("~")):
        for name in (".dace.conf", os.environ.get("DACE_CONFIG", ".dace.conf")):
            with contextlib.suppress(OSError):
                text += Path(folder, name).read_text(errors="replace")
    return any(name in text for _, name in _SETTINGS)
