"""The runtime library; see include/TileFlow/Runtime/Runtime.h."""

import ctypes
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_void_p
from dataclasses import dataclass

from tileflow import libraries, native
from tileflow.errors import CheckError, ExecutionError

CURRENT_DEVICE = -1
UNBOUNDED = 1 << 62
SLOT_ALIGNMENT = 256
_CHECK_FAILED, _INTERRUPTED = 1, 10
_Report = ctypes.CFUNCTYPE(None, c_char_p, ctypes.c_double)


class _DeviceInfo(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char * 128),
        ("ordinal", c_int32),
        ("major", c_int32),
        ("minor", c_int32),
        ("driver", c_int32),
        ("memory", c_int64),
        ("reserved", c_int64),
        ("used", c_int64),
    )


class _Traffic(ctypes.Structure):
    _fields_ = (
        ("kernel", c_char_p),
        ("launches", c_int64),
        ("loads", c_int64 * 3),
        ("stores", c_int64 * 3),
    )


#: What a signal handler has raised during a call, until `check` raises it again.
_interruption: list[BaseException] = []


def _polls() -> Iterator[int]:
    """Run Python's signal handlers at each step, and yield 1 if one of them has raised.

    A function would run them as it is entered, before any `try`, and ctypes would drop the error.
    """
    has_raised = 0
    while True:
        try:
            yield has_raised
            while True:
                ctypes.pythonapi.PyErr_CheckSignals()
                yield 0
        except GeneratorExit:
            return
        except BaseException as error:
            _interruption[:], has_raised = [error], 1


_poll = ctypes.CFUNCTYPE(c_int32)(_polls().__next__)
# Into the `try`.
_poll()


@functools.cache
def _library() -> ctypes.CDLL:
    library = native.open_library(
        native.RUNTIME,
        {
            "tileflow_last_error": (c_char_p,),
            "tileflow_synchronize_stream": (c_int32, c_int32, c_void_p),
            "tileflow_device_of": (c_int32, c_void_p, POINTER(c_int32)),
            "tileflow_device_allocate": (c_int32, c_int32, c_void_p, c_int64, POINTER(c_void_p)),
            "tileflow_device_free": (c_int32, c_int32, c_void_p, c_void_p),
            "tileflow_device_copy": (c_int32, c_int32, c_void_p, c_void_p, c_void_p, c_int64),
            "tileflow_size_slots": (c_int64, c_void_p, c_char_p, c_void_p, c_void_p),
            "tileflow_sim_traffic": (c_int64, POINTER(POINTER(_Traffic))),
        },
    )
    for name, place in libraries.places():
        library.tileflow_library_suggest(name.encode(), os.fsencode(place))
    library.tileflow_set_poll(_poll)
    return library


def check(status: int) -> None:
    """Raise the error that a runtime function has reported, if any."""
    if status == _INTERRUPTED and _interruption:
        raise _interruption.pop()
    if status:
        message = _library().tileflow_last_error().decode(errors="replace")
        raise (CheckError if status == _CHECK_FAILED else ExecutionError)(message)


def load() -> None:
    """Open the runtime, and tell it where the libraries are, for callers that bypass Python."""
    _library()


def runner() -> Callable[[bytes], int]:
    """Return `tileflow_run_packed`. It has no prototype, which makes ctypes call it faster."""
    return _library().tileflow_run_packed


def time_launches(slots: bytes) -> list[tuple[str, float]]:
    """Run a call of `tileflow_run_packed`, and return the kernel and the time of each launch."""
    launches: list[tuple[str, float]] = []
    report = _Report(lambda kernel, seconds: launches.append((kernel.decode(), seconds)))
    check(_library().tileflow_time_packed(slots, report))
    return launches


def synchronize() -> None:
    """Wait for all work on the GPUs in use, and raise the faults that kernels have found."""
    check(_library().tileflow_synchronize())


def library_path(name: str) -> str:
    """Open one of `libraries.NAMES` and return its file, or raise what to install."""
    path = c_char_p()
    check(_library().tileflow_library_path(name.encode(), byref(path)))
    return os.path.normpath(os.fsdecode(path.value or b""))


