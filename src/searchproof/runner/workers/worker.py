"""One worker process, wherever it is."""

import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Protocol

from searchproof.core.errors import InputError, TargetError
from searchproof.core.user_modules import USER_MODULES

ATTEMPTS = 3  # if this many workers are lost on one job, the job probably kills them
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")


class Worker(Protocol):
    @property
    def location(self) -> str | None:
        """Where the worker runs, for messages. It is None on this machine."""

    def exchange(self, message: bytes) -> bytes:
        """Sends a message and returns the reply. Raises `WorkerLost`."""

    def stop(self) -> None:
        """Ends the worker, even in the middle of an exchange. Any thread may call this, and more than once."""


class WorkerLost(TargetError):
    """Like an outage, it leaves a run inconclusive."""

    def __init__(self, message: str = "a worker process of searchproof's ended unexpectedly.") -> None:
        super().__init__("worker-lost", message, outage=True)


def unsendable(error: Exception) -> InputError:
    return InputError(
        f"the target cannot be sent to another process ({error}).",
        "Name it as python:module:function, or leave out --workers and --cluster.",
    )


class LocalWorker:
    location = None

    def __init__(self) -> None:
        self._pipes = threading.Lock()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "searchproof.runner.workers.main"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_ONE_THREAD | dict(os.environ) | {"PYTHONPATH": os.pathsep.join(USER_MODULES.callers_path())},
            start_new_session=sys.platform != "win32",  # Ctrl-C is for the parent to handle
        )

    def exchange(self, message: bytes) -> bytes:
        assert self._process.stdin and self._process.stdout
        try:
            with self._pipes:
                pickle.dump(message, self._process.stdin)
                self._process.stdin.flush()
                return bytes(pickle.load(self._process.stdout))
        except (OSError, ValueError, EOFError, pickle.UnpicklingError):
            raise WorkerLost from None

    def stop(self) -> None:
        self._process.kill()
        with self._pipes, suppress(OSError), self._process:  # closes its pipes, and reaps it
            pass
