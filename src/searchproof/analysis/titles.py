"""What a hit is, for people: its own title or text, or else that of its row in the corpus."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from msgspec import structs

from searchproof.core.evidence import Comparison, Ranking
from searchproof.core.report import TITLED_IDS, Finding
from searchproof.core.search import Hit
from searchproof.core.wording import clip, one_line
from searchproof.files.corpus import Corpus, CorpusSource, readable_corpus

_TITLES, _TEXTS = ("title", "name"), ("text", "snippet", "description", "content")
_DOCUMENTS = ("_source", "document", "payload", "fields")  # where an engine's own reply keeps a hit's fields
_LONGEST, _IN_A_LIST, _IN_A_SENTENCE = 300, 120, 50
_TITLED, _BARE_IDS = 2, 5  # hits that a sentence names
_MOST_NOTED = 200_000


class _Rows(NamedTuple):
    row_of: Mapping[str, int]
    titles: Sequence[str]
    texts: Sequence[str]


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

    def __init__(
        self, corpus: Corpus | CorpusSource | None = None, elsewhere: Sequence[Callable[[str], str]] = ()
    ) -> None:
        """`elsewhere` may have the titles of hits that are no rows."""
        source = corpus.source if isinstance(corpus, Corpus) else corpus
        self._corpus, self._text_field = corpus, source.text_field if source else "text"
        self._noted: dict[str, str] = {}
        self._elsewhere = elsewhere

    def note(self, hit: str, title: str) -> None:
        if title and len(self._noted) < _MOST_NOTED:
            self._noted.setdefault(hit, title)

    def note_all(self, hits: Iterable[Hit]) -> None:
        for hit in hits:
            if hit.fields and hit.id not in self._noted:
                self.note(hit.id, title_in(hit.fields, self._text_field))

    def of(self, hit: str) -> str:
        others = (title_of(hit) for title_of in self._elsewhere)
        return self._noted.get(hit) or self._of_a_row(hit) or next(filter(None, others), "")

    def label(self, hit: str) -> str:
        """Returns a hit as a sentence names it: `"Steel kettle" (8127)`."""
        title = self.of(hit)
        return f'"{clip(title, _IN_A_SENTENCE)}" ({clip(hit, _IN_A_SENTENCE)})' if title and title != hit else clip(hit)

    def naming(self, hits: Collection[str]) -> str:
        """Returns a sentence that names the first of these hits. Bare ids are short, so it has room for more."""
        first = list(islice(hits, _BARE_IDS))
        labels = list(map(self.label, first[:_TITLED] if any(map(self.of, first[:_TITLED])) else first))
        lead = "They include" if len(labels) < len(hits) else "They are" if len(hits) > 1 else "It is"
        return f"{lead} {' and '.join(filter(None, [', '.join(labels[:-1]), *labels[-1:]]))}."

    def added_to(self, comparisons: Sequence[Comparison]) -> list[Comparison]:
        def titled(ranking: Ranking) -> Ranking:
            hits = [structs.replace(hit, title=hit.title or self.of(hit.id)) for hit in ranking.hits]
            return structs.replace(ranking, hits=hits)

        return [structs.replace(one, rankings=list(map(titled, one.rankings))) for one in comparisons]

    def _of_a_row(self, hit: str) -> str:
        if (row := self._rows.row_of.get(hit)) is None:
            return ""
        return one_line((self._rows.titles[row] or self._rows.texts[row]).strip(), _LONGEST)

    @cached_property
    def _rows(self) -> _Rows:
        corpus = readable_corpus(self._corpus) if isinstance(self._corpus, CorpusSource) else self._corpus
        if corpus is None:
            return _Rows({}, (), ())
        from searchproof.analysis.corpus import index_of  # hits that have their own titles need no numpy

        titles = next((column.texts for name in _TITLES if (column := corpus.column(name))), corpus.texts)
        return _Rows(index_of(corpus).row_of, titles, corpus.texts)
