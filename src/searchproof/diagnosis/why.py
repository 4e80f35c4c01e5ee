"""Why does this one query not find that row? The steps are those of `investigation`, with every detail kept."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import structs

from searchproof.analysis.matching import TOP
from searchproof.analysis.ties import USUAL_TIES
from searchproof.core.words import words
from searchproof.diagnosis.absence import RowFinder
from searchproof.diagnosis.cases import FailingCase
from searchproof.diagnosis.repairs import Repair, least_repair, narrowed
from searchproof.diagnosis.trials import PAGE, DeepPlace, RankedQuery, Trials


class Explanation(NamedTuple):
    kind: str  # not-indexed, filtered-out, query-words, crowded-out or outranked
    rank: int  # for the query itself, as deep as the target goes; or 0
    trials: list[RankedQuery]  # the queries that show it
    by: Sequence[str] = ()  # the hits above it
    repair: Repair | None = None


def explain(trials: Trials, finder: RowFinder, case: FailingCase) -> Explanation | None:
    """Returns None if the answers do not show why the row is not in the top three."""
    standing = trials.standing(case)
    if standing is None:
        return None
    rank, evidence = standing.rank, [RankedQuery(structs.replace(case.query, k=standing.depth), standing.rank)]
    case = case if rank else case._replace(top=PAGE)  # for a row that is not found at all, the page will do
    if repair := least_repair(trials, case, may_drop=not rank and (standing.has_ended or bool(case.query.params))):
        repair = narrowed(trials, case, repair)
        passing = RankedQuery(repair.passing, trials.rank_of(case, trials.experiments.ask(repair.passing).hits))
        kind = "filtered-out" if repair.traits[0].by == "parameter" else "query-words"
        return Explanation(kind, rank, [passing], repair=repair)
    if not rank:
        findability = finder.findability(case.rows[0], case.query.params)
        if findability.is_absent:
            return Explanation("not-indexed", 0, findability.trials)
        evidence += filter(None, [findability.found_by])
    if standing.is_unmatched:
        return Explanation("query-words", 0, evidence) if len(evidence) > 1 else None
    above = [hit.id for hit in (standing.hits[: rank - 1] if rank else standing.hits)]
    return Explanation("crowded-out" if is_crowded_out(trials, case, standing) else "outranked", rank, evidence, above)


def is_crowded_out(trials: Trials, case: FailingCase, standing: DeepPlace) -> bool:
    """With scores, a row's equals are those that tie with it. With none, they hold the same words of the query."""
    above = standing.hits[: standing.rank - 1] if standing.rank else standing.hits
    if len(above) < TOP or standing.is_unmatched:
        return False
    if above[TOP - 1].score is not None:
        return USUAL_TIES.between(above[TOP - 1], standing.hits[standing.rank - 1])
    typed, wanted = set(words(case.query.text)), case.wanted or trials.own_text(case.rows[0])
    held = [typed.intersection(words(trials.index.text_of(row) or "")) for row in (wanted.row, *(h.id for h in above))]
    are_copies = trials.matcher.all_alike(wanted, trials.matcher.read(wanted, above), len(above))
    return are_copies or (len(above) >= PAGE and all(shared == held[0] for shared in held))
