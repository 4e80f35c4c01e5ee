from pathlib import Path

import pytest

from searchproof.files.corpus import CorpusSource, read_corpus
from searchproof.reference.verse.engine import VerseEngine
from tests.support.serve import write_verses


@pytest.fixture
def corpus():
    return read_corpus(CorpusSource(write_verses(Path()), index_fields=("original",)))


@pytest.fixture
def engine(corpus):
    made = VerseEngine(corpus)
    yield made
    made.close()
