"""Small changes to the JSON of an SDFG."""

import copy
import json
import re
from collections.abc import Iterator
from random import Random
from typing import Any

import dace
import numpy as np

M, N = dace.symbol("M"), dace.symbol("N")

_ODD_VALUES = [None, True, -1, 0, 2**63, 1.5, "", "0", "-1", "N", "1/0", "a b", "é\n", [], {}]


def _rows(a: dace.float32[M, N], x: dace.float32[N]):
    return np.exp(a - np.max(a, axis=1)[:, None]) @ x


def _steps(u: dace.float64[N], steps: dace.int64):
    for t in range(steps):
        if u[0] < t:
            u[1:-1] = u[2:] - u[:-2]


def _histogram(keys: dace.int32[N], counts: dace.int64[M]):
    for i in dace.map[0:N]:
        counts[keys[i]] += 1


def _search(a: dace.int64[M, N]):
    flat = np.reshape(a, (M * N,))
    i = 0
    while i < N and flat[i] > 0:
        i += 1
    return i


def samples() -> Iterator[str]:
    """Yield SDFGs that together have most kinds of nodes and of control flow."""
    for function in (_rows, _steps, _histogram, _search):
        for simplify in (False, True):
            yield json.dumps(dace.program(function).to_sdfg(simplify=simplify).to_json())


def _places(node: Any) -> Iterator[tuple[Any, Any]]:
    """Yield each container with each of its keys."""
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            if key not in ("debuginfo", "guid", "orig_sdfg", "transformation_hist"):
                yield node, key
                yield from _places(node[key])


def mutate(text: str, random: Random) -> str:
    """Return an SDFG that differs in one value."""
    tree = json.loads(text)
    places = [(node, key) for node, key in _places(tree) if node[key] not in (None, False, [], {})]
    node, key = random.choice(places)
    alike = [other[name] for other, name in places if name == key and other[name] != node[key]]
    kind = random.choice(["drop", "odd", "alike", "alike", "alike", "edit"])
    if kind == "drop":
        del node[key]
    elif kind == "alike" and alike:
        node[key] = copy.deepcopy(random.choice(alike))
    elif kind == "edit" and isinstance(node[key], str):
        node[key] = re.sub(
            r"\w+", random.choice(["0", "N", "x", "(-1)", "N*N"]), node[key], count=1
        )
    else:
        node[key] = random.choice(_ODD_VALUES)
    return json.dumps(tree)
