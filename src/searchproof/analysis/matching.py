"""Is this hit the wanted row? Every proof that asks gets its answer here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from searchproof.analysis.corpus import CorpusIndex, Wanted, words_key
from searchproof.analysis.passages import Passage, held
from searchproof.core.errors import InputError
from searchproof.core.search import Hit, Match
from searchproof.core.urls import on_domain, page_key
from searchproof.core.wording import clip, listed
from searchproof.core.words import phrase

TOP = 3  # a row counts as found within this many hits


class Hits(Struct, frozen=True, gc=False, omit_defaults=True):
    """What matching needs of an answer. A hit's own text is kept only where it is not the corpus's."""

    ids: list[str] = []  # in the target's order; a repeated id takes up its place
    scores: list[int | float | None] = []
    texts: dict[str, str] | None = None
    sections: dict[str, str] | None = None
    sort: list[tuple[Any, ...]] | None = None

    def ranking(self) -> list[Hit]:
        sort = self.sort or [()] * len(self.ids)
        return [Hit(name, score, sort=values) for name, score, values in zip(self.ids, self.scores, sort, strict=True)]


@dataclass(frozen=True)
class Matcher:
    """The row itself is always right, and its family if the target collapses. What else is depends on `match`.

    - `id`: nothing else.
    - `row`: the id of any other row with the same words, which no query could tell from it.
    - `words`: also a hit that carries those words under an id of the target's own.

    Under `words`, a hit with the right text and another row's id is wrong if the user named the column of ids: they
    have then said that the target returns those ids. Otherwise the two sets of ids may only overlap by chance.
    """

    index: CorpusIndex
    match: Match = "words"
    text_field: str = "text"
    section_field: str | None = None
    section_tolerance: int | None = None

    @property
    def fields(self) -> set[str]:
        """The fields of a hit that `read` looks at."""
        return {self.text_field, "text", self.section_field or "section", "section"}

    def read(self, wanted: Wanted, hits: Sequence[Hit]) -> Hits:
        texts: dict[str, str] = {}
        sections: dict[str, str] = {}
        for hit in hits:
            if not hit.fields:
                continue
            text = text_of(hit, self.text_field)
            if text and text != self.index.text_of(hit.id):
                texts.setdefault(hit.id, text)
            needs_section = wanted.section is not None and (hit.id in texts or not self.index.section_of(hit.id))
            if needs_section and (section := hit.field(self.section_field or "section") or hit.field("section")):
                sections.setdefault(hit.id, section.strip())
        sort = [hit.sort for hit in hits] if hits and hits[0].sort else None
        return Hits([hit.id for hit in hits], [hit.score for hit in hits], texts or None, sections or None, sort)

    def rank(self, wanted: Wanted, hits: Hits) -> int:
        """Returns the rank of the first right hit, from 1, or 0 if there is none."""
        if hits.ids and hits.ids[0] == wanted.row:
            return 1
        rank = self._rank(wanted, hits)
        if wanted.row is None or not self.index.collapses:
            return rank
        family = self.index.relatives(wanted.row)
        return next((place for place, hit in enumerate(hits.ids[: rank or None], 1) if hit in family), rank)

    def _rank(self, wanted: Wanted, hits: Hits) -> int:
        if self.match == "id" or (wanted.text is None and wanted.section is None):
            return hits.ids.index(wanted.row) + 1 if wanted.row is not None and wanted.row in hits.ids else 0
        has_words = self._has_words(wanted, hits.texts or {})
        for place, hit in enumerate(hits.ids, 1):
            fits = has_words(hit) if wanted.text else wanted.row is None
            if hit == wanted.row or (fits and self._in_section(wanted, hits, hit)):
                return place
        return 0

    def accepts_any_alike(self, wanted: Wanted) -> bool:
        return self.match != "id" and wanted.text is not None and wanted.section is None

    def all_alike(self, wanted: Wanted, hits: Hits, first: int) -> bool:
        """Returns whether the first hits all have the wanted words, so that no engine could know to put them lower."""
        return all(map(self._has_words(wanted, hits.texts or {}), hits.ids[:first]))

    def under_another_id(self, wanted: Wanted, hits: Hits) -> str | None:
        """Returns the id of a hit that carries the wanted text, where that id is not one of the text's rows."""
        carried = hits.texts or {}
        by_corpus, by_hit = self._has_words(wanted, {}), self._holds_words(wanted)
        return next((hit for hit, text in carried.items() if by_hit(text) and not by_corpus(hit)), None)

    def section_of(self, hits: Hits, hit: str) -> str | None:
        own = hits.sections and hits.sections.get(hit)
        return own or self.index.section_of(hit)

    def meets_corpus(self, hits: Hits) -> bool:
        """Returns whether any hit can be told to be some row of the corpus, wanted or not."""
        if any(hit in self.index.row_of for hit in hits.ids):
            return True
        texts = hits.texts.values() if hits.texts and self.match == "words" else ()
        return any(self.index.is_of_sentences or self.index.rows_with(words_key(text)) for text in texts)

    def refuse_foreign_ids(self, answers: Sequence[Hits], target: str) -> None:
        """Raises if these answers have hits, and none is a row. To go on would report 0% for a wrong setting."""
        if (with_hits := [hits for hits in answers if hits.ids]) and not any(map(self.meets_corpus, with_hits)):
            raise self.foreign_ids(with_hits[0], target)

    def foreign_ids(self, hits: Hits, target: str) -> InputError:
        assert self.index.corpus
        theirs, ours = (listed(f'"{clip(name, 60)}"' for name in ids[:3]) for ids in (hits.ids, self.index.ids))
        return InputError(
            f"no hit of {target} is a row of {self.index.corpus.source.path}, so every case would miss: "
            f"its ids look like {theirs}, and the corpus's like {ours}.",
            "Name the corpus's column of those ids with --id-field, or the hits' field in the config: "
            'fields = { id = "..." }. To see the hits, run: searchproof query TEXT',
        )

    def _has_words(self, wanted: Wanted, carried: Mapping[str, str]) -> Callable[[str], bool]:
        """Returns a test of a hit's id: whether its row, or the text that it carries, has the wanted words."""
        index, holds_words = self.index, self._holds_words(wanted)
        key = None if wanted.part else index.key_of(wanted)

        def has_words(hit: str) -> bool:
            row = index.row_of.get(hit)
            if row is not None and (holds_words(index.texts[row]) if wanted.part else index.keys[row] == key):
                return True
            return hit in carried and self._trusts_text(is_row=row is not None) and holds_words(carried[hit])

        return has_words

    def _holds_words(self, wanted: Wanted) -> Callable[[str], bool]:
        if self.index.is_of_sentences:  # a chunker may cut it anywhere, and either piece may be found first
            sentence = Passage(wanted.text or self.index.text_of(wanted.row) or "")
            return lambda text: bool(held(sentence, [Passage(text)]).gains)
        if wanted.part:
            spaced = f" {phrase(wanted.text or '')} "
            return lambda text: spaced in f" {phrase(text)} "
        return lambda text: words_key(text) == self.index.key_of(wanted)

    def _trusts_text(self, *, is_row: bool) -> bool:
        corpus = self.index.corpus
        if corpus is None:
            return True
        return self.match != "row" and not (is_row and corpus.source.id_field)

    def _in_section(self, wanted: Wanted, hits: Hits, hit: str) -> bool:
        if wanted.section is None:
            return True
        section = self.section_of(hits, hit)
        if section is None:
            return wanted.text is not None  # the words alone decide, and the report says so
        return self.index.sections.is_near(section, wanted.section, self.section_tolerance)


def text_of(hit: Hit, text_field: str) -> str | None:
    """A hit has its text under the name of the corpus's column, or else under `text`."""
    return hit.field(text_field) or hit.field("text")


def is_expected(url: str, expected: str | None) -> bool:
    """Returns whether a hit, known by its URL or its id, is the expected page or id, or is on the expected domain."""
    return expected is not None and (page_key(url) == page_key(expected) or on_domain(url, expected))
