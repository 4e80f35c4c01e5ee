"""Sends each case to the target and makes its raw record. Every figure is computed from the records and the corpus."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain

from msgspec import Struct, structs

from searchproof.analysis.matching import TOP, Hits, Matcher
from searchproof.analysis.ranking import ListEnds, may_be_capped
from searchproof.core.errors import InputError
from searchproof.core.limits import MAX_K
from searchproof.core.search import Answer, Failure, Query, as_text
from searchproof.proofs.recall.baseline.standing import CLEAR, Standing, StandingReader, is_excused
from searchproof.proofs.recall.cases.case import Case
from searchproof.runner.session import Deep, confirm, usual_outcomes
from searchproof.runner.sessions import SearchSession

_MAPPING_CHECKS = 20  # if this many answers have hits and none is from the corpus, the id mapping is wrong


class Deeper(Struct, frozen=True, gc=False, omit_defaults=True):
    """What a second, deeper query showed of a case that the first did not find."""

    rank: int  # 0 if it was absent there too
    buried: bool = False  # only rows with its words were above it, for as far as the target would go


class CaseRecord(Struct, frozen=True, gc=False, omit_defaults=True):
    n: int  # the case's place in the plan
    case: Case
    hits: Hits
    latency_ms: float = 0.0
    tier: str | None = None
    failure: Failure | None = None  # a partial answer has one too
    deeper: Deeper | None = None
    standing: Standing = CLEAR  # only where a baseline is read or saved
    came_back: "CaseRecord | None" = None  # a later try, on which it was in the top three or excused


@dataclass(frozen=True)
class Collector:
    cases: Sequence[Case]
    alike: Sequence[int]  # for each case, the rows that its words cannot tell apart
    matcher: Matcher
    k: int
    reader: StandingReader
    guarded: bytes | bytearray  # for each case, whether to miss it would count against the baseline
    was_tied: bytes | bytearray
    saving: bool = False
    ends: ListEnds = field(default_factory=ListEnds)
    note_control: Callable[[CaseRecord], None] | None = None  # gets the control's record first, and sets those two

    def records(self, session: SearchSession, numbers: Iterable[int]) -> Generator[CaseRecord, None, None]:
        """Yields a record for each of these cases. One that a baseline would count is confirmed, and comes last."""
        doubtful = []
        with closing(self._ask(session, numbers)) as records:
            for record in records:
                if self._is_doubtful(record):
                    doubtful.append(record)
                else:
                    yield record
        yield from self._confirmed(session, doubtful)

    def _is_doubtful(self, record: CaseRecord) -> bool:
        """A case in second or third place may be there only because a hit above it failed to come."""
        if self.saving:
            return record.failure is None and self.matcher.rank(record.case, record.hits) != 1
        if self.note_control and record.failure:
            return record.failure.is_a_refusal
        return bool(self.guarded[record.n]) and self._is_miss(record)

    def _confirmed(self, session: SearchSession, doubtful: list[CaseRecord]) -> Iterator[CaseRecord]:
        def again(records: list[CaseRecord]) -> Iterator[tuple[CaseRecord, CaseRecord]]:
            first = {record.n: record for record in records}
            return ((first[later.n], later) for later in self._ask(session, [record.n for record in records]))

        def otherwise(records: list[CaseRecord]) -> Iterator[tuple[CaseRecord, CaseRecord]]:
            for record, later in again(records):
                is_unknown = later.failure and later.failure.outage and self.guarded[record.n] and self._is_miss(record)
                is_answered_now = record.failure and not later.failure
                if is_unknown or is_answered_now or not (later.failure or self._agree(record, later)):
                    yield record, later

        varying = []
        for record, later in list(confirm(doubtful, otherwise)):
            if later is None:
                yield record
            elif record.failure:
                yield later
            elif later.failure:  # an outage must not cost a case
                yield structs.replace(record, failure=later.failure)
            elif self.guarded[record.n] or not self.saving:
                yield self._as_flaky(record, later)
            else:
                varying.append((record, later))
        usual = usual_outcomes([record for record, _ in varying], again, self._agree)
        for (record, later), mostly in zip(varying, usual, strict=True):
            yield mostly if mostly and self._is_miss(mostly) else self._as_flaky(record, later)

    def _agree(self, one: CaseRecord, other: CaseRecord) -> bool:
        return self._is_miss(one) == self._is_miss(other)

    def _as_flaky(self, first: CaseRecord, later: CaseRecord) -> CaseRecord:
        return structs.replace(first, came_back=later) if self._is_miss(first) else first

    def _is_miss(self, record: CaseRecord) -> bool:
        rank = record.deeper.rank if record.deeper else self.matcher.rank(record.case, record.hits)
        if record.failure or (0 < rank <= TOP and not record.deeper):
            return False
        return not is_excused(rank, record.standing, was_tied=bool(self.was_tied[record.n]))

    def _ask(self, session: SearchSession, numbers: Iterable[int]) -> Generator[CaseRecord, None, None]:
        """Yields a record for each case. Those that need a deeper query come last."""
        cases, k = self.cases, self.k
        waiting: list[tuple[CaseRecord, int]] = []
        short: list[CaseRecord] = []  # whether its list has ended is known only from the other answers
        with closing(session.ask(numbers, lambda n: Query(cases[n].query, k, cases[n].params))) as answers:
            for n, answer in answers:
                record = self._record(n, answer)
                if record.failure is None and (depth := self._next_depth(record, record.hits, k)):
                    waiting.append((record, depth))
                elif self.reader.match and self.guarded[n] and not self.matcher.rank(record.case, record.hits):
                    short.append(record)
                else:
                    yield record
        yield from (self._placed(record, record.hits, 0, k) for record in short)

        def hits_of(record: CaseRecord, deep: Deep[Answer]) -> Hits:
            return self.matcher.read(record.case, deep.answer.hits[: deep.depth])

        deeper = session.ask_deeper(
            waiting,
            lambda record, depth: Query(record.case.query, depth, record.case.params),
            lambda record, deep: self._next_depth(record, hits_of(record, deep), deep.depth) > 0,
        )
        yield from (self._with_deeper(record, deep, hits_of(record, deep)) for record, deep in deeper)

    def _placed(self, record: CaseRecord, hits: Hits, rank: int, depth: int) -> CaseRecord:
        has_ended = self.ends.has_ended(len(hits.ids), depth, self.k)
        return structs.replace(record, standing=self.reader.standing(record.case, hits, rank, has_ended=has_ended))

    def _record(self, n: int, answer: Answer) -> CaseRecord:
        case, tier = self.cases[n], answer.meta.get("tier")
        if answer.control and self.note_control:
            hits = self.matcher.read(case, answer.control.hits[: self.k])
            standing = self.reader.standing(case, hits, self.matcher.rank(case, hits))
            self.note_control(CaseRecord(n, case, hits, failure=answer.control.trouble, standing=standing))
        hits = self.matcher.read(case, answer.hits[: self.k])
        tier = None if tier is None else as_text(tier)
        standing = CLEAR
        self.ends.note(len(hits.ids))
        if self.saving or self.guarded[n]:
            rank = self.matcher.rank(case, hits)
            if rank > 1 or (rank and self.saving):
                standing = self.reader.standing(case, hits, rank)
        return CaseRecord(n, case, hits, answer.latency_ms, tier, answer.trouble, standing=standing)

    def _next_depth(self, record: CaseRecord, hits: Hits, depth: int) -> int:
        """Returns how many hits to ask for next, or 0 if no deeper query is needed.

        A right hit can be pushed off a full page in two ways. A tie, or rows that match as well, may go on past it, and
        then the depth grows tenfold. Or the row has identical copies: with 25 of them and k = 10, the depth is 35.
        """
        if len(hits.ids) < depth or depth == MAX_K:
            return 0
        case, alike = record.case, self.alike[record.n]
        if self.guarded[record.n] and self.matcher.rank(case, hits):
            return 0
        if self.guarded[record.n] and self.reader.may_lie_deeper(
            case, hits, depth, was_tied=bool(self.was_tied[record.n])
        ):
            deeper = 10 * depth
        elif alike > 1 and depth < self.k + alike and not self.matcher.accepts_any_alike(case):
            deeper = self.k + alike
        else:
            return 0
        return 0 if self.matcher.rank(case, hits) else min(MAX_K, deeper)

    def _with_deeper(self, record: CaseRecord, deep: Deep[Answer], hits: Hits) -> CaseRecord:
        if failure := deep.answer.trouble:
            # Many targets refuse a large k, and then the first answer stands. But an outage must not cost a case.
            in_doubt = self.guarded[record.n] and not failure.is_a_refusal
            return (
                structs.replace(record, failure=failure) if in_doubt else self._placed(record, record.hits, 0, self.k)
            )
        rank, seen = self.matcher.rank(record.case, hits), len(hits.ids)
        # A list that ends among the identical rows, at a round number, has met the target's page limit.
        cut_short = seen < self.alike[record.n] and (seen < self.k or may_be_capped(seen, self.k))
        above = rank - 1 if rank else seen
        buried = (rank > 0 or cut_short) and self.matcher.all_alike(record.case, hits, above)
        return self._placed(structs.replace(record, deeper=Deeper(rank, buried)), hits, rank, deep.depth)


def spread_first(size: int) -> Iterator[int]:
    """Yields every case number.

    The first few span the corpus, so that one missing part is not taken for a wrong id mapping.
    """
    step = max(1, size // _MAPPING_CHECKS)
    return chain(range(0, size, step), (n for n in range(size) if n % step))


def check_mapping(records: Iterator[CaseRecord], matcher: Matcher, target: str) -> Iterator[CaseRecord]:
    """Yields the same records. Raises if the first answers show that the target's hits are not the corpus's rows."""
    unmatched: list[CaseRecord] = []
    for record in records:
        if record.hits.ids and _matches_corpus(record, matcher):
            yield record
            yield from records
            return
        if record.hits.ids and not record.failure:
            unmatched.append(record)
        if len(unmatched) == _MAPPING_CHECKS:
            break
        yield record
    if unmatched:
        raise _mismatch(unmatched[0], matcher, target)


def finds_anything(session: SearchSession, collector: Collector, target: str) -> bool:
    """Returns whether the target has hits for a few rows typed exactly. It is asked after a run with no hits."""
    index = collector.matcher.index
    sampled = collector.cases[:: max(1, len(collector.cases) // _MAPPING_CHECKS)]
    texts = [(case, index.text_of(case.row) or case.text) for case in sampled]
    exact = [Case(text, case.row, text, params=case.params) for case, text in texts if text and text != case.query]
    probe = replace(
        collector, cases=exact, alike=[1] * len(exact), guarded=bytes(len(exact)), saving=False, note_control=None
    )
    records = list(check_mapping(probe.records(session, range(len(exact))), collector.matcher, target))
    return any(record.hits.ids for record in records)


def _matches_corpus(record: CaseRecord, matcher: Matcher) -> bool:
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
