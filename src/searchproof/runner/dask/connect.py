"""Joins a Dask cluster, or starts one, and leaves nothing behind."""

import asyncio
import logging
import tempfile
from collections.abc import Iterator
from contextlib import AsyncExitStack, ExitStack, contextmanager, suppress
from typing import Any

import dask.config
from dask.system import CPU_COUNT
from distributed import Client, Scheduler, Worker

from searchproof.config.cluster import LOCAL
from searchproof.core.errors import InputError
from searchproof.core.loop import wait
from searchproof.runner.dask.workers import DaskWorkers

_CONNECT_S = 10
_LOOPBACK: dict[str, Any] = {"host": "127.0.0.1", "port": 0, "dashboard": False, "dashboard_address": "127.0.0.1:0"}
_CONFIG = {
    "distributed.admin.large-graph-warning-threshold": "1 TB",  # the queries are large, and must travel
    "distributed.worker.profile.enabled": False,
    # Dask opens an HTTP port even with no dashboard. These leave it nothing to serve.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}


@contextmanager
def open_cluster(address: str, size: int | None) -> Iterator[DaskWorkers]:
    """Yields the cluster's workers. A local cluster has `size` of them, or one for each core."""
    opened = AsyncExitStack()
    with dask.config.set(_CONFIG), _quiet(), ExitStack() as stack:
        stack.callback(lambda: wait(opened.aclose()))
        yield wait(_open(address, size or CPU_COUNT, opened))


async def _open(address: str, size: int, opened: AsyncExitStack) -> DaskWorkers:
    scheduler = await _start_local(size, opened) if address == LOCAL else address
    try:
        client = Client(scheduler, asynchronous=True, set_as_default=False, timeout=_CONNECT_S)  # type: ignore[no-untyped-call]
        opened.push_async_callback(_leave, client)
        async with asyncio.timeout(2 * _CONNECT_S):  # Dask would wait for ever on a port that is not a scheduler's
            await client
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"no Dask scheduler could be reached at {address}: {str(error) or 'it did not answer as one'}.",
            "Check the address, which is the scheduler's own (port 8786 as a rule) and not its dashboard's.",
        ) from None
    workers = DaskWorkers(client, local=address == LOCAL)
    await workers.check_scheduler()
    opened.callback(asyncio.create_task(workers.heartbeat()).cancel)
    return workers


async def _start_local(size: int, opened: AsyncExitStack) -> str:
    """Starts a cluster and returns its address. Its workers only relay, so they run in this process and end with it."""
    folder = opened.enter_context(tempfile.TemporaryDirectory(prefix="searchproof-", ignore_cleanup_errors=True))
    scheduler = await opened.enter_async_context(Scheduler(**_LOOPBACK))
    for _ in range(size):
        worker = Worker(scheduler.address, nthreads=1, memory_limit=0, local_directory=folder, **_LOOPBACK)
        opened.push_async_callback(worker.close, executor_wait=False)
        await worker
    return str(scheduler.address)


async def _leave(client: Client) -> None:
    with suppress(OSError):
        await asyncio.wait_for(client.close(), _CONNECT_S)  # type: ignore[no-untyped-call]


@contextmanager
def _quiet() -> Iterator[None]:
    """Silences Dask's log, which has tracebacks for errors that we handle and report ourselves."""
    levels = {logger: logger.level for logger in map(logging.getLogger, ("distributed", "distributed.client"))}
    for logger in levels:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
