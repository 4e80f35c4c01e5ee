"""Totals, facets, sorts, shown fields, snippets and what people type: a sound reply passes, and each fault is named."""

from collections import Counter

import pytest

import searchproof
from scoreboard.shop.engine import Build
from tests.support.files import write_jsonl
from tests.support.shop import of_kind, products
from tests.support.storefront import CONFIG, DAILY, Storefront, counted, in_order, lay_out, marked

REPLY_RULES = ["total-wrong", "facet-wrong", "sort-broken", "stale-field", "snippet-damaged", "query-error"]


def check(table=None, config=CONFIG, **steps):
    lay_out(config)
    return searchproof.rules(target="shop", targets={"shop": table or Storefront(**steps).table()})


def seen(report):
    return {finding.kind: finding.data.get("seen") for finding in report.findings}


def test_a_sound_reply_passes_and_every_rule_was_held():
    report = check()
    assert (report.verdict, report.findings) == ("pass", [])
    assert all(report.metrics["rules"][name]["checked"] for name in REPLY_RULES)


@pytest.mark.parametrize(("total", "how"), [
    (lambda hits, request: min(len(hits), 15), "capped"),
    (lambda hits, request: len(request["page"]), "page-size"),
    (lambda hits, request: len(products()), "constant"),
    (lambda hits, request: len(hits) + 1, "offset"),
    (lambda hits, request: 2 * len(hits), "too-high"),
    (lambda hits, request: len(hits) + request["offset"], "changes-with-the-page"),
    (lambda hits, request: len(hits) + bool(request["sort"]), "changes-with-the-sort"),
], ids=lambda value: value if isinstance(value, str) else "")  # fmt: skip
def test_a_wrong_total_is_named_and_the_facets_are_not_blamed(total, how):
    assert seen(check(total=total)) == {"total-wrong": how}


@pytest.mark.parametrize(("total", "verdict"), [
    (lambda hits, _: {"value": min(len(hits), 15), "relation": "gte" if len(hits) > 15 else "eq"}, "pass"),
    (lambda hits, _: "15+" if len(hits) > 15 else str(len(hits)), "pass"),
    (lambda hits, _: f"about {len(hits) + 7}", "pass"),
    (lambda hits, _: {"value": len(hits) + 7, "relation": "gte"}, "fail"),
])  # fmt: skip
def test_a_lower_bound_or_an_estimate_is_held_only_to_that(total, verdict):
    assert check(total=total).verdict == verdict


@pytest.mark.parametrize(("facets", "how"), [
    (lambda hits, request: counted(products()), "constant"),
    (lambda hits, request: counted(request["page"]), "page-only"),
    (lambda hits, request: counted(hits[:5]), "first-hits"),
    (lambda hits, request: counted(hits + hits[:3]), "too-high"),
], ids=lambda value: value if isinstance(value, str) else "")  # fmt: skip
def test_wrong_facets_are_named(facets, how):
    report = check(facets=facets)
    assert seen(report) == {"facet-wrong": how}
    assert [part for part, _, wrong, example in report.tables[0].rows if wrong and example] == ["facets"]


def test_a_facet_that_is_no_filter_is_held_to_the_hits():
    config = CONFIG.replace('rules.filters = ["category"]', "")
    assert check(config=config).verdict == "pass"
    assert seen(check(config=config, facets=lambda hits, _: counted(products()))) == {"facet-wrong": "constant"}


