import json
import shutil
import time
from pathlib import Path

import pytest

import searchproof
from searchproof import InputError
from searchproof.proofs.bakeoff.judges import cross_encoder
from tests.support import cli
from tests.support.bakeoff import (
    blinded,
    collect,
    data_of,
    finding,
    hit,
    kinds,
    number,
    save_sheet,
    sheet_rows,
    write_protocol,
)
from tests.support.files import write


def revealed(contenders=None, judge="expected", **settings):
    blinded(contenders, **settings)
    searchproof.bakeoff_judge(judge=judge)
    return searchproof.bakeoff_reveal()


def priced(search, cost):
    return {"function": search, "cost_per_query": cost}


def test_a_clear_winner_is_named_and_recommended_whatever_it_costs():
    report = revealed({"dear": priced(finding(), 0.01), "half": finding(range(1, 7)), "none": finding([])})

    assert (report.verdict, report.metrics["winner"], report.metrics["recommended"]) == ("pass", "dear", "dear")
    dear, half = (report.metrics["contenders"][name] for name in ("dear", "half"))
    assert [dear[key] for key in ("score", "wins", "ties", "losses", "cost_per_query", "errors")] == [
        1,
        6,
        6,
        0,
        0.01,
        0,
    ]
    assert [half[key] for key in ("score", "wins", "ties", "losses", "cost_per_query")] == [0.5, 0, 6, 6, 0]
    assert report.metrics["p_values"] == pytest.approx({"half": 2 / 2**6, "none": 2 / 2**12})
    assert report.intervals["half"].low < 0.5 < report.intervals["half"].high and report.intervals["half"].n == 12


def test_on_thin_evidence_the_cheapest_of_those_level_with_the_best_is_recommended():
    report = revealed(
        {"dear": priced(finding(), 0.01), "fair": priced(finding(range(1, 8)), 0.002), "free": finding([])}
    )
    assert (report.metrics["winner"], report.metrics["recommended"], report.verdict) == (None, "fair", "pass")
    undecided = data_of(report, "no-winner")
    assert undecided["queries_needed"] == report.metrics["queries_needed"] > 12
    assert 0 < undecided["assumed_gap"] < 5 / 12
    assert data_of(report, "recommended")["reason"] == "cheapest"


def test_at_one_price_the_fastest_is_recommended():
    def slow(query, k):
        time.sleep(0.3)
        return finding()(query, k)

    report = revealed({"a-slow": slow, "quick": finding()}, queries=1)
    assert report.metrics["recommended"] == "quick" and report.metrics["contenders"]["a-slow"]["p90_ms"] >= 290
    assert report.metrics["queries_needed"] is None and data_of(report, "no-winner")["always_tied"] == ["a-slow"]


def test_failed_and_empty_queries_score_zero_and_a_win_that_rests_on_errors_is_no_pass():
    def failing(query, k):
        return 1 / 0 if number(query) > 6 else [] if number(query) == 1 else finding()(query, k)

    report = revealed({"sound": finding(), "failing": priced(failing, 0.01)}, judge=lambda *_: 1)
    figures = report.metrics["contenders"]["failing"]
    assert (figures["score"], figures["errors"], figures["cost_per_query"]) == (pytest.approx(5 / 12), 6, 0.01)
    assert (report.verdict, report.metrics["winner"]) == ("inconclusive", "sound")
    assert data_of(report, "errors-decide").items() >= {"comparable": True, "winner": None}.items()


def test_a_contender_that_hides_the_others_hits_by_returning_little_is_exposed():
    report = revealed({"full": finding(at=3, length=5), "terse": finding(range(1, 7), length=1)})
    full = report.metrics["contenders"]["full"]
    assert (full["score"], full["hits_cut"], full["uncut_score"], report.metrics["winner"]) == (0, 48, 1, "terse")
    cut = data_of(report, "cut-decides")
    assert (cut["hits_cut"], cut["uncut_winner"]) == ({"full": 48}, "full")


@pytest.mark.parametrize("judge", ["python:judges:titled", "qrels:qrels.txt"])
def test_every_automatic_judge_gives_uncut_scores_that_outlast_it(judge):
    write("judges.py", 'def titled(query, expected, hits): return any(hit["title"] == "The page" for hit in hits)')
    write("qrels.txt", "1 0 https://site1.org/page 1\n")
    first = revealed({"one": finding(at=3), "two": finding([])}, judge, queries=1, clip=2)
    Path("qrels.txt").unlink()
    assert first.metrics["contenders"]["one"]["uncut_score"] == 1
    assert searchproof.bakeoff_reveal().metrics == first.metrics


