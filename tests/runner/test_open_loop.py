"""The open-loop generator and its HTTP client, against planted servers."""

import asyncio
import gzip
import json
import socket
import ssl
import struct
import threading
import time
from collections import Counter
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import trustme

from searchproof import InputError
from searchproof.core.errors import TargetError
from searchproof.core.limits import MAX_REPLY_BYTES
from searchproof.core.search import Query
from searchproof.runner.open_loop import pacer
from searchproof.runner.open_loop.job import Load, Schedule
from searchproof.runner.workers.opening import ThisProcess, open_workers
from searchproof.targets.connections import SERVER_FULL
from searchproof.targets.spec import TargetSpec
from tests.support.web import refusing_url, web_server

QUERIES = [Query(f"q{number}") for number in range(7)]
BODY = b'{"results": [{"id": "a"}]}'


def spec(kind, **table):
    return TargetSpec("planted", kind, table, Path(), None, {})


def load(url, requests=20, qps=200, workers=None, **table):
    target = spec("http", url=url + "/s?q={query}", **{"timeout_s": 60} | table)
    return Load(target, QUERIES, Schedule(qps, requests)).run_on(workers or ThisProcess())


def outcomes(samples):
    replies = [samples.replies[place] for place in samples.reply]
    return [reply.failure.kind if reply.failure else reply.hits[0].id for reply in replies]


def echo(seen):
    return {"results": [{"id": seen.query["q"]}]}


def raw(*parts, pause=0.0):
    def reply(seen):
        for part in parts:
            seen.connection.sendall(part)
            time.sleep(pause)

    return reply


def reset(seen):
    seen.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    seen.connection.shutdown(socket.SHUT_RDWR)


def test_shares_of_a_schedule_make_up_the_whole():
    for arrivals in ("even", "poisson"):
        schedule = Schedule(100, 1000, arrivals, seed=1)
        shares = np.concatenate([schedule.share(worker, 3)[1] for worker in range(3)])
        assert (np.sort(shares) == schedule.share(0, 1)[1]).all()
    gaps = np.diff(schedule.share(0, 1)[1])
    assert gaps.mean() == pytest.approx(0.01, rel=0.01) and gaps.std() == pytest.approx(0.01, rel=0.15)


def test_requests_go_out_though_none_has_been_answered_and_are_timed_from_when_they_were_due():
    everyone = threading.Barrier(40, timeout=50)
    with web_server(lambda seen: everyone.wait() * 0 or echo(seen)) as url:
        samples = load(url, requests=40, qps=100)
    assert outcomes(samples) == [f"q{number % 7}" for number in range(40)]
    assert (samples.latency >= 0.39 - samples.due).all() and (samples.late >= 0).all()


def test_a_function_runs_on_threads_whatever_its_closed_loop_concurrency():
    everyone = threading.Barrier(20, timeout=50)
    calls = count()

    def search(query, k):
        if next(calls):  # the first call only opens a lane
            everyone.wait()
        return [query]

    samples = Load(spec("python", function=search), QUERIES, Schedule(100, 20)).run_on(ThisProcess())
    assert outcomes(samples) == [f"q{number % 7}" for number in range(20)]


def test_the_loops_own_timer_keeps_the_schedule_where_there_is_no_timerfd(monkeypatch):
    monkeypatch.setattr(pacer, "_timerfd", pacer._loop_timer)
    with web_server(echo) as url:
        samples = load(url)
    assert not samples.failed.any() and (samples.late >= 0).all()


def test_a_stall_of_the_generator_is_recorded_as_its_own(clock):
    async def search(query, k):
        if query == "q3":
            clock.sleep(0.3)  # holds up the loop that the generator runs on
        await asyncio.sleep(0.1)
        return [query]

    samples = Load(spec("python", function=search), QUERIES, Schedule(50, 7)).run_on(ThisProcess())
    assert samples.latency[2] > 0.3
    assert samples.late.max() > 0.2 and samples.unread.max() > 0.05


def test_connections_are_kept_alive():
    ports = set()
    with web_server(lambda seen: ports.add(seen.connection.getpeername()) or echo(seen)) as url:
        target = spec("http", url=url + "/s?q={query}")
        samples = Load(target, QUERIES, Schedule(500, 50), connections=2).run_on(ThisProcess())
    assert len(ports) <= 2 and not samples.failed.any()


CLOSE = b"HTTP/1.1 200 OK\r\nConnection: close\r\n"
ZIPPED = gzip.compress(BODY)


@pytest.mark.parametrize(
    "reply",
    [
        raw(CLOSE + b"Transfer-Encoding: chunked\r\n\r\n5\r\n" + BODY[:5], b"\r\n15\r\n" + BODY[5:] + b"\r\n0\r\n\r\n"),
        lambda seen: (200, ZIPPED, {"Content-Encoding": "gzip"}),
        lambda seen: (200, BODY, {"Connection": "close"}),
        raw(b"HTTP/1.0 200 OK\r\n", b"\r\n" + BODY[:9], BODY[9:], pause=0.002),
        raw(b"HTTP/1.1 100 Continue\r\n\r\n", CLOSE + b"Content-Length: 26\r\n\r\n" + BODY),
    ],
    ids=["chunked", "gzip", "closing", "until the end", "interim"],
)
def test_replies_are_read_however_they_are_framed(reply):
    with web_server(reply) as url:
        assert outcomes(load(url)) == ["a"] * 20


