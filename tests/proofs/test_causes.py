"""A cause is stated only when it was shown, and one incident is one finding on one screen."""

import io
import math
import time

import pytest

import searchproof
from scoreboard.shop.engine import WEIGHTS, Build
from searchproof.core.report import Finding, Report, Verdict
from searchproof.diagnosis.diagnose import diagnosed_together
from searchproof.diagnosis.experiments import BUDGET
from searchproof.render.terminal import print_report
from tests.proofs.recall.planted import corpus, engine, kinds, made_up_rows, rows_of
from tests.support.files import write, write_jsonl
from tests.support.shop import counting, of_kind, products, shop

CONFIG = """
live = true
run.proofs = ["recall.roundtrip", "recall.chaos", "contract.check"]
recall.roundtrip.baseline = "roundtrip.json"
recall.chaos = { baseline = "chaos.json", sample = 100 }
contract.suites.top.queries = "queries.txt"
"""


def without(is_gone):
    return (
        shop(rows=None)
        | {"target": shop([row for row in products() if not is_gone(row)])["target"]}
        | {"corpus": shop()["corpus"]}
    )


def run_after(today):
    write("searchproof.toml", CONFIG)
    write("queries.txt", "\n".join({" ".join(row["title"].split()[3:5]): None for row in products()}))
    searchproof.recall_roundtrip(**shop(), save_baseline="roundtrip.json")
    searchproof.recall_chaos(**shop(), save_baseline="chaos.json")
    searchproof.contract_record(**shop())
    return searchproof.run(**today())


def printed(report, **options):
    print_report(report, stream := io.StringIO(), **options)
    return stream.getvalue().splitlines()


def test_rows_that_three_proofs_miss_are_one_finding_with_what_they_share():
    def a_day_later():
        settings = without(lambda row: row["category"] == "garden")
        write_jsonl("products.jsonl", [row | {"price": 1} for row in products()])
        return settings

    report = run_after(a_day_later)
    [incident] = report.findings
    assert (incident.kind, len(incident.data["proofs"]), len(incident.examples)) == ("not-indexed", 3, 3)
    assert set(incident.ids) == {row["id"] for row in products() if row["category"] == "garden"}
    assert "category = garden" in incident.message
    assert len(printed(report)) <= 30 < len(printed(report, verbose=True))


def test_what_the_baseline_already_had_is_not_news():
    report = run_after(shop)
    assert (report.verdict, report.findings) == ("pass", [])
    assert all(finding.data["known"] for finding in report.reports[1].findings) and report.reports[1].findings


@pytest.mark.parametrize(("build", "facts"), [
    ({"boost": lambda row: math.sqrt(row["views"])}, {"by": "column", "field": "views", "direction": "higher"}),
    ({"boost": lambda row: Build().boost(row) * (9 if row["category"] == "audio" else 1)},
     {"value": "audio", "side": "rose"}),
    ({"weights": WEIGHTS | {"title": 0.3, "description": 3}}, {"by": "field", "from": "title", "to": "description"}),
])  # fmt: skip
def test_what_rose_is_compared_with_what_fell(build, facts):
    queries = write("queries.txt", "\n".join({" ".join(row["title"].split()[3:5]): None for row in products()}))
    report = searchproof.evaluate(**shop(**build), against=shop()["target"], queries=queries)
    assert facts.items() <= of_kind(report, "what-rose").data.items()


def test_many_causes_still_fit_on_one_screen_and_the_rest_are_counted():
    findings = [
        Finding(f"rule-{n}", "It was broken.", [f"r{n}"], ["one", "two"], {"condition": "x"}) for n in range(40)
    ]
    rules = Report(proof="rules", target="t", verdict=Verdict.FAIL, headline="", findings=findings)
    report = Report(
        proof="run",
        target="t",
        verdict=Verdict.FAIL,
        headline="",
        reports=[rules],
        findings=diagnosed_together([rules], experiment=False)[0],
        provenance={"out": "out"},
    )
    lines = printed(report)
    assert len(report.findings) == 40 and len(lines) <= 30 and any("more findings" in line for line in lines)


def test_experiments_are_bounded_change_no_metric_and_are_skipped_for_a_target_with_a_price():
    free, asked = counting(without(lambda row: row["family"] % 2))
    report = searchproof.recall_roundtrip(**free)
    assert len(products()) < len(asked) <= len(products()) + BUDGET
    priced, asked = counting(without(lambda row: row["family"] % 2), cost_per_query=0.005)
    plain = searchproof.recall_roundtrip(**priced)
    assert len(asked) == len(products()) and plain.metrics == report.metrics
    assert "not-indexed" in kinds(report) and "not-indexed" not in str(plain.summary())


def test_experiments_keep_to_max_qps():
    rows, times = made_up_rows(12), []
    search = engine(rows[1:])

    def timed(query, k):
        times.append(time.monotonic())
        return search(query, k)

    searchproof.recall_roundtrip(corpus=corpus(rows), target="it", targets={"it": {"function": timed, "max_qps": 50}})
    assert len(times) > 14 and times[-1] - times[12] >= 0.9 * (len(times) - 13) / 50


@pytest.mark.parametrize("is_cached", [True, False])
def test_a_cache_is_named_only_if_the_first_query_to_be_asked_decides_the_answer(is_cached):
    rows = rows_of(*(f"start{n // 4} of a long row number{n}" for n in range(80)))
    search, cache = engine(rows), {}

    def cached(query, k):
        return cache.setdefault((query[:16], k), search(query, k) if is_cached else search(query[:16], k))

    assert ("cache" in kinds(searchproof.recall_roundtrip(corpus=corpus(rows), target=cached))) == is_cached


@pytest.mark.parametrize("is_cached", [True, False])
def test_a_leak_is_put_down_to_a_cache_only_if_that_is_shown(is_cached):
    rows = [row | {"store": ["north", "south"][n % 2]} for n, row in enumerate(products())]
    fault = {"cache_key": lambda request: repr(request | {"store": ""})} if is_cached else {"allowed": lambda *_: True}
    report = searchproof.rules(
        **shop(rows, **fault), param_field="store", sample=30, probes=30, skip="unrepeatable,paging-broken"
    )
    assert kinds(report) == ["filter-broken", "cache"][: 1 + is_cached]


@pytest.mark.parametrize(("is_gone", "facts"), [
    (lambda row: row["category"] in ("garden", "travel"), {"by": "column", "field": "category"}),
    (lambda row: row["price"] > 300, {"field": "price", "last": None}),
    (lambda row: int(row["id"][4:]) % 4 == 1, {"by": "id-remainder", "divisor": 4, "value": 1}),
])  # fmt: skip
def test_slices_use_the_corpus_columns_unasked_and_ranges_only_where_there_is_an_order(is_gone, facts):
    report = searchproof.recall_roundtrip(**without(is_gone), section_field="category")
    slices = [finding.data for finding in report.findings if finding.kind == "shared-trait"]
    assert slices and all(facts.items() <= data.items() for data in slices)


def test_proofs_that_stop_on_different_input_each_keep_their_own_remedy():
    write_jsonl("rows.jsonl", [{"id": "a", "text": "red hat"}])
    write("searchproof.toml", 'recall.roundtrip.baseline = "one.json"\nrecall.chaos.baseline = "other.json"')
    with pytest.raises(searchproof.InputError) as raised:
        searchproof.run(proofs=["recall.roundtrip", "recall.chaos"], corpus="rows.jsonl")
    assert [finding.data["proofs"] for finding in raised.value.report.findings] == [
        ["recall.roundtrip"],
        ["recall.chaos"],
    ]
