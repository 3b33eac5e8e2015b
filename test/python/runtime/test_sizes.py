"""Symbols follow from shapes, and scalars are rounded once."""

import math

import pytest

from tileflow import scalars, sizes


@pytest.mark.parametrize(
    ("dimensions", "expected"),
    [
        ([(("add", ("mul", 2, "N"), 4), 10)], {"N": 3}),
        ([(("mul", "M", "N"), 12), ("N", 4)], {"M": 3, "N": 4}),
        ([(("add", "M", "N"), 9), (("sub", "M", "N"), 1)], {"M": 5, "N": 4}),
        ([(("floordiv", ("mul", "N", ("add", "N", 1)), 2), 10)], {"N": 4}),
        ([(("sub", "N", 2), 0), ("N", 1)], {"N": 1}),
        ([("N", 0)], {"N": 0}),
        ([(("floordiv", "N", 2), 3)], {}),
        ([(("min", "N", 8), 8)], {}),
        ([(("add", "M", "N"), 9)], {}),
    ],
)
def test_inference(dimensions, expected):
    values = {}
    sizes.infer([sizes.Equation(size, found, "A") for size, found in dimensions], values)
    assert values == expected


@pytest.mark.parametrize(
    ("op", "expected"), [("floordiv", -4), ("ceildiv", -3), ("div", -3), ("rem", -1)]
)
def test_division_of_a_negative_size(op, expected):
    assert sizes.evaluate((op, "N", 2), {"N": -7}) == expected


@pytest.mark.parametrize(
    ("value", "bits"),
    [
        (1 + 2**-8, 0x3F80),
        (1 + 2**-8 + 2**-40, 0x3F81),
        (-0.0, 0x8000),
        (2.0**-133, 0x0001),
        (math.inf, 0x7F80),
    ],
)
def test_bfloat16(value, bits):
    assert scalars.bfloat16_bits(value) == bits
