"""Gives the ids in the knee's findings their titles, where a corpus, a file, a collection or a hit has any."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from searchproof.analysis.titles import Titles, title_in, with_titles
from searchproof.core.errors import InputError, TargetError
from searchproof.core.report import TITLED_IDS, Finding
from searchproof.core.search import as_text
from searchproof.files.vectors import VectorFile
from searchproof.proofs.knee.data.blocks import NumberedRows, ScrolledItems, store_of
from searchproof.proofs.knee.data.dataset import Dataset
from searchproof.proofs.knee.data.prepare import PreparedTarget
from searchproof.proofs.knee.data.replay import Replay
from searchproof.proofs.knee.ramp.records import KneeRun
from searchproof.targets.opening import open_target

TitleOf = Callable[[str], str | None]

_ROW_NUMBER = re.compile(r"[0-9]{1,19}")
_OF_QUERIES = ("low-recall", "quality-lost", "quality-shed", "unscored")
_OF_QUERY_VECTORS = (*_OF_QUERIES, "nearest-lost", "short-answers", "duplicate-hits", "unknown-ids")


def titled(findings: Sequence[Finding], prepared: PreparedTarget, run: KneeRun) -> list[Finding]:
    """A finding lists either queries or items. A row that is typed back, or a stored vector, is both."""
    dataset = prepared.dataset
    if dataset is None:
        own_titles = _OF_QUERIES if isinstance(prepared.workload, Replay) else ()  # a log's queries go by their texts
        of_hits = _of_text_hits(prepared, run)
        return [finding if finding.kind in own_titles else with_titles(finding, of_hits) for finding in findings]
    query_kinds = () if dataset.query_source == "stored" else _OF_QUERY_VECTORS
    of_queries = of_items = dict[str, str]()
    with suppress(TargetError, InputError):  # titles must not cost a verdict
        of_queries = _in_file(dataset.query_file, _listed_ids(one for one in findings if one.kind in query_kinds))
        of_items = _of_items(dataset, _listed_ids(one for one in findings if one.kind not in query_kinds), run)
    return [with_titles(one, (of_queries if one.kind in query_kinds else of_items).get) for one in findings]


def _listed_ids(findings: Iterable[Finding]) -> set[str]:
    return {one for finding in findings for one in finding.ids[:TITLED_IDS]}


def _of_text_hits(prepared: PreparedTarget, run: KneeRun) -> TitleOf:
    titles, workload = Titles(prepared.spec.corpus), prepared.workload
    titles.note_all(hit for ramp in run.ramps for answer in ramp.before.answers.values() for hit in answer.hits)
    if isinstance(workload, Replay):
        return lambda hit: workload.titles.of(hit) or titles.of(hit)
    return titles.of


def _of_items(dataset: Dataset, ids: set[str], run: KneeRun) -> dict[str, str]:
    corpus = dataset.corpus
    if isinstance(corpus, NumberedRows):
        return _in_file(corpus.source, ids) if isinstance(corpus.source, VectorFile) else {}
    stored = ids & dataset.hashes.keys()
    return _in_collection(corpus, stored) if stored and not run.stop.failure else {}


def _in_collection(collection: ScrolledItems, ids: set[str]) -> dict[str, str]:
    with open_target(collection.spec) as target:
        wanted = ((item, title_in(fields)) for item, fields in store_of(target).payloads() if item in ids)
        return dict(islice(wanted, len(ids)))


def _in_file(file: VectorFile | None, ids: set[str]) -> dict[str, str]:
    rows = [row for row in map(int, filter(_ROW_NUMBER.fullmatch, ids)) if file and row < file.count]
    return {str(row): _title(row, cells) for row, cells in file.described(rows).items()} if file and rows else {}


def _title(row: int, cells: Mapping[str, Any]) -> str:
    """The user knows a row by the file's own id, and not by its number."""
    own_id = as_text(cells["id"]) if cells.get("id") is not None else str(row)
    return ": ".join(filter(None, [f"id {own_id}" if own_id != str(row) else "", title_in(cells)]))
