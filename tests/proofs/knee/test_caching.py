"""A ramp's queries repeat, so a result cache must not sign off a rate."""

import pytest

import searchproof
from tests.support.files import write_jsonl
from tests.support.knee import DIM, ITEMS, corpus, ranked

VECTORS = corpus()
QUICK = {"qps": 100, "stage_seconds": 1, "min_qps": 100, "sample": 20}


def caching(clock, search, cost_s):
    answers = {}

    def cached(query, k):
        if (key := (str(query), k)) not in answers:
            clock.sleep(cost_s)
            answers[key] = search(query, k)
        return answers[key]

    return cached


def sources(name, count=1):
    """Returns a search, and the settings that make its queries."""
    if name == "vectors":
        return lambda vector, k: ranked(VECTORS, vector)[:k], {"items": ITEMS, "dim": DIM, "skip_insert": True}
    rows = [{"id": f"r{n}", "text": f"row r{n}", "count": count} for n in range(20)]
    return lambda query, k: query.split()[1:], {name: write_jsonl("rows.jsonl", rows)}


@pytest.mark.parametrize("source", ["vectors", "corpus", "queries"])
def test_a_rate_that_rests_on_a_cache_is_not_signed_off_even_by_a_second_run(clock, source):
    search, settings = sources(source)
    target = caching(clock, search, 0.02)
    searchproof.knee(target=caching(clock, search, 0), **settings, **QUICK).assert_passed()
    for query in [] if source == "vectors" else [f"row r{n}" for n in range(20)]:
        target(query, 10)  # as an earlier run has left it
    report = searchproof.knee(target=target, **settings, **QUICK)
    [found] = [finding.data for finding in report.findings if finding.kind == "result-cache"]
    assert report.verdict == "inconclusive" and found["first_ms"] == pytest.approx(20, abs=1.5)


@pytest.mark.parametrize(
    ("cost_s", "count"), [(0.0005, 1), (0.02, 1000)], ids=["it-saves-too-little", "the-log-repeats-as-much"]
)
def test_a_cache_that_could_not_decide_the_gate_is_no_alarm(clock, cost_s, count):
    search, settings = sources("queries", count)
    report = searchproof.knee(target=caching(clock, search, cost_s), **settings, **QUICK)
    assert report.verdict == "pass" and "result-cache" not in [finding.kind for finding in report.findings]


def test_a_slow_target_with_no_cache_passes(clock):
    def slow(query, k):
        clock.sleep(0.02)
        return query.split()[1:]

    assert searchproof.knee(target=slow, **sources("corpus")[1], **QUICK).verdict == "pass"
