"""A contract on data that changes, on ties that may hide an order, and on answers that vary."""

import random

import pytest

from tests.support.contracts import contract, files, golden, kinds, suite
from tests.support.files import write, write_jsonl
from tests.support.shop import of_kind

ROWS = [{"id": f"r{n}", "text": f"row {n}", "price": n} for n in range(80)]
FALLING = {f"r{n}": 10 * 0.97**n for n in range(70)}  # each is a near tie with the next, and with no other


def by_score(scores):
    return lambda query, k: sorted(scores.items(), key=lambda hit: -hit[1])[:k]


def without(scores, *gone):
    return {name: score for name, score in scores.items() if name not in gone}


def given(target, rows=ROWS, *, live=True, queries=1, keys=None, **table):
    suites = {"top": {"queries": write("queries.txt", "".join(f"query {n}\n" for n in range(queries))), **table}}
    corpus = rows and write_jsonl("corpus.jsonl", rows)
    return {
        "suites": suites,
        "corpus": corpus,
        "live": live,
        "target": "it",
        "targets": {"it": {"function": target, **(keys or {})}},
    }


def checked(after, rows=ROWS, *, before=None, recorded_rows=ROWS, **options):
    contract("record", **given(before or by_score(FALLING), recorded_rows, **options)).assert_passed()
    return contract("check", **given(after, rows, **options))


def test_what_churn_explains_is_counted_apart_and_passes():
    rows = [ROWS[1] | {"text": "other words"}, *(row | {"price": 0} for row in ROWS[2:]), {"id": "new", "text": "new"}]
    today = {name: 3 * score for name, score in without(FALLING, "r0", "r1").items()} | {"new": 99.0, "r3": 29.0}
    report = checked(by_score(today), rows)
    assert (report.verdict, report.metrics["churned"], report.metrics["changed"]) == ("pass", 1, 0)
    assert of_kind(report, "churn").data == {"records": 1, "added": 1, "removed": 1, "edited": 1, "steady": 78}
    assert checked(by_score(today), rows, live=False).verdict == "fail"


@pytest.mark.parametrize(("today", "change"), [
    (without(FALLING, "r1"), "unmatched"),
    (FALLING | {"r30": 11.0}, "reordered"),
    (FALLING | {"r60": 11.0}, "gained"),
    (FALLING | {"r79": 11.0}, "gained"),
    ({}, "unmatched"),
    (dict(list(FALLING.items())[:5]), "unmatched"),
], ids=["vanished", "overtaken", "from below the recording", "never matched", "empty", "cut short"])  # fmt: skip
def test_a_real_change_fails_though_the_row_has_a_new_price(today, change):
    report = checked(by_score(today), [row | {"price": -1} for row in ROWS])
    kind = "no-longer-matches" if change == "unmatched" else "ranking"
    assert (report.verdict, of_kind(report, kind).data["change"]) == ("fail", change)


def test_the_margin_says_how_far_below_is_far():
    assert checked(by_score(FALLING | {"r4": 11.0})).verdict == "fail"
    assert checked(by_score(FALLING | {"r4": 11.0}), ranking={"margin": 0.2}).verdict == "pass"


def test_a_hit_that_new_rows_push_far_down_must_still_be_found():
    new = [{"id": f"new{n}", "text": "new"} for n in range(120)]
    flooded = FALLING | {row["id"]: 20.0 + n for n, row in enumerate(new)}
    assert checked(by_score(flooded), ROWS + new).verdict == "pass"
    assert checked(by_score(without(flooded, "r0")), ROWS + new).verdict == "fail"


def test_rows_that_where_leaves_out_are_set_aside():
    stocked = [row | {"stock": 5} for row in ROWS]
    contract("record", **given(by_score(FALLING), stocked), where="stock!=0")
    today = given(by_score(without(FALLING, "r0")), [stocked[0] | {"stock": 0}, *stocked[1:]])
    assert contract("check", **today, where="stock!=0").verdict == "pass"


