"""A grader fills the gaps: only what differs, both sides alike, and once."""

import json
import threading
import urllib.request
from pathlib import Path

import polars as pl
import pytest

import searchproof
from searchproof.files.trec.qrels import read_qrels
from searchproof.runner.grading_page import server
from tests.support.clicks import QUERIES, best_first, click_rows, production, with_new, with_text, worth
from tests.support.files import write, write_jsonl
from tests.support.shop import of_kind
from tests.support.web import web_server

ASKED = []


def grader(query, hit):
    ASKED.append((query, hit["id"]))
    return worth(hit["id"]) / 0.6


def graded(candidate, grades=None, queries=QUERIES, **settings):
    ASKED.clear()
    targets = {"new": {"function": with_text(candidate)}, "prod": {"function": with_text(production)}}
    settings = {"grader": grader, "queries": write("log.txt", "\n".join(queries))} | settings
    report = searchproof.evaluate(grades, target="new", against="prod", targets=targets, **settings)
    return report, next(iter(report.metrics["comparisons"]["new"].values()))["outcome"]


@pytest.mark.parametrize(("kind", "outcome"), [("good", "better"), ("bad", "worse")])
@pytest.mark.parametrize("known", ["nothing", "clicks", "judgments"])
def test_a_grader_decides_what_the_other_grades_could_not_see(known, kind, outcome):
    judgments = {query: {doc: 2 * (worth(doc) > 0.5) for doc in production(query)} for query in QUERIES}
    report, called = graded(with_new(kind), {"clicks": pl.DataFrame(click_rows()), "judgments": judgments}.get(known))
    assert (called, of_kind(report, "model-labelled").data["graded"]) == (outcome, len(ASKED))
    if known != "nothing":
        own = [{*with_new(kind)(query)} ^ {*production(query)} for query in QUERIES]
        assert {doc for _, doc in ASKED[: 6 * len(QUERIES)]} == set().union(*own)
        assert of_kind(report, "agreement").data["correlation"] > 0.7


@pytest.mark.parametrize(("has_a_point", "outcome"), [(True, "worse"), (False, "unclear")])
def test_a_grader_settles_a_doubt_about_position_and_never_overrules_the_clicks(has_a_point, outcome):
    def by_place(query, hit):
        place = production(query).index(hit["id"]) / 10
        return 1 - place if has_a_point else place

    clicks = pl.DataFrame(click_rows(attracts=lambda doc: 0.4))
    assert graded(lambda query, k: production(query)[::-1], clicks, grader=by_place)[1] == outcome


def test_only_what_differs_is_graded_and_it_is_graded_once():
    def swapped(query, k):
        first, second, *rest = production(query)
        return [second, first, *rest]

    graded(swapped)
    assert sorted(ASKED) == sorted((query, doc) for query in QUERIES for doc in production(query)[:2])
    assert sum(map(len, read_qrels(Path(".searchproof/eval/grades.txt")).values())) == len(ASKED)
    graded(lambda query, k: swapped(query, k)[:9])
    assert sorted(ASKED) == sorted((query, production(query)[9]) for query in QUERIES)


def test_the_weightiest_are_graded_first_and_the_rest_leave_it_unclear():
    _, outcome = graded(with_new("bad"), queries=[*QUERIES, *[QUERIES[7]] * 50], max_grades=5)
    assert (outcome, len(ASKED), {query for query, _ in ASKED}) == ("unclear", 5, {QUERIES[7]})


def test_a_grader_that_fails_gives_no_verdict():
    report, outcome = graded(with_new("bad"), grader=lambda query, hit: 1 / 0)
    assert (outcome, report.verdict, "ZeroDivisionError" in str(report)) == ("unclear", "inconclusive", True)


def test_a_side_in_the_graders_own_order_is_said_to_be():
    assert of_kind(graded(best_first)[0], "graders-own-order").data["run"] == "new"


def test_a_log_and_a_grader_list_the_searches_that_found_nothing_useful():
    def search(query, k):
        return [doc for doc in production(query) if query not in QUERIES[:2] or worth(doc) < 0.5]

    log = write_jsonl("log.jsonl", [{"query": query, "count": 1 + n} for n, query in enumerate(QUERIES[:4])])
    useless = of_kind(searchproof.evaluate(target=with_text(search), queries=log, grader=grader), "nothing-useful")
    assert (useless.ids, useless.data["traffic"]) == (["2", "1"], 0.3)


