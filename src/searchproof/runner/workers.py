"""Where jobs run: in this process, or in several. A job is a picklable callable, and so is what it returns."""

import os
import pickle
import queue
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Protocol, TypeAlias, TypeVar

from searchproof.core.errors import InputError, TargetError

R = TypeVar("R")

# A job calls this once it is ready. It blocks until all are, and gives their common start, by `time.time()` there.
Rendezvous: TypeAlias = Callable[[], float]

_HEAD_START_S = 0.05  # for the last process to hear when the start is


class Workers(Protocol):
    @property
    def count(self) -> int: ...

    def map(self, jobs: Sequence[Callable[[], R]]) -> Iterator[R]:
        """Each job's result, in the jobs' order."""

    def together(self, jobs: Sequence[Callable[[Rendezvous], R]]) -> list[R]:
        """Run one job on each worker, all at once."""


class WorkerLost(TargetError):
    """Like an outage, it leaves a run inconclusive."""

    def __init__(self) -> None:
        super().__init__("worker-lost", "a worker process of searchproof's ended unexpectedly.", outage=True)


class ThisProcess:
    count = 1

    def map(self, jobs: Sequence[Callable[[], R]]) -> Iterator[R]:
        return (job() for job in jobs)

    def together(self, jobs: Sequence[Callable[[Rendezvous], R]]) -> list[R]:
        [job] = jobs
        return [job(time.time)]


@contextmanager
def open_workers(count: int) -> Iterator[Workers]:
    if count == 1:
        yield ThisProcess()
        return
    with ThreadPoolExecutor(count) as threads, ExitStack() as stack:  # children end first, which frees the threads
        yield _Processes([stack.enter_context(_child()) for _ in range(count)], threads)


class _Child:
    """Speaks with `runner.worker`. Not `multiprocessing`, which would run the user's script again in each child."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self._to, self._from = process.stdin, process.stdout

    def tell(self, message: object) -> None:
        try:
            data = pickle.dumps(message)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise unsendable(error) from None
        try:
            pickle.dump(data, self._to)
            self._to.flush()
        except OSError:
            raise WorkerLost from None

    def hear(self) -> Any:
        try:
            message = pickle.load(self._from)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise WorkerLost from None
        if isinstance(message, BaseException):
            raise message
        return message


def unsendable(error: Exception) -> InputError:
    return InputError(
        f"the target cannot be sent to another process ({error}).",
        "Name it as python:module:function, or leave out --workers.",
    )


@contextmanager
def _child() -> Iterator[_Child]:
    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "searchproof.runner.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=one_thread | dict(os.environ) | {"PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=sys.platform != "win32",  # Ctrl-C is for the parent to handle
    )
    try:
        yield _Child(process)
    finally:
        process.kill()
        with suppress(OSError), process:  # closes its pipes, and reaps it
            pass


class _Processes:
    def __init__(self, children: list[_Child], threads: ThreadPoolExecutor) -> None:
        self.count = len(children)
        self._children, self._threads = children, threads

    def map(self, jobs: Sequence[Callable[[], R]]) -> Iterator[R]:
        idle: queue.SimpleQueue[_Child] = queue.SimpleQueue()
        for child in self._children:
            idle.put(child)

        def run(job: Callable[[], R]) -> Any:
            child = idle.get()
            try:
                child.tell((job, False))
                return child.hear()
            finally:
                idle.put(child)

        return self._threads.map(run, jobs)

    def together(self, jobs: Sequence[Callable[[Rendezvous], R]]) -> list[R]:
        for child, job in zip(self._children, jobs, strict=True):
            child.tell((job, True))
        for child in self._children:
            child.hear()
        start = time.time() + _HEAD_START_S
        for child in self._children:
            child.tell(start)
        return [child.hear() for child in self._children]
