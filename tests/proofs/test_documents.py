"""A folder of documents is the truth for a retriever's chunks, with no export of them."""

import shutil

import pytest

import searchproof
from tests.support.files import write, write_jsonl
from tests.support.passages import DOCS, FRAMES, QUESTIONS, SENTENCES, chunked, lexical
from tests.support.shop import of_kind

FEE = "The monthly fee for a standard account is {} dollars from the first day."


def with_the_fee(amount):
    return DOCS | {"b.md": DOCS["b.md"].replace(SENTENCES["b.md"][30], FEE.format(amount))}


def folder(docs=DOCS):
    for name, text in docs.items():
        write(f"docs/{name}", text)
    return "docs"


def bare(chunks):
    return [{"id": f"c{n}", "text": chunk["text"]} for n, chunk in enumerate(chunks)]


@pytest.mark.parametrize("frame", [None, *FRAMES])
def test_sound_chunks_pass_however_they_are_cut_or_framed(frame):
    chunks = chunked(300, overlap=50)
    framed = [one | {"text": FRAMES[frame](one["text"], n)} if frame else one for n, one in enumerate(chunks)]
    report = searchproof.rules(corpus=folder(), target=lexical(framed))
    assert (report.verdict, report.findings) == ("pass", [])
    assert report.metrics["rules"]["stale-text"]["checked"]


@pytest.mark.parametrize("shape", [list, bare])
def test_last_months_fee_is_stale_text_and_the_words_are_shown(shape):
    report = searchproof.rules(
        corpus=folder(with_the_fee(15)), target=lexical(shape(chunked(400, 0, with_the_fee(12))))
    )
    [stale] = report.findings
    assert (stale.kind, len(stale.ids)) == ("stale-text", 1)
    assert "12 dollars" in stale.examples[0] and "15 dollars" in stale.examples[0]


@pytest.mark.parametrize("shape", [list, bare])
def test_a_deleted_document_that_still_answers_fails(shape):
    docs = DOCS | {"old.md": " ".join(" ".join(text.split()[::-1]) for text in SENTENCES["a.md"][:20])}
    report = searchproof.rules(corpus=folder(), target=lexical(shape(chunked(400, 0, docs))))
    assert [(one.kind, *one.data["reasons"]) for one in report.findings] == [("unknown-ids", "deleted-document")]


def test_a_text_that_is_indexed_twice_fails_and_one_that_is_written_twice_does_not():
    chunks = chunked(400)
    twice = [*chunks, *(one | {"id": f"again-{one['id']}"} for one in chunks if one["source"] == "c.md")]
    assert [one.kind for one in searchproof.rules(corpus=folder(), target=lexical(twice)).findings] == [
        "duplicate-hits"
    ]
    copied = DOCS | {"copy.md": DOCS["c.md"]}
    assert searchproof.rules(corpus=folder(copied), target=lexical(bare(chunked(400, 0, copied)))).verdict == "pass"


def test_the_round_trip_finds_the_part_of_a_document_that_is_not_indexed():
    chunks = chunked(400, overlap=150)
    assert searchproof.recall_roundtrip(corpus=folder(), target=lexical(chunks), min_pass_at_3=0.99).verdict == "pass"
    cut = [one for one in chunks if one["source"] != "b.md" or one["start"] < 4000]
    report = searchproof.recall_roundtrip(corpus="docs", target=lexical(cut), min_pass_at_3=0.99)
    absent = of_kind(report, "not-indexed").ids
    assert (report.verdict, {name.split("#")[0] for name in absent}) == ("fail", {"b.md"})


def test_chunks_with_no_overlap_split_sentences_and_those_are_not_called_missing():
    report = searchproof.recall_roundtrip(corpus=folder(), target=lexical(chunked(300)), min_pass_at_3=0.99)
    assert report.verdict == "pass"


