import json
import shutil
from pathlib import Path

import pytest

from searchproof import InputError, recall_casual, recall_roundtrip
from tests.proofs.recall.planted import (
    assert_every_miss,
    corpus,
    engine,
    finding,
    ids,
    kinds,
    made_up_rows,
    queries,
    rows_of,
)

ROWS = made_up_rows(300)
LINES = rows_of(*(f"line {n}" for n in range(12)))
STORED = Path(__file__).parents[2] / "stored" / "recall"


def compared(before, after, rows=ROWS, **settings):
    recall_roundtrip(corpus=corpus(rows), target=before, save_baseline="base.json", match=settings.get("match"))
    return recall_roundtrip(corpus="corpus.jsonl", target=after, baseline="base.json", **settings)


def placing(rank, score=lambda place: 1 / place):
    """The first row comes back at this rank, among 500 others."""
    order = [f"r{n}" for n in range(1, 500)]
    order.insert(rank - 1, "r0")

    def search(query, k):
        return (
            [(hit, score(place)) for place, hit in enumerate(order[:k], 1)] if query == "line 0" else [f"r{query[5:]}"]
        )

    return search


def test_a_net_gain_cannot_hide_a_loss():
    report = compared(engine(ROWS[20:]), engine(ROWS[:100] + ROWS[101:]))
    assert (report.verdict, report.metrics["lost"], report.metrics["gained"]) == ("fail", 1, 20)
    assert (report.findings[0].kind, report.findings[0].ids) == ("lost", ["r100"])
    assert finding(report, "gained").ids == ids(ROWS[:20])
    assert report.metrics["p_value"] == pytest.approx(2 * 22 / 2**21)
    assert report.findings[0].data == {"cases": 1, "gained": 20, "p_value": report.metrics["p_value"]}


def test_max_lost_allows_that_many():
    verdicts = [compared(engine(ROWS), engine(ROWS[2:]), max_lost=most).verdict for most in (1, 2)]
    assert verdicts == ["fail", "pass"]


def test_what_the_lost_have_in_common_is_named_apart_from_old_misses():
    report = compared(engine(ROWS[::2]), engine(ROWS[:200:2]))
    assert kinds(report)[:3] == ["lost", "not-indexed", "shared-trait"]
    assert_every_miss(report.findings[2], field="ang", first=41, last=None)


def test_a_fall_within_the_top_three_is_listed_and_passes():
    report = compared(placing(1), placing(3), LINES)
    assert (report.verdict, report.metrics["lost"], finding(report, "fell").ids) == ("pass", 0, ["r0"])


def tied_down_to(last):
    return lambda place: 7.5 + place % 3 * 1e-8 if place <= last else 1


def with_true_ties(function):
    return {"target": "it", "targets": {"it": {"function": function, "true_ties": True}}}


def compared_with_true_ties(before, after):
    recall_roundtrip(corpus=corpus(LINES), save_baseline="base.json", **with_true_ties(before))
    return recall_roundtrip(corpus=corpus(LINES), baseline="base.json", **with_true_ties(after))


@pytest.mark.parametrize("rank", [4, 10, 11, 350])
def test_a_case_that_stays_in_a_true_tie_is_excused_however_far_down(rank):
    report = compared_with_true_ties(placing(2, tied_down_to(400)), placing(rank, tied_down_to(400)))
    assert (report.verdict, report.metrics["excused"], finding(report, "excused").ids) == ("pass", 1, ["r0"])


def test_a_tie_that_fills_the_page_excuses_nothing_unless_it_is_a_true_tie():
    assert compared(placing(2, tied_down_to(6)), placing(5, tied_down_to(6)), LINES).metrics["excused"] == 1
    assert compared(placing(2, tied_down_to(40)), placing(5, tied_down_to(40)), LINES).metrics["lost"] == 1


def test_a_case_that_was_clear_of_a_tie_and_now_sits_in_one_is_lost():
    assert compared_with_true_ties(placing(2), placing(5, tied_down_to(6))).metrics["lost"] == 1


