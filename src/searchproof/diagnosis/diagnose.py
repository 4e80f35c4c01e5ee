"""Diagnoses one proof, or all those of a run together. It runs once, after the verdicts, and changes none.

The rest of the diagnosis needs numpy, so it is loaded only where there is something to explain.
"""

from collections.abc import Sequence

from searchproof.core.report import Finding, Report, Verdict
from searchproof.runner.collect import Stop


def diagnosed(report: Report) -> Report:
    """Returns the report of a proof that ran alone, with the causes of its failing cases."""
    if report.evidence is None or not report.findings:
        return report
    from searchproof.diagnosis.naming import RowNames

    names = RowNames([report])
    if not any(len(finding.cases) for finding in report.findings):
        return names.added_to(report)
    from searchproof.diagnosis.accounts import Ledger
    from searchproof.diagnosis.sampling import investigate, with_causes

    ledger = Ledger([report])
    with Stop() as stop:
        investigate(ledger)
    return stop.conclude(names.added_to(with_causes(ledger, 0)))


def diagnosed_together(reports: Sequence[Report], *, experiment: bool) -> tuple[list[Finding], list[Report]]:
    """Returns the findings of a run, and each proof's report with the causes of its own cases."""
    if all(report.verdict is Verdict.PASS and not report.findings for report in reports):
        return [], list(reports)
    from searchproof.diagnosis.accounts import Ledger
    from searchproof.diagnosis.sampling import investigate, with_causes
    from searchproof.diagnosis.statement import run_findings

    ledger = Ledger(reports)
    if experiment:
        investigate(ledger)
    return run_findings(ledger), [with_causes(ledger, place) for place in range(len(reports))]
