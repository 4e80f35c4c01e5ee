"""The whole gate, a day after its recording: what the data may move passes, and what it cannot move fails."""

import math
import tomllib
from pathlib import Path

import pytest

import searchproof
from scoreboard.shop.engine import WEIGHTS, Build, Shop
from searchproof.api.execute import run_command
from tests.support.daily import CONFIG, by_views, later, lay_out, one_of_each_family, recorded, rows, site
from tests.support.files import write, write_jsonl
from tests.support.shop import of_kind

KNOWN = {row["id"] for row in rows()}
COLLAPSED = CONFIG.replace('text_field = "title"', 'text_field = "title", collapse = "family"')


def part(report, proof):
    return next(one for one in report.reports if one.proof == proof)


@pytest.mark.parametrize("scores", [pytest.param(True, marks=pytest.mark.slow), False])
def test_new_popularity_passes_however_far_it_moves_the_order(scores):
    recorded(scores=scores)
    shuffled = [row | {"views": other["views"]} for row, other in zip(later(), reversed(later()), strict=True)]
    for today in (later(), shuffled):
        report = searchproof.run(**site(today, scores=scores))
        assert (report.verdict, report.findings) == ("pass", [])
        assert part(report, "contract.check").metrics["weights"]["views"] > 0.3


@pytest.mark.parametrize("scores", [pytest.param(True, marks=pytest.mark.slow), False])
@pytest.mark.parametrize(("build", "feature", "has_grown"), [
    ({"boost": lambda row: 1}, "views", False),
    ({"boost": lambda row: by_views(row) * math.sqrt(row["price"])}, "price", True),
    ({"boost": lambda row: by_views(row) * (3 if row["category"] == "audio" else 1)}, "category = audio", True),
    ({"weights": WEIGHTS | {"title": 0.7}}, "title", False),
], ids=["lost", "new", "of one value", "of a field"])  # fmt: skip
def test_a_weight_that_moved_fails_and_is_the_cause(build, feature, has_grown, scores):
    recorded(scores=scores)
    report = searchproof.run(**site(later(), scores=scores, **build))
    cause = report.findings[0]
    assert (report.verdict, cause.kind, cause.data["feature"]) == ("fail", "weight-changed", feature)
    [chart] = next(part for part in report.reports if part.proof == "contract.check").charts
    assert [feature in {point.x for point in side.points} for side in chart.series] == [True, True]
    assert (cause.data["now"] > cause.data["before"]) == has_grown


def test_a_weight_touches_the_searches_that_it_reorders_though_the_data_alone_would_excuse_them():
    recorded()
    sound, changed = (site(later(), **build)["targets"]["shop"]["function"] for build in ({}, {"boost": lambda _: 1}))
    log = Path("log.txt").read_text().splitlines()
    reordered = sum([hit["id"] for hit in sound(one, 10)] != [hit["id"] for hit in changed(one, 10)] for one in log)
    cause = searchproof.run(**site(later(), boost=lambda _: 1)).findings[0]
    assert 0.7 * reordered <= cause.data["traffic"] * len(log) <= reordered


def test_new_rows_that_rank_last_fail_though_their_own_text_finds_them():
    recorded(every_word=True)
    today = site(later(), every_word=True, boost=lambda row: by_views(row) * (1 if row["id"] in KNOWN else 0.01))
    assert of_kind(searchproof.run(**today), "weight-changed").data["feature"] == "new rows"


@pytest.mark.parametrize("scores", [pytest.param(True, marks=pytest.mark.slow), False])
def test_a_lost_pin_fails_amid_new_popularity(scores):
    steel = [row for row in later() if "Steel" in row["title"] and row["in_stock"] and row["id"] in KNOWN]
    pinned = min(steel, key=lambda row: row["views"])["id"]

    def with_the_pin(settings):
        search = settings["targets"]["shop"]["function"]
        pin = {"id": pinned, "score": 99.0} if scores else pinned

        def pinning(query, k):
            others = [hit for hit in search(query, k) if (hit["id"] if scores else hit) != pinned]
            return [pin, *others][:k] if query == "steel" else search(query, k)

        return settings | {"targets": {"shop": {"function": pinning}}}

    lay_out()
    searchproof.record(**with_the_pin(site(scores=scores))).assert_passed()
    searchproof.run(**with_the_pin(site(later(), scores=scores))).assert_passed()
    fall = of_kind(part(searchproof.run(**site(later(), scores=scores)), "contract.check"), "ranking")
    assert (fall.data["change"], fall.ids) == ("demoted", [pinned])


