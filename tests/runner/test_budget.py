"""How queries are shared, how a sample is spread, and what a log is told of a run's progress."""

from itertools import islice, pairwise

import pytest

from searchproof.analysis.spread import head_and_tail, spread
from searchproof.runner.budget import Need, QueryBudget, share_of_the_first, spending
from searchproof.runner.progress import progress, whole_progress


@pytest.mark.parametrize(("needs", "share"), [
    ([Need(1000, weight=3), Need(1000)], 300),
    ([Need(1000), Need(50)], 350),  # what the other does not need
    ([Need(1000), Need(1000, least=390)], 10),
    ([Need(100), Need(100)], 200),  # a surplus, in case it needs more than it said
])  # fmt: skip
def test_queries_are_shared_by_weight_within_what_each_part_needs(needs, share):
    assert share_of_the_first(needs, 400) == pytest.approx(share, abs=0.1)


@pytest.mark.parametrize("cost", [1, 3, 8])
def test_batches_end_with_the_allowance_whatever_a_case_costs(cost):
    with spending(1000, budget := QueryBudget()) as allowance:
        for batch in allowance.in_batches(range(10_000)):
            budget.add(cost * len(batch))
    assert 1000 - cost < budget.sent <= 1000


@pytest.mark.parametrize("size", [1, 2, 960, 1024, 2999])
def test_a_spread_has_every_item_once(size):
    assert sorted(spread(range(size), "turn")) == list(range(size))


@pytest.mark.parametrize("taken", [10, 57, 300])
def test_any_start_of_a_spread_leaves_no_long_gap(taken):
    first = sorted(islice(spread(range(30_000), "turn"), taken))
    assert max(later - earlier for earlier, later in pairwise([0, *first, 30_000])) < 3 * 30_000 / taken


def test_a_log_gives_its_head_and_a_sample_of_its_tail():
    head, tail = head_and_tail(range(100), list(map(str, range(100))), 8, "turn")
    assert head == [99, 98, 97, 96, 95, 94]
    assert len(set(tail) - set(head)) == 2


def test_a_log_is_told_the_time_left_every_half_minute_from_the_first_query(capsys):
    now = [0]
    with whole_progress(100, clock=lambda: now[0]) as advance, progress("rules"):
        for now[0] in range(500, 550, 10):
            advance(10)
    assert capsys.readouterr().err == "rules: 40 of about 100 queries, 45 s left\n"
