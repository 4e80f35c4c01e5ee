"""A column has one type, so a rule, `--where` and a sort read a cell alike, however they are spelt."""

import pytest

import searchproof
from searchproof import InputError
from tests.proofs.rules.shop import broken, check, write_csv
from tests.support.files import write, write_jsonl

WORDS = ["kettle", "toaster", "blanket", "speaker"]


def rows_with(cells):
    return [{"id": word[0], "text": word, "it": cell} for word, cell in zip(WORDS, cells, strict=False)]


def by_word(query, k):
    return [word[0] for word in WORDS if word in query.split()]


def breaking(condition, cells, form="csv"):
    """Returns the places of the cells that break the condition."""
    (write_csv if form == "csv" else write_jsonl)(f"corpus.{form}", rows_with(cells))
    ids = [row["id"] for row in rows_with(cells)]

    def target(query, k):
        return [hit for hit in by_word(query, k) if hit in ids]

    report = check(target, corpus=f"corpus.{form}", every={"rule": condition})
    return sorted(map(ids.index, broken(report).get("rule", ())))


@pytest.mark.parametrize(
    "condition", ["it <= 500", "500 >= it", "not it > 500", "it between 0 and 500", "it + 0 <= 500"]
)
@pytest.mark.parametrize(
    "cells",
    [
        ["9.99", "500", "1000", "60"],
        ["9,99", "500,00", "1.000,00", "60"],
        ["$9.99", "$500", "$1,000.00", "$60"],
        ["9,99 €", "500 €", "1 000,00 €", " 60 € "],
    ],
    ids=["plain", "decimal commas", "dollars", "euros"],
)
@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_an_amount_is_a_number_on_either_side_of_a_comparison(condition, cells, form):
    assert breaking(condition, cells, form) == [2]


@pytest.mark.parametrize(
    ("cells", "quoted"),
    [
        (["1,000", "2,500"], '"1,000"'),
        (["5", "7", "call us"], '"call us"'),
        (["$5.00", "€7.00"], '"€7.00"'),
        (["01/02/2026", "03/04/2026"], '"01/02/2026"'),
    ],
)
def test_what_is_ambiguous_is_refused_with_the_cell(cells, quoted):
    with pytest.raises(InputError, match=quoted):
        breaking("it <= 500", cells)


def test_a_word_for_null_leaves_a_column_a_number():
    assert breaking("it is null or it <= 500", ["5", "n/a", "900", ""]) == [2]


@pytest.mark.parametrize("condition", ["it", "it = true", "it = 1", "true = it", "it != false"])
def test_a_boolean_is_one_however_it_is_spelt(condition):
    assert breaking(condition, ["TRUE", "no", "Yes", "0"]) == [1, 3]


@pytest.mark.parametrize(
    ("condition", "places"),
    [
        ("it != 'adult'", [0, 1]),
        ("'adult' <> it", [0, 1]),
        ("not it = 'adult'", [0, 1]),
        ("it not in ('adult', 'other')", [0, 1]),
        ("lower(it) not like 'ad%'", [0, 1]),
        ("it = 'sale'", [3]),
    ],
)
def test_a_ban_on_a_list_sees_every_member(condition, places):
    assert breaking(condition, [["adult", "sale"], ["sale", "adult"], ["sale"], ["new"]], "jsonl") == places


def test_a_function_of_a_whole_list_is_refused():
    with pytest.raises(InputError, match="which members"):
        breaking("length(it) < 9", [["adult", "sale"], ["new"]], "jsonl")


def test_every_variant_of_a_product_counts():
    export = "Handle,Title,Variant Price,Option1 Value\nk,kettle,5,red\nk,,900,gold\nt,toaster,7,red\nt,,8,blue\n"
    settings = {"corpus": write("products.csv", export), "id_field": "Handle", "text_field": "Title"}

    def target(query, k):
        return [hit for hit in by_word(query, k) if hit in "kt"]

    assert broken(check(target, every={"rule": "\"Option1 Value\" != 'gold'"}, **settings)) == {"rule": ["k"]}
    assert broken(check(target, every={"rule": '"Variant Price" > 100'}, **settings)) == {"rule": ["t"]}


def test_where_and_a_sort_read_amounts_as_a_rule_does():
    write_csv("corpus.csv", rows_with(["9,99", "10,50", "100,00", "7,00"]))
    assert searchproof.recall_roundtrip(corpus="corpus.csv", target=by_word, where="it=10.5").metrics["cases"] == 1
    for order, faults in ("ktb", {}), ("btk", {"sorted_by"}):
        report = check(lambda query, k, order=order: list(order), corpus="corpus.csv", sorted_by="it")
        assert set(broken(report)) == set(faults)


@pytest.mark.parametrize("column", ["never", "first", "include"])
def test_an_id_that_is_in_no_row_is_named(column):
    report = check(cases=write("pins.csv", f"query,{column}\nmodel5,P-9\n"), sample=5)
    assert [finding.ids for finding in report.findings if finding.kind == "no-such-row"] == [["P-9"]]


def test_ids_that_are_parted_by_commas_are_refused():
    with pytest.raises(InputError, match="p5,p9"):
        check(cases=write("pins.csv", 'query,never\nmodel5,"p5,p9"\n'), sample=5)
