"""Each guide is followed to the letter in an empty folder, and its gate then catches a fault.

The catalogue's guide needs a live engine, and is in tests/engines/test_manual.py.
"""

from pathlib import Path

import pytest

from searchproof.files.corpus import CorpusSource, read_corpus
from searchproof.tools.demo.engines import CORPUS
from tests.support.cli import searchproof
from tests.support.files import write, write_jsonl
from tests.support.manual import follow
from tests.support.passages import DOCS, QUESTIONS
from tests.support.serve import serving


@pytest.mark.slow
def test_the_fixed_texts_gate_names_a_lost_line():
    corpus = read_corpus(CorpusSource(CORPUS))
    first = corpus.ids.index("Psa23:1")
    rows = [{"id": corpus.ids[row], "text": corpus.texts[row]} for row in range(first, first + 80)]
    write("queries.txt", "my shepherd\nstill waters\nking of glory\n")
    with serving("--corpus", write_jsonl("lines.jsonl", rows)) as url:
        follow("fixed-text.md", {"http://localhost:8080": url})
    with serving("--corpus", write_jsonl("fewer.jsonl", rows[:40] + rows[41:])) as url:
        broken = searchproof("run", "--target", f"{url}/search?q={{query}}&k={{k}}", "--json", "-")
    cause = broken.summary["findings"][0]
    assert (broken.code, cause["kind"], cause["ids"]) == (1, "not-indexed", [rows[40]["id"]])


def test_the_passages_gate_fails_a_retriever_that_skips_a_document():
    for name, text in DOCS.items():
        write(f"docs/{name}", text)
    write_jsonl("questions.jsonl", QUESTIONS)
    follow("passages.md")
    write("retriever.py", Path("retriever.py").read_text().replace('"*.md"', '"[ac].md"'))
    broken = searchproof("run", "--json", "-")
    assert (broken.code, broken.summary["findings"][0]["kind"]) == (1, "not-indexed")
