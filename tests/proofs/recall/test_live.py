"""A baseline on data that changes, and on an engine that is noisy."""

import json
import random
from pathlib import Path

import pytest

from searchproof import InputError, recall_chaos, recall_roundtrip
from searchproof.analysis.churn import Churn, Snapshot
from searchproof.files.corpus import CorpusSource, read_corpus
from tests.proofs.recall.planted import corpus, engine, finding, ids, kinds, made_up_rows
from tests.support.files import write_jsonl

ROWS = [row | {"price": n, "in_stock": True} for n, row in enumerate(made_up_rows(200))]
BY_TEXT = {row["text"]: row["id"] for row in ROWS}


def compared(rows, after=None, *, before=None, live=True, **settings):
    shared = {"live": live, "where": settings.pop("where", None)}
    recall_roundtrip(corpus=corpus(ROWS), target=before or engine(ROWS), save_baseline="base.json", **shared)
    return recall_roundtrip(
        corpus=corpus(rows), target=after or engine(rows), baseline="base.json", **shared, **settings
    )


def at(ranks, fillers=None):
    """An engine that puts each row first, but those in `ranks`, which stand below other rows."""

    def search(query, k):
        own = BY_TEXT.get(query)
        others = [row for row in fillers or ids(ROWS[100:]) if row != own]
        others.insert(ranks.get(own, 1) - 1, own)
        return [(row, 1 / rank) for rank, row in enumerate(filter(None, others[:k]), 1)]

    return search


def flaky(rate, seed, gone=()):
    chance = random.Random(seed)
    return lambda query, k: [] if chance.random() < rate or BY_TEXT.get(query) in (None, *gone) else [BY_TEXT[query]]


def test_a_case_whose_row_is_gone_reworded_or_left_out_is_retired():
    rows = [ROWS[1] | {"text": "quite other words"}, ROWS[2] | {"in_stock": False}, ROWS[3] | {"price": -1}, *ROWS[4:]]
    report = compared(rows, engine([row for row in rows if row["in_stock"]]), where="in_stock!=false", min_pass_at_1=1)
    assert (report.verdict, report.metrics["lost"], report.metrics["retired"]) == ("pass", 0, 3)
    retired = finding(report, "retired")
    assert (retired.ids, retired.data) == (["r0", "r1", "r2"], {"cases": 3, "gone": 1, "reworded": 1, "left_out": 1})
    assert compared(ROWS[1:], live=False).metrics["lost"] == 1


def test_a_row_that_the_corpus_keeps_and_the_engine_lost_still_fails():
    report = compared(ROWS[5:], engine(ROWS[6:]))
    assert (report.verdict, finding(report, "lost").ids, finding(report, "not-indexed").ids) == ("fail", ["r5"], ["r5"])


@pytest.mark.parametrize(
    ("kept", "most", "verdict"), [(150, None, "inconclusive"), (150, 0.3, "pass"), (160, None, "pass")]
)
def test_too_many_retired_cases_are_inconclusive(kept, most, verdict):
    assert compared(ROWS[:kept], max_retired=most).verdict == verdict


def test_a_row_that_moved_to_another_id_keeps_its_case():
    rows = [row | {"id": f"other-{row['id']}"} for row in ROWS]
    report = compared(rows)
    assert (report.verdict, report.metrics["retired"], report.metrics["cases"]) == ("pass", 0, 200)
    assert finding(compared(rows, engine(rows[1:])), "lost").ids == ["other-r0"]


def test_a_recording_outlives_all_its_rows():
    rows = [row | {"price": 1, "in_stock": True} for row in made_up_rows(400)[200:]]
    report = compared(rows)
    assert (report.verdict, report.metrics["retired"], report.metrics["cases"]) == ("pass", 200, 200)
    assert compared(rows, engine(rows[:150])).verdict == "fail"


REPRICED = [row | {"price": -1} for row in ROWS]


