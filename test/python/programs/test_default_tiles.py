"""The default tile suits short rows, and sweeps that all points share."""

import dace
import numpy as np
import pytest
from harness import check, compiled
from samples import Samples

import tileflow

L, M, N = dace.symbol("L"), dace.symbol("M"), dace.symbol("N")


def segment_sums(starts: dace.int64[M + 1], values: dace.float64[N], sums: dace.float64[M]):
    for i in range(M):
        first = starts[i]
        last = starts[i + 1]
        sums[i] = np.sum(values[first:last])


@pytest.mark.parametrize(("mean", "variant"), [(2, "general"), (40, "unit")])
def test_short_segments_get_few_lanes(mean, variant, target):
    samples = Samples()
    starts = np.sort(np.abs(samples.indices(50 * mean, 51))).astype(np.int64)
    check(target, segment_sums, starts, samples.whole(50 * mean, dtype=np.float64), np.zeros(50))
    if target == "sim":
        assert [name.rpartition("_")[2] for name in tileflow.sim_traffic()] == [variant]


def tiles(function):
    kernel = compiled("sim", function).kernels[0]
    return {variant.name.rpartition("_")[2]: variant.tile for variant in kernel.variants}


def sum_below(keys: dace.float64[N], values: dace.float64[N], sums: dace.float64[M]):
    for i in range(M):
        sums[i] = np.sum(np.where(keys < i, values, 0.0))


def test_points_that_sweep_the_same_elements_share_their_loads(target):
    samples = Samples()
    for m, n in [(1, 300), (37, 5), (37, 1026)]:
        check(target, sum_below, *samples.whole(2, n, dtype=np.float64), np.zeros(m))
    assert tiles(sum_below)["aligned"] == (16, 128)


def scale_channels(image: dace.float32[L, M, N], scales: dace.float32[N]):
    image *= scales


def test_a_box_has_short_rows(target):
    samples = Samples()
    for shape in [(3, 9, 64), (2, 17, 67)]:
        check(target, scale_channels, samples.whole(*shape), samples.whole(shape[-1]))
    assert tiles(scale_channels)["aligned"] == (8, 64)
