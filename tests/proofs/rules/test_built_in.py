"""Each built-in rule fails under its own name, and leaves a sound engine alone."""

import itertools
import random
import zlib

import pytest

from tests.proofs.rules.shop import ROWS, SHOP, STOCK, TENANT, Shop, broken, changed, check

EVERYTHING = {"every": STOCK | TENANT, "filters": ["category"], "param_field": ["tenant"]}


def texts(change):
    return changed(lambda hits: [hit | {"text": change(hit)} if hit["id"] == "p5" else hit for hit in hits])


def test_a_sound_search_is_held_to_every_rule_and_passes():
    report = check(**EVERYTHING)
    assert broken(report) == {}
    assert len(report.metrics["rules"]) == 11
    assert all(rule["checked"] and not rule["violations"] for rule in report.metrics["rules"].values())


def test_a_rule_that_cannot_apply_is_listed_with_its_reason():
    rules = check(changed(lambda hits: [hit["id"] for hit in hits]), skip=["unrepeatable"]).metrics["rules"]
    unchecked = {name for name, rule in rules.items() if rule.get("not_checked") and not rule["checked"]}
    assert rules.keys() - unchecked == {"unknown-ids", "duplicate-hits", "query-error"}


def test_a_deleted_row_that_still_comes_back_is_named():
    assert broken(check(rows=[row for row in ROWS if row["id"] != "p5"])) == {"unknown-ids": ["p5"]}


def test_a_repeated_hit_is_named():
    twice = changed(lambda hits: [copy for hit in hits for copy in [hit] * (1 + (hit["id"] == "p5"))])
    assert broken(check(twice)) == {"duplicate-hits": ["p5"]}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda hit: "an older title", "other-words"),
        (lambda hit: ROWS[6]["text"], "another-row"),
        (lambda hit: hit["text"][:-7], "cut-short"),
        (lambda hit: hit["text"].encode().decode("latin-1"), "mis-decoded"),
    ],
)
def test_stale_text_says_how_it_differs(change, reason):
    report = check(texts(change))
    assert broken(report) == {"stale-text": ["p5"]}
    assert list(report.findings[0].data["reasons"]) == [reason]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("model", "<em>model</em>"),
        lambda text: "…" + text.split(" ", 1)[1],
        lambda text: text.rsplit(" ", 1)[0] + "...",
        str.upper,
    ],
)
def test_snippets_and_highlights_are_not_stale(change):
    assert broken(check(changed(lambda hits: [hit | {"text": change(hit["text"])} for hit in hits]))) == {}


@pytest.mark.parametrize("change", [lambda hits: hits[::-1], lambda hits: sorted(hits, key=lambda hit: hit["id"])])
def test_scores_that_rise_are_out_of_order(change):
    assert list(broken(check(changed(change)))) == ["out-of-order"]


def test_a_sort_explains_scores_that_rise():
    report = check(lambda query, k: sorted(SHOP.ranked(query), key=lambda hit: hit["price"])[:k])
    assert broken(report) == {}
    assert report.metrics["rules"]["out-of-order"]["not_checked"]


def test_replicas_that_disagree_are_unrepeatable():
    replicas = itertools.cycle([SHOP, Shop([row | {"in_stock": row["id"] > "p2"} for row in ROWS])])
    assert list(broken(check(lambda query, k: next(replicas).search(query, k)))) == ["unrepeatable"]


def test_true_ties_that_change_places_are_repeatable():
    rng = random.Random(0)

    def search(query, k):
        return sorted(SHOP.ranked(query), key=lambda hit: (-hit["score"], rng.random()))[:k]

    assert broken(check("it", targets={"it": {"function": search, "true_ties": True}})) == {}
    assert list(broken(check(search))) == ["unrepeatable"]  # whole pages tie, and may hide an order


def test_one_odd_answer_in_a_hundred_is_not_unrepeatable():
    turns = itertools.count()
    assert broken(check(lambda query, k: SHOP.search(query, k)[next(turns) % 100 == 0 :])) == {}


def test_a_filter_that_is_ignored_is_broken():
    report = check(lambda query, k, category=None: SHOP.search(query, k), filters=["category"])
    assert list(broken(report)) == ["filter-broken"]


def test_a_cache_that_ignores_the_filter_is_caught():
    cache = {}

    def search(query, k, category=None):
        return cache.setdefault((query, k), SHOP.search(query, k, category=category))

    assert "filter-broken" in broken(check(search, filters=["category"]))


def test_filtering_after_the_cut_is_incomplete():
    def search(query, k, category=None):
        return [hit for hit in SHOP.search(query, k) if category in (None, hit["category"])]

    assert list(broken(check(search, filters=["category"]))) == ["filter-incomplete"]


@pytest.mark.parametrize(
    ("start", "reason"),
    [(lambda offset: max(0, offset - 1), "overlap"), (lambda offset: offset + bool(offset), "skipped")],
)
def test_pages_that_overlap_or_skip_are_broken(start, reason):
    report = check(lambda query, k, offset=0: SHOP.search(query, k, start(offset)))
    assert list(broken(report)) == ["paging-broken"]
    assert reason in report.findings[0].data["reasons"]


def test_an_approximate_search_may_find_more_when_it_is_asked_for_more():
    def search(query, k, offset=0, category=None):
        def reached(hit):
            return zlib.crc32(f"{query} {hit['id']} {category}".encode()) % (2 * (k + offset)) > 0

        exact = SHOP.search(query, 1000, category=category)
        distinct = [hit | {"score": hit["score"] - int(hit["id"][1:]) / 1e5} for hit in exact]  # as distances are
        return sorted(filter(reached, distinct), key=lambda hit: -hit["score"])[offset : offset + k]

    report = check(search, filters=["category"])
    assert broken(report) == {}
