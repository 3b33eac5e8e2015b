"""The disk cache. Whatever goes wrong with it costs a compilation, and no more."""

import contextlib
import hashlib
import json
import os
from pathlib import Path

_DIGEST_SIZE = hashlib.sha256().digest_size


def directory() -> Path:
    """Return the folder of the cache, which need not exist."""
    if chosen := os.environ.get("TILEFLOW_CACHE_DIR"):
        return Path(os.path.expanduser(chosen))
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "tileflow")


def key(source: bytes, circumstances: object) -> str:
    """Name the code that `source` compiles to; `circumstances` is all else that affects it."""
    return hashlib.sha256(json.dumps(circumstances, sort_keys=True).encode() + source).hexdigest()


def _digest(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()


def read(name: str) -> bytes | None:
    """Return an entry, unless it is absent or damaged."""
    try:
        entry = (directory() / name).read_bytes()
    except OSError:
        return None
    content = entry[_DIGEST_SIZE:]
    return content if entry[:_DIGEST_SIZE] == _digest(name, content) else None


def write(name: str, content: bytes) -> None:
    """Store an entry if that is possible. Readers see all of it or none."""
    folder = directory()
    draft = folder / f"{name}.{os.urandom(8).hex()}.tmp"
    with contextlib.suppress(OSError):
        # Entries are machine code that will be run, so others must not write here.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            draft.write_bytes(_digest(name, content) + content)
            draft.replace(folder / name)
        finally:
            draft.unlink(missing_ok=True)
