"""A worker process on this machine. Not `multiprocessing`, which would run the user's script again in each."""

import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress

from searchproof.core.user_modules import USER_MODULES
from searchproof.runner.crew.member import WorkerLost

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")


class Child:
    place = None

    def __init__(self) -> None:
        self._pipes = threading.Lock()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "searchproof.runner.crew.main"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_ONE_THREAD | dict(os.environ) | {"PYTHONPATH": os.pathsep.join(USER_MODULES.callers_path())},
            start_new_session=sys.platform != "win32",  # Ctrl-C is for the parent to handle
        )

    def exchange(self, order: bytes) -> bytes:
        assert self._process.stdin and self._process.stdout
        try:
            with self._pipes:
                pickle.dump(order, self._process.stdin)
                self._process.stdin.flush()
                return bytes(pickle.load(self._process.stdout))
        except (OSError, ValueError, EOFError, pickle.UnpicklingError):
            raise WorkerLost from None

    def dismiss(self) -> None:
        self._process.kill()
        with self._pipes, suppress(OSError), self._process:  # closes its pipes, and reaps it
            pass
