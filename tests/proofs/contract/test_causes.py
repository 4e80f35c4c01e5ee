"""What a check says of why the answers changed, and when it says nothing."""

import html

import pytest

from searchproof.core.rng import SeededRng
from tests.support.contracts import contract, kinds, suite
from tests.support.web import web_server

WORDS = ["red", "wool", "socks", "warm", "blue", "long", "your", "café"]
CASES = [{"q": f"{first} {second}", "k": 6} for first in WORDS for second in WORDS if first != second]


def search(q, k):
    scores = sorted((SeededRng(q, n).random() for n in range(12)), reverse=True)
    hits = [{"id": f"{q}/{SeededRng(q, n, 'id').below(10**6)}", "score": score} for n, score in enumerate(scores)]
    return {"tier": "exact", "results": [hit | {"text": f"Zoë's <{q}> in every size and colour"} for hit in hits[:k]]}


def check(now, cases=CASES):
    contract("record", suites=suite(search, cases, ranking={}))
    return contract("check", suites=suite(now, cases, ranking={}))


def said(report):
    """As much as `run` prints."""
    return " ".join(finding.message for finding in report.findings[:3])


def with_hits(change):
    return lambda q, k: search(q, k) | {"results": change(search(q, k)["results"])}


def with_each(key, change):
    return with_hits(lambda hits: [hit | {key: change(hit[key])} for hit in hits])


def changed_where(applies):
    return lambda q, k: search(q, k) | ({"tier": "fuzzy"} if applies(q) else {})


@pytest.mark.parametrize(
    ("now", "cause"),
    [
        (with_hits(lambda hits: hits[::-1]), "the sort may be reversed"),
        (with_hits(lambda hits: sorted(hits, key=lambda hit: hit["id"])), "no longer sorted by score, but by id"),
        (with_hits(lambda hits: hits[1:]), "starts at its second hit"),
        (with_hits(lambda hits: [hits[0] | {"id": hits[0]["id"] + "!"}, *hits[:-1]]), "one more hit stands in front"),
        (with_hits(lambda hits: [{"id": "ad", "score": 9}, *hits[:-1]]), "gained hits in 56 records: ad (56 records)"),
        (with_hits(lambda hits: [{"id": "ad", "score": 9}, *hits[:-1]]), "ad is now first"),
        (with_hits(lambda hits: hits[:4]), "stops after 4 hits"),
        (with_hits(lambda hits: [hit for hit in hits if hit["score"] > 0.7]), "minimum score"),
        (with_each("score", lambda score: round(score, 3)), "the old value, rounded"),
        (with_each("score", lambda score: score * 1.1), "a changed weight"),
        (with_each("text", html.escape), "HTML-escaped"),
        (with_each("text", lambda text: text.encode().decode("latin-1")), "read in a Western encoding"),
        (with_each("text", lambda text: text[:32]), "cut at 32 characters"),
        (with_each("text", str.upper), "stale or edited"),
        (changed_where(lambda q: True), '"exact" became "fuzzy"'),
        (changed_where(lambda q: "your" in q), 'the word "your" in 14 of 14 changed cases, and in 0 of the 42 others'),
        (changed_where(lambda q: not q.isascii()), "q contains an accent"),
        (changed_where(lambda q: len(q) > 8), "q is longer than 8 characters"),
    ],
)
def test_a_known_kind_of_fault_is_named(now, cause):
    assert cause in said(check(now))


def test_changes_that_fall_by_chance_are_given_no_trait():
    contract("record", suites=suite(search, CASES))
    for seed in range(20):
        now = changed_where(lambda q, seed=seed: SeededRng(seed, q).random() < 0.05 + seed / 50)
        assert "shared-trait" not in kinds(contract("check", suites=suite(now, CASES)))


def test_scores_that_move_for_a_few_queries_are_not_put_down_to_a_weight():
    rescored = with_each("score", lambda score: score * 1.1)
    assert "weight" not in said(check(lambda q, k: (rescored if "your" in q else search)(q, k)))


def test_a_cap_is_not_taken_for_a_cache_nor_a_cache_for_a_cap():
    cases = [*CASES, *(case | {"k": 4} for case in CASES[:5])]
    assert "crossed" not in kinds(check(with_hits(lambda hits: hits[:4]), cases))
    shorter = {case["q"] for case in CASES[:5]}
    assert kinds(check(lambda q, k: search(q, 4 if q in shorter else k), cases))[0] == "crossed"


def test_a_search_that_says_it_is_partial_is_an_outage_and_is_never_recorded():
    suites = suite(search, CASES[:2], ranking={}, http="GET /search?q={q}&k={k}")
    contract("record", suites=suites)
    with web_server(lambda seen: {"results": [], "partial": True}) as url:
        assert contract("check", suites=suites, base=url).verdict == "inconclusive"
        assert contract("record", suites=suites, base=url).verdict == "inconclusive"
    assert contract("check", suites=suites).verdict == "pass"