@pytest.mark.parametrize(("key", "more", "verdict"), [
    (lambda year: year // 10 * 10, 0, "pass"), (lambda year: year, 0, "pass"), (lambda year: year, 1, "fail")
], ids=["a histogram", "each value", "each value, miscounted"])  # fmt: skip
def test_a_histogram_is_not_held_to_the_rows_that_have_the_start_of_a_range(key, more, verdict):
    def facets(hits, request):
        return {"year": {str(year): n + more for year, n in Counter(key(hit["year"]) for hit in hits).items()}}

    rows = [row | {"year": 1990 + n % 23} for n, row in enumerate(products())]
    lay_out(rows=rows)
    table = Storefront(rows=rows, facets=facets).table()
    assert searchproof.rules(target="shop", targets={"shop": table}, probes=1).verdict == verdict


@pytest.mark.parametrize(("shown", "verdict"), [("2023-12-31T23:00:00Z", "pass"), ("2023-12-31T22:00:00Z", "fail")])
def test_a_shown_time_may_be_in_another_zone(shown, verdict):
    corpus = write_jsonl("lamps.jsonl", [{"id": "1", "text": "lamp", "added": "2024-01-01T00:00:00+01:00"}])
    report = searchproof.rules(target=lambda query, k: [{"id": "1", "added": shown}], corpus=corpus, shown=["added"])
    assert report.verdict == verdict


@pytest.mark.parametrize("shape", [
    lambda counts: {"category": [{"value": value, "count": n} for value, n in counts.items()]},
    lambda counts: {"category": dict(Counter(counts).most_common(2))},
    lambda counts: {"category": counts, "price": {"under 50": 3, "50 and over": 900}},
], ids=["as a list", "only the commonest", "beside ranges"])  # fmt: skip
def test_sound_facets_pass_in_any_shape(shape):
    report = check(facets=lambda hits, _: shape(counted(hits)["category"]))
    assert (report.verdict, report.metrics["rules"]["facet-wrong"]["checked"] > 0) == ("pass", True)


def test_a_facet_may_ignore_its_own_filter_so_that_other_values_can_be_chosen():
    sound = Storefront()
    assert check(facets=lambda _, request: sound.search(request["query"], 1)["facets"]).verdict == "pass"


def as_text(hits, sort, page):
    return (sorted(hits, key=lambda hit: str(hit["price"])) if sort == "cheap" else in_order(hits, sort))[page]


@pytest.mark.parametrize(("page", "how"), [
    (lambda hits, sort, page: hits[page], "ignored"),
    (lambda hits, sort, page: in_order(hits, sort)[:: -1 if sort else 1][page], "reversed"),
    (as_text, "as-text"),
    (lambda hits, sort, page: in_order(hits[page], sort), "each-page"),
    (lambda hits, sort, page: in_order(hits[1:] if sort else hits, sort)[page], "other-rows"),
], ids=lambda value: value if isinstance(value, str) else "")  # fmt: skip
def test_a_broken_sort_is_named(page, how):
    assert seen(check(page=page)) == {"sort-broken": how}


NEXT_PRICE = {row["id"]: after["price"] for row, after in zip(products(), products()[1:] + products()[:1], strict=True)}


@pytest.mark.parametrize(("price", "how"), [
    (lambda hit: round(100 * hit["price"]), "factor"),
    (lambda hit: NEXT_PRICE[hit["id"]], "another-row"),
    (lambda hit: round(1.2 * hit["price"], 2), "factor"),
    (lambda hit: int(hit["price"]), "rounded"),
    (lambda hit: None, "missing"),
    (lambda hit: hit["price"] + hit["id"].endswith("7"), "some-rows"),
], ids=lambda value: value if isinstance(value, str) else "")  # fmt: skip
def test_a_shown_price_that_is_not_its_rows_is_named(price, how):
    report = check(hit=lambda hit: hit | {"price": price(hit)})
    assert seen(report) == {"stale-field": how}
    assert report.findings[0].data.get("factor", 100) in (100, 1.2)


@pytest.mark.parametrize("written", ["{:.2f}", "${:.2f}"])
def test_a_price_that_is_written_another_way_is_its_rows(written):
    assert check(hit=lambda hit: hit | {"price": written.format(hit["price"])}).verdict == "pass"


def test_a_price_from_the_day_of_the_recording_is_called_older():
    lay_out(DAILY)
    settings = {"target": "shop", "targets": {"shop": Storefront().table()}}
    searchproof.record(**settings).assert_passed()
    dearer = [row | {"price": row["price"] + n % 9} if n % 4 == 0 else row for n, row in enumerate(products())]
    lay_out(DAILY, dearer)
    assert seen(searchproof.run(**settings)) == {"stale-field": "older"}


@pytest.mark.parametrize(("snippet", "found"), [
    (lambda title, query: f"… {marked(title[:25], query)}…".replace("<em>", "**").replace("</em>", "**"), {}),
    (lambda title, query: marked(title, query).replace("&", "&amp;").replace("'", "&#39;"), {}),
    (lambda title, query: marked(title, query).replace("e</em>", "</em>"), "letters-dropped"),
    (lambda title, query: products()[0]["title"], "another-row"),
], ids=["cut, with other marks", "escaped", "letters dropped", "another row's"])  # fmt: skip
def test_a_snippet_is_made_of_its_rows_words(snippet, found):
    assert seen(check(snippet=snippet)) == (found and {"snippet-damaged": found})


def test_an_error_on_what_people_type_fails_with_the_characters():
    def parsed(query):
        if query.count('"') % 2 or query.endswith("\\"):
            raise ValueError("cannot parse")
        return query

    error = of_kind(check(build=Build(query=parsed)), "query-error")
    assert (error.data["typed"], error.data["characters"]) == (["a lone quote", "a backslash"], ['"', "\\"])


def test_an_error_that_does_not_repeat_breaks_no_rule():
    asked = Counter()

    def once(query):
        asked[query] += 1
        if '"' in query and asked[query] == 1:
            raise ValueError("busy")
        return query

    assert check(build=Build(query=once)).metrics["rules"]["query-error"]["violations"] == 0


@pytest.mark.parametrize("cut", [12, 60])
def test_a_filter_that_comes_after_a_cut_of_any_size_fails(cut):
    def late(hits, category):
        return [hit for hit in hits[:cut] if hit["category"] == category] if category else hits

    assert "filter-incomplete" in seen(check(filtered=late))


@pytest.mark.parametrize(("leaks", "path"), [
    (lambda request, words: not words.issuperset(request["query"].lower().split()), "with a typo"),
    (lambda request, words: request["sort"] == "cheap", "with sort=cheap"),
    (lambda request, words: request["category"], "with the filter category"),
])  # fmt: skip
def test_a_forbidden_row_is_typed_through_each_path(leaks, path):
    rows = [row | {"banned": n % 40 == 0} for n, row in enumerate(products())]
    words = {word for row in rows for word in row["title"].lower().split()}

    def matches(hits, request):
        return [hit for hit in hits if not hit["banned"] or leaks(request, words)]

    lay_out(rows=rows)
    table = Storefront(rows=rows, matches=matches).table()
    report = searchproof.rules(target="shop", targets={"shop": table}, every={"allowed": "not banned"})
    assert path in of_kind(report, "allowed").data["paths"]


def test_the_path_of_a_leak_is_named_however_few_probes_there_are():
    rows = [row | {"banned": n % 10 == 0} for n, row in enumerate(products())]
    lay_out(rows=rows)
    leaky = Storefront(rows=rows, matches=lambda hits, asked: [h for h in hits if not h["banned"] or asked["sort"]])
    report = searchproof.rules(
        target="shop", targets={"shop": leaky.table()}, every={"allowed": "not banned"}, probes=1
    )
    assert "with sort=cheap" in of_kind(report, "allowed").data["paths"]


@pytest.mark.parametrize("command", [searchproof.run, searchproof.record])
def test_a_total_and_facets_that_nothing_reads_are_listed(command):
    lay_out(DAILY)
    settings = {"target": "shop", "targets": {"shop": {"function": Storefront().search}}}
    searchproof.record(**settings)
    report = command(**settings)
    assert report.verdict == "pass"
    assert {one.data["part"] for one in report.findings if one.kind == "not-checked"} == {"total", "facets"}


def test_a_path_that_leads_to_no_total_is_never_a_pass():
    assert "total-wrong" in seen(check(Storefront().table(total="$.count")))
