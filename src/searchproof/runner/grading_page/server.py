"""Serves the grading page on loopback until the judge stops. It refuses requests from any other page."""

import sys
import threading
import webbrowser
from importlib.resources import files
from typing import Any, Protocol

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from searchproof.config.values import Natural
from searchproof.core.errors import InputError
from searchproof.core.loop import wait
from searchproof.runner.models.grades import TOP_GRADE
from searchproof.runner.progress import notice

_HOST = "127.0.0.1"
_FILES = {
    "/": ("page.html", "text/html"),
    "/page.js": ("page.js", "text/javascript"),
    "/page.css": ("page.css", "text/css"),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class GradingState(Protocol):
    """What the page shows and saves. It knows a list only by its column."""

    run: str  # a tab that was left open from an earlier run has another, and cannot stop this one

    def overview(self) -> dict[str, Any]:
        """Returns the `judge`, the `sitting`, the `run`, the `question`, the `grades` and what is `done`."""

    def done(self) -> list[bool]:
        """Returns, for each query, whether every list that needs a grade has one."""

    def query(self, index: int) -> dict[str, Any]:
        """Returns the `query`, what is `expected`, and the `lists`, each with its `hits` and its `grade`."""

    def save(self, page_id: str, index: int, column: int, grade: int) -> None:
        """Stores one grade. Raises `LookupError` for a list that this page never showed."""


class _Click(msgspec.Struct):
    sitting: str  # a page that was left open from another has its columns in another order
    query: Natural
    column: Natural
    grade: Natural


class _StopRequest(msgspec.Struct):
    run: str | None = None


def serve_until_stopped(state: GradingState, port: int) -> bool:
    """Returns whether Ctrl-C ended it while grades were still owed."""
    stopped = threading.Event()
    runner = web.AppRunner(_application(state, stopped), access_log=None, shutdown_timeout=1)
    url = wait(_start(runner, port))
    interrupted = False
    try:
        notice(f"Judge at {url}\nEach grade is saved as it is given. Stop on the page, or with Ctrl-C.", always=True)
        if sys.stderr.isatty():
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        while not stopped.wait(0.2):  # in steps, since Windows cannot interrupt a wait
            pass
    except KeyboardInterrupt:
        interrupted = not all(state.done())
    finally:
        wait(runner.cleanup())
    return interrupted


async def _start(runner: web.AppRunner, port: int) -> str:
    await runner.setup()
    try:
        await web.TCPSite(runner, _HOST, port).start()
    except OSError as error:
        await runner.cleanup()
        raise InputError(f"the page cannot use port {port}: {error.strerror}.", "Choose another --port.") from None
    return f"http://{_HOST}:{runner.addresses[0][1]}/"


def _application(state: GradingState, stopped: threading.Event) -> web.Application:
    async def file(request: web.Request) -> web.Response:
        name, kind = _FILES[request.path]
        return web.Response(body=files(__package__).joinpath(name).read_bytes(), content_type=kind, charset="utf-8")

    async def overview(_: web.Request) -> web.Response:
        return _json(state.overview())

    async def query(request: web.Request) -> web.Response:
        return _json(state.query(int(request.match_info["index"])))

    async def grade(request: web.Request) -> web.Response:
        click = msgspec.json.decode(await request.read(), type=_Click)
        if click.grade > TOP_GRADE:
            raise LookupError
        state.save(click.sitting, click.query, click.column, click.grade)
        return _json(state.overview())

    async def stop(request: web.Request) -> web.Response:
        if msgspec.json.decode(await request.read(), type=_StopRequest).run in (None, state.run):
            stopped.set()
        return _json({})

    application = web.Application(middlewares=[_guard])
    application.add_routes([web.get(path, file) for path in _FILES])
    application.add_routes([web.get("/overview", overview), web.get("/queries/{index:[0-9]{1,9}}", query)])
    application.add_routes([web.post("/grade", grade), web.post("/stop", stop)])
    return application


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        response = await handler(request) if _from_our_page(request) else _json({"error": "another origin"}, 403)
    except (LookupError, msgspec.MsgspecError):
        response = _json({"error": "There is no such list or grade. Reload the page."}, 400)
    except InputError as error:
        response = _json({"error": str(error)}, 409)
    response.headers.update(_HEADERS)
    return response


def _from_our_page(request: web.Request) -> bool:
    """Returns whether our own page sent the request.

    Any site that the judge has open can send requests to loopback, or point a host name of its own at it.
    """
    host = request.headers.get("Host", "")
    following_a_link = (
        request.method == "GET" and request.path == "/" and request.headers.get("Sec-Fetch-Dest") == "document"
    )
    return (
        host.rsplit(":", 1)[0] in (_HOST, "localhost")  # any port, which a tunnel may change
        and request.headers.get("Origin", f"http://{host}") == f"http://{host}"
        and (request.headers.get("Sec-Fetch-Site", "none") in ("same-origin", "none") or following_a_link)
        and (request.method != "POST" or request.content_type == "application/json")
    )


def _json(value: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), status=status, content_type="application/json")
