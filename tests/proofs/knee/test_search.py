"""The search for the knee, and how long its stages are held, on simulated time."""

import math

import numpy as np
import pytest

from searchproof.proofs.knee.ramp.holding import CAP_REQUESTS, Step
from searchproof.proofs.knee.ramp.search import ListedRates, RateSearch, knee_of, outvoted
from tests.support.knee import held, held_up, queueing


def follow(plan, run):
    stages = []
    while (step := plan.next_step(stages)) is not None:
        stages.append(run(step))
        assert len(stages) < 40
    return stages


def climb(run, start=100, ceiling=math.inf, gate=None, hopeless=lambda stage: False):
    stages = follow(RateSearch(start, 10, ceiling, gate, hopeless), run)
    return knee_of(stages), [stage.qps for stage in stages]


def server(capacity, **options):
    return lambda step: held(step, queueing(capacity), **options)


def stalled(step):
    return held(step, queueing(10**5), sent=lambda due: held_up(due, 0.1, 1))


def frozen(step):
    return held(step, lambda sent: held_up(sent, 0.5, 1) + 0.001)


def slow_share(share, seed=0):
    """A server whose latency does not depend on the load: this share of its answers take 200 ms."""
    return lambda sent: sent + np.where(np.random.default_rng(seed).random(len(sent)) < share, 0.2, 0.01)


def once(fault, qps, otherwise):
    pending = [qps]
    return lambda step: (pending.pop() and fault(step)) if step.qps in pending else otherwise(step)


@pytest.mark.parametrize("capacity", [37, 130, 777, 1000, 5200])
def test_the_knee_is_within_ten_percent_of_a_known_capacity_and_its_interval_holds_that(capacity):
    knee, _ = climb(server(capacity))
    assert 0.9 * capacity <= knee.qps <= 1.01 * capacity
    assert knee.limited_by in ("backlog", "latency") and not knee.at_least
    assert knee.low == knee.qps and capacity < knee.high <= 1.1 * knee.qps


def test_so_it_is_with_poisson_arrivals():
    assert climb(server(3000, arrivals="poisson"))[0].qps == pytest.approx(3000, rel=0.1)


def test_it_doubles_goes_to_what_the_target_kept_up_and_confirms_the_knee():
    assert climb(server(700))[1] == [100, 200, 400, 800, 665, 725]
    assert climb(server(700), ceiling=400)[1] == [100, 200, 400, 400]


def test_a_knee_that_fails_its_confirmation_is_lowered():
    seen = []

    def tiring(step):
        seen.append(step)
        return server(700 if len(seen) < 5 else 600)(step)

    knee, rates = climb(tiring, ceiling=680)
    assert 540 <= knee.qps <= 600 and rates.count(680) == 2


def test_max_qps_bounds_it_and_the_knee_is_then_a_lower_bound():
    knee, rates = climb(server(5000), ceiling=300)
    assert (knee.qps, knee.at_least, knee.limited_by, knee.high, max(rates)) == (300, True, None, None, 300)


@pytest.mark.parametrize(("gate", "reached"), [(690, True), (720, False)])
def test_a_gate_is_tried_first(gate, reached):
    knee, rates = climb(server(700), gate=gate)
    assert rates[0] == gate and (knee.qps >= gate) == reached and knee.qps > 630


def test_a_stage_that_the_generator_spoilt_is_run_again():
    knee, rates = climb(once(stalled, 400, server(700)))
    assert knee.qps == 665 and rates.count(400) == 2


@pytest.mark.parametrize(
    ("tries", "cause"),
    [
        ([frozen, stalled, stalled, stalled], "generator"),
        ([stalled, frozen, stalled], "generator"),
        ([frozen, stalled], "latency"),
        ([frozen, stalled, frozen], "latency"),
        ([server(300), server(300), frozen], "backlog"),
    ],
)
def test_a_rate_is_put_down_to_what_most_of_its_tries_blamed(tries, cause):
    assert knee_of([run(Step(400)) for run in tries]).limited_by == cause


