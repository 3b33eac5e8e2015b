"""The result of tuning one call, and which calls it holds for."""

import functools
import hashlib
import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from tileflow import compiler
from tileflow.compiler import Request, Source
from tileflow.manifest import Manifest
from tileflow.views import View


class Key(NamedTuple):
    """What a result holds for. Files keep these, so their spelling must not change."""

    program: str
    arguments: str
    chip: str
    layout: str
    digest: str
    #: None stands for any.
    size_class: int | None

    @classmethod
    def of(cls, source: Source, request: Request, views: Iterable[View] | None = None) -> "Key":
        """Describe a call with these arrays, or without any, calls of every size."""
        manifest, digest = _identify(source)
        types = (p.dtype + f"[{len(p.shape)}]" * p.is_array for p in manifest.parameters)
        moved = dict(request.unit_dims)
        layout = (
            f"{i}:{moved[p.name]}" for i, p in enumerate(manifest.parameters) if p.name in moved
        )
        chip = "cpu" if request.target == "cpu" else request.chip or "sm_90a"
        size_class = None
        if views is not None:
            size = max(sum(view.size * view.itemsize for view in views), 1)
            size_class = 4 ** ((size.bit_length() - 1) // 2)
        return cls(manifest.name, " ".join(types), chip, " ".join(layout), digest, size_class)


@functools.lru_cache(maxsize=256)
def _identify(source: Source) -> tuple[Manifest, str]:
    """The digest leaves out paths, lines and the names of arguments."""
    text = compiler.lower(source, Request("cpu", None, None), "imported", locations=False)
    text = re.sub(r'df\.name = "[^"]*"', "", text)
    return compiler.describe(source), hashlib.sha256(text.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class TuningResult:
    """The times of one call, with the default schedule and with the quickest that was found."""

    program: str
    default_seconds: float
    seconds: float
    #: By "program" or by variant. With none, the default is the quickest.
    choices: Mapping[str, Mapping[str, int]]


type Table = dict[Key, TuningResult]


def find(table: Table, key: Key) -> TuningResult | None:
    """Return the result for a key; for any size, that of the largest class.

    A new release may translate an unchanged program to other text. So another digest will do, if
    it is the only one.
    """
    near = [
        known
        for known in table
        if known._replace(digest=key.digest, size_class=key.size_class and known.size_class) == key
    ]
    exact = [known for known in near if known.digest == key.digest]
    if near and not exact:
        is_clear = len({known.digest for known in near}) == 1
        verdict = "that schedule is used" if is_clear else "the default schedule is used"
        warnings.warn(
            f"{key.program} was tuned in another form; {verdict}, until you tune it again",
            stacklevel=1,
        )
        exact = near if is_clear else []
    return table[max(exact, key=lambda known: known.size_class or 0)] if exact else None
