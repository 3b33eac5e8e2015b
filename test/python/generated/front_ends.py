"""The ways from a generated program to df."""

import functools
import tempfile
import warnings
from pathlib import Path

import dace
import numpy as np

from generated import lowering
from generated.program import SYMBOLS, Program
from tileflow.dace import import_program


def _through_dace(program: Program) -> str:
    names = {"__name__": "generated", "np": np, "dace": dace}
    names |= {name: dace.symbol(name) for name in SYMBOLS}
    # DaCe reads a function's source from its file.
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder, "generated.py")
        path.write_text(program.text)
        exec(compile(program.text, path, "exec"), names)
        return import_program(dace.program(names["generated"]))


FRONT_ENDS = {
    "statements": functools.partial(lowering.lower, map_per_operator=False),
    "operators": functools.partial(lowering.lower, map_per_operator=True),
    "dace": _through_dace,
}
