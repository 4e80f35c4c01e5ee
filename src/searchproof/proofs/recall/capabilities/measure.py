"""Asks the pairs, and counts those that work. A pair counts only if its control finds the row."""

from collections.abc import Iterator, Sequence, Set
from contextlib import closing
from copy import copy
from dataclasses import dataclass, field, replace

from searchproof.analysis.matching import Matcher
from searchproof.analysis.ranking import may_be_capped
from searchproof.core.errors import TargetError
from searchproof.core.search import Answer, Failure, Query
from searchproof.diagnosis.trials import UNKNOWN_WORDS, counts_for
from searchproof.proofs.recall.capabilities.pairs import Pair
from searchproof.runner.session import confirm
from searchproof.runner.sessions import SearchSession

_K = 10
_DEEP = 200
_COMMON = 0.02  # of the rows; one page in five then holds such a row by chance


@dataclass
class Measured:
    """One capability's pairs, by outcome."""

    made: int = 0
    working: list[Pair] = field(default_factory=list)
    failing: list[Pair] = field(default_factory=list)
    unknown: int = 0  # the variant met an outage
    limit: int | None = None  # the number of words that count, if only the first ones do

    @property
    def pairs(self) -> int:
        return len(self.working) + len(self.failing)

    @property
    def rate(self) -> float | None:
        return len(self.working) / self.pairs if self.pairs else None


