"""A planted HTTP server on loopback."""

import json
import socket
import struct
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Seen:
    """One request, as the server saw it."""

    method: str
    path: str
    query: dict
    headers: dict  # names in lower case
    body: bytes
    connection: socket.socket

    @classmethod
    def at(cls, method, address, headers, body, connection=None):
        url = urlsplit(address)
        return cls(method, url.path, dict(parse_qsl(url.query, keep_blank_values=True)), headers, body, connection)

    @property
    def json(self):
        return json.loads(self.body)


def as_sent(given):
    """The status, the bytes and the headers of what a `reply` gave."""
    status, content, *extra = given if isinstance(given, tuple) else (200, given)
    return status, content if isinstance(content, bytes) else json.dumps(content).encode(), extra[0] if extra else {}


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        """Clients that hang up are part of many tests."""


@contextmanager
def web_server(reply, tls=None):
    """Yields the URL of a server that answers with `reply(seen)`.

    That gives a body, `(status, body)` or `(status, body, headers)`; a body that is not bytes is sent as
    JSON. It gives None once it has dealt with `seen.connection` itself.
    """

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name.lower(): value for name, value in self.headers.items()}
            given = reply(Seen.at(self.command, self.path, headers, body, self.connection))
            if given is None:
                self.close_connection = True
                return
            status, data, extra = as_sent(given)
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **extra}.items():
                self.send_header(name, value)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(data)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

        def log_message(self, *_):
            pass

    with _Server(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def refusing_url():
    """The URL of a port that is ours, and that nothing listens on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def drips(seen):
    with suppress(OSError):
        seen.connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n")
        for _ in range(99):
            seen.connection.sendall(b" ")
            time.sleep(0.1)


def resets(seen):
    seen.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    seen.connection.close()


def free_port():
    """For a server that cannot pick its own."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        return held.getsockname()[1]
