"""What every text adapter must do."""

import pytest

import searchproof
from searchproof.api.execute import execute, prepare
from searchproof.core.search import Query
from searchproof.runner.search import ask, search_all
from tests.engines.helpers import TEXT, ids, on, opened, read_jsonl
from tests.support.files import write_jsonl

pytestmark = on(*TEXT)

AWKWARD = 'men\'s "big" \\ tall) OR (x'
ROWS = [
    {"id": "007", "text": "red leather shoes", "category": "shoes"},
    {"id": "1e5", "text": "red woollen hat", "category": "hats"},
    {"id": "NA", "text": "crème brûlée torch", "category": "kitchen"},
    {"id": "big-1", "text": "red winter coat", "category": AWKWARD},
    {"id": "sign", "text": "salt and pepper or not", "category": "kitchen"},
    *({"id": f"s{n}", "text": f"plain sock{n:02} cotton", "category": "hose"} for n in range(26)),
]
# Each holds the words of "red leather shoes" and no other, among signs that some engine gives a meaning.
DRESSED_UP = [
    "red -leather shoes",
    '"shoes red" leather',
    '"red leather shoes',
    "red: (leather shoes",
    "{!red} leather^ shoes~",
    "red & !leather | shoes:*",
    "{red} [leather] shoes ${shoes}",
    "red' leather; -- shoes\\",
    "red / leather % <shoes",
    "red\nleather\tshoes\x00",
]

_ELASTIC = {
    "query": {
        "bool": {
            "must": [{"query_string": {"query": "{query}", "fields": ["text"]}}],
            "filter": [{"term": {"category": "{category}"}}],
        }
    }
}
TEMPLATES = {
    "elasticsearch": {"body": _ELASTIC},
    "opensearch": {"body": _ELASTIC},
    "solr": {"body": {"q": "text:({query})", "fq": "category:{category}"}},
    "meilisearch": {"body": {"q": "{query}", "filter": ["category = '{category}'"]}},
    "typesense": {"body": {"q": "{query}", "query_by": "text", "filter_by": "category:={category}"}},
    "postgres": {
        "sql": "select id, text from TABLE -- it's {ours}\n"
        "where words @@ websearch_to_tsquery('english', {query}) and category = '{category}' and text like '%'"
    },
}


@pytest.fixture
def shop(site):
    if "shop" not in site.kept:
        site.kept["shop"] = site.holding(ROWS)
    return site.kept["shop"]


def templated(site, shop):
    keys = TEMPLATES[site.kind]
    return opened(shop, **({"sql": keys["sql"].replace("TABLE", shop.partition("=")[2])} if "sql" in keys else keys))


def test_each_row_comes_first_for_its_own_words_with_its_id_and_text(shop):
    with opened(shop) as target:
        for row, answer in search_all(target, ROWS, lambda row: Query(row["text"])):
            assert ids(answer)[0] == row["id"]
            assert answer.hits[0].field("text") == row["text"]
            scores = [hit.score for hit in answer.hits]
            assert scores == sorted(scores, reverse=True)


@pytest.mark.parametrize("k", [3, 25])
def test_k_overrides_the_engines_own_page_size(site, shop, k):
    with opened(shop) as target, templated(site, shop) as own:
        assert len(ids(ask(target, Query("cotton", k)))) == k
        assert len(ids(ask(own, Query("cotton", k, {"category": "hose"})))) == k


def test_the_second_page_goes_on_from_the_first(shop):
    with opened(shop) as target:
        pages = [ids(ask(target, Query("cotton", 5, offset=offset))) for offset in (0, 5)]
        assert pages[0] + pages[1] == ids(ask(target, Query("cotton", 10)))


def test_an_empty_query_with_params_browses(shop):
    with opened(shop) as target:
        assert sorted(ids(ask(target, Query("", 10, {"category": "kitchen"})))) == ["NA", "sign"]


def test_finding_nothing_is_a_whole_answer(shop):
    with opened(shop) as target:
        assert ids(ask(target, Query("zzzzqqqq"))) == []


def test_text_is_never_read_as_syntax(site, shop):
    with opened(shop) as target, templated(site, shop) as own:
        for text in DRESSED_UP:
            assert ids(ask(target, Query(text)))[:1] == ["007"], text
            assert ids(ask(own, Query(text, 10, {"category": "shoes"}))) == ["007"], text
        for text in ("salt AND NOT pepper OR", "NOT salt"):
            assert ids(ask(own, Query(text, 10, {"category": "kitchen"})))[:1] == ["sign"], text
        for text in ("*:*", "*", '"', "\\", "-", "red " * 300):
            assert ask(target, Query(text)).whole, text


def test_params_are_bound_as_data_and_filter_where_there_is_no_template(site, shop):
    with opened(shop) as target, templated(site, shop) as own:
        for each in (target, own):
            assert ids(ask(each, Query("red", 10, {"category": "hats"}))) == ["1e5"]
            assert ids(ask(each, Query("red", 10, {"category": AWKWARD}))) == ["big-1"]
            assert ids(ask(each, Query("red", 10, {"category": "*"}))) == []


def test_a_filter_on_a_field_that_the_collection_lacks_is_refused(shop):
    with opened(shop) as target, pytest.raises(searchproof.InputError, match=r'no (field|column) "categry"'):
        ask(target, Query("red", 10, {"categry": "hats"}))


def test_the_size_of_the_index_is_given_where_the_engine_tells_it(site, shop):
    with opened(shop) as target:
        size = target.contents.index_size()
    assert 500 < size.bytes < 1_000_000 if site.is_live and site.kind != "meilisearch" else size is None


def test_a_query_without_the_params_of_the_template_is_refused(site, shop):
    with templated(site, shop) as own, pytest.raises(searchproof.InputError, match="category"):
        ask(own, Query("red"))


def test_a_missing_collection_is_an_error_and_not_an_empty_answer(site):
    with opened(site.url("absent")) as target:
        assert ask(target, Query("red")).failure


def test_every_document_is_read_out_with_the_id_of_its_hit(site, monkeypatch):
    for module in ("base.elastic", "solr", "meilisearch", "base.table"):
        monkeypatch.setattr(f"searchproof.targets.engines.{module}.PAGE", 4)
    rows = [{"id": 2**53 + n, "text": f"item{chr(97 + n)} thing", "category": "x"} for n in range(9)]
    with opened(site.holding(rows)) as target:
        read = {row["id"]: row["text"] for row in target.contents.documents()}
        assert read == {str(row["id"]): row["text"] for row in rows}
        assert ids(ask(target, Query("itemb thing")))[0] == str(2**53 + 1)


def test_a_row_that_the_engine_lacks_fails_a_round_trip(shop):
    write_jsonl("all.jsonl", [*ROWS, {"id": "lost", "text": "velvet curtain", "category": "home"}])
    report = searchproof.recall_roundtrip(target=shop, corpus="all.jsonl", min_pass_at_1=1)
    assert (report.verdict, report.metrics["errors"]) == ("fail", 0)
    assert report.metrics["pass_at_1"] == pytest.approx(len(ROWS) / (len(ROWS) + 1))


def test_init_recognises_the_engine_and_run_passes_at_once(site, shop):
    report = execute("init", prepare("init", {"target": shop.partition("+")[2]}))
    assert (report.verdict, report.metrics["kind"]) == ("pass", site.kind)
    assert "cannot be noticed" in str(report)
    assert {row["id"]: row["text"] for row in read_jsonl("corpus.jsonl")} == {row["id"]: row["text"] for row in ROWS}
    ran = searchproof.run()
    ran.assert_passed()
    assert ran.reports[0].metrics["pass_at_1"] == 1
