"""The inputs and outputs of a program: handing them between processes, and comparing them."""

import hashlib
import math
import pickle
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

type Values = dict[str, Any]

# Large arrays are compared in pieces, whose temporaries stay in the cache.
_PIECE_ELEMENTS = 1 << 16


def save(folder: Path, values: Values) -> None:
    folder.mkdir(parents=True)
    others = {}
    for name, value in values.items():
        if isinstance(value, np.ndarray):
            np.save(folder / f"{name}.npy", value)
        else:
            others[name] = value
    (folder / "others.pickle").write_bytes(pickle.dumps(others))


def load(folder: Path) -> Values:
    """Return what `save` wrote. Arrays are mapped read-only, so processes share their memory."""
    arrays = {path.stem: np.asarray(np.load(path, mmap_mode="r")) for path in folder.glob("*.npy")}
    return pickle.loads((folder / "others.pickle").read_bytes()) | arrays


def digest(source: bytes, values: Values) -> str:
    """Identify a computation by its code and every byte of its inputs."""
    state = hashlib.sha256(source)
    for name in sorted(values):
        array = np.ascontiguousarray(values[name])
        state.update(f"{name} {array.dtype} {array.shape}".encode())
        state.update(array)
    return state.hexdigest()[:16]


def name_results(results: Any, arguments: Iterable[Any] = ()) -> Values:
    """Leave out results that are arguments: not every version of a program returns those."""
    if not isinstance(results, tuple | list):
        results = () if results is None else (results,)
    known = {id(argument) for argument in arguments}
    fresh = (result for result in results if id(result) not in known)
    return {f"result {number}": result for number, result in enumerate(fresh)}


def agree(found: Any, wanted: Any, info: Mapping[str, Any]) -> bool:
    """Apply NPBench's tolerance, except to integers, for which a program must ask for one."""
    if found is wanted:
        return True
    # DaCe returns a scalar as an array of one element.
    found, wanted = np.atleast_1d(found), np.atleast_1d(wanted)
    if found.shape != wanted.shape:
        return False
    if wanted.dtype.kind in "biu" and "norm_error" not in info:
        return np.array_equal(found, wanted)

    count = max(1, min(len(wanted), wanted.size // _PIECE_ELEMENTS))
    pieces = list(zip(np.array_split(wanted, count), np.array_split(found, count), strict=True))
    rtol, atol = info.get("rtol", 1e-5), info.get("atol", 1e-8)
    if all(np.allclose(w, f, rtol, atol) for w, f in pieces):
        return True
    wide = np.promote_types(wanted.dtype, np.float64)
    error = math.hypot(*(np.linalg.norm(w.astype(wide) - f) for w, f in pieces))
    norm = math.hypot(*(np.linalg.norm(w.astype(wide)) for w, _ in pieces))
    return math.isfinite(norm) and error < info.get("norm_error", 1e-5) * norm
