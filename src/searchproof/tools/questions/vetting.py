"""Decides which of a model's questions are kept. It trusts nothing that it can check."""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from enum import StrEnum

from searchproof.analysis.passages import Passage, is_telling
from searchproof.core.words import is_unspaced, words

_COPIED_WORDS = 6  # in a row; twice as many where each character is a word
_COPIED_SHARE = 0.8
_FEWEST_WORDS = 2


class Dropped(StrEnum):
    UNREADABLE = "unreadable"
    NOT_VERBATIM = "not-verbatim"
    AMBIGUOUS = "ambiguous"
    COPIED = "copied"
    REPEATED = "repeated"


REASONS = {
    Dropped.UNREADABLE: "the model gave no question",
    Dropped.NOT_VERBATIM: "the answer is not in the passage word for word",
    Dropped.AMBIGUOUS: "the answer is a short phrase that stands in several places",
    Dropped.COPIED: "the question copies the passage's wording",
    Dropped.REPEATED: "the question repeats another",
}


def as_quoted(answer: str, passage: str) -> str | None:
    """Returns the answer as the passage has it, if only case and white space differ."""
    if not words(answer) or Passage(answer) not in Passage(passage):
        return None
    if answer in passage:  # nearly always, and a pattern for each answer is slow to compile
        return answer
    found = re.search(r"\s*".join(map(re.escape, "".join(answer.split()))), passage, re.IGNORECASE)
    return found and found[0]


class Vetting:
    def __init__(self, documents: Sequence[str], examples: Iterable[str]) -> None:
        self._documents = documents
        self._asked, self._shortened = set[frozenset[str]](), set[frozenset[str]]()
        for example in examples:
            self._is_repeat(words(example))

    def reason_to_drop(self, question: str, answer: str | None, passage: str) -> Dropped | None:
        """`answer` is None if the passage does not have it."""
        typed = words(question)
        if len(typed) < _FEWEST_WORDS:
            return Dropped.UNREADABLE
        if answer is None:
            return Dropped.NOT_VERBATIM
        if not is_telling(Passage(answer).key) and sum(text.count(answer) for text in self._documents) > 1:
            return Dropped.AMBIGUOUS
        if _copies(typed, words(passage)):
            return Dropped.COPIED
        return Dropped.REPEATED if self._is_repeat(typed) else None

    def _is_repeat(self, typed: Sequence[str]) -> bool:
        """Remembers a question, unless an earlier one has the same words, or one more or fewer."""
        own = frozenset(typed)
        shortened = {own - {word} for word in own}
        if own in self._asked or own in self._shortened or not shortened.isdisjoint(self._asked):
            return True
        self._asked.add(own)
        self._shortened |= shortened
        return False


def _copies(question: Sequence[str], passage: Sequence[str]) -> bool:
    """Any engine finds a passage by a question that quotes it, so that would tell no two apart."""
    run = SequenceMatcher(None, question, passage, autojunk=False).find_longest_match()
    most = 2 * _COPIED_WORDS if run.size and is_unspaced(question[run.a]) else _COPIED_WORDS
    return run.size >= most or (run.size > _FEWEST_WORDS and run.size >= _COPIED_SHARE * len(question))
