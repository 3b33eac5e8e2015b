"""The addresses that an array covers."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tileflow import arrays
from tileflow.views import View


class Span(NamedTuple):
    """The addresses from an array's lowest byte to beyond its highest."""

    start: int
    stop: int

    @staticmethod
    def of(view: View) -> Span:
        """Host and device share one space of addresses."""
        return Span(view.address + view.span.start, view.address + view.span.stop)

    def meets(self, other: Span) -> bool:
        """Whether an address is in both."""
        return max(self.start, other.start) < min(self.stop, other.stop)


def span_of(array: Any) -> Span:
    """The memory of an array of any library."""
    array = np.asarray(array) if isinstance(array, np.ndarray | memoryview) else array
    try:
        return Span.of((arrays.library_of(array) or arrays.NUMPY).view(array))
    except BufferError:
        return Span(0, 0)
