"""Halo exchanges between MPI ranks; see docs/halos.md.

Importing this module does not start MPI. It does make an uncaught exception end all ranks, if
several are running, where Python would wait for the others for ever as it exits.
"""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import TracebackType
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tileflow import ranks
from tileflow.errors import ArgumentError, ExecutionError

__all__ = ["Handler", "MPIHandler"]


class Handler(Protocol):
    """What a program calls to bring halos up to date. Pass it as an argument of the program.

    A handler may also have the attribute `communicator`, of mpi4py. Ranks use it to compare the
    exchanges that the compiler has placed, so under MPI a program that declares halos needs it.
    """

    def start(self, arrays: Sequence[Any], /) -> Any:
        """Begin to exchange the halos, which lie along the first axis, and return any handle.

        The arrays are NumPy views, or on cuda CuPy views, with the program's stream as CuPy's
        current one. They are valid, and the handler may use them, until `wait` returns.
        """

    def wait(self, handle: Any, /) -> None:
        """Return once the halos are written, or on cuda once the stream is sure to see them."""


@dataclass(frozen=True)
class _Transfer:
    """An exchange under way. It keeps the messages alive for MPI."""

    arrays: Sequence[Any]
    incoming: Mapping[int, NDArray[np.uint8]]
    outgoing: Mapping[int, NDArray[np.uint8]]
    requests: list[Any]


class MPIHandler:
    """Exchanges halos by mpi4py, with one message each way for each neighbour.

    `send[r]` lists the local indices that rank `r` wants, and `receive[r]` those that it fills, in
    the order in which it sends them. All ranks of `communicator` must make theirs together.
    Arrays on a GPU travel through host memory, so MPI need not know of CUDA.
    """

    def __init__(
        self, communicator: Any, send: Mapping[int, ArrayLike], receive: Mapping[int, ArrayLike]
    ) -> None:
        if not hasattr(communicator, "Dup"):
            found = type(communicator).__name__
            raise ArgumentError(f"communicator is a {found}, but must be one of mpi4py")
        with ranks.ending_all_on_error([communicator]):
            self._send = _check_indices("send", send, communicator.size)
            self._receive = _check_indices("receive", receive, communicator.size)
            sent, received = _joined(self._send), _joined(self._receive)
            if np.unique(received).size < received.size or np.intersect1d(sent, received).size:
                raise ArgumentError("an index is received twice, or both sent and received")
            self._points = int(max(sent.max(initial=-1), received.max(initial=-1))) + 1
            # A communicator of its own keeps these messages apart from all others.
            self.communicator = communicator.Dup()
            self._check_counts()

    def start(self, arrays: Sequence[Any], /) -> _Transfer:
        """Send the points that neighbours want, and expect theirs."""
        for array in arrays:
            if len(array) < self._points:
                raise ArgumentError(
                    f"an exchanged array has shape {array.shape}, "
                    f"but the handler has the index {self._points - 1}"
                )
        point_bytes = sum(array[:1].nbytes for array in arrays)
        incoming = {r: np.empty(len(i) * point_bytes, np.uint8) for r, i in self._receive.items()}
        outgoing = {rank: _pack(arrays, indices) for rank, indices in self._send.items()}
        requests = [self.communicator.Irecv(message, rank) for rank, message in incoming.items()]
        requests += [self.communicator.Isend(message, rank) for rank, message in outgoing.items()]
        return _Transfer(arrays, incoming, outgoing, requests)

    def wait(self, transfer: _Transfer, /) -> None:
        """Wait for the messages, and write the halos."""
        mpi = sys.modules["mpi4py.MPI"]
        statuses = [mpi.Status() for _ in transfer.requests]
        mpi.Request.Waitall(transfer.requests, statuses)
        for (rank, message), status in zip(transfer.incoming.items(), statuses, strict=False):
            if status.count != message.size:
                raise ExecutionError(
                    f"rank {rank} sent {status.count} bytes where {message.size} were expected, "
                    "so it is exchanging other arrays"
                )
            _unpack(message, transfer.arrays, self._receive[rank])

    def _check_counts(self) -> None:
        counts = [len(self._send.get(rank, ())) for rank in range(self.communicator.size)]
        for rank, offered in enumerate(self.communicator.alltoall(counts)):
            if offered != (wanted := len(self._receive.get(rank, ()))):
                raise ArgumentError(f"rank {rank} sends {offered} points, but {wanted} are wanted")


def _check_indices(
    name: str, lists: Mapping[int, ArrayLike], size: int
) -> dict[int, NDArray[np.intp]]:
    """Return the lists that are not empty."""
    checked = {}
    for rank, given in lists.items():
        if rank not in range(size):
            raise ArgumentError(f"{name} names rank {rank!r}, but the ranks are 0 to {size - 1}")
        if (indices := _on_host(given)).size == 0:
            continue
        if indices.ndim != 1 or indices.dtype.kind not in "iu" or indices.min() < 0:
            raise ArgumentError(f"{name}[{rank}] must be a list of integers from 0 on")
        checked[int(rank)] = indices.astype(np.intp)
    return checked


def _joined(lists: Mapping[int, NDArray[np.intp]]) -> NDArray[np.intp]:
    return np.concatenate([np.empty(0, np.intp), *lists.values()])


def _on_host(array: Any) -> NDArray[Any]:
    return np.asarray(array.get() if hasattr(array, "__cuda_array_interface__") else array)


def _pack(arrays: Sequence[Any], indices: NDArray[np.intp]) -> NDArray[np.uint8]:
    return np.concatenate([_on_host(array[indices]).ravel().view(np.uint8) for array in arrays])


def _unpack(message: NDArray[np.uint8], arrays: Sequence[Any], indices: NDArray[np.intp]) -> None:
    for array in arrays:
        part, message = np.split(message, [len(indices) * array[:1].nbytes])
        points = part.view(array.dtype).reshape(len(indices), *array.shape[1:])
        on_host = isinstance(array, np.ndarray)
        array[indices] = points if on_host else sys.modules["cupy"].asarray(points.copy())


def _end_all_on_uncaught_errors() -> None:
    report = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        report(kind, error, trace)
        if world := ranks.world():
            ranks.abort(world)

    sys.excepthook = hook


_end_all_on_uncaught_errors()
