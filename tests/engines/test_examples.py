"""The examples work as they stand."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.engines.helpers import on
from tests.engines.install import installed
from tests.engines.servers import chosen
from tests.support.cli import searchproof
from tests.support.files import write_jsonl

EXAMPLES = Path(__file__).parents[2] / "examples"
TESTS = runpy.run_path(str(EXAMPLES / "pytest/test_search.py"))


@on("fake-elasticsearch")
def test_the_elasticsearch_example_passes_and_then_fails_with_the_findings(site, monkeypatch):
    rows = [{"id": f"p{n}", "text": f"lamp model{n}", "category": "x"} for n in range(20)]
    monkeypatch.setenv("ELASTICSEARCH_URL", site.holding(rows).partition("+")[2])
    write_jsonl("products.jsonl", rows)
    TESTS["test_elasticsearch_finds_every_product_by_its_name"]()
    write_jsonl("products.jsonl", [*rows, {"id": "lost", "text": "velvet curtain"}])
    with pytest.raises(AssertionError, match="velvet curtain"):
        TESTS["test_elasticsearch_finds_every_product_by_its_name"]()


@on("pgvector")
def test_the_pgvector_example_measures_what_it_says(site, monkeypatch):
    """Its verdict rests on the clock, so a busy machine may only leave it inconclusive."""
    reports = []
    monkeypatch.setenv("DATABASE_URL", site.server)
    monkeypatch.setattr("searchproof.Report.assert_passed", lambda report: reports.append(report))
    TESTS["test_pgvector_is_right_under_load_when_a_filter_keeps_half"]()
    assert reports[0].verdict != "fail" and reports[0].metrics["stages"][0]["recall"] > 0.95


@on("pgvector")
@pytest.mark.skipif(not chosen("minilm"), reason="SEARCHPROOF_ENGINES leaves out minilm")
def test_the_embed_example_finds_articles_by_their_meaning(site):
    shutil.copytree(EXAMPLES / "embed", ".", dirs_exist_ok=True)
    env = {"DATABASE_URL": site.server, "PYTHONPATH": str(installed("minilm")), "HF_HUB_DISABLE_TELEMETRY": "1"}
    subprocess.run([sys.executable, "fill.py"], env=os.environ | env, check=True)
    done = searchproof("run", "--json", "-", env=env)
    assert done.code == 0, done.out + done.err
    assert [each["metrics"]["cases"] for each in done.summary["metrics"]["reports"]] == [16, 10]
