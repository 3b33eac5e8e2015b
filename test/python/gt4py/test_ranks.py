"""An orchestrated step on two MPI ranks. Run as a script, this file is what each rank does."""

from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose
from orchestrated_programs import CELLS, Cell, on, part_of_ring, smoothed, values

import tileflow
from tileflow.gt4py.orchestration import Halo
from tileflow.halo import MPIHandler

STEPS = 3
OWNED = CELLS // 2


class Model:
    def __init__(self, communicator):
        points, table = part_of_ring(communicator.rank, 2)
        other = 1 - communicator.rank
        handler = MPIHandler(communicator, {other: [OWNED - 1, 0]}, {other: [OWNED, OWNED + 1]})
        self.halo = Halo(Cell, handler, OWNED)
        self.programs = on("cpu")
        self.provider = self.programs.neighbors(table)
        self.u = self.programs.field(values()[points])
        self.work = self.programs.zeros(OWNED + 2)

    def smooth(self, source, result):
        self.programs.smooth(source, result, OWNED, offset_provider=self.provider)

    @tileflow.orchestrate
    def by_hand(self):
        self.smooth(self.u, self.work)
        self.halo.exchange(self.work)
        self.smooth(self.work, self.u)
        self.halo.start(self.u).wait()

    @tileflow.orchestrate(halos={"self.u": "self.halo", "self.work": "self.halo"})
    def placed(self, peeks=False):
        self.smooth(self.u, self.work)
        if peeks:
            print(self.work.asnumpy())
        self.smooth(self.work, self.u)


def run_rank(communicator):
    for step in (Model.by_hand, Model.placed):
        model = Model(communicator)
        for _ in range(STEPS):
            step(model)
        np.save(f"{step.__name__}-{communicator.rank}.npy", model.u.asnumpy()[:OWNED])
    communicator.barrier()
    model.placed(peeks=communicator.rank == 1)


def test_two_ranks_match_one_and_an_error_on_one_ends_both(run_two_ranks):
    finished = run_two_ranks(__file__, timeout=180)
    assert finished.returncode != 0
    assert "the data of a field is used while 'smooth'" in finished.stderr, finished.stderr
    assert "the error on rank 1 ends all ranks" in finished.stderr

    expected = values()
    for _ in range(2 * STEPS):
        expected = smoothed(expected)
    for name in ("by_hand", "placed"):
        parts = [np.load(Path(f"{name}-{rank}.npy")) for rank in range(2)]
        assert_allclose(np.concatenate(parts), expected, rtol=1e-14)


if __name__ == "__main__":
    from mpi4py import MPI

    run_rank(MPI.COMM_WORLD)
