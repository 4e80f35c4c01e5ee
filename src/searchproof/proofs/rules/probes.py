"""Goes looking for a violation, by typing the text of the rows that must not be returned.

A log would stumble on one leaking row in thousands only by luck. That row's own text brings it to the top.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress, islice
from typing import Any

from msgspec import structs

from searchproof.analysis.vocabulary import vocabulary_of
from searchproof.analysis.word_changes import start_only, with_a_typo
from searchproof.config.rules import SORT, RulesSettings
from searchproof.core.errors import InputError, TargetError
from searchproof.core.rng import SeededRng, evenly, sample
from searchproof.core.search import Query
from searchproof.core.wording import listed
from searchproof.core.words import start_of, terms
from searchproof.files.rows import cell_text
from searchproof.proofs.rules.asking import RuleClient
from searchproof.proofs.rules.conditions import Condition
from searchproof.proofs.rules.queries import RowQueries
from searchproof.proofs.rules.tally import Probed, RuleTally, Seen
from searchproof.runner.budget import left_in_all

_MOST_CHOICES = 1000  # sets of parameters under which a row may be asked for
_SPARE_CHOICES = 20  # tried beyond those needed, since some of them allow the row
_OF_EACH_PATH = 100  # rows; a path that forgets a filter shows nearly all of them
_LEAKS_TRACED = 8  # rows; a path may not apply to each, as a typo does not to a short word
_MOST_LISTED = 200_000  # documents read out of the target

Params = Mapping[str, Any]


@dataclass(frozen=True)
class RuleProber:
    client: RuleClient
    maker: RowQueries
    traffic: Sequence[Query]
    settings: RulesSettings
    budget: int  # the queries for one rule
    most_rows: int  # that are typed; the rest of the budget is for the other paths to them
    seed: object

    def probe_condition(self, condition: Condition, tally: RuleTally) -> None:
        rows = self.maker.typable(range(len(self.maker.index.ids)))
        if condition.params:
            self._ask_as_others(
                rows, condition.params, lambda row, params: bool(condition.failing_rows([row], params)), tally
            )
            return
        forbidden = condition.failing_rows(rows, {})
        by_row = {row: [self.maker.typing(row)] for row in self._within_budget(forbidden)}
        self._ask(len(forbidden), by_row.values(), tally)
        self._ask_by_each_path(by_row, tally)

    def probe_filter(self, name: str, tally: RuleTally, *, once: bool) -> None:
        """Asks for each row under values that it does not have: under one of them, or as many as the budget allows."""
        assert self.maker.index.corpus
        column = self.maker.index.corpus.required(name)

        def is_forbidden(row: int, params: Params) -> bool:
            return not column.matches(row, params[name], any_case=True)

        self._ask_as_others(self.maker.typable(range(len(column.cells))), [name], is_forbidden, tally, once=once)

    def probe_unknown_ids(self, text_field: str, tally: RuleTally) -> None:
        """The corpus has no text for a deleted row. An engine that can list its documents still does."""
        known, queries = self.maker.index.row_of, []
        try:
            for document in self.client.documents(_MOST_LISTED):
                text = cell_text(document.get(text_field) or document.get("text"))
                own = {name: document[name] for name in self.maker.carried if document.get(name) not in (None, "")}
                params = {**self.maker.constant, **own}
                if document["id"] not in known and text and params.keys() >= {*self.maker.required}:
                    queries.append([Query(start_of(text), self.maker.k, params or None)])
        except (TargetError, InputError):  # a key for searching may not be allowed to list
            tally.not_probed = "deleted rows were not looked for, since the target would not list its documents"
            return
        if queries:
            self._ask(len(queries), queries[: self.budget], tally)

    def _ask_as_others(
        self,
        rows: Sequence[int],
        names: Sequence[str],
        is_forbidden: Callable[[int, Params], bool],
        tally: RuleTally,
        *,
        once: bool = False,
    ) -> None:
        """Asks for each row with parameters under which it is forbidden, such as another tenant's."""
        choices, chosen, ids = self._choices(names), self._within_budget(rows), self.maker.index.ids
        each_row = 1 if once else max(1, self.most_rows // max(1, len(chosen)))

        def queries_for(row: int) -> list[Query]:
            start = SeededRng(self.seed, ids[row], *names).below(len(choices))
            tried = islice(chain(choices[start:], choices[:start]), each_row + _SPARE_CHOICES)
            forbidding = (params for params in tried if is_forbidden(row, params))
            return [self.maker.typing(row, params) for params in islice(forbidding, each_row)]

        if choices:
            by_row = {row: queries for row in chosen if (queries := queries_for(row))}
            self._ask(len(by_row) + len(rows) - len(chosen), by_row.values(), tally)
            self._ask_by_each_path(by_row, tally, names)

    def _ask_by_each_path(
        self, by_row: Mapping[int, Sequence[Query]], tally: RuleTally, forbidding: Sequence[str] = ()
    ) -> None:
        """An application may filter on its main path, and forget to in a fallback, under a sort or with a filter.

        `forbidding` are the parameters whose values make a row forbidden.
        """
        assert tally.probed
        rows = sample(list(by_row), _OF_EACH_PATH, self.seed, key=self.maker.index.ids.__getitem__)
        left = max(0, self.budget - sum(map(len, by_row.values())))
        queries = [query for row in rows for _, query in self._paths(row, by_row[row][0])][:left]
        tally.probed.queries += len(list(self.client.ask("probe", queries, may_refuse=True)))
        self._name_the_paths(forbidding, tally)

    def _name_the_paths(self, forbidding: Sequence[str], tally: RuleTally) -> None:
        """Rows that have leaked are asked for again, plainly and by each path. A short budget has room for so few."""
        index = self.maker.index
        asked = ((one.hit, one.query.params or {}) for one in tally.kept if one.hit in index.row_of)
        leaks = {index.row_of[str(hit)]: params for hit, params in asked if params.keys() >= {*forbidding}}
        rows = evenly(self.maker.typable(leaks), _LEAKS_TRACED)
        plain = {row: self.maker.typing(row, {name: leaks[row][name] for name in forbidding}) for row in rows}
        paths = [(row, name, query) for row in rows for name, query in self._paths(row, plain[row])]
        if len(plain) + len(paths) > left_in_all() or any(self._come_back(plain.items())):
            return
        came_back = self._come_back([(row, query) for row, _, query in paths])
        if names := list(dict.fromkeys(compress((name for _, name, _ in paths), came_back))):
            sentence = f"Rows that must not be shown come back only {listed(names, 6, ' or ')}."
            tally.seen = Seen("one-path", sentence, {"paths": names})

    def _come_back(self, typed: Collection[tuple[int, Query]]) -> list[bool]:
        answers = list(self.client.ask("probe", (query for _, query in typed), may_refuse=True))
        rows = (self.maker.index.ids[row] for row, _ in typed)
        return [any(hit.id == row for hit in answer.hits) for row, answer in zip(rows, answers, strict=True)]

    def _paths(self, row: int, query: Query) -> Iterator[tuple[str, Query]]:
        """Yields the row's query as each path of an application would get it, with the path's name."""
        corpus, words, params = self.maker.index.corpus, terms(query.text), query.params or {}
        assert corpus
        if word := max(filter(with_a_typo, words), key=len, default=None):
            yield "with a typo", structs.replace(query, text=query.text.replace(word, with_a_typo(word) or word))
        if word := next((word for word in reversed(words) if start_only(word)), None):
            yield (
                "by the start of a word",
                structs.replace(query, text=query.text[: query.text.rindex(word)] + str(start_only(word))),
            )
        for value, _ in self.settings.sorts:  # relevance no longer brings the row to the top, so few others may match
            rarest = min(words, key=vocabulary_of(corpus).holders, default=query.text)
            yield f"with {SORT}={value}", structs.replace(query, text=rarest).with_params({SORT: value})
        for name, value in corpus.params_of(
            row, [name for name in self.settings.filters if name not in params]
        ).items():
            yield f"with the filter {name}", query.with_params({name: value})

    def _choices(self, names: Sequence[str]) -> list[Params]:
        """Returns the distinct values of these parameters that the traffic and the corpus have."""
        assert self.maker.index.corpus
        corpus = self.maker.index.corpus
        given: Iterable[Params] = (query.params or {} for query in self.traffic)
        if all(map(corpus.column, names)):
            cells = zip(*(corpus.required(name).hashable for name in names), strict=True)
            row_with = dict(zip(cells, range(len(corpus)), strict=True))
            given = chain(given, (corpus.params_of(row, names) for row in row_with.values()))
        distinct: dict[str, Params] = {}
        for params in given:
            if all(params.get(name) is not None for name in names) and len(distinct) < _MOST_CHOICES:
                choice = {name: params[name] for name in names}
                distinct.setdefault(repr(choice), choice)
        return list(distinct.values())

    def _within_budget(self, rows: Sequence[int]) -> Sequence[int]:
        return self.maker.index.some(rows, self.most_rows, self.seed)

    def _ask(self, forbidden: int, by_row: Iterable[Sequence[Query]], tally: RuleTally) -> None:
        probed = tally.probed = tally.probed or Probed()
        probed.rows += forbidden

        def queries() -> Iterator[Query]:
            for group in by_row:
                probed.rows_tried += 1
                yield from group

        probed.queries += sum(1 for _ in self.client.ask("probe", queries()))
