"""`searchproof serve`: starts the engines, listens, and stops when told."""

import asyncio
import logging
import os
import signal
import threading
from contextlib import AsyncExitStack, suppress

from aiohttp import web

from searchproof.config.serve import LISTENING, STOP_WITH_STDIN, ServeSettings
from searchproof.core.errors import InputError
from searchproof.core.loop import new_loop
from searchproof.files.corpus import read_corpus
from searchproof.reference.routes import application
from searchproof.reference.vector.node import LocalNode, Node
from searchproof.reference.vector.region import RegionNode
from searchproof.reference.verse.engine import VerseEngine

_LONGEST_URL = 64 << 10
_GRACE_S = 1.0


def serve(settings: ServeSettings) -> None:
    if os.environ.get(STOP_WITH_STDIN):
        threading.Thread(target=_exit_with_stdin, daemon=True).start()
    source = settings.corpus_source()
    verses = VerseEngine(read_corpus(source)) if source else None
    if verses:
        verses.fuzzy.rank([], 1)  # builds the last tier now, so that no request waits for it
    with asyncio.Runner(loop_factory=new_loop) as runner:
        runner.run(_listen(settings, verses))


async def _listen(settings: ServeSettings, verses: VerseEngine | None) -> None:
    node: Node = RegionNode(settings) if settings.peers else LocalNode(settings)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(node.close)
        await node.health()  # peers that disagree are refused before anything is served
        runner = web.AppRunner(
            application(verses, node),
            access_log=None,
            logger=logging.Logger("silent", logging.CRITICAL),  # aiohttp would quote a malformed request
            max_line_size=_LONGEST_URL,
            shutdown_timeout=_GRACE_S,
        )
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        try:
            await web.TCPSite(runner, settings.host, settings.port, backlog=4096).start()
        except (OSError, ValueError) as error:
            raise InputError(
                f"cannot listen on {settings.host} port {settings.port}: {getattr(error, 'strerror', error)}.",
                "Choose another --port or --host; --port 0 picks a free one.",
            ) from None
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            with suppress(NotImplementedError):  # on Windows, Ctrl-C cancels this task instead
                loop.add_signal_handler(number, stop.set)
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        print(f"{LISTENING}http://{host}:{runner.addresses[0][1]}", flush=True)
        await stop.wait()


def _exit_with_stdin() -> None:
    """A parent that is killed cannot stop its child, but its end of the pipe closes."""
    with suppress(OSError):
        while os.read(0, 4096):
            pass
    os._exit(0)
