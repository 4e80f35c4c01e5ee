"""Every proof meets the same scenario, and they must agree on what it means."""

import json
import os
import signal
from pathlib import Path

import pytest

from searchproof import InputError
from searchproof.core.report import Interrupted
from tests.support.files import write, write_jsonl
from tests.support.project import LINES, carry_out, lay_out, sound
from tests.support.web import web_server

FUNCTION = 'function = "tests.support.project:sound"'
RAMP = {"qps": 20, "stage_seconds": 0.4, "max_p99_ms": 5000, "fail_on_knee": True}
ROW_OF = {text: row for row, text in LINES.items()}
PROOFS = ["recall", "contract", "eval", "overlap", "bakeoff", "knee", "rules"]
CONFIRMING = ["baseline", "contract", "capabilities", "pins"]  # these say that something is lost, and so ask again
MEASURING = ["recall", "eval", "passages", "overlap", "bakeoff"]  # these say what users would have got
EVERY_GATE = list(dict.fromkeys([*PROOFS, *CONFIRMING, *MEASURING]))


def verdict(proof, target, before=sound, overnight=lambda: None, **settings):
    """Gates `target` with one proof. Those that compare are given `before` as what was right, on the day before."""
    settings, live = {"target": target} | settings, {"live": settings.get("live")}
    stored = {"baseline": "recall.roundtrip", "capabilities": "recall.capabilities"}.get(proof)
    if stored:
        carry_out(stored, target=before, save_baseline="base.json", **live)
    elif proof == "contract":
        carry_out("contract.record", target=before, **live)
    overnight()
    if stored:
        no_floor = {"min_pass_at_1": None} if proof == "baseline" else {}
        return carry_out(stored, baseline="base.json", **no_floor, **settings).verdict
    if proof == "pins":
        pins, log = write("pins.csv", f"query,first\n{LINES['r3']},r3\n"), write("log.txt", LINES["r0"])
        return carry_out("rules", cases=pins, queries=log, **settings).verdict
    if proof == "passages":
        questions = write_jsonl("questions.jsonl", [{"question": text, "answer": text} for text in LINES.values()])
        return carry_out("eval", qrels=None, queries=None, questions=questions, min="Coverage@3=1", **settings).verdict
    if proof == "recall":
        return carry_out("recall.roundtrip", min_pass_at_1=None, min_pass_at_3=1, **settings).verdict
    if proof == "contract":
        return carry_out("contract.check", **settings).verdict
    if proof == "eval":
        return carry_out("eval", min="Success@3=1", **settings).verdict
    if proof == "overlap":
        return carry_out("eval", qrels=None, min=None, against=before, min_rbo=0.999, **settings).verdict
    if proof == "rules":
        return carry_out("rules", **settings).verdict
    if proof == "knee":
        return carry_out("knee", **RAMP, **settings).verdict
    return bakeoff(settings.pop("target"), **settings)


def bakeoff(target, **settings):
    """A pass if the target scores in full, and a fail if it is beaten."""
    contenders = {"contenders": {"subject": target, "sound": sound}}
    collected = carry_out("bakeoff.collect", k=3, **contenders, **settings)
    if collected.verdict != "pass":
        return collected.verdict
    carry_out("bakeoff.blind", **contenders)
    carry_out("bakeoff.judge", judge="expected")
    report = carry_out("bakeoff.reveal")
    return "pass" if report.metrics["contenders"]["subject"]["score"] == 1 else "fail"


@pytest.fixture(autouse=True)
def project(scratch_project):
    lay_out(FUNCTION)


@pytest.mark.parametrize("proof", EVERY_GATE)
def test_a_sound_target_passes(proof):
    assert verdict(proof, sound) == "pass"


def once(fault):
    """A sound target, but for its first answer that should start with r3."""
    happened = []

    def search(query, k):
        hits = sound(query, k)
        if hits[0]["id"] != "r3" or happened:
            return hits
        happened.append(query)
        return fault(hits)

    return search, happened


@pytest.mark.parametrize("proof", EVERY_GATE)
def test_a_lone_time_out_is_asked_again(proof):
    def time_out(hits):
        raise TimeoutError

    target, happened = once(time_out)
    assert verdict(proof, target) == "pass" and happened


