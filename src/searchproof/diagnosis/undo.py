"""How an answer would look without a cause that has been shown. If a case passes then, the cause accounts for it."""

from collections.abc import Iterator, Sequence
from functools import cache

from msgspec import structs

from searchproof.core.report import Finding
from searchproof.core.search import Hit, Query
from searchproof.core.words import phrase, stems
from searchproof.diagnosis.accounts import Account, Ledger
from searchproof.diagnosis.cases import FailingCase, Undo
from searchproof.diagnosis.trials import Trials

_ANY_WORD_WILL_DO = (("capability-lost", "all-words"), ("capability-gained", "extra-words"))


def undoing(ledger: Ledger, trials: Trials) -> list[tuple[Account, Undo]]:
    found = ((account, account.undo or _undo_of(account.finding, trials)) for account in ledger.accounts)
    return [(account, undo) for account, undo in found if undo]


def _undo_of(finding: Finding, trials: Trials) -> Undo | None:
    index = trials.index
    if finding.kind == "unknown-ids":
        return lambda _, hits: [hit for hit in hits if hit.id in index.row_of]
    if finding.kind == "dominant-hit":
        return lambda _, hits: [hit for hit in hits if hit.id not in finding.ids]
    if finding.kind == "duplicate-hits":
        return lambda _, hits: list({hit.id: hit for hit in hits}.values())
    if finding.kind == "out-of-order":
        return lambda _, hits: _by_score(hits)
    if finding.kind == "shifted-ids":

        def shifted_back(_: Query, hits: Sequence[Hit]) -> list[Hit]:
            rows = (index.row_of[hit.id] - finding.data["shift"] for hit in hits if hit.id in index.row_of)
            return [Hit(index.ids[row]) for row in rows if 0 <= row < len(index.ids)]

        return shifted_back
    if (finding.kind, finding.data.get("capability")) in _ANY_WORD_WILL_DO:

        @cache
        def stems_of(row: str) -> set[str]:
            return stems(" ".join(trials.texts_of(row).values()))

        return lambda query, hits: [hit for hit in hits if stems(query.text) <= stems_of(hit.id)]
    return None


def _by_score(hits: Sequence[Hit]) -> Sequence[Hit]:
    """With no scores, an order is shown to be wrong only by being backwards."""
    return hits[::-1] if all(hit.score is None for hit in hits) else sorted(hits, key=lambda hit: -(hit.score or 0))


def with_synonyms(case: FailingCase, lost: Account) -> Iterator[Query]:
    """Yields the query with each lost synonym that it has replaced by its meaning."""
    typed = f" {phrase(case.query.text)} "
    for word, meaning in lost.finding.data["synonyms"]:
        if (spaced := f" {phrase(word)} ") in typed:
            yield structs.replace(case.query, text=typed.replace(spaced, f" {meaning} ").strip())
