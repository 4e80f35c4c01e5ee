"""The user's own rules: conditions on every hit, single queries, an order, and the share that gets nothing."""

import itertools
import shlex

import pytest

import searchproof
from searchproof import InputError
from tests.proofs.rules.shop import (
    IMPORTABLE,
    ROWS,
    SHOP,
    STOCK,
    TENANT,
    Shop,
    broken,
    catalogue,
    changed,
    check,
    write_csv,
)
from tests.support import cli
from tests.support.files import write, write_jsonl

OUT_OF_STOCK = {row["id"] for row in ROWS if not row["in_stock"]}


def unfiltered(query, k):
    return SHOP.ranked(query)[:k]


def leaky(query, k, tenant):
    return SHOP.ranked(query, lambda row: row["tenant"] == tenant or row["id"] == "p200")[:k]


@pytest.mark.parametrize("form", ["jsonl", "csv"])
@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("in_stock = true", lambda row: row["in_stock"]),
        ("in_stock", lambda row: row["in_stock"]),
        ("price > 30", lambda row: row["price"] > 30),
        ("price between 9 and 100 or not in_stock", lambda row: 9 <= row["price"] <= 100 or not row["in_stock"]),
        ("category not in ('home', 'travel')", lambda row: row["category"] not in ("home", "travel")),
        ("text not like '%red%'", lambda row: "red" not in row["text"]),
    ],
)
def test_a_condition_names_each_row_that_breaks_it_from_a_table_as_from_json(form, condition, holds):
    (write_csv if form == "csv" else write_jsonl)(f"rows.{form}", ROWS)
    report = check(unfiltered, corpus=f"rows.{form}", every={"mine": condition}, sample=5)
    assert set(broken(report)["mine"]) == {row["id"] for row in ROWS if not holds(row)}


def test_a_hit_is_judged_on_its_row_and_not_on_what_it_claims():
    report = check(lambda query, k: [hit | {"in_stock": True} for hit in unfiltered(query, k)], every=STOCK)
    assert set(broken(report)["in-stock"]) == OUT_OF_STOCK


def test_the_hit_supplies_what_the_corpus_lacks():
    search = changed(lambda hits: [hit | {"badge": {"recalled": hit["id"] == "p5"}} for hit in hits])
    assert broken(check(search, every={"safe": "badge.recalled = false"})) == {"safe": ["p5"]}


def test_a_null_does_not_satisfy_a_rule():
    rows = [row | {"price": None} if row["id"] == "p5" else row for row in ROWS]
    assert broken(check(rows=rows, every={"priced": "price != 0"})) == {"priced": ["p5"]}


@pytest.mark.parametrize(
    ("condition", "error"),
    [
        ("in_stok = true", "in_stok"),
        ('category != "toys"', "single quotes"),
        ("price >", "SQLite"),
        ("1 = 1", "names no column"),
        ("tenant = {tennant}", "tennant"),
        ("category > 3", "has text"),
    ],
)
def test_a_condition_that_could_check_nothing_is_refused(condition, error):
    with pytest.raises(InputError, match=error):
        check(every={"mine": condition})


def test_a_parameter_is_bound_as_data():
    write_jsonl("log.jsonl", [{"query": "red", "params": {"tenant": "x' or '1'='1"}}])
    report = searchproof.rules(target=lambda query, k, tenant: ROWS[:1], queries="log.jsonl", every=TENANT)
    assert broken(report) == {"own-tenant": ["p0"]}


def test_one_leaking_row_in_five_thousand_is_found_though_no_logged_query_meets_it():
    rows = catalogue(5000)
    by_model = {row["text"].split()[2]: row for row in rows}

    def search(query, k, tenant):
        found = [by_model[word] for word in dict.fromkeys(query.split()) if word in by_model]
        return [row for row in found if row["tenant"] == tenant or (row["id"], tenant) == ("p4321", "t2")]

    write_jsonl("log.jsonl", [{"query": f"model{n}", "params": {"tenant": f"t{n % 3}"}} for n in range(20)])
    report = check(search, rows, every=TENANT, queries="log.jsonl")
    assert broken(report) == {"own-tenant": ["p4321"]}
    assert report.metrics["rules"]["own-tenant"]["rows_tried"] == 5000