@pytest.mark.parametrize(
    "score",
    [lambda place: 1 / place, lambda place: None, lambda place: 10**12 - place, lambda place: float(place < 4)],
    ids=["falling", "none", "large integers", "a tie that it is not in"],
)
def test_a_case_below_the_third_hits_score_is_lost(score):
    assert compared(placing(3), placing(4, score), LINES).metrics["lost"] == 1


def test_an_outage_while_following_a_tie_loses_nothing():
    def after(query, k):
        if k > 10:
            raise ConnectionError("down")
        return placing(20, lambda place: 1.0)(query, k)

    assert compared_with_true_ties(placing(1, lambda place: 1.0), after).verdict == "inconclusive"


def test_errors_are_not_losses_and_an_outage_never_replaces_a_baseline():
    report = compared(engine(ROWS), lambda query, k: 1 / 0, save_baseline="base.json")
    assert (report.verdict, report.metrics["lost"]) == ("inconclusive", 0)
    assert finding(report, "baseline-not-saved").data == {"path": "base.json", "reason": "too-few-answers"}
    assert {case["rank"] for case in json.loads(Path("base.json").read_text(encoding="utf-8"))["cases"]} == {1}


def test_the_same_queries_are_replayed_whatever_the_seed():
    rows = [row | {"text": f"thou hast {row['text']}"} for row in ROWS]
    settings = {"corpus": corpus(rows), "target": engine(rows)}
    before = queries(recall_casual(**settings, sample=40, typos=1, save_baseline="base.json"))
    assert queries(recall_casual(**settings, seed=9, baseline="base.json")) == before


def test_a_changed_corpus_is_reported():
    recall_roundtrip(corpus=corpus(ROWS), target=engine(ROWS), save_baseline="base.json")
    rows = [ROWS[1] | {"text": "quite other words"}, *ROWS[2:]]
    report = recall_roundtrip(corpus=corpus(rows), target=engine(rows), baseline="base.json")
    assert (report.findings[0].kind, report.findings[0].ids) == ("corpus-changed", ["r0", "r1"])
    assert (report.findings[0].data["gone"], report.findings[0].data["reworded"]) == (1, 1)
    assert report.metrics["corpus_changed"] is True


def test_one_file_follows_gains_but_a_retry_cannot_hide_a_loss():
    settings = {"corpus": corpus(ROWS), "baseline": "base.json", "save_baseline": "base.json"}
    targets = engine(ROWS[1:]), engine(ROWS), engine(ROWS[1:]), engine(ROWS[1:])
    assert [recall_roundtrip(target=target, **settings).verdict for target in targets] == [
        "pass",
        "pass",
        "fail",
        "fail",
    ]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text.replace('"format":3', '"format":4'), "newer searchproof"),
        (lambda text: text[: len(text) // 2], "not a whole recall baseline"),
        (lambda text: text.replace("recall.roundtrip", "recall.casual"), "a baseline of recall.casual"),
        (lambda text: text.replace('"match":"words"', '"match":"id"'), "Give --match id"),
        (lambda text: "{}", "not a searchproof recall baseline"),
    ],
)
def test_a_baseline_that_cannot_be_compared_is_refused(spoil, message):
    settings = {"corpus": corpus(LINES), "target": engine(LINES)}
    recall_roundtrip(**settings, save_baseline="base.json")
    path = Path("base.json")
    path.write_text(spoil(path.read_text()))
    with pytest.raises(InputError, match=message):
        recall_roundtrip(**settings, baseline=path)


def test_a_missing_baseline_says_how_to_make_one():
    with pytest.raises(InputError, match=r"--save-baseline base\.json"):
        recall_roundtrip(corpus=corpus(LINES), baseline="base.json")


def test_the_first_releases_baseline_and_profile_still_open():
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    rows = list(map(json.loads, Path("corpus.jsonl").read_text(encoding="utf-8").splitlines()))
    report = recall_casual(corpus="corpus.jsonl", target=engine(rows[1:]), baseline="baseline-1.json")
    assert (report.metrics["cases"], finding(report, "lost").ids) == (4, ["Psa23:1"])
    assert queries(report)[0] == "lord is my shepard i"
    fresh = recall_casual(corpus="corpus.jsonl", target=engine(rows), profile="profile-1.toml")
    assert queries(fresh)[0] == "lord is my shepard i"
