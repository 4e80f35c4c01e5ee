"""`total-wrong`: a total is the number of hits that can be reached, whatever the page, the sort or the filter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from msgspec import structs

from searchproof.analysis.ranking import ListEnds
from searchproof.core.search import Answer, Query, Total
from searchproof.proofs.rules.asking import RuleClient
from searchproof.proofs.rules.experiments import answered_groups, confirm_violations
from searchproof.proofs.rules.tally import RuleTally, Seen, Violation

COUNTABLE = 200  # hits; many targets give no larger page
_TOO_LOW, _TOO_HIGH = "too-low", "too-high"


def check_the_page(query: Query, answer: Answer, tally: RuleTally, path: str | None) -> None:
    """A total cannot be less than the hits that were seen. `path` is the target's key `total`, if it has one."""
    total, seen = answer.total, query.offset + len(answer.hits)
    if not (answer.hits and answer.whole and (total or path)) or (total and total.relation == "estimate"):
        return
    tally.checked += 1
    if total is None:
        tally.add(Violation(query, None, f"the reply has no total at {path}", "missing"))
    elif total.hits < seen and total.relation != "at-least":
        tally.add(Violation(query, None, f"the total is {total}, and there are {seen:,} hits or more", _TOO_LOW))


@dataclass(frozen=True)
class HitCounter:
    """Counts a query's hits, by one long page if the target gives one, and else by paging."""

    client: RuleClient
    pages: bool
    ends: ListEnds

    def count(self, query: Query, most: int) -> Total | None:
        """Returns how many hits there are, or at least, if that is `most`. Returns None if nothing was answered."""
        reached = 0
        for size in dict.fromkeys([max(most, query.k), query.k]):
            while answer := self._page(structs.replace(query, k=size, offset=reached)):
                reached += len(answer.hits)
                if self.ends.has_ended(len(answer.hits), size, query.k):
                    return Total(reached)
                if reached >= most or not self.pages:
                    return Total(reached, "at-least")
        return Total(reached, "at-least") if reached else None

    def _page(self, query: Query) -> Answer | None:
        [answer] = self.client.ask("count", [query], may_refuse=True)
        return answer if answer.whole else None


class TotalChecks:
    def __init__(self, counter: HitCounter, tally: RuleTally) -> None:
        self._counter, self._client, self._tally = counter, counter.client, tally
        self._wrong: dict[str, tuple[int, Total, int]] = {}  # by query: its total, what was counted, and its page

    def against_the_hits(self, queries: Sequence[Query]) -> None:
        groups = [[query] for query in queries]
        suspects = [
            group for group, answers in answered_groups(self._client, "total", groups) if self._miscount(group, answers)
        ]
        confirm_violations(self._client, "total", suspects, self._miscount, self._tally)

    def against_each_other(self, pairs: Sequence[Sequence[Query]], reason: str) -> None:
        """Each pair is a query, and the same with another page or sort, or with a filter that its first hit matches."""

        def judge(pair: Sequence[Query], answers: Sequence[Answer]) -> list[Violation]:
            one, other = (answer.total for answer in answers)
            if not (one and other and one.relation == other.relation == "exact" and answers[1].hits):
                return []
            is_wrong = other.hits > one.hits if reason == "filter" else other.hits != one.hits
            detail = (
                f"the total is {other}, and {one} {'on the first page' if reason == 'page' else f'with no {reason}'}"
            )
            return [Violation(pair[1], None, detail, f"changes-with-the-{reason}")] * is_wrong

        suspects = [
            pair
            for pair, answers in answered_groups(self._client, "total", pairs, may_refuse=True)
            if judge(pair, answers)
        ]
        confirm_violations(self._client, "total", suspects, judge, self._tally)

    def name_what_was_seen(self) -> None:
        self._tally.seen = next(self._patterns(), None) if self._tally.violations else None

    def _miscount(self, group: Sequence[Query], answers: Sequence[Answer]) -> list[Violation]:
        query, total = group[0], answers[0].total
        self._wrong.pop(repr(query), None)
        counted = self._counted(query, answers[0], total) if total and total.relation != "estimate" else None
        if total is None or counted is None:
            return []
        is_too_low = counted.hits > total.hits and total.relation != "at-least"
        is_too_high = counted.hits < total.hits and counted.relation == "exact" and total.relation != "at-most"
        if not (is_too_low or is_too_high):
            return []
        self._wrong[repr(query)] = total.hits, counted, len(answers[0].hits)
        detail = f"the total is {total}, and the number of hits is {counted}"
        return [Violation(query, None, detail, _TOO_LOW if is_too_low else _TOO_HIGH)]

    def _counted(self, query: Query, first: Answer, total: Total) -> Total | None:
        """Of a total that is too large to count, it is only asked whether a hit lies past it."""
        if self._counter.ends.has_ended(len(first.hits), query.k, query.k):
            return Total(len(first.hits))
        counted = self._counter.count(query, min(COUNTABLE, 2 * total.hits + query.k))
        if counted and counted.relation != "exact" and counted.hits <= total.hits and self._counter.pages:
            [past] = self._client.ask("count", [structs.replace(query, offset=total.hits)], may_refuse=True)
            return Total(total.hits + len(past.hits), "at-least") if past.hits else counted
        return counted

    def _patterns(self) -> Iterator[Seen]:
        wrong = list(self._wrong.values())
        totals = {total for total, _, _ in wrong}
        if wrong and all(total == page < counted.hits for total, counted, page in wrong):
            yield Seen("page-size", "The total counts only the hits on the page.")
        if len(wrong) > 1 and len(totals) == 1 and all(total < counted.hits for total, counted, _ in wrong):
            yield Seen("capped", f"Totals stop at {min(totals):,}.", {"limit": min(totals)})
        if len(wrong) > 2 and len(totals) == 1:
            yield Seen("constant", f"The total is {min(totals):,} for every query.", {"total": min(totals)})
        exact = [(total, counted.hits) for total, counted, _ in wrong if counted.relation == "exact" and counted.hits]
        if len(exact) > 2 and len(excess := {total - hits for total, hits in exact}) == 1:
            by = min(excess)
            yield Seen("offset", f"Totals are always {abs(by):,} too {'high' if by > 0 else 'low'}.", {"by": by})
        if exact and all(total > hits for total, hits in exact):
            times = median(total / hits for total, hits in exact)
            yield Seen(_TOO_HIGH, f"Totals count rows that are never shown: {times:.2g} times the hits, at the median.")
        for reason in ("page", "sort", "filter"):
            if self._tally.all_are(f"changes-with-the-{reason}"):
                yield Seen(
                    f"changes-with-the-{reason}",
                    f"The total {'rises' if reason == 'filter' else 'changes'} with the {reason}.",
                )
