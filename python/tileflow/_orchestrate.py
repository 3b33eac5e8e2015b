"""`tileflow.orchestrate`, which imports GT4Py only when it is used."""

from __future__ import annotations

import functools
import importlib.util
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, overload

from tileflow.errors import CompileError

if TYPE_CHECKING:
    from tileflow.gt4py.orchestration import Halo, Orchestrated

type _Body = Callable[..., Any]
type _Halos = Mapping[str, Halo | str] | None


@overload
def orchestrate(
    body: _Body, /, *, static: Sequence[str] = (), scratch: Sequence[str] = (), halos: _Halos = None
) -> Orchestrated: ...


@overload
def orchestrate(
    *, static: Sequence[str] = (), scratch: Sequence[str] = (), halos: _Halos = None
) -> Callable[[_Body], Orchestrated]: ...


def orchestrate(
    body: _Body | None = None,
    /,
    *,
    static: Sequence[str] = (),
    scratch: Sequence[str] = (),
    halos: _Halos = None,
) -> Orchestrated | Callable[[_Body], Orchestrated]:
    """Compile the GT4Py programs and halo exchanges of a function or method as one unit.

    The options name arguments by paths, such as "dt" or "self.config.order".
    TILEFLOW_ORCHESTRATE=0 has the programs run one by one.

    Args:
        body: The function. Without it, the result is a decorator.
        static: Values that are known at compile time. A change compiles again.
        scratch: Fields that carry nothing into a call or out of it, and so need not be stored.
        halos: For fields whose exchanges the compiler is to place, a `Halo` or the path of one.
    """
    if importlib.util.find_spec("gt4py") is None:
        raise CompileError("tileflow.orchestrate needs GT4Py; install 'tileflow[gt4py]'")
    from tileflow.gt4py.orchestration import Orchestrated

    decorate = functools.partial(Orchestrated, static=static, scratch=scratch, halos=halos)
    return decorate if body is None else decorate(body)
