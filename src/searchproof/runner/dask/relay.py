"""The tasks that run inside a Dask worker."""

import threading
import time
import uuid
from dataclasses import dataclass, field

from distributed import Worker, get_worker

from searchproof.runner.workers.worker import LocalWorker, WorkerLost

_POLL_S = 0.2

_children: dict[str, LocalWorker] = {}


@dataclass(frozen=True)
class Opaque:
    """Dask logs a task's arguments by their `repr`, and a target's URL or headers may hold a credential."""

    content: bytes = field(repr=False)


def start(key: str) -> str:
    """Start a process, and name it. It lasts while a client wants this task, so it cannot outlive a killed run."""
    name = uuid.uuid4().hex
    _children[name] = LocalWorker()
    threading.Thread(target=_keep, args=(name, get_worker(), key), daemon=True).start()
    return name


def relay(name: str, order: Opaque) -> Opaque | None:
    """The process's reply, or None if it is gone."""
    try:
        return Opaque(_children[name].exchange(order.content))
    except (KeyError, WorkerLost):
        return None


def _keep(name: str, worker: Worker, key: str) -> None:
    while key in worker.state.tasks and worker.status.name not in ("closing", "closed", "failed"):
        time.sleep(_POLL_S)
    _children.pop(name).stop()
