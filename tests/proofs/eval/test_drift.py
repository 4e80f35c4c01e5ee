import asyncio
import csv
import threading
from pathlib import Path

import pytest

import searchproof
from searchproof.analysis.ranking import rank_biased_overlap
from searchproof.files.queries import read_queries
from tests.support.files import write
from tests.support.judged import findings
from tests.support.web import web_server

BEFORE = {"same": "abc", "swapped": "abc", "=emptied": "abc", "never": ""}
AFTER = {"same": "abc", "swapped": "bac", "=emptied": "", "never": ""}


def against(after=AFTER, before=BEFORE, log="query,count\nsame,60\nswapped,20\n=emptied,10\nnever,10\n", **settings):
    targets = {"target": lambda query, k: list(after[query]), "against": lambda query, k: list(before[query])}
    return searchproof.evaluate(queries=write("log.csv", log), out="out", **targets | settings)


@pytest.mark.parametrize(
    ("one", "other", "overlap"),
    [("abc", "abc", 1), ("", "", 1), ("abc", "xyz", 0), ("abc", "", 0), ("abc", "bac", 0.9), ("ab", "a", 0.55)],
)
def test_rank_biased_overlap(one, other, overlap):
    assert rank_biased_overlap(one, other) == rank_biased_overlap(other, one) == pytest.approx(overlap)


def test_the_figures_are_weighted_by_traffic_and_claim_no_improvement():
    report = against()
    figures = [report.metrics[name] for name in ("rbo", "top_changed", "newly_empty", "newly_found", "movers")]
    assert figures == pytest.approx([0.88, 0.3, 0.1, 0, 0.1])
    assert "change, not improvement" in report.headline
    assert findings(report)["newly-empty"].ids == ["3"]
    assert [findings(report)[kind].data["queries"] for kind in ("newly-empty", "top-changed", "movers")] == [1, 1, 2]


def test_a_log_that_repeats_a_query_weights_it():
    report = against(log="query\nsame\nsame\nsame\n=emptied\n")
    assert (report.metrics["queries"], report.metrics["newly_empty"]) == (2, 0.25)


def test_the_movers_are_a_query_list_and_formulas_stay_text():
    against()
    assert [query.text for query in read_queries(Path("out/movers.jsonl"))] == ["=emptied", "swapped"]
    with Path("out/per-query.csv").open() as table:
        assert "'=emptied" in [row["query"] for row in csv.DictReader(table)]


@pytest.mark.parametrize(
    ("gate", "held", "broken"),
    [("min_rbo", 0.88, 0.89), ("max_top_changed", 0.3, 0.29), ("max_newly_empty", 0.1, 0), ("max_movers", 0.1, 0.09)],
)
def test_each_figure_has_a_gate(gate, held, broken):
    assert (against(**{gate: held}).verdict, against(**{gate: broken}).verdict) == ("pass", "fail")


@pytest.mark.parametrize(("limit", "verdict"), [(0.05, "fail"), (0.2, "inconclusive"), (0.3, "pass")])
def test_an_error_is_not_an_empty_answer(limit, verdict):
    before = {query: docs for query, docs in BEFORE.items() if query != "swapped"}
    report = against(before=before, max_newly_empty=limit)
    assert (report.verdict, report.metrics["errors"]) == (verdict, 1)


def test_two_targets_that_find_nothing_do_not_pass():
    assert against(log="query\nnever\n", min_rbo=0.9).verdict == "inconclusive"


def test_flags_choose_between_the_two_uses_of_one_config():
    write("qrels.txt", "1 0 a 1\n")
    write("searchproof.toml", '[eval]\nqrels = "qrels.txt"\nmin = ["RR=0.9"]\nmin_rbo = 0.5')
    assert [gate.name for gate in against().gates] == ["min_rbo"]
    with pytest.raises(searchproof.InputError, match="needs judgments"):
        against(min="RR=0.9")


def test_both_targets_have_each_query_in_hand_at_once():
    meetings = {str(number): threading.Barrier(2, timeout=20) for number in range(30)}

    def meet(query, k=10):
        meetings[query].wait()
        return ["a"]

    async def meet_async(query, k):
        return await asyncio.to_thread(meet, query)

    with web_server(lambda seen: {"results": meet(seen.query["q"])}) as url:
        for other in (f"{url}/?q={{query}}&other=1", meet, meet_async):
            report = against(log="query\n" + "\n".join(meetings), target=f"{url}/?q={{query}}", against=other)
            assert (report.metrics["errors"], report.metrics["rbo"]) == (0, 1)


def test_a_query_with_a_count_of_zero_weighs_among_the_movers_as_if_asked_once():
    against(log="query,count\nswapped,1\n=emptied,0\n")
    assert [query.text for query in read_queries(Path("out/movers.jsonl"))] == ["=emptied", "swapped"]
