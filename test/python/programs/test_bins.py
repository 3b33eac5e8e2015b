"""Histograms with so many points that a GPU updates several copies of the bins."""

import dace
import numpy as np
import pytest
from harness import check, compiled, copies
from samples import LAYOUTS, Samples

import tileflow
from tileflow import runtime

M, N = dace.symbol("M"), dace.symbol("N")
POINTS = 2**20 + 3


def weighted(counts: dace.int64[M], sums: dace.float64[M], bins: dace.int32[N], w: dace.float64[N]):
    for i in dace.map[0:N]:
        if w[i] > -50:
            counts[bins[i]] += 1
        sums[bins[i]] += w[i]


def weighted_in_numpy(counts, sums, bins, w):
    np.add.at(counts, bins[w > -50], 1)
    np.add.at(sums, bins, w)


def arguments():
    samples = Samples()
    counts = LAYOUTS["every other"](samples.whole(131, dtype=np.int64))
    sums, w = (samples.whole(size, dtype=np.float64) for size in (131, POINTS))
    return counts, sums, samples.indices(131, POINTS), w


def test_counts_and_sums_add_to_what_is_there(target):
    check(target, weighted, *arguments(), reference=weighted_in_numpy)
    if target == "sim":
        assert any("copies" in name for name in runtime.sim_traffic())


def largest(peaks: dace.int32[M], bins: dace.int32[N], values: dace.int32[N]):
    for i in range(N):
        peaks[bins[i]] = max(peaks[bins[i]], values[i])


def test_a_bin_without_points_keeps_its_value(target):
    samples = Samples()
    peaks, values = np.full(40, -1000, np.int32), samples.whole(POINTS, dtype=np.int32) - 200
    bins = samples.indices(15, POINTS)
    wanted = peaks.copy()
    np.maximum.at(wanted, bins, values)
    # An emitted module would take the points of this loop one by one.
    for memory in copies(target, peaks, bins, values):
        memory.call(compiled(target, largest))
        np.testing.assert_array_equal(memory.allocations()[0], wanted)
    assert ("copies of them" in compiled(target, largest).explain()) == (target != "cpu")


def test_a_bin_out_of_range_names_the_array(target):
    counts, sums, bins, w = arguments()
    bins[-1], w[-1] = 131, -99
    for memory in copies(target, counts, sums, bins, w):
        with pytest.raises(tileflow.CheckError, match="out of range for 'sums'"):
            memory.call(compiled(target, weighted))
