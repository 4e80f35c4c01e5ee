"""Lists, data frames, folders, and the real LangChain and LlamaIndex, as they stand."""

from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import searchproof
from searchproof import InputError
from searchproof.core.search import Query
from searchproof.files.corpus import CorpusSource, read_corpus
from searchproof.runner.search import ask
from searchproof.targets.opening import open_target
from searchproof.targets.spec import TargetSpec
from tests.support.cli import searchproof as cli
from tests.support.files import write
from tests.support.passages import QUESTIONS, chunked, dense, embed, figures, lexical

CHUNKS = chunked(400, 120)


def langchain_retriever():
    from langchain_core.documents import Document
    from langchain_core.embeddings import Embeddings
    from langchain_core.vectorstores import InMemoryVectorStore

    class Words(Embeddings):
        def embed_query(self, text):
            return embed(text).tolist()

        def embed_documents(self, texts):
            return list(map(self.embed_query, texts))

    documents = [Document(chunk["text"], metadata={"source": chunk["source"]}) for chunk in CHUNKS]
    return InMemoryVectorStore.from_documents(documents, Words()).as_retriever(search_kwargs={"k": 5})


def llama_index_retriever():
    from llama_index.core import VectorStoreIndex
    from llama_index.core.embeddings import BaseEmbedding
    from llama_index.core.schema import TextNode

    class Words(BaseEmbedding):
        def _get_text_embedding(self, text):
            return embed(text).tolist()

        _get_query_embedding = _aget_query_embedding = _get_text_embedding

    nodes = [
        TextNode(
            text=chunk["text"], metadata={"file_name": chunk["source"]}, excluded_embed_metadata_keys=["file_name"]
        )
        for chunk in CHUNKS
    ]
    return VectorStoreIndex(nodes, embed_model=Words(), transformations=[lambda nodes: nodes]).as_retriever(
        similarity_top_k=5
    )


@pytest.mark.parametrize("make", [langchain_retriever, llama_index_retriever])
def test_a_retriever_is_a_target_as_it_stands(make, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    retriever, by_source = make(), [{"question": one["question"], "source": one["source"]} for one in QUESTIONS]
    for questions in (QUESTIONS, by_source):
        theirs, ours = (searchproof.evaluate(questions=questions, target=one) for one in (retriever, dense(CHUNKS)))
        assert figures(theirs) == figures(ours)
    texts = [chunk["text"] for chunk in CHUNKS]
    assert searchproof.recall_roundtrip(corpus=texts, target=retriever).metrics["pass_at_1"] == 1
    with pytest.raises(InputError, match="takes no parameters"):
        searchproof.evaluate(questions=[QUESTIONS[0] | {"params": {"tenant": "a"}}], target=retriever)


@pytest.mark.parametrize("table", [list, pd.DataFrame, pl.DataFrame])
def test_rows_may_be_a_list_or_a_data_frame(table):
    search = lexical(CHUNKS)
    report = searchproof.evaluate(
        questions=table(QUESTIONS),
        corpus=table(CHUNKS),
        target=lambda query, k: [hit["id"] for hit in search(query, k)],
    )
    assert figures(report)["Coverage@5"] == 1
    assert searchproof.rules(corpus=table(CHUNKS), queries=table(QUESTIONS), target=search).verdict == "pass"


def test_an_object_that_is_no_hit_is_an_error_and_not_an_id():
    report = searchproof.recall_roundtrip(corpus=CHUNKS[:5], target=lambda query, k: [object()])
    assert (report.verdict, report.metrics["errors"]) == ("inconclusive", 5)


def test_a_folder_of_documents_is_a_corpus():
    write("docs/guide/start.md", "# Start\n\nInstall the kettle,\n\tthen boil it.")
    write("docs/faq.html", "<title>FAQ</title><script>var x</script><p>Fish &amp; <b>chips</b> are served")
    write("docs/notes.rst", "Notes\n=====\nNothing more.")
    for ignored in ("docs/.git/HEAD.txt", "docs/logo.png"):
        write(ignored, "other")
    corpus = read_corpus(CorpusSource(write("docs/a.txt", "Plain words").parent))
    assert corpus.ids == ["a.txt", "faq.html", "guide/start.md", "notes.rst"]
    assert corpus.texts[1] == "FAQ\n\nFish & chips are served"

    assert cli("init", "embedded", "--corpus", "docs").code == 0
    assert "# Start Install the kettle, then boil it." in cli("query", "kettle").out


@pytest.mark.parametrize("returns", ["text", "dict", "message"])
def test_what_a_chain_returns_is_not_taken_for_hits(returns, monkeypatch):
    from langchain_core.messages import AIMessage
    from langchain_core.runnables import RunnableLambda

    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    result = {"text": "an answer", "dict": {"answer": "a", "context": []}, "message": AIMessage("an answer")}[returns]
    with opened_function(RunnableLambda(lambda query: result)) as target:
        assert ask(target, Query("red")).failure.kind == "bad-reply"


def test_a_documents_own_score_is_not_its_hits_score():
    from langchain_core.documents import Document

    rated = Document("a kettle", id="a", metadata={"score": 4.5})
    with opened_function(lambda query, k: [rated, (rated, 0.25)]) as target:
        assert [hit.score for hit in ask(target, Query("red")).hits] == [None, 0.25]
    with opened_function(lambda query, k: [rated], fields={"score": "metadata.score"}) as target:
        assert [hit.score for hit in ask(target, Query("red")).hits] == [4.5]


def opened_function(function, **keys):
    return open_target(TargetSpec("it", "python", {"function": function, **keys}, Path(), None, {}))
