"""Gives findings the titles of their rows, and words those of a run by them.

A proof words its findings by id, since it may have no corpus. Titles are put in here, once, for every kind.
"""

import re
from collections.abc import Sequence
from itertools import islice

from msgspec import structs

from searchproof.analysis.titles import Titles, with_titles
from searchproof.core.report import TITLED_IDS, Finding, Report
from searchproof.core.wording import clip, first_sentence, percent

_NAMED = 2  # rows in a message
_IN_A_SENTENCE = 50  # characters of a title
_TITLED_FINDINGS = 20  # of a report, which bounds its size
# Quoted text and commands are matched whole, so that no word within them is taken for an id.
_WORD = re.compile(r'"[^"]*"|searchproof .*|[^\s,;()"]+')
_COUNT = re.compile(r"\d{1,3}")  # may be a rank or a count as well as an id; a larger count has a comma


class RowNames:
    """Only a proof that leaves evidence has rows as its findings' ids. Those of the others may be queries."""

    def __init__(self, reports: Sequence[Report]) -> None:
        self._reports = [report for report in reports if report.evidence]
        indexes = (report.evidence.matcher.index for report in self._reports if report.evidence.matcher)
        self._rows = Titles(next((index.corpus for index in indexes if index.corpus), None))

    def added_to(self, report: Report) -> Report:
        """Returns a proof's report, in which each finding has its titles."""
        if not report.evidence or not any(finding.ids for finding in report.findings):
            return report
        first, rest = report.findings[:_TITLED_FINDINGS], report.findings[_TITLED_FINDINGS:]
        return structs.replace(report, findings=[*map(self._titled, first), *rest])

    def put_into(self, findings: Sequence[Finding]) -> list[Finding]:
        """Returns the findings of a run, with titles in their messages and examples too."""
        return [*map(self._worded, findings[:_TITLED_FINDINGS]), *findings[_TITLED_FINDINGS:]]

    def label(self, row: str) -> str:
        title = self._title(row)
        return _label(row, title) if title else row

    def _title(self, row: str) -> str:
        of_hits = (report.evidence.title_of(row) for report in self._reports)
        return self._rows.of(row) or next(filter(None, of_hits), "")

    def _titled(self, finding: Finding) -> Finding:
        return with_titles(finding, self._title)

    def _worded(self, finding: Finding) -> Finding:
        if not {*finding.data.get("proofs", ())} <= {report.proof for report in self._reports}:
            return finding
        finding = self._titled(finding)
        if not finding.titles:
            return finding
        examples = [self._example(example, finding.ids) for example in finding.examples]
        return structs.replace(finding, message=_message(finding), examples=examples)

    def _example(self, example: str, rows: Sequence[str]) -> str:
        """Names the first row in it, unless it quotes that row already."""
        for word in _WORD.finditer(example):
            if word[0] in rows and not _COUNT.fullmatch(word[0]):
                title = self._title(word[0])
                if not title or title[: _IN_A_SENTENCE // 2] in example:
                    break
                return example[: word.start()] + _label(word[0], title) + example[word.end() :]
        return example


def headline_of(finding: Finding) -> str:
    """Returns what happened, to what share of searches, and to which row."""
    sentences = [first_sentence(finding.message)]
    if share := finding.data.get("traffic"):
        sentences.append(f"It touches {percent(share)} of searches")
    sentences += (f'For example: "{clip(title, _IN_A_SENTENCE)}"' for title in islice(finding.titles.values(), 1))
    return ". ".join(sentences)


def _message(finding: Finding) -> str:
    """A list of ids that ends a sentence gives way to a sentence of titles. With no such list, one is added."""
    labels = [_label(row, title) for row, title in islice(finding.titles.items(), _NAMED)]
    are_all = len(labels) == len(finding.ids)
    names = " and ".join(labels)
    row = f"(?:{'|'.join(map(re.escape, finding.ids[:TITLED_IDS]))})"
    if ids := re.search(rf": {row}(?:, {row})*(?: and [\d,]+ more)?(?=\.(?: |$))", finding.message):
        lead = ("It is" if len(labels) == 1 else "They are") if are_all else "They include"
        return f"{finding.message[: ids.start()]}. {lead} {names}{finding.message[ids.end() :]}"
    return f"{finding.message} It concerns {'' if are_all else 'rows such as '}{names}."


def _label(row: str, title: str) -> str:
    return f'"{clip(title, _IN_A_SENTENCE)}" ({row})'
