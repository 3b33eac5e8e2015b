"""How benchmarks/icon.py halts and ends its jobs, and what it says of one that fails."""

import os
import queue
import signal
import time
from pathlib import Path

import psutil

BENCHMARKS = Path(__file__).parents[3] / "benchmarks"
# As Ninja starts a compiler.
WORKER = """
import subprocess
compiler = subprocess.Popen(["sleep", "60"], process_group=0)
print(f'icon_suite:["compiling", {{"pid": {compiler.pid}}}]', flush=True)
compiler.wait()
"""


def test_a_compiler_in_another_process_group_is_halted_and_ended(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    from icon_suite import schedule
    from icon_suite.jobs import Job

    # The working directory comes first on the worker's path.
    (tmp_path / "icon_suite").mkdir()
    (tmp_path / "icon_suite/__init__.py").touch()
    (tmp_path / "icon_suite/worker.py").write_text(WORKER)
    inbox = queue.Queue()
    job = schedule._Process(Job("diffusion", "gtfn", "cpu", "R2B2", 1), tmp_path, tmp_path, inbox)
    try:
        compiler = psutil.Process(inbox.get(timeout=60)[2]["pid"])
        job.send(signal.SIGSTOP)
        assert _comes_to(compiler, psutil.STATUS_STOPPED)
    finally:
        job.stop()
    assert _comes_to(compiler, psutil.STATUS_ZOMBIE)


def test_a_failure_of_mpiexec_shows_its_reason(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    from icon_suite import report, schedule
    from icon_suite.jobs import Job

    (tmp_path / "mpiexec").write_text("#!/bin/sh\necho not enough slots >&2; echo ----; exit 1")
    (tmp_path / "mpiexec").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    jobs = [Job("diffusion", "gtfn", "cpu", "R2B2", 1, ranks=2)]
    [(result, _)] = schedule.Schedule(tmp_path, None, 1, 60).run(jobs, tmp_path)
    assert "not enough slots" in report.table([result])


def _comes_to(process, status):
    for _ in range(500):
        try:
            if process.status() == status:
                return True
        except psutil.NoSuchProcess:
            return status == psutil.STATUS_ZOMBIE
        time.sleep(0.01)
    return False
