"""Where the target collapses, any row of a family stands for it. So a hit is put back for its recorded relative."""

from collections.abc import Callable, Sequence
from copy import deepcopy

from msgspec import structs

from searchproof.analysis.ranking import Entry
from searchproof.config.common import CorpusSettings
from searchproof.config.contract import RankingRule
from searchproof.files.corpus import read_corpus
from searchproof.proofs.contract.endpoints.depth import recorded_below
from searchproof.proofs.contract.store.golden import GoldenRecord
from searchproof.proofs.contract.suites.answers import hit_lists, ranked

FamilyOf = Callable[[str], str]


def as_recorded(hits: Sequence[Entry], old: GoldenRecord, rule: RankingRule, family_of: FamilyOf) -> list[Entry]:
    """A second hit of one family stays as it is, so that it shows."""
    present = {hit.id for hit in hits}
    known = [*recorded_below(old, rule), *(ranked(old, rule) or ())]
    absent = {family_of(hit.id): hit for hit in known if hit.id not in present}
    recorded = {hit.id for hit in known}
    return [hit if hit.id in recorded else _for(hit, absent.pop(family_of(hit.id), None), rule) for hit in hits]


def with_recorded_hits(new: GoldenRecord, old: GoldenRecord, rule: RankingRule, family_of: FamilyOf) -> GoldenRecord:
    hits = ranked(new, rule) or []
    standing_in = as_recorded(hits, old, rule, family_of)
    if standing_in == hits:
        return new
    new = structs.replace(new, result=deepcopy(new.result))
    hit_lists(new.result, rule)[0][:] = [entry.hit for entry in standing_in]
    return new


def _for(hit: Entry, relative: Entry | None, rule: RankingRule) -> Entry:
    """Of a hit below the page, only the id and the score were recorded."""
    if relative is None:
        return hit
    own = hit.hit | {rule.id: relative.id} if isinstance(hit.hit, dict) and rule.id in hit.hit else hit.hit
    return hit._replace(id=relative.id, hit=own if relative.hit is None else relative.hit)


def families_of(settings: CorpusSettings) -> FamilyOf | None:
    if not settings.collapse:
        return None
    from searchproof.analysis.corpus import index_of  # a check with no families needs no numpy

    return index_of(read_corpus(settings.required_corpus())).family_of
