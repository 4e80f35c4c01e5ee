"""The ordinary HTTP client: kept-alive connections to one target, with its headers, proxy and trust."""

import asyncio
import base64
import ipaddress
import re
import socket
import ssl
import sys
import urllib.request
from contextlib import suppress
from pathlib import Path
from typing import Literal, Self
from urllib.parse import unquote, urlsplit

import aiohttp
from yarl import URL

from searchproof.core.errors import InputError, TargetError
from searchproof.core.limits import MAX_REPLY_BYTES
from searchproof.core.loop import wait
from searchproof.core.secrets import public_url, redact
from searchproof.core.version import __version__
from searchproof.targets.failures import too_large
from searchproof.targets.http.budget import ReplyBudget
from searchproof.targets.http.messages import Request, Response
from searchproof.targets.http.signing import aws_signer
from searchproof.targets.options import TargetOptions

_MOST_REDIRECTS = 5
_PLAIN_HEADERS = {"User-Agent": f"searchproof/{__version__}", "Accept": "application/json"}


class HttpOptions(TargetOptions, frozen=True, kw_only=True):
    url: str
    headers: dict[str, str] = {}
    proxy: str | None = None  # by default, the one that the environment names
    ca_file: Path | None = None  # a private certificate authority
    aws_service: Literal["es", "aoss"] | None = None  # signs each request, for managed OpenSearch or for Serverless
    aws_region: str | None = None  # by default, that of the environment or the profile


class HttpClient:
    """`url` is the target's, without any login typed into it: that is among the `headers`."""

    def __init__(self, options: HttpOptions, headers: dict[str, str] | None = None) -> None:
        self.url, login = _split_login(options.url)
        self.headers = _merged(_PLAIN_HEADERS, login, headers or {}, options.headers)
        self.proxy = _with_scheme(options.proxy or _environment_proxy(self.url))
        self.tls = _trust(options.ca_file)
        self.signer = aws_signer(options.aws_service, options.aws_region, self.headers)
        self._timeout_s = options.timeout_s
        self._budget = ReplyBudget()
        self._session: aiohttp.ClientSession | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._session:
            wait(self._session.close())

    def fetch(self, request: Request, timeout_s: float | None = None) -> Response:
        """Send one request and block: for setting up and looking around, not for cases."""
        limit = timeout_s or self._timeout_s
        try:
            return wait(asyncio.wait_for(self.send(request), limit))
        except TimeoutError:
            raise TargetError("timeout", f"{_host(request)} gave no answer in {limit:g} s.", True) from None

    async def send(self, request: Request) -> Response:
        """Send a request and follow its redirects. The caller sets the time limit."""
        headers = _merged(self.headers, dict(request.headers)) if request.headers else self.headers
        signer = self.signer
        for _ in range(_MOST_REDIRECTS + 1):
            response = await self._send_once(*(signer.sign(request, headers) if signer else (request, headers)))
            if response.status not in (301, 302, 303, 307, 308) or "location" not in response.headers:
                return response
            here = URL(request.url, encoded=True)
            try:
                there = here.join(URL(response.headers["location"]))
                elsewhere = there.origin() != here.origin() and there.origin() != here.origin().with_scheme("https")
            except ValueError:
                return response
            body = None if response.status == 303 else request.body
            if elsewhere:
                if _holds_a_secret(there.query_string) or _holds_a_secret(
                    body.decode(errors="replace") if body else ""
                ):
                    problem = f"{_host(request)} redirects to {there.origin()}, which would be sent a credential."
                    raise TargetError("redirects", f"{problem} If you trust it, make that the target's URL.")
                headers, signer = _merged(_PLAIN_HEADERS, dict(request.headers) if body else {}), None
            request = Request("GET" if response.status == 303 else request.method, str(there), body, request.headers)
        raise TargetError("redirects", f"{_host(request)} redirected more than {_MOST_REDIRECTS} times.")

    async def _send_once(self, request: Request, headers: dict[str, str]) -> Response:
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self.tls or True),
            timeout=aiohttp.ClientTimeout(total=None),
            cookie_jar=aiohttp.DummyCookieJar(),  # one case must not colour the next
        )
        try:
            async with self._session.request(
                request.method,
                URL(request.url, encoded=True),
                data=request.body,
                headers=headers,
                proxy=self.proxy,
                allow_redirects=False,
            ) as reply:
                return Response(reply.status, await _read(reply, self._budget), reply.headers)
        except aiohttp.ClientSSLError as error:
            reason = getattr(error, "certificate_error", None) or error.os_error
            message = f"TLS with {_host(request)} failed: {reason}. For a private authority, set ca_file."
            raise TargetError("tls", message, fatal=True) from None
        except aiohttp.ClientConnectorError as error:
            what = "proxy" if isinstance(error, aiohttp.ClientProxyConnectionError) else "target"
            message = f"could not connect to {error.host}:{error.port} ({error.strerror}). Is the {what} running?"
            raise TargetError("refused", message, outage=True) from None
        except aiohttp.ClientHttpProxyError as error:
            message = f"the proxy answered {error.status} when asked for {_host(request)}."
            raise TargetError("proxy", message, outage=error.status >= 500) from None
        except (aiohttp.ClientResponseError, ValueError) as error:
            reason = getattr(error, "message", type(error).__name__)
            raise TargetError("not-http", f"{_host(request)} did not answer in HTTP: {reason}", outage=True) from None
        except (aiohttp.ClientError, OSError) as error:
            message = f"the connection to {_host(request)} broke ({type(error).__name__})."
            raise TargetError("reset", message, outage=True) from None