def test_an_answer_may_be_empty_once_its_only_row_is_withdrawn():
    def before(query, k):
        return [("r0", 1.0)] if query == "query 0" else by_score(without(FALLING, "r0"))(query, k)

    assert (
        checked(
            lambda query, k: [hit for hit in before(query, k) if hit[0] != "r0"], ROWS[1:], before=before, queries=2
        ).verdict
        == "pass"
    )


def test_a_contract_with_no_steady_hit_left_could_not_fail_and_is_inconclusive():
    assert checked(by_score(FALLING), ROWS[8:]).verdict == "pass"
    assert checked(by_score(FALLING), ROWS[10:]).verdict == "inconclusive"


def test_a_gain_never_fails():
    def few(query, k):
        return [] if query == "query 0" else by_score(dict(list(FALLING.items())[:4]))(query, k)

    assert checked(by_score(dict(list(FALLING.items())[:4]) | {"r70": 11.0}), before=few, queries=2).verdict == "pass"


@pytest.mark.parametrize(("today", "verdict"), [
    (FALLING | {"new": 11.0}, "pass"), (without(FALLING, "r0"), "inconclusive"),
    (FALLING | {"r30": 11.0}, "fail"), ({}, "fail"),
])  # fmt: skip
def test_with_no_corpus_it_says_what_cannot_be_told(today, verdict):
    report = checked(by_score(today), None, recorded_rows=None)
    assert (report.verdict, of_kind(report, "cannot-tell").data["reason"]) == (verdict, "no-corpus")


def test_a_contract_that_was_not_recorded_as_live_can_tell_only_what_is_gone():
    contract("record", **given(by_score(FALLING), live=False))
    assert contract("check", **given(by_score(without(FALLING, "r0")), ROWS[1:])).verdict == "pass"
    report = contract("check", **given(by_score(without(FALLING, "r0"))))
    assert (report.verdict, of_kind(report, "cannot-tell").ids) == ("inconclusive", ["r0"])


def test_recording_again_changes_no_byte_and_a_still_recording_drops_the_snapshot():
    contract("record", **given(by_score(FALLING)))
    before = files()
    contract("record", **given(by_score(FALLING)))
    assert files() == before and len(golden("top")[0]["below"]) == 40
    contract("record", **given(by_score(FALLING), live=False))
    assert files().keys() == before.keys() - {"_rows.json", "_weights.json"}


def test_a_row_that_was_away_when_a_change_was_accepted_may_come_back():
    assert checked(by_score(without(FALLING, "r0") | {"r30": 9.9}), ROWS[1:]).verdict == "fail"
    contract("accept", suites=given(None)["suites"]).assert_passed()
    assert contract("check", **given(by_score(FALLING | {"r30": 9.9}))).verdict == "pass"


def reply(change=lambda hit: hit, **outer):
    def search(q, k):
        hits = [
            change({"id": row["id"], "score": 9.0 - n, "text": row["text"], "price": 5})
            for n, row in enumerate(ROWS[:4])
        ]
        return {"results": hits, "total": 4, "facets": {"red": 3}, "tier": "exact"} | outer

    return search


@pytest.mark.parametrize(("today", "verdict"), [
    (reply(lambda hit: hit | {"badge": "new", "price": 6}, total=5, facets={"blue": 1}, took=3), "pass"),
    (reply(lambda hit: hit | {"price": None if hit["id"] == "r1" else 5}), "pass"),
    (reply(lambda hit: hit | {"price": "5"}), "fail"),
    (reply(lambda hit: {key: hit[key] for key in hit if key != "price"}), "fail"),
    (reply(lambda hit: hit | {"text": "stale"}), "fail"),
    (reply(tier="fuzzy"), "fail"),
])  # fmt: skip
def test_a_new_field_or_value_is_no_change_and_a_new_shape_or_text_is(today, verdict):
    settings = {"live": True, "corpus": write_jsonl("corpus.jsonl", ROWS)}
    cases = [{"q": "a", "k": 4}]
    contract("record", suites=suite(reply(), cases, ranking={}), **settings).assert_passed()
    assert contract("check", suites=suite(today, cases, ranking={}), **settings).verdict == "fail"  # no row has changed
    write_jsonl("corpus.jsonl", [row | {"price": 6} for row in ROWS])
    assert contract("check", suites=suite(today, cases, ranking={}), **settings).verdict == verdict


