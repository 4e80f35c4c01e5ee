"""Judges a claimed quotation, and the section that it is cited from."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

from msgspec import Struct
from rapidfuzz.distance import Indel, LCSseq

from searchproof.core.words import phrase, word_spans, words
from searchproof.reference.verse.engine import VerseEngine
from searchproof.reference.verse.fold import by_sound
from searchproof.reference.verse.reader import Line

_CONSIDERED = 20
_VARIANT = 0.75  # the least likeness of a variant to the words that it quotes
_PER_LETTER = 0.3  # a word joins the run if the quotation has this share of its letters
_LONG_QUOTATION, _ANCHOR = 1000, 200  # characters
_AS_GOOD = 0.05  # a line in the cited section is preferred to one that is only this much more alike


class WordDifference(Struct, frozen=True):
    """Both as they stand in the texts. One is empty where words were added or left out."""

    quoted: str
    true: str


class QuoteJudgment(Struct, frozen=True):
    verdict: Literal["verbatim", "variant", "wrong-section", "not-found"]
    line: Line | None = None
    whole: bool = False  # whether the quotation spans the line from its first word to its last
    differences: list[WordDifference] = []


class _QuotedWords(Struct, frozen=True):
    """The words from `start` to `end` of a field of a row, and how like the quotation they are."""

    likeness: float
    row: int
    text: str
    start: int
    end: int


def verify(engine: VerseEngine, quotation: str, section: str | None = None) -> QuoteJudgment:
    """Verbatim means the same words in the same order: case, punctuation and verse numbers may differ."""
    cited = set(engine.reader.rows_in_section(section.strip())) if section else None
    typed = words(quotation)
    if not typed:
        return QuoteJudgment("not-found")
    if verbatim := engine.index.holding("words", " ".join(typed)):
        best = max(verbatim, key=lambda e: (e.row in (cited or ()), engine.columns[e.field][e.row] == quotation))
        row, whole, differences = best.row, best.words == " ".join(typed), []
    elif passage := _closest(engine, quotation, cited or set()):
        row, whole = passage.row, passage.end - passage.start == len(words(passage.text))
        differences = _differences(quotation, passage)
    else:
        return QuoteJudgment("not-found")
    if cited is not None and row not in cited:
        return QuoteJudgment("wrong-section", engine.reader.line(row), whole, differences)
    return QuoteJudgment("verbatim" if verbatim else "variant", engine.reader.line(row), whole, differences)


def _closest(engine: VerseEngine, quotation: str, cited: set[int]) -> _QuotedWords | None:
    keys = [by_sound.key(word) for word in words(quotation)]
    passages = (
        _passage(keys, true, row, column[row])
        for row, _ in engine.rank(quotation, _CONSIDERED)[1]
        for column in engine.columns
        if 3 * len(true := [by_sound.key(word) for word in words(column[row])]) >= len(keys)
    )
    variants = [passage for passage in passages if passage.likeness >= _VARIANT]
    return max(variants, key=lambda passage: passage.likeness + _AS_GOOD * (passage.row in cited), default=None)


def _passage(quoted: Sequence[str], true: Sequence[str], row: int, text: str) -> _QuotedWords:
    """The run of words that is most like the quotation."""
    sought = " ".join(quoted)
    start, end = _long_run(quoted, true) if len(sought) > _LONG_QUOTATION else _short_run(quoted, true)
    # A first or last word that was misquoted adds no likeness, but it stands for a word of the line.
    steps = Indel.opcodes(quoted, true[start:end]).as_list()
    if steps and steps[0][0] == "delete" and steps[1:] and steps[1][0] == "equal":
        start = max(0, start - steps[0][2])
    if steps and steps[-1][0] == "delete" and steps[:-1] and steps[-2][0] == "equal":
        end = min(len(true), end + steps[-1][2] - steps[-1][1])
    return _QuotedWords(Indel.normalized_similarity(sought, " ".join(true[start:end])), row, text, start, end)


def _fit(sought: str, true: Sequence[str], start: int, end: int) -> float:
    run = " ".join(true[max(0, start) : end])
    return LCSseq.similarity(sought, run) - _PER_LETTER * len(run)


def _short_run(quoted: Sequence[str], true: Sequence[str]) -> tuple[int, int]:
    """Returns the best start, found again once the best end is known, and that end."""
    fit, longest = partial(_fit, " ".join(quoted), true), 2 * len(quoted)
    start = max(range(len(true)), key=lambda at: fit(at, at + len(quoted)))
    end = max(range(start + 1, min(len(true), start + longest) + 1), key=lambda at: fit(start, at))
    return max(range(max(0, end - longest), end), key=lambda at: fit(at, end)), end


def _long_run(quoted: Sequence[str], true: Sequence[str]) -> tuple[int, int]:
    """Places a long quotation by its first and last words, since trying all of it at every place takes cubic time."""
    sought = " ".join(quoted)
    head, tail = sought[:_ANCHOR], sought[-_ANCHOR:]
    head_words, tail_words = head.count(" ") + 1, tail.count(" ") + 1
    start = max(range(len(true)), key=lambda at: _fit(head, true, at, at + head_words))
    ends = range(start + 1, min(len(true), start + 2 * len(quoted)) + 1)
    return start, max(ends, key=lambda at: (_fit(tail, true, at - tail_words, at), -abs(at - start - len(quoted))))


def _differences(quotation: str, passage: _QuotedWords) -> list[WordDifference]:
    sides = [(quotation, word_spans(quotation)), (passage.text, word_spans(passage.text)[passage.start : passage.end])]
    quoted, true = ([phrase(text[a:b]) for a, b in spans] for text, spans in sides)
    differences, after = [], (0, 0)
    for block in Indel.opcodes(quoted, true).as_matching_blocks():
        between = zip(sides, after, (block.a, block.b), strict=True)
        pair = [text[spans[a][0] : spans[b - 1][1]] if a < b else "" for (text, spans), a, b in between]
        if any(pair):
            differences.append(WordDifference(*pair))
        after = block.a + block.size, block.b + block.size
    return differences
