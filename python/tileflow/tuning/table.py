"""The results of tuning, and their file."""

import fcntl
import functools
import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from tileflow import compiler
from tileflow.compiler import Request, Source, Tuning
from tileflow.errors import ArgumentError
from tileflow.views import View

FORMAT, VERSION = "tileflow-tuning", 1


class Key(NamedTuple):
    """What a result holds for."""

    program: str
    chip: str
    unit_dims: tuple[tuple[str, int], ...]
    size_class: int
    digest: str

    @classmethod
    def of(cls, source: Source, request: Request, views: Iterable[View] = ()) -> "Key":
        """The class is the power of 4 up to the bytes of all arrays. sim is like an H100."""
        size = max(sum(view.size * view.itemsize for view in views), 1)
        chip = "cpu" if request.target == "cpu" else request.chip or "sm_90a"
        size_class = 4 ** ((size.bit_length() - 1) // 2)
        signature, digest = _identify(source)
        return cls(signature, chip, tuple(sorted(request.unit_dims)), size_class, digest)


@functools.lru_cache(maxsize=256)
def _identify(source: Source) -> tuple[str, str]:
    """Return a program's signature, and a digest that no path or line number changes."""
    text = compiler.lower(source, Request("cpu", None, None), "imported", locations=False)
    return compiler.describe(source).signature, hashlib.sha256(text.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Result:
    """The quickest schedule that was found. With no `choices`, that is the default."""

    choices: Tuning
    default_seconds: float
    seconds: float


type Table = dict[Key, Result]


def find(table: Table, key: Key) -> Tuning:
    """Return the choices for a key, or else those of the only program with the same signature.

    A new release may translate an unchanged program to other text, and so to another digest.
    """
    keys = [key] if key in table else [k for k in table if k._replace(digest=key.digest) == key]
    return table[keys[0]].choices if len(keys) == 1 else ()


def _to_json(key: Key, result: Result) -> dict[str, Any]:
    times = {"default_seconds": result.default_seconds, "seconds": result.seconds}
    choices = Request.nest(result.choices)
    return key._asdict() | {"unit_dims": dict(key.unit_dims), "choices": choices} | times


def _typed[T](value: Any, kind: type[T]) -> T:
    if type(value) is not kind:
        raise TypeError(f"{value!r} is no {kind.__name__}")
    return value


def _from_json(entry: dict[str, Any]) -> tuple[Key, Result]:
    unit_dims = sorted((name, _typed(dim, int)) for name, dim in entry["unit_dims"].items())
    program, chip, digest = (_typed(entry[name], str) for name in ("program", "chip", "digest"))
    choices = [
        (site, name, _typed(value, int))
        for site, own in entry["choices"].items()
        for name, value in own.items()
    ]
    return (
        Key(program, chip, tuple(unit_dims), _typed(entry["size_class"], int), digest),
        Result(tuple(sorted(choices)), float(entry["default_seconds"]), float(entry["seconds"])),
    )


def read(path: Path) -> Table:
    """Return all results in a file, or raise why it is none of ours."""
    try:
        document = json.loads(path.read_bytes())
        if document["format"] != FORMAT:
            raise ValueError(f"its format is {document['format']!r}")
        if (version := _typed(document["version"], int)) > VERSION:
            raise ArgumentError(
                f"{path} has version {version} of the tuning format, but this TileFlow reads "
                f"up to {VERSION}; upgrade it"
            )
        return dict(map(_from_json, document["results"]))
    except ArgumentError:
        raise
    except OSError as error:
        raise ArgumentError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ArgumentError(f"{path} is not a tuning file: {reason}") from None


def add(path: Path, results: Table) -> Table:
    """Add results to a file, which is made if need be, and return all that it then holds."""
    draft = path.with_name(f".{path.name}.{os.urandom(8).hex()}")
    try:
        # The file itself is replaced, so other processes wait at its folder.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            stored = read(path) if path.exists() else None
            table = (stored or {}) | results
            if table != stored:
                entries = [_to_json(key, table[key]) for key in sorted(table)]
                document = {"format": FORMAT, "version": VERSION, "results": entries}
                draft.write_text(json.dumps(document, indent=1) + "\n")
                draft.replace(path)
        finally:
            os.close(folder)
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ArgumentError(f"cannot write {path}: {error.strerror}") from None
    return table
