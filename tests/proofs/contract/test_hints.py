"""What a check says of why the answers changed, and when it says nothing."""

import html

import pytest
from msgspec import structs

from searchproof.core.rng import SeededRng
from tests.support.contracts import contract, has_data, kinds, suite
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


def first_findings(report):
    """Returns the findings that `run` prints."""
    return report.findings[:3]


def with_hits(change):
    return lambda q, k: search(q, k) | {"results": change(search(q, k)["results"])}


def with_each(key, change):
    return with_hits(lambda hits: [hit | {key: change(hit[key])} for hit in hits])


def changed_where(applies):
    return lambda q, k: search(q, k) | ({"tier": "fuzzy"} if applies(q) else {})


@pytest.mark.parametrize(
    ("now", "cause"),
    [
        (with_hits(lambda hits: hits[::-1]), {"hint": "reversed-sort"}),
        (with_hits(lambda hits: sorted(hits, key=lambda hit: hit["id"])), {"hint": "sorted-by-id"}),
        (with_hits(lambda hits: hits[1:]), {"hint": "first-hit-skipped"}),
        (with_hits(lambda hits: [hits[0] | {"id": hits[0]["id"] + "!"}, *hits[:-1]]), {"hint": "extra-first-hit"}),
        (
            with_hits(lambda hits: [{"id": "ad", "score": 9}, *hits[:-1]]),
            {"change": "gained", "records": 56, "hits": {"ad": 56}},
        ),
        (with_hits(lambda hits: [{"id": "ad", "score": 9}, *hits[:-1]]), {"hint": "pinned-first", "hint_value": "ad"}),
        (with_hits(lambda hits: hits[:4]), {"hint": "length-cap", "length": 4}),
        (with_hits(lambda hits: [hit for hit in hits if hit["score"] > 0.7]), {"hint": "minimum-score"}),
        (with_each("score", lambda score: round(score, 3)), {"hint": "rounded"}),
        (with_each("score", lambda score: score * 1.1), {"hint": "rescored"}),
        (with_each("text", html.escape), {"hint": "html-escaped"}),
        (with_each("text", lambda text: text.encode().decode("latin-1")), {"hint": "wrong-encoding"}),
        (with_each("text", lambda text: text[:32]), {"hint": "cut-at-length", "hint_value": 32}),
        (with_each("text", str.upper), {"hint": "edited"}),
        (changed_where(lambda q: True), {"hint": "replaced", "hint_value": ["exact", "fuzzy"]}),
        (
            changed_where(lambda q: "your" in q),
            {"by": "word", "value": "your", "failed": 14, "cases": 14, "changed_cases": 14, "other_cases": 42},
        ),
        (changed_where(lambda q: not q.isascii()), {"field": "q", "by": "class", "value": "an accent"}),
        (changed_where(lambda q: len(q) > 8), {"field": "q", "by": "characters", "first": 9, "last": None}),
    ],
)
def test_a_known_kind_of_fault_is_named(now, cause):
    findings = first_findings(check(now))
    assert any(has_data(finding, **cause) for finding in findings), [finding.data for finding in findings]


def test_a_review_gives_the_same_hint_as_the_check():
    checked = check(with_hits(lambda hits: hits[::-1])).findings[0]
    reviewed = contract("review", suites=suite(search, CASES, ranking={})).findings[0]
    assert reviewed == structs.replace(checked, examples=reviewed.examples)
    assert has_data(reviewed, hint="reversed-sort", hint_records=56)


def test_changes_that_fall_by_chance_are_given_no_slice():
    contract("record", suites=suite(search, CASES))
    for seed in range(20):
        now = changed_where(lambda q, seed=seed: SeededRng(seed, q).random() < 0.05 + seed / 50)
        assert "shared-trait" not in kinds(contract("check", suites=suite(now, CASES)))


def test_scores_that_move_for_a_few_queries_are_not_put_down_to_a_weight():
    rescored = with_each("score", lambda score: score * 1.1)
    report = check(lambda q, k: (rescored if "your" in q else search)(q, k))
    assert report.verdict == "fail" and not any(has_data(finding, hint="rescored") for finding in report.findings)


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
