"""The file that keeps the results of tuning."""

import fcntl
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from tileflow.errors import ArgumentError
from tileflow.tuning.results import Key, Table, TuningResult

FORMAT, VERSION = "tileflow-tuning", 1


def _typed[T](value: Any, kind: type[T]) -> T:
    if type(value) is not kind:
        raise TypeError(f"{value!r} is no {kind.__name__}")
    return value


def _from_json(entry: dict[str, Any]) -> tuple[Key, TuningResult]:
    texts = {name: _typed(entry[name], str) for name in Key._fields if name != "size_class"}
    key = Key(**texts, size_class=_typed(entry["size_class"], int))
    choices = {
        site: {name: _typed(value, int) for name, value in own.items()}
        for site, own in entry["choices"].items()
    }
    times = float(entry["default_seconds"]), float(entry["seconds"])
    return key, TuningResult(key.program, *times, choices)


def _load(path: Path) -> tuple[dict[str, Any], Table]:
    try:
        document = json.loads(path.read_bytes())
        if document["format"] != FORMAT:
            raise ValueError(f"its format is {document['format']!r}")
        if (version := _typed(document["version"], int)) <= VERSION:
            return document, dict(map(_from_json, document["results"]))
    except OSError as error:
        raise ArgumentError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ArgumentError(
            f"{path} is not a tuning file: it is compressed, or is not UTF-8 text"
        ) from None
    except RecursionError:
        raise ArgumentError(f"{path} is not a tuning file: it is nested too deeply") from None
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ArgumentError(f"{path} is not a tuning file: {reason}") from None
    raise ArgumentError(
        f"{path} has version {version} of the tuning format, but this TileFlow reads up to "
        f"{VERSION}; upgrade it"
    )


def read(path: Path) -> Table:
    """Return all results in a file, or raise why it is none of ours."""
    return _load(path)[1]


@contextmanager
def _editing(path: Path) -> Iterator[list[dict[str, Any]]]:
    """Give the entries of a file, which is made if need be. All else in it is kept."""
    draft = path.with_name(f".tileflow-{os.urandom(8).hex()}")
    try:
        with ExitStack() as cleanup:
            # The file itself is replaced, so other processes wait at its folder.
            folder = os.open(path.parent, os.O_RDONLY)
            cleanup.callback(os.close, folder)
            fcntl.flock(folder, fcntl.LOCK_EX)
            draft.touch()
            cleanup.callback(draft.unlink, missing_ok=True)
            document: dict[str, Any] = {"format": FORMAT, "version": VERSION, "results": []}
            before = None
            if path.exists():
                document = _load(path)[0]
                before = list(document["results"])
                shutil.copymode(path, draft)
            yield document["results"]
            if document["results"] != before:
                draft.write_text(json.dumps(document, indent=1) + "\n")
                draft.replace(path)
    except RecursionError:
        # Python reads JSON to a greater depth than it writes.
        raise ArgumentError(f"cannot write {path}: it is nested too deeply") from None
    except OSError as error:
        raise ArgumentError(f"cannot write {path}: {error.strerror}") from None


def prepare(path: Path) -> Table:
    """Make sure that results can be added to a file, and return those that it has."""
    with _editing(path) as entries:
        return dict(map(_from_json, entries))


def add(path: Path, key: Key, result: TuningResult, remarks: Mapping[str, str]) -> None:
    """Store a result, in place of one with the same key. `remarks` are for people."""
    with _editing(path) as entries:
        entries[:] = [entry for entry in entries if _from_json(entry)[0] != key]
        entries.append({**key._asdict(), **remarks, **vars(result)})
