"""What limits a stage when a cap on a database's connections makes requests wait, on simulated time."""

import numpy as np

from searchproof.runner.open_loop.job import Schedule
from searchproof.runner.open_loop.samples import Capped
from searchproof.targets.connections import assumed_cap
from tests.support.knee import queueing, simulated_stage


def capped_stage(qps, connections, service_s, *, timeout_s=np.inf, **options):
    _, due = Schedule(qps, 2000, "even").share(0, 1)
    answered = queueing(connections / service_s, servers=connections)(due)
    done = np.minimum(answered, due + timeout_s)
    waited = (np.minimum(answered - service_s, done) - due).round(9).clip(min=0)
    options = {"failed": lambda _: answered > done, "kind": "timeout", "idle_s": 0.001} | options
    capped = Capped(assumed_cap("planted"), waited)
    return simulated_stage(qps, lambda _: done, connections=connections, saturated=True, capped=capped, **options)


def test_a_quick_database_is_not_blamed_for_the_wait_for_a_connection():
    stage = capped_stage(200, 2, 0.02)
    assert (stage.verdict, stage.limited_by) == ("inconclusive", "generator")


def test_nor_for_requests_that_timed_out_while_they_waited():
    stage = capped_stage(200, 2, 0.02, timeout_s=1)
    assert stage.errors > 1000 and stage.limited_by == "generator"


def test_a_database_that_is_slow_by_its_own_time_is_blamed_even_if_it_was_quick_with_no_load():
    assert capped_stage(200, 2, 0.2, idle_s=0.05).limited_by == "latency"
    assert capped_stage(200, 2, 0.2, timeout_s=1).limited_by == "latency"


def test_a_database_that_answers_nothing_in_time_is_blamed():
    assert capped_stage(200, 2, 5, timeout_s=1).limited_by == "errors"


def test_a_cap_excuses_neither_errors_nor_poor_recall():
    assert capped_stage(200, 2, 0.02, failed=lambda due: due > 5, kind="rejected").limited_by == "errors"
    assert capped_stage(200, 2, 0.02, scores=lambda due: np.full(len(due), 0.5)).limited_by == "recall"
