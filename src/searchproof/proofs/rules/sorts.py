"""`sort-broken`: each of `sorts` orders the page and the pages by its column, and finds the same rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec import structs

from searchproof.config.rules import SORT, sort_column
from searchproof.core.gates import nearly_all
from searchproof.core.search import Answer, Hit, Query, as_text
from searchproof.core.wording import listed
from searchproof.files.rows import cell_text
from searchproof.proofs.rules.experiments import answered_groups, confirm_violations
from searchproof.proofs.rules.order import out_of_sort
from searchproof.proofs.rules.rows import HitRows
from searchproof.proofs.rules.tally import RuleTally, Seen, Violation
from searchproof.proofs.rules.totals import COUNTABLE, HitCounter

_QUERIES = 40


@dataclass(frozen=True)
class SortChecks:
    columns: Mapping[str, str]  # by the value of the parameter
    rows: HitRows
    tally: RuleTally
    is_forbidden: Callable[[Query, Hit], bool]  # such a hit breaks a rule of its own

    def check_the_page(self, query: Query, hits: Sequence[Hit]) -> None:
        if (by := self._column_of(query)) and len(hits) > 1:
            self.tally.checked += 1
            for violation in self._out_of_order(query, hits, by, "the-page"):
                self.tally.add(violation)

    def experiment(self, counter: HitCounter, queries: Sequence[Query], *, same_rows: bool) -> None:
        """Each sort is asked for as deep as can be counted, beside the same query without it.

        Without `same_rows`, the hits may depend on how many are asked for, so only each page is checked.
        """
        client, plain = counter.client, [query for query in queries if SORT not in (query.params or ())][:_QUERIES]
        deep = [structs.replace(query, k=max(query.k, COUNTABLE)) for query in plain]
        is_refused = bool(deep) and not answered_groups(client, "sort", [deep[:1]], may_refuse=True)
        pairs = [
            [query, query.with_params({SORT: value})]
            for query in (plain if is_refused else deep)
            for value in self.columns
        ]
        answered = answered_groups(client, "sort", pairs)

        def other_rows(pair: Sequence[Query], answers: Sequence[Answer]) -> list[Violation]:
            return list(self._other_rows(counter, pair[1], *answers))

        suspects = [pair for pair, answers in answered if same_rows and other_rows(pair, answers)]
        confirm_violations(client, "sort", suspects, other_rows, self.tally)
        firsts = [query.with_params({SORT: value}) for query in plain if same_rows for value in self.columns]
        groups = [
            [first, structs.replace(first, offset=first.k) if counter.pages else structs.replace(first, k=2 * first.k)]
            for first in firsts
        ]
        suspects = [
            group
            for group, answers in answered_groups(client, "sort", groups, may_refuse=True)
            if self._across_pages(group, answers)
        ]
        confirm_violations(client, "sort", suspects, self._across_pages, self.tally)
        self.tally.seen = next(self._patterns(answered), None) if self.tally.violations else None

    def _other_rows(self, counter: HitCounter, query: Query, plain: Answer, in_order: Answer) -> Iterator[Violation]:
        family_of = self.rows.index.family_of
        for has, lacks, detail in (
            (plain, in_order, "is lost with the sort"),
            (in_order, plain, "is found only with the sort"),
        ):
            if counter.ends.has_ended(len(lacks.hits), query.k, 1):
                held = {family_of(hit.id) for hit in lacks.hits}
                others = (
                    hit for hit in has.hits if family_of(hit.id) not in held and not self.is_forbidden(query, hit)
                )
                yield from (Violation(query, hit.id, detail, "other-rows") for hit in others)

    def _across_pages(self, group: Sequence[Query], answers: Sequence[Answer]) -> list[Violation]:
        """Nothing that follows the first page may belong on it."""
        first, by = answers[0].hits, self._column_of(group[0])
        shown = {hit.id for hit in first}
        later = [hit for hit in answers[1].hits if hit.id not in shown]
        return list(self._out_of_order(group[1], [*first[-1:], *later[:1]], by, "across-pages")) if by else []

    def _out_of_order(self, query: Query, hits: Sequence[Hit], by: str, reason: str) -> Iterator[Violation]:
        """If the rows are in order and only the values that the hits show are not, the sort is not at fault."""
        may_lag, name = self.tally.may_be_pending, sort_column(by)
        if not any(out_of_sort(hits, by, self.rows.column(hits, name))):
            return
        for above, hit, detail in out_of_sort(hits, by, self.rows.shown_column(hits, name)):
            if may_lag and may_lag(above.id):
                yield Violation(query, above.id, f"stands above {hit.id}, which {detail}", reason)
            else:
                yield Violation(query, hit.id, detail, reason)

    def _patterns(self, answered: Sequence[tuple[Sequence[Query], list[Answer]]]) -> Iterator[Seen]:
        broken = [(query, plain, own) for (_, query), (plain, own) in answered if self._is_broken(query, own.hits)]
        values = listed(dict.fromkeys(f"sort={(query.params or {})[SORT]}" for query, _, _ in broken))
        tests: dict[str, tuple[str, Callable[[Query, Answer, Answer], bool]]] = {
            "ignored": (
                "has no effect: the hits stay in relevance order",
                lambda _, plain, own: _ids(plain) == _ids(own),
            ),
            "reversed": ("runs the other way", lambda query, _, own: not self._is_broken(query, own.hits[::-1])),
            "as-text": (
                "compares numbers as text, so 10 comes before 9",
                lambda query, _, own: self._is_as_text(query, own),
            ),
        }
        for name, (words, holds) in tests.items():
            if nearly_all(sum(holds(*one) for one in broken), len(broken)):
                yield Seen(name, f"The sort {words} ({values}).")
        if self.tally.all_are("across-pages"):
            yield Seen("each-page", "Each page is sorted by itself, so later pages have hits that belong on the first.")
        if self.tally.all_are("other-rows"):
            yield Seen("other-rows", "A sort changes which rows are found.")

    def _is_broken(self, query: Query, hits: Sequence[Hit]) -> bool:
        return any(self._out_of_order(query, hits, str(self._column_of(query)), ""))

    def _is_as_text(self, query: Query, answer: Answer) -> bool:
        texts = list(
            map(cell_text, self.rows.shown_column(answer.hits, sort_column(str(self._column_of(query)))).cells)
        )
        return sorted(texts) in (texts, texts[::-1])

    def _column_of(self, query: Query) -> str | None:
        return self.columns.get(as_text(query.params[SORT])) if query.params and SORT in query.params else None


def _ids(answer: Answer) -> list[str]:
    return [hit.id for hit in answer.hits]