def in_order(names):
    return lambda query, k: [(name, 1.0) for name in names[:k]]


@pytest.mark.parametrize("live", [False, True])
def test_a_page_that_is_one_tie_keeps_its_order_unless_the_ties_are_true(live):
    names = [row["id"] for row in ROWS[:30]]
    options = {"before": in_order(names), "live": live}
    assert checked(in_order(names[::-1]), **options).verdict == "fail"
    assert checked(in_order(names[::-1]), **options, keys={"true_ties": True}).metrics["equivalent"] == 1
    assert (
        checked(in_order(names[:0:-1]), **options, keys={"true_ties": True}).verdict == "fail"
    )  # r0 is not found deeper


def test_sort_values_tell_a_deliberate_order_from_a_tie():
    def sorted_by(prices, reverse=False):
        hits = [{"id": name, "score": 1.0, "sort": [price]} for name, price in prices.items()]
        return lambda q, k: {"results": sorted(hits, key=lambda hit: hit["sort"], reverse=reverse)[:k]}

    cases, ranking = [{"q": "a", "k": 3}], {"record_depth": 9}
    contract("record", suites=suite(sorted_by({"a": 1, "b": 1, "c": 2, "d": 3}), cases, ranking=ranking))
    for today, verdict in (
        (sorted_by({"b": 1, "a": 1, "c": 2, "d": 3}), "pass"),
        (sorted_by({"a": 1, "b": 1, "c": 2}, True), "fail"),
    ):
        assert contract("check", suites=suite(today, cases, ranking=ranking)).verdict == verdict


def test_a_tolerance_that_swallows_a_whole_list_gets_a_warning_and_a_relative_one_does_not():
    tiny = by_score({name: score * 1e-8 for name, score in FALLING.items()})
    report = checked(tiny, before=tiny, live=False, ranking={"tolerance": 1e-6})
    assert (report.verdict, of_kind(report, "wide-tolerance").data["key"]) == ("pass", "tolerance")
    nudged = by_score({name: score * 1.005e-8 for name, score in FALLING.items()})
    report = checked(nudged, before=tiny, live=False, ranking={"relative_tolerance": 0.01})
    assert (report.verdict, kinds(report)) == ("pass", [])


def varying(rate, seed):
    chance = random.Random(seed)
    return lambda query, k: [("b", 2.0), ("a", 1.0)] if chance.random() < rate else [("a", 2.0), ("b", 1.0)]


def test_a_few_odd_answers_pass_and_many_fail_as_answers_that_vary():
    report = checked(varying(0.01, 1), before=varying(0.01, 2), live=False, queries=300)
    assert (report.verdict, report.metrics["changed"]) == ("pass", 0) and report.metrics["flaky"] > 0
    assert {record["result"]["results"][0]["id"] for record in golden("top")} == {"a"}
    report = checked(varying(0.3, 1), before=varying(0, 0), live=False, queries=40)
    assert (report.verdict, report.findings[0].kind) == ("fail", "flaky")


def test_a_hit_that_left_a_ranking_is_called_not_indexed_only_if_its_own_words_miss_it():
    def search(absent):
        def answer(query, k):
            own = [(row["id"], 1.0) for row in ROWS if row["text"] == query and row["id"] != absent]
            return own if not query.startswith("query") else by_score(without(FALLING, "r0"))(query, k)

        return answer

    assert of_kind(checked(search("r0")), "not-indexed").ids == ["r0"]
    assert "not-indexed" not in kinds(checked(search(None)))
