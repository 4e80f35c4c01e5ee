"""What a change did to the searches, in brief: for what share of them, and the ten that weigh most."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from searchproof.analysis.ranking import rank_biased_overlap
from searchproof.analysis.titles import Titles
from searchproof.core.evidence import Comparison, Ranked, Ranking, Review
from searchproof.core.report import Finding
from searchproof.core.wording import count, percent
from searchproof.diagnosis.cases import search_key, traffic_of
from searchproof.files.queries import ListedQuery
from searchproof.proofs.contract.diff.changes import ChangeKind
from searchproof.proofs.contract.diff.compare import State
from searchproof.proofs.contract.diff.replay import Checked
from searchproof.proofs.contract.store.canonical import decode
from searchproof.proofs.contract.suites.cases import params_of, search_of

Log = Callable[[], Iterable[ListedQuery]]
_QUERIES, _HITS = 10, 5
_LEAST_CHANGE = 0.05  # what a change weighs that leaves the hits in place, such as one of a total
_NEW_ORDER = "a new order"
_WHAT_CHANGED = {
    "an error": (ChangeKind.UNREADABLE, ChangeKind.OUTCOME),
    "lost hits": (ChangeKind.UNMATCHED, ChangeKind.EMPTIED, ChangeKind.LOST),
    "new hits": (ChangeKind.GAINED, ChangeKind.REPEATED),
    _NEW_ORDER: (ChangeKind.REORDERED, ChangeKind.DEMOTED),
    "other counts": (ChangeKind.TOTAL, ChangeKind.FACET),
    "other fields": tuple(ChangeKind),
}


class _Changed(NamedTuple):
    key: tuple[str, str]
    label: str
    what: str
    detail: str
    before: list[Ranked]
    after: list[Ranked]
    size: float
    is_allowed: bool


class ChangesSeen:
    def __init__(self, titles: Titles, *, with_churn: bool) -> None:
        """Once a weight has moved, a new order is its doing too, though the data alone would have excused that."""
        self._titles, self._with_churn = titles, with_churn
        self._changed: dict[str, _Changed] = {}
        self._cases = 0

    def add(self, checked: Checked) -> None:
        self._cases += 1
        if checked.tops is None or (checked.state is State.CHURNED and not self._with_churn):
            return
        before, after = ([hit.id for hit in side] for side in checked.tops)
        if not checked.changes and before[:_HITS] == after[:_HITS]:
            return
        kinds = {change.kind for change in checked.changes}
        what = next((words for words, own in _WHAT_CHANGED.items() if kinds.intersection(own)), _NEW_ORDER)
        detail = checked.changes[0].detail if checked.changes and (before == after or what == "an error") else ""
        args = decode(checked.args)
        search = search_of(bytes(checked.args))
        key = search_key(search.text, search.params)
        given = [f"{name}={value}" for name, value in params_of(args).items() if name != "k"]
        label = f"{key[0]} ({', '.join(given)})" if given else key[0]
        size = max(_LEAST_CHANGE, 1 - rank_biased_overlap(before, after))
        tops = [side[:_HITS] for side in checked.tops]
        is_allowed = checked.state is State.REORDERED
        self._changed.setdefault(label, _Changed(key, label, what, detail, tops[0], tops[1], size, is_allowed))

    def review(self, log: Log) -> Review:
        if not self._changed:
            return Review(f"None of {count(self._cases, 'answer')} has changed.")
        shares = traffic_of(log())
        heaviest = sorted(self._changed.values(), key=lambda one: (-shares.get(one.key, 0) * one.size, -one.size))
        comparisons = [
            Comparison(one.label, [Ranking("before", one.before), Ranking("after", one.after)], _note(one, shares))
            for one in heaviest[:_QUERIES]
        ]
        return Review(self._sentence(heaviest, shares), self._titles.added_to(comparisons))

    def allowed_reordering(self, log: Log) -> Iterator[Finding]:
        if not (allowed := [one for one in self._changed.values() if one.is_allowed]):
            return
        shares = traffic_of(log())
        allowed.sort(key=lambda one: -shares.get(one.key, 0) * one.size)
        share = min(1.0, sum(shares.get(one.key, 0) for one in allowed))
        message = f"{count(len(allowed), 'answer has', 'answers have')} a new order, which --allow-reorder lets pass."
        message += f" It touches {percent(share)} of the logged searches." if shares else ""
        data = {"cases": len(allowed)} | ({"traffic": share} if shares else {})
        yield Finding("reordered", message, examples=[f'"{one.label}"' for one in allowed[:3]], data=data)

    def _sentence(self, changed: list[_Changed], shares: Mapping[tuple[str, str], float]) -> str:
        logged = [one for one in changed if one.key in shares]
        tally = Counter(one.what for one in logged or changed)
        parts = ", ".join(f"{times:,} with {what}" for what, times in tally.most_common())
        if logged:
            share = percent(min(1.0, sum(shares[one.key] for one in logged)))
            queries = f"{len(logged):,} of {count(len(shares), 'logged query')}"
            return f"The answer changes for {share} of searches, in {queries}: {parts}."
        if shares:
            others = count(len(changed), "other query")
            return f"The answer changes for 0% of the logged searches, and for {others}: {parts}."
        return f"The answer changes for {percent(len(changed) / self._cases)} of {count(self._cases, 'case')}: {parts}."


def _note(changed: _Changed, shares: Mapping[tuple[str, str], float]) -> str:
    share = f"{percent(shares[changed.key])} of searches" if changed.key in shares else ""
    return "; ".join(filter(None, [share, changed.what, changed.detail]))
