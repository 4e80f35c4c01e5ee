"""The functions that the contract pins. CORPUS in the environment names the corpus."""

import os
from collections import Counter
from difflib import SequenceMatcher
from functools import cache
from pathlib import Path

# These modules are private: this example is released with the engine that it pins.
from searchproof.core.words import words
from searchproof.files.corpus import CorpusSource, read_corpus
from searchproof.reference.verse.engine import VerseEngine
from searchproof.reference.verse.fold import Fold
from searchproof.reference.verse.verify import verify as judge

FOLD = Fold()


@cache
def corpus():
    source = CorpusSource(Path(os.environ["CORPUS"]), "id", "translit", "ang", "shabad", ("gurmukhi",))
    return read_corpus(source)


@cache
def engine():
    return VerseEngine(corpus())


def search(q, k=10):
    return engine().search(q, k)


def verify(q, section=None):
    return judge(engine(), q, section)


def section(n):
    return {"lines": engine().reader.section(n)}


def group(id):
    return {"lines": engine().reader.group(id)}


def pick(seed="0"):
    return {"lines": engine().reader.pick(seed)}


def fold(word):
    return FOLD.key(word)


def ratio(query, line):
    return SequenceMatcher(None, query, line).ratio()


def statistics(column):
    cells = corpus().required(column).texts
    vocabulary = Counter(word for cell in cells for word in words(cell))
    return {
        "rows": len(cells),
        "distinct": len(set(cells)),
        "longest": max(map(len, cells)),
        "words": vocabulary.total(),
        "vocabulary": len(vocabulary),
        "commonest": vocabulary.most_common(10),
    }
