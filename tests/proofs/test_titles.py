"""Reports show what a hit is, and say what they leave out."""

from pathlib import Path

import pytest

import searchproof
from searchproof.api.execute import run_command
from tests.support.files import write, write_jsonl

ROWS = [{"id": str(n), "text": f"Product number {n}", "in_stock": n != 1} for n in range(20)]


def ranking(ids, with_text):
    return lambda query, k: [
        {"id": str(n), "score": 20.0 - place} | ({"name": f"Product number {n}"} if with_text else {})
        for place, n in enumerate(ids)
    ][:k]


def page(proof):
    return Path(".searchproof", proof, "report.html").read_text()


@pytest.mark.parametrize("from_the_hit", [True, False])
def test_a_changed_top_hit_is_shown_by_its_title_and_the_rest_are_counted(from_the_hit):
    report = searchproof.evaluate(
        target=ranking([7, 8], from_the_hit),
        against=ranking([3, 8], from_the_hit),
        queries=write("log.txt", "\n".join(f"query {n}" for n in range(190))),
        corpus=None if from_the_hit else write_jsonl("c.jsonl", ROWS),
    )
    [changed] = [finding for finding in report.findings if finding.kind == "top-changed"]
    assert changed.examples[0].endswith('"Product number 3" (3) to "Product number 7" (7)')
    assert [hit.title for hit in report.comparisons[0].rankings[1].hits] == ["Product number 7", "Product number 8"]
    assert "90 more comparisons" in page("eval") and report.intervals == {}


def test_every_losing_measure_is_named_or_counted():
    qrels = {str(query): {"1": 1} for query in range(30)}
    runs = {name: {query: {hit: 1.0} for query in qrels} for name, hit in (("old", "1"), ("new", "2"))}
    report = searchproof.evaluate(
        qrels, {"new": runs["new"]}, baseline=runs["old"], measures=["AP", "RR", "P@1", "nDCG@10"], fail_on_loss=True
    )
    assert "and 1 more" in report.gates[0].message and "and 1 more" in report.findings[0].message


def contract(before, after, queries=1):
    write("q.txt", "\n".join(f"query {n}" for n in range(queries)))
    write_jsonl("c.jsonl", ROWS)
    write("searchproof.toml", 'corpus = "c.jsonl"\n[contract.suites.top]\nqueries = "q.txt"\nk = 5')
    searchproof.contract_record(target=before)
    return searchproof.contract_check(target=after)


def test_a_contract_names_a_lost_hit_and_counts_the_rankings_that_it_does_not_show():
    report = contract(ranking([1, 2], False), ranking([2], False), queries=418)
    assert '"Product number 1" (1)' in report.findings[0].message and "218 more comparisons" in page("contract.check")
    assert '"Product number 1"' in run_command("contract.review", {}).findings[0].message


@pytest.mark.parametrize("step", [1, 0])
def test_tied_hits_that_were_scored_anew_and_reordered_show_their_rankings(step):
    def tied(query, k):
        return [("0", 9.0), *((str(n), 1.0) for n in range(1, 12))][:k]

    def rescored(query, k):
        return [("0", 9.0), *((str(n), 3.0 + step * n / 10) for n in range(11, 0, -1))][:k]

    report = contract(tied, rescored)
    assert [[hit.id for hit in side.hits] for side in report.comparisons[0].rankings] == [
        ["0", "1", "2", "3", "4"],
        ["0", "11", "10", "9", "8"],
    ]
    assert report.findings[0].kind == ("ranking" if step else "number")


def test_a_broken_rule_is_shown_in_the_answer_that_broke_it():
    report = searchproof.rules(
        target=ranking([0, 1, 2], False), corpus=write_jsonl("c.jsonl", ROWS), every={"stock": "in_stock = true"}
    )
    assert '"Product number 1" (1)' in report.findings[0].examples[0]
    assert [(hit.title, hit.bad) for hit in report.comparisons[0].rankings[0].hits][:2] == [
        ("Product number 0", False),
        ("Product number 1", True),
    ]


def test_the_answer_is_marked_in_the_passage_that_holds_it():
    text = "Filler words. " * 40 + "Refunds take\nFIVE working days. " + "More filler. " * 40
    questions = write_jsonl("q.jsonl", [{"question": "How long?", "answers": ["refunds take five working days"]}])
    searchproof.evaluate(questions=questions, target=lambda query, k: [{"id": "a", "text": text}])
    assert "Filler words. <mark>Refunds take FIVE working days</mark>. More" in page("eval")


def test_a_judge_and_a_query_get_the_rows_text_when_a_hit_is_only_an_id():
    corpus = write_jsonl("c.jsonl", ROWS)
    contenders = {"one": ranking([1], False), "two": ranking([2], False)}
    searchproof.bakeoff_collect(contenders=contenders, queries=write("q.txt", "kettle"), corpus=corpus)
    searchproof.bakeoff_blind()
    assert "Product number 1" in "".join(path.read_text() for path in Path("bakeoff/packs").iterdir())
    assert (
        "Product number 2"
        in run_command("query", {"text": "x", "target": contenders["two"], "corpus": corpus}).tables[0].rows[0]
    )


def test_a_title_that_is_also_the_text_is_shown_once():
    given = {"text": "hat", "target": lambda query, k: [{"id": "a", "title": "Red hat", "text": "Red hat"}]}
    assert run_command("query", given).tables[0].rows[0].count("Red hat") == 1


def test_a_pull_request_comment_shows_the_cause_and_folds_each_proofs_detail():
    write("searchproof.toml", 'run.proofs = ["recall.roundtrip"]\nrecall.roundtrip.min_pass_at_1 = 1')
    searchproof.run(corpus=ROWS, target=ranking([7, 8], True), markdown="comment.md")
    shown, _, folded = Path("comment.md").read_text().partition("<details>")
    assert "**Findings**" in shown and "###" not in shown and "###" in folded
