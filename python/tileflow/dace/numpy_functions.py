"""All corrections to DaCe's versions of NumPy's functions. Each module enters its own."""

import tileflow.dace.numpy_algebra
import tileflow.dace.numpy_joins
import tileflow.dace.numpy_reductions
import tileflow.dace.numpy_shapes
import tileflow.dace.numpy_ufuncs  # noqa: F401
from tileflow.dace.numpy_calls import ENTRIES

__all__ = ["ENTRIES"]