async def _read(reply: aiohttp.ClientResponse, budget: ReplyBudget) -> bytes:
    chunks, size, turn = list[bytes](), 0, asyncio.Event()
    _acknowledge_at_once(reply)
    try:
        while chunk := await reply.content.readany():
            chunks.append(chunk)
            size += len(chunk)
            if size > MAX_REPLY_BYTES:
                raise too_large()
            if budget.must_wait(turn, size, turn.set):
                await turn.wait()
                turn.clear()
        return b"".join(chunks)
    finally:
        chunks.clear()  # an error's traceback would keep them
        budget.release(turn)


def _acknowledge_at_once(reply: aiohttp.ClientResponse) -> None:
    """Some servers hold the body back until their headers are acknowledged, which Linux would put off for 40 ms."""
    transport = reply.connection and reply.connection.transport  # there is none once the whole body has come
    if transport and sys.platform == "linux":
        with suppress(OSError):
            transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)


def _holds_a_secret(text: str) -> bool:
    return redact(text) != text


def _host(request: Request) -> str:
    return urlsplit(request.url).netloc


def _merged(*layers: dict[str, str]) -> dict[str, str]:
    merged = dict({name.lower(): (name, value.strip()) for layer in layers for name, value in layer.items()}.values())
    for name, value in merged.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) or re.search(r"[\r\n\0]", value):
            raise InputError(f'the header "{name}" cannot be sent.', "Remove the line break or odd character.")
    return merged


def _split_login(url: str) -> tuple[str, dict[str, str]]:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise InputError(
            f'"{public_url(url)}" is not an HTTP URL.',
            "Write it like http://host:port/path. In a password, write / as %2F, ? as %3F and # as %23.",
        )
    login, at, _ = parts.netloc.rpartition("@")
    if not at:
        return url, {}
    pair = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
    return url.replace(f"{login}@", "", 1), {"Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}


def _environment_proxy(url: str) -> str | None:
    parts = urlsplit(url)
    try:
        local = ipaddress.ip_address(parts.hostname or "").is_loopback
    except ValueError:
        local = parts.hostname == "localhost"
    proxy = None if local else urllib.request.getproxies().get(parts.scheme)
    return None if proxy is None or urllib.request.proxy_bypass(parts.netloc) else proxy


def _with_scheme(proxy: str | None) -> str | None:
    """`host:3128` is how many write a proxy."""
    if proxy is None:
        return None
    url = proxy if "://" in proxy else f"http://{proxy}"
    public = public_url(url)
    if not url.startswith(("http://", "https://")):
        raise InputError(f"the proxy {public} is not an HTTP proxy.", 'Give one like proxy = "http://host:3128".')
    return url


def _trust(ca_file: Path | None) -> ssl.SSLContext | None:
    if ca_file is None:
        return None
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise InputError(f"{ca_file} cannot be used as ca_file: {error}.", "Give a PEM certificate.") from None
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # new in Python 3.13, and few home-made authorities meet it
    return context
