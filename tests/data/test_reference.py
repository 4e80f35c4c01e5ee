"""The verse engine as a baseline, measured by the project's own harnesses."""

import sqlite3
import time
from contextlib import closing

import pytest

from searchproof import evaluate, recall_casual, recall_chaos, recall_roundtrip
from searchproof.core.words import words
from searchproof.files.corpus import CorpusSource, read_corpus
from searchproof.reference.verse.engine import VerseEngine
from tests.support.serve import serving

pytestmark = pytest.mark.data


@pytest.fixture
def sggs(data, tmp_path_factory, monkeypatch):
    """The harnesses' settings for its verses and refrains. The index is built once for all the tests."""
    monkeypatch.setenv("SEARCHPROOF_CACHE", str(tmp_path_factory.getbasetemp() / "sggs-index"))
    fields = {"text_field": "translit", "index_field": "gurmukhi", "section_field": "ang"}
    return {"corpus": data / "sggs/corpus.jsonl.gz", "where": "type=verse,rahao", **fields}


def test_every_line_comes_first_and_by_id_as_often_as_it_could(sggs):
    metrics = recall_roundtrip(**sggs).metrics
    assert (metrics["cases"], metrics["pass_at_1"]) == (55_584, 1)
    assert metrics["pass_at_1_by_id"] >= metrics["pass_at_1_by_id_ceiling"] - 0.001


def test_the_round_trip_takes_under_half_the_cpu_time_of_plain_fts5(data):
    """Building included. The peer answers every tenth line, which stands for them all."""
    corpus = read_corpus(CorpusSource(data / "sggs/corpus.jsonl.gz", text_field="translit"))
    started = time.process_time()
    with closing(VerseEngine(corpus)) as engine:
        assert all(engine.search(text).results for text in corpus.texts)
    ours = time.process_time() - started
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE plain USING fts5(text)")
        db.executemany("INSERT INTO plain VALUES (?)", zip(corpus.texts))
        started = time.process_time()
        for text in corpus.texts[::10]:
            query = " ".join(f'"{word}"' for word in words(text))
            assert db.execute("SELECT rowid FROM plain(?) ORDER BY rank LIMIT 10", [query]).fetchall()
    assert ours < 10 * (time.process_time() - started) / 2


@pytest.mark.parametrize(
    ("sample", "typos", "at_1", "at_3"), [(600, 0, 0.998, 0.9995), (55_584, 0, 0.998, 0.9995), (600, 1, 0.97, 0.995)]
)
def test_casual_quotes_are_found(sggs, sample, typos, at_1, at_3):
    metrics = recall_casual(**sggs, profile="gurmukhi-roman", seed=7, sample=sample, typos=typos).metrics
    assert metrics["cases"] == sample
    assert metrics["pass_at_1"] >= at_1 and metrics["pass_at_3"] >= at_3


def test_the_attacks_are_found_through_a_running_server(data, sggs):
    flags = [part for name, value in sggs.items() for part in (f"--{name.replace('_', '-')}", value)]
    with serving(*flags) as url:
        metrics = recall_chaos(data / "chaos/attacks.jsonl", target=url).metrics
    assert metrics["cases"] == 200
    assert metrics["pass_at_1"] >= 0.97 and metrics["pass_at_3"] >= 0.99
    assert min(each["pass_at_3"] for each in metrics["by"]["behavior"].values()) >= 0.9


@pytest.mark.parametrize("name", ["kjv", "sonnets", "tang300", "quran-ar"])
def test_the_same_engine_withstands_generated_attacks_on_other_corpora(data, name):
    metrics = recall_chaos(corpus=data / name / "corpus.jsonl.gz", sample=200).metrics
    assert metrics["pass_at_1"] >= 0.97 and metrics["pass_at_3"] >= 0.99
    assert min(each["pass_at_3"] for each in metrics["by"]["behavior"].values()) >= 0.9


def test_questions_put_to_prose_are_ranked_as_well_as_by_plain_bm25(data):
    folder = data / "vaswani"
    report = evaluate(folder / "qrels.txt", queries=folder / "queries.jsonl", corpus=folder / "corpus.jsonl.gz")
    assert report.metrics["runs"]["embedded"]["nDCG@10"] > 0.358  # plain FTS5, as benchmarks/reference.py measures it