@pytest.mark.parametrize(("before", "after", "verdict", "lost", "fell"), [
    ({"r1": 3, "r2": 2}, {"r1": 7, "r2": 10}, "pass", 0, 2),
    ({"r1": 3}, {"r1": 11}, "fail", 1, 0),
    ({}, {"r1": 4}, "fail", 1, 0),
    ({f"r{n}": 3 for n in range(12)}, {f"r{n}": 5 for n in range(12)}, "fail", 0, 12),
    ({}, {f"r{n}": 2 for n in range(50)}, "fail", 0, 50),
], ids=["a few slide", "off the page", "buried", "many slide", "many are passed"])  # fmt: skip
def test_a_slide_within_the_page_fails_if_it_is_far_or_common(before, after, verdict, lost, fell):
    report = compared(REPRICED, at(after), before=at(before))
    assert (report.verdict, report.metrics["lost"], report.metrics["fell"]) == (verdict, lost, fell)


def test_with_no_change_of_data_live_is_as_strict_as_without():
    assert compared(ROWS[::-1], at({"r1": 4}), before=at({"r1": 3})).metrics["lost"] == 1


@pytest.mark.parametrize(("text", "verdict", "excused"), [(f"{ROWS[0]['text']} deluxe", "pass", 1), ("!", "fail", 0)])
def test_new_rows_may_come_first_only_if_they_match_as_well(text, verdict, excused):
    new = [{"id": f"new{n}", "text": text} for n in range(40)]
    search = at({"r0": 35}, ids(new))
    report = compared(ROWS + new, lambda query, k: search(query, k) if query in BY_TEXT else ids(new)[:k])
    assert (report.verdict, report.metrics["excused"]) == (verdict, excused)


@pytest.mark.parametrize("missing", [1, 20])
def test_edited_rows_must_be_found_by_todays_words(missing):
    rows = [row | {"text": f"{row['text']} pro"} for row in ROWS[:20]] + ROWS[20:]
    assert compared(rows).verdict == "pass"
    report = compared(rows, engine(rows[missing:]))
    assert (report.verdict, set(finding(report, "edited-rows-missing").ids)) == ("fail", set(ids(rows[:missing])))


def test_rows_that_are_new_may_be_hidden_as_often_as_the_recordings_were():
    def public(rows):
        return engine([row for n, row in enumerate(rows) if n % 10])

    rows = ROWS + made_up_rows(240)[200:]
    assert compared(rows, public(rows), before=public(ROWS)).verdict == "pass"


def test_rows_that_are_new_since_the_baseline_must_be_found():
    rows = ROWS + made_up_rows(205)[200:]
    assert compared(rows).metrics["cases"] == 205
    report = compared(rows, engine(ROWS))
    assert (report.verdict, finding(report, "new-rows-missing").ids) == ("fail", ids(rows[200:]))


def test_a_baseline_that_was_not_saved_as_live_retires_by_its_cases_words():
    recall_roundtrip(corpus=corpus(ROWS), target=engine(ROWS), save_baseline="base.json")
    rows = [ROWS[1] | {"text": f"{ROWS[1]['text']} and more"}, *ROWS[2:]]
    report = recall_roundtrip(corpus=corpus(rows), target=engine(rows), baseline="base.json", live=True)
    assert (report.verdict, finding(report, "retired").ids) == ("pass", ["r0", "r1"])


def test_with_no_corpus_it_says_what_cannot_be_told():
    settings = {"target": lambda query, k: [query], "live": True}
    attacks = write_jsonl("attacks.jsonl", [{"query": "a", "expected_id": "a"}])
    recall_chaos(attacks, save_baseline="base.json", **settings)
    assert "no-corpus" in kinds(recall_chaos(attacks, baseline="base.json", **settings))


def test_an_engine_that_misses_one_in_a_hundred_passes_and_three_lost_rows_are_still_named():
    false_fails, missed, gone = 0, 0, ["r7", "r80", "r150"]
    for seed in range(40):
        settings = {"corpus": "corpus.jsonl" if seed else corpus(ROWS), "baseline": f"{seed}.json"}
        recall_roundtrip(**settings, target=flaky(0.01, f"saved {seed}"), save_baseline=f"{seed}.json")
        false_fails += recall_roundtrip(**settings, target=flaky(0.01, seed)).verdict != "pass"
        report = recall_roundtrip(**settings, target=flaky(0.01, -seed - 1, gone))
        missed += report.verdict != "fail" or finding(report, "lost").ids != gone
    assert (false_fails, missed) == (0, 0)