def test_suggestions_that_stop_at_eight_have_not_ended():
    def eight(hits):
        return hits[:8]

    recorded(scores=False, ranking=eight)
    shuffled = [row | {"views": other["views"]} for row, other in zip(later(), reversed(later()), strict=True)]
    searchproof.run(**site(shuffled, scores=False, ranking=eight)).assert_passed()
    assert searchproof.run(**site(later(), scores=False, ranking=eight, boost=lambda row: 1)).verdict == "fail"


def test_a_ranking_that_the_columns_do_not_explain_says_so():
    def scattered(hits):
        return sorted(hits[:30], key=lambda hit: hit["id"][::-1])

    report = recorded(scores=False, ranking=scattered, every_word=True)
    assert of_kind(part(report, "contract.record"), "no-weights").data["reason"] == "explains-little"


def test_a_fallback_that_stops_for_a_new_row_is_a_gain_and_one_that_is_switched_off_is_not():
    lay_out()
    write("log.txt", "kettel\nsteel\n")
    searchproof.record(**site()).assert_passed()
    new = rows()[0] | {"id": "new", "title": "Kettel Brand Mug", "in_stock": True}
    searchproof.run(**site([*later(), new])).assert_passed()
    report = searchproof.run(**site(later(), typos=False))
    assert of_kind(part(report, "contract.check"), "no-longer-matches").data["records"] == 1


@pytest.mark.parametrize("proof", ["recall.roundtrip", "contract.check"])
def test_every_proof_holds_the_export_to_the_recording(proof):
    recorded()

    def gate(today, **settings):
        return searchproof.run(**site(today), proofs=[proof], **settings)

    gone = gate([row for row in later() if row["category"] != "audio"])
    facts = of_kind(gone, "value-gone").data
    assert (gone.verdict, facts["column"], facts["value"]) == ("fail", "category", "audio")
    gate([row | {"category": row["category"].replace("audio", "sound")} for row in later()]).assert_passed()
    assert gate(later()[::2]).verdict == "inconclusive"
    gate(later()[::2], max_retired=0.6).assert_passed()


def test_a_value_that_is_gone_has_its_rows_and_the_searches_that_showed_them():
    recorded()
    audio = {row["id"] for row in rows() if row["category"] == "audio" and row["in_stock"]}
    before, log = site()["targets"]["shop"]["function"], Path("log.txt").read_text().splitlines()
    showed = [query for query in log if audio.intersection(hit["id"] for hit in before(query, 10))]
    gone = of_kind(searchproof.run(**site([row for row in later() if row["category"] != "audio"])), "value-gone")
    assert set(gone.ids) == audio and gone.examples
    assert gone.data["traffic"] == pytest.approx(len(showed) / len(log))


def test_a_value_with_spaces_around_it_is_that_value():
    lay_out()
    padded = [row | {"category": f"{row['category']} "} for row in rows()]
    searchproof.record(**site(padded), proofs=["recall.roundtrip"]).assert_passed()
    report = searchproof.run(
        **site([row for row in padded if row["category"] != "audio "]), proofs=["recall.roundtrip"]
    )
    assert of_kind(report, "value-gone").data["value"] == "audio"


def lagging(today, behind):
    """The index lacks the last changes of these rows."""
    return site(today, rows=lambda indexed: [row for row in indexed if row["id"] not in behind]
                + [row for row in rows() if row["id"] in behind])  # fmt: skip