def test_people_give_no_uncut_scores():
    blinded(queries=1, clip=1)
    searchproof.bakeoff_judge(judge=save_sheet([row | {"grade": "3"} for row in sheet_rows()]))
    report = searchproof.bakeoff_reveal()
    assert report.metrics["contenders"]["good"]["uncut_score"] is None
    assert data_of(report, "cut")["uncut_scores"] is None


def test_open_queries_that_no_judge_scored_are_left_out_and_counted():
    report = revealed(open_ones=[2, 3])
    assert [report.metrics[key] for key in ("queries", "open_left_out", "partial")] == [10, 2, False]


def test_a_judge_may_be_brought_in_for_the_open_queries_alone():
    blinded(open_ones=[2, 3])
    sheet = save_sheet([row | {"score": "1" if row["expected"] == "open" else ""} for row in sheet_rows()])
    searchproof.bakeoff_judge(judge=["expected", sheet]).assert_passed()
    assert searchproof.bakeoff_reveal().metrics["contenders"]["poor"]["score"] == 3 / 12


def test_it_refuses_while_scores_are_missing_and_says_so_when_overridden():
    blinded()
    searchproof.bakeoff_judge(judge=lambda query, *_: 1 / (number(query) < 10))
    with pytest.raises(InputError, match="missing for 3 queries: 10, 11, 12"):
        searchproof.bakeoff_reveal()
    assert not Path("bakeoff/revealed.json").exists()

    for report in (searchproof.bakeoff_reveal(partial=True), searchproof.bakeoff_reveal()):
        assert (report.metrics["queries"], report.metrics["partial"]) == (9, True)
        assert "partial" in report.headline and "partial" in kinds(report)


def test_a_judge_who_scored_only_some_lists_of_a_query_tilts_nothing():
    blinded({"one": finding([]), "two": finding([])}, queries=2)
    half = save_sheet([row | {"grade": "3" if row["pack"] == "A" else ""} for row in sheet_rows()])
    searchproof.bakeoff_judge(judge=["expected", half])
    with pytest.raises(InputError, match=r"filled\.csv has 2 to go"):
        searchproof.bakeoff_reveal()
    assert [
        figures["score"] for figures in searchproof.bakeoff_reveal(partial=True).metrics["contenders"].values()
    ] == [0, 0]


def test_judges_are_averaged_and_their_agreement_is_reported():
    report = revealed(judge=["expected", lambda query, *_: number(query) <= 6])
    assert report.metrics["contenders"]["good"]["score"] == 0.75
    [pair] = report.metrics["agreement"]
    # Both say yes to 7 lists and no to 6, of 24; chance alone would agree on 12.
    assert (pair["lists"], pair["same_grade"], pair["kappa"]) == (24, 13 / 24, pytest.approx(1 / 12))
    assert "judges-disagree" in kinds(report)


def test_the_scores_are_frozen_once_the_key_is_open():
    first = revealed()
    with pytest.raises(InputError, match="frozen"):
        searchproof.bakeoff_judge(judge=lambda *_: 1)
    scores = Path("bakeoff/scores/expected.json")
    scores.write_text(scores.read_text().replace("0.0", "1.0"))
    assert searchproof.bakeoff_reveal().metrics == first.metrics


def test_a_second_try_after_a_reveal_is_disclosed():
    revealed()
    assert "revealed-before" in kinds(revealed(force=True))


def test_a_dump_that_was_collected_again_after_the_shuffle_is_refused():
    blinded()
    searchproof.bakeoff_judge(judge="expected")
    collect({"poor": finding()}, fresh=True)
    with pytest.raises(InputError, match=r"poor\.json has changed since the shuffle"):
        searchproof.bakeoff_reveal()
    next(Path("bakeoff/raw/.earlier").iterdir()).replace("bakeoff/raw/poor.json")
    assert searchproof.bakeoff_reveal().metrics["winner"] == "good"


@pytest.mark.parametrize("name", ["key.json", "scores/expected.json"])
def test_a_key_or_scores_from_another_shuffle_are_refused(name):
    revealed()
    searchproof.bakeoff_blind(force=True)
    searchproof.bakeoff_judge(judge="expected")
    shutil.copy(f"bakeoff/earlier/1/{name}", f"bakeoff/{name}")
    with pytest.raises(InputError, match="another shuffle"):
        searchproof.bakeoff_reveal()