def test_tls_with_a_private_authority_and_the_targets_headers():
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path("ca.pem")
    with web_server(lambda seen: {"results": [seen.headers["x-shop"]]}, tls) as url:
        assert outcomes(load(url, 5, ca_file="ca.pem", headers={"X-Shop": "books"})) == ["books"] * 5
        assert outcomes(load(url, 5)) == ["tls"] * 5


def test_a_proxy_is_used():
    with web_server(echo) as proxy, refusing_url() as url:
        assert outcomes(load(url, 3, proxy=proxy)) == ["q0", "q1", "q2"]


def test_a_connection_closed_just_as_it_is_used_is_not_an_error():
    calls = count()
    with web_server(lambda seen: None if next(calls) == 5 else echo(seen)) as url:
        samples = load(url)
    assert (samples.failed.sum(), samples.resent) == (0, 1)


def test_sending_again_does_not_hide_a_server_that_often_resets():
    calls = count()
    with web_server(lambda seen: reset(seen) if next(calls) % 5 == 0 else echo(seen)) as url:
        assert Counter(outcomes(load(url, 50)))["reset"] >= 5


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (lambda seen: (503, b"busy"), "http-503"),
        (lambda seen: b"<html>Sign in</html>", "bad-reply"),
        (lambda seen: b'{"results": [{"id": 1, "score": NaN}]}', "bad-reply"),
        (lambda seen: {"hits": []}, "bad-reply"),
        (lambda seen: b"[" * 100_000, "bad-reply"),
        (lambda seen: ZIPPED[:12] + b"\xff" * 20, "bad-reply"),
        (lambda seen: {"results": ["a"], "partial": True}, "partial"),
        (lambda seen: (302, b"", {"Location": seen.path}), "http-302"),
        (raw(b"SSH-2.0-OpenSSH\r\n"), "not-http"),
        (raw(CLOSE + b"Content-Length: 99\r\n\r\n" + BODY), "reset"),
        (reset, "reset"),
    ],
)
def test_a_bad_reply_is_an_error_of_its_kind(reply, kind):
    with web_server(reply) as url:
        samples = load(url, 5)
    assert outcomes(samples) == [kind] * 5 and np.isinf(samples.latency).all()


def test_a_reply_past_the_limit_is_refused_zipped_or_not():
    huge = bytes(MAX_REPLY_BYTES + (1 << 20))
    for body in (huge, gzip.compress(huge, 1)):
        with web_server(lambda seen, body=body: body) as url:
            assert outcomes(load(url, 1)) == ["too-large"]


def test_a_reply_that_drips_times_out():
    with web_server(raw(CLOSE + b"Content-Length: 9999\r\n\r\n", *[b" "] * 2000, pause=0.05)) as url:
        assert outcomes(load(url, 3, timeout_s=0.3)) == ["timeout"] * 3


def test_a_refused_connection_is_an_error():
    with refusing_url() as url:
        assert outcomes(load(url, 3)) == ["refused"] * 3


def test_a_function_that_hangs_times_out_and_one_that_raises_is_an_error():
    released = threading.Event()
    hanging = spec("python", function=lambda query, k: released.wait(), timeout_s=0.2)
    assert outcomes(Load(hanging, QUERIES, Schedule(100, 3)).run_on(ThisProcess())) == ["timeout"] * 3
    released.set()
    raising = spec("python", function=lambda query, k: json.loads(query))
    assert outcomes(Load(raising, QUERIES, Schedule(100, 3)).run_on(ThisProcess())) == ["raised"] * 3


def test_workers_share_one_schedule_and_their_samples_merge_raw():
    with web_server(echo) as url, open_workers(2) as workers:
        samples = load(url, requests=31, workers=workers)
        assert outcomes(load(url, requests=1, workers=workers)) == ["q0"]
        with pytest.raises(InputError, match="python:module:function"):
            Load(spec("python", function=lambda query, k: []), QUERIES, Schedule(1, 1)).run_on(workers)
    assert outcomes(samples) == [f"q{number % 7}" for number in range(31)]
    assert samples.worker.tolist() == [number % 2 for number in range(31)]
    assert samples.due == pytest.approx(np.arange(31) / 200)


def test_a_connection_that_a_full_database_refuses_is_the_generators_failure():
    def search(query, k):
        raise TargetError(SERVER_FULL, "too many clients already", outage=True)

    samples = Load(spec("python", function=search), QUERIES, Schedule(100, 3)).run_on(ThisProcess())
    assert outcomes(samples) == ["generator"] * 3
