"""A run keeps to its budget, spends it where faults are, and says what it covered."""

import json
from collections import defaultdict
from pathlib import Path

import pytest

import searchproof
from searchproof.core.errors import InputError
from tests.support.files import write, write_jsonl
from tests.support.shop import of_kind

CONFIG = """
live = true
queries = "log.csv"
corpus = { path = "products.jsonl", text_field = "title", where = "in_stock=true" }
run = { recording = "recording", proofs = ["recall.roundtrip", "rules", "contract.check"] }
recall.match = "row"
rules.every.in-stock = "in_stock = true"
contract.suites.top.queries = "log.csv"
"""
ROWS, LOGGED = 3000, 600


def word(number):
    return "".join("bdfgklmnpr"[int(digit)] + "a" for digit in f"{number:04}")


def catalogue(day=0):
    return [
        {
            "id": f"p{n}",
            "title": f"{word(n)} {word(5000 + n % LOGGED)} lamp",
            "brand": "Rare" if n in (1234, 2345) else f"Brand {'abcdefg'[n % 7]}",
            "views": n + day,
            "in_stock": n % 50 != 1,
        }
        for n in range(ROWS)
    ]


class Site:
    """Exports the rows, and finds those that have every word of a query. It keeps what it was asked."""

    def __init__(self, rows=None, indexes=lambda row: True, then=lambda query, hits: hits, **options):
        rows = rows or catalogue()
        write_jsonl("products.jsonl", rows)
        self.asked, self._then, self._options, self._holders = [], then, options, defaultdict(set)
        for row in rows:
            for one in row["title"].split() if row["in_stock"] and indexes(row) else ():
                self._holders[one].add(row["id"])

    def search(self, query, k):
        self.asked.append(query)
        holders = sorted((self._holders.get(one, set()) for one in query.split() or [""]), key=len)
        return self._then(query, sorted(holders[0].intersection(*holders[1:]))[:k])

    def __call__(self, command, **settings):
        targets = {"site": {"function": self.search, **self._options}} | settings.pop("targets", {})
        return command(target="site", targets=targets, **settings)


@pytest.fixture(autouse=True)
def _laid_out():
    write("searchproof.toml", CONFIG)
    write("log.csv", "query,count\n" + "".join(f"{word(5000 + n)},{10_000 // (LOGGED - n)}\n" for n in range(LOGGED)))


def part(report, proof):
    return next(one for one in report.reports if one.proof == proof)


def record(budget=1500):
    site = Site()
    report = site(searchproof.record, budget=budget)
    report.assert_passed()
    assert report.metrics["queries"] == len(site.asked) <= budget


@pytest.mark.parametrize("budget", [300, 1500])
def test_a_sound_day_passes_within_the_budget_and_says_what_it_covered(budget, capsys):
    record()
    site = Site(catalogue(day=1))
    report = site(searchproof.run, budget=budget)
    assert (report.verdict, report.metrics["queries"]) == ("pass", len(site.asked))
    assert 0.6 * budget < len(site.asked) <= budget
    coverage = report.metrics["coverage"]
    assert coverage["rows_asked"] == part(report, "recall.roundtrip").metrics["cases"] < coverage["rows"] == 2940
    assert coverage["smallest_fault"] == pytest.approx(3 / coverage["rows_asked"], rel=0.15)
    assert word(5000 + LOGGED - 1) in site.asked  # the commonest search, and the last in the file
    assert "would have shown" in report.covered
    assert f"about {int(float(f'{0.9 * budget:.2g}')):,} queries" in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize("lost", [
    lambda row: 1700 <= int(row["id"][1:]) < 1760,
    lambda row: row["brand"] == "Rare",
    lambda row: int(row["id"][1:]) % 32 == 5,
], ids=["a range", "a rare value", "a shard"])  # fmt: skip
def test_the_sample_covers_ranges_and_values(lost):
    record()
    site = Site(catalogue(day=1), indexes=lambda row: not lost(row))
    report = site(searchproof.run, budget=1000, proofs=["recall.roundtrip"])
    assert (report.verdict, report.findings[0].kind) == ("fail", "not-indexed")
    assert report.metrics["queries"] == len(site.asked) <= 1000


def test_every_row_is_asked_for_where_the_budget_has_room_beside_the_other_proofs():
    rows, proofs = catalogue()[:500], ["recall.roundtrip", "recall.chaos", "rules", "contract.check"]
    report = Site(rows)(searchproof.record, budget=1600, proofs=proofs, accept=True)
    assert part(report, "recall.roundtrip").metrics["cases"] == 490