@pytest.mark.parametrize("proof", [*CONFIRMING, *MEASURING])
def test_a_miss_that_comes_and_goes_is_no_loss_and_counts_in_a_measure(proof):
    target, happened = once(lambda hits: hits[1:])
    assert verdict(proof, target) == ("pass" if proof in CONFIRMING else "fail") and happened


@pytest.mark.parametrize("proof", ["baseline", "contract"])
def test_a_miss_that_came_and_went_while_recording_neither_raises_an_alarm_nor_hides_a_loss(proof):
    assert verdict(proof, sound, before=once(lambda hits: hits[1:])[0]) == "pass"
    assert verdict(proof, without("r3"), before=once(lambda hits: hits[1:])[0]) == "fail"


def without(row):
    return lambda query, k: [hit for hit in sound(query, k + 1) if hit["id"] != row][:k]


@pytest.mark.parametrize("proof", [proof for proof in EVERY_GATE if proof not in ("rules", "capabilities")])
def test_a_row_that_a_stale_index_lacks_fails(proof):
    assert verdict(proof, without("r3")) == "fail"


def test_a_row_that_a_stale_index_lacks_is_no_broken_rule_and_no_lost_capability():
    assert [verdict(proof, without("r3")) for proof in ("rules", "capabilities")] == ["pass", "pass"]


def withdraw(row):
    write_jsonl("lines.jsonl", [{"id": own, "text": text} for own, text in LINES.items() if own != row])


@pytest.mark.parametrize("command", ["recall.roundtrip", "rules", "knee"])
def test_a_row_that_a_stale_index_keeps_has_one_name(command):
    withdraw("r1")
    assert [found.ids for found in carry_out(command).findings if found.kind == "unknown-ids"] == [["r1"]]


@pytest.mark.parametrize("command", ["recall.roundtrip", "rules"])
def test_the_old_words_of_a_stale_index_have_one_name(command):
    def old(query, k):
        return [hit | {"text": "quite other words"} if hit["id"] == "r1" else hit for hit in sound(query, k)]

    assert [found.ids for found in carry_out(command, target=old).findings if found.kind == "stale-text"] == [["r1"]]


LIVE = ["recall", "baseline", "contract", "capabilities", "eval", "passages", "knee", "rules", "pins"]


@pytest.mark.parametrize("proof", LIVE)
def test_on_live_data_a_row_that_left_the_corpus_and_the_index_passes(proof):
    assert verdict(proof, without("r7"), overnight=lambda: withdraw("r7"), live=True) == "pass"


@pytest.mark.parametrize("proof", [proof for proof in LIVE if proof not in ("rules", "capabilities")])
def test_on_live_data_a_row_that_left_the_index_alone_fails(proof):
    assert verdict(proof, without("r3"), overnight=lambda: withdraw("r7"), live=True) == "fail"


@pytest.mark.parametrize("proof", PROOFS)
@pytest.mark.parametrize(
    "reply",
    [
        (401, {"error": "no key"}),
        (404, b"no such route"),
        (500, {"error": "oops"}),
        (521, b"the origin is down"),
        (200, "\ufeff<!DOCTYPE html><p>Please sign in".encode()),
        (200, {"error": "unauthorized"}),
        (200, {"results": [{"id": "r0"}], "partial": True}),
    ],
    ids=["401", "404", "500", "521", "login page", "error in a 200", "partial"],
)
def test_a_target_that_never_gives_a_whole_answer_is_an_outage(proof, reply):
    with web_server(lambda seen: reply) as url:
        targets = {"down": {"url": url + "/search?q={query}", "retries": 0}}
        assert verdict(proof, "down", targets=targets) == "inconclusive"


@pytest.mark.parametrize("proof", PROOFS)
def test_ids_that_are_not_the_corpuss_never_pass(proof):
    def foreign(query, k):
        return [f"sku-{hit['id']}" for hit in sound(query, k)]

    if proof in ("recall", "knee", "rules"):  # these know the corpus, and so can name the cause
        with pytest.raises(InputError, match="its ids look like"):
            verdict(proof, foreign)
    else:
        assert verdict(proof, foreign) == "fail"


@pytest.mark.parametrize("proof", PROOFS)
def test_a_target_that_finds_nothing_fails(proof):
    assert verdict(proof, lambda query, k: []) == "fail"


@pytest.mark.parametrize("proof", [proof for proof in PROOFS if proof != "rules"])  # to which "other" is unknown
def test_hits_that_tie_may_change_places(proof):
    def tied(query, k):
        return [(ROW_OF[query], 20.0), ("other", 20.0), ("last", 1.0)]

    def swapped(query, k):
        return [("other", 20.000002), (ROW_OF[query], 20.0), ("last", 1.0)]

    assert verdict(proof, swapped, before=tied) == "pass"


