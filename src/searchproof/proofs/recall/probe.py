"""Asks the target, and makes one raw record of each case. Nothing else here talks to a target."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass

from msgspec import structs

from searchproof.core.limits import MAX_K
from searchproof.core.search import Answer, Failure, Hit, Query, as_text, distinct
from searchproof.proofs.recall.cases import Case
from searchproof.proofs.recall.matching import Matcher, ties_with_third
from searchproof.proofs.recall.records import Deeper, Hits, Record
from searchproof.runner.ask import ask_all
from searchproof.targets.protocols import Target

_TIE_DEPTH = 100  # the least depth at which to look for the end of a tie; most targets allow it


@dataclass(frozen=True)
class Probe:
    cases: Sequence[Case]
    alike: Sequence[int]  # for each case, the rows that its words cannot tell apart
    matcher: Matcher
    k: int
    follow_ties: bool  # look past a tie that runs beyond k, since a baseline forgives a case that is in it
    text_field: str
    section_field: str | None

    def records(self, target: Target, numbers: Iterable[int]) -> Generator[Record, None, None]:
        """A record for each of these cases. Those that need a second, deeper query come last."""
        cases, k = self.cases, self.k
        waiting: dict[tuple[str, str, int], list[Record]] = {}  # identical rows share one deeper query
        with closing(ask_all(target, numbers, lambda n: Query(cases[n].query, k, cases[n].params))) as answers:
            for n, answer in answers:
                record = self._record(n, answer)
                if depth := self._second_depth(record):
                    waiting.setdefault((record.case.query, repr(record.case.params), depth), []).append(record)
                else:
                    yield record
        deeper = [(Query(text, depth, each[0].case.params), each) for (text, _, depth), each in waiting.items()]
        with closing(ask_all(target, deeper, lambda pair: pair[0])) as second_answers:
            for (query, records), answer in second_answers:
                hits = self._hits(records[0].case, distinct(answer.hits)[: query.k])
                for record in records:
                    yield self._deepened(record, answer, hits)

    def _record(self, n: int, answer: Answer) -> Record:
        case, hits = self.cases[n], answer.hits
        repeats = len(hits) - len({hit.id for hit in hits})
        failure = answer.failure or (None if answer.partial is None else Failure("partial", answer.partial))
        tier = answer.meta.get("tier")
        ranking = self._hits(case, (distinct(hits) if repeats else hits)[: self.k])
        return Record(n, case, ranking, answer.latency_ms, None if tier is None else as_text(tier), repeats, failure)

    def _hits(self, case: Case, hits: list[Hit]) -> Hits:
        catalog = self.matcher.catalog
        texts, sections = {}, {}
        for hit in hits:
            if not hit.fields:
                continue
            text = hit.field(self.text_field) or hit.field("text")
            if text and text != catalog.text_of(hit.id):
                texts[hit.id] = text
            if case.section is not None and (hit.id in texts or catalog.section_of(hit.id) is None):
                section = hit.field(self.section_field or "section") or hit.field("section")
                sections |= {hit.id: section.strip()} if section else {}
        return Hits([hit.id for hit in hits], [hit.score for hit in hits], texts or None, sections or None)

    def _second_depth(self, record: Record) -> int:
        """How deep to look for a case that identical rows, or a tie, may have pushed out; 0 if neither did."""
        hits, alike = record.hits, self.alike[record.n]
        if len(hits.ids) < self.k or record.failure:
            return 0
        tied = self.follow_ties and (self.k == 3 or ties_with_third(hits, self.k)) and hits.scores[-1] is not None
        if (alike == 1 and not tied) or self.matcher.rank(record.case, hits):
            return 0
        if not tied and self.matcher.by_words and record.case.section is None and record.case.text:
            return 0  # any of the identical rows would have been right
        return min(MAX_K, max(self.k + alike, max(_TIE_DEPTH, 10 * self.k) if tied else 0))

    def _deepened(self, record: Record, answer: Answer, hits: Hits) -> Record:
        if not answer.whole:  # the first answer stands: many targets refuse a large k
            return record
        rank, seen = self.matcher.rank(record.case, hits), len(hits.ids)
        # A list that ends among the identical rows, at a round number, has met the target's page limit.
        cut_short = seen < self.alike[record.n] and (seen <= self.k or seen % 10 == 0)
        buried = (rank > 0 or cut_short) and self.matcher.all_alike(record.case, hits, rank - 1 if rank else seen)
        return structs.replace(record, deeper=Deeper(rank, ties_with_third(hits, rank), buried))
