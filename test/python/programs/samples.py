"""Test data, and the ways to lay it out in memory."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

type Layout = Callable[[np.ndarray], np.ndarray]

_PADDING = 101


class Samples:
    """Random arrays, the same for each instance."""

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)

    def whole(self, *shape: int, dtype: DTypeLike = np.float32) -> np.ndarray:
        """Small whole numbers, whose sums are exact in any order and so need no tolerance."""
        return self._random.integers(-99, 100, shape).astype(dtype)

    def real(self, *shape: int, dtype: DTypeLike = np.float32) -> np.ndarray:
        return self._random.uniform(-4, 4, shape).astype(dtype)

    def any(self, *shape: int, dtype: DTypeLike) -> np.ndarray:
        """Values from the whole range of an integer type, or reals."""
        if np.dtype(dtype).kind == "b":
            return self._random.random(shape) < 0.5
        if np.dtype(dtype).kind in "iu":
            limits = np.iinfo(dtype)
            return self._random.integers(limits.min, limits.max, shape, dtype, endpoint=True)
        return self.real(*shape, dtype=dtype)

    def indices(self, bound: int, *shape: int) -> np.ndarray:
        """Valid indices into an axis of length `bound`, negative ones among them."""
        return self._random.integers(-bound, bound, shape, np.int32)


def _embed(values: np.ndarray, pitch: Callable[[int], int], window: slice) -> np.ndarray:
    *outer, length = values.shape
    view = np.full((*outer, pitch(length)), _PADDING, values.dtype)[..., window][..., :length]
    view[...] = values
    return view


def packed(values: np.ndarray) -> np.ndarray:
    return values.copy()


def column_major(values: np.ndarray) -> np.ndarray:
    return values.copy(order="F")


def backwards(values: np.ndarray) -> np.ndarray:
    return np.flip(np.flip(values).copy())


def upside_down(values: np.ndarray) -> np.ndarray:
    return values[::-1].copy()[::-1]


def offset_base(values: np.ndarray) -> np.ndarray:
    return _embed(values.ravel(), lambda n: n + 2, np.s_[1:]).reshape(values.shape)


LAYOUTS: dict[str, Layout] = {
    "packed": packed,
    "column-major": column_major,
    "backwards": backwards,
    "upside down": upside_down,
    "offset base": offset_base,
    "odd pitch": partial(_embed, pitch=lambda n: (n + 1) | 1, window=np.s_[:]),
    # Every row starts on a 16-byte boundary, but may end in the middle of a wide access.
    "aligned pitch": partial(_embed, pitch=lambda n: (n // 16 + 1) * 16, window=np.s_[:]),
    "every other": partial(_embed, pitch=lambda n: 2 * n, window=np.s_[::2]),
}
