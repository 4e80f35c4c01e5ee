"""What release 0.1 saved. These are the field's own formats, so they carry no version of ours."""

from pathlib import Path

from searchproof.files.queries import ListedQuery, read_queries
from tests.support.judged import means

STORED = Path(__file__).parents[2] / "stored" / "eval"


def test_saved_runs_still_open():
    assert means({"1": {"a": 1}}, STORED / "run.txt", "RR") == {"RR": 0.5}
    assert means({"red shoes": {"a": 1}}, STORED / "run.jsonl", "RR") == {"RR": 0.5}


def test_saved_movers_are_still_a_query_list():
    assert read_queries(STORED / "movers.jsonl") == [ListedQuery("1", "red shoes", count=3)]
