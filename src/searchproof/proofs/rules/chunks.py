"""Where the corpus is a folder of documents and the hits are their chunks, each hit's text is held to today's."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from searchproof.analysis.checks import DUPLICATE_HITS, STALE_TEXT, UNKNOWN_IDS
from searchproof.analysis.chunk_text import Alignment, ChunkAligner
from searchproof.analysis.matching import text_of
from searchproof.analysis.titles import Titles, title_in
from searchproof.core.search import Hit, Query
from searchproof.core.wording import clip, listed
from searchproof.core.words import phrase
from searchproof.files.corpus import Corpus
from searchproof.proofs.rules.tally import Seen, Tallies, Violation

_OF_DOCUMENTS = {
    STALE_TEXT: "The index does not have today's text of {}.",
    UNKNOWN_IDS: "Search still shows what has been deleted: {}.",
}


class _Chunk(NamedTuple):
    hit: str
    text: str
    source: str
    is_named: bool  # its source is one of the documents
    alignment: Alignment
    queries: list[Query]  # that got it


class ChunkChecks:
    """What a chunker puts around every chunk shows only in many of them, so they are judged at the end."""

    def __init__(self, corpus: Corpus, text_field: str, tallies: Tallies) -> None:
        self._aligner, self._text_field, self._tallies = ChunkAligner(corpus), text_field, tallies
        files = {path.name for path in corpus.source.path.rglob("*")}
        self._unread = files - {PurePosixPath(name).name for name in corpus.ids}
        self._chunks: dict[tuple[str, str], _Chunk | None] = {}

    def are_of_the_documents(self, hits: Sequence[Hit]) -> bool:
        return any(chunk.alignment.document for chunk in filter(None, map(self._chunk, hits)))

    def check(self, query: Query, hits: Sequence[Hit]) -> None:
        first: dict[tuple[str, str], str] = {}
        chunks = [(hit, chunk) for hit in hits if (chunk := self._chunk(hit))]
        self._tallies[STALE_TEXT].checked += bool(chunks) and self._tallies[STALE_TEXT].applies
        for hit, chunk in chunks:
            chunk.queries.append(query)
            if not chunk.alignment.document or chunk.alignment.copies > 1:
                continue
            twin = first.setdefault((chunk.alignment.document, phrase(text_of(hit, self._text_field) or "")), hit.id)
            if twin != hit.id and self._tallies[DUPLICATE_HITS].applies:
                detail = f"has the text of {twin}, which {chunk.alignment.document} has only once"
                self._tallies[DUPLICATE_HITS].add(Violation(query, hit.id, detail, "indexed-twice"))

    def conclude(self, titles: Titles) -> None:
        chunks = list(filter(None, self._chunks.values()))
        placed = [chunk.alignment for chunk in chunks if chunk.alignment.document]
        # Words that the document lacks, at the start or the end of most chunks, are the application's frame.
        is_framed = [2 * sum(bool(one.edges[end]) for one in placed) > len(placed) for end in (0, 1)]
        names_documents = any(chunk.is_named for chunk in chunks)
        documents = defaultdict[str, dict[str, None]](dict)  # by rule
        for chunk in chunks:
            rule, detail, reason = self._fault(chunk, is_framed, names_documents=names_documents)
            if detail and chunk.queries and self._tallies[rule].applies:
                titles.note(chunk.hit, title_in({"text": chunk.text}))
                documents[rule][chunk.source if rule == UNKNOWN_IDS else chunk.alignment.document or chunk.source] = (
                    None
                )
                for query in chunk.queries:
                    self._tallies[rule].add(Violation(query, chunk.hit, detail, reason))
        for rule, names in documents.items():
            if all(names):
                sentence = _OF_DOCUMENTS[rule].format(listed(names, 3))
                self._tallies[rule].seen = Seen("of-documents", sentence, {"documents": list(names)})

    def _fault(self, chunk: _Chunk, is_framed: Sequence[bool], *, names_documents: bool) -> tuple[str, str, str]:
        document, changed, edges, _ = chunk.alignment
        lacked = next(
            (words for words, is_a_frame in zip(edges, is_framed, strict=True) if words and not is_a_frame), ""
        )
        changed = changed or (lacked and f'has "{lacked}", which {document} lacks')
        if chunk.source and names_documents and not chunk.is_named and (changed or not document):
            return UNKNOWN_IDS, f"is of {clip(chunk.source, 80)}, a document that has been deleted", "deleted-document"
        if document is None and not chunk.is_named:
            return UNKNOWN_IDS, "has a text that is in no document", "deleted-document"
        return STALE_TEXT, changed if document else f"has a text that {clip(chunk.source, 80)} lacks", "other-words"

    def _chunk(self, hit: Hit) -> _Chunk | None:
        """Returns None for one that cannot be judged, such as a chunk of a PDF, which the corpus leaves out."""
        text, source = text_of(hit, self._text_field) or "", hit.field("source") or ""
        if (hit.id, text) not in self._chunks:
            named = self._aligner.named(source) if source else []
            alignment = None if PurePosixPath(source).name in self._unread else self._aligner.align(text, named)
            self._chunks[hit.id, text] = alignment and _Chunk(hit.id, text, source, bool(named), alignment, [])
        return self._chunks[hit.id, text]
