"""The DaCe front end: translates programs and SDFGs to the df dialect.

`importer` is the way in, and `caching` the way around. `control_flow` walks the states of an SDFG,
and `dataflow` the nodes of each state; both look names up in a `frame`. Nothing here optimises.
"""

from tileflow.dace.caching import import_cached
from tileflow.dace.importer import import_program
from tileflow.dace.source import closure_arguments, needs_arguments
from tileflow.dace.vectorize import VectorizeTileFlow

__all__ = [
    "VectorizeTileFlow",
    "closure_arguments",
    "import_cached",
    "import_program",
    "needs_arguments",
]
