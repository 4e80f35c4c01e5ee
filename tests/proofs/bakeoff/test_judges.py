import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import searchproof
from searchproof import InputError
from tests.support.bakeoff import blinded, finding, hit, kinds, label_of, number, stored
from tests.support.files import write


def scores_of(contender):
    [path] = Path("bakeoff/scores").iterdir()
    return {query: row.get(label_of(contender)) for query, row in stored(f"scores/{path.name}")["scores"].items()}


def test_no_judge_needs_the_key_or_the_dumps():
    blinded()
    shutil.rmtree("bakeoff/raw")
    Path("bakeoff/key.json").unlink()
    write("qrels.txt", "1 0 https://site1.org/page 1\n")
    write("sheet.csv", "query_id,pack,score\n1,A,1\n1,B,0\n")
    report = searchproof.bakeoff_judge(judge=["expected", "qrels:qrels.txt", "file:sheet.csv", lambda *_: 0.5])
    assert (report.verdict, report.metrics["scored"]) == ("pass", 24 + 2 + 2 + 24)


def test_the_expected_judge_leaves_open_queries_unjudged():
    blinded(queries=3, open_ones=[2])
    searchproof.bakeoff_judge(judge="expected")
    assert (scores_of("good"), scores_of("poor")) == ({"1": 1, "3": 1}, {"1": 1, "3": 0})


def test_the_expected_judge_says_when_it_has_nothing_to_look_for():
    blinded(queries=2, open_ones=[1, 2])
    with pytest.raises(InputError, match="every query is open"):
        searchproof.bakeoff_judge(judge="expected")


def test_a_judge_that_matches_nothing_is_pointed_out():
    blinded({"one": finding([]), "two": finding([])})
    assert "all-zero" in kinds(searchproof.bakeoff_judge(judge="expected"))


def test_qrels_score_the_best_hit_against_the_best_there_is():
    blinded({"one": lambda query, k: ["fair", "spam"], "two": lambda query, k: ["spam", "best"]}, queries=3)
    write("qrels.txt", "1 0 best 4\n1 0 fair 1\n2 0 best 1\n2 0 spam -1\n3 0 best 0\n")
    searchproof.bakeoff_judge(judge="qrels:qrels.txt")
    assert (scores_of("one"), scores_of("two")) == ({"1": 0.25, "2": 0}, {"1": 1, "2": 1})


def test_qrels_for_other_queries_are_refused():
    blinded()
    write("qrels.txt", "q1 0 a 1\n")
    with pytest.raises(InputError, match="its queries are q1, and the bake-off's are 1, 2"):
        searchproof.bakeoff_judge(judge="qrels:qrels.txt")


def test_a_function_sees_the_query_the_expected_answer_and_each_list_that_has_hits():
    blinded({"one": finding(length=1), "empty": lambda query, k: []}, queries=2, open_ones=[2])
    seen = []

    async def judge(*arguments):
        seen.append(arguments)
        return np.float32(0.5)

    searchproof.bakeoff_judge(judge=judge)
    assert seen == [
        ("topic 1", "site1.org", [{"rank": 1, **hit("https://site1.org/page", "The page")}]),
        ("topic 2", None, [{"rank": 1, **hit("https://site2.org/page", "The page")}]),
    ]
    assert scores_of("one") == {"1": 0.5, "2": 0.5}


@pytest.mark.parametrize(
    "bad", [lambda: 3, lambda: -0.1, lambda: float("nan"), lambda: "1", lambda: [1], lambda: 1 / 0, lambda: sys.exit(0)]
)
def test_what_is_no_score_is_unjudged_and_never_a_grade(bad):
    blinded(queries=2)
    report = searchproof.bakeoff_judge(judge=lambda query, *_: bad() if number(query) == 2 else True)
    assert (report.verdict, report.metrics["unjudged"], scores_of("good")) == ("inconclusive", 2, {"1": 1})


def test_a_run_that_scores_nothing_keeps_the_judges_earlier_scores():
    blinded(queries=1)
    answers = [1, 1]
    for verdict in ("pass", "inconclusive"):
        assert searchproof.bakeoff_judge(judge=lambda *_: answers.pop()).verdict == verdict
    assert scores_of("good") == {"1": 1}


@pytest.mark.parametrize(
    ("judge", "said"),
    [
        (None, "no judge was named"),
        ("expcted", 'Did you mean "expected"'),
        ("openai", "openai:MODEL"),
        ("file:no.csv", "exist"),
    ],
)
def test_a_mistyped_judge_is_explained(judge, said):
    blinded(queries=1)
    with pytest.raises(InputError, match=said):
        searchproof.bakeoff_judge(judge=judge)


def test_each_step_names_the_one_that_must_come_first():
    with pytest.raises(InputError, match="bakeoff collect"):
        searchproof.bakeoff_judge(judge="expected")
    blinded(queries=1)
    Path("bakeoff/shuffle.json").unlink()
    with pytest.raises(InputError, match="bakeoff blind"):
        searchproof.bakeoff_reveal()


def test_packs_that_were_swapped_are_refused():
    blinded()
    shutil.copy("bakeoff/packs/A.json", "bakeoff/packs/B.json")
    with pytest.raises(InputError, match=r"B\.json has changed since the shuffle"):
        searchproof.bakeoff_judge(judge="expected")
