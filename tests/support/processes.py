"""Waiting on other processes."""

import time
from contextlib import suppress

import psutil


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def running(process):
    """Whether a `psutil.Process`, or a process id, is alive. One that waits to be reaped is not."""
    with suppress(psutil.NoSuchProcess):
        known = process if isinstance(process, psutil.Process) else psutil.Process(int(process))
        return known.status() != psutil.STATUS_ZOMBIE
    return False
