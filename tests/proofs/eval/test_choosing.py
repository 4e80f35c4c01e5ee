"""Many configurations at once, a saved baseline, and questions that have no answer."""

import random

import pytest

import searchproof
from tests.support import cli
from tests.support.clicks import QUERIES, best_first, production, worst_first, worth
from tests.support.files import write, write_jsonl
from tests.support.passages import QUESTIONS, chunked, lexical

QRELS = {query: {doc: int(worth(doc) > 0.5) for doc in production(query)} for query in QUERIES}


def evaluate(**settings):
    return searchproof.evaluate(QRELS, queries=write("log.txt", "\n".join(QUERIES)), measures="nDCG@10", **settings)


def boosted(query, k, boost, mode="plain"):
    return (best_first if (boost, mode) == (2, "plain") else worst_first if boost == 4 else production)(query)


def test_a_sweep_gives_the_parameters_to_use_and_their_gain_on_other_queries():
    report = evaluate(target=boosted, sweep=["boost=1,2,4", "mode=plain,fuzzy"])
    held_out = report.metrics["held_out"]
    assert (report.metrics["best"], len(report.metrics["runs"])) == ({"boost": 2, "mode": "plain"}, 6)
    assert (held_out["outcome"], held_out["queries"], report.findings[0].kind) == ("better", 30, "winner")


def test_the_winners_luck_is_not_counted():
    def lucky(query, k, seed):
        return random.Random(f"{query} {seed}").sample(production(query), 10)

    report = evaluate(target=lucky, sweep={"seed": range(20)})
    on_all = report.metrics["comparisons"][report.metrics["best_run"]]["nDCG@10"]["difference"]
    assert (report.metrics["held_out"]["outcome"], report.findings[0].kind) == ("unclear", "no-winner")
    assert report.metrics["held_out"]["difference"] < on_all


def test_a_mapping_of_functions_gets_one_table_and_only_the_chosen_one_is_gated():
    targets = {"priced": {"function": production, "cost_per_query": 0.002}}
    report = evaluate(target={"worse": worst_first, "better": best_first}, against="priced", targets=targets)
    [table] = [table for table in report.tables if not table.detail]
    assert (report.verdict, [row[0] for row in table.rows]) == ("pass", ["better", "priced", "worse"])
    assert [row[-1] for row in table.rows] == [None, pytest.approx(2), None]
    assert evaluate(target=[worst_first, worst_first], against=production).verdict == "fail"


def test_target_may_be_repeated_on_the_command_line():
    write("app.py", "one = lambda query, k: ['x', 'a']\ntwo = lambda query, k: ['a']")
    write("qrels.csv", "query,doc_id,grade\n" + "".join(f"{query},a,1\n" for query in QUERIES))
    done = cli.searchproof(
        "eval", "qrels.csv", "--target", "python:app:one", "--target", "python:app:two", "--json", "-"
    )
    assert (done.code, done.summary["metrics"]["best_run"]) == (0, "python:app:two")


def test_a_saved_baseline_is_compared_with_and_never_replaced_by_a_loss():
    paths = {"baseline": "released.txt", "save_baseline": "released.txt"}
    verdicts = [
        evaluate(target=search, **paths).verdict for search in (production, worst_first, worst_first, best_first)
    ]
    assert verdicts == ["pass", "fail", "fail", "pass"]
    assert evaluate(target=production, baseline="released.txt").verdict == "fail"


def test_saved_runs_of_passages_and_a_sweep_are_compared_alike():
    retrievers = {size: lexical(chunked(size)) for size in (50, 100, 400)}
    asked = {"questions": write_jsonl("questions.jsonl", QUESTIONS), "measures": ["Coverage@3", "nDCG@3", "R@3"]}
    swept = searchproof.evaluate(
        target=lambda query, k, size: retrievers[size](query, k), sweep="size=50,100,400", **asked
    )
    for size, retriever in retrievers.items():
        searchproof.evaluate(target=retriever, save_baseline=f"{size}.jsonl", **asked)
    saved = searchproof.evaluate("50.jsonl", ["100.jsonl", "400.jsonl"], **asked)
    assert (swept.metrics["best"], saved.metrics["best_run"]) == ({"size": 400}, "400.jsonl")
    assert list(saved.metrics["runs"].values()) == list(swept.metrics["runs"].values())
    for values in saved.metrics["runs"].values():
        assert values["R@3"] <= values["Coverage@3"] >= values["nDCG@3"] > 0
    curve = next(chart for chart in saved.charts if "context" in chart.title).series[-1].points
    assert curve[0].y < curve[-1].y == pytest.approx(saved.metrics["runs"]["400.jsonl"]["Coverage@3"], abs=0.01)


def test_questions_with_no_answer_measure_abstaining_and_what_a_threshold_would_do():
    none = [
        {"question": f"unknown{n} " + QUESTIONS[n]["question"].split()[0] * (n % 2), "answers": []} for n in range(10)
    ]
    retriever = lexical(chunked(400, 150))
    plain = searchproof.evaluate(target=retriever, questions=write_jsonl("plain.jsonl", QUESTIONS))
    report = searchproof.evaluate(target=retriever, questions=write_jsonl("all.jsonl", [*QUESTIONS, *none]))
    [values], [thresholds] = report.metrics["runs"].values(), report.metrics["thresholds"].values()
    assert values == next(iter(plain.metrics["runs"].values())) | {"Abstains": 0.5}
    assert (thresholds[0]["lost"], thresholds[0]["let_through"], thresholds[-1]["let_through"]) == (0, 0.5, 0)
    assert [one["lost"] for one in thresholds] == sorted(one["lost"] for one in thresholds)


def test_each_target_that_is_named_is_held_to_the_floor():
    questions = write_jsonl(
        "q.jsonl", [{"question": f"shed {n}", "answers": [f"The warden keeps shed {n}."]} for n in range(20)]
    )
    targets = {
        "bad": lambda query, k: [{"text": "Nothing of use is here."}],
        "good": lambda query, k: [{"text": f"The warden keeps {query}."}],
    }
    report = searchproof.evaluate(questions=questions, target=targets, min={"Coverage@5": 0.9})
    assert (report.verdict, report.metrics["best_run"]) == ("fail", "good")
