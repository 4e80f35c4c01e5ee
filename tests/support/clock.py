"""A fake clock for the open loop. Everything runs on the test's thread, and time passes only while all of it waits."""

import asyncio
import selectors
import sys
import time
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import count
from unittest import mock

import searchproof.proofs.knee.command  # noqa: F401 (its modules must be loaded before they can be patched)
from searchproof.core import loop
from searchproof.core.threads import in_thread
from searchproof.runner.open_loop import pacer
from searchproof.runner.retry import RetryPolicy
from searchproof.targets.http import served
from searchproof.targets.http.messages import Response
from tests.support.web import Seen, as_sent

CALL_S = 0.001  # what a call to the target takes, beside its own sleeps
_TIMED = ("searchproof.proofs.knee", "searchproof.runner.open_loop")
_TIMED += ("searchproof.runner.closed_loop", "searchproof.runner.workers.opening")


class FakeClock:
    """Stands in for the `time` module. A target that sleeps must call `sleep` here, and none may use a socket."""

    def __init__(self):
        self.now = 1000.0
        self.servers, self._ports = {}, count(1)

    @contextmanager
    def web_server(self, reply):
        """As `web_server`, for the routes of `serve`. No socket is opened: its requests are calls."""
        url = f"http://127.0.0.1:{next(self._ports)}"
        with mock.patch.dict(self.servers, {url: reply}):
            yield url

    def time(self):
        return self.now

    monotonic = perf_counter = time

    def process_time(self):
        return 0.0

    def sleep(self, seconds):
        self.now += seconds

    async def in_thread(self, function, *arguments):
        """Makes the call at once, and takes back the time that it slept, since a thread holds up nobody else."""
        began = self.now
        try:
            self.now += CALL_S
            return function(*arguments)
        finally:
            took, self.now = self.now - began, began
            await asyncio.sleep(took)


class _Client(AbstractContextManager):
    def __init__(self, servers, options):
        self.url, self._reply = options.url, servers[options.url]

    def __exit__(self, *_):
        pass

    def fetch(self, request, timeout_s=None):
        return Response(*as_sent(self._reply(Seen.at(request.method, request.url, {}, request.body))))


def _search(client, build, read, outline):
    return lambda query: read(client.fetch(build(query)))


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self, clock):
        class Skipping(selectors.SelectSelector):
            def select(self, timeout=None):
                assert timeout is not None, "everything waits for something that is not on the fake clock"
                clock.sleep(timeout)
                return []

        super().__init__(Skipping())
        self.time = clock.time


class _Work:
    """What `run_coroutine_threadsafe` returns. Waiting for it is what runs the loop."""

    def exception(self, timeout=None):
        """Nothing happens before `result` runs the loop, so there is nothing to wait for."""

    def __init__(self, work, on):
        self._loop, self._task = on, on.create_task(work)
        self.cancel = self._task.cancel

    def result(self):
        return self._loop.run_until_complete(self._task)


@contextmanager
def fake_clock(monkeypatch):
    clock = FakeClock()
    fake_loop = _Loop(clock)
    fakes = {
        "time": (time, clock),
        "clock": (time.perf_counter, clock.time),
        "in_thread": (in_thread, clock.in_thread),
        "shared_loop": (loop.shared_loop, lambda: fake_loop),
    }
    with monkeypatch.context() as patch:
        for module in [loop, *(module for name, module in sys.modules.items() if name.startswith(_TIMED))]:
            for name, (real, fake) in fakes.items():
                if getattr(module, name, None) is real:
                    patch.setattr(module, name, fake)
        patch.setattr(asyncio, "run_coroutine_threadsafe", _Work)
        patch.setattr(RetryPolicy.__init__, "__defaults__", (clock.time,))
        patch.setattr(pacer, "_timerfd", pacer._loop_timer)
        patch.setattr(served, "HttpClient", partial(_Client, clock.servers))
        patch.setattr(served, "HttpSearch", _search)
        try:
            yield clock
        finally:
            fake_loop.close()
