"""A row's tenant goes with its queries in every proof, and the others notice what the rules forbid."""

import tomllib
from pathlib import Path

import pytest

import searchproof
from tests.proofs.rules.shop import IMPORTABLE, ROWS, Shop
from tests.support import cli
from tests.support.files import write, write_jsonl
from tests.support.manual import ROOT

SHOP = Shop([row | {"in_stock": True} for row in ROWS])
RAMP = {"qps": 40, "stage_seconds": 0.5, "max_p99_ms": 5000, "fail_on_knee": True, "corpus": "corpus.jsonl"}


def by_tenant(query, k, tenant):
    return SHOP.search(query, k, tenant=tenant)


def for_anyone(query, k, tenant=None):
    return SHOP.search(query, k)


@pytest.fixture(autouse=True)
def corpus(scratch_project):
    write_jsonl("corpus.jsonl", ROWS)


def ids_by_kind(report):
    return {finding.kind: finding.ids for finding in report.findings}


@pytest.mark.parametrize("proof", [searchproof.recall_roundtrip, searchproof.recall_chaos])
def test_recall_asks_as_each_rows_tenant(proof):
    write("searchproof.toml", '[corpus]\npath = "corpus.jsonl"\nparams = ["tenant"]\n')
    first = proof(target=by_tenant, save_baseline="before.json")
    assert first.metrics["errors"] == 0 and first.metrics["pass_at_3"] > 0.3
    proof(target=by_tenant, baseline="before.json").assert_passed()


def test_recall_and_knee_list_the_hits_that_the_corpus_lacks():
    def search(query, k):
        return [*SHOP.search(query, 2), {"id": "deleted", "score": 0}]

    assert ids_by_kind(searchproof.recall_roundtrip(corpus="corpus.jsonl", target=search))["unknown-ids"] == ["deleted"]
    assert ids_by_kind(searchproof.knee(target=search, **RAMP))["unknown-ids"] == ["deleted"]


def test_another_tenants_hit_limits_a_ramp():
    searchproof.knee(target=by_tenant, param_field="tenant", **RAMP).assert_passed()
    report = searchproof.knee(target=for_anyone, param_field="tenant", **RAMP)
    assert (report.verdict, report.metrics["limited_by"]) == ("fail", "violations")


@pytest.mark.parametrize("rule", ['skip = ["filter-broken"]', 'every = { seen = "tenant = {tenant} or price > 0" }'])
def test_a_ramp_demands_no_more_of_a_parameter_than_the_rules_do(rule):
    write("searchproof.toml", f"[rules]\n{rule}\n")
    searchproof.knee(target=for_anyone, param_field="tenant", **RAMP).assert_passed()


def test_init_lists_the_rules_suggests_filters_and_reports_what_fails_today():
    write_jsonl("corpus.jsonl", ROWS[10:])
    result = cli.searchproof(
        "init", f"python:{__name__}:for_anyone", "--corpus", "corpus.jsonl", "--json", "-", env=IMPORTABLE
    )
    findings = {finding["kind"]: finding for finding in result.summary["findings"]}
    assert result.code == 0
    assert "rules" in tomllib.loads(Path("searchproof.toml").read_text())["run"]["proofs"]
    assert findings["guessed"]["data"]["filters"] == ["tenant", "category"]
    assert {*findings["unknown-ids"]["ids"]} <= {row["id"] for row in ROWS[:10]}


def test_the_shop_example_passes_and_its_careless_copy_is_caught():
    config = ROOT / "examples/shop/searchproof.toml"
    searchproof.run(config=config).assert_passed()
    found = ids_by_kind(searchproof.rules(config=config, target="careless"))
    assert (sorted(found["in-stock"]), found["own-store"]) == (["n3", "n8", "s4"], ["n1"])
