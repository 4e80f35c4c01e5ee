"""The control's latest answer to each case, in the place of a golden file."""

import os
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import IO

from msgspec import structs

from searchproof.config.contract import RankingRule
from searchproof.proofs.contract.diff.difference import differences
from searchproof.proofs.contract.endpoints.depth import beyond_of, with_beyond
from searchproof.proofs.contract.store.canonical import canonical, decode
from searchproof.proofs.contract.store.golden import GoldenFile, GoldenRecord, parse_record
from searchproof.proofs.contract.suites.suite import Suite


class ControlAnswers(GoldenFile):
    """The answers are kept in a scratch file, as a log may be long."""

    def __init__(self, suite: Suite, cases: Collection[bytes], scratch: IO[bytes]) -> None:
        super().__init__(Path(suite.name), scratch)
        self._rule, self._cases = suite.ranking, set(cases)
        self._deeper: dict[bytes, int] = {}  # the offset of the last deeper answer, by its case without a depth
        self.varying: defaultdict[bytes, set[str]] = defaultdict(set)  # by case: the paths at which two tries differ
        self.refused: set[bytes] = set()

    def note(self, record: GoldenRecord) -> None:
        case = bytes(record.args)
        if case not in self._cases:
            self._deeper[self._at_any_depth(case)] = self._append(record)
            return
        if (earlier := super().record(case)) and canonical(earlier) != canonical(record):
            self.varying[case].update(change.path for change in differences(earlier.result, record.result, self._rule))
        if record.refused or record.unreadable:
            self.refused.add(case)
        self._deeper.pop(self._at_any_depth(case), None)
        self.offsets[case] = self._append(record)

    def record(self, case: bytes) -> GoldenRecord | None:
        """Adds what lies below the page, if the control has been asked for that since."""
        record, offset = super().record(case), self._deeper.get(self._at_any_depth(case))
        if record is None or offset is None or self._rule is None:
            return record
        self._stream.seek(offset)
        return with_the_deeper(record, parse_record(self._stream.readline()), self._rule)

    def has_varied(self, case: bytes) -> bool:
        return bool(self.varying.get(case))

    def _append(self, record: GoldenRecord) -> int:
        offset = self._stream.seek(0, os.SEEK_END)
        self._stream.write(canonical(record) + b"\n")
        return offset

    def _at_any_depth(self, case: bytes) -> bytes:
        return canonical(decode(case) | {self._rule.depth_arg: None}) if self._rule else case


def with_the_deeper(record: GoldenRecord, deeper: GoldenRecord, rule: RankingRule) -> GoldenRecord:
    depth = decode(deeper.args)[rule.depth_arg]
    if beyond := beyond_of(record, deeper, depth, rule, with_below=True):
        return with_beyond(record, beyond)
    return record if deeper.refused else structs.replace(record, depth=depth, below=[])
