"""The search for the knee, on simulated time."""

import math

import pytest

from searchproof.proofs.knee.ramp.search import RateSearch, knee_of
from tests.support.knee import held_up, queueing, simulated_stage


def climb(run, start=100, ceiling=math.inf, gate=None, hopeless=lambda stage: False):
    search, stages = RateSearch(start, 10, ceiling, gate, hopeless), []
    while (qps := search.next_rate(stages)) is not None:
        stages.append(run(qps))
        assert len(stages) < 40
    return knee_of(stages), [stage.qps for stage in stages]


def server(capacity, **options):
    return lambda qps: simulated_stage(qps, queueing(capacity), requests=max(2000, int(qps * 5)), **options)


def stalled(qps):
    return simulated_stage(qps, queueing(10**5), sent=lambda due: held_up(due, 0.1, 1))


@pytest.mark.parametrize("capacity", [37, 130, 777, 1000, 5200])
def test_the_knee_is_within_ten_percent_of_a_known_capacity(capacity):
    knee, _ = climb(server(capacity))
    assert 0.9 * capacity <= knee.qps <= 1.01 * capacity
    assert knee.limited_by in ("backlog", "latency") and not knee.at_least


def test_so_it_is_with_poisson_arrivals():
    assert climb(server(3000, arrivals="poisson"))[0].qps == pytest.approx(3000, rel=0.1)


def test_it_doubles_bisects_and_confirms():
    assert climb(server(700))[1] == [100, 200, 400, 800, 566, 673, 734, 673]


def test_a_knee_that_fails_its_confirmation_is_lowered():
    seen = []

    def tiring(qps):
        seen.append(qps)
        return server(700 if len(seen) < 8 else 600)(qps)

    knee, rates = climb(tiring)
    assert 540 <= knee.qps <= 600 and rates.count(knee.qps) == 2


def test_max_qps_bounds_it_and_the_knee_is_then_a_lower_bound():
    knee, rates = climb(server(5000), ceiling=300)
    assert (knee.qps, knee.at_least, knee.limited_by, max(rates)) == (300, True, None, 300)


def test_a_gate_between_two_stages_is_tried_itself():
    assert climb(server(700), gate=690)[0].qps == 690


def test_a_stage_that_the_generator_spoilt_is_run_again():
    spoilt = [400]
    knee, rates = climb(lambda qps: stalled(spoilt.pop()) if qps in spoilt else server(700)(qps))
    assert knee.qps == 673 and rates.count(400) == 2


def test_a_generator_at_its_limit_gives_a_lower_bound():
    knee, _ = climb(lambda qps: stalled(qps) if qps > 500 else server(5000)(qps))
    assert (knee.limited_by, knee.at_least) == ("generator", True) and 450 <= knee.qps <= 500


def test_it_stops_going_down_at_the_floor_or_when_load_is_not_the_cause():
    assert climb(server(5))[1] == [100, 50, 25, 12.5, 10]
    knee, rates = climb(server(5), hopeless=lambda stage: True)
    assert (knee.qps, knee.at_least, rates) == (None, False, [100])


def test_a_pass_above_a_failure_is_not_the_knee():
    stages = [server(1000)(100), server(100)(200), server(1000)(400)]
    assert (knee_of(stages).qps, knee_of(stages).limited_by) == (100, "backlog")