class PairClient:
    session: SearchSession  # set once the target is open

    def __init__(self, matcher: Matcher) -> None:
        self.matcher = matcher
        self.answers: dict[str, Answer] = {}
        self.failures: list[tuple[str, Failure]] = []
        self._is_of_the_control = False

    def of_the_control(self) -> "PairClient":
        """Returns a client that reads the control's side of the same answers, so that no query is sent twice."""
        other = copy(self)
        other._is_of_the_control = True
        return other

    def ask(self, queries: Sequence[Query], *, again: bool = False, may_refuse: bool = False) -> list[Answer]:
        """Returns an answer to each query. Raises once the target has been given up on."""
        new = {key: query for query in queries if (key := repr(query)) not in self.answers or again}
        ask = self.session.experiment if may_refuse else self.session.ask
        with closing(ask(new, new.__getitem__)) as sent:
            for key, answer in sent:
                self.answers[key] = answer
                if answer.trouble and not (may_refuse and answer.trouble.is_a_refusal):
                    self.failures.append((new[key].text, answer.trouble))
        answers = [self.answers[repr(query)] for query in queries]
        if len(new) > 2 and all(answer.failure and answer.failure.outage for answer in answers):
            raise TargetError.of(self.failures[-1][1])
        return [answer.control or answer for answer in answers] if self._is_of_the_control else answers

    def finds(self, pairs: Sequence[Pair], *, control: bool, again: bool = False) -> list[bool | None]:
        """Returns whether each pair's control, or its variant, finds the row. It is None where that is not known.

        A query that the target refuses has not found the row, since that is what the user would see.
        """
        queries = [Query(pair.control if control else pair.variant, _K, pair.params) for pair in pairs]
        found: list[bool | None] = []
        pages = self.ask(queries, again=again)
        for pair, answer in zip(pairs, pages, strict=True):
            hits = self.matcher.read(pair.wanted, answer.hits[: _K if control else pair.k])
            if answer.trouble and not answer.trouble.is_a_refusal:
                found.append(None)
            elif pair.any_hit and not control:
                found.append(bool(hits.ids))
            elif pair.only is not None and not control and any(hit in self.matcher.index.row_of for hit in hits.ids):
                found.append(self._is_more_than_chance(pair.only, hits.ids))
            else:
                found.append(self.matcher.rank(pair.wanted, hits) > 0)
        if control:
            return found
        for n, pair in enumerate(pairs):
            if found[n] is False and pair.place and " " not in pair.variant and len(pages[n].hits) >= _K:
                found[n] = self._matches_further_down(pair, again=again)
        doubtful = [n for n, pair in enumerate(pairs) if found[n] is False and pair.beside is not None]
        for n in doubtful:
            found[n] = self._synonym_works(pairs[n], again=again)
        further = {n: text for n, pair in enumerate(pairs) if found[n] and (text := pair.excluded or pair.unlike)}
        answers = self.ask([Query(text, _K, pairs[n].params) for n, text in further.items()], again=again)
        for n, answer in zip(further, answers, strict=True):
            found[n] = self._tells_apart(pairs[n], self.ask([queries[n]])[0], answer)
        return found

    def _matches_further_down(self, pair: Pair, *, again: bool) -> bool:
        """A word is indexed even if others that have it fill the page. A list that goes on and on may hold any row."""
        [deep] = self.ask([Query(pair.variant, _DEEP, pair.params)], again=again, may_refuse=True)
        has_ended = len(deep.hits) < min(_DEEP, len(self.matcher.index.ids) / 2)
        return has_ended and self.matcher.rank(pair.wanted, self.matcher.read(pair.wanted, deep.hits)) > 0

    def _tells_apart(self, pair: Pair, variant: Answer, further: Answer) -> bool | None:
        if further.trouble:
            return False if further.trouble.is_a_refusal else None
        if pair.unlike:
            return signature(variant) != signature(further)
        return not self.matcher.rank(pair.wanted, self.matcher.read(pair.wanted, further.hits[:_K]))

    def _is_more_than_chance(self, rows: Set[str], hits: Sequence[str]) -> bool:
        """If many rows count, any page may hold one of them, and so half of it must."""
        common = _COMMON * len(self.matcher.index.ids)
        are_many = len(rows) > common and common > _K / 2  # in a tiny corpus, half a page is more than they are
        return sum(self._stands_for(hit, rows) for hit in hits) >= (len(hits) / 2 if are_many else 1)

    def _stands_for(self, hit: str, rows: Set[str]) -> bool:
        return not rows.isdisjoint(self.matcher.index.relatives(hit))

    def _synonym_works(self, pair: Pair, *, again: bool) -> bool | None:
        """The first page may be full of rows that have the typed word itself, so this looks past it in two ways."""
        family, words = (
            self.matcher.index.relatives(str(pair.wanted.row)),
            (pair.variant, pair.control, UNKNOWN_WORDS[0]),
        )
        queries = [Query(f"{word} {pair.beside}", _K, pair.params) for word in words if pair.beside]
        *beside, deep = self.ask([*queries, Query(pair.variant, _DEEP, pair.params)], again=again, may_refuse=True)
        if any(answer.trouble and not answer.trouble.is_a_refusal for answer in (*beside, deep)):
            return None
        can_tell = bool(beside) and counts_for(family, beside[1], beside[2])
        if can_tell and counts_for(family, beside[0], beside[2]):
            return True
        has_ended = deep.whole and len(deep.hits) < _DEEP and not may_be_capped(len(deep.hits), _K)
        is_deeper = any(self._stands_for(hit.id, pair.only or set()) for hit in deep.hits)
        if has_ended:
            return is_deeper
        return False if can_tell else is_deeper or None

    def confirmed(self, measured: Measured, known_to_fail: Set[str]) -> Measured:
        """Returns the same pairs, with each that failed and then found its row counted as working."""

        def otherwise(pairs: list[Pair]) -> Iterator[tuple[Pair, bool]]:
            found = self.finds(pairs, control=False, again=True)
            return ((pair, True) for pair, is_found in zip(pairs, found, strict=True) if is_found)

        suspects = [pair for pair in measured.failing if pair.key not in known_to_fail and not pair.is_compared]
        came_back = [pair for pair, held in list(confirm(suspects, otherwise)) if held]
        failing = [pair for pair in measured.failing if pair not in came_back]
        return replace(measured, working=measured.working + came_back, failing=failing)

    def measure(self, pairs: Sequence[Pair]) -> Measured:
        controls = dict(zip(map(id, pairs), self.finds(pairs, control=True), strict=True))
        counted = [pair for pair in pairs if controls[id(pair)] or pair.either_way or pair.only is not None]
        measured = Measured(len(pairs))
        for pair, is_found in zip(counted, self.finds(counted, control=False), strict=True):
            control = controls[id(pair)]
            if control is None or is_found is None:
                measured.unknown += 1
            elif is_found and (control or not pair.either_way):
                measured.working.append(pair)
            elif control:
                measured.failing.append(pair)
            elif is_found:
                measured.failing.append(replace(pair, control=pair.variant, variant=pair.control))
        return measured


def signature(answer: Answer) -> list[object]:
    """Returns what an answer is, apart from the order of its ties."""
    scores = [hit.score for hit in answer.hits]
    return list(scores) if len(set(scores)) > 1 else [*scores, *sorted(hit.id for hit in answer.hits)]
