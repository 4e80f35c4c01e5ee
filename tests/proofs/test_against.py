"""`run --against`: whatever differs from the control is the change's doing, and is named."""

import itertools
import math
import re
import time
from functools import partial
from pathlib import Path

import pytest

import searchproof
from scoreboard.shop.engine import WEIGHTS, Build
from searchproof.api.execute import run_command
from tests.support.shop import of_kind, products
from tests.support.storefront import CONFIG, DAILY, Storefront, counted, in_order, lay_out

ROWS = products()[::3]
shop = partial(Storefront, rows=ROWS)
CONTRACT_ALONE = re.sub(r"run\.proofs = .*", 'run.proofs = ["contract.check"]', CONFIG)
WITH_THE_RULES = CONTRACT_ALONE.replace('["contract.check"]', '["rules", "contract.check"]')


def against(changed, control=None, config=CONFIG, rows=None, **settings):
    lay_out(config, rows or ROWS)
    tables = [one if isinstance(one, dict) else one.table() for one in (changed, control or shop())]
    targets = dict(zip(["staging", "prod"], tables, strict=True))
    return searchproof.run(target="staging", against="prod", targets=targets, **settings)


def built(**build):
    return shop(build=Build(**build))


def kinds(report):
    return [finding.kind for finding in report.findings]


def test_the_same_system_passes_and_nothing_is_recorded():
    report = against(shop())
    assert (report.verdict, report.findings) == ("pass", [])
    assert {path.name for path in Path().iterdir() if not path.name.startswith(".")} == {
        "searchproof.toml", "products.jsonl", "log.txt"
    }  # fmt: skip


def without_boost(rows=None):
    return shop(rows=rows or ROWS, build=Build(boost=lambda row: 1))


@pytest.mark.parametrize(("changed", "control"), [
    (shop(hit=lambda hit: hit | {"score": 3 * hit["score"]}), None),
    (shop(hit=lambda hit: hit | {"badge": "new"}), None),
    (without_boost(ROWS[::-1]).table(true_ties=True), without_boost().table(true_ties=True)),
    (shop(), shop(matches=lambda hits, request: [] if request["query"] == "kettle" else hits)),
], ids=["rescaled", "a field more", "ties in another order", "hits in place of none"])  # fmt: skip
def test_what_no_user_would_notice_passes(changed, control):
    assert against(changed, control, CONTRACT_ALONE).verdict == "pass"


def test_a_difference_that_does_not_show_again_passes():
    calls = itertools.count()
    writing = shop(matches=lambda hits, _: hits[1:] if next(calls) == 7 else hits)
    assert against(writing, config=CONTRACT_ALONE).verdict == "pass"


