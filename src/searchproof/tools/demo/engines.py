"""The demo's other targets: a broken copy of the embedded engine, a change to it, and a rival for the bake-off."""

import sqlite3
from functools import cache
from pathlib import Path

from searchproof.core.words import words
from searchproof.files.columns import CorpusColumn
from searchproof.files.corpus import Corpus, CorpusSource, read_corpus
from searchproof.reference.verse.engine import VerseEngine

CORPUS = Path(__file__).with_name("psalms_and_proverbs.jsonl.gz")
DROPPED = ("Psa23:1", "Psa90:12", "Prv25:11")
CUTS_AT = "'"
LEAKED, _LEAKED_TEXT = "Draft1", "A soft answer turneth away wrath: this draft was never to be published."


def broken(query: str, k: int) -> list[dict[str, object]]:
    return _hits(_broken_engine(), query, k)


def production(query: str, k: int) -> list[dict[str, object]]:
    return _hits(_sound_engine(), query, k)


def pull_request(query: str, k: int) -> list[dict[str, object]]:
    return production(query.partition(CUTS_AT)[0], k)


def plain_fts5(query: str, k: int) -> list[dict[str, object]]:
    every_word = " ".join(f'"{word}"' for word in words(query)) or '""'
    rows = _fts5().execute("SELECT id, text FROM verses(?) ORDER BY rank LIMIT ?", (every_word, k))
    return [{"id": verse, "text": text} for verse, text in rows]


def _hits(engine: VerseEngine, query: str, k: int) -> list[dict[str, object]]:
    return [{"id": match.id, "score": match.score, "text": match.text} for match in engine.search(query, k).results]


@cache
def _sound_engine() -> VerseEngine:
    return VerseEngine(read_corpus(CorpusSource(CORPUS)))


@cache
def _broken_engine() -> VerseEngine:
    corpus = read_corpus(CorpusSource(CORPUS))
    kept = [row for row, verse in enumerate(corpus.ids) if verse not in DROPPED]
    ids, texts = [*(corpus.ids[row] for row in kept), LEAKED], [*(corpus.texts[row] for row in kept), _LEAKED_TEXT]
    return VerseEngine(
        Corpus(corpus.source, {"id": CorpusColumn("id", ids), "text": CorpusColumn("text", texts)}, "id")
    )


@cache
def _fts5() -> sqlite3.Connection:
    corpus, database = read_corpus(CorpusSource(CORPUS)), sqlite3.connect(":memory:", check_same_thread=False)
    database.execute("CREATE VIRTUAL TABLE verses USING fts5(id UNINDEXED, text)")
    database.executemany("INSERT INTO verses VALUES (?, ?)", zip(corpus.ids, corpus.texts, strict=True))
    return database
