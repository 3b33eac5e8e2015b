"""The scalar types of DaCe's data descriptors and symbols."""

from __future__ import annotations

import numpy
from dace import data, dtypes

from tileflow.mlir import types
from tileflow.mlir.builder import Builder
from tileflow.mlir.types import DType

#: The structure in which DaCe computes `argmax` and `argmin`. Only its index is kept.
SEARCH_RECORD = "_val_and_idx"

_CONTAINERS = (
    (data.Stream, "a stream"),
    (data.Structure, "a structure"),
    (data.ContainerArray, "an array of containers"),
    (data.Reference, "a reference"),
)


def scalar_type(b: Builder, typeclass: dtypes.typeclass, name: str) -> DType:
    """Refuses a type that has no counterpart, as that of `name`."""
    if isinstance(typeclass, dtypes.struct) and typeclass.name == SEARCH_RECORD:
        typeclass = typeclass.fields["idx"]
    if type(typeclass) is dtypes.typeclass and typeclass.type is not None:
        found = numpy.dtype(typeclass.type).name
        if found in types.BY_NAME:
            return types.BY_NAME[found]
    else:
        found = type(typeclass).__name__
    raise b.error(
        f"'{name}' has the unsupported type {found}; "
        "use bool, an integer type, float16, bfloat16, float32, float64, complex64 or complex128"
    )


def element_type(b: Builder, descriptor: data.Data, name: str) -> DType:
    """Refuses any container but a scalar, an array or a view."""
    for container, description in _CONTAINERS:
        if isinstance(descriptor, container):
            raise b.error(f"'{name}' is {description}, which is not supported; use arrays")
    return scalar_type(b, descriptor.dtype, name)


def symbol_type(b: Builder, typeclass: dtypes.typeclass, name: str) -> DType:
    """The type of a symbol that the caller passes, which acts as a Python number."""
    dtype = scalar_type(b, typeclass, name)
    if dtype.is_integer:
        return types.INDEX
    weak = {types.FLOAT64: types.PYTHON_FLOAT, types.COMPLEX128: types.PYTHON_COMPLEX}
    return weak.get(dtype, dtype)
