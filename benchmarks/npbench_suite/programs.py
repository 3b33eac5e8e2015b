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
        """Load the "numpy", "cupy" or "dace" version."""
        return _load(self.path(version), self.info["func_name"])

    def inputs(self, preset: str) -> dict[str, Any]:
        """Return the sizes and the arguments, by name."""
        values = dict(self.info["parameters"][preset])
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
