"""A click log stands for judgments, and no verdict rests on what it could not see."""

import json
import random

import polars as pl
import pytest

import searchproof
from searchproof.files.clicks import read_clicks
from tests.support.clicks import QUERIES, best_first, click_rows, production, with_new, worst_first, worth
from tests.support.files import write, write_jsonl
from tests.support.shop import of_kind


def compared(candidate, rows=None, **settings):
    pl.DataFrame(rows or click_rows()).write_csv("clicks.csv")
    targets = {"new": {"function": candidate}, "prod": {"function": production}}
    report = searchproof.evaluate("clicks.csv", target="new", against="prod", targets=targets, **settings)
    return report, next(iter(report.metrics["comparisons"]["new"].values()))


@pytest.mark.parametrize("measures", [None, "nDCG@10", "P@3"])
@pytest.mark.parametrize(
    ("candidate", "outcome", "verdict"), [(best_first, "better", "pass"), (worst_first, "worse", "fail")]
)
def test_the_same_hits_in_another_order_are_called_rightly(candidate, outcome, verdict, measures):
    report, change = compared(candidate, measures=measures)
    assert (change["outcome"], report.verdict, change["seen"]) == (outcome, verdict, 1)


@pytest.mark.parametrize("power", [0.5, 1, 2])
def test_clicks_that_follow_only_the_place_decide_nothing(power):
    rows = click_rows(power=power, attracts=lambda doc: 0.4)
    assert compared(lambda query, k: production(query)[::-1], rows)[1]["outcome"] == "unclear"


@pytest.mark.parametrize("kind", ["good", "bad"])
def test_hits_that_were_never_shown_leave_it_unclear_and_are_listed(kind):
    report, change = compared(with_new(kind))
    ungraded = of_kind(report, "ungraded-hits")
    assert (change["outcome"], report.verdict, 0.3 < change["seen"] < 0.7) == ("unclear", "inconclusive", True)
    assert len(ungraded.ids) == 3 * len(QUERIES) and ungraded.ids[0].endswith("new0")
    worst, best = ungraded.data["bounds"]
    assert worst < change["difference"] < best and "--grader cross-encoder:" in ungraded.next_step


def test_a_worst_case_that_is_within_the_tolerated_loss_passes():
    worst, _ = of_kind(compared(with_new("good"))[0], "ungraded-hits").data["bounds"]
    verdicts = [compared(with_new("good"), max_loss=-worst + margin)[0].verdict for margin in (0.01, -0.01)]
    assert verdicts == ["pass", "inconclusive"]


def test_a_comparison_fits_one_screen_and_every_list_of_queries_has_their_texts():
    report, _ = compared(worst_first)
    assert [len(table.rows) for table in report.tables if not table.detail] == [1]
    assert report.target == "new against prod" and report.findings[0].next_step
    queries = [{"id": "1", "query": "red lamp"}, {"id": "2", "query": "oak desk"}]
    judged = searchproof.evaluate({"1": {"a": 0}, "2": {"b": 1}}, {"1": {"a": 1}}, queries=queries)
    titles = {one.kind: one.titles for one in judged.findings if one.ids}
    assert titles == {"missing-query": {"2": "oak desk"}, "no-relevant": {"1": "red lamp"}}


def test_rows_shown_at_several_places_measure_the_attention_and_give_the_true_change():
    rows = [*click_rows(), *click_rows(lambda query: production(query)[::-1])]
    report, change = compared(best_first, rows)
    bias = of_kind(report, "position-bias").data
    expected = [
        sum(worth(doc) / rank for rank, doc in enumerate(search(query), 1)) * sign
        for query in QUERIES
        for search, sign in ((best_first, 1), (production, -1))
    ]
    assert bias["measured"] and bias["attention"][1] == pytest.approx(0.1, abs=0.02)
    assert change["difference"] == pytest.approx(sum(expected) / len(QUERIES), rel=0.1)


def test_the_change_is_weighted_by_traffic():
    head = set(QUERIES[:20])
    rows = [
        busy if busy["query"] in head else rare
        for busy, rare in zip(click_rows(searches=1000), click_rows(searches=10), strict=True)
    ]
    assert (
        compared(lambda query, k: (worst_first if query in head else best_first)(query), rows)[1]["outcome"] == "worse"
    )


def test_one_click_on_one_impression_counts_for_little():
    lucky = [
        {"query": query, "doc_id": f"bad-{query.split()[-1]}-new0", "position": 1, "impressions": 1, "clicks": 1}
        for query in QUERIES
    ]
    report, _ = compared(lambda query, k: with_new("bad")(query)[:1], [*click_rows(), *lucky])
    assert report.metrics["runs"]["new"]["Clicks@10"] < 0.4


