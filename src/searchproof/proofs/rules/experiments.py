"""The rules that take several answers to check: ask again, ask for the next page, ask under another filter.

The index may be written to meanwhile, so a difference counts only if it shows again on further tries.

An approximate or hybrid engine may find other hits when it is asked for more. Each experiment therefore first sees
whether the shallow answers are the start of the deep ones, and demands less of an engine for which they are not.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeAlias

from msgspec import structs

from searchproof.analysis.ranking import differ_beyond_ties
from searchproof.analysis.ties import USUAL_TIES, Ties
from searchproof.core.limits import MAX_K
from searchproof.core.search import Answer, Hit, Query
from searchproof.proofs.rules.asking import RuleClient
from searchproof.proofs.rules.tally import RuleTally, Violation
from searchproof.runner.budget import allowance
from searchproof.runner.session import confirm

_REPEATS, _REPEATS_TO_CONFIRM = 4, 24
_FEWEST_ODD = 3  # of the confirming answers; an engine that misses once in a hundred seldom gives so many
_SYSTEMATIC = 0.9  # of the queries


Judge: TypeAlias = Callable[[Sequence[Query], Sequence[Answer]], list[Violation]]


def check_repeats(
    client: RuleClient, queries: Sequence[Query], seen_to_vary: Sequence[Query], tally: RuleTally
) -> None:
    """The repeats of one query are sent in a row, so that a balancer gives them to different replicas."""
    answered = answered_groups(client, "repeat", [[query] * _REPEATS for query in queries])
    tally.checked += len(answered) + len(seen_to_vary)
    ties = Ties(true_ties=client.target.true_ties)
    varying = [*seen_to_vary, *(group[0] for group, answers in answered if _odd_answers(group[0], answers, ties))]
    for batch in [[query] for query in varying] if allowance().is_limited else [varying]:
        for group, answers in answered_groups(client, "repeat", [[query] * _REPEATS_TO_CONFIRM for query in batch]):
            for violation in _disagreements(group[0], answers, ties):
                tally.add(violation)
        if tally.violations:
            break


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
    if long_pages and not answered_groups(client, "paging", long_pages[:3], may_refuse=True):
        tally.rule_out("the target refuses a page of twice k, with which two pages are compared")
        return
    groups = [
        [query, structs.replace(query, offset=query.k), long] for query, [long] in zip(queries, long_pages, strict=True)
    ]
    answered = [(group, answers) for group, answers in answered_groups(client, "paging", groups) if answers[0].hits]
    comparable = [(group, answers) for group, answers in answered if is_start_of(answers[0], answers[2], group[0].k)]
    tally.checked += len(comparable)
    if answered and not comparable:
        tally.rule_out("the hits depend on how many are asked for, as an approximate or hybrid search's may")
    same_ties = all(_ids(first.hits) == _ids(long.hits)[: len(first.hits)] for _, (first, _, long) in answered)
    judge = partial(_paging_violations, ties_excuse=not same_ties, skips_count=True)
    if len(comparable) < len(answered) or client.target.embeds:
        # An approximate engine may find a hit on one page only. That is a fault if it nearly always happens.
        two_pages = [(group, answers) for group, answers in comparable if len(answers[2].hits) > group[0].k]
        faulty = sum(bool(judge(group, answers)) for group, answers in two_pages)
        judge = partial(judge, skips_count=len(two_pages) >= 10 and faulty >= _SYSTEMATIC * len(two_pages))
    confirm_violations(
        client, "paging", [group for group, answers in comparable if judge(group, answers)], judge, tally
    )


def _paging_violations(
    group: Sequence[Query], answers: Sequence[Answer], *, ties_excuse: bool, skips_count: bool
) -> list[Violation]:
    first, second, long = answers
    if not is_start_of(first, long, group[0].k):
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


def answered_groups(
    client: RuleClient, purpose: str, groups: Sequence[Sequence[Query]], *, may_refuse: bool = False
) -> list[tuple[Sequence[Query], list[Answer]]]:
    """Returns the groups whose answers were all whole, each with those answers."""
    answers = iter(list(client.ask(purpose, (query for group in groups for query in group), may_refuse=may_refuse)))
    grouped = [(group, [next(answers) for _ in group]) for group in groups]
    return [(group, its_answers) for group, its_answers in grouped if all(answer.whole for answer in its_answers)]


def confirm_violations(
    client: RuleClient, purpose: str, suspects: Sequence[Sequence[Query]], judge: Judge, tally: RuleTally
) -> None:
    latest: dict[int, list[Violation]] = {}

    def otherwise(groups: list[Sequence[Query]]) -> list[tuple[Sequence[Query], bool]]:
        latest.clear()
        latest.update((id(group), judge(group, answers)) for group, answers in answered_groups(client, purpose, groups))
        return [(group, True) for group in groups if not latest.get(id(group))]

    for group, held in list(confirm(suspects, otherwise)):
        for violation in () if held else latest[id(group)]:
            tally.add(violation)


def is_start_of(shallow: Answer, deep: Answer, k: int) -> bool:
    """Returns whether asking for more left the first hits as they were, but for the order of ties."""
    pairs = zip(shallow.hits[:k], deep.hits, strict=False)
    return len(deep.hits) >= len(shallow.hits[:k]) and all(
        USUAL_TIES.tie(one.score, other.score) if one.score is not None else one.id == other.id for one, other in pairs
    )


def _ids(hits: Sequence[Hit]) -> list[str]:
    return [hit.id for hit in hits]
