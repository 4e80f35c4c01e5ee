"""The ids that the knee's findings list open to titles."""

import polars as pl
import pytest

import searchproof
from tests.support.files import write_jsonl
from tests.support.knee import Planted, corpus, planted, results

VECTORS = corpus()
BRIEF = {"qps": 30, "stage_seconds": 1}
OF_FILES = {"vectors": "v.parquet", "query_vectors": "q.parquet", **BRIEF}


def titles_of(report, kind):
    [finding] = [finding for finding in report.findings if finding.kind == kind]
    assert finding.titles and finding.titles.keys() <= set(finding.ids)
    return finding.titles


def write_files(id_column="id"):
    items = {id_column: [f"sku{n}" for n in range(len(VECTORS))], "title": [f"Item {n}" for n in range(len(VECTORS))]}
    pl.DataFrame(items | {"vector": VECTORS}).write_parquet("v.parquet")
    pl.DataFrame({"text": [f"query {n}" for n in range(30)], "vector": VECTORS[:30]}).write_parquet("q.parquet")


@pytest.mark.parametrize("id_column", ["id", "_ID"])
def test_rows_of_parquet_files_go_by_their_own_ids_and_texts(clock, id_column):
    write_files(id_column)
    with planted(lambda server, seen, ids: results([one for one in ids if one % 2][:10]), clock=clock) as server:
        report = searchproof.knee(target=server.url, **OF_FILES)
    assert all(title == f"id sku{row}: Item {row}" for row, title in titles_of(report, "never-returned").items())
    assert all(title == f"query {row}" for row, title in titles_of(report, "low-recall").items())
    assert {"unused_column": "id"} in [finding.data for finding in report.findings]


def test_a_files_own_ids_are_refused_where_the_target_may_use_them_unseen(clock):
    write_files()
    server = Planted(items={f"sku{n}": vector for n, vector in enumerate(VECTORS.tolist())})
    unreadable = clock.web_server(lambda seen: (404, b"") if seen.path == "/items" else server(seen))
    with unreadable as url, pytest.raises(searchproof.InputError, match="row numbers"):
        searchproof.knee(target=url, **OF_FILES)


def test_stored_items_have_the_titles_in_their_fields(clock):
    items = [{"id": n, "vector": vector, "fields": {"name": f"Item {n}"}} for n, vector in enumerate(VECTORS.tolist())]

    def reply(seen):
        if seen.path == "/items":
            return {"items": [] if "after" in seen.query else items}
        return {"count": len(items)} if seen.path == "/health" else results(range(11))

    with clock.web_server(reply) as url:
        report = searchproof.knee(target=url, existing=True, sample=30, **BRIEF)
    assert all(title == f"Item {item}" for item, title in titles_of(report, "low-recall").items())


def test_rows_that_are_typed_back_have_their_titles(clock):
    rows = write_jsonl("c.jsonl", [{"id": f"r{n}", "text": f"row {n}", "title": f"R{n}"} for n in range(30)])
    report = searchproof.knee(target=lambda query, k: ["r0"], corpus=rows, **BRIEF)
    assert all(title == row.upper() for row, title in titles_of(report, "low-recall").items())


def test_without_a_corpus_a_hit_has_its_own_title(clock):
    hits = [{"id": "7", "title": "Kettle"}] * 2
    report = searchproof.knee(target=lambda query, k: hits, queries=write_jsonl("log.jsonl", [{"query": "a"}]), **BRIEF)
    assert titles_of(report, "duplicate-hits") == {"7": "Kettle"}