def test_one_edited_row_that_is_missing_is_asked_for_first():
    record()
    rows = [row | {"title": f"{word(9999)} lamp"} if row["id"] == "p777" else row for row in catalogue()]
    report = Site(rows, indexes=lambda row: row["id"] != "p777")(searchproof.run, budget=400)
    assert (report.verdict, report.findings[0].ids) == ("fail", ["p777"])


def test_the_sample_moves_on_with_the_export_and_not_with_the_order_of_its_rows():
    def asked(rows):
        site = Site(rows)
        site(searchproof.run, budget=500, proofs=["recall.roundtrip"]).assert_passed()
        return set(site.asked)

    record(budget=600)
    days = [asked(catalogue(day)) for day in (1, 2, 3, 4)]
    assert asked(catalogue(1)[::-1]) == days[0]
    assert len(set().union(*days)) > 1.8 * len(days[0])


def test_with_no_budget_the_rows_that_the_recording_had_no_room_for_are_all_asked():
    record(budget=600)
    report = Site(indexes=lambda row: row["id"] != "p2999")(searchproof.run, proofs=["recall.roundtrip"])
    assert (report.verdict, report.findings[0].ids) == ("fail", ["p2999"])
    assert report.metrics["coverage"]["rows_asked"] == 2940


@pytest.mark.parametrize("budget", [None, 800])
def test_a_leak_in_another_proofs_answer_breaks_the_rule(budget):
    write(
        "searchproof.toml", CONFIG.replace('top.queries = "log.csv"', 'top.queries = "suite.txt"') + "rules.sample = 30"
    )
    write("suite.txt", f"{word(7)} lamp\n{word(8)} lamp\n")

    def leaking(query, hits):
        return [*hits, "p51"] if query == f"{word(7)} lamp" else hits

    Site(then=leaking)(searchproof.record, proofs=["contract.check"]).assert_passed()
    report = Site(then=leaking)(searchproof.run, budget=budget, proofs=["rules", "contract.check"])
    assert [one.verdict for one in report.reports] == ["fail", "pass"]
    assert of_kind(report, "in-stock").ids == ["p51"]


def test_an_engine_that_fails_every_case_is_still_diagnosed_within_the_budget():
    record()
    site = Site(catalogue(day=1), indexes=lambda row: int(row["id"][1:]) % 2)
    report = site(searchproof.run, budget=1000)
    assert (report.verdict, report.findings[0].kind) == ("fail", "not-indexed")
    assert len(site.asked) <= 1000


def test_retries_are_paid_for_and_a_budget_that_runs_out_is_no_pass():
    def timing_out_once(query, hits):
        if len(site.asked) % 2:
            raise TimeoutError
        return hits

    write("cases.csv", "query,min_hits\n" + "".join(f"{word(n)},1\n" for n in range(2, 500, 2)))
    write("searchproof.toml", CONFIG + 'rules.cases = "cases.csv"')
    site = Site(then=timing_out_once)
    report = site(searchproof.run, budget=400, proofs=["rules"])
    assert (report.verdict, [finding.kind for finding in report.findings]) == ("inconclusive", ["budget-spent"])
    assert report.metrics["queries"] == len(site.asked) == 400


def test_both_sides_of_a_control_are_paid_for():
    control, site = Site(), Site(indexes=lambda row: row["brand"] != "Brand c")
    report = site(searchproof.run, against="prod", targets={"prod": {"function": control.search}}, budget=1200)
    assert report.verdict == "fail"
    assert report.metrics["queries"] == len(site.asked) + len(control.asked) <= 1200


@pytest.mark.parametrize(("settings", "words"), [
    ({"budget": 20}, "at least"),
    ({"budget": 5000, "proofs": ["rules", "knee"]}, "knee cannot keep to a budget"),
])  # fmt: skip
def test_a_budget_that_cannot_be_kept_is_refused_before_any_query(settings, words):
    site = Site()
    with pytest.raises(InputError, match=words):
        site(searchproof.run, **settings)
    assert not site.asked


def test_a_recording_of_the_head_of_the_log_lacks_no_record():
    record(budget=900)
    meta = json.loads(Path("contract/_meta.json").read_text())
    assert meta["partial"] == ["golden_top.ndjson"] and meta["files"]["golden_top.ndjson"] < LOGGED
    report = Site()(searchproof.run, proofs=["contract.check"])
    assert report.verdict == "pass"
    assert 0.5 < report.metrics["coverage"]["searches"] < 1


@pytest.mark.parametrize("command", [searchproof.rules, searchproof.run])
def test_a_price_is_announced_before_the_first_query(command, capsys):
    said = []
    site = Site(then=lambda query, hits: said.append(capsys.readouterr().err) or hits, cost_per_query=0.01)
    site(command, **{"proofs": ["rules"], "budget": 1000} if command is searchproof.run else {"sample": 20})
    assert "at 0.01 each" in said[0]
