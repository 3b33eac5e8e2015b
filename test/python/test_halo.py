"""Halo exchanges on a ring of points. Run as a script, this file is one rank of several."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tileflow
from tileflow.mlir import arrays, control, exchanges
from tileflow.mlir.builder import Location
from tileflow.mlir.function import Function, Role
from tileflow.mlir.index import ZERO, Index
from tileflow.mlir.types import FLOAT64, INDEX

LEVELS = 3


def compile_step(owned, target, *, steps=2, axis=0):
    """Each step makes A[i] = 2 * A[left[i]] + A[i], by way of a transient, and counts up C."""
    function = Function("step", Location("ring.py", 1), replay=True)
    b, points, levels = function.builder, Index.of(owned), Index.of(LEVELS)

    def at(point, level):
        return [level, point] if axis else [point, level]

    field = function.add_array("A", FLOAT64, at(points + 1, levels), Role.POSITIONAL)
    left = function.add_array("left", INDEX, [points], Role.POSITIONAL)
    counts = function.add_array("C", FLOAT64, [levels], Role.POSITIONAL)
    ring = function.add_handler("ring")
    with control.loop(b, "t", ZERO, Index.of(steps)):
        doubled = arrays.transient(b, "T", FLOAT64, field.shape)
        exchanges.declare_halo(doubled, ring, points, axis)
        with control.parallel(b, [points, levels]) as (i, k):
            doubled.write(at(i, k), field.read(at(i, k)) * 2)
        with control.parallel(b, [points, levels]) as (i, k):
            neighbour = doubled.read(at(Index.of(left.read([i])), k))
            field.write(at(i, k), neighbour + field.read(at(i, k)))
        with control.parallel(b, [levels]) as position:
            counts.write(position, counts.read(position) + 1)
    path = Path(f"step-{os.getpid()}.mlir")
    path.write_text(function.text())
    return tileflow.compile(path, target)


def with_halo(owned):
    """The field with room for the point to its left, and each point's left neighbour."""
    left = np.array([len(owned), *range(len(owned) - 1)])
    return np.vstack([owned, np.full(LEVELS, np.nan)]), left


def reference(field, steps=2):
    for _ in range(steps):
        field = 2 * np.roll(field, 1, axis=0) + field
    return field


WHOLE = np.arange(7.0 * LEVELS).reshape(7, LEVELS) ** 2


class Ring:
    """The one rank of a ring. It notes what C holds as each exchange starts and ends."""

    def __init__(self, counts):
        self.counts, self.seen = counts, []

    def start(self, fields):
        self.seen.append(self.counts[0])
        return fields

    def wait(self, fields):
        self.seen.append(self.counts[0])
        for field in fields:
            field[-1] = field[-2]


@pytest.mark.parametrize("axis", [0, 1])
def test_places_an_exchange_and_overlaps_it(target, axis):
    if target == "cuda":
        pytest.importorskip("cupy")
    program = compile_step(len(WHOLE), target, axis=axis)
    assert "placed an exchange of 'T'" in program.explain()
    # The second call takes the path for repeated calls, with another handler.
    for _ in range(2):
        (field, left), counts = with_halo(WHOLE), np.zeros(LEVELS)
        program(field.T if axis else field, left, counts, ring=(ring := Ring(counts)))
        np.testing.assert_array_equal(field[:-1], reference(WHOLE))
        # On cuda, C is a copy until the call ends.
        assert ring.seen == ([0, 0, 0, 0] if target == "cuda" else [0, 1, 1, 2])


def test_a_handler_sees_each_type_and_its_errors_come_back():
    types = {"i1": "bool", "i8": "uint8", "i32": "int32", "f16": "float16"}
    types["complex<f32>"] = "complex64"
    memrefs = [f"memref<?x{name}, strided<[?]>>" for name in types]
    declared = [f"%a{i}: {memref}" for i, memref in enumerate(memrefs)]
    declared[1] += " {df.unsigned}"
    listed = f"({', '.join(f'%a{i}' for i in range(len(types)))}) : {', '.join(memrefs)}"
    Path("types.mlir").write_text(
        f"func.func @types({', '.join(declared)}, %h: i64 {{df.handler}}) {{\n"
        f"%x = df.exchange_start %h{listed}\ndf.exchange_wait %x{listed}\nreturn\n}}"
    )
    program = tileflow.compile("types.mlir", "cpu")
    given = [np.arange(2 * i).astype(dtype)[::-2] for i, dtype in enumerate(types.values())]

    class Failing:
        def start(self, fields):
            for field, array in zip(fields, given, strict=True):
                np.testing.assert_array_equal(field, array, strict=True)

        def wait(self, handle):
            raise KeyError("lost")

    with pytest.raises(KeyError, match="lost"):
        program(*given, Failing())
    with pytest.raises(tileflow.ArgumentError, match="must be a halo handler"):
        program(*given, 1234)
    with pytest.raises(tileflow.ArgumentError, match="'arg5' is missing"):
        program(*given)


def test_importing_does_not_start_mpi():
    code = "import sys, tileflow.halo; sys.exit('mpi4py' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("fault", "messages"),
    [
        ("index", ["an index is out of range for 'T'", "the error on rank 1 ends all ranks"]),
        ("plan", ["rank 0: 2 times [ring('T')]", "rank 1: 3 times [ring('T')]"]),
    ],
)
def test_two_ranks_agree_with_one_until_a_fault_ends_both(run_two_ranks, fault, messages):
    result = run_two_ranks(__file__, fault, timeout=120)
    assert result.stdout.count("matches") == 2, result.stderr
    assert result.returncode != 0
    for message in messages:
        assert message in result.stderr


def run_rank(fault):
    from mpi4py import MPI

    from tileflow.halo import MPIHandler

    world = MPI.COMM_WORLD
    rank, other = world.rank, 1 - world.rank
    part = np.array_split(WHOLE, 2)[rank]
    ring = MPIHandler(world, send={other: [len(part) - 1]}, receive={other: [len(part)]})
    program = compile_step(len(part), "cpu")
    field, left = with_halo(part)
    program(field, left, np.zeros(LEVELS), ring)
    np.testing.assert_array_equal(field[:-1], np.array_split(reference(WHOLE), 2)[rank])
    print("matches", flush=True)
    world.Barrier()

    if rank == 1 and fault == "index":
        left[0] = 99
    if rank == 1 and fault == "plan":
        program = compile_step(len(part), "cpu", steps=3)
    program(field, left, np.zeros(LEVELS), ring)


if __name__ == "__main__":
    run_rank(sys.argv[1])
