"""What the tour says can be added is pasted into a copy of the package, and used from the command line."""

import re
import shutil
from pathlib import Path

import pytest

from tests.support.cli import searchproof
from tests.support.files import write, write_jsonl
from tests.support.manual import ROOT, blocks
from tests.support.web import web_server

PACKAGE = ROOT / "src/searchproof"
TOUR = ROOT / "docs/contributing/tour.md"
# The tour leaves imports out, so a new file starts with those of a neighbour.
NEIGHBOURS = {"acme.py": "typesense.py", "secure.py": "expected.py"}
ROWS = [{"id": "1", "text": "the quick brown fox"}, {"id": "2", "text": "a slow green turtle"}]


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    """Runs a command of the extended package, for its summary."""
    copy = shutil.copytree(PACKAGE, tmp_path_factory.mktemp("tour") / "searchproof")
    for block in blocks(TOUR, "python"):
        _, *parts = re.split(r"^# (\S+\.py)\n", block, flags=re.MULTILINE)
        for name, code in zip(parts[::2], parts[1::2], strict=True):
            path = copy / name
            path.write_text(start_of(path) + "\n" + code, encoding="utf-8")

    def run(*arguments):
        result = searchproof(*arguments, "--json", "-", env={"PYTHONPATH": str(copy.parent)})
        assert result.code == 0, result.err
        return result.summary

    return run


def start_of(path):
    if path.exists():
        return path.read_text(encoding="utf-8")
    neighbour = path.with_name(NEIGHBOURS[path.name]).read_text(encoding="utf-8")
    return "".join(re.findall(r"^from .*\n", neighbour, re.MULTILINE))


def test_a_new_engine_is_read_out_and_searched(extended):
    def acme(seen):
        if seen.path == "/books/search":
            return {"hits": [row | {"score": 1.0} for row in ROWS if row["text"] == seen.json["q"]]}
        return ROWS if seen.path == "/books/documents" else {}

    with web_server(acme) as url:
        extended("init", f"acme+{url}/books")
        metrics = extended("recall", "roundtrip")["metrics"]
    assert (metrics["cases"], metrics["pass_at_1"]) == (2, 1)


def test_a_new_judge_decides_a_bakeoff(extended):
    write("queries.txt", "".join(f"query {n}\n" for n in range(8)))
    write("app.py", "def new(q, k): return ['https://a.example']\ndef old(q, k): return ['http://a.example']")
    extended("bakeoff", "collect", "--queries", "queries.txt", "--contenders", "python:app:new,python:app:old")
    extended("bakeoff", "blind")
    extended("bakeoff", "judge", "--judge", "secure")
    assert extended("bakeoff", "reveal")["metrics"]["winner"] == "python:app:new"


def test_a_new_behaviour_makes_attacks(extended):
    write_jsonl("lines.jsonl", ROWS)
    summary = extended("recall", "chaos", "--corpus", "lines.jsonl", "--save-attacks", "attacks.jsonl")
    assert summary["metrics"]["by"]["behavior"]["stutter"]["cases"] == 2
    assert re.search(r"\b(\w+) \1\b", Path("attacks.jsonl").read_text(encoding="utf-8"))


def test_a_new_measure_is_scored_with_a_cut_off(extended):
    write("qrels.txt", "q 0 a 3\nq 0 c 2\nq 0 d 1\n")
    write("run.txt", "".join(f"q Q0 {doc} {rank} {-rank} tag\n" for rank, doc in enumerate("abcd", 1)))
    runs = extended("eval", "qrels.txt", "run.txt", "-m", "CG@3")["metrics"]["runs"]
    assert runs == {"run.txt": {"CG@3": 3 + 2}}


def test_every_path_in_the_tour_exists():
    paths = re.findall(r"`(\w+/[\w/.]*)`", TOUR.read_text(encoding="utf-8"))
    assert paths
    assert [path for path in paths if not (PACKAGE / path).exists() and not (ROOT / path).exists()] == []
