"""Reads and writes a baseline. It is one JSON document, with each case and its rank on a line of its own."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from searchproof.analysis.corpus import CorpusIndex
from searchproof.analysis.matching import TOP
from searchproof.analysis.snapshot import Snapshot, StoredSnapshot
from searchproof.core.errors import InputError
from searchproof.core.gates import nearly_all
from searchproof.files.stored import check_format
from searchproof.files.text import read_lines, read_text
from searchproof.files.writing import atomic
from searchproof.proofs.recall.cases.case import Case
from searchproof.proofs.recall.scoring import UNKNOWN, Results

# The first did not ask a miss again, and marked a tie only below the top three. The second kept each row's text twice.
BASELINE_FORMAT = 3
_ENOUGH_TO_GUARD = 10  # a baseline with this many passing cases is useful, however many others fail


class Stamp(msgspec.Struct, frozen=True):
    """What a baseline was measured on."""

    proof: str
    match: str
    target: str
    date: str  # empty in a recording, so that recording again changes no byte
    git_commit: str | None
    dataset_sha256: str | None
    text_field: str


class _StoredCase(msgspec.Struct, gc=False, omit_defaults=True):
    rank: int | None  # 0 if it was not found; None if it got no whole answer
    case: Case | None = None
    row: str | None = None  # in place of a case that types this row's whole text
    text: str | None = None  # that text, unless it is to be taken from each day's corpus
    tied: bool = False  # across the edge of the top three
    flaky: bool = False  # it missed, and then had this rank


class _FormatOfBaseline(msgspec.Struct):
    format: object = None


class _Size(msgspec.Struct):
    cases: list[msgspec.Raw]
    partial: bool = False


class _Document(Stamp, frozen=True):
    format: int
    cases: list[msgspec.Raw]  # decoded one at a time, to keep a million of them small
    findings: dict[str, int] = {}
    rows: str | StoredSnapshot | None = None  # a snapshot of the corpus, if it was saved as live
    recorded_rows: str | None = None  # in its place, the digest of the recording's snapshot
    partial: bool = False


@dataclass(frozen=True)
class Baseline:
    path: Path
    stamp: Stamp
    cases: list[Case]
    ranks: "array[int]"
    tied: bytearray
    flaky: bytearray | None  # None if that was not measured
    snapshot: Snapshot | None
    recorded_rows: str | None
    findings: dict[str, int]  # the faults that the answers showed then, each with the number of its ids
    is_a_control: bool = False  # it was asked beside the target, and is in no file
    is_partial: bool = False  # a budget had no room for all of the cases

    @property
    def name(self) -> str:
        return self.stamp.target if self.is_a_control else str(self.path)

    def keeping(self, numbers: Sequence[int]) -> "Baseline":
        """Returns the baseline with only these cases."""
        return replace(
            self,
            cases=[self.cases[n] for n in numbers],
            ranks=array("i", (self.ranks[n] for n in numbers)),
            tied=bytearray(self.tied[n] for n in numbers),
            flaky=self.flaky and bytearray(self.flaky[n] for n in numbers),
        )


def guards_too_little(ranks: Sequence[int]) -> bool:
    """Returns whether so few cases are in the top three that a baseline of them could hardly show a loss."""
    passing = sum(0 < rank <= TOP for rank in ranks)
    return passing < _ENOUGH_TO_GUARD and nearly_all(len(ranks) - passing, len(ranks))


def write_baseline(
    path: Path,
    stamp: Stamp,
    results: Results,
    snapshot: Snapshot | None,
    findings: dict[str, int],
    *,
    shared: bool,
    partial: bool,
) -> None:
    """A snapshot that is `shared` is kept by the recording, and is only named here."""
    encode = msgspec.json.Encoder().encode
    with atomic(path) as stream:
        heading = {"format": BASELINE_FORMAT} | msgspec.structs.asdict(stamp) | {"findings": findings}
        heading |= {"recorded_rows": snapshot.digest} if snapshot and shared else {}
        heading |= {"by_sentence": True} if results.index.is_of_sentences else {}
        heading |= {"partial": True} if partial else {}
        stream.write(encode(heading)[:-1] + b',"cases":[')
        for n, case in enumerate(results.cases):
            rank, standing = results.at_best(n)
            entry = _StoredCase(None if rank == UNKNOWN else rank, tied=standing.tied, flaky=n in results.came_back)
            if not _types_its_row(case, results.index) or (case.params and not snapshot):
                entry.case = case
            else:
                entry.row, entry.text = case.row, None if snapshot else case.text
            stream.write((b",\n" if n else b"\n") + encode(entry))
        stream.write(b'\n],"rows":' + encode(snapshot.encode()) + b"}\n" if snapshot and not shared else b"\n]}\n")


def _types_its_row(case: Case, index: CorpusIndex) -> bool:
    return (
        not case.origin
        and case.query == index.text_of(case.row)
        and case == Case(case.query, case.row, case.query, params=case.params)
    )


def _case_of(entry: _StoredCase, index: CorpusIndex) -> Case:
    """A row that has left the corpus leaves a case with no query."""
    if entry.case:
        return _sharing_text(entry.case, index)
    if entry.row is None:
        raise ValueError("a case has neither a query nor a row")
    text = entry.text or index.text_of(entry.row)
    return _sharing_text(Case(text or "", entry.row, text), index)


def read_baseline(path: Path, index: CorpusIndex) -> Baseline:
    data = bytearray()
    for line in read_lines(path, whole_document=True):
        data += line.encode()
    cases, ranks, tied, flaky = [], array("i"), bytearray(), bytearray()
    try:
        check_format(msgspec.json.decode(data, type=_FormatOfBaseline).format, path, "recall baseline", BASELINE_FORMAT)
        document = msgspec.json.decode(data, type=_Document)
        for entry in map(msgspec.json.Decoder(_StoredCase).decode, document.cases):
            cases.append(_case_of(entry, index))
            ranks.append(UNKNOWN if entry.rank is None else entry.rank)
            tied.append(entry.tied or (document.format == 1 and 0 < ranks[-1] <= TOP))  # it may have been
            flaky.append(entry.flaky)
        snapshot = None if document.rows is None else Snapshot.decode(document.rows)
    except (msgspec.MsgspecError, ValueError, OverflowError, RecursionError) as error:
        raise InputError(
            f"{path} is not a whole recall baseline: {error}.",
            "Restore it from version control, or make it again with --save-baseline.",
        ) from None
    if not cases:
        raise InputError(f"the baseline {path} has no cases.", "Make it again with --save-baseline.")
    stamp = Stamp(*(getattr(document, name) for name in Stamp.__struct_fields__))
    measured = flaky if document.format > 1 else None
    return Baseline(
        path,
        stamp,
        cases,
        ranks,
        tied,
        measured,
        snapshot,
        document.recorded_rows,
        document.findings,
        is_partial=document.partial,
    )


def cases_in(path: Path) -> tuple[int, bool]:
    """Returns the number of a baseline's cases, and whether it is partial. `read_baseline` says if it is damaged."""
    try:
        stored = msgspec.json.decode(read_text(path), type=_Size)
    except msgspec.MsgspecError:
        return 0, False
    return len(stored.cases), stored.partial


def _sharing_text(case: Case, index: CorpusIndex) -> Case:
    """Returns the same case, holding the corpus's own strings in place of copies. This saves memory."""
    row = index.row_of.get(case.row or "")
    if row is None:
        return case
    text = index.texts[row] if index.texts[row] == case.text else case.text
    query = text if text is not None and text == case.query else case.query
    return msgspec.structs.replace(case, row=index.ids[row], text=text, query=query)