def test_only_so_many_rows_that_changed_may_be_pending():
    recorded()
    stocked = [row["id"] for row in later() if row["in_stock"]]
    new, removed = stocked[-1], next(row["id"] for row in rows() if row["family"] == 3 and row["in_stock"])
    sold_out = stocked[0]
    today = [row | {"in_stock": False} if row["id"] == sold_out else row for row in later()]
    late = {new, removed, sold_out}
    assert searchproof.run(**lagging(today, late)).verdict == "fail"
    assert searchproof.run(**lagging(today, late), max_pending=2).verdict == "fail"
    report = searchproof.run(**lagging(today, late), max_pending=3)
    assert (report.verdict, set(of_kind(report, "pending").ids)) == ("pass", late)
    steady_row_lost = site(today, rows=lambda indexed: [row for row in indexed if row["id"] != stocked[1]])
    assert searchproof.run(**steady_row_lost, max_pending=3).verdict == "fail"


def test_any_row_of_a_family_stands_for_it_and_two_of_one_break_a_rule():
    recorded(COLLAPSED, ranking=one_of_each_family)
    report = searchproof.run(**site(later(0.6), ranking=one_of_each_family))
    assert (report.verdict, part(report, "recall.roundtrip").metrics["pass_at_1"]) == ("pass", 1)
    assert searchproof.run(**site(later())).findings[0].kind == "collapse-broken"


def test_a_judgment_or_a_pin_of_one_row_is_of_its_family():
    settings = {
        "corpus": write_jsonl(
            "rows.jsonl", [{"id": name, "text": name, "family": name[0]} for name in ("a1", "a2", "b1")]
        ),
        "target": lambda query, k: ["a2", "b1"],
        "collapse": "family",
    }
    queries = write("queries.txt", "mug\n")
    judged = searchproof.evaluate({"1": {"a1": 1}}, queries=queries, m="RR", **settings)
    assert list(judged.metrics["runs"].values()) == [{"RR": 1}]
    assert searchproof.evaluate(queries=queries, against=lambda query, k: ["a1", "b1"], **settings).metrics["rbo"] == 1
    searchproof.rules(cases=[{"query": "mug", "first": "a1", "never": "a3"}], **settings).assert_passed()


@pytest.mark.parametrize("collapses", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_init_record_and_run_need_no_editing(collapses):
    lay_out()
    Path("searchproof.toml").unlink()
    write_jsonl("products.jsonl", rows())
    ranking = "ranking=one_of_each_family" if collapses else ""
    write(
        "app.py", f"from tests.support.daily import *\nsearch = Shop(Build(boost=by_views, {ranking}), rows()).search"
    )
    given = {"target": "python:app:search", "corpus": "products.jsonl", "where": "in_stock=true", "queries": "log.txt"}
    assert run_command("init", given).metrics["weights"]["views"] > 0.3
    config = tomllib.loads(Path("searchproof.toml").read_text())
    assert config["corpus"].get("collapse") == ("family" if collapses else None)
    searchproof.record().assert_passed()
    searchproof.run().assert_passed()

    def in_any_stock(row, request):
        return request["category"] in (None, row["category"])

    build = Build(boost=by_views, allowed=in_any_stock, ranking=one_of_each_family if collapses else list)
    assert searchproof.run(target=Shop(build, rows()).search).findings[0].kind == "in-stock"


@pytest.mark.parametrize(("where", "allowed"), [
    ("order=a,it's", {"r0", "r1"}), ("order!=a", {"r1", "r2", "r3"}), ("size=2", {"r1"}), ("order=", {"r3"}),
])  # fmt: skip
def test_the_rule_that_init_writes_allows_just_the_rows_that_where_keeps(where, allowed):
    cells = [("a", 1), ("it's", 2), ("c", 3), (None, 4)]
    write_jsonl(
        "rows.jsonl", [{"id": f"r{n}", "text": f"row w{n}", "order": a, "size": b} for n, (a, b) in enumerate(cells)]
    )
    write("app.py", "def search(query, k): return ['r0', 'r1', 'r2', 'r3']")
    run_command("init", {"target": "python:app:search", "corpus": "rows.jsonl", "where": where})
    [broken] = [finding for finding in searchproof.rules().findings if "condition" in finding.data]
    assert {"r0", "r1", "r2", "r3"} - set(broken.ids) == allowed
