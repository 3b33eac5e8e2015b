"""Judges programs in another process, so that a crash or a hang is a failure like any other."""

import multiprocessing
import signal
import traceback
from collections.abc import Sequence
from multiprocessing.connection import Connection

from generated import comparison
from generated.comparison import Verdict
from generated.program import Case, Program

# Linked code is never unloaded, so a process must not live for ever.
_PROGRAMS_PER_PROCESS = 100
_MOST_SECONDS = 120


def _serve(target: str, connection: Connection) -> None:
    while True:
        program, cases = connection.recv()
        try:
            connection.send(comparison.judge(target, program, cases))
        except Exception as error:
            connection.send(Verdict(failure=type(error).__name__, details=traceback.format_exc(-2)))


class Worker:
    def __init__(self, target: str) -> None:
        self._target = target
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload([__name__])
        self._process = None

    def judge(self, program: Program, cases: Sequence[Case]) -> Verdict:
        if self._process is None:
            self._start()
        self._connection.send((program, cases))
        self._left -= 1
        try:
            if not self._connection.poll(_MOST_SECONDS):
                self.close()
                return Verdict(failure="hangs", details=f"no result after {_MOST_SECONDS} s")
            verdict = self._connection.recv()
        except EOFError:
            self._process.join()
            code = self._process.exitcode
            self.close()
            reason = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            return Verdict(failure="crashes", details=reason)
        if verdict.failure or not self._left:
            self.close()
        return verdict

    def close(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._connection.close()
            self._process = None

    def _start(self) -> None:
        self._connection, theirs = self._context.Pipe()
        self._process = self._context.Process(target=_serve, args=(self._target, theirs))
        self._process.start()
        theirs.close()
        self._left = _PROGRAMS_PER_PROCESS
