"""ICON4Py's `ExchangeRuntime` over mpi4py, for hosts that lack GHEX."""

from dataclasses import dataclass
from typing import Any

import gt4py.next as gtx
import numpy as np
from icon4py.model.common import dimension as dims
from icon4py.model.common.decomposition import definitions
from mpi4py import MPI


@dataclass
class _Messages(definitions.ExchangeResult):
    requests: list[MPI.Request]
    arrivals: list[tuple[np.ndarray, np.ndarray, np.ndarray]]

    def finish(self, stream: Any = None) -> None:
        MPI.Request.Waitall(self.requests)
        for array, points, values in self.arrivals:
            array[points] = values

    def is_ready(self) -> bool:
        return MPI.Request.Testall(self.requests)


class MPIExchange(definitions.ExchangeRuntime):
    def __init__(self, comm: MPI.Comm, decomposition: definitions.DecompositionInfo) -> None:
        self._comm = comm
        self._routes = {dim: self._route(decomposition, dim) for dim in dims.horizontal_dims()}

    def _route(
        self, decomposition: definitions.DecompositionInfo, dim: gtx.Dimension
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """The points to send to each rank and to receive from it, by rising global index."""
        numbers, owned = decomposition.global_index(dim), decomposition.owner_mask(dim)

        def among(others: np.ndarray, mine: np.ndarray) -> np.ndarray:
            points = np.flatnonzero(mine & np.isin(numbers, others))
            return points[np.argsort(numbers[points])]

        ranks = self._comm.allgather((numbers[~owned], numbers[owned]))
        return [(among(halo, owned), among(theirs, ~owned)) for halo, theirs in ranks]

    def start(self, dim: gtx.Dimension, *fields: gtx.Field, stream: Any = None) -> _Messages:
        messages = _Messages([], [])
        for array in (field.ndarray for field in fields):
            for rank, (sent, received) in enumerate(self._routes[dim]):
                if sent.size:
                    values = np.ascontiguousarray(array[sent])
                    messages.requests.append(self._comm.Isend(values, rank))
                if received.size:
                    values = np.empty((received.size, *array.shape[1:]), array.dtype)
                    messages.requests.append(self._comm.Irecv(values, rank))
                    messages.arrivals.append((array, received, values))
        return messages

    def get_size(self) -> int:
        return self._comm.size

    def my_rank(self) -> int:
        return self._comm.rank


definitions.create_halo_exchange_wait.register(MPIExchange, definitions.HaloExchangeWait)
