"""`--track` and `searchproof trend`."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import searchproof
from searchproof.api.execute import run_command
from searchproof.tools.trend.drops import lasting_drop
from tests.support.cli import searchproof as cli
from tests.support.files import write, write_jsonl

STORED = Path(__file__).parents[1] / "stored" / "trend" / "history-1.jsonl"
ROWS = [{"id": f"r{n}", "text": f"line number {n}"} for n in range(50)]
DAYS = np.arange(24)


def tracked(lost, rows=ROWS, down=False, **settings):
    def search(query, k):
        if down:
            raise ConnectionError
        return [] if int(query.split()[-1]) < lost else [f"r{query.split()[-1]}"]

    return searchproof.recall_roundtrip(target=search, corpus=write_jsonl("c.jsonl", rows), track="h.jsonl", **settings)


def trend(path="h.jsonl"):
    return run_command("trend", {"track": path})


def test_each_run_adds_its_figures_with_their_intervals():
    tracked(0), tracked(5)
    first, second = map(json.loads, Path("h.jsonl").read_text().splitlines())
    assert first.keys() == {"format", "proof", "date", "commit", "target", "verdict", "corpus", "cases", "figures"}
    figure = second["figures"]["pass_at_3"]
    assert figure["interval"]["low"] < figure["value"] == 0.9 < figure["interval"]["high"]


def test_the_run_at_which_a_lasting_drop_began_is_named_with_what_changed():
    for day in range(8):
        tracked(4 * (day >= 5), ROWS[:40] if day >= 5 else ROWS, seed=int(day >= 2))
    report = trend()
    assert {(finding.data["run"], *finding.data["changed"]) for finding in report.findings} == {(6, "corpus")}
    assert [(marker.value, marker.label) for marker in report.charts[0].markers] == [
        (3, "cases changed"),
        (6, "corpus changed"),
        (6, "drop began"),
    ]
    assert "began at run 6" in cli("trend", "h.jsonl").out


def test_an_outage_is_no_drop():
    for day in range(7):
        tracked(0, down=day >= 4)
    report = trend()
    assert not report.findings and report.metrics["figures"]["recall.roundtrip pass_at_1"]["runs"] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("change", "began"),
    [
        (-0.04 * (DAYS >= 12), 12),
        (-0.004 * np.maximum(0, DAYS - 11), 12),
        (-0.2 * (DAYS == 5) - 0.04 * (DAYS >= 12), 12),
        (0.1 * (DAYS >= 4) - 0.04 * (DAYS >= 12), 12),
        (-0.05 * ((DAYS >= 8) & (DAYS < 14)), None),
        (-0.2 * (DAYS >= 22), None),
        (0.004 * DAYS, None),
    ],
)
def test_a_drop_is_told_from_a_dip_a_recovery_and_a_rise(change, began):
    for noise, within in ((0, 0), (0.002, 1)):
        drop = lasting_drop(0.8 + change + noise * np.random.default_rng(1).standard_normal(len(DAYS)))
        assert (drop and drop.began) == (began and pytest.approx(began, abs=within))


def test_noise_is_seldom_called_a_drop():
    generator = np.random.default_rng(5)
    assert sum(lasting_drop(generator.normal(0.9, 0.01, 20)) is not None for _ in range(200)) <= 8


def test_a_run_adds_a_line_for_each_proof_and_targets_that_take_turns_are_kept_apart():
    write_jsonl("c.jsonl", ROWS)
    write("searchproof.toml", 'corpus = "c.jsonl"\ntrack = "h.jsonl"\n[run]\nproofs = ["recall.roundtrip", "rules"]')
    for _ in range(2):
        searchproof.run()
        tracked(25)
    run_command("query", {"text": "line"})
    report = run_command("trend", {})
    assert report.metrics["runs"] == 6
    assert report.metrics["figures"]["recall.roundtrip on embedded pass_at_1"]["values"] == [1, 1]


def test_runs_that_share_the_file_lose_no_line():
    write_jsonl("c.jsonl", ROWS[:3])
    script = "import searchproof\nfor _ in range(10): searchproof.recall_roundtrip(corpus='c.jsonl', track='h.jsonl')"
    runs = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(3)]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert (trend().metrics["runs"], trend().findings) == (30, [])


def test_a_line_cut_off_by_a_kill_costs_only_itself_and_another_file_is_never_added_to():
    tracked(0)
    write("h.jsonl", Path("h.jsonl").read_text() + '{"format":1,"pro')
    tracked(0)
    assert (trend().metrics["runs"], trend().findings[0].data) == (2, {"lines": [2]})
    write("h.jsonl", "my notes")
    with pytest.raises(searchproof.InputError, match="not a file of that kind"):
        tracked(0)


def test_a_history_of_the_first_format_opens():
    assert {finding.data["run"] for finding in trend(STORED).findings} == {4}


def test_a_corpus_that_changes_every_day_is_not_offered_as_the_cause_of_a_drop():
    for day in range(8):
        tracked(4 * (day >= 5), [row | {"views": day} for row in ROWS])
    assert {(finding.data["run"], *finding.data["changed"]) for finding in trend().findings} == {(6,)}


def changes(path="h.jsonl"):
    return [row[-1] for row in trend(path).tables[1].rows]


def test_any_setting_that_makes_the_cases_is_a_change_of_cases_and_a_gate_is_not():
    for settings in ({}, {"min_pass_at_1": 0.5, "out": "elsewhere", "k": 10}, {"max_words": 3}, {"max_words": 3}):
        tracked(0, **settings)
    assert changes() == ["", "", "cases", ""]


def test_the_first_run_after_a_history_of_an_earlier_release_is_no_change_of_cases():
    write("h.jsonl", STORED.read_text().replace('"date":"2026', '"date":"2016'))
    tracked(0), tracked(0, sample=9)
    assert changes()[-2:] == ["target", "cases"]


def test_eval_tracks_each_mean_of_the_candidate_and_not_the_baseline():
    qrels, old, new = {"1": {"a": 1}}, {"1": ["a"]}, {"1": ["b", "a"]}
    searchproof.evaluate(qrels, new, baseline=old, measures=["RR", "NumQ"], track="h.jsonl")
    figures = json.loads(Path("h.jsonl").read_text())["figures"]
    assert {name: figure["value"] for name, figure in figures.items()} == {"RR": 0.5, "newly_empty": 0}


def test_a_lasting_drop_is_said_first_in_plain_words_and_fails_no_job():
    for day in range(8):
        tracked(4 * (day >= 5))
    result = cli("trend", "h.jsonl")
    assert result.code == 0 and result.out.startswith("LASTING DROP")
    assert "found first" in result.out and "pass_at_1" not in result.out
