"""The client's side of a cluster: one worker of ours for each thread of each Dask worker."""

import asyncio
import pkgutil
import uuid
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
from distributed import Client

from searchproof.core.errors import InputError
from searchproof.core.loop import shared_loop, wait
from searchproof.core.version import __version__
from searchproof.runner.dask.relay import Opaque, relay, start
from searchproof.runner.workers.preflight import other_version
from searchproof.runner.workers.worker import Worker, WorkerLost

_HEARTBEAT_S = 0.5
_SILENCE_S = 60.0  # a scheduler that is silent for this long is taken to be gone
# A function from the standard library, so that it can be sent where searchproof is missing or different.
_VERSION = (pkgutil.resolve_name, "searchproof:__version__")


class DaskWorker:
    """One process on a Dask worker. Its tasks are pinned there, so only the pool, never Dask, retries a job."""

    def __init__(self, client: Client, address: str, location: str | None) -> None:
        self.address, self.location = address, location
        self.released: asyncio.Future[None] = shared_loop().create_future()
        self._client, self._name = client, None
        self._lease = self._submit(start, key := _new_key(), key=key)

    def exchange(self, message: bytes) -> bytes:
        return wait(self._exchange(message))

    def stop(self) -> None:
        shared_loop().call_soon_threadsafe(self.release)

    def release(self) -> None:
        if not self.released.done():
            self.released.set_result(None)
            self._lease.release()

    async def _exchange(self, message: bytes) -> bytes:
        self._name = self._name or await self._outcome(lambda: self._lease)
        reply: Opaque = await self._outcome(lambda: self._submit(relay, self._name, Opaque(message), key=_new_key()))
        return reply.content

    def _submit(self, task: Callable[..., Any], *arguments: object, key: str) -> Any:
        return self._client.submit(task, *arguments, key=key, workers=[self.address])

    async def _outcome(self, task: Callable[[], Awaitable[Any]]) -> Any:
        """Returns the task's result. Raises `WorkerLost` if it fails, gives nothing, or the worker is released."""

        async def result() -> Any:
            return await task()

        if not self.released.done():
            running = asyncio.create_task(result())
            await asyncio.wait([running, self.released], return_when=asyncio.FIRST_COMPLETED)
            if not running.done():
                running.cancel()
            elif not running.cancelled() and not running.exception() and running.result():
                return running.result()
        raise WorkerLost(f"the worker {self.address} was lost.")


class DaskWorkers:
    """The source from which a `WorkerPool` gets workers on a cluster."""

    def __init__(self, client: Client, *, local: bool) -> None:
        self._client, self._local = client, local
        self._workers: list[DaskWorker] = []

    def pack(self, message: object) -> bytes:
        return bytes(cloudpickle.dumps(message))  # as Dask does, so that a notebook's own function can be a target

    def spawn(self, most: int | None) -> list[Worker]:
        return wait(self._spawn(most))

    async def check_scheduler(self) -> None:
        """Raises unless the scheduler has our version of searchproof. It unpickles every task that it passes on."""
        try:
            version = await self._call_scheduler(self._client.run_on_scheduler, *_VERSION)
        except ImportError as error:
            version = error
        _check_version(version, "the Dask scheduler")

    async def heartbeat(self) -> None:
        """Releases the workers that have left the cluster, since Dask would wait for ever for them to come back."""
        while True:
            workers = self._workers.copy()
            try:
                present = await self._threads()
            except WorkerLost:
                present = {}
            for worker in workers:
                if worker.address not in present:
                    worker.release()
            await asyncio.sleep(_HEARTBEAT_S)

    async def _threads(self) -> dict[str, int]:
        return dict(await self._call_scheduler(self._client.nthreads))

    async def _call_scheduler(self, call: Callable[..., Any], *arguments: object, **options: object) -> Any:
        try:
            async with asyncio.timeout(_SILENCE_S):
                if self._client.status == "running":
                    return await call(*arguments, **options)
        except OSError:
            pass
        raise WorkerLost("the Dask cluster stopped answering.")

    async def _spawn(self, most: int | None) -> list[Worker]:
        threads = await self._threads()
        self._workers = [worker for worker in self._workers if not worker.released.done()]
        taken = Counter(worker.address for worker in self._workers)
        # Every worker's first thread before any worker's second, so that a small pool is spread over machines.
        free = sorted((rank, address) for address, count in threads.items() for rank in range(taken[address], count))
        addresses = [address for _, address in free[:most]]
        responding = await self._of_our_version(set(addresses)) if addresses else set()
        workers = [
            DaskWorker(self._client, address, self._location(address)) for address in addresses if address in responding
        ]
        self._workers += workers
        return [*workers]

    async def _of_our_version(self, addresses: set[str]) -> set[str]:
        """Returns the workers that respond. Raises if one runs another version."""
        versions = await self._call_scheduler(self._client.run, *_VERSION, workers=sorted(addresses), on_error="return")
        answering = {address: version for address, version in versions.items() if not isinstance(version, OSError)}
        for address, version in answering.items():
            _check_version(version, f"the Dask worker {address}")
        return set(answering)

    def _location(self, address: str) -> str | None:
        return None if self._local else f"the Dask worker {address}"


def _check_version(version: object, location: str) -> None:
    if isinstance(version, Exception):
        raise InputError(
            f"on {location}: searchproof cannot be imported ({version}).",
            f"Run pip install '.[cluster]' in a checkout of searchproof {__version__} on every node, and restart them.",
        )
    if version != __version__:
        error = other_version(str(version), __version__)
        raise InputError(f"on {location}: {error.problem}", error.remedy)


def _new_key() -> str:
    return f"searchproof-{uuid.uuid4().hex}"
