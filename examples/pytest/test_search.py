"""Proofs as ordinary tests. A failure prints the gate that failed, and the findings.

ELASTICSEARCH_URL=http://localhost:9200/products pytest -k elasticsearch
DATABASE_URL=postgresql://postgres@localhost/postgres pytest -k pgvector
"""

import searchproof


def test_elasticsearch_finds_every_product_by_its_name():
    report = searchproof.recall_roundtrip(
        target="elasticsearch+${ELASTICSEARCH_URL}", corpus="products.jsonl", min_pass_at_3=0.99
    )
    report.assert_passed()


def test_pgvector_is_right_under_load_when_a_filter_keeps_half():
    """The first run fills the table with synthetic vectors. For a table of your own, give existing=True."""
    report = searchproof.knee(
        target="pgvector+${DATABASE_URL}?table=searchproof_items",
        items=2000,
        dim=64,
        filter="half=0",
        ef_search=100,
        qps=50,
        stage_seconds=4,
        max_p99_ms=1000,  # a shared CI machine cannot sign off a latency
        min_recall=0.95,
        fail_on_knee=True,
    )
    report.assert_passed()
