"""A stage's verdict, on simulated time."""

import numpy as np
import pytest

from tests.support.knee import held_up, queueing, simulated_stage

QUICK = queueing(10_000)


def freezing(start, seconds=1.0):
    return lambda arrived: QUICK(held_up(arrived, start, seconds))


def every(nth):
    return lambda due: np.arange(len(due)) % nth == 0


def test_a_healthy_stage_passes_with_its_figures():
    stage = simulated_stage(200, queueing(500))
    assert (stage.verdict, stage.limited_by, stage.requests, stage.errors, stage.recall) == ("pass", None, 2000, 0, 1)
    assert stage.p50_ms == stage.p999_ms == stage.max_ms == 2
    assert stage.achieved_qps == 200
    assert stage.recall_interval.n == 100  # distinct queries, however often each was asked


def test_a_frozen_server_shows_in_p99():
    stage = simulated_stage(200, freezing(4))
    assert stage.limited_by == "latency"
    assert stage.p99_ms == pytest.approx(900, rel=0.01)
    assert stage.p50_ms < 1


def test_a_freeze_at_the_end_is_not_called_a_backlog():
    assert simulated_stage(200, freezing(7.5, 3)).limited_by == "latency"


def test_a_growing_backlog_fails_though_p99_is_within_the_limit():
    stage = simulated_stage(2100, queueing(2000))
    assert stage.p99_ms < 100
    assert stage.limited_by == "backlog"
    assert stage.achieved_qps == pytest.approx(2000, rel=0.01)


def test_a_slow_server_that_keeps_up_has_no_backlog():
    stage = simulated_stage(100, queueing(1000, servers=500), requests=100)
    assert (stage.limited_by, stage.p99_ms, stage.achieved_qps) == ("latency", 500, 100)


@pytest.mark.parametrize("requests", [200, 2000])
def test_a_busy_but_healthy_queue_is_seldom_called_a_backlog(requests):
    servers = [queueing(1000, random_service=True, seed=seed) for seed in range(40)]
    stages = [simulated_stage(800, server, requests=requests, arrivals="poisson") for server in servers]
    assert sum(stage.limited_by == "backlog" for stage in stages) <= 2


def test_a_failed_request_is_infinitely_slow_and_scores_nothing():
    stage = simulated_stage(200, QUICK, failed=every(50))
    assert (stage.limited_by, stage.p99_ms, stage.errors_by_kind) == ("errors", None, {"http-503": 40})
    assert stage.recall == 0.98


def test_one_error_in_a_hundred_is_tolerated_and_shown():
    stage = simulated_stage(200, QUICK, failed=every(100))
    assert (stage.verdict, stage.errors, stage.p999_ms, stage.max_ms) == ("pass", 20, None, None)


def test_the_first_limit_that_applies_is_named():
    overloaded, poor = queueing(100), lambda due: np.full(len(due), 0.5)
    assert simulated_stage(200, overloaded, scores=poor, failed=every(10)).limited_by == "errors"
    assert simulated_stage(200, overloaded, scores=poor).limited_by == "recall"
    assert simulated_stage(200, overloaded).limited_by == "backlog"


def test_recall_exactly_at_the_floor_passes():
    assert simulated_stage(200, QUICK, scores=lambda due: np.where(every(2)(due), 0.9, 1.0)).verdict == "pass"


def test_the_worst_queries_are_named():
    stage = simulated_stage(200, QUICK, scores=lambda due: np.where(np.arange(len(due)) % 100 == 7, 0.2, 1.0))
    assert [(worst.query, worst.recall) for worst in stage.worst_queries] == [("7", 0.2)]


def test_a_generator_that_falls_behind_is_inconclusive_even_within_the_limit():
    stage = simulated_stage(2000, QUICK, sent=lambda due: due * 1.05)
    assert stage.p99_ms < 100
    assert (stage.verdict, stage.limited_by) == ("inconclusive", "generator")


def test_the_server_is_not_blamed_for_a_stall_of_the_generator():
    stage = simulated_stage(200, QUICK, sent=lambda due: held_up(due, 4, 0.5))
    assert (stage.verdict, stage.limited_by, stage.lateness_max_ms) == ("inconclusive", "generator", 500)


def test_nor_for_the_queue_that_the_burst_after_a_short_stall_makes():
    stage = simulated_stage(400, queueing(500), requests=8000, sent=lambda due: held_up(due, 4, 0.18))
    assert stage.lateness_p99_ms == 0 and stage.p99_ms > 100
    assert stage.limited_by == "generator"


def test_nor_for_shedding_that_burst():
    burst = {"sent": lambda due: held_up(due, 4, 0.5), "failed": lambda due: (due >= 4) & (due < 4.4)}
    assert simulated_stage(200, QUICK, **burst).limited_by == "generator"


def test_nor_for_replies_that_lay_unread():
    unread = np.where(np.arange(2000) // 50 == 9, 0.3, 0)
    assert simulated_stage(200, lambda sent: QUICK(sent) + unread, unread=unread).limited_by == "generator"


def test_nor_for_this_machine_running_out_of_ports():
    assert simulated_stage(200, QUICK, failed=every(5), kind="generator").limited_by == "generator"


def test_nor_for_a_rate_that_needs_more_threads_than_there_are():
    connections = {"connections": 64, "saturated": True}
    assert simulated_stage(2000, queueing(1280, servers=64), idle_s=0.05, **connections).limited_by == "generator"
    assert simulated_stage(2000, queueing(1280), idle_s=0.001, **connections).limited_by == "backlog"


def test_nor_for_a_driver_that_fills_the_generators_core():
    swamped = {"idle_s": 0.001, "connections": 64, "saturated": True}
    assert simulated_stage(2000, queueing(1280), driver_busy=0.95, **swamped).limited_by == "generator"
    assert simulated_stage(2000, queueing(1280), driver_busy=0.3, **swamped).limited_by == "backlog"


def test_a_stall_of_the_generator_does_not_excuse_a_server_that_fails_anyway():
    stall = {"sent": lambda due: held_up(due, 1, 0.2)}
    assert simulated_stage(200, freezing(6), **stall).limited_by == "latency"
    assert simulated_stage(200, QUICK, scores=lambda due: np.full(len(due), 0.9), **stall).limited_by == "recall"
    assert simulated_stage(200, QUICK, failed=every(10), **stall).limited_by == "errors"
