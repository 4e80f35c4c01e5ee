"""What weakens a check without being a change: answers that vary, a tolerance that is too wide, and churn."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from searchproof.core.report import Finding, Gate, Verdict
from searchproof.core.wording import count
from searchproof.proofs.contract.diff.compare import most_flaky
from searchproof.proofs.contract.diff.replay import Checked
from searchproof.proofs.contract.diff.verdict import near_ties
from searchproof.proofs.contract.store.golden import GoldenRecord
from searchproof.proofs.contract.suites.answers import ranked, ties_of
from searchproof.proofs.contract.suites.suite import Suite

if TYPE_CHECKING:
    from searchproof.analysis.churn import Churn

_RECORDS_READ = 500
_MOST_IDS = 200


def wide_tolerance(suite: Suite, records: Iterable[GoldenRecord], *, live: bool) -> Iterator[Finding]:
    """Yields a warning if the tolerance makes one tie of any whole list, or the margin of most."""
    rule = suite.ranking
    if rule is None or not (rule.tolerance or rule.relative_tolerance or live):
        return
    lists = [hits for record in islice(records, _RECORDS_READ) if (hits := ranked(record, rule))]
    key = "tolerance" if rule.tolerance else "relative_tolerance"
    swallowed = sum(map(ties_of(rule).swallow, lists))
    if not swallowed and live and (near := sum(map(near_ties(rule).swallow, lists))) > len(lists) / 2:
        key, swallowed = "margin", near
    if swallowed:
        remedy = "Lower it, or use relative_tolerance" if key == "tolerance" else "Lower it"
        yield Finding(
            "wide-tolerance",
            f"{suite.name}: its {key} swallows the whole list in {swallowed:,} of {count(len(lists), 'record')}, "
            f"so any order of those hits would pass. {remedy}.",
            data={"suite": suite.name, "key": key, "records": swallowed},
        )


def varying_answers(flaky: Sequence[Checked], cases: int, flaky_before: int) -> tuple[Gate, Finding]:
    """`flaky_before` is from the recording, which asked each case twice."""
    from searchproof.core.stats import is_too_flaky  # a check that finds nothing needs no numpy

    is_worse = len(flaky) > most_flaky(cases) or is_too_flaky(len(flaky), cases, flaky_before, 2 * cases)
    statement = f"{len(flaky):,} of {count(cases, 'record')} differed, and held when asked again"
    finding = Finding(
        "flaky",
        f"The same request gets different answers: {statement}. To accept would not mend that.",
        [checked.label for checked in flaky[:_MOST_IDS]],
        [f"{checked.label}: {checked.changes[-1].detail}" for checked in flaky[:3]],
        {"records": len(flaky), "before": flaky_before},
    )
    gate = Gate("flaky", Verdict.FAIL if is_worse else Verdict.PASS, statement, len(flaky))
    return gate.naming(finding.kind), finding


def churn_finding(churn: "Churn | None", churned: int, untold: Sequence[Checked]) -> Iterator[Finding]:
    """Yields what the change of data was, or else what cannot be told without knowing it."""
    ids = list(dict.fromkeys(hit for checked in untold for hit in checked.changes[-1].gone))[:_MOST_IDS]
    examples = [f"{checked.label}: {checked.changes[-1].detail}" for checked in untold[:3]]
    data = {"records": len(untold)}
    if churn is None or churn.then is None:
        why, remedy = "There is no corpus", "Name one under [corpus], and record again"
        if churn:
            why, remedy = "The contract was not recorded as live, with a corpus", "Record it again"
        found = f", as in {count(len(untold), 'record')}" if untold else ""
        message = (
            f"{why}, so what changed in the data cannot be told. A new hit is taken for a new row, and a top hit that "
            f"is missing may be withdrawn or lost{found}. {remedy}."
        )
        yield Finding("cannot-tell", message, ids, examples, data | {"reason": "no-snapshot" if churn else "no-corpus"})
        return
    if untold:
        message = (
            f"In {count(len(untold), 'record')} a top hit gave way to others, and the target would not "
            "answer deeply enough to tell whether it is still found."
        )
        yield Finding("cannot-tell", message, ids, examples, data | {"reason": "too-shallow"})
    if churned:
        rows = churn.counts()
        message = (
            f"Since the recording, {count(rows['added'], 'row')} came, {rows['removed']:,} left and {rows['edited']:,} "
            f"changed. {count(churned, 'record')} differed only in ways that live data does."
        )
        yield Finding("churn", message, data={"records": churned} | rows)