def test_the_report_draws_scores_cost_and_each_querys_lists_by_name():
    report = revealed({"good": priced(finding(), 0.01), "poor": finding([1])})
    bars, scatter = report.charts
    assert [(point.x, point.y) for point in bars.series[0].points] == [("good", 1), ("poor", pytest.approx(1 / 12))]
    assert [(series.name, series.points[0].x) for series in scatter.series] == [("good", 0.01), ("poor", 0)]
    widest = report.comparisons[0]
    assert (len(report.comparisons), widest.title) == (12, "topic 2")
    assert [(side.name, side.hits[0].good) for side in widest.rankings] == [("good: 1.00", True), ("poor: 0.00", False)]


def test_odd_text_reaches_contenders_judges_and_the_report_unchanged():
    odd, seen = "<script>x</script> [red]${HOME} {query} \x1b[2J =1+1", []

    def search(query, k):
        return [hit("https://a.org/", query)]

    searchproof.bakeoff_collect(contenders={"one": search, "two": search}, queries=write("queries.txt", odd))
    searchproof.bakeoff_blind()
    searchproof.bakeoff_judge(judge=lambda query, _, hits: seen.extend([query, hits[0]["title"]]) or 1)
    [comparison] = searchproof.bakeoff_reveal().comparisons
    assert {*seen, comparison.title, comparison.rankings[0].hits[0].title} == {odd}
    assert "<script>x" not in Path(".searchproof/bakeoff.reveal/report.html").read_text(encoding="utf-8")


def test_a_whole_bake_off_runs_from_a_config_in_another_folder():
    write_protocol()
    write("project/engines.py", 'good = lambda q, k: [f"https://site{q.split()[1]}.org/"]\npoor = lambda q, k: ["x"]')
    config = """
        run.proofs = ["bakeoff.collect", "bakeoff.blind", "bakeoff.judge", "bakeoff.reveal"]
        targets.good.function = "engines:good"
        targets.poor.function = "engines:poor"

        [bakeoff]
        queries = "../queries.txt"
        expected = "../expected.txt"
        contenders = ["good", "poor"]
        judge = "expected"
    """
    done = cli.searchproof("run", "--config", write("project/searchproof.toml", config), "--json", "-")
    assert done.code == 0 and done.summary["metrics"]["reports"][-1]["metrics"]["winner"] == "good"
    assert json.loads(Path("project/bakeoff/manifest.json").read_text())["k"] == 10


def test_nobody_is_recommended_when_every_list_scored_nothing():
    blinded({"one": finding(()), "other": finding(())})
    searchproof.bakeoff_judge(judge="expected")
    report = searchproof.bakeoff_reveal()
    assert (report.verdict, report.metrics["recommended"], kinds(report)[0]) == ("inconclusive", None, "all-zero")


def test_a_judge_that_breaks_off_on_a_second_run_keeps_its_first_scores():
    answered = 12

    def judge(query, *_):
        return 1 / (number(query) <= answered)

    blinded()
    searchproof.bakeoff_judge(judge=judge).assert_passed()
    answered = 2
    assert searchproof.bakeoff_judge(judge=judge).verdict == "inconclusive"
    assert searchproof.bakeoff_reveal().metrics["queries"] == 12


def test_the_queries_that_a_finding_lists_open_to_their_texts():
    def failing(query, k):
        if number(query) == 2:
            raise RuntimeError("down")
        return finding()(query, k)

    reports = [
        collect({"sound": finding(), "failing": {"function": failing, "retries": 0}}),
        searchproof.bakeoff_blind(),
    ]
    searchproof.bakeoff_judge(judge="expected")
    for report in (*reports, searchproof.bakeoff_reveal()):
        [listing] = [one for one in report.findings if one.ids]
        assert list(map(number, listing.titles.values())) == [2]


def test_a_cross_encoder_scores_cut_and_uncut_lists_on_one_scale(monkeypatch):
    def grades(model, pairs):
        return [float(text.startswith("The page")) for _, text in pairs]

    monkeypatch.setattr(cross_encoder, "cross_encoder_grades", grades)
    report = revealed({"short": finding(length=2), "long": finding(length=5)}, judge="cross-encoder:any", queries=6)
    short, long = (report.metrics["contenders"][name] for name in ("short", "long"))
    assert short["uncut_score"] == long["uncut_score"] == long["score"] and "cut-decides" not in kinds(report)
