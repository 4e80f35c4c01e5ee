"""Passages are scored by the answers that they hold, whatever their ids."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import searchproof
from searchproof import InputError
from tests.support.files import write, write_jsonl
from tests.support.passages import DOCS, FRAMES, QUESTIONS, by_offsets, chunked, figures, finding, framed, lexical

ANSWER = "Refunds take five working days from the date of purchase."
START, END = "Send it back by post. Refunds take five working", "days from the date of purchase. If it is late, call."
OTHER = "The warranty lasts two years from the date of purchase. Keep the receipt."


def scored(texts, *measures, question=None, **settings):
    hits = [text if isinstance(text, dict) else {"id": str(n), "text": text} for n, text in enumerate(texts)]
    questions = [{"question": "How long?"} | (question or {"answers": [ANSWER]})]
    report = searchproof.evaluate(questions=questions, target=lambda query, k: hits, measures=measures, **settings)
    values = list(figures(report).values())
    return values[0] if len(values) == 1 else values


def evaluate(target, questions=QUESTIONS, **settings):
    return searchproof.evaluate(questions=questions, target=target, **settings)


def saved(target, **settings):
    [path] = evaluate(target, **settings).provenance["saved"].values()
    return shutil.copy(path, "baseline.jsonl")


def save_docs(docs=DOCS):
    for name, text in docs.items():
        write(f"docs/{name}", text)
    return "docs"


@pytest.mark.parametrize(
    "texts",
    [
        [ANSWER],
        [END, OTHER, START],
        [ANSWER, START, ANSWER],
        [START + " days from", "five working " + END],
        [ANSWER.replace(" ", "\n  ").upper()],
        [f"# Returns\n\n{START}", f"# Returns\n\n{END}"],
        [f"Title: Returns | {START}", f"Title: Returns | {END}"],
        [f"Our returns policy. {START}", f"Our returns policy. {END}"],
        ["By post. Ref", ANSWER[3:]],
    ],
)
def test_an_answer_is_whole_however_it_was_cut(texts):
    assert scored(texts, "Coverage@5") == 1


def test_a_piece_earns_its_share_and_a_common_phrase_nothing():
    assert scored([START], "Coverage@5") == len("Refunds take five working") / len(ANSWER)
    assert scored([OTHER, "Refunds take long. Ask why."], "Coverage@5", "Success@5") == [0, 0]
    assert scored(["We start here."], "Coverage@5", question={"answers": ["art"]}) == 0


def test_a_scrap_counts_only_where_another_piece_carries_on_from_it():
    scrap, middle = "By post. Refunds take", "five working days from the date"
    assert scored([scrap], "Coverage@5") == 0
    assert scored([scrap, middle], "Coverage@5") == len(f"Refunds take {middle}") / len(ANSWER)


@pytest.mark.parametrize("frame", FRAMES)
def test_what_is_not_the_documents_changes_no_coverage(frame):
    def coverage(*texts, answer=ANSWER):
        hits = [FRAMES[frame](text, n) for n, text in enumerate(texts)]
        return scored(hits, "Coverage@5", question={"answers": [answer]})

    typeset = "It’s the buyer's “final” say — wait… for the office & its reply."
    assert [coverage(START, END), coverage(typeset[:20], typeset[20:], answer=typeset)] == [1, 1]
    assert coverage(START) == len("Refunds take five working") / len(ANSWER)
    assert coverage(OTHER, "Refunds take five working weeks in Spain.") == 0
    search = lexical(chunked(150))
    plain, changed = (figures(evaluate(one))["Coverage@5"] for one in (search, framed(search, frame)))
    assert changed == pytest.approx(plain, abs=0.002)


@pytest.mark.parametrize(
    ("answer", "texts"),
    [
        (ANSWER, ["Refunds take five working\nweeks in Spain."]),
        (ANSWER, [f"Refunds take {days} working days from the date of purchase." for days in ("two", "ten")]),
        (
            "The crane lifts a load of at most 15 tonnes.",
            [f"The crane lifts a load of at most {n} tonnes." for n in (12, 22)],
        ),
        ("Desk lamp with a long arm\nColour: red\nPrice: 5", ["Desk lamp with a long arm\nColour: blue\nPrice: 9"]),
    ],
)
def test_the_same_words_about_something_else_earn_nothing(answer, texts):
    assert scored(texts, "Coverage@5", question={"answers": [answer]}) == 0


def test_a_question_added_since_the_baseline_is_no_gain_and_is_held_to_the_floor():
    search = lexical(chunked(400, 120))
    baseline = saved(search, questions=QUESTIONS[:40])
    report = evaluate(search, baseline=baseline, by="source")
    before, now = report.metrics["runs"].values()
    assert (before, report.metrics["queries"], report.verdict) == (now, 40, "pass")
    assert finding(report, "added-questions").titles == {one["id"]: one["question"] for one in QUESTIONS[40:]}
    assert not finding(report, "error")
    assert evaluate(search, QUESTIONS[30:], baseline=baseline).verdict == "inconclusive"  # most are new

    unanswered = [{"id": f"n{n}", "question": f"New {n}?", "answers": [ANSWER]} for n in range(20)]
    assert evaluate(search, QUESTIONS[:40] + unanswered, baseline=baseline, min={"Coverage@5": 0.9}).verdict == "fail"
    assert evaluate(lexical(chunked(400, 120)[:5]), baseline=baseline).verdict == "fail"


def test_an_answer_in_another_document_earns_nothing():
    question = {"answers": ["five working days"], "source": "refunds.md"}
    for source, coverage in {"docs/refunds.md": 1, "web": 1, "delivery.md": 0}.items():
        assert scored([{"id": "1", "text": ANSWER, "source": source}], "Coverage@5", question=question) == coverage


def test_a_repeat_keeps_its_place_and_earns_once():
    wrong, right = {"id": "w", "text": OTHER}, {"id": "r", "text": ANSWER}
    assert scored([wrong, wrong, wrong, right, right], "Success@3", "RR", "P@5") == [0, 1 / 4, 1 / 5]
    assert scored([right, right], "Density@5") == 0.5


def test_the_context_is_cut_before_the_measures():
    assert scored([OTHER, ANSWER], "Coverage@5", context_chars=len(OTHER)) == 0
    assert scored([OTHER, ANSWER], "Coverage@5", context_chars=len(OTHER) + 30) == 30 / len(ANSWER)


@pytest.mark.parametrize(
    "hit",
    [{"id": "x", "source": "/srv/docs/refunds.md"}, {"id": "refunds.md#3"}, {"id": "refunds_3"}, {"id": "refunds"}],
)
def test_with_no_answers_a_hit_from_the_source_is_relevant(hit):
    others = [{"id": "old-refunds.md#1"}, {"id": "refunds-2.md#1"}]
    assert scored([*others, hit], "RR", question={"source": "refunds.md"}) == 1 / 3


@pytest.mark.parametrize(("size", "overlap", "context"), [(150, 0, None), (200, 50, None), (500, 0, 700)])
def test_the_text_alone_gives_the_figures_that_offsets_do(size, overlap, context):
    search, truth = lexical(chunked(size, overlap)), []
    for question in QUESTIONS:
        [answer], source = question["answers"], question["source"]
        offsets = [(start := DOCS[source].index(answer), start + len(answer))]
        truth.append(by_offsets(search(question["question"], 5), source, offsets, context))
    report = evaluate(search, measures=["Coverage@5", "Density@5"], context_chars=context)
    assert list(figures(report).values()) == pytest.approx(np.mean(truth, axis=0), abs=0.01)


def test_a_baseline_works_after_every_id_has_changed():
    baseline = saved(lexical(chunked(400, 120)))
    assert evaluate(lexical(chunked(500, 120)), QUESTIONS[::-1], baseline=baseline).verdict == "pass"

    lost = evaluate(
        lexical([chunk for chunk in chunked(500, 120) if chunk["source"] != "b.md"]),
        baseline=baseline,
        corpus=save_docs(),
    )
    assert lost.verdict == "fail" and finding(lost, "significant-loss")
    assert {question[0] for question in finding(lost, "not-indexed").ids} == {"b"}
    assert (lost.findings[0].data["documents"], lost.gates[0].findings) == (["b.md"], ("not-indexed",))
    assert lost.comparisons[0].rivals
    assert any(hit.good and hit.marked and hit.marked[0] in hit.title for hit in lost.comparisons[0].rankings[0].hits)


def test_two_targets_are_compared_with_floors_and_groups():
    good, poor = lexical(chunked(400, 120)), lexical([chunk for chunk in chunked(400) if chunk["source"] != "b.md"])
    report = evaluate(poor, against=good, by="source", min={"Coverage@5": 0.9})
    assert [gate.verdict for gate in report.gates] == ["fail", "fail"]
    assert finding(report, "group-loss").data["value"] == "b.md"
    assert evaluate(good, against=poor).verdict == "pass"


def test_between_chunk_sizes_coverage_decides_at_an_equal_context():
    def large(query, k):
        return [{"text": f"{OTHER} {ANSWER}"}]

    def small(query, k):
        return [{"text": OTHER}, {"text": ANSWER}]

    questions = [{"question": f"How long is {n}?", "answers": [ANSWER]} for n in range(20)]
    assert finding(evaluate(small, questions, against=large), "unequal-context")
    assert evaluate(small, questions, against=large, context_chars=200).verdict == "pass"
    named = evaluate(small, questions, against=large, context_chars=200, measures=["Coverage", "RR"])
    assert named.verdict == "fail" and named.headline.startswith("RR")


def test_smaller_chunks_are_the_cause_of_their_loss_and_other_cuts_are_no_news():
    before = lexical(chunked(400))
    smaller = evaluate(lexical(chunked(50)), against=before, context_chars=800)
    assert (smaller.findings[0].kind, smaller.gates[0].findings) == ("answer-split", ("answer-split",))
    assert finding(evaluate(lexical(chunked(380)), against=before, context_chars=800), "answer-split").data["known"]


def test_a_loss_that_the_cause_does_not_account_for_is_not_put_down_to_it():
    search = lexical([chunk for chunk in chunked(400, 120) if chunk["source"] != "b.md"])

    demoted = {one["question"] for one in QUESTIONS if one["source"] == "a.md"}

    def also_demoting(query, k):
        return [*[{"id": "x", "text": OTHER}] * 5 * (query in demoted), *search(query, k)]

    report = evaluate(also_demoting, against=lexical(chunked(400, 120)), corpus=save_docs())
    assert finding(report, "not-indexed") and report.gates[0].findings == ("significant-loss",)


def test_a_baseline_that_cannot_serve_is_refused():
    search = lexical(chunked(400))
    baseline = saved(lambda query, k: chunked(400)[:k])
    with pytest.raises(InputError, match="only the first 10 hits"):
        evaluate(search, baseline=baseline, measures="Coverage@20")
    with pytest.raises(InputError, match="not a run of passages"):
        evaluate(search, baseline=write("run.txt", "q Q0 d 1 1.0 tag\n"))
    write("cut.jsonl", "".join(Path(baseline).read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(InputError, match="cut short"):
        evaluate(search, baseline="cut.jsonl")


def test_a_stored_run_of_the_first_format_opens():
    stored = Path(__file__).parents[2] / "stored/eval/passages-1.jsonl"
    questions = [{"question": "How long?", "answers": [ANSWER]}]
    assert evaluate(lambda query, k: [], questions, baseline=stored).metrics["runs"][stored.name]["Coverage@5"] == 1


def test_each_answer_that_is_not_whole_is_put_down_to_its_cause():
    chunks = [{"id": "1", "text": START}, {"id": "2", "text": END}, {"id": "3", "text": OTHER}]
    questions = [
        {"id": "split", "question": "refunds days", "answers": [ANSWER]},
        {"id": "absent", "question": "warranty", "answers": ["Nothing is ever guaranteed in this life."]},
        {"id": "unretrieved", "question": "post", "answers": ["The warranty lasts two years"]},
    ]
    report = evaluate(lexical(chunks), questions, corpus=chunks)
    kinds = ("answer-split", "answer-in-no-document", "never-retrieved")
    assert [finding(report, kind).ids for kind in kinds] == [["split"], ["absent"], ["unretrieved"]]
    assert finding(report, "never-retrieved").data["indexed"] == 1


def test_on_live_data_an_answer_that_left_the_documents_counts_for_neither_side():
    baseline, left = saved(lexical(chunked(400, 120))), {name: DOCS[name] for name in ("a.md", "c.md")}
    today = {"target": lexical(chunked(400, 120, left)), "baseline": baseline, "corpus": save_docs(left)}
    assert evaluate(**today).verdict == "fail"
    assert evaluate(**today, live=True).verdict == "inconclusive"  # a third of the answers are gone
    live = evaluate(**today, live=True, max_retired=0.4)
    assert (live.verdict, live.metrics["queries"]) == ("pass", 40)


def test_documents_that_were_meant_to_go_can_be_accepted_with_their_questions_still_in_the_file():
    write_jsonl("questions.jsonl", QUESTIONS)
    config = 'live = true\ncorpus.path = "docs"\neval.questions = "questions.jsonl"\n'
    write("searchproof.toml", config + 'run = { proofs = ["eval"], recording = "recording" }')
    save_docs()
    searchproof.record(target=lexical(chunked(400, 120)))
    Path("docs/b.md").unlink()
    today = lexical([chunk for chunk in chunked(400, 120) if chunk["source"] != "b.md"])
    assert searchproof.run(target=today).verdict == "inconclusive"
    assert searchproof.record(target=today, accept=True).verdict == "pass"
    assert searchproof.run(target=today).verdict == "pass"


def test_an_outage_is_no_loss_and_replaces_no_run():
    def down(query, k):
        raise ConnectionError

    baseline = saved(lexical(chunked(400)))
    report = evaluate(down, baseline=baseline, min={"Coverage@5": 0.5})
    assert report.verdict == "inconclusive"
    assert Path(report.provenance["out"], "run.jsonl").read_bytes() == Path(baseline).read_bytes()


def test_hits_with_only_ids_get_their_text_from_the_corpus():
    chunks = chunked(400, 120)
    search = lexical(chunks)

    def ids(query, k):
        return [hit["id"] for hit in search(query, k)]

    assert figures(evaluate(ids, corpus=chunks)) == figures(evaluate(search))
    with pytest.raises(InputError, match="have no text"):
        evaluate(ids)


def test_a_retriever_with_too_small_a_k_is_pointed_out():
    assert finding(evaluate(lambda query, k: chunked(100)[:4], context_chars=2000), "short-lists")


def _table(name, rows):
    with Path(name).open("w", newline="", encoding="utf-8-sig") as stream:
        csv.writer(stream).writerows(rows)
    return name


TWO = [ANSWER, "Keep the receipt, and don't wait."]
FILES = {
    "lines": lambda: write_jsonl("q.jsonl", [{"question": "How long?", "answers": TWO}]),
    "table": lambda: _table("q.csv", [["Question", "Answers"], ["How long?", json.dumps(TWO)]]),
    "ragas": lambda: _table(
        "ragas.csv",
        [["user_input", "reference_contexts", "reference"], ["How long?", [f"<1-hop>\n\n{TWO[0]}", TWO[1]], "A week."]],
    ),
    "chroma": lambda: _table(
        "chroma.csv",
        [
            ["question", "references", "corpus_id"],
            ["How long?", json.dumps([{"content": text, "start_index": 0} for text in TWO]), "refunds"],
        ],
    ),
}


@pytest.mark.parametrize("layout", FILES)
def test_every_layout_of_questions_gives_the_same_figure(layout):
    report = evaluate(lambda query, k: [{"id": 1, "text": ANSWER}], FILES[layout]())
    assert figures(report)["Coverage@5"] == len(ANSWER) / sum(map(len, TWO))


def test_a_question_with_nothing_to_look_for_is_refused():
    with pytest.raises(InputError, match="no answers and no source"):
        evaluate(lexical([]), [{"question": "How long?", "reference": "A week."}])
    with pytest.raises(InputError, match="needs answers"):
        evaluate(lexical([]), [{"question": "How long?", "source": "a.md"}], measures="Coverage@5")


def test_a_repeated_document_scores_alike_whatever_is_listed_beside_it():
    def search(query, k):
        return ["a", "a", "a", "b"][:k]

    for measures in (["Success@3"], ["Success@3", "R@100"]):
        report = searchproof.evaluate({"1": {"b": 1}}, queries=["q"], target=search, measures=measures)
        assert figures(report)["Success@3"] == 0


def test_a_recall_baseline_follows_an_expected_text_into_other_chunks():
    def numbered(size):
        sentences = [one["answers"][0] for one in QUESTIONS]
        texts = [" ".join(sentences[start : start + size]) for start in range(0, len(sentences), size)]
        return [{"id": str(n), "text": text} for n, text in enumerate(texts)]

    attacks = write_jsonl(
        "a.jsonl", [{"query": one["question"], "expected_text": one["answers"][0]} for one in QUESTIONS]
    )
    searchproof.recall_chaos(attacks, corpus=numbered(1), target=lexical(numbered(1)), save_baseline="b.json")
    for live in (False, True):
        again = searchproof.recall_chaos(
            attacks, corpus=numbered(3), target=lexical(numbered(3)), baseline="b.json", live=live
        )
        assert (again.verdict, again.metrics["cases"], again.metrics["pass_at_1"]) == ("pass", 60, 1)

    old_ids = {one["question"]: str(n) for n, one in enumerate(QUESTIONS)}
    stale = searchproof.recall_chaos(
        attacks, corpus=numbered(3), target=lambda q, k: [old_ids.get(q, "0")], baseline="b.json"
    )
    assert stale.metrics["lost"] == 59


def test_the_page_has_an_answer_far_down_in_view_and_every_loss_before_any_gain():
    questions = [{"question": f"question {n}", "answers": [f"the answer is number {n:03}"]} for n in range(150)]

    def answering(rank_of):
        def search(query, k):
            n = int(query.split()[-1])
            texts = {rank_of(n): f"the answer is number {n:03}"}
            return [{"id": f"{n}-{rank}", "text": texts.get(rank, "filler")} for rank in range(1, k + 1)]

        return search

    before, after = answering(lambda n: 14 if n < 96 else 0), answering(lambda n: 15 if n < 96 else 1)
    report = evaluate(after, questions, against=before, measures=["RR@20"], k=20)
    assert [one.worse for one in report.comparisons] == [True] * 96 + [False] * 4
    now = report.comparisons[0].rankings[1]
    assert (len(now.hits), now.hits[-1].good, now.left_out, report.comparisons_left_out) == (15, True, 5, 50)
    gain = finding(report, "significant-gain")
    assert gain.titles[gain.ids[0]].startswith("question ")
