"""An export has its own copies of Python's rules for sizes and shared memory. They must agree."""

import itertools
from pathlib import Path

import dace_programs as programs
import exported
import numpy as np
import pytest
from exported import Library, StatusError
from hypothesis import example, given, settings
from hypothesis import strategies as st

import tileflow
from tileflow import overlap, sizes
from tileflow.binding import Binding

ELEMENTS = 128
MIDDLE = ELEMENTS // 2


def test_python_accepts_the_shared_memory_that_an_export_does():
    library = Library(programs.scaled_add, "cpu").create()
    manifest = tileflow.compile(programs.scaled_add, "cpu").manifest

    def is_accepted(shape, *places):
        """Each place is the offset and the two strides of A or C, in one buffer."""
        buffer = np.arange(ELEMENTS, dtype="f4")
        a, c = (
            np.ndarray(shape, "f4", buffer, 4 * (MIDDLE + offset), [4 * s for s in strides])
            for offset, *strides in places
        )
        arguments, wanted = (np.float32(2), a, np.ones(shape, "f4"), c), 2 * a + 1
        try:
            library.run(*arguments)
        except StatusError as error:
            if "share memory" not in str(error):
                raise
            return False
        overlap.check(manifest.parameters, Binding(manifest, arguments, {}).views)
        assert (c == wanted).all()
        return True

    # Interleaved columns, the same array twice, and the halves of each row, one reversed.
    assert is_accepted((3, 4), (0, 8, 2), (1, 8, 2))
    assert is_accepted((3, 4), (0, 4, 1), (0, 4, 1))
    assert is_accepted((3, 4), (3, 8, -1), (4, 8, 1))

    extents, steps = st.integers(1, 4), st.integers(-8, 8)
    places = st.tuples(st.integers(-6, 6), steps, steps)

    @settings(max_examples=1000, derandomize=True, database=None, deadline=None)
    @given(st.tuples(extents, extents), places, places, st.booleans())
    @example((3, 3), (0, 1, 3), (0, 3, 1), False)
    @example((3, 3), (-6, 0, 1), (0, 0, 1), False)
    def check(shape, a, c, has_same_strides):
        is_accepted(shape, a, (c[0], *a[1:]) if has_same_strides else c)

    check()


OPERATORS = {
    "add": "arith.addi",
    "sub": "arith.subi",
    "mul": "arith.muli",
    "floordiv": "arith.floordivsi",
    "ceildiv": "arith.ceildivsi",
    "div": "arith.divsi",
    "rem": "arith.remsi",
    "pow": "math.ipowi",
    "min": "arith.minsi",
    "max": "arith.maxsi",
}

# The bias keeps a negative value from hiding in an empty array.
BIAS = 400
SIZED = """
func.func @sized(%a: i64 {df.name = "a"}, %b: i64 {df.name = "b"},
                 %A: memref<?xi64> {df.name = "A"}) {
  %value = OPERATOR %a, %b : i64
  %bias = arith.constant BIAS : i64
  %biased = arith.addi %value, %bias : i64
  %size = arith.index_cast %biased : i64 to index
  df.shape %A[%size] : memref<?xi64>
  df.map (%i) in (%size) {
    df.write %value, %A[%i] : memref<?xi64>
  }
  return
}
""".replace("BIAS", str(BIAS))


def test_each_operator_is_listed():
    assert OPERATORS.keys() == sizes._OPERATORS.keys()


@pytest.mark.parametrize("operator", OPERATORS)
def test_a_size_has_one_value_everywhere(operator):
    Path("sized.mlir").write_text(SIZED.replace("OPERATOR", OPERATORS[operator]))
    library = Library("sized.mlir", "cpu").create()
    [size] = tileflow.compile("sized.mlir", "cpu").manifest.parameters[-1].shape
    divides = operator.endswith("div") or operator == "rem"
    for a, b in itertools.product((-7, -6, -1, 0, 1, 6, 7), range(-3, 4)):
        if (divides and b == 0) or (operator == "pow" and a == 0 and b < 0):
            continue
        length = sizes.evaluate(size, {"a": a, "b": b})
        array = np.full(length + 1, -BIAS)
        library.run(np.int64(a), np.int64(b), array[:-1])
        assert array.tolist() == [*length * [length - BIAS], -BIAS]
        with pytest.raises(StatusError, match=rf"^\({exported.ARGUMENT}, .*has shape"):
            library.run(np.int64(a), np.int64(b), array)
