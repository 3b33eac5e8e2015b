"""The arrays of a call, in the library and on the device that a framework takes them from."""

from typing import Any

import numpy as np

from npbench_suite import frameworks
from npbench_suite.values import Values, name_results


class Arguments:
    """NumPy or CuPy arrays, which a call changes in place."""

    def __init__(self, library: Any) -> None:
        self._library = library
        self._to_host = getattr(library, "asnumpy", np.asarray)
        # Starts the driver.
        library.array_equal(library.zeros(1), library.zeros(1))

    def _to_device(self, array: np.ndarray) -> Any:
        if self._library is np:
            return array
        # `cupy.asarray` would first pin as much host memory, which takes longer than the copy.
        copy = self._library.empty(array.shape, array.dtype)
        copy.set(array)
        return copy

    def load(self, arrays: Values) -> None:
        self._originals = {name: self._to_device(array) for name, array in arrays.items()}
        self.arrays = {name: array.copy(order="K") for name, array in self._originals.items()}

    def restore(self) -> None:
        for name, array in self.arrays.items():
            array[...] = self._originals[name]

    def synchronize(self, results: Any = None) -> None:
        if self._library is not np:
            self._library.cuda.runtime.deviceSynchronize()

    def outputs(self, results: Any) -> Values:
        """Return the results, and the arguments that have changed, on the host."""
        changed = {
            name: array
            for name, array in self.arrays.items()
            if not self._library.array_equal(array, self._originals[name])
        }
        outputs = changed | name_results(results, self.arrays.values())
        return {name: self._to_host(value) for name, value in outputs.items()}

    def release(self) -> None:
        self.arrays = self._originals = {}
        if self._library is not np:
            self._library.get_default_memory_pool().free_all_blocks()


class JaxArguments:
    """JAX arrays, which never change."""

    def __init__(self) -> None:
        import jax

        self._jax = jax
        jax.devices()

    def load(self, arrays: Values) -> None:
        self.arrays = {name: self._jax.numpy.array(array) for name, array in arrays.items()}

    def restore(self) -> None:
        pass

    def synchronize(self, results: Any = None) -> None:
        self._jax.block_until_ready(self.arrays if results is None else results)

    def outputs(self, results: Any) -> Values:
        return {name: np.array(value) for name, value in name_results(results).items()}

    def release(self) -> None:
        self.arrays = {}


def arguments_for(framework: str, target: str) -> Arguments | JaxArguments:
    if framework in frameworks.JAX:
        return JaxArguments()
    if target == "cuda" and framework != "numpy":
        import cupy

        return Arguments(cupy)
    return Arguments(np)