def test_run_files_need_no_judgments():
    write_jsonl("corpus.jsonl", [{"id": doc, "text": doc} for query in QUERIES for doc in production(query)])
    for name, search in (("old.txt", production), ("new.txt", best_first)):
        ranks = ((n, doc, rank) for n, query in enumerate(QUERIES, 1) for rank, doc in enumerate(search(query), 1))
        write(name, "".join(f"{n} Q0 {doc} {rank} {-rank} tag\n" for n, doc, rank in ranks))
    settings = {"queries": write("log.txt", "\n".join(QUERIES)), "corpus": "corpus.jsonl", "grader": grader}
    report = searchproof.evaluate("old.txt", "new.txt", **settings)
    assert report.metrics["comparisons"]["new.txt"]["DCG@10"]["outcome"] == "better"


def test_hits_with_no_text_are_refused():
    with pytest.raises(searchproof.InputError, match="no text to grade"):
        searchproof.evaluate(target=production, queries=write("log.txt", QUERIES[0]), grader=grader)


def test_a_language_model_is_paid_once_for_each_hit():
    def reply(seen):
        result = json.loads(seen.json["messages"][1]["content"])["result"]
        assert result.keys() == {"text", "price"}
        message = {"content": json.dumps({"grade": 3 * ("good" in result["text"])})}
        return {
            "choices": [{"message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 10, "completion_tokens": 1},
        }

    with web_server(reply) as url:
        settings = {
            "grader": "openai:m",
            "base_url": url,
            "input_price": 1,
            "show_field": "price",
            "queries": QUERIES[:8],
        }
        reports = [graded(with_new("good"), **settings) for _ in range(2)]
    assert [(outcome, report.metrics["grading"]["usage"].calls) for report, outcome in reports] == [
        ("better", 104),
        ("better", 0),
    ]


def test_a_person_grades_on_the_page_and_sees_the_named_columns_and_no_side(monkeypatch):
    pages = []

    def person(url):
        def call(path, body=None):
            request = urllib.request.Request(
                url + path, body and json.dumps(body).encode(), {"Content-Type": "application/json"}
            )
            with urllib.request.urlopen(request) as reply:
                return json.load(reply)

        overview = call("overview")
        for index in range(len(overview["done"])):
            pages.append(call(f"queries/{index}"))
            for column, shown in enumerate(pages[-1]["lists"]):
                grade = 3 * ("good" in shown["hits"][0]["snippet"])
                call("grade", {"sitting": overview["sitting"], "query": index, "column": column, "grade": grade})
        call("stop", {"run": overview["run"]})

    monkeypatch.setattr(
        server, "notice", lambda text, always: threading.Thread(target=person, args=[text.split()[2]]).start()
    )
    report, outcome = graded(with_new("good"), queries=QUERIES[:8], grader="human", show_field="price")
    assert (outcome, report.metrics["grading"]["model_labelled"]) == ("better", False)
    assert {shown["hits"][0]["url"] for page in pages for shown in page["lists"]} == {"price: 5"}
    assert "prod" not in json.dumps(pages)


def test_a_grader_that_runs_out_on_the_moved_hits_leaves_them_their_clicks():
    clicks = pl.DataFrame(click_rows(attracts=lambda doc: 0.4))
    report, _ = graded(lambda query, k: production(query)[::-1], clicks, max_grades=5)
    assert report.metrics["comparisons"]["new"]["Clicks@10"]["seen"] == 1


def test_with_a_grader_an_export_that_has_shrunk_still_leaves_the_verdict_open():
    judgments = {query: dict.fromkeys(production(query), 1) for query in QUERIES}
    rows = [{"id": doc, "text": doc} for query in QUERIES for doc in production(query)[:3]]
    report, _ = graded(production, judgments, corpus=rows, live=True)
    assert report.verdict == "inconclusive" and of_kind(report, "export-shrank")
    assert of_kind(report, "gone-judgments").titles
