import asyncio
import sqlite3
import threading
import time

import pytest

from searchproof import InputError
from searchproof.core.errors import TargetError
from searchproof.runner.closed_loop import send_all
from searchproof.runner.retry import RetryPolicy
from searchproof.targets.options import Limits

OUTAGE = TargetError("http-503", "busy", outage=True)


@pytest.fixture(params=["one by one", "threads", "async"])
def send(request):
    """Sends cases to a plain function in each of the three ways that the runner has."""

    def run(function, cases, **limits):
        async def awaited(case):
            return await asyncio.to_thread(function, case)

        call = awaited if request.param == "async" else function
        concurrency = 1 if request.param == "one by one" else 4
        return list(send_all(call, cases, lambda case: case, Limits(concurrency=concurrency, **limits)))

    return run


def test_every_case_comes_back_once_and_in_order(send):
    sent = send(lambda n: n * 2, range(3000))
    assert [(case, outcome.value) for case, outcome in sent] == [(n, n * 2) for n in range(3000)]


def test_an_outage_is_retried_and_any_other_error_is_not(send):
    tries = []

    def flaky(case):
        tries.append(case)
        if case == "broken":
            raise TargetError("http-500", "oops")
        if tries.count(case) == 1:
            raise OUTAGE
        return "ok"

    (_, busy), (_, broken) = send(flaky, ["busy", "broken"])
    assert (busy.value, broken.failure.kind, sorted(tries)) == ("ok", "http-500", ["broken", "busy", "busy"])


def test_a_target_that_is_down_is_given_up_on_and_its_cases_still_count(send):
    tries = []

    def down(case):
        tries.append(case)
        raise OUTAGE

    sent = send(down, range(20_000))
    assert len(tries) < 1100
    assert len(sent) == 20_000 and all(outcome.failure.outage for _, outcome in sent)


def test_a_call_that_hangs_times_out_and_the_rest_go_on(send):
    release = threading.Event()
    sent = send(lambda case: case or release.wait(60), [1, 0, 2], timeout_s=1, retries=0)
    release.set()
    assert [outcome.failure.kind if outcome.failure else outcome.value for _, outcome in sent] == [1, "timeout", 2]


def test_a_mistake_of_the_users_stops_the_run(send):
    def refuse(case):
        raise InputError("no such hole")

    with pytest.raises(InputError):
        send(refuse, range(5))


def test_max_qps_spaces_the_requests(send):
    started = time.monotonic()
    send(lambda case: case, range(11), max_qps=50)
    assert time.monotonic() - started >= 0.19


def test_a_plain_function_may_use_the_callers_sqlite_connection():
    database = sqlite3.connect(":memory:")
    [(_, outcome)] = send_all(lambda sql: database.execute(sql).fetchone(), ["select 7"], str, Limits(concurrency=1))
    assert outcome.value == (7,)


def test_no_more_calls_are_under_way_than_the_concurrency():
    under_way, most = set(), []

    async def call(case):
        under_way.add(case)
        most.append(len(under_way))
        await asyncio.sleep(0.002)
        under_way.remove(case)

    list(send_all(call, range(50), lambda case: case, Limits(concurrency=3)))
    assert max(most) == 3


def test_retry_after_holds_back_every_case():
    retry_policy = RetryPolicy(Limits(), clock=lambda: 100.0)
    assert retry_policy.wait_to_retry(TargetError("http-429", "slow down", True, retry_after_s=7), attempt=0) == 7
    assert retry_policy.wait_to_send() == 7


def test_a_spent_quota_stops_the_sending_at_once():
    retry_policy, spent = RetryPolicy(Limits()), TargetError("quota", "no credit left", fatal=True)
    assert retry_policy.wait_to_retry(spent, attempt=0) is None
    retry_policy.failed(spent)
    assert "no credit left" in retry_policy.gave_up.message


def test_slow_cases_among_answered_ones_never_end_the_run():
    now = [0.0]
    retry_policy = RetryPolicy(Limits(), clock=lambda: now[0])
    for _ in range(100):
        now[0] += 20
        retry_policy.failed(OUTAGE)
        retry_policy.failed(OUTAGE)
        retry_policy.answered()
    assert retry_policy.gave_up is None
