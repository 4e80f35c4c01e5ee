"""Asks the target, and makes one raw record of each case. Nothing else here talks to a target."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass

from msgspec import structs

from searchproof.analysis.matching import Hits, Matcher
from searchproof.analysis.ranking import repeated_ids
from searchproof.analysis.ties import USUAL_TIES
from searchproof.core.limits import MAX_K
from searchproof.core.search import Answer, Query, as_text
from searchproof.proofs.recall.cases import TOP, Case, ties_with_third
from searchproof.proofs.recall.records import Deeper, Record
from searchproof.runner.asker import Asker


@dataclass(frozen=True)
class Probe:
    cases: Sequence[Case]
    alike: Sequence[int]  # for each case, the rows that its words cannot tell apart
    matcher: Matcher
    k: int
    guarded: bytes  # for each case, whether it passed in the baseline, so that a tie must be followed to its end

    def records(self, asker: Asker, numbers: Iterable[int]) -> Generator[Record, None, None]:
        """A record for each of these cases. Those that need a deeper query come last."""
        cases, k = self.cases, self.k
        waiting: list[tuple[Record, int]] = []
        with closing(asker.ask_all(numbers, lambda n: Query(cases[n].query, k, cases[n].params))) as answers:
            for n, answer in answers:
                record = self._record(n, answer)
                if record.failure is None and (depth := self._next_depth(record, record.hits, k)):
                    waiting.append((record, depth))
                else:
                    yield record
        while waiting:
            shared, waiting = _by_query(waiting), []
            with closing(asker.ask_all(shared, lambda pair: pair[0])) as deeper_answers:
                for (query, records), answer in deeper_answers:
                    hits = self.matcher.read(records[0].case, answer.hits[: query.k])
                    for record in records:
                        if answer.whole and (depth := self._next_depth(record, hits, query.k)):
                            waiting.append((record, depth))
                        else:
                            yield self._deepened(record, answer, hits)

    def _record(self, n: int, answer: Answer) -> Record:
        case, tier = self.cases[n], answer.meta.get("tier")
        hits = self.matcher.read(case, answer.hits[: self.k])
        repeats = len(repeated_ids(hits.ids))
        return Record(
            n, case, hits, answer.latency_ms, None if tier is None else as_text(tier), repeats, answer.trouble
        )

    def _next_depth(self, record: Record, hits: Hits, depth: int) -> int:
        """How deep to look for a case that identical rows, or a tie, may have pushed out; 0 if neither did."""
        if len(hits.ids) < depth or depth == MAX_K:
            return 0
        case, alike = record.case, self.alike[record.n]
        if self.guarded[record.n] and USUAL_TIES.may_go_on(hits.scores, TOP, depth):
            deeper = 10 * depth
        elif alike > 1 and depth < self.k + alike and not self.matcher.accepts_any_alike(case):
            deeper = self.k + alike
        else:
            return 0
        return 0 if self.matcher.rank(case, hits) else min(MAX_K, deeper)

    def _deepened(self, record: Record, answer: Answer, hits: Hits) -> Record:
        if failure := answer.trouble:
            # Many targets refuse a large k, and then the first answer stands. But an outage must not cost a case.
            in_doubt = self.guarded[record.n] and (answer.partial is not None or failure.outage)
            return structs.replace(record, failure=failure) if in_doubt else record
        rank, seen = self.matcher.rank(record.case, hits), len(hits.ids)
        # A list that ends among the identical rows, at a round number, has met the target's page limit.
        cut_short = seen < self.alike[record.n] and (seen <= self.k or seen % 10 == 0)
        buried = (rank > 0 or cut_short) and self.matcher.all_alike(record.case, hits, rank - 1 if rank else seen)
        return structs.replace(record, deeper=Deeper(rank, ties_with_third(hits, rank), buried))


def _by_query(waiting: Iterable[tuple[Record, int]]) -> list[tuple[Query, list[Record]]]:
    """Identical rows share one deeper query."""
    groups: dict[tuple[str, str, int], list[Record]] = {}
    for record, depth in waiting:
        groups.setdefault((record.case.query, repr(record.case.params), depth), []).append(record)
    return [(Query(text, depth, records[0].case.params), records) for (text, _, depth), records in groups.items()]
