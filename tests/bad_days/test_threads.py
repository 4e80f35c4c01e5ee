"""Proofs that are run from a thread other than the main one."""

import contextvars
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import searchproof
from searchproof.runner.closed_loop import send_all
from searchproof.targets.options import Limits
from tests.support.files import write
from tests.targets.test_local import answers


def in_a_thread(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


def outcomes(call, cases, timeout_s=30):
    limits = Limits(timeout_s=timeout_s, concurrency=1, retries=0)
    return [outcome for _, outcome in send_all(call, cases, lambda case: case, limits)]


def test_a_hung_call_times_out_and_the_next_is_answered():
    release = threading.Event()
    hung, fine = in_a_thread(lambda: outcomes(lambda case: case or release.wait(60), ["", "ok"], 0.5))
    release.set()
    assert (hung.failure.kind, fine.value) == ("timeout", "ok")


def test_hung_calls_do_not_pile_up():
    release, started = threading.Event(), []

    def hang(case):
        started.append(case)
        release.wait(60)

    failed = in_a_thread(lambda: [outcomes(hang, [number], 0.05)[0].failure for number in range(12)])
    release.set()
    assert len(started) <= 8 and all(failure.outage for failure in failed)


def test_every_call_has_the_same_thread_and_the_callers_context():
    tenant = contextvars.ContextVar("tenant")

    def work():
        tenant.set("acme")
        return [outcomes(lambda case: (threading.current_thread(), tenant.get()), [1, 2]) for _ in range(2)]

    [(thread, seen)] = {outcome.value for run in in_a_thread(work) for outcome in run}
    thread.join(30)
    assert seen == "acme" and not thread.is_alive()


@pytest.mark.parametrize("texts", [("a", "b"), ("cached", "b")])
def test_a_function_may_use_the_calling_threads_connection(texts):
    def work():
        with closing(sqlite3.connect(":memory:")) as db:
            return answers(lambda q, k: [q] if q == "cached" else db.execute("select ?", [q]).fetchone(), *texts)

    assert tuple(answer.hits[0].id for answer in in_a_thread(work)) == texts


def test_so_may_a_function_that_hides_its_errors():
    def work():
        def search(query, k):
            try:
                return db.execute("select ?", [query]).fetchone()
            except sqlite3.Error:
                return []

        with closing(sqlite3.connect(":memory:")) as db:
            return answers(search, "a", "b")

    assert [answer.hits[0].id for answer in in_a_thread(work)] == ["a", "b"]


def test_a_function_that_raises_is_called_once():
    calls = []
    [answer] = in_a_thread(lambda: answers(lambda query, k: calls.append(query) or 1 / 0, "a"))
    assert (answer.failure.kind, calls) == ("raised", ["a"])


def test_the_embedded_engine_answers():
    write("corpus.txt", "the quick brown fox\na lazy dog sleeps\n")
    assert in_a_thread(lambda: searchproof.recall_roundtrip(corpus="corpus.txt", min_pass_at_1=1)).verdict == "pass"
