"""`snippet-damaged`: with its marks taken out, a snippet is made of its row's words."""

from collections.abc import Collection, Sequence
from functools import lru_cache

from searchproof.analysis.corpus import CorpusIndex, words_key
from searchproof.analysis.hit_text import foreign_words, without_marks
from searchproof.core.fields import members
from searchproof.core.search import Hit, Query
from searchproof.core.wording import listed, one_line
from searchproof.core.words import without_accents, words
from searchproof.files.rows import cell_text
from searchproof.proofs.rules.tally import RuleTally, Seen, Violation

_MOST_HELD = 50_000  # violations
_OTHER_TEXT = "other-text"
_SENTENCES = {
    "letters-dropped": "The highlighter drops letters from words in snippets.",
    "another-row": "Snippets are of other rows.",
}


class SnippetChecks:
    """Snippets may be of a column that the corpus lacks. Only many can show that, so they are judged at the end."""

    def __init__(self, index: CorpusIndex, tally: RuleTally) -> None:
        self._index, self._tally = index, tally
        self._suspects: list[Violation] = []
        self._rows: set[str] = set()
        self._words_of, self._fault = lru_cache(1 << 14)(self._read_words), lru_cache(1 << 16)(self._judge)

    def check(self, query: Query, hits: Sequence[Hit]) -> None:
        shown = [(hit.id, text) for hit in hits for text in members(hit.fields.get("snippet")) if isinstance(text, str)]
        shown = [(hit, text) for hit, text in shown if hit in self._index.row_of]
        self._tally.checked += bool(shown)
        for hit, snippet in shown:
            self._rows.add(hit)
            if (fault := self._fault(hit, snippet)) and len(self._suspects) < _MOST_HELD:
                self._suspects.append(Violation(query, hit, *fault))

    def conclude(self, stale: Collection[str]) -> None:
        """A row whose text is `stale` in the index has its cause already."""
        if 2 * len({one.hit for one in self._suspects if one.reason == _OTHER_TEXT}) > len(self._rows):
            self._tally.rule_out("the snippets are of a text that the corpus lacks; add its column to the export")
            return
        for violation in self._suspects:
            if violation.hit not in stale:
                self._tally.add(violation)

    def name_what_was_seen(self) -> None:
        self._tally.seen = next((Seen(*pair) for pair in _SENTENCES.items() if self._tally.all_are(pair[0])), None)

    def _judge(self, hit: str, snippet: str) -> tuple[str, str] | None:
        held, letters = self._words_of(hit)
        foreign = foreign_words(without_accents(snippet), held, letters)
        if not foreign:
            return None
        if self._index.has_words(words_key(without_marks(snippet))):
            reason = "another-row"
        elif all(any(whole.startswith(word) or whole.endswith(word) for whole in held) for word in foreign):
            reason = "letters-dropped"
        else:
            reason = _OTHER_TEXT if 2 * len(foreign) > len(words(without_marks(snippet))) else "other-words"
        lacked = listed((f'"{word}"' for word in dict.fromkeys(foreign)), 3)
        return f'has the snippet "{one_line(snippet, 120)}", and its row lacks {lacked}', reason

    def _read_words(self, hit: str) -> tuple[set[str], str]:
        cells = (cell for row in self._index.relatives(hit) for cell in self._index.cells_of(row).values())
        own = words(without_accents(" ".join(f"{text} {without_marks(text)}" for text in map(cell_text, cells))))
        return set(own), "".join(own)
