"""Gives findings the titles of their rows, for the page and the headline."""

from collections.abc import Sequence
from itertools import islice

from msgspec import structs

from searchproof.analysis.titles import Titles, with_titles
from searchproof.core.report import Finding, Report
from searchproof.core.wording import clip, first_sentence, percent

_IN_A_HEADLINE = 50  # characters of a title
_TITLED_FINDINGS = 20  # of a report, which bounds its size


class RowNames:
    """Only a proof that leaves evidence has rows as its findings' ids. Those of the others may be queries."""

    def __init__(self, reports: Sequence[Report]) -> None:
        evidence = {report.proof: report.evidence for report in reports if report.evidence}
        corpora = (own.matcher.index.corpus for own in evidence.values() if own.matcher)
        self.titles = Titles(next(filter(None, corpora), None), [own.title_of for own in evidence.values()])
        self._proofs = evidence.keys()

    def added_to(self, report: Report) -> Report:
        """Returns a proof's report, in which each finding has its titles."""
        if not report.evidence or not any(finding.ids for finding in report.findings):
            return report
        return structs.replace(report, findings=self.put_into(report.findings))

    def put_into(self, findings: Sequence[Finding]) -> list[Finding]:
        return [*map(self._titled, findings[:_TITLED_FINDINGS]), *findings[_TITLED_FINDINGS:]]

    def _titled(self, finding: Finding) -> Finding:
        is_of_rows = self._proofs >= {*finding.data.get("proofs", ())}
        return with_titles(finding, self.titles.of) if is_of_rows else finding


def headline_of(finding: Finding) -> str:
    """Returns what happened, to what share of searches, and to which row."""
    sentences = [first_sentence(finding.message)]
    if share := finding.data.get("traffic"):
        sentences.append(f"It touches {percent(share)} of searches")
    sentences += (f'For example: "{clip(title, _IN_A_HEADLINE)}"' for title in islice(finding.titles.values(), 1))
    return ". ".join(sentences)
