"""The raw record that each case leaves. Every figure is computed from these, and the corpus."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain

from msgspec import Struct, structs

from searchproof.analysis.matching import Hits, Matcher
from searchproof.analysis.ranking import repeated_ids
from searchproof.analysis.ties import USUAL_TIES
from searchproof.core.errors import InputError
from searchproof.core.limits import MAX_K
from searchproof.core.search import Answer, Failure, Query, as_text
from searchproof.proofs.recall.cases.case import TOP, Case, ties_with_third
from searchproof.runner.client import SearchClient

_LOOKS = 20  # answers with hits, none of which fits, after which the mapping is held to be wrong


class Deeper(Struct, frozen=True, gc=False, omit_defaults=True):
    """What a second, deeper query showed of a case that the first did not find."""

    rank: int  # 0 if it was absent there too
    tied: bool = False  # its score ties with the third hit's
    buried: bool = False  # only rows with its words were above it, for as far as the target would go


class CaseRecord(Struct, frozen=True, gc=False, omit_defaults=True):
    n: int  # the case's place in the plan
    case: Case
    hits: Hits
    latency_ms: float = 0.0
    tier: str | None = None
    repeats: int = 0  # ids that came back more than once
    failure: Failure | None = None  # a partial answer has one too
    deeper: Deeper | None = None


@dataclass(frozen=True)
class Collector:
    cases: Sequence[Case]
    alike: Sequence[int]  # for each case, the rows that its words cannot tell apart
    matcher: Matcher
    k: int
    guarded: bytes  # for each case, whether it passed in the baseline, so that a tie must be followed to its end

    def records(self, client: SearchClient, numbers: Iterable[int]) -> Generator[CaseRecord, None, None]:
        """A record for each of these cases. Those that need a deeper query come last."""
        cases, k = self.cases, self.k
        waiting: list[tuple[CaseRecord, int]] = []
        with closing(client.search_all(numbers, lambda n: Query(cases[n].query, k, cases[n].params))) as answers:
            for n, answer in answers:
                record = self._record(n, answer)
                if record.failure is None and (depth := self._next_depth(record, record.hits, k)):
                    waiting.append((record, depth))
                else:
                    yield record
        while waiting:
            shared, waiting = _by_query(waiting), []
            with closing(client.search_all(shared, lambda pair: pair[0])) as deeper_answers:
                for (query, records), answer in deeper_answers:
                    hits = self.matcher.read(records[0].case, answer.hits[: query.k])
                    for record in records:
                        if answer.whole and (depth := self._next_depth(record, hits, query.k)):
                            waiting.append((record, depth))
                        else:
                            yield self._deepened(record, answer, hits)

    def _record(self, n: int, answer: Answer) -> CaseRecord:
        case, tier = self.cases[n], answer.meta.get("tier")
        hits = self.matcher.read(case, answer.hits[: self.k])
        repeats = len(repeated_ids(hits.ids))
        return CaseRecord(
            n, case, hits, answer.latency_ms, None if tier is None else as_text(tier), repeats, answer.trouble
        )

    def _next_depth(self, record: CaseRecord, hits: Hits, depth: int) -> int:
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

    def _deepened(self, record: CaseRecord, answer: Answer, hits: Hits) -> CaseRecord:
        if failure := answer.trouble:
            # Many targets refuse a large k, and then the first answer stands. But an outage must not cost a case.
            in_doubt = self.guarded[record.n] and (answer.partial is not None or failure.outage)
            return structs.replace(record, failure=failure) if in_doubt else record
        rank, seen = self.matcher.rank(record.case, hits), len(hits.ids)
        # A list that ends among the identical rows, at a round number, has met the target's page limit.
        cut_short = seen < self.alike[record.n] and (seen <= self.k or seen % 10 == 0)
        buried = (rank > 0 or cut_short) and self.matcher.all_alike(record.case, hits, rank - 1 if rank else seen)
        return structs.replace(record, deeper=Deeper(rank, ties_with_third(hits, rank), buried))


def _by_query(waiting: Iterable[tuple[CaseRecord, int]]) -> list[tuple[Query, list[CaseRecord]]]:
    """Identical rows share one deeper query."""
    groups: dict[tuple[str, str, int], list[CaseRecord]] = {}
    for record, depth in waiting:
        groups.setdefault((record.case.query, repr(record.case.params), depth), []).append(record)
    return [(Query(text, depth, records[0].case.params), records) for (text, _, depth), records in groups.items()]


def spread_first(size: int) -> Iterator[int]:
    """Every case number. The first few span the corpus, so that one missing part is not taken for the whole."""
    step = max(1, size // _LOOKS)
    return chain(range(0, size, step), (n for n in range(size) if n % step))


def unless_mismatched(records: Iterator[CaseRecord], matcher: Matcher, target: str) -> Iterator[CaseRecord]:
    """The same records, unless the first hits show that the target and the corpus do not meet."""
    strangers: list[CaseRecord] = []
    for record in records:
        if record.hits.ids and _fits(record, matcher):
            yield record
            yield from records
            return
        strangers += [record] if record.hits.ids and not record.failure else []
        if len(strangers) == _LOOKS:
            break
        yield record
    if strangers:
        raise _mismatch(strangers[0], matcher, target)


def finds_anything(client: SearchClient, collector: Collector, target: str) -> bool:
    """After a run without one hit: whether the target has any even for rows typed as they stand."""
    index = collector.matcher.index
    some = collector.cases[:: max(1, len(collector.cases) // _LOOKS)]
    texts = [(case, index.text_of(case.row) or case.text) for case in some]
    plain = [Case(text, case.row, text, params=case.params) for case, text in texts if text and text != case.query]
    records = replace(collector, cases=plain, alike=[1] * len(plain), guarded=bytes(len(plain))).records(
        client, range(len(plain))
    )
    return _any_hits(unless_mismatched(records, collector.matcher, target))


def _any_hits(records: Iterable[CaseRecord]) -> bool:
    return sum(len(record.hits.ids) for record in records) > 0


def _fits(record: CaseRecord, matcher: Matcher) -> bool:
    case, hits, index = record.case, record.hits, matcher.index
    if _only_by_section(case):
        return any(matcher.section_of(hits, hit) for hit in hits.ids)
    if index.corpus is None:
        return case.row is not None or hits.texts is not None
    return matcher.meets_corpus(hits) or matcher.rank(case, hits) > 0


def _only_by_section(case: Case) -> bool:
    return case.row is None and case.text is None


def _mismatch(record: CaseRecord, matcher: Matcher, target: str) -> InputError:
    index, hits = matcher.index, record.hits
    if _only_by_section(record.case):
        return InputError(
            f"{record.case.origin} expects a section, but the hits of {target} have none.",
            'Give --corpus with --section-field, or name the hits\' field in the config: fields = { section = "..." }.',
        )
    if index.corpus is None:
        return InputError(
            f"{record.case.origin} expects certain words, but the hits of {target} carry no text.",
            'Give --corpus, or name the hits\' field in the config: fields = { text = "..." }.',
        )
    return matcher.foreign_ids(hits, target)