def test_conversions_may_weigh_more():
    rows = [
        row | {"conversions": row["clicks"] // 2 * (worth(row["doc_id"]) > 0.5)}
        for row in click_rows(attracts=lambda doc: 0.3)
    ]
    assert [compared(best_first, rows, conversion_weight=weight)[1]["outcome"] for weight in (None, 10)] == [
        "unclear",
        "better",
    ]


def searches():
    chance = random.Random(0)
    for number, query in enumerate(QUERIES[:5] * 4):
        yield number, query, [(doc, chance.random() < worth(doc)) for doc in production(query)]


def event(action, number, query, doc, place):
    attributes = {"object": {"object_id": doc}, "position": {"ordinal": place}}
    return {"action_name": action, "query_id": f"s{number}", "user_query": query, "event_attributes": attributes}


def test_each_form_of_one_log_reads_alike():
    hits = [(n, query, doc, place, click) for n, query, own in searches() for place, (doc, click) in enumerate(own)]
    clicks = [event("click", *hit[:4]) for hit in hits if hit[4]]
    records = [
        {"query_id": f"s{n}", "user_query": query, "query_response_hit_ids": [doc for doc, _ in own]}
        for n, query, own in searches()
    ]
    lines = "".join(f"{query};{doc};{place + 1};{str(click).upper()}\n" for _, query, doc, place, click in hits)
    files = [
        write_jsonl("events.jsonl", [*(event("impression", *hit[:4]) for hit in hits), *clicks, *clicks]),
        write_jsonl("both.jsonl", [*records, *clicks]),
        write("single.csv", f"Search Term;SKU;Rank;Clicked\n{lines}"),
    ]
    for path in files:
        shown = pl.DataFrame(read_clicks(path).shown, orient="row")
        assert (shown["impressions"].sum(), shown["clicks"].sum()) == (len(hits), len(clicks))
        assert (shown["position"].min(), shown["query"].n_unique()) == (1, 5)


@pytest.mark.parametrize("position", ["", "0"])
def test_a_row_that_was_never_shown_moves_no_other(position):
    log = write("log.csv", f"query,doc_id,position,impressions,clicks\na,b,1,9,2\na,c,{position},0,0\n")
    assert [(one.doc, one.position) for one in read_clicks(log).shown] == [("b", 1)]


@pytest.mark.parametrize(("text", "cause"), [
    ("query,doc_id,clicks\na,b,1\n", "no column of the position"),
    ("query,doc_id,position,impressions,clicks\na,b,1,many,1\n", 'impressions is "many"'),
    ("query,doc_id,position,impressions,clicks\na,b,1,9,0\n", "no clicks"),
    ("query,doc_id,position,impressions,clicks\na,b,1,9,1\na,c,,9,1\n", "has no position"),
    (json.dumps(event("click", 1, "a", "b", 1)), "only the hits that were clicked"),
])  # fmt: skip
def test_a_log_that_cannot_be_corrected_is_refused(text, cause):
    with pytest.raises(searchproof.InputError, match=cause):
        searchproof.evaluate(write("log.jsonl" if text[0] == "{" else "log.csv", text), {"a": ["b"]})


@pytest.mark.parametrize("grade", ["grade", "score"])
def test_judgments_that_have_a_column_of_clicks_are_still_judgments(grade):
    qrels = write("qrels.csv", f"query,doc_id,{grade},clicks\na,b,2,40\n")
    assert searchproof.evaluate(qrels, {"a": ["c", "b"]}, measures="RR").metrics["runs"]["run"] == {"RR": 0.5}


def test_a_loss_that_is_made_of_unjudged_hits_says_so_with_each_sides_share():
    qrels = {query: {doc: 1 + 2 * (worth(doc) > 0.5) for doc in production(query)} for query in QUERIES}

    def loss(search):
        runs = {name: {query: own(query) for query in QUERIES} for name, own in (("old", production), ("new", search))}
        return {one.kind: one.data for one in searchproof.evaluate(qrels, runs, measures="nDCG@10").findings}

    assert loss(with_new("good"))["unjudged-loss"]["judged"] == {"old": 1, "new": 0.7}
    assert "unjudged-loss" not in loss(worst_first)


def test_a_loss_between_runs_that_are_judged_alike_is_not_put_down_to_unjudged_hits():
    qrels = {query: {f"d{n}": 1 for n in range(20)} for query in QUERIES}
    runs = {
        name: {query: [f"d{n}" for n in range(first, first + 100)] for query in QUERIES}
        for name, first in (("old", 0), ("new", 1))
    }
    kinds = [one.kind for one in searchproof.evaluate(qrels, runs, measures="R@100").findings]
    assert "significant-loss" in kinds and "unjudged-loss" not in kinds


def test_judged_only_agrees_with_trec_eval_and_dcg_is_not_normalised():
    import pytrec_eval

    chance, docs = random.Random(3), [f"d{n}" for n in range(30)]
    qrels = {query: {doc: chance.choice([-1, 0, 0, 1, 2, 3]) for doc in chance.sample(docs, 12)} for query in "abcdef"}
    run = {query: {doc: chance.random() for doc in chance.sample(docs, 20)} for query in qrels}
    names = {"nDCG(judged_only=True)@5": "ndcg_cut_5", "AP(judged_only=True)": "map", "P(judged_only=True)@5": "P_5"}
    theirs = pytrec_eval.RelevanceEvaluator(qrels, set(names.values()), judged_docs_only_flag=True).evaluate(run)
    ours = searchproof.evaluate(qrels, run, measures=list(names), per_query=True).metrics["per_query"]["run"]
    for name, their_name in names.items():
        assert ours[name] == pytest.approx({query: values[their_name] for query, values in theirs.items()})
    report = searchproof.evaluate({"q": {"a": 3, "c": 2}}, {"q": ["a", "b", "c"]}, measures="DCG@3", min={"DCG@3": 3.5})
    assert (report.verdict, report.metrics["runs"]["run"]) == ("pass", {"DCG@3": 4})