def test_both_sides_are_asked_in_step():
    """The data changes all the time here, and both sides share it."""
    calls = itertools.count()
    live = shop(matches=lambda hits, _: hits[next(calls) // 400 % 2 :])
    assert against(live, live, CONTRACT_ALONE).verdict == "pass"


@pytest.mark.parametrize(("build", "capability"), [
    ({"stem": str, "typos": False, "prefixes": False}, "stemming"),
    ({"typos": False}, "typos"),
    ({"every_word": True}, "extra-words"),
    ({"weights": {"title": 3.0, "brand": 1.0, "maker": 0.5}}, "field:description"),
])  # fmt: skip
def test_a_capability_that_only_the_control_has_is_the_cause(build, capability):
    report = against(built(**build), config=CONTRACT_ALONE.replace("contract.check", "recall.capabilities"))
    assert report.verdict == "fail"
    assert capability in [finding.data.get("capability") for finding in report.findings[:3]]


def test_a_query_is_shrunk_to_the_character_that_makes_the_difference():
    hyphens = built(query=lambda text: "" if "-" in text else text)
    cause = against(hyphens, config=CONTRACT_ALONE).findings[0]
    assert (cause.data["by"], cause.data["characters"]) == ("character", ["-"])


@pytest.mark.parametrize(("steps", "by", "value"), [
    ({"page": lambda hits, sort, page: hits[page]}, "parameter", "sort"),
    ({"filtered": lambda hits, category: hits}, "parameter", "category"),
])  # fmt: skip
def test_a_difference_that_the_log_never_meets_is_looked_for(steps, by, value):
    cause = against(shop(**steps), config=CONTRACT_ALONE).findings[0]
    assert (cause.kind, cause.data["by"], cause.data["value"]) == ("differs-with", by, value)


def test_rows_that_only_the_control_has_come_first_with_what_they_share():
    report = against(shop(rows=[row for row in ROWS if row["category"] != "audio"]))
    cause, audio = report.findings[0], {row["id"] for row in ROWS if row["category"] == "audio"}
    assert (report.verdict, cause.data["different_data"], set(cause.ids) <= audio) == ("fail", True, True)
    assert [one["data"]["value"] for one in cause.data["evidence"] if one["kind"] == "shared-trait"][:1] == ["audio"]
    assert {"differs-with", "weight-changed", "capability-lost"}.isdisjoint(kinds(report))


@pytest.mark.slow
def test_rows_that_only_the_target_has_are_other_data_and_not_other_code():
    report = against(shop(), shop(rows=ROWS[20:]))
    cause = report.findings[0]
    assert (cause.kind, set(cause.ids) <= {row["id"] for row in ROWS[:20]}) == ("different-data", True)
    assert {"differs-with", "weight-changed"}.isdisjoint(kinds(report))


@pytest.mark.parametrize(("steps", "kind"), [
    ({"total": lambda hits, _: min(len(hits), 15)}, "total-changed"),
    ({"facets": lambda hits, _: counted(hits[:5])}, "facet-changed"),
    ({"hit": lambda hit: {name: value for name, value in hit.items() if name != "price"}}, "shape"),
])  # fmt: skip
@pytest.mark.slow
def test_a_changed_count_or_a_field_that_has_gone_fails_even_if_a_new_order_may_pass(steps, kind):
    report = against(shop(**steps), config=CONTRACT_ALONE, allow_reorder=True)
    assert (report.verdict, kind in kinds(report.reports[0])) == ("fail", True)


@pytest.mark.parametrize(("steps", "kind"), [
    ({"total": lambda hits, _: min(len(hits), 15)}, "total-wrong"),
    ({"hit": lambda hit: hit | {"price": 100 * hit["price"]}}, "stale-field"),
    ({"page": lambda hits, sort, page: in_order(hits, sort)[bool(page.start) :][page]}, "paging-broken"),
], ids=["total", "price", "pages"])  # fmt: skip
def test_a_fault_is_one_finding_though_two_proofs_meet_it(steps, kind):
    assert kinds(against(shop(**steps), config=WITH_THE_RULES)) == [kind]


def test_a_leak_accounts_for_the_counts_that_it_raises_from_below_the_page():
    rows = [row | {"banned": row["price"] > 200} for row in ROWS]

    def site(leaks):
        return shop(rows=rows, matches=lambda hits, asked: [h for h in hits if not h["banned"] or leaks(asked)])

    config = WITH_THE_RULES + 'rules.every.allowed = "not banned"'
    report = against(site(lambda asked: asked["sort"] == "cheap"), site(lambda asked: False), config, rows)
    assert kinds(report) == ["allowed"]


def test_an_error_that_only_the_target_gives_is_one_finding():
    def parsed(query):
        if "(" in query and ")" not in query:
            raise ValueError("cannot parse")
        return query

    report = against(built(query=parsed), config=WITH_THE_RULES)
    assert (report.verdict, kinds(report)) == ("fail", ["query-error"])


def by_price(row):
    return (1 + 0.01 * math.log(row["views"])) * row["price"] ** 0.1


@pytest.mark.slow
def test_a_new_order_fails_with_the_weights_of_both_sides_unless_it_is_allowed():
    report = against(built(boost=by_price), config=CONTRACT_ALONE)
    cause, metrics = report.findings[0], report.reports[0].metrics
    assert (report.verdict, cause.kind, cause.data["feature"]) == ("fail", "weight-changed", "price")
    assert metrics["weights"]["price"] > metrics["control_weights"].get("price", 0) + 0.15
    allowed = against(built(boost=by_price), allow_reorder=True)
    assert (allowed.verdict, "reordered" in kinds(allowed)) == ("pass", True)


@pytest.mark.slow
def test_a_lost_hit_is_no_new_order():
    lossy = built(weights={name: weight for name, weight in WEIGHTS.items() if name != "description"})
    assert against(lossy, config=CONTRACT_ALONE, allow_reorder=True).verdict == "fail"


def test_a_rule_that_the_control_breaks_too_still_fails_and_says_so():
    dear = shop(hit=lambda hit: hit | {"price": 100 * hit["price"]})
    assert of_kind(against(dear, dear, WITH_THE_RULES), "stale-field").data["control_too"] is True
    assert of_kind(against(dear, config=WITH_THE_RULES), "stale-field").data["control_too"] is False


def test_an_outage_of_the_control_is_inconclusive():
    def down(query, k, **params):
        raise ConnectionError("refused")

    report = against(shop(), {"function": down})
    assert (report.verdict, {part.verdict for part in report.reports}) == ("inconclusive", {"inconclusive"})


def test_a_target_cannot_be_its_own_control():
    lay_out(rows=ROWS)
    with pytest.raises(searchproof.InputError, match="prod"):
        searchproof.run(target="prod", against="prod", targets={"prod": shop().table()})


def test_allow_reorder_needs_a_control():
    lay_out(rows=ROWS)
    with pytest.raises(searchproof.InputError, match="--allow-reorder"):
        searchproof.run(target="prod", allow_reorder=True, targets={"prod": shop().table()})


def assert_is_a_review(report, text):
    comparisons = report.review.comparisons
    assert (len(comparisons), {len(side.hits) <= 5 for one in comparisons for side in one.rankings}) == (10, {True})
    assert len(text.encode()) < 20_000
    assert re.search(r"\d% of searches", text)
    assert "searchproof eval" in text
    assert comparisons[0].rankings[1].hits[0].title.split()[0] in text
    assert "sku-" not in text.split("weighs most")[1]


def test_the_review_fits_a_comment_and_names_hits_by_title():
    report = against(built(boost=by_price), config=CONTRACT_ALONE, markdown="review.md")
    assert_is_a_review(report, Path("review.md").read_text())


def test_an_accepted_change_gets_the_same_review():
    lay_out(DAILY)
    searchproof.record(target="shop", targets={"shop": Storefront().table()}).assert_passed()
    changed = {"target": "shop", "targets": {"shop": Storefront(build=Build(boost=by_price)).table()}}
    report = searchproof.record(**changed, accept=True, markdown="review.md")
    assert_is_a_review(report, Path("review.md").read_text())


def test_the_control_keeps_to_its_max_qps():
    times, sound = [], shop(rows=ROWS[:12])

    def timed(query, k):
        times.append(time.monotonic())
        return sound.search(query, k)

    config = 'corpus = { path = "products.jsonl", text_field = "title" }\nrun.proofs = ["recall.roundtrip"]'
    against(sound, {"function": timed, "max_qps": 40}, config, sound.rows).assert_passed()
    assert len(times) >= 12 and times[-1] - times[0] >= 0.8 * (len(times) - 1) / 40


def test_query_shows_two_answers_side_by_side():
    lay_out(rows=ROWS)
    targets = {"staging": built(boost=by_price).table(), "prod": shop().table()}
    settings = {"text": "steel", "target": "staging", "against": "prod", "targets": targets}
    [comparison] = run_command("query", settings).comparisons
    expected = {name: table["function"]("steel", 10)["results"] for name, table in targets.items()}
    assert {side.name: [hit.id for hit in side.hits] for side in comparison.rankings} == {
        name: [hit["id"] for hit in hits] for name, hits in expected.items()
    }
