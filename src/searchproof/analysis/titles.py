"""What a hit is, for people: its own title or text, or else that of its row in the corpus."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from msgspec import structs

from searchproof.core.evidence import Comparison, Ranking
from searchproof.core.report import TITLED_IDS, Finding
from searchproof.core.search import Hit
from searchproof.core.wording import clip, one_line
from searchproof.files.corpus import Corpus, CorpusSource, readable_corpus

_TITLES, _TEXTS = ("title", "name"), ("text", "snippet", "description", "content")
_DOCUMENTS = ("_source", "document", "payload", "fields")  # where an engine's own reply keeps a hit's fields
_LONGEST, _IN_A_LIST, _IN_A_SENTENCE = 300, 120, 60
_MOST_NOTED = 200_000


def title_in(fields: Any, text_field: str = "text") -> str:
    """Returns the title among a hit's fields, or else the start of its text."""
    if not isinstance(fields, Mapping):
        return ""
    for name in (*_TITLES, text_field, *_TEXTS):
        if isinstance(value := fields.get(name), str) and value.strip():
            return one_line(value.strip(), _LONGEST)
    return next(filter(None, (title_in(fields.get(name), text_field) for name in _DOCUMENTS)), "")


def with_titles(finding: Finding, title_of: Callable[[str], str | None]) -> Finding:
    """Returns the finding with the titles of as many ids as its page lists. That of a query is its text."""
    titles = ((one, title_of(one)) for one in finding.ids[:TITLED_IDS])
    return structs.replace(
        finding, titles={one: one_line(title, _IN_A_LIST) for one, title in titles if title and title != one}
    )


class Titles:
    """The corpus is read only if some hit has no title of its own. One that cannot be read costs no verdict."""

    def __init__(self, corpus: Corpus | CorpusSource | None = None) -> None:
        source = corpus.source if isinstance(corpus, Corpus) else corpus
        self._corpus, self._text_field = corpus, source.text_field if source else "text"
        self._noted: dict[str, str] = {}

    def note(self, hit: str, title: str) -> None:
        if title and len(self._noted) < _MOST_NOTED:
            self._noted.setdefault(hit, title)

    def note_all(self, hits: Iterable[Hit]) -> None:
        for hit in hits:
            if hit.fields and hit.id not in self._noted:
                self.note(hit.id, title_in(hit.fields, self._text_field))

    def of(self, hit: str) -> str:
        return self._noted.get(hit) or one_line(self._of_rows.get(hit, "").strip(), _LONGEST)

    def label(self, hit: str) -> str:
        """Returns a hit as a sentence names it: `8127 "Steel kettle"`."""
        title = self.of(hit)
        return f'{hit} "{clip(title, _IN_A_SENTENCE)}"' if title and title != hit else hit

    def added_to(self, comparisons: Sequence[Comparison]) -> list[Comparison]:
        def titled(ranking: Ranking) -> Ranking:
            hits = [structs.replace(hit, title=hit.title or self.of(hit.id)) for hit in ranking.hits]
            return structs.replace(ranking, hits=hits)

        return [structs.replace(one, rankings=list(map(titled, one.rankings))) for one in comparisons]

    @cached_property
    def _of_rows(self) -> dict[str, str]:
        corpus = readable_corpus(self._corpus) if isinstance(self._corpus, CorpusSource) else self._corpus
        if corpus is None:
            return {}
        titles = next((column.texts for name in _TITLES if (column := corpus.column(name))), corpus.texts)
        return {row: title or text for row, title, text in zip(corpus.ids, titles, corpus.texts, strict=True)}