@pytest.mark.parametrize("proof", PROOFS)
def test_a_repeated_hit_takes_up_its_place(proof):
    def once(query, k):
        return ["other", ROW_OF[query]]

    assert verdict(proof, lambda query, k: ["other"] * 3 + [ROW_OF[query]], before=once) == "fail"


@pytest.mark.parametrize("proof", ["recall", "knee"])
def test_a_hit_is_known_by_its_text_under_the_corpuss_name_for_it(proof):
    write_jsonl("bodies.jsonl", [{"id": row, "body": text} for row, text in LINES.items()])
    corpus = {"corpus": "bodies.jsonl", "text_field": "body"}
    assert verdict(proof, lambda query, k: [{"id": f"own-{hash(query)}", "body": query}], **corpus) == "pass"


def test_judges_see_the_whole_of_that_text():
    passage = "and so on " * 40 + "the answer"
    contenders = {"contenders": {name: lambda query, k: [{"id": "a", "body": passage}] for name in ("one", "other")}}
    carry_out("bakeoff.collect", text_field="body", **contenders)
    carry_out("bakeoff.blind", **contenders)
    assert json.loads(Path("bakeoff/packs/A.json").read_text())[0][0]["snippet"] == passage
    carry_out("bakeoff.blind", snippet_chars=9, **contenders)
    assert json.loads(Path("bakeoff/packs/A.json").read_text())[0][0]["snippet"] == "and so on"


@pytest.mark.parametrize("proof", ["recall", "knee"])
def test_the_right_text_under_another_rows_id_is_wrong_once_the_ids_are_named(proof):
    def shifted(query, k):
        return [{"id": f"r{(int(ROW_OF[query][1]) + 1) % 8}", "text": query}]

    assert verdict(proof, shifted, id_field="id") == "fail"


@pytest.mark.parametrize("proof", PROOFS)
def test_ctrl_c_gives_an_inconclusive_report_of_what_had_finished(proof):
    calls = []

    def interrupted(query, k):
        calls.append(query)
        if len(calls) == (25 if proof == "knee" else 4):
            os.kill(os.getpid(), signal.SIGINT)
        return sound(query, k)

    with pytest.raises(Interrupted) as stopped:
        verdict(proof, interrupted)
    assert stopped.value.report.verdict == "inconclusive"


@pytest.mark.parametrize("proof", PROOFS)
@pytest.mark.parametrize("sent", ["password", "acme-corp-01"])
def test_a_secret_that_is_also_part_of_the_ids_changes_no_score(proof, sent):
    def named(query, k):
        return [{"id": f"{sent}-{hit['id']}", "score": hit["score"]} for hit in sound(query, k)]

    write_jsonl("lines.jsonl", [{"id": f"{sent}-{row}", "text": text} for row, text in LINES.items()])
    write("queries.csv", "id,query,expected\n" + "".join(f"{row},{text},{sent}-{row}\n" for row, text in LINES.items()))
    write("qrels.txt", "".join(f"{row} 0 {sent}-{row} 1\n" for row in LINES))
    with web_server(lambda seen: {"results": named(seen.query["q"], int(seen.query["k"]))}) as url:
        target = url.replace("://", f"://admin:{sent}@") + "/search?q={query}&k={k}"
        assert verdict(proof, target, before=named) == "pass"


@pytest.mark.parametrize("proof", ["recall.roundtrip", "bakeoff.collect"])
def test_stored_answers_count_for_the_same_host_alone(proof, monkeypatch):
    def search(seen):
        return {"results": sound(seen.query["q"], 3)}

    again = {"resume": True} if proof == "recall.roundtrip" else {}
    lay_out('url = "${BASE}/search?q={query}"\nheaders = { Authorization = "Bearer ${TOKEN}" }')
    with web_server(search) as first, web_server(search) as second:
        for token in ("the-first-token", "a-rotated-token"):
            monkeypatch.setenv("BASE", first)
            monkeypatch.setenv("TOKEN", token)
            carry_out(proof, **again).assert_passed()
        monkeypatch.setenv("BASE", second)
        with pytest.raises(InputError, match=r"another target|other settings"):
            carry_out(proof, **again)
