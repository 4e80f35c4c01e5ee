"""The rules that take several answers to check: ask again, ask for the next page, ask under another filter.

The index may be written to meanwhile, so a difference counts only if it shows again on further tries.

An approximate or hybrid engine may find other hits when it is asked for more. Each experiment therefore first sees
whether the shallow answers are the start of the deep ones, and demands less of an engine for which they are not.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from msgspec import structs

from searchproof.analysis.ranking import differ_beyond_ties
from searchproof.analysis.ties import USUAL_TIES, Ties
from searchproof.core.limits import MAX_K
from searchproof.core.rng import SeededRng
from searchproof.core.search import Answer, Hit, Query
from searchproof.proofs.rules.asking import RuleClient
from searchproof.proofs.rules.rows import ABSENT, HitRows
from searchproof.proofs.rules.tally import RuleTally, Violation
from searchproof.runner.session import confirm

_REPEATS, _REPEATS_TO_CONFIRM = 4, 24
_FEWEST_ODD = 3  # of the confirming answers; an engine that misses once in a hundred seldom gives so many
_DEEPER = 5  # times k
_VALUES_TRIED = 3  # of each filter, under one query
_TOO_MANY_FOR_CHANCE = 0.3  # of the matching hits; an approximate search misses far fewer
_SYSTEMATIC = 0.9  # of the queries


Judge: TypeAlias = Callable[[Sequence[Query], Sequence[Answer]], list[Violation]]


def check_repeats(
    client: RuleClient, queries: Sequence[Query], seen_to_vary: Sequence[Query], tally: RuleTally
) -> None:
    """The repeats of one query are sent in a row, so that a balancer gives them to different replicas."""
    answered = _answered(client, "repeat", [[query] * _REPEATS for query in queries])
    tally.checked += len(answered) + len(seen_to_vary)
    ties = Ties(true_ties=client.target.true_ties)
    varying = [*seen_to_vary, *(group[0] for group, answers in answered if _odd_answers(group[0], answers, ties))]
    for group, answers in _answered(client, "repeat", [[query] * _REPEATS_TO_CONFIRM for query in varying]):
        for violation in _disagreements(group[0], answers, ties):
            tally.add(violation)


def _odd_answers(query: Query, answers: Sequence[Answer], ties: Ties) -> list[list[str]]:
    """Returns the differing hits of each answer that is not the commonest one."""
    orders = [_ids(answer.hits) for answer in answers]
    usual = answers[orders.index(max(orders, key=orders.count))]
    return [hits for answer in answers if (hits := differ_beyond_ties(usual.hits, answer.hits, query.k, ties))]


def _disagreements(query: Query, answers: Sequence[Answer], ties: Ties) -> list[Violation]:
    odd = _odd_answers(query, answers, ties)
    differing = [hit for hits in odd for hit in hits] if len(odd) >= _FEWEST_ODD else []
    violations = []
    for hit in dict.fromkeys(differing):
        times = sum(hit in _ids(answer.hits) for answer in answers)
        detail = (
            f"came in {times} of {len(answers)} tries" if times < len(answers) else "changed its rank between tries"
        )
        violations.append(Violation(query, hit, detail))
    return violations


def check_paging(client: RuleClient, queries: Sequence[Query], tally: RuleTally) -> None:
    """Compares the first two pages with one page that is as long as both."""
    queries = [query for query in queries if "offset" not in (query.params or ())]
    long_pages = [[structs.replace(query, k=min(MAX_K, 2 * query.k))] for query in queries]
    if long_pages and not _answered(client, "paging", long_pages[:3], may_refuse=True):
        tally.rule_out("the target refuses a page of twice k, with which two pages are compared")
        return
    groups = [
        [query, structs.replace(query, offset=query.k), long] for query, [long] in zip(queries, long_pages, strict=True)
    ]
    answered = [(group, answers) for group, answers in _answered(client, "paging", groups) if answers[0].hits]
    comparable = [(group, answers) for group, answers in answered if _is_start_of(answers[0], answers[2], group[0].k)]
    tally.checked += len(comparable)
    if answered and not comparable:
        tally.rule_out("the hits depend on how many are asked for, as an approximate or hybrid search's may")
    same_ties = all(_ids(first.hits) == _ids(long.hits)[: len(first.hits)] for _, (first, _, long) in answered)
    judge = partial(_paging_violations, ties_excuse=not same_ties, skips_count=True)
    if len(comparable) < len(answered) or client.target.options.embed:
        # An approximate engine may find a hit on one page only. That is a fault if it nearly always happens.
        two_pages = [(group, answers) for group, answers in comparable if len(answers[2].hits) > group[0].k]
        faulty = sum(bool(judge(group, answers)) for group, answers in two_pages)
        judge = partial(judge, skips_count=len(two_pages) >= 10 and faulty >= _SYSTEMATIC * len(two_pages))
    _confirm(client, "paging", [group for group, answers in comparable if judge(group, answers)], judge, tally)


def _paging_violations(
    group: Sequence[Query], answers: Sequence[Answer], *, ties_excuse: bool, skips_count: bool
) -> list[Violation]:
    first, second, long = answers
    if not _is_start_of(first, long, group[0].k):
        return []
    faults = _paging_faults(group[1], first, second, long, ties_excuse=ties_excuse)
    return [violation for violation in faults if skips_count or violation.reason == "overlap"]


def _paging_faults(
    page_two: Query, first: Answer, second: Answer, long: Answer, *, ties_excuse: bool
) -> Iterator[Violation]:
    """A hit that ties with the long page's last may be on page three, unless the target always breaks ties alike."""
    k = page_two.k
    on_first, on_second, both = _ids(first.hits[:k]), _ids(second.hits[:k]), long.hits[: 2 * k]
    repeated = {hit for hit in on_second if _ids(both).count(hit) > 1}  # that is `duplicate-hits`
    for hit in on_second:
        if hit in on_first and hit not in repeated:
            yield Violation(page_two, hit, "is on both of the first two pages", "overlap")
    for rank, skipped in enumerate(both, 1):
        may_be_later = ties_excuse and len(both) == 2 * k and USUAL_TIES.between(skipped, both[-1])
        if skipped.id not in on_first + on_second and not may_be_later:
            yield Violation(page_two, skipped.id, f"is at {rank} of one long page, and on neither page", "skipped")


