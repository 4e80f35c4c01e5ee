"""An index may be minutes behind the export. `max_pending` allows for that, in rows that have changed and no others."""

from collections.abc import Collection, Iterator

from searchproof.analysis.titles import Titles
from searchproof.core.kinds import kinds
from searchproof.core.report import Finding, Gate, Verdict
from searchproof.core.wording import count

PENDING = "pending"


def pending_rows(changed_and_failing: Collection[str], max_pending: int) -> set[str]:
    """Returns all of these rows, or none. An indexer that is further behind has a fault, and then each row shows it."""
    return set(changed_and_failing) if len(changed_and_failing) <= max_pending else set()


def pending_findings(rows: Collection[str], titles: Titles) -> Iterator[Finding]:
    if rows:
        changed, named = count(len(rows), "row has", "rows have"), titles.naming(sorted(rows))
        message = f"{changed} changed since the recording, and may not have reached the index yet. {named}"
        yield Finding(PENDING, message, sorted(rows), data={"cases": len(rows), "next": kinds()[PENDING].next})


def pending_gate(rows: Collection[str], max_pending: int) -> Gate:
    """Each proof of a run sees only some of the rows, so the limit holds for them all together too."""
    statement = f"{count(len(rows), 'row')} may not have reached the index; the most allowed is {max_pending:,}"
    verdict = Verdict.PASS if len(rows) <= max_pending else Verdict.FAIL
    return Gate("max_pending", verdict, statement, len(rows), max_pending).naming(PENDING)
