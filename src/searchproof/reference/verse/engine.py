"""A waterfall of tiers, each tried when those before it are not confident."""

from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct
from rapidfuzz import fuzz

from searchproof.core.words import words
from searchproof.files.corpus import Corpus
from searchproof.reference.verse.fold import ROMANISED, Fold, Rule
from searchproof.reference.verse.grams import Grams
from searchproof.reference.verse.index import TextIndex
from searchproof.reference.verse.reader import Reader


class Match(Struct, frozen=True, gc=False):
    id: str
    score: float
    text: str
    section: str | None


class Found(Struct, frozen=True, gc=False):
    tier: str
    results: list[Match]


class VerseEngine:
    def __init__(self, corpus: Corpus, rules: tuple[Rule, ...] = ROMANISED) -> None:
        self.reader = Reader(corpus)
        self._corpus, self._fold = corpus, Fold(rules)
        self._columns = [corpus.texts, *(corpus.columns[name] for name in corpus.source.index_fields)]
        self._index = TextIndex(self._columns, self._fold)

    def search(self, query: str, k: int = 10) -> Found:
        tier, ranked = self._rank(query, k)
        corpus, best = self._corpus, dict[int, float]()
        for entry, score in sorted(ranked, key=lambda pair: -pair[1]):
            best.setdefault(entry // len(self._columns), round(score, 4))
        sections = corpus.sections
        found = [Match(corpus.ids[r], s, corpus.texts[r], sections[r] if sections else None) for r, s in best.items()]
        return Found(tier, found[:k])

    def verify(self, query: str, section: str | None = None) -> Any:
        raise NotImplementedError

    def close(self) -> None:
        self._index.close()

    @cached_property
    def _grams(self) -> tuple[list[str], Grams]:
        keys = [text.replace(" ", "") for text in self._index.every("keys")]
        return keys, Grams(keys, 3)

    def _rank(self, query: str, k: int) -> tuple[str, list[tuple[int, float]]]:
        typed, n = words(query), len(self._columns)
        text = " ".join(typed)
        if entries := self._index.equal_to(text):
            return "exact", [(e, 1.0 if self._columns[e % n][e // n] == query else 0.99) for e in entries]
        for tier, form, phrase in (("exact", "words", text), ("folded", "keys", self._fold(typed))):
            if held := self._index.holding(form, phrase, k + 50):  # type: ignore[arg-type]
                return tier, [(entry, fuzz.partial_ratio(text, line) / 100) for entry, line in held]
        keys, grams = self._grams
        key = self._fold(typed).replace(" ", "")
        scores = grams.scores(key)
        top = [e for e in np.argsort(-scores, kind="stable")[: k + 50].tolist() if scores[e]]
        return "fuzzy", [(e, (fuzz.ratio(key, keys[e]) + fuzz.partial_ratio(key, keys[e])) / 200) for e in top]
