"""`record` stores what every listed proof compares with, and writes all of it or nothing."""

from pathlib import Path

import pytest

import searchproof
from searchproof import InputError
from tests.support.daily import CONFIG, later, lay_out, recorded, rows, site
from tests.support.files import write, write_jsonl
from tests.support.passages import QUESTIONS, chunked, lexical
from tests.support.shop import of_kind

EVERY_PROOF = CONFIG.replace('"rules",', '"recall.chaos", "recall.casual", "recall.capabilities", "rules",')


def stored():
    return {path: path.read_bytes() for folder in ("recording", "contract") for path in Path(folder).glob("*")}


def test_recording_the_same_day_again_changes_no_byte_and_keeps_no_title_of_the_round_trip():
    recorded(EVERY_PROOF)
    before = stored()
    names = (
        "roundtrip.json chaos.json casual.json capabilities.json rows.json _meta.json _weights.json golden_top.ndjson"
    )
    assert {path.name for path in before} == set(names.split())
    assert rows()[0]["title"].encode() not in before[Path("recording/roundtrip.json")]
    searchproof.record(**site()).assert_passed()
    assert stored() == before


def test_a_recording_that_today_fails_is_replaced_only_if_that_is_accepted():
    recorded()
    before, today = stored(), site(later(), boost=lambda row: 1)
    refused = searchproof.record(**today)
    assert (refused.verdict, refused.findings[0].kind, stored()) == ("fail", "weight-changed", before)
    searchproof.record(**today, accept=True).assert_passed()
    searchproof.run(**today).assert_passed()


@pytest.mark.parametrize("has_a_recording", [False, True])
def test_nothing_is_written_if_the_last_proof_cannot_be_recorded(has_a_recording):
    recorded() if has_a_recording else lay_out()
    before, today = stored(), site(later())
    search = today["targets"]["shop"]["function"]

    def down_for_the_log(query, k):
        if query == "steel":
            raise ConnectionError
        return search(query, k)

    report = searchproof.record(target=down_for_the_log, accept=True)
    assert (report.verdict, stored()) == ("inconclusive", before)


def test_a_baseline_with_a_key_of_its_own_is_recorded_there_and_no_foreign_file_is_replaced():
    lay_out(CONFIG + 'recall.roundtrip.baseline = "own.json"')
    write("own.json", "my notes")
    with pytest.raises(InputError, match="would be replaced"):
        searchproof.record(**site())
    Path("own.json").unlink()
    searchproof.record(**site()).assert_passed()
    assert Path("own.json").exists() and not Path("recording/roundtrip.json").exists()
    assert searchproof.recall_roundtrip(**site(later())).metrics["retired"] > 0


def test_recording_one_proof_leaves_the_others_whole():
    recorded()
    searchproof.record(**site(later()), proofs="recall.roundtrip").assert_passed()
    searchproof.run(**site(later(seed=2))).assert_passed()


def test_a_run_that_could_not_fail_for_want_of_a_recording_does_not_pass():
    lay_out()
    with pytest.raises(InputError, match="searchproof record"):
        searchproof.run(**site(), proofs="recall.roundtrip")
    searchproof.record(**site()).assert_passed()
    report = searchproof.run(**site(), proofs="recall.roundtrip,recall.chaos")
    assert (report.verdict, of_kind(report, "not-recorded").data["proofs"]) == ("inconclusive", ["recall.chaos"])
    Path("recording/rows.json").unlink()
    with pytest.raises(InputError, match="is missing, or of another day"):
        searchproof.run(**site())


def test_with_nothing_to_record_or_nowhere_to_put_it_it_says_so():
    lay_out(CONFIG.replace('recording = "recording", ', ""))
    with pytest.raises(InputError, match="no file for its baseline"):
        searchproof.record(**site())
    with pytest.raises(InputError, match="none of the listed proofs compares"):
        searchproof.record(**site(), proofs="rules")


def judged(name=lambda n: f"d{n}", found=lambda n: True):
    write_jsonl("docs.jsonl", [{"id": name(n), "text": f"topic{n} notes"} for n in range(40)])
    return lambda query, k: [name(int(query))] if found(int(query)) else ["other"]


def test_eval_is_recorded_too_and_a_renamed_document_keeps_its_judgments():
    write("qrels.txt", "".join(f"{n + 1} 0 d{n} 1\n" for n in range(40)))
    write("queries.txt", "".join(f"{n}\n" for n in range(40)))
    config = 'live = true\ncorpus = "docs.jsonl"\nrun = { recording = "recording", proofs = ["eval"] }\n'
    write("searchproof.toml", config + 'eval = { qrels = "qrels.txt", queries = "queries.txt", max_loss = 0.01 }')
    searchproof.record(target=judged()).assert_passed()
    renamed = searchproof.run(target=judged(lambda n: f"d{n}" if n % 2 else f"moved{n}"))
    assert (renamed.verdict, renamed.reports[0].metrics["queries"]) == ("pass", 40)
    assert searchproof.run(target=judged(found=lambda n: n % 2)).verdict == "fail"


def test_questions_are_recorded_too_and_what_a_chunker_drops_is_not_gone():
    write_jsonl("questions.jsonl", QUESTIONS)
    config = 'live = true\ncorpus = "chunks.jsonl"\nrun = { recording = "recording", proofs = ["eval"] }\n'
    write("searchproof.toml", config + 'eval = { questions = "questions.jsonl", max_retired = 0.9 }')

    def retriever(chunks):
        write_jsonl("chunks.jsonl", chunks)
        return lexical(chunks)

    searchproof.record(target=retriever(chunked(400, 120))).assert_passed()
    searchproof.run(target=retriever(chunked(400, 120))).assert_passed()
    assert searchproof.run(target=retriever(chunked(400, 120)[::3])).verdict == "fail"
