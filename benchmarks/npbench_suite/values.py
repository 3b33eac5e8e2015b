"""The inputs and outputs of a program: handing them between processes, and comparing them."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

type Values = dict[str, Any]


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


def name_results(results: Any) -> Values:
    if not isinstance(results, tuple | list):
        results = () if results is None else (results,)
    return {f"result {number}": result for number, result in enumerate(results)}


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
    if np.allclose(found, wanted, info.get("rtol", 1e-5), info.get("atol", 1e-8), equal_nan=True):
        return True
    wanted = wanted.astype(np.promote_types(wanted.dtype, np.float64))
    limit = info.get("norm_error", 1e-5) * np.linalg.norm(wanted)
    return bool(np.linalg.norm(found - wanted) < limit)
