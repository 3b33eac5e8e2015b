"""TileFlow compiles array programs for GPUs and CPUs."""

from tileflow import options
from tileflow._orchestrate import orchestrate
from tileflow.emission import emit
from tileflow.errors import ArgumentError, CheckError, CompileError, Error, ExecutionError
from tileflow.exporting import export
from tileflow.manifest import Kernel, Variant
from tileflow.program import Program, compile
from tileflow.runtime import Device, Traffic, Transfers, devices, sim_traffic, synchronize
from tileflow.tuning.results import TuningResult
from tileflow.tuning.state import autotune, use_tuning

__version__ = "0.1.0"

__all__ = [
    "ArgumentError",
    "CheckError",
    "CompileError",
    "Device",
    "Error",
    "ExecutionError",
    "Kernel",
    "Program",
    "Traffic",
    "Transfers",
    "TuningResult",
    "Variant",
    "autotune",
    "compile",
    "devices",
    "emit",
    "export",
    "options",
    "orchestrate",
    "sim_traffic",
    "synchronize",
    "use_tuning",
]
