"""`filter-incomplete`: a filter leaves out no hit that matches it, however far down that ranks without it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from msgspec import structs

from searchproof.analysis.ranking import may_be_capped
from searchproof.core.limits import MAX_K
from searchproof.core.rng import SeededRng
from searchproof.core.search import Answer, Hit, Query
from searchproof.proofs.rules.asking import RuleClient
from searchproof.proofs.rules.experiments import answered_groups, confirm_violations, is_start_of
from searchproof.proofs.rules.rows import ABSENT, HitRows
from searchproof.proofs.rules.tally import RuleTally, Seen, Violation

_DEEPER = 5  # times k
_VALUES_TRIED = 3  # of each filter, under one query
_TOO_MANY_FOR_CHANCE = 0.3  # of the matching hits; an approximate search misses far fewer
_FAR_DOWN = (5000, 1000, 200, 100, 50)  # hits, of which a target may refuse the first few
_BROADEST = 8  # queries


def check_filters(
    client: RuleClient, queries: Sequence[Query], filters: Sequence[str], rows: HitRows, tally: RuleTally, seed: int
) -> bool:
    """Asks each query with several values of each optional filter, and compares with a deeper, unfiltered answer.

    Only a page with room to spare is held to be incomplete. A full one may rightly rank other hits first. A parameter
    that cannot be left out, such as a tenant, is tested by the deeper answer under the same value.

    Returns whether the search is exact: asked for more hits, it starts with the same ones.
    """
    bases = [query for query in (_without(query, filters) for query in queries) if query.text or query.params]
    pairs = [[query, structs.replace(query, k=min(MAX_K, _DEEPER * query.k))] for query in bases]
    answered = answered_groups(client, "filter", pairs, may_refuse=True)
    if pairs and not answered:
        tally.rule_out(f"the target refuses a query for {_DEEPER} times k hits")
        return False
    groups, deep_answers = [], []
    for (base, deep), (_, deep_answer) in answered:
        for filtered in _filtered_queries(base, deep_answer.hits, filters, rows, seed):
            groups.append([filtered, deep])
            deep_answers.append(deep_answer)
    filtered_answers = list(client.ask("filter", [group[0] for group in groups]))
    trials = [trial for trial in zip(groups, filtered_answers, deep_answers, strict=True) if trial[1].whole]
    if not tally.applies:
        return False
    tally.checked += len(trials)
    judge = _FilterJudge(filters, rows, page_limit=max((len(answer.hits) for answer in deep_answers), default=0))
    suspects = [(group, found) for group, page, deep_page in trials if (found := judge(group, [page, deep_page]))]
    is_exact = all(is_start_of(answers[0], answers[1], group[0].k) for group, answers in answered)
    is_exact = is_exact and not client.target.embeds
    if not is_exact:
        due = sum(min(group[0].k, len(judge.matching(group[0], deep_page))) for group, _, deep_page in trials)
        if sum(len(found) for _, found in suspects) < _TOO_MANY_FOR_CHANCE * due:
            return False
    confirm_violations(client, "filter", [group for group, _ in suspects], judge, tally)
    return is_exact


def check_far_down(
    client: RuleClient, broad: Sequence[Query], filters: Sequence[str], rows: HitRows, tally: RuleTally, *, pages: bool
) -> None:
    """A filter that is applied after a cut loses the hits that rank below the cut, whatever its size."""
    groups, page_limit, ranks = [], 0, list[int]()
    for query in (_without(query, filters) for query in broad[:_BROADEST]):
        for far, answer in _far_down(client, query, pages=pages):
            page_limit = max(page_limit, len(answer.hits))
            for name in filters:
                for value in _values_to_try(answer.hits[::-1], name, rows, SeededRng(query.text, name)):
                    groups.append([Query(query.text, far.k, {**(query.params or {}), name: value}), far])
    judge = _FilterJudge(filters, rows, page_limit)
    far_answers = {repr(far): far for _, far in groups}
    deep = dict(zip(far_answers, client.ask("filter", far_answers.values(), may_refuse=True), strict=True))
    suspects = []
    for group, answer in zip(
        groups, list(client.ask("filter", [group[0] for group in groups], may_refuse=True)), strict=True
    ):
        far_answer = deep[repr(group[1])]
        tally.checked += answer.whole
        if answer.whole and (found := judge(group, [answer, far_answer])):
            suspects.append(group)
            ranks.append(_cut_at(group[1], far_answer, answer, str(found[0].hit)))
    confirm_violations(client, "filter", suspects, judge, tally)
    if tally.violations and len(ranks) > 1 and min(ranks) > 1:
        sentence = f"Filters are applied after a cut: they lose hits that rank at {min(ranks):,} or below without them."
        tally.seen = Seen("after-a-cut", sentence, {"rank": min(ranks)})


def _cut_at(far: Query, unfiltered: Answer, filtered: Answer, first_lost: str) -> int:
    """Returns the rank of the first hit that a filter loses, if it keeps none that ranks lower. Otherwise 0."""
    ids, kept = [hit.id for hit in unfiltered.hits], {hit.id for hit in filtered.hits}
    place = ids.index(first_lost)
    return far.offset + place + 1 if kept.isdisjoint(ids[place:]) else 0


def _far_down(client: RuleClient, query: Query, *, pages: bool) -> Iterator[tuple[Query, Answer]]:
    """Yields the longest page that the target gives and, if that may not be all, the last later page with hits."""
    deeper = ([structs.replace(query, k=max(depth, query.k))] for depth in _FAR_DOWN)
    answered = next(
        filter(None, (answered_groups(client, "filter", [group], may_refuse=True) for group in deeper)), None
    )
    if not answered:
        return
    [([deep], [answer])] = answered
    yield deep, answer
    if pages and len(answer.hits) < _FAR_DOWN[0] and may_be_capped(len(answer.hits), query.k):
        offsets = [answer.total.hits - len(answer.hits)] if answer.total else []
        later = (
            structs.replace(deep, offset=offset) for offset in (*offsets, *_FAR_DOWN) if offset >= len(answer.hits)
        )
        answers = ((far, page) for far in later for page in list(client.ask("filter", [far], may_refuse=True)))
        yield from islice(((far, page) for far, page in answers if page.whole and page.hits), 1)


@dataclass(frozen=True)
class _FilterJudge:
    """Compares a filtered page with the deeper answer that has no optional filter."""

    filters: Sequence[str]
    rows: HitRows
    page_limit: int  # the most hits that the target was seen to give

    def __call__(self, group: Sequence[Query], answers: Sequence[Answer]) -> list[Violation]:
        query, returned = group[0], [hit.id for hit in answers[0].hits]
        if len(returned) >= min(query.k, self.page_limit):
            return []
        shown = {row for hit in returned for row in self.rows.index.relatives(hit)}
        lacking = [hit for hit in dict.fromkeys(self.matching(query, answers[1])) if hit not in shown]
        detail = f"matches and is found deeper, but the page has only {len(returned)} of {query.k} hits"
        names = " and ".join(name for name in query.params or () if name in self.filters) or None
        return [Violation(query, hit, detail, names) for hit in lacking[: query.k - len(returned)]]

    def matching(self, query: Query, deep: Answer) -> list[str]:
        wanted = [(name, value) for name, value in (query.params or {}).items() if name in self.filters]
        return [hit.id for hit in deep.hits if all(self.rows.matches(hit, name, value) for name, value in wanted)]


def _filtered_queries(
    base: Query, hits: Sequence[Hit], filters: Sequence[str], rows: HitRows, seed: int
) -> Iterator[Query]:
    if base.params:
        yield base
    for name in filters:
        for value in _values_to_try(hits, name, rows, SeededRng(seed, base.text, name)):
            yield base.with_params({name: value})


def _without(query: Query, names: Sequence[str]) -> Query:
    params = {name: value for name, value in (query.params or {}).items() if name not in names}
    return Query(query.text, query.k, params or None)


def _values_to_try(hits: Sequence[Hit], name: str, rows: HitRows, rng: SeededRng) -> list[Any]:
    """Returns the value of the first hit, and some others that the hits have."""
    values = (rows.value(hit, name) for hit in hits)
    members = (value[0] if isinstance(value, list) and value else value for value in values)
    distinct = list({repr(value): value for value in members if value not in (ABSENT, None, "", [])}.values())
    return distinct[:1] + rng.shuffled(distinct[1:])[: _VALUES_TRIED - 1]
