"""Asks for more hits than a case does, to learn which others tie with its last one."""

from collections.abc import Generator, Iterable
from contextlib import closing
from typing import Any

from msgspec import structs

from searchproof.analysis.ranking import Entry, tied_beyond
from searchproof.analysis.ties import Ties
from searchproof.config.contract import RankingRule
from searchproof.core.search import Failure
from searchproof.proofs.contract.endpoints.callers import Caller
from searchproof.proofs.contract.store.canonical import canonical, decode
from searchproof.proofs.contract.store.golden import GoldenRecord
from searchproof.proofs.contract.suites.answers import entries, hit_lists


def look_deeper(
    caller: Caller, records: Iterable[GoldenRecord]
) -> Generator[tuple[bytes, GoldenRecord | Failure, list[Any] | None], None, None]:
    """Yields the case, the deeper answer and the tied hits of each record that may end inside a tie.

    The tied hits are None unless the deeper answer has more hits than the record.
    """
    rule = caller.suite.ranking
    if rule is None or rule.record_depth is None:
        return

    def deeper_case(record: GoldenRecord) -> bytes:
        return canonical(decode(record.args) | {rule.depth_arg: rule.record_depth})

    cut_off = (record for record in records if _may_be_cut_off(record, rule))
    with closing(caller.ask(cut_off, deeper_case)) as answers:
        for record, answer in answers:
            tied = None
            if isinstance(answer, GoldenRecord) and len(ranked(answer, rule) or ()) > len(ranked(record, rule) or ()):
                tied = ties_beyond(record, answer, rule)
            yield bytes(record.args), answer, tied


def ties_beyond(record: GoldenRecord, deeper: GoldenRecord, rule: RankingRule) -> list[Any]:
    """Returns the hits of the deeper answer that tie with the record's last."""
    further = [*(ranked(deeper, rule) or ()), *(entries(deeper.tied, rule) or ())]
    return [entry.hit for entry in tied_beyond(ranked(record, rule) or [], further, Ties(rule.tolerance))]


def with_ties(record: GoldenRecord, tied: list[Any] | None, rule: RankingRule | None) -> GoldenRecord:
    return record if tied is None or rule is None else structs.replace(record, depth=rule.record_depth, tied=tied)


def ranked(record: GoldenRecord, rule: RankingRule) -> list[Entry] | None:
    """Returns the record's ranking, or None if it has none."""
    lists = [] if record.refused else hit_lists(record.result, rule)
    return entries(lists[0], rule) if lists else None


def _may_be_cut_off(record: GoldenRecord, rule: RankingRule) -> bool:
    hits = ranked(record, rule)
    if not hits or len(hits) >= (rule.record_depth or 0):
        return False
    k = decode(record.args).get(rule.depth_arg)
    scores = [entry.score for entry in hits]
    return Ties(rule.tolerance).may_go_on(scores, len(hits), k if isinstance(k, int) else 0)
