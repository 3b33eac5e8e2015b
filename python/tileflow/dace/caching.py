"""Translates an SDFG, unless the disk cache holds its text."""

from __future__ import annotations

import functools
import os
import sys
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from tileflow import cache, translations
from tileflow.dace.fingerprint import fingerprint
from tileflow.dace.importer import translate
from tileflow.dace.preparation import needs_expansion
from tileflow.dace.source import load, program_name

# The filters of `warnings` belong to the whole process.
_WATCHING = threading.RLock()


def import_cached(
    source: object,
    example_args: Sequence[object] = (),
    example_kwargs: Mapping[str, object] | None = None,
) -> str:
    """As `import_program`. A `@dace.program` is always parsed: any Python may affect its SDFG."""
    if isinstance(source, str | os.PathLike):
        return _import_file(source)
    sdfg, origin = load(source, example_args, example_kwargs or {})
    name, digest = program_name(source, sdfg), fingerprint(sdfg)
    key = translations.key(digest, name, repr(origin)) if digest else None
    if (text := translations.read(key)) is None:
        with _watching() as warned:
            text = translate(sdfg, name, origin)
        # Anyone may register an expansion, and no key covers its code.
        if key and not warned and not needs_expansion(sdfg):
            cache.write(key, text.encode())
    return text


def _import_file(path: str | os.PathLike[str]) -> str:
    """The caller has looked for the file's key, before it imported DaCe."""
    key = translations.file_key(path)
    with _watching() as warned:
        sdfg, origin = load(path, (), {})
        text = translate(sdfg, program_name(path, sdfg), origin)
    is_repeatable = not warned and not needs_expansion(sdfg) and fingerprint(sdfg)
    if key and is_repeatable and key == translations.file_key(path):
        cache.write(key, text.encode())
    return text


@contextmanager
def _watching() -> Iterator[list[warnings.WarningMessage]]:
    """Lists the warnings, which a hit would lose, and passes them on."""
    given: list[warnings.WarningMessage] = []
    warned: list[warnings.WarningMessage] = []
    try:
        with _WATCHING, warnings.catch_warnings(record=True, action="always") as given:
            yield warned
    finally:
        # Deprecations are about the code of the libraries, and say nothing of the program.
        warned += (w for w in given if not issubclass(w.category, DeprecationWarning))
        shown: dict[str | tuple[str, type[Warning], int], int] = {}
        for w in given:
            module = _module_at(w.filename)
            warnings.warn_explicit(w.message, w.category, w.filename, w.lineno, module, shown)


@functools.cache
def _module_at(file: str) -> str:
    """Filters name the module that warns, which a recorded warning lacks."""
    modules = ((name, getattr(module, "__dict__", {})) for name, module in [*sys.modules.items()])
    return next((name for name, names in modules if names.get("__file__") == file), file)