def test_a_generator_at_its_limit_gives_a_lower_bound():
    knee, _ = climb(lambda step: stalled(step) if step.qps > 500 else server(5000)(step))
    assert (knee.limited_by, knee.at_least) == ("generator", True) and 450 <= knee.qps <= 500


def test_it_stops_going_down_at_the_floor_or_when_load_is_not_the_cause():
    assert climb(server(5))[1] == [100, 50, 25, 12.5, 10]
    knee, rates = climb(server(5), hopeless=lambda stage: True)
    assert (knee.qps, knee.at_least, rates) == (None, False, [100, 100])


def test_a_p99_that_is_just_over_at_two_rates_ends_the_search():
    knee, rates = climb(lambda step: held(step, slow_share(0.0129)))
    assert (knee.qps, set(rates)) == (None, {100, 50})


def test_a_pass_above_a_failure_is_not_the_knee():
    stages = [server(1000)(Step(100)), server(100)(Step(200)), server(1000)(Step(400))]
    assert (knee_of(stages).qps, knee_of(stages).limited_by) == (100, "backlog")


@pytest.mark.parametrize("unlucky", [100, 400, 665])
def test_one_unlucky_stage_does_not_end_a_ramp(unlucky):
    stages = follow(RateSearch(100, 10, math.inf, None, lambda stage: True), once(frozen, unlucky, server(700)))
    assert knee_of(stages).qps == 665 and [stage.qps for stage in outvoted(stages)] == [unlucky]


def test_a_pause_every_eight_seconds_is_not_taken_for_bad_luck():
    now = 7.0

    def pausing(step):
        nonlocal now
        began = now
        stage = held(step, lambda sent: sent + 0.001 + np.maximum(0, 1 - (began + sent) % 8))
        now += stage.requests / stage.qps
        return stage

    assert climb(pausing, start=400, ceiling=800)[0].qps is None


def test_listed_rates_are_run_once_unless_a_failure_is_in_doubt():
    def rates(run, as_planned):
        return [stage.qps for stage in follow(ListedRates([100, 200, 400], as_planned), run)]

    assert rates(server(700), False) == rates(server(300), True) == [100, 200, 400]
    assert rates(server(300), False) == [100, 200, 400, 400]
    assert rates(once(frozen, 100, server(700)), True) == [100, 200, 400, 100, 100]


def test_a_clear_stage_stops_early():
    assert held(Step(50), slow_share(0)).requests == 700
    assert held(Step(50), slow_share(0.5)).requests == 100


def test_a_close_stage_goes_on_to_the_cap_and_says_so():
    stage = held(Step(200), lambda sent: sent + np.where(np.arange(len(sent)) % 100 == 0, 0.2, 0.01))
    assert (stage.requests, stage.close, stage.p99_interval_ms) == (CAP_REQUESTS, True, (10, 200))
    assert knee_of([stage]).low == 0


def test_a_length_that_the_user_gave_is_kept():
    assert held(Step(200), slow_share(0.01), stage_seconds=3).requests == 600
    assert held(Step(200), slow_share(0.5), stage_seconds=30).requests == 6000


@pytest.mark.parametrize(("share", "verdict"), [(0.0076, "pass"), (0.0129, "fail")])
def test_a_p99_five_percent_from_the_limit_gets_the_same_verdict_again(share, verdict):
    assert {held(Step(200), slow_share(share, seed)).verdict for seed in range(30)} == {verdict}


def test_recall_that_varies_near_its_floor_is_measured_for_longer_unless_repeats_would_tell_nothing():
    def noisy(due):
        return (np.random.default_rng(0).random(len(due)) < 0.955) * 1.0

    def by_query(due):
        return (np.arange(len(due)) % 25 > 0) * 1.0

    assert held(Step(200), slow_share(0), scores=noisy).requests > 5000
    stage = held(Step(200), slow_share(0), scores=by_query)
    assert (stage.requests, stage.verdict, stage.close) == (700, "pass", True)
