"""Finds out by trying what else an API takes and gives: a size, an offset, filters, sorts, a total and facets.

An API ignores a parameter that it does not know, or refuses it. So each counts only if the answer changes as it should.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from msgspec import structs

from searchproof.analysis.corpus import index_of
from searchproof.analysis.ordered import ordered_columns
from searchproof.analysis.reply_parts import snippet_field
from searchproof.analysis.weight_probes import common_words
from searchproof.config.rules import SORT, sort_column
from searchproof.core.fields import members, value_at
from searchproof.core.report import Finding
from searchproof.core.search import Answer, Query
from searchproof.core.templates import placeholders
from searchproof.core.wording import listed
from searchproof.files.corpus import Corpus
from searchproof.runner.sessions import TargetSession
from searchproof.targets.opening import open_target
from searchproof.targets.spec import TargetSpec
from searchproof.tools.init.guess import Guess, Guesses, field_guess
from searchproof.tools.init.shapes import DEPTH_NAMES

_OFFSET_NAMES = ("offset", "from", "start", "skip")
_SORT_NAMES = ("sort", "sort_by", "sortBy", "order", "order_by", "orderBy")
_SPELLINGS = ("{}", "-{}", "{}_asc", "{}_desc", "{}:asc", "{}:desc", "{}-asc", "{}-desc", "{} asc", "{} desc")
_SORTS_BY_NAME = ("newest", "new", "latest", "oldest", "cheap", "cheapest", "expensive", "popular", "popularity")
_WORDS, _MOST_COLUMNS, _DEPTH = 12, 6, 20
_FEWEST_VALUES = 5  # which are in order by chance once in sixty times; a sort must show in two answers
_OWN_KINDS = ("http", "python", "command")  # an engine's adapter knows its own parameters


@dataclass
class ApiFacts:
    spec: TargetSpec
    rules: dict[str, Any] = field(default_factory=dict)  # the keys for `[rules]`
    guesses: Guesses = field(default_factory=dict)
    warnings: list[Finding] = field(default_factory=list)


def try_the_parameters(spec: TargetSpec, corpus: Corpus, labels: Sequence[str]) -> ApiFacts:
    """`labels` are the columns that might be filters."""
    return _Trial(spec, corpus).facts(labels)


class _Trial:
    def __init__(self, spec: TargetSpec, corpus: Corpus) -> None:
        self._found, self._corpus, self._row_of = ApiFacts(spec), corpus, index_of(corpus).row_of
        words = [Query(word, _DEPTH, corpus.params_of(row) or None) for word, row in common_words(corpus)[:_WORDS]]
        self._answers = self._ask(spec, words)
        fullest = sorted(zip(words, self._answers, strict=True), key=lambda pair: -len(pair[1].hits))
        self._broad = [query for query, answer in fullest[:2] if len(answer.hits) > 3]

    def facts(self, labels: Sequence[str]) -> ApiFacts:
        if self._found.spec.kind in _OWN_KINDS:
            self._find_the_size()
        self._read_the_counts()
        self._find_shown_fields()
        if self._found.spec.kind in _OWN_KINDS and self._broad:
            self._find_the_offset()
            facets = [name for answer in self._ask(self._found.spec, self._broad[:1]) for name in answer.facets or ()]
            self._find_filters([name for name in dict.fromkeys([*facets, *labels]) if self._may_filter(name)])
            self._find_sorts()
        return self._found

    def _read_the_counts(self) -> None:
        """A number that is only ever the size of the page is no total."""
        for part, path in dict.fromkeys(pair for answer in self._answers for pair in answer.unread):
            spec = replace(self._found.spec, table={**self._found.spec.table, part: path})
            short = self._ask(spec, [structs.replace(query, k=2) for query in self._broad]) if part == "total" else []
            is_the_page = bool(short) and all(one.total and one.total.hits == len(one.hits) for one in short)
            if part not in self._found.spec.table and not is_the_page:
                self._adopt(spec, part, path, f"The {part} {'is' if part == 'total' else 'are'} at {path}.")
        fields = next((answer.hits[0].fields for answer in self._answers if answer.hits), {})
        if (name := snippet_field(fields)) and name != "snippet":
            table = self._found.spec.table
            self._found.spec = replace(
                self._found.spec, table={**table, "fields": {**table.get("fields", {}), "snippet": name}}
            )
            self._found.guesses |= field_guess("snippet", name)

    def _find_shown_fields(self) -> None:
        hits = [hit for answer in self._answers for hit in answer.hits if hit.id in self._row_of]
        source = self._corpus.source

        def repeats(name: str) -> bool:
            column = self._corpus.required(name)
            pairs = [(value_at(hit.fields, name), self._row_of[hit.id]) for hit in hits]
            filled = [(value, row) for value, row in pairs if members(column.written[row])]
            return bool(filled) and all(
                not isinstance(value, dict) and column.matches(row, value) for value, row in filled
            )

        others = (name for name in self._corpus.names if name not in (self._corpus.id_field, source.text_field))
        if shown := list(filter(repeats, others)):
            self._name_in_the_rules("shown", shown, f"These fields of a hit repeat a column: {listed(shown, 10)}.")

    def _find_the_size(self) -> None:
        spec = self._found.spec
        if spec.kind != "http" or "k" in placeholders([spec.table["url"], spec.table.get("body")]):
            return
        for name, tried in self._with_each(DEPTH_NAMES, "k") if self._broad else ():
            answers = self._ask(tried, [structs.replace(self._broad[0], k=k) for k in (2, 3)])
            if [len(answer.hits) for answer in answers] == [2, 3]:
                self._adopt(tried, "size", name, f'The number of hits goes in "{name}".')
                return
        message = (
            "No parameter was found for the number of hits, so every query gets the API's own page, and nothing can be "
            "looked for further down. If it has one, put {k} in its place."
        )
        self._found.warnings.append(Finding("caveat", message, data={"key": "k"}))

    def _find_the_offset(self) -> None:
        query = structs.replace(self._broad[0], k=4)
        for name, tried in self._with_each(_OFFSET_NAMES, "offset"):
            first, later = self._ask(tried, [query, structs.replace(query, offset=2)])
            if later.hits and [hit.id for hit in first.hits[2:4]] == [hit.id for hit in later.hits[:2]]:
                self._adopt(tried, "offset", name, f'A later page is asked for by "{name}".')
                self._found.rules["paging"] = True
                return
        if self._found.spec.kind == "http":
            message = (
                "No parameter was found for an offset, so paging is not checked. If it has one, put {offset} there."
            )
            self._found.warnings.append(Finding("caveat", message, data={"key": "offset"}))

    def _find_filters(self, names: Sequence[str]) -> None:
        filters = []
        for name in names:
            [(_, tried)] = self._with_each([name], name)
            if any(self._filters(tried, query, name) for query in self._broad):
                self._found.spec = tried
                filters.append(name)
        if filters:
            self._name_in_the_rules(
                "filters", filters, f"These parameters filter by their columns: {listed(filters, 10)}."
            )

    def _filters(self, spec: TargetSpec, query: Query, name: str) -> bool:
        column = self._corpus.required(name)

        def rows(answer: Answer) -> list[int]:
            return [self._row_of[hit.id] for hit in answer.hits if hit.id in self._row_of]

        unfiltered = rows(self._ask(spec, [query])[0])
        wanted = next(filter(None, (self._corpus.params_of(row, [name]) for row in unfiltered[::-1])), None)
        if wanted is None or all(column.matches(row, wanted[name]) for row in unfiltered):
            return False
        filtered = rows(self._ask(spec, [query.with_params(wanted)])[0])
        return bool(filtered) and all(column.matches(row, wanted[name], any_case=True) for row in filtered)

    def _find_sorts(self) -> None:
        columns = list(ordered_columns(self._corpus))[:_MOST_COLUMNS]
        values = [*(spelling.format(column) for column, spelling in product(columns, _SPELLINGS)), *_SORTS_BY_NAME]
        orders = [sign + column for column in columns for sign in ("", "-")]
        [plain] = self._ask(self._found.spec, self._broad[:1])
        for name, tried in self._with_each(_SORT_NAMES, SORT) if columns else ():
            firsts = self._ask(tried, [self._broad[0].with_params({SORT: value}) for value in values])
            sorts: dict[str, str] = {}  # by column and direction, the first value that gives it
            for value in (
                value for value, first in zip(values, firsts, strict=True) if first.hits not in ([], plain.hits)
            ):
                answers = self._ask(tried, [query.with_params({SORT: value}) for query in self._broad])
                if by := next((by for by in orders if all(self._is_sorted(answer, by) for answer in answers)), None):
                    sorts.setdefault(by, value)
            if sorts:
                self._found.spec = tried
                named = {value: by for by, value in sorts.items()}
                self._name_in_the_rules("sorts", named, f'The parameter "{name}" sorts the hits: {listed(named, 10)}.')
                return

    def _is_sorted(self, answer: Answer, by: str) -> bool:
        column = self._corpus.required(sort_column(by))
        values = [
            value
            for hit in answer.hits
            if hit.id in self._row_of
            for value in members(column.values[self._row_of[hit.id]])[:1]
        ]
        return len(set(values)) >= _FEWEST_VALUES and values == sorted(values, reverse=by.startswith("-"))

    def _may_filter(self, name: str) -> bool:
        is_free = name not in (*self._corpus.source.param_fields, "query", "k", "vector", "offset", SORT)
        return is_free and name.isidentifier() and name.isascii() and self._corpus.column(name) is not None

    def _with_each(self, names: Sequence[str], placeholder: str) -> Iterator[tuple[str, TargetSpec]]:
        """Yields the target with a place for the value under each name. A function or a program gets it by ours."""
        spec = self._found.spec
        spec = spec if placeholder in ("k", "offset") else replace(spec, optional=(*spec.optional, placeholder))
        table: Mapping[str, Any] = spec.table
        if spec.kind != "http" or placeholder in placeholders([table["url"], table.get("body")]):
            yield placeholder, spec
            return
        for name in names:
            if isinstance(table.get("body"), Mapping):
                yield name, replace(spec, table={**table, "body": {**table["body"], name: f"{{{placeholder}}}"}})
                continue
            address, _, query = table["url"].partition("?")
            others = [pair for pair in query.split("&") if pair and not pair.startswith(f"{name}=")]
            yield (
                name,
                replace(spec, table={**table, "url": f"{address}?{'&'.join([*others, f'{name}={{{placeholder}}}'])}"}),
            )

    def _adopt(self, spec: TargetSpec, what: str, value: str, sentence: str) -> None:
        self._found.spec = spec
        self._found.guesses[what] = Guess(value, sentence)

    def _name_in_the_rules(self, key: str, value: object, sentence: str) -> None:
        self._found.rules[key] = value
        self._found.guesses[key] = Guess(value, sentence)

    def _ask(self, spec: TargetSpec, queries: Sequence[Query]) -> list[Answer]:
        with open_target(spec) as target:
            return [answer for _, answer in TargetSession(target).experiment(queries, lambda query: query)]