def test_flaky_cases_fail_only_when_they_are_clearly_more_than_the_baseline_had():
    report = compared(ROWS, flaky(0.1, 1), before=flaky(0, 0), live=False)
    assert (report.verdict, report.metrics["lost"]) == ("fail", 0)
    assert report.metrics["flaky"] == len(finding(report, "flaky").ids) > 10
    assert compared(ROWS, flaky(0.1, 1), before=flaky(0.1, 2), live=False).verdict == "pass"


@pytest.mark.parametrize(("lost", "most", "verdict"), [(2, None, "pass"), (4, None, "fail"), (2, 1, "fail")])
def test_a_change_that_gains_more_than_it_loses_may_be_let_through(lost, most, verdict):
    before, after = engine(ROWS[:-3]), engine(ROWS[lost:])
    assert compared(ROWS, after, before=before, live=False, fail_on_net_loss=True, max_lost=most).verdict == verdict


@pytest.mark.parametrize("setting", [{"fail_on_net_loss": True}, {"max_retired": 0.5, "save_baseline": "base.json"}])
def test_a_gate_that_could_not_apply_is_refused(setting):
    with pytest.raises(InputError, match="would have no effect"):
        recall_roundtrip(corpus=corpus(ROWS), target=engine(ROWS), **setting)


def test_a_floor_inside_a_samples_interval_is_named_with_the_cases_that_would_settle_it():
    settings = {
        "corpus": corpus(ROWS),
        "target": engine([row for n, row in enumerate(ROWS) if n % 12]),
        "min_pass_at_3": 0.88,
    }
    report = recall_roundtrip(**settings, sample=100)
    data, observed = finding(report, "floor-in-interval").data, report.metrics["pass_at_3"]
    assert data["cases_needed"] == pytest.approx(1.96**2 * 0.88 * 0.12 / (observed - 0.88) ** 2, abs=1)
    assert "floor-in-interval" not in kinds(recall_roundtrip(**settings))  # every row was asked


def churn_of(rows):
    then = Churn(read_corpus(CorpusSource(Path(corpus(ROWS)))), None).now
    return Churn(read_corpus(CorpusSource(Path(corpus(rows)))), Snapshot.decode(then.encode()))


def test_a_row_is_steady_unless_its_words_change():
    changes = [{"price": 9.5}, {"seen": "2026-12-01T08:00:00Z"}, {"text": ROWS[2]["text"].upper() + "!"}]
    changes += [{"text": "other"}, {"type": "psalm"}, {"in_stock": False}]
    churn = churn_of(
        [*(row | change for row, change in zip(ROWS, changes, strict=False)), *ROWS[7:], {"id": "new", "text": "a"}]
    )
    assert [churn.is_steady(f"r{n}") for n in range(8)] == [True, True, True, False, False, False, False, True]
    assert churn.counts() == {"added": 1, "removed": 1, "edited": 3, "steady": 196}


def test_a_column_that_changes_in_every_row_sets_none_aside():
    assert churn_of([row | {"exported": "on Tuesday"} for row in ROWS]).counts()["steady"] == 200


def test_what_is_stored_about_the_corpus_is_a_few_bytes_a_row_with_no_text_and_damage_to_it_is_refused():
    compared(ROWS)
    stored = json.loads(Path("base.json").read_bytes())
    assert len(stored["rows"]["packed"]) < 13 * len(ROWS)  # seven, and one each for the text and the price, in base64
    assert not any(row["text"] in Path("base.json").read_text() for row in ROWS)
    stored["rows"]["packed"] = stored["rows"]["packed"][:-8]
    Path("base.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match="not a whole recall baseline"):
        recall_roundtrip(corpus="corpus.jsonl", target=engine(ROWS), baseline="base.json", live=True)
