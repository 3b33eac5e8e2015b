"""The arguments of a program, as the code around it has them."""

from __future__ import annotations

from dataclasses import dataclass

from gt4py.next.common import Dimension

from tileflow.mlir.arrays import Array
from tileflow.mlir.builder import Number, Value
from tileflow.mlir.index import Index


@dataclass(frozen=True)
class Field:
    """An array, such as a `Memref`, on a domain.

    Attributes:
        dims: The dimension of each axis of `array`.
        origin: For each axis, the index that element 0 has in the domain: `range.start`, which is
            the negative of GT4Py's `__gt_origin__`.
    """

    array: Array
    dims: tuple[Dimension, ...]
    origin: tuple[Index, ...]


type Argument = Field | Value | Index | Number | tuple[Argument, ...]
"""A scalar is converted to its parameter's type. A Python number folds, as a static argument."""