def test_two_retrievers_are_gated_against_each_other_with_no_recording():
    write_jsonl("questions.jsonl", QUESTIONS)
    config = 'corpus.path = "docs"\nrun.proofs = ["eval", "recall.roundtrip", "rules"]\n'
    write("searchproof.toml", config + 'eval = { questions = "questions.jsonl", context_chars = 2000 }')
    folder()
    skipping = [one for one in chunked(400, 100) if one["source"] != "b.md"]
    chunks = {"prod": chunked(400, 100), "larger": chunked(500, 100), "skipping": skipping}
    targets = {name: {"function": lexical(own)} for name, own in chunks.items()}
    assert searchproof.run(target="larger", against="prod", targets=targets).verdict == "pass"
    report = searchproof.run(target="skipping", against="prod", targets=targets)
    assert (report.verdict, report.findings[0].kind) == ("fail", "not-indexed")


def test_a_short_sentence_that_is_cut_in_two_is_not_called_missing_and_a_short_document_is_still_tried():
    short = "No, I am not joking now."
    docs = {"a.md": f"{' '.join(SENTENCES['a.md'][:20])} {short}", "note.md": "The shop is shut on Sundays."}
    chunks = chunked(len(docs["a.md"]) - len(short) // 2, 0, {"a.md": docs["a.md"]})
    report = searchproof.recall_roundtrip(corpus=folder(docs), target=lexical(chunks), min_pass_at_3=0.99)
    assert [name.split("#")[0] for name in of_kind(report, "not-indexed").ids] == ["note.md"]


DAILY = """
live = true
corpus.path = "docs"
run = { proofs = ["eval", "recall.roundtrip", "rules"], recording = "recording" }
eval = { questions = "questions.jsonl", context_chars = 2000 }
"""
NOTE = {"note.md": " ".join(" ".join(text.split()[::-1]) for text in SENTENCES["a.md"][:12])}
EDITED = DOCS | {"b.md": f"Please read this whole page before you open an account with us. {DOCS['b.md']}"}


def a_later_day(docs, chunks, before=DOCS):
    write("searchproof.toml", DAILY)
    write_jsonl("questions.jsonl", QUESTIONS)
    folder(before)
    searchproof.record(target=lexical(chunked(400, 0, before))).assert_passed()
    shutil.rmtree("docs")
    folder(docs)
    return searchproof.run(target=lexical(chunks))


@pytest.mark.parametrize(("docs", "size", "before"), [
    (EDITED, 400, DOCS), (DOCS, 440, DOCS), (DOCS, 400, DOCS | NOTE), (DOCS | NOTE, 400, DOCS)
], ids=["an edit moves every cut", "another size", "a document leaves", "one comes"])  # fmt: skip
def test_an_ordinary_day_passes(docs, size, before):
    a_later_day(docs, chunked(size, 0, docs), before).assert_passed()


def test_a_document_that_is_not_indexed_is_one_finding_with_its_name():
    report = a_later_day(DOCS, [one for one in chunked(400) if one["source"] != "b.md"])
    [absent] = [finding for finding in report.findings if finding.kind == "not-indexed"]
    assert (report.verdict, absent.data["documents"], "b.md" in report.headline) == ("fail", ["b.md"], True)


def test_an_index_that_has_a_documents_old_text_is_said_to_be_behind():
    report = a_later_day(with_the_fee(15) | {"b.md": f"{EDITED['b.md'][:64]}{with_the_fee(15)['b.md']}"}, chunked(400))
    assert report.headline.startswith("The index is behind") and of_kind(report, "stale-text").data["documents"] == [
        "b.md"
    ]


def test_a_backward_order_with_no_scores_accounts_for_the_sentences_that_it_buries():
    sound = lexical(chunked(400))
    a_later_day(DOCS, chunked(400))
    report = searchproof.run(
        target=lambda query, k: [{"id": one["id"], "text": one["text"]} for one in sound(query, k)][::-1]
    )
    assert [finding.kind for finding in report.findings] == ["out-of-order"]


def test_a_budget_is_shared_by_the_number_of_sentences_and_not_of_documents():
    write("searchproof.toml", DAILY)
    write_jsonl("questions.jsonl", QUESTIONS)
    folder()
    reports = (searchproof.record(target=lexical(chunked(400)), budget=budget, accept=True) for budget in (None, 1000))
    whole, budgeted = (report.reports[1].metrics["cases"] for report in reports)
    assert budgeted == whole > 100
