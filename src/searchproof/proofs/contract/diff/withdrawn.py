"""The recorded hits that have left the export. Only the golden files still know their titles, and who saw them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from msgspec import structs

from searchproof.analysis.ranking import Entry
from searchproof.analysis.titles import Titles, title_in
from searchproof.core.report import Finding
from searchproof.core.wording import quoted
from searchproof.proofs.contract.suites.cases import query_of

_EXAMPLES = 3


class WithdrawnHits:
    def __init__(self, is_kept: Callable[[str], bool]) -> None:
        self._is_kept, self.titles = is_kept, Titles()
        self._cases: defaultdict[str, list[bytes]] = defaultdict(list)  # by hit: those whose pages showed it

    def note(self, case: bytes, page: Sequence[Entry]) -> None:
        for hit in page:
            if not self._is_kept(hit.id):
                self.titles.note(hit.id, title_in(hit.hit))
                self._cases[hit.id].append(case)

    def cases_showing(self, rows: Iterable[str]) -> Iterator[bytes]:
        return (case for row in rows for case in self._cases.get(row, ()))

    def with_examples(self, finding: Finding) -> Finding:
        """For a finding whose ids are such hits. Those that most queries showed come first."""
        rows = sorted(finding.ids, key=lambda row: -len(self._cases[row]))
        examples = (f"{quoted(query_of(self._cases[row][0]), 80)} showed {self.titles.label(row)}" for row in rows)
        return structs.replace(finding, ids=rows, examples=list(islice(examples, _EXAMPLES)))
