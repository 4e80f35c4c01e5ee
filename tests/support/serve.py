"""Runs a real `searchproof serve` on a free port."""

import json
import os
import subprocess
import urllib.error
import urllib.request
from contextlib import contextmanager

from tests.support.cli import COMMAND


@contextmanager
def server_process(*flags, stderr=None):
    """The process and its URL, for a test that kills it or reads its output."""
    with subprocess.Popen(
        [*COMMAND, "serve", "--port", "0", *map(str, flags)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stderr,
        encoding="utf-8",
        env=os.environ | {"SEARCHPROOF_STOP_WITH_STDIN": "1"},
    ) as process:
        try:
            line = process.stdout.readline()
            assert line.startswith("listening on "), f"serve did not start: {line!r}"
            yield process, line.split()[-1]
        finally:
            process.kill()


@contextmanager
def serving(*flags):
    with server_process(*flags) as (_, url):
        yield url


def call(url, body=None, headers=None):
    """The status and parsed reply. A body makes it a POST; bytes are sent as they are."""
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        reply = opener.open(urllib.request.Request(url, data, headers or {}), timeout=120)
    except urllib.error.HTTPError as error:
        reply = error
    with reply:
        return reply.status, json.load(reply)