def size_slots(plan: Sequence[int], arguments: bytes) -> tuple[list[int], int | None]:
    """Return the bytes of each slot of a workspace, and a tenant that has no bound, if any."""
    nodes, _, count = plan[:3]
    words, scratch, slots = (
        (c_int64 * len(plan))(*plan),
        (c_int64 * (2 * nodes))(),
        (c_int64 * count)(),
    )
    tenant = _library().tileflow_size_slots(words, arguments, scratch, slots)
    return list(slots), None if tenant < 0 else tenant


def cpu_threads() -> int:
    """Return the number of threads that the cpu target runs on."""
    return int(_library().tileflow_cpu_threads())


@dataclass(frozen=True)
class Device:
    """A GPU, and the state of TileFlow's workspace pool on it."""

    ordinal: int
    name: str
    capability: tuple[int, int]
    cuda_version: tuple[int, int]
    memory_bytes: int
    workspace_reserved_bytes: int
    workspace_used_bytes: int

    @property
    def chip(self) -> str:
        """The architecture to compile for. A cubin runs on all later minor versions."""
        major, minor = self.capability
        return {8: "sm_80", 9: "sm_90a", 10: "sm_100"}.get(major, f"sm_{major}{minor}")


def device(ordinal: int = CURRENT_DEVICE) -> Device:
    """Describe one GPU, or raise the reason why it cannot be used."""
    info = _DeviceInfo()
    check(_library().tileflow_device_info(ordinal, byref(info)))
    return Device(
        info.ordinal,
        info.name.decode(),
        (info.major, info.minor),
        (info.driver // 1000, info.driver % 1000 // 10),
        info.memory,
        info.reserved,
        info.used,
    )


def devices() -> list[Device]:
    """Describe the GPUs. The list is empty if there is no driver."""
    count = c_int32()
    _library().tileflow_device_count(byref(count))
    return [device(ordinal) for ordinal in range(count.value)]


def default_target() -> str:
    """Return the best target of this machine."""
    return "cuda" if devices() else "cpu"


def default_chip() -> str:
    """Return the architecture of the current GPU, or without one that of an H100."""
    return device().chip if devices() else "sm_90a"


def device_of(address: int) -> int:
    """Return the ordinal of the GPU that holds `address`."""
    ordinal = c_int32()
    check(_library().tileflow_device_of(address, byref(ordinal)))
    return ordinal.value


@dataclass(frozen=True)
class Stream:
    """A CUDA stream and its device."""

    device: int
    handle: int

    def synchronize(self) -> None:
        """Wait for the stream, and raise the faults that kernels have found."""
        check(_library().tileflow_synchronize_stream(self.device, self.handle))

    def copy(self, to: int, source: int, size: int) -> None:
        """Copy bytes to or from the host, and wait for them."""
        check(_library().tileflow_device_copy(self.device, self.handle, to, source, size))

    @contextmanager
    def memory(self, size: int) -> Iterator[int]:
        """Lend device memory to the work that is queued within the block."""
        address = c_void_p()
        check(_library().tileflow_device_allocate(self.device, self.handle, size, byref(address)))
        try:
            yield address.value or 0
        finally:
            _library().tileflow_device_free(self.device, self.handle, address)


@dataclass(frozen=True)
class Transfers:
    """Warp-wide requests to global memory, their 32-byte sectors, and the bytes asked for."""

    requests: int
    sectors: int
    bytes: int


@dataclass(frozen=True)
class Traffic:
    """What the simulator counted over the launches of one kernel variant."""

    launches: int
    loads: Transfers
    stores: Transfers


def sim_traffic() -> dict[str, Traffic]:
    """Return the traffic of each kernel variant that this thread's last call on sim launched."""
    rows = POINTER(_Traffic)()
    count = _library().tileflow_sim_traffic(byref(rows))
    return {
        row.kernel.decode(): Traffic(row.launches, Transfers(*row.loads), Transfers(*row.stores))
        for row in (rows[index] for index in range(count))
    }
