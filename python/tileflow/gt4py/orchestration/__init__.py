"""Compiles the GT4Py programs that a function calls as one unit; see docs/orchestrate.md.

The function's body runs at every call, but its programs and halo exchanges are only noted. The
notes are the key of the compiled unit, so nothing that steers the body can be stale.

- `buffers`, `callees`, `trace`: fields, programs, and the notes on them.
- `recording`: takes the notes, and knows which memory still awaits work.
- `interception`, `watch`: lead calls there, and refuse other uses of that memory.
- `exchanges`: halo exchanges, TileFlow's and ICON4Py's.
- `unit`: turns the notes into a program.
- `marks`, `decorator`: what the user says, and holds.
"""

from tileflow.gt4py.orchestration.decorator import Orchestrated
from tileflow.gt4py.orchestration.exchanges import Halo

__all__ = ["Halo", "Orchestrated"]