def check_filters(
    client: RuleClient, queries: Sequence[Query], filters: Sequence[str], rows: HitRows, tally: RuleTally, seed: int
) -> None:
    """Asks each query with several values of each optional filter, and compares with a deeper, unfiltered answer.

    Only a page with room to spare is held to be incomplete. A full one may rightly rank other hits first. A parameter
    that cannot be left out, such as a tenant, is tested by the deeper answer under the same value.
    """
    bases = [query for query in (_without(query, filters) for query in queries) if query.text or query.params]
    pairs = [[query, structs.replace(query, k=min(MAX_K, _DEEPER * query.k))] for query in bases]
    answered = _answered(client, "filter", pairs, may_refuse=True)
    if pairs and not answered:
        tally.rule_out(f"the target refuses a query for {_DEEPER} times k hits")
        return
    groups, deep_answers = [], []
    for (base, deep), (_, deep_answer) in answered:
        for filtered in _filtered_queries(base, deep_answer.hits, filters, rows, seed):
            groups.append([filtered, deep])
            deep_answers.append(deep_answer)
    filtered_answers = list(client.ask("filter", [group[0] for group in groups]))
    trials = [trial for trial in zip(groups, filtered_answers, deep_answers, strict=True) if trial[1].whole]
    if not tally.applies:
        return
    tally.checked += len(trials)
    judge = _FilterJudge(filters, rows, page_limit=max((len(answer.hits) for answer in deep_answers), default=0))
    suspects = [(group, found) for group, page, deep_page in trials if (found := judge(group, [page, deep_page]))]
    is_exact = all(_is_start_of(answers[0], answers[1], group[0].k) for group, answers in answered)
    if not is_exact or client.target.options.embed:
        due = sum(min(group[0].k, len(judge.matching(group[0], deep_page))) for group, _, deep_page in trials)
        if sum(len(found) for _, found in suspects) < _TOO_MANY_FOR_CHANCE * due:
            return
    _confirm(client, "filter", [group for group, _ in suspects], judge, tally)


@dataclass(frozen=True)
class _FilterJudge:
    """Compares a filtered page with the deeper answer that has no optional filter."""

    filters: Sequence[str]
    rows: HitRows
    page_limit: int  # the most hits that the target was seen to give

    def __call__(self, group: Sequence[Query], answers: Sequence[Answer]) -> list[Violation]:
        query, returned = group[0], _ids(answers[0].hits)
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
            yield structs.replace(base, params={**(base.params or {}), name: value})


def _without(query: Query, names: Sequence[str]) -> Query:
    params = {name: value for name, value in (query.params or {}).items() if name not in names}
    return Query(query.text, query.k, params or None)


def _values_to_try(hits: Sequence[Hit], name: str, rows: HitRows, rng: SeededRng) -> list[Any]:
    """Returns the value of the first hit, and some others that the hits have."""
    values = (rows.value(hit, name) for hit in hits)
    members = (value[0] if isinstance(value, list) and value else value for value in values)
    distinct = list({repr(value): value for value in members if value not in (ABSENT, None, "", [])}.values())
    return distinct[:1] + rng.shuffled(distinct[1:])[: _VALUES_TRIED - 1]


def _answered(
    client: RuleClient, purpose: str, groups: Sequence[Sequence[Query]], *, may_refuse: bool = False
) -> list[tuple[Sequence[Query], list[Answer]]]:
    """Returns the groups whose answers were all whole, each with those answers."""
    answers = iter(list(client.ask(purpose, (query for group in groups for query in group), may_refuse=may_refuse)))
    grouped = [(group, [next(answers) for _ in group]) for group in groups]
    return [(group, its_answers) for group, its_answers in grouped if all(answer.whole for answer in its_answers)]


def _confirm(
    client: RuleClient, purpose: str, suspects: Sequence[Sequence[Query]], judge: Judge, tally: RuleTally
) -> None:
    latest: dict[int, list[Violation]] = {}

    def otherwise(groups: list[Sequence[Query]]) -> list[tuple[Sequence[Query], bool]]:
        latest.clear()
        latest.update((id(group), judge(group, answers)) for group, answers in _answered(client, purpose, groups))
        return [(group, True) for group in groups if not latest.get(id(group))]

    for group, held in list(confirm(suspects, otherwise)):
        for violation in () if held else latest[id(group)]:
            tally.add(violation)


def _is_start_of(shallow: Answer, deep: Answer, k: int) -> bool:
    """Returns whether asking for more left the first hits as they were, but for the order of ties."""
    pairs = zip(shallow.hits[:k], deep.hits, strict=False)
    return len(deep.hits) >= len(shallow.hits[:k]) and all(
        USUAL_TIES.tie(one.score, other.score) if one.score is not None else one.id == other.id for one, other in pairs
    )


def _ids(hits: Sequence[Hit]) -> list[str]:
    return [hit.id for hit in hits]
