"""Asks for more hits than a case does: to record what lies below its page, and to find a hit that has left it."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any, NamedTuple

from msgspec import structs

from searchproof.analysis.ranking import Entry, ListEnds, tied_beyond
from searchproof.config.contract import RankingRule
from searchproof.core.limits import MAX_K
from searchproof.core.search import Failure
from searchproof.proofs.contract.endpoints.callers import Caller
from searchproof.proofs.contract.store.canonical import canonical, decode
from searchproof.proofs.contract.store.golden import GoldenRecord
from searchproof.proofs.contract.suites.answers import entries, ranked, ties_of
from searchproof.proofs.contract.suites.suite import Suite
from searchproof.runner.session import Deep

_LIVE_EXTRA_DEPTH = 40


class Beyond(NamedTuple):
    """What a deeper answer adds to a record."""

    depth: int
    tied: list[Any]
    below: list[Any] | None


class DeepRanking(NamedTuple):
    hits: list[Entry]
    is_whole: bool  # the list ended, and was not cut off


def depth_of(suite: Suite, case: bytes, *, live: bool) -> int | None:
    """Returns how deep a case is recorded. On live data, any case that says how many hits it wants goes deeper."""
    if suite.ranking is None or suite.ranking.record_depth:
        return suite.ranking.record_depth if suite.ranking else None
    k = suite.page_size(decode(case)) if live else None
    return k and min(k + _LIVE_EXTRA_DEPTH, MAX_K)


def look_deeper(
    caller: Caller, records: Iterable[GoldenRecord], *, live: bool
) -> Generator[tuple[bytes, GoldenRecord | Failure, Beyond | None], None, None]:
    """Yields the case and the deeper answer of each record that needs one, and what that adds if it has more hits."""
    suite, rule = caller.suite, caller.suite.ranking
    if rule is None or not (rule.record_depth or live):
        return
    depths = ((record, depth_of(suite, bytes(record.args), live=live)) for record in records)
    cut_off = ((record, depth) for record, depth in depths if depth and _may_be_cut_off(record, suite, depth, live))
    with closing(caller.ask(cut_off, lambda pair: _at_depth(bytes(pair[0].args), rule, pair[1]))) as answers:
        for (record, depth), answer in answers:
            beyond = None if isinstance(answer, Failure) else beyond_of(record, answer, depth, rule, with_below=live)
            yield bytes(record.args), answer, beyond


def beyond_of(
    record: GoldenRecord, deeper: GoldenRecord, depth: int, rule: RankingRule, *, with_below: bool
) -> Beyond | None:
    page, deep = ranked(record, rule) or [], ranked(deeper, rule) or []
    if len(deep) <= len(page):
        return None
    tied = [entry.hit for entry in tied_beyond(page, deep, ties_of(rule))]
    return Beyond(depth, tied, _below(page, deep) if with_below else None)


def with_beyond(record: GoldenRecord, beyond: Beyond | None) -> GoldenRecord:
    return structs.replace(record, **beyond._asdict()) if beyond else record


def ties_beyond(record: GoldenRecord, deeper: GoldenRecord, rule: RankingRule) -> list[Any]:
    """Returns the hits of a deeper recording that tie with the record's last."""
    further = [*(ranked(deeper, rule) or ()), *(entries(deeper.tied, rule) or ())]
    return [entry.hit for entry in tied_beyond(ranked(record, rule) or [], further, ties_of(rule))]


def recorded_below(record: GoldenRecord, rule: RankingRule) -> list[Entry]:
    """Returns the hits that were recorded past the page."""
    if record.below is None:
        return entries(record.tied, rule) or []
    return [Entry(name, 0, score, None, tuple(sort)) for name, score, *sort in record.below]


def search_deeper(
    caller: Caller, depths: Mapping[bytes, int], go_on: Callable[[bytes, list[Entry]], bool], ends: ListEnds
) -> Iterator[tuple[bytes, DeepRanking | Failure | None]]:
    """Yields the deepest ranking that the target gave, None if it gave none, or the outage that prevented one.

    It goes deeper for as long as `go_on` says, and the list is full.
    """
    rule = caller.suite.ranking
    if rule is None:
        return

    def hits_of(answer: GoldenRecord | Failure) -> list[Entry] | None:
        return ranked(answer, rule) if isinstance(answer, GoldenRecord) else None

    def may_go_on(case: bytes, deep: Deep[GoldenRecord | Failure]) -> bool:
        hits = hits_of(deep.answer) or []
        return len(hits) >= deep.depth and go_on(case, hits)

    for case, (answer, depth) in caller.ask_deeper(
        depths.items(), lambda case, depth: _at_depth(case, rule, depth), may_go_on
    ):
        if (hits := hits_of(answer)) is None:
            yield case, answer if isinstance(answer, Failure) and answer.outage else None
        else:
            k = caller.suite.page_size(decode(case)) or 1
            yield case, DeepRanking(hits, is_whole=ends.has_ended(len(hits), depth, k))


def _at_depth(case: bytes, rule: RankingRule, depth: int) -> bytes:
    return canonical(decode(case) | {rule.depth_arg: depth})


def _below(page: list[Entry], deep: list[Entry]) -> list[Any]:
    """Eight digits of a score are enough to tell a tie."""
    on_page = {entry.id for entry in page}
    below = [entry for entry in deep if entry.id not in on_page and not entry.nth]
    scores = [float(f"{entry.score:.8g}") if isinstance(entry.score, float) else entry.score for entry in below]
    return [[entry.id, score, *entry.sort] for entry, score in zip(below, scores, strict=True)]


def _may_be_cut_off(record: GoldenRecord, suite: Suite, depth: int, live: bool) -> bool:
    assert suite.ranking
    hits = ranked(record, suite.ranking)
    if not hits or len(hits) >= depth:
        return False
    k = suite.page_size(decode(record.args)) or 0
    return len(hits) >= k if live else ties_of(suite.ranking).may_go_on(hits, len(hits), k)