def test_a_tenant_needs_no_condition_to_be_kept_apart():
    assert broken(check(leaky, param_field=["tenant"])) == {"filter-broken": ["p200"]}


def test_a_condition_may_allow_more_than_the_tenants_own_rows():
    assert broken(check(leaky, param_field=["tenant"], every={"seen": "tenant = {tenant} or id = 'p200'"})) == {}


def test_the_command_of_a_violation_repeats_it():
    write("searchproof.toml", 'target = "shop"\n[targets.shop]\nfunction = "tests.proofs.rules.test_own:leaky"\n')
    example = check(None, every=TENANT).findings[0].data["examples"][0]
    again = cli.searchproof(*shlex.split(example["command"])[1:], "--json", "-", env=IMPORTABLE)
    assert example["params"]["tenant"] != ROWS[200]["tenant"]
    assert "p200" in [hit["id"] for hit in again.summary["metrics"]["hits"]]


@pytest.mark.parametrize(
    ("column", "kept", "not_kept", "ids"),
    [
        ("first", "p9|p5", "p9", ["p5"]),
        ("include", '"[""p5""]"', "p5|p9", ["p9"]),
        ("never", "p9", "p9|p5", ["p5"]),
        ("min_hits", 1, 2, []),
        ("max_hits", 1, 0, ["p5"]),
    ],
)
def test_a_single_query_is_held_to_what_it_expects(column, kept, not_kept, ids):
    assert broken(check(cases=write("pins.csv", f"query,{column}\nmodel5,{kept}\n"), sample=5)) == {}
    assert broken(check(cases=write("pins.csv", f"query,{column}\nmodel5,{not_kept}\n"), sample=5)) == {column: ids}


@pytest.mark.parametrize("table", ["query,firts\nred,p1\n", "query,never\nred,\n", "query,min_hits\nred,some\n"])
def test_a_case_that_expects_nothing_readable_is_refused(table):
    with pytest.raises(InputError):
        check(cases=write("pins.csv", table))


def test_every_answer_is_held_to_the_named_order():
    def dearest_first(query, k):
        return sorted(SHOP.ranked(query), key=lambda hit: -hit["price"])[:k]

    assert broken(check(dearest_first, sorted_by="-price")) == {}
    assert list(broken(check(dearest_first, sorted_by="price"))) == ["sorted_by"]


def test_the_share_that_gets_nothing_is_of_the_traffic():
    log = write("log.csv", "query,count\nred,90\nsubmarine,10\n")
    assert broken(check(queries=log, max_empty=0.1)) == {}
    report = check(queries=log, max_empty=0.05)
    assert (broken(report), report.metrics["empty"]) == ({"max_empty": []}, 0.1)


def test_an_empty_query_with_parameters_is_a_browse_page():
    write_jsonl("log.jsonl", [{"query": "", "params": {"category": "home"}}])
    report = check(lambda query, k, category=None: ROWS[:k], queries="log.jsonl", filters=["category"])
    assert report.findings[0].data["examples"][0]["query"] == ""


def test_a_changed_catalogue_raises_no_alarm():
    rows = [row | {"in_stock": not row["in_stock"]} for row in catalogue(260)[20:]]
    assert broken(check(Shop(rows).search, rows, every=STOCK | TENANT, filters=["category"])) == {}


def test_a_leak_fails_even_if_other_queries_err():
    def flaky(query, k):
        if "lamp" in query:
            raise TimeoutError
        return unfiltered(query, k)

    assert check(flaky, every=STOCK).verdict == "fail"
    assert check(flaky).verdict == "inconclusive"


@pytest.mark.parametrize(("column", "wrong_once_in", "faults"), [
    ("first", 1000, set()), ("first", 3, {"unrepeatable"}), ("first", 1, {"first"}), ("never", 1000, {"never"}),
])  # fmt: skip
def test_a_pin_that_comes_and_goes_is_told_from_one_that_is_lost_and_a_ban_counts_at_once(
    column, wrong_once_in, faults
):
    tries = itertools.count()

    def search(query, k):
        return SHOP.search("model9" if query == "model5" and next(tries) % wrong_once_in == 0 else query, k)

    cases = write("pins.csv", f"query,{column}\nmodel5,{'p5' if column == 'first' else 'p9'}\n")
    assert set(broken(check(search, cases=cases, queries=write("log.txt", "red")))) == faults
