"""The programs of an NPBench checkout, and their inputs."""

import importlib.util
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

# Arguments that get noise added. On NPBench's own values the stencils are at or near a fixed point,
# and the other programs are ones whose output NPBench never checks.
_PERTURBED = {
    "doitgen": ("A",),
    "heat_3d": ("A", "B"),
    "jacobi_2d": ("A", "B"),
    "scattering_self_energies": ("Sigma",),
    "seidel_2d": ("A",),
    # Noise in the matrix would make it ill-conditioned.
    "trisolv": ("b",),
}

# Sizes for the preset "tiny" where `_shrink` would empty a layer, or change a fixed shape.
_TINY = {"lenet": {"H": 20, "W": 20}, "contour_integral": {"num_int_pts": 32}}

# The programs whose inputs and NumPy reference take longest at preset L, longest first, with an
# estimate of the GiB of host memory that they need there. This only orders the work.
_HEAVY = {
    "azimint_naive": 2, "k3mm": 4, "atax": 17, "bicg": 17, "mvt": 16, "k2mm": 4, "gemm": 4,
    "mlp": 15, "gesummv": 8, "compute": 14, "cholesky2": 3, "go_fast": 13, "channel_flow": 0,
    "contour_integral": 1, "gemver": 4, "softmax": 5, "azimint_hist": 2, "doitgen": 2, "hdiff": 2,
}  # fmt: skip
_MEMORY_RELATIVE_TO_L = {"tiny": 0, "S": 0.07, "M": 0.25, "L": 1, "paper": 1}
PRESETS = tuple(_MEMORY_RELATIVE_TO_L)


def _shrink(value: Any) -> Any:
    """Take sizes and step counts to a few dozen. Their order is kept, and small ones stay."""
    return min(value, round(4 * value ** (1 / 3))) if type(value) is int and value > 0 else value


@dataclass(frozen=True)
class Program:
    name: str
    checkout: Path
    # Its entry in bench_info.
    info: dict[str, Any]

    def path(self, version: str = "") -> Path:
        folder = self.checkout / "npbench" / "benchmarks" / self.info["relative_path"]
        return folder / f"{self.info['module_name']}{'_' if version else ''}{version}.py"

    def function(self, version: str) -> Any:
        """Load the version for a framework, such as "numpy" or "dace"."""
        return _load(self.path(version), self.info["func_name"])

    @property
    def rank(self) -> int:
        """Programs of a lower rank take longer to prepare."""
        return [*_HEAVY, self.name].index(self.name)

    def gibibytes(self, preset: str) -> float:
        return _HEAVY.get(self.name, 0.5) * _MEMORY_RELATIVE_TO_L[preset]

    def sizes(self, preset: str) -> dict[str, Any]:
        if preset != "tiny":
            return dict(self.info["parameters"][preset])
        shrunk = {name: _shrink(value) for name, value in self.sizes("S").items()}
        return shrunk | _TINY.get(self.name, {})

    def inputs(self, preset: str) -> dict[str, Any]:
        """Return the sizes and the arguments, by name."""
        values = self.sizes(preset)
        # Some initialisers draw from the global generator.
        np.random.seed(0)
        if init := self.info.get("init"):
            made = _load(self.path(), init["func_name"])(*(values[a] for a in init["input_args"]))
            names = init["output_args"]
            values.update(zip(names, made if len(names) > 1 else [made], strict=True))
        random = np.random.default_rng(0)
        for name in _PERTURBED.get(self.name, ()):
            values[name] += random.random(values[name].shape)
        return values


def _load(path: Path, attribute: str) -> Any:
    # By path, because the name `npbench` is taken by the script.
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return getattr(module, attribute)


def find_programs(checkout: Path) -> dict[str, Program]:
    """Return the programs that have a DaCe version."""
    programs = (
        Program(path.stem, checkout, json.loads(path.read_text())["benchmark"])
        for path in sorted(checkout.glob("bench_info/*.json"))
    )
    return {program.name: program for program in programs if program.path("dace").exists()}
