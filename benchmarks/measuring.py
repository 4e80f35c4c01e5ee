"""What a process, or a piece of work, costs. Needs Linux or macOS."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

SEARCHPROOF = (sys.executable, "-m", "searchproof")


class Process(NamedTuple):
    """One that has ended. Its peak is never less than what its parent held when it was started."""

    status: int
    cpu_s: float
    peak_bytes: int
    output: bytes


def run(command: Sequence[str], *, check: bool = True, most_output: int = -1, **how: Any) -> Process:
    """`how` is passed to `subprocess.Popen`. With `check`, a failure ends the benchmark."""
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(command, stdout=output, **how)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if check and child.returncode:
            sys.exit(f"{' '.join(command)[:200]} ended with status {child.returncode}")
        output.seek(0)
        return Process(child.returncode, usage.ru_utime + usage.ru_stime, peak_bytes(usage), output.read(most_output))


def peak_bytes(usage: resource.struct_rusage) -> int:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    """Its result, and its CPU-seconds in this process."""
    started = time.process_time()
    return work(), time.process_time() - started
