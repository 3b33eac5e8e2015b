"""Sizes around the edges of tiles, ranks, and layouts in memory."""

import itertools

import dace
import numpy as np
import pytest
from harness import check, compiled
from samples import LAYOUTS, Samples, column_major, packed

K, L, M, N, P = (dace.symbol(name) for name in "KLMNP")
f32 = dace.float32


def scaled_add(*shape):
    def scaled_add(alpha: f32, a: f32[shape], b: f32[shape], c: f32[shape]):
        c[:] = alpha * a + b

    return scaled_add


BY_RANK = {rank: scaled_add(*(K, L, M, N, P)[:rank]) for rank in range(1, 6)}


def check_scaled_add(target, shape, layouts=(packed,) * 3, widths=None):
    samples = Samples()
    arrays = [layout(samples.whole(*shape)) for layout in layouts]
    check(target, BY_RANK[len(shape)], np.float32(3), *arrays, widths=widths)


def around(width):
    return sorted({0, 1, width - 1, width, width + 1, 2 * width + 1})


@pytest.mark.parametrize(
    "widths", [(1,), (8,), (1024,), (16, 32), (64, 2), (1, 128), (2, 4, 8)], ids=str
)
def test_sizes_around_given_widths(widths, target):
    for shape in itertools.product(*map(around, widths)):
        # Packed arrays may be collapsed to one dimension, which would hide the other edges.
        for layout in (packed, LAYOUTS["aligned pitch"]):
            check_scaled_add(target, shape, [layout] * 3, widths)


@pytest.mark.parametrize(
    ("rank", "widths"), [(1, (4, 8)), (2, (32,)), (2, (2, 4, 8)), (4, (4, 8)), (5, (2, 2, 4))]
)
def test_widths_need_not_match_the_rank(rank, widths, target):
    for layout in LAYOUTS.values():
        check_scaled_add(target, (2, 3, 3, 5, 37)[-rank:], [layout] * 3, widths)


def test_a_long_kernel_gets_a_smaller_cpu_tile_than_it_is_given():
    def waves(a: dace.float32[N]):
        a[:] = np.sin(a) + np.cos(a) + np.tanh(a) + np.exp(a)

    assert "halved down to the 64 elements" in compiled("cpu", waves, (512,)).explain()


def test_lengths_around_every_default_width(target):
    for length in sorted({size for power in range(13) for size in around(2**power)}):
        for name in ("packed", "offset base", "every other"):
            check_scaled_add(target, (length,), [LAYOUTS[name]] * 3)


def test_shapes_around_every_default_tile(target):
    shapes = [(0, 0), (0, 5), (5, 0), (1, 1), (1, 4097), (4097, 1)]
    for power, delta in itertools.product(range(1, 12), (-1, 0, 1)):
        shapes.append((4096 // 2**power + delta, 2**power + delta))
    for shape, name in itertools.product(shapes, ("packed", "odd pitch", "aligned pitch")):
        check_scaled_add(target, shape, [LAYOUTS[name]] * 3)


@pytest.mark.parametrize(
    "shape", [(1031,), (37, 68), (5, 9, 35), (3, 5, 4, 19), (2, 3, 1, 5, 12)], ids=str
)
def test_every_layout_at_every_rank(shape, target):
    for layout in LAYOUTS.values():
        check_scaled_add(target, shape, [layout] * 3)
    for axis in range(len(shape)):
        check_scaled_add(target, (*shape[:axis], 0, *shape[axis + 1 :]))


@pytest.mark.parametrize("widths", [None, (16, 32)], ids=str)
def test_one_array_laid_out_unlike_the_others(widths, target):
    for layout in LAYOUTS.values():
        for layouts in ([layout, packed, packed], [packed, packed, layout]):
            check_scaled_add(target, (17, 36), layouts, widths)


@pytest.mark.parametrize("shape", [(260, 257), (36, 45, 41)], ids=str)
def test_column_major_arrays_large_enough_for_a_build_of_their_own(shape, target):
    check_scaled_add(target, shape, [column_major] * 3)
    check_scaled_add(target, shape, [column_major, packed, packed])
    check_scaled_add(target, shape, [packed, packed, column_major])


def test_inputs_with_a_stride_of_zero(target):
    samples = Samples()
    row = np.broadcast_to(samples.whole(68), (37, 68))
    column = np.broadcast_to(samples.whole(37, 1), (37, 68))
    check(target, BY_RANK[2], np.float32(3), row, column, samples.whole(37, 68))


def test_the_same_array_as_input_and_output(target):
    samples = Samples()
    for layout in LAYOUTS.values():
        a, b = layout(samples.whole(37, 68)), samples.whole(37, 68)
        check(target, BY_RANK[2], np.float32(3), a, b, a)
        check(target, BY_RANK[2], np.float32(3), a, a, a)


def test_interleaved_arrays(target):
    both = Samples().whole(37, 136)
    check(target, BY_RANK[2], np.float32(3), both[:, ::2], both[:, ::2], both[:, 1::2])


def fixed_sizes(a: f32[3, 33], b: f32[3, 33], c: f32[1], d: f32[1]):
    b[:] = a * 2
    d[:] = c + 1


def test_sizes_that_are_constants(target):
    samples = Samples()
    for layout in LAYOUTS.values():
        shapes = [(3, 33), (3, 33), (1,), (1,)]
        check(target, fixed_sizes, *(layout(samples.whole(*shape)) for shape in shapes))
