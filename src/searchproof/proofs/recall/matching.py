"""Which hits are right."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from searchproof.core.words import phrase
from searchproof.proofs.recall.cases import TOP, Case
from searchproof.proofs.recall.catalog import Catalog, words_key
from searchproof.proofs.recall.records import Hits


@dataclass(frozen=True)
class Matcher:
    catalog: Catalog
    by_words: bool  # or else only the row itself is right
    section_tolerance: int = 1

    def rank(self, case: Case, hits: Hits) -> int:
        """The place of the first right hit, from 1; 0 if there is none."""
        if hits.ids and hits.ids[0] == case.row:
            return 1
        if not self.by_words or (case.text is None and case.section is None):
            return hits.ids.index(case.row) + 1 if case.row is not None and case.row in hits.ids else 0
        has_words = self._has_words(case, hits)
        for place, hit in enumerate(hits.ids, 1):
            if hit == case.row or (
                (has_words(hit) if case.text else case.row is None) and self._in_section(case, hits, hit)
            ):
                return place
        return 0

    def accepts_any_alike(self, case: Case) -> bool:
        return self.by_words and case.text is not None and case.section is None

    def all_alike(self, case: Case, hits: Hits, first: int) -> bool:
        """Whether the first hits all have the case's words, so that no engine could know to put them lower."""
        return all(map(self._has_words(case, hits), hits.ids[:first]))

    def section_of(self, hits: Hits, hit: str) -> str | None:
        own = hits.sections and hits.sections.get(hit)
        return own or self.catalog.section_of(hit)

    def _has_words(self, case: Case, hits: Hits) -> Callable[[str], bool]:
        """A hit may have them in the corpus, or in the text that it carries."""
        catalog, carried = self.catalog, hits.texts or {}
        if case.part:
            phrase = _spaced(case.text or "")
            return lambda hit: any(
                text and phrase in _spaced(text) for text in (catalog.text_of(hit), carried.get(hit))
            )
        key = catalog.key_of(case)

        def same_words(hit: str) -> bool:
            row = catalog.row_of.get(hit)
            return (row is not None and catalog.keys[row] == key) or (hit in carried and words_key(carried[hit]) == key)

        return same_words

    def _in_section(self, case: Case, hits: Hits, hit: str) -> bool:
        if case.section is None:
            return True
        section = self.section_of(hits, hit)
        if section is None:
            return case.text is not None  # the words alone decide, and the report says so
        return self.catalog.sections.distance(section, case.section) <= self.section_tolerance


def ties_with_third(hits: Hits, rank: int) -> bool:
    """Whether a hit below the top three could as well have been in it. Float noise does not break a tie."""
    if rank <= TOP or len(hits.scores) < rank:
        return False
    third, own = hits.scores[TOP - 1], hits.scores[rank - 1]
    if isinstance(third, float) or isinstance(own, float):
        return third is not None and own is not None and math.isclose(third, own, rel_tol=1e-6, abs_tol=1e-9)
    return third is not None and third == own


def _spaced(text: str) -> str:
    return f" {phrase(text)} "
