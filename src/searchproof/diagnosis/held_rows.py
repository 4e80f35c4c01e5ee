"""Do the target and its control hold the same rows? A row is asked for by its own words, on both sides."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from searchproof.analysis.corpus import CorpusIndex
from searchproof.analysis.matching import Matcher
from searchproof.analysis.titles import Titles
from searchproof.core.kinds import kind_of
from searchproof.core.report import Finding
from searchproof.core.wording import count
from searchproof.diagnosis.absence import Params, RowFinder
from searchproof.diagnosis.accounts import Ledger
from searchproof.diagnosis.cases import FailingCase
from searchproof.diagnosis.experiments import Experiments, NoMoreExperiments
from searchproof.diagnosis.trials import Trials
from searchproof.files.columns import CorpusColumn
from searchproof.files.corpus import Corpus, CorpusSource

_PATIENCE = 30  # rows in a row that both sides turn out to hold
_OF_THE_ABSENT = 5  # rows that are looked for on the control, of those that the target is known to lack


class HeldRows:
    def __init__(self, sides: Mapping[str, Experiments], matcher: Matcher, titles: Titles, ledger: Ledger) -> None:
        """`sides` has the target, and then the control, by their names."""
        self._sides, self._matcher, self._titles, self._ledger = sides, matcher, titles, ledger
        self._finders = {name: RowFinder(Trials(side, matcher)) for name, side in sides.items()}

    def compare(self, cases: Mapping[int, FailingCase]) -> None:
        """Rows of the corpus that the target lacks have been looked for already."""
        target, control = self._sides
        index = self._matcher.index
        barred = {
            row
            for account in self._ledger.accounts
            if kind_of(account.finding).forbidden and account.finding.kind != "unknown-ids"
            for row in account.finding.ids
        }
        if index.corpus:  # it is code that hides these, and not the data
            barred |= set(index.ids).difference(index.ids[row] for row in index.corpus.probed)
        gained = {n: [row for row in case.gained if row not in barred] for n, case in cases.items()}
        lost = {n: [row for row in case.rows if row not in index.row_of] for n, case in cases.items()}
        with suppress(NoMoreExperiments):
            self._confirm_the_absent(target, control, cases)
            self._name(target, control, gained, cases)
            self._name(control, target, lost, cases)

    def _confirm_the_absent(self, target: str, control: str, cases: Mapping[int, FailingCase]) -> None:
        if (absent := self._ledger.of_kind("not-indexed")) is None:
            return
        params = {row: case.query.params for case in cases.values() for row in case.rows}
        rows = [row for row in absent.finding.ids if row in self._matcher.index.row_of][:_OF_THE_ABSENT]
        if rows and all(self._finders[control].findability(row, params.get(row)).found_by for row in rows):
            message = f"The two hold different data: {control} has rows that {target} lacks. {absent.finding.message}"
            data = absent.finding.data | {"different_data": True}
            absent.finding = structs.replace(absent.finding, message=message, data=data)

    def _name(
        self, has: str, lacks: str, suspects: Mapping[int, Sequence[str]], cases: Mapping[int, FailingCase]
    ) -> None:
        params = {row: cases[n].query.params for n, rows in suspects.items() for row in rows}
        shown, in_vain = list[str](), 0
        with suppress(NoMoreExperiments):
            for row in params:
                if in_vain < _PATIENCE:
                    is_shown = self._is_only_on(has, lacks, row, params[row])
                    shown += [row] * is_shown
                    in_vain = 0 if is_shown else in_vain + 1
        if not shown:
            return
        message = (
            f"The two hold different data: {has} has {count(len(shown), 'row')} that {lacks} lacks, or always filters "
            f"out. {self._titles.naming(shown)}"
        )
        data = {"by": has, "rows": len(shown), "different_data": True}
        account = self._ledger.add(Finding("different-data", message, shown, data=data))
        account.take(n for n, rows in suspects.items() if rows and rows[0] in shown)

    def _is_only_on(self, has: str, lacks: str, row: str, params: Params) -> bool:
        finders = self._finders
        if row not in self._matcher.index.row_of:
            if not (title := self._titles.of(row)):
                return False
            alone = _as_a_corpus(row, title)
            finders = {name: RowFinder(Trials(side, alone)) for name, side in self._sides.items()}
        is_absent = finders[lacks].findability(row, params).is_absent
        return is_absent and finders[has].findability(row, params).found_by is not None


def _as_a_corpus(row: str, title: str) -> Matcher:
    """A hit that no corpus has is known by its title."""
    columns = {"id": CorpusColumn("id", [row]), "text": CorpusColumn("text", [title])}
    return Matcher(CorpusIndex(Corpus(CorpusSource(Path()), columns, "id")), "id")
