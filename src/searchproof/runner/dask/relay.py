"""The tasks that run inside a Dask worker."""

import threading
import time
import uuid
from dataclasses import dataclass, field

from distributed import Worker, get_worker

from searchproof.runner.workers.worker import LocalWorker, WorkerLost

_POLL_S = 0.2

_processes: dict[str, LocalWorker] = {}


@dataclass(frozen=True)
class Opaque:
    """Bytes with no `repr`. Dask logs a task's arguments, and a target's URL or headers may hold a credential."""

    content: bytes = field(repr=False)


def start(key: str) -> str:
    """Starts a process and returns its name. It ends once no client holds this task, as when the run is killed."""
    name = uuid.uuid4().hex
    _processes[name] = LocalWorker()
    threading.Thread(target=_stop_when_released, args=(name, get_worker(), key), daemon=True).start()
    return name


def relay(name: str, message: Opaque) -> Opaque | None:
    """Sends a message to the process. Returns its reply, or None if it is gone."""
    try:
        return Opaque(_processes[name].exchange(message.content))
    except (KeyError, WorkerLost):
        return None


def _stop_when_released(name: str, worker: Worker, key: str) -> None:
    while key in worker.state.tasks and worker.status.name not in ("closing", "closed", "failed"):
        time.sleep(_POLL_S)
    _processes.pop(name).stop()
