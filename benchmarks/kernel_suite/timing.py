"""Ways to time a call that runs on PyTorch's current stream. All give a median, in seconds."""

import itertools
import statistics
import time
from collections.abc import Callable

import torch

type Call = Callable[[], object]

_WARM_UPS = 3
_WARM_UP_SECONDS = 0.1
_REPEATS = 25


def between_events(call: Call, warm_up_seconds: float = _WARM_UP_SECONDS) -> float:
    """Time calls that follow each other in the device's queue."""
    events = [torch.cuda.Event(enable_timing=True) for _ in range(_REPEATS + 1)]
    # Clocks settle, and the driver finishes clearing the memory of the last case.
    warm = time.perf_counter() + warm_up_seconds
    while time.perf_counter() < warm:
        call()
        torch.cuda.synchronize()
    # Nothing waits until the end, so the queue stays ahead of the device.
    for _ in range(_WARM_UPS):
        call()
    events[0].record()
    for event in events[1:]:
        call()
        event.record()
    torch.cuda.synchronize()
    return statistics.median(a.elapsed_time(b) for a, b in itertools.pairwise(events)) / 1e3


def device_time(call: Call) -> float:
    """Time replays of a graph, which leave the host's work out."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        call()
    return between_events(graph.replay)


def call_time(call: Call, repeats: int = _REPEATS, warm_ups: int = _WARM_UPS) -> float:
    """Time a whole call, until the device, if there is one, is idle again."""
    wait = torch.cuda.synchronize if torch.cuda.is_available() else torch.cpu.synchronize
    times = []
    for _ in range(warm_ups + repeats):
        wait()
        start = time.perf_counter()
        call()
        wait()
        times.append(time.perf_counter() - start)
    return statistics.median(times[warm_ups:])


def host_time(call: Call) -> float:
    """Time what the host spends on a call."""
    # Few enough to fit the launch queue, so that the host never waits for the device.
    calls = 500
    times = []
    for _ in range(_WARM_UPS + _REPEATS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        times.append((time.perf_counter() - start) / calls)
    return statistics.median(times[_WARM_UPS:])


def copy_bandwidth() -> float:
    """Return the bytes a second, read plus written, of a copy of 1 GiB within the device."""
    source = torch.randn(2**28, device="cuda")
    destination = torch.empty_like(source)

    def copy() -> None:
        destination.copy_(source)

    # The driver may copy differently in a graph. The faster way is the stricter yardstick.
    return 2 * source.nbytes / min(between_events(copy), device_time(copy))
