"""`facet-wrong`: a value's count is what choosing it gives, and covers the hits on the page."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

from msgspec import structs

from searchproof.analysis.ordered import EMPTY, labels_of, ordered_columns
from searchproof.core.fields import members
from searchproof.core.filters import as_number
from searchproof.core.gates import nearly_all
from searchproof.core.rng import SeededRng
from searchproof.core.search import Answer, Hit, Query
from searchproof.core.wording import clip, count
from searchproof.proofs.rules.experiments import answered_groups, confirm_violations
from searchproof.proofs.rules.rows import ABSENT, HitRows
from searchproof.proofs.rules.tally import RuleTally, Seen, Violation
from searchproof.proofs.rules.totals import COUNTABLE, HitCounter

_QUERIES = 40
_ANSWERS_KEPT = 200


class FacetChecks:
    def __init__(self, rows: HitRows, filters: Sequence[str], tally: RuleTally) -> None:
        self._rows, self._filters, self._tally = rows, filters, tally
        self._values = cache(self._read_values)
        self._step_of = cache(lambda name: _common_step(self._values(name)))
        self._kept: dict[str, Answer] = {}  # by the text of a query with no filter

    def check_the_page(self, query: Query, answer: Answer, path: str) -> None:
        if not (answer.hits and answer.whole):
            return
        if not answer.facets:
            self._tally.checked += 1
            self._tally.add(Violation(query, None, f"the reply has no facets at {path}", "missing"))
            return
        if len(self._kept) < _ANSWERS_KEPT and not query.offset and self._is_unfiltered(query):
            self._kept.setdefault(query.text, answer)
        known = {name: counts for name, counts in answer.facets.items() if self._is_of_a_column(name, counts)}
        self._tally.checked += bool(known)
        for name, counts in known.items():
            by_label = {value.casefold(): times for value, times in counts.items()}
            least = min(by_label.values(), default=0)  # a facet may list only its commonest values
            for label, hits in self._holders(name, answer.hits).items():
                if by_label.get(label, least) < len(hits):
                    said = f"counts {by_label[label]:,} with" if label in by_label else "does not list"
                    shared = f"as {count(len(hits), 'hit')} on the page"
                    detail = f'has the {name} "{clip(label, 40)}", {shared}, and the facet {said} it'
                    self._tally.add(Violation(query, self._latest(hits), detail, "below-the-page"))

    def against_the_filters(self, counter: HitCounter, queries: Sequence[Query], seed: int) -> None:
        """A facet that is no filter is held to the hits themselves, where they can all be seen."""
        client = counter.client
        groups = [[query] for query in queries[:_QUERIES]]
        chosen, whole = [], []
        for [query], [answer] in answered_groups(client, "facet", groups):
            for name, counts in (answer.facets or {}).items():
                if not self._is_of_a_column(name, counts):
                    continue
                if name in self._filters:
                    chosen += [[query, query.with_params({name: value})] for value in self._some(name, counts, seed)]
                elif self._is_unfiltered(query) and not self._rows.index.collapses:
                    whole.append([structs.replace(query, k=max(query.k, COUNTABLE))])
        for pairs, judge in (
            (chosen, partial(self._against_its_filter, counter)),
            (whole, partial(self._against_all_hits, counter)),
        ):
            suspects = [
                pair
                for pair, answers in answered_groups(client, "facet", pairs, may_refuse=True)
                if judge(pair, answers)
            ]
            confirm_violations(client, "facet", suspects, judge, self._tally)

    def name_what_was_seen(self) -> None:
        self._tally.seen = next(self._patterns(), None) if self._tally.violations else None

    def _against_its_filter(
        self, counter: HitCounter, pair: Sequence[Query], answers: Sequence[Answer]
    ) -> list[Violation]:
        before, given = pair[0].params or {}, pair[1].params or {}
        name = next((name for name in given if name not in before or before[name] != given[name]), None)
        counts = {value.casefold(): times for value, times in (answers[0].facets or {}).get(name or "", {}).items()}
        said, total = counts.get(labels_of(given.get(name or ""))[0].casefold()), answers[1].total
        if name is None or said is None or (total and total.hits == said):
            return []
        found = counter.count(pair[1], min(COUNTABLE, said + pair[1].k))
        if found and found.relation != "exact" and found.hits <= said:  # too many to count
            found = total if total and total.relation == "exact" and total.hits >= found.hits else None
        if found is None or found.hits == said:
            return []
        detail = f'the facet {name} counts {said:,} for "{clip(str(given[name]), 40)}", and choosing it gives {found}'
        return [Violation(pair[0], None, detail, "too-high" if said > found.hits else "too-low")]

    def _against_all_hits(
        self, counter: HitCounter, group: Sequence[Query], answers: Sequence[Answer]
    ) -> list[Violation]:
        [query], [answer] = group, answers
        if not counter.ends.has_ended(len(answer.hits), query.k, 1) or any(map(self._may_lag, answer.hits)):
            return []
        for name, counts in (answer.facets or {}).items():
            holders = self._holders(name, answer.hits)
            for value, said in counts.items():
                if self._is_a_value(name, value) and said > (found := len(holders.get(value.casefold(), ()))):
                    detail = f'the facet {name} counts {said:,} for "{clip(value, 40)}", and {found:,} hits have it'
                    return [Violation(query, None, detail, "too-high")]
        return []

    def _patterns(self) -> Iterator[Seen]:
        answers = list(self._kept.values())
        if len({answer.hits[0].id for answer in answers}) > 2 and all(
            one.facets == answers[0].facets for one in answers
        ):
            yield Seen("constant", "The facets are the same for every query.")
        sums = [(max(sum(counts.values()) for counts in (one.facets or {}).values()), len(one.hits)) for one in answers]
        most = max((counted for counted, _ in sums), default=0)
        if 0 < most < max(hits for _, hits in sums or [(0, 0)]):
            yield Seen("first-hits", f"The facets count only the first {count(most, 'hit')}.", {"hits": most})
        if self._tally.all_are("too-low") and nearly_all(sum(counted == hits for counted, hits in sums), len(sums)):
            yield Seen("page-only", "The facets count only the hits on the page.")
        if self._tally.all_are("too-high"):
            yield Seen("too-high", "The facets count rows that are never shown.")

    def _some(self, name: str, counts: Mapping[str, int], seed: int) -> list[Any]:
        """Returns the commonest value and one other, as they are sent."""
        listed = [value for value, times in Counter(counts).most_common() if times and self._is_a_value(name, value)]
        chosen = [*listed[:1], *SeededRng(seed, name, *listed).shuffled(listed[1:])[:1]]
        return [self._values(name)[value.casefold()] for value in chosen]

    def _holders(self, name: str, hits: Sequence[Hit]) -> dict[str, list[str]]:
        holders: dict[str, list[str]] = {}
        for hit in {hit.id: hit for hit in hits if hit.id in self._rows.row_of}.values():
            value = self._rows.shown_value(hit, name)
            for label in () if value is ABSENT else dict.fromkeys(labels_of(value)):
                if label != EMPTY:
                    holders.setdefault(label.casefold(), []).append(hit.id)
        return holders

    def _latest(self, hits: Sequence[str]) -> str:
        """A row that the index may not have caught up with is the one to blame."""
        return next(filter(self._tally.may_be_pending or bool, hits), hits[0])

    def _may_lag(self, hit: Hit) -> bool:
        return hit.id not in self._rows.row_of or bool(
            self._tally.may_be_pending and self._tally.may_be_pending(hit.id)
        )

    def _is_unfiltered(self, query: Query) -> bool:
        return not any(name in self._filters for name in query.params or ())

    def _is_of_a_column(self, name: str, counts: Mapping[str, int]) -> bool:
        """Other facets have ranges, or labels of their own."""
        values = self._values(name)
        if not (values and counts):
            return bool(values)
        return any(value.casefold() in values for value in counts) and not self._may_be_a_histogram(name, counts)

    def _may_be_a_histogram(self, name: str, keys: Iterable[str]) -> bool:
        """Its keys are the starts of ranges, which rows may have as values too. They are coarser than the column's."""
        assert self._rows.corpus
        is_of_dates = ordered_columns(self._rows.corpus).get(name)
        if is_of_dates is None:
            return False
        return is_of_dates or _common_step(keys) != self._step_of(name)

    def _is_a_value(self, name: str, value: str) -> bool:
        return value.casefold() in self._values(name)

    def _read_values(self, name: str) -> dict[str, Any]:
        """Returns each value of a column as it is sent, by its label in lower case."""
        column = self._rows.in_corpus(name)
        sent = (
            member
            for cell in (column.params if column else ())
            for member in members(cell)
            if not isinstance(member, dict)
        )
        return {labels_of(value)[0].casefold(): value for value in dict.fromkeys(sent)}


def _common_step(labels: Iterable[str]) -> int:
    """Returns the greatest step of which all these numbers are multiples, in thousandths."""
    return math.gcd(*(round(1000 * number) for label in labels if (number := as_number(label))))
