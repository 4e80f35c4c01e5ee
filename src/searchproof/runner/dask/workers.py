"""The run's side: a seat for each thread of each Dask worker."""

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
_SILENCE_S = 60.0  # from the scheduler, after which it is held to be gone
# A function from the standard library, so that it can be sent where searchproof is missing or different.
_VERSION = (pkgutil.resolve_name, "searchproof:__version__")


class DaskWorker:
    """Its tasks are tied to one worker, so Dask never repeats one elsewhere: what to redo is the crew's decision."""

    def __init__(self, client: Client, address: str, place: str | None) -> None:
        self.address, self.place = address, place
        self.released: asyncio.Future[None] = shared_loop().create_future()
        self._client, self._name = client, None
        self._lease = self._submit(start, key := _new_key(), key=key)

    def exchange(self, order: bytes) -> bytes:
        return wait(self._exchange(order))

    def stop(self) -> None:
        shared_loop().call_soon_threadsafe(self.release)

    def release(self) -> None:
        if not self.released.done():
            self.released.set_result(None)
            self._lease.release()

    async def _exchange(self, order: bytes) -> bytes:
        self._name = self._name or await self._outcome(lambda: self._lease)
        reply: Opaque = await self._outcome(lambda: self._submit(relay, self._name, Opaque(order), key=_new_key()))
        return reply.content

    def _submit(self, task: Callable[..., Any], *arguments: object, key: str) -> Any:
        return self._client.submit(task, *arguments, key=key, workers=[self.address])

    async def _outcome(self, task: Callable[[], Awaitable[Any]]) -> Any:
        async def result() -> Any:
            return await task()

        if not self.released.done():
            running = asyncio.create_task(result())
            await asyncio.wait([running, self.released], return_when=asyncio.FIRST_COMPLETED)
            if not running.cancel() and not running.cancelled() and not running.exception() and running.result():
                return running.result()
        raise WorkerLost(f"the worker {self.address} was lost.")


class DaskWorkers:
    """A source of members for a crew."""

    def __init__(self, client: Client, *, local: bool) -> None:
        self._client, self._local = client, local
        self._workers: list[DaskWorker] = []

    def pack(self, message: object) -> bytes:
        return bytes(cloudpickle.dumps(message))  # as Dask does, so that a notebook's own function can be a target

    def spawn(self, most: int | None) -> list[Worker]:
        return wait(self._spawn(most))

    async def check_scheduler(self) -> None:
        """It opens every task that it passes on, so it needs searchproof too."""
        try:
            version = await self._ask(self._client.run_on_scheduler, *_VERSION)
        except ImportError as error:
            version = error
        _check_version(version, "the Dask scheduler")

    async def heartbeat(self) -> None:
        """Vacate the seats of workers that have gone, since Dask would wait for ever for them to come back."""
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
        return dict(await self._ask(self._client.nthreads))

    async def _ask(self, call: Callable[..., Any], *arguments: object, **options: object) -> Any:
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
        # Every worker's first thread before any worker's second, so that a few seats are spread over machines.
        free = sorted((rank, address) for address, count in threads.items() for rank in range(taken[address], count))
        addresses = [address for _, address in free[:most]]
        sound = await self._of_our_version(set(addresses)) if addresses else set()
        workers = [DaskWorker(self._client, address, self._place(address)) for address in addresses if address in sound]
        self._workers += workers
        return [*workers]

    async def _of_our_version(self, addresses: set[str]) -> set[str]:
        """Those that answer. One with another version is refused."""
        versions = await self._ask(self._client.run, *_VERSION, workers=sorted(addresses), on_error="return")
        answering = {address: each for address, each in versions.items() if not isinstance(each, OSError)}
        for address, version in answering.items():
            _check_version(version, f"the Dask worker {address}")
        return set(answering)

    def _place(self, address: str) -> str | None:
        return None if self._local else f"the Dask worker {address}"


def _check_version(version: object, place: str) -> None:
    if isinstance(version, Exception):
        raise InputError(
            f"on {place}: searchproof cannot be imported ({version}).",
            f"Run pip install '.[cluster]' in a checkout of searchproof {__version__} on every node, and restart them.",
        )
    if version != __version__:
        error = other_version(str(version), __version__)
        raise InputError(f"on {place}: {error.problem}", error.remedy)


def _new_key() -> str:
    return f"searchproof-{uuid.uuid4().hex}"
