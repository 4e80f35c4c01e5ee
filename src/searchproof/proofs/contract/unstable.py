"""Names each field that differs between two runs of one case, with the line that would tame it."""

import json
from collections import Counter
from collections.abc import Iterable

from searchproof.core.report import Finding
from searchproof.core.wording import count
from searchproof.proofs.contract.cases import label
from searchproof.proofs.contract.changes import WORDINGS, Change, Kind
from searchproof.proofs.contract.compare import compare
from searchproof.proofs.contract.golden import Record
from searchproof.proofs.contract.suites import Suite

_MOST_FIELDS = 50


def unstable_fields(suite: Suite, runs: Iterable[tuple[Record, Record]]) -> list[Finding]:
    times: Counter[str] = Counter()
    first: dict[str, tuple[bytes, Change]] = {}
    for once, again in runs:
        changes = {change.path: change for change in compare(once, again, suite.ranking)[1]}
        times.update(changes.keys())
        for path, change in changes.items():
            first.setdefault(path, (bytes(once.args), change))
    commonest = [first[path] for path, _ in times.most_common(_MOST_FIELDS)]
    ignore = [*suite.ignore, *(change.path for _, change in commonest if _is_field(change))]
    return [
        Finding(
            "unstable",
            f"{suite.name}: {change.path} differs between two runs in {count(times[change.path], 'case')}. "
            + _remedy(suite, change, ignore),
            examples=[f"{label(case)}: {change.detail}"],
        )
        for case, change in commonest
    ]


def _remedy(suite: Suite, change: Change, ignore: list[str]) -> str:
    if _is_field(change):
        line = json.dumps(ignore, ensure_ascii=False)
        return f"If that is harmless, put this under [contract.suites.{suite.name}]: ignore = {line}"
    if WORDINGS[change.kind].finding == "ranking" and not suite.ranking:
        path = json.dumps(change.path, ensure_ascii=False)
        otherwise = "" if change.path == "$" else f" If the list does not matter: ignore = [{path}]"
        return f"If only tied hits move, declare ranking = {{ hits = {path} }}.{otherwise}"
    if change.kind is Kind.LOST:
        return "If hits tie at the cut-off, a greater record_depth can prove it."
    return "A contract needs answers that hold still: seed whatever varies."


def _is_field(change: Change) -> bool:
    return change.path != "$" and WORDINGS[change.kind].finding != "ranking"
