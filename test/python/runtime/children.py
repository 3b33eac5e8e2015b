"""Runs a function of a test module in a new process, which it may damage."""

import os
import subprocess
import sys
import traceback
from pathlib import Path

import pytest

# A process that is started in the background ignores Ctrl-C.
_SCRIPT = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.path.insert(0, {folder!r})
import {module}
{module}.{function}(*sys.argv[1:])
"""


def command(function, *arguments):
    folder = str(Path(__file__).parent)
    script = _SCRIPT.format(folder=folder, module=function.__module__, function=function.__name__)
    return [sys.executable, "-c", script, *map(str, arguments)]


def run(function, *arguments, env=None, prefix=(), status=0):
    """Gives what the function prints. Its arguments arrive as strings."""
    done = subprocess.run(
        [*prefix, *command(function, *arguments)],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def fork(function):
    """Runs a function in a copy of this process, which must be one that `run` has started."""
    if (child := os.fork()) == 0:
        try:
            function()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


def with_own_mounts():
    """Gives the prefix under which a process may `mount`, unseen by all others."""
    prefix = ["unshare", "--map-root-user", "--mount"]
    trial = " ".join(prefix) + " mount -t tmpfs trial ."
    if subprocess.run(trial, shell=True, capture_output=True, check=False).returncode:
        pytest.skip("needs a mount namespace")
    return prefix


def mount(folder, options):
    folder.mkdir(exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "disk", folder], check=True)
