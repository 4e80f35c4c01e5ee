"""Is a row in the index at all? It is asked for by its own words, with its parameters and without.

It is absent only if none of that finds it, though the answers had room, and other rows are found in the same way.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec import structs

from searchproof.analysis.matching import text_of
from searchproof.analysis.ties import USUAL_TIES
from searchproof.core.report import Finding
from searchproof.core.rng import evenly
from searchproof.core.search import Hit, Query
from searchproof.core.wording import count, listed, quoted
from searchproof.core.words import lower, start_of, terms, words
from searchproof.diagnosis.trials import PAGE, RankedQuery, Trials, is_plain

_ROOMY = 50  # hits, among which a row's own text would bring it
_CONTROLS = 5  # other rows, of which the target must find most before any is called absent
_OPENING = 6  # words, which even an index of cut texts has

Params = Mapping[str, Any] | None


class Findability(NamedTuple):
    trials: list[RankedQuery]
    had_room: bool  # an answer to its own words had ended, or held hits that match less well

    @property
    def found_by(self) -> RankedQuery | None:
        return next((trial for trial in self.trials if trial.rank), None)

    @property
    def is_absent(self) -> bool:
        return self.had_room and self.found_by is None


class RowFinder:
    def __init__(self, trials: Trials) -> None:
        self._trials, self._experiments, self._index = trials, trials.experiments, trials.index
        self.tried: dict[str, Findability] = {}
        self._is_optional: dict[str, bool] = {}

    def findability(self, row: str, params: Params) -> Findability:
        """Asks by the row's own words, until one query finds it. `params` are those of the case that lacks it."""
        if row not in self.tried:
            self.tried[row] = self._look_for(row, params)
        return self.tried[row]

    def finds_other_rows(self, rows: Sequence[str], params: Params) -> bool:
        """A target that does not find rows by their own words cannot show that one is absent."""
        controls = [rows[place] for place in evenly(range(len(rows)), _CONTROLS)]
        found = sum(self.findability(row, params).found_by is not None for row in controls)
        return 2 * found > len(controls)

    def _look_for(self, row: str, params: Params) -> Findability:
        trials, had_room, refused = [], False, 0
        for query in self._probes(row, params):
            answer, depth = self._experiments.ask_deeply(query)
            if not answer.whole:
                refused += 1
                continue
            rank = self._trials.rank(self._trials.own_text(row), answer.hits)
            trials.append(RankedQuery(structs.replace(query, k=depth), rank))
            if rank:
                break
            had_room = had_room or self._had_room(answer.hits, query.text, depth)
        return Findability(trials, had_room and refused < len(trials))

    def _probes(self, row: str, params: Params) -> Iterator[Query]:
        assert self._index.corpus
        own = {**(params or {}), **self._index.corpus.params_of(self._index.row_of[row])}
        texts = list(self._texts(row))
        yield from (Query(text, PAGE, own or None) for text in texts)
        needed = {name: value for name, value in own.items() if not self._can_leave_off(name, texts[0], own)}
        if needed != own:
            yield from (Query(text, PAGE, needed or None) for text in texts[:2])

    def _texts(self, row: str) -> Iterator[str]:
        """Each gets past another fault: of how a query is read, of a text that was cut, and of a column."""
        text, *others = self._trials.texts_of(row).values()
        by_rarity = self._trials.plain_words(row)
        opening = {lower(word) for word in terms(text[:300])[:_OPENING]}
        early = [word for word in by_rarity[1:] if word in opening] or by_rarity[1:]
        of_another = [max(filter(is_plain, terms(lower(other))), key=len, default="") for other in others[:1]]
        yield from filter(None, dict.fromkeys([start_of(text), *by_rarity[:1], *early[:1], *of_another]))

    def _can_leave_off(self, name: str, text: str, params: Mapping[str, Any]) -> bool:
        if name not in self._is_optional:
            without = {other: value for other, value in params.items() if other != name}
            self._is_optional[name] = self._experiments.ask(Query(text, PAGE, without or None)).whole
        return self._is_optional[name]

    def _had_room(self, hits: Sequence[Hit], text: str, depth: int) -> bool:
        if self._experiments.has_ended(hits, depth):
            return True
        if USUAL_TIES.between(hits[0], hits[-1]):
            return False
        typed = set(words(text))
        texts = (self._index.text_of(hit.id) or text_of(hit, self._trials.matcher.text_field) or text for hit in hits)
        has_lesser = any(not typed.issubset(words(own)) for own in texts)
        return has_lesser and len(hits) >= (PAGE if len(typed) == 1 else _ROOMY)


def not_indexed(tried: Mapping[str, Findability], missed: int, trials: Trials) -> Finding:
    """Lists the rows that are shown to be absent. `tried` are all of the `missed` rows, or a sample of them."""
    index, titles = trials.index, trials.titles
    absent = sorted((row for row, findability in tried.items() if findability.is_absent), key=index.row_of.__getitem__)
    examples = []
    for row in (absent[n] for n in evenly(range(len(absent)), 3)):
        own, *others = dict.fromkeys(quoted(trial.query.text) for trial in tried[row].trials)
        section = None if index.is_of_sentences else index.section_of(row)  # a sentence's id names its document
        cited = f" ({index.sections.cite(section)})" if section else ""
        examples.append(f"{row}{cited} is not found by {own}" + (f", nor by {listed(others, 3)}" if others else ""))
    sample = f" That is of {len(tried):,} tried, among the {missed:,} that missed." if len(tried) < missed else ""
    data: dict[str, Any] = {"rows": len(absent), "tried": len(tried), "missed": missed}
    what = count(len(absent), index.noun)
    if index.is_of_sentences:
        documents = Counter(str(index.cells_of(row)["document"]) for row in absent)
        data["documents"] = [name for name, _ in documents.most_common()]
        what += f" of {listed(data['documents'], 3)}"
    message = (
        f"Search cannot find {what} that {'is' if len(absent) == 1 else 'are'} not indexed, or always filtered out. "
        f"{titles.naming(absent)} Neither a {index.noun}'s text nor its rarest words find it, "
        f"{tried[absent[0]].trials[0].query.k:,} deep.{sample}"
    )
    return Finding("not-indexed", message, absent, examples, data)
