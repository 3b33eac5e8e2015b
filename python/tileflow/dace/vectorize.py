"""TileFlow as a DaCe pass."""

from __future__ import annotations

from collections.abc import Sequence
from types import MethodType
from typing import Any

import dace
from dace.transformation import pass_pipeline, transformation

import tileflow
from tileflow.errors import CompileError


@transformation.explicit_cf_compatible
class VectorizeTileFlow(pass_pipeline.Pass):
    pass
