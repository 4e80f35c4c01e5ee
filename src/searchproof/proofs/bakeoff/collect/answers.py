"""Sends one contender the queries that it has not yet answered, and stores each answer as it arrives."""

import shutil
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
from msgspec import structs

from searchproof.analysis.matching import text_of
from searchproof.analysis.titles import Titles, title_in
from searchproof.core.errors import InputError
from searchproof.core.provenance import timestamp
from searchproof.core.search import Answer, Failure, Hit, Query
from searchproof.core.secrets import hide
from searchproof.files.stored import parse_stored
from searchproof.files.writing import disk_errors
from searchproof.proofs.bakeoff.collect.budget import NOT_SENT, Budget
from searchproof.proofs.bakeoff.store.private import PrivateFiles
from searchproof.proofs.bakeoff.store.records import FORMAT, Dump, Manifest, Result, Topic
from searchproof.runner.collect import collect
from searchproof.runner.log import read_records, unfinished
from searchproof.runner.sessions import TargetSession
from searchproof.targets.fingerprint import fingerprint
from searchproof.targets.protocols import Target
from searchproof.targets.spec import TargetSpec

_READ_BY_JUDGES = ("title", "snippet", "description", "content", "text")


class _JournalEntry(msgspec.Struct, frozen=True, kw_only=True):
    """A line of the journal, which holds a collection's answers until it is complete."""

    format: int = FORMAT
    protocol: str
    setup: str
    mends_dump: bool  # it retries the dump's failures, and is not part of a collection from the start
    result: Result


@dataclass
class ContenderAnswers:
    """One contender's collection: what earlier runs left, and what this one adds."""

    name: str
    spec: TargetSpec
    manifest: Manifest
    private: PrivateFiles
    text_field: str
    titles: Titles  # for hits that carry no text
    results: dict[str, Result] = field(default_factory=dict)
    sent: int = 0  # queries, in this run
    hidden_ids: list[str] = field(default_factory=list)  # the queries with a hit whose id holds a secret
    stopped_by: Failure | None = None
    dumped: bool = False  # whether its dump holds these results
    _journaled: bool = False  # whether some of the results are from the journal
    _mending: bool = False  # whether some are from the dump

    def resume(self) -> None:
        """Loads what earlier runs left: a dump, the journal of an unfinished run, or both."""
        entries = self._journal()
        dump = self.private.dump(self.name) if not entries or entries[0].mends_dump else None
        if dump:
            check_protocol(dump, self.name, self.manifest, self.private)
        results = [*(dump.results if dump else ()), *(entry.result for entry in entries)]
        if all(stored.setup in fingerprint(self.spec) for stored in [dump, *entries[:1]] if stored):
            self.results = {result.id: result for result in results}
            self._journaled, self._mending = bool(entries), bool(dump)
            self.dumped = self._mending and not self._journaled
        elif any(result.failure is None for result in results):
            raise InputError(
                f"the target {self.name} has other settings than when it was collected.",
                f"Put them back, or collect it anew: searchproof bakeoff collect {self.name} --fresh",
            )

    def _journal(self) -> list[_JournalEntry]:
        closed = self.private.journal_path(self.name)
        path = next((path for path in (unfinished(closed), closed) if path.exists()), None)
        if path is None:
            return []
        lines = (bytes(line) for line in read_records(path, msgspec.Raw))
        entries = (
            parse_stored(line, _JournalEntry, path=path, what="collection journal", newest=FORMAT) for line in lines
        )
        return [entry for entry in entries if entry.protocol == self.manifest.protocol]

    def pending(self) -> list[Topic]:
        """Returns the unsent queries, then those that failed at no cost. In that order, every run makes progress."""
        unsent = [topic for topic in self.manifest.queries if topic.id not in self.results]
        again = {result.id for result in self.results.values() if result.trouble and not result.money}
        return unsent + [topic for topic in self.manifest.queries if topic.id in again]

    def gather(self, target: Target, budget: Budget) -> None:
        if "concurrency" not in self.spec.table:
            # Every contender is then timed alike, and a kill or a refusal wastes one query at most.
            target = replace(target, options=structs.replace(target.options, concurrency=1))
        pending = self.pending()
        collect(
            self._entries(budget.around(target), pending),
            self._keep,
            path=self.private.journal_path(self.name),
            shape=_JournalEntry,
            description=self.name,
            total=len(pending) + len(self._journal()) if self._journaled else len(pending),
            resume=(lambda _: True) if self._journaled else None,
            paid=True,
        )

    def _entries(self, target: Target, pending: list[Topic]) -> Generator[_JournalEntry, None, None]:
        k, setup = self.manifest.k, fingerprint(self.spec).current
        with closing(
            TargetSession(target, in_order=False).ask(pending, lambda topic: Query(topic.query, k, topic.params))
        ) as answers:
            for topic, answer in answers:
                if answer.failure and answer.failure.kind == NOT_SENT:
                    self.stopped_by = self.stopped_by or answer.failure
                    continue
                self.sent += 1
                if answer.failure and topic.id in self.results and not self.results[topic.id].failure:
                    continue  # the partial answer in hand is worth more
                if any(hide(hit.id) != hit.id for hit in answer.hits):
                    self.hidden_ids.append(topic.id)
                result = _result(topic, answer, self.text_field, self.titles)
                yield _JournalEntry(
                    protocol=self.manifest.protocol, setup=setup, mends_dump=self._mending, result=result
                )

    def _keep(self, entry: _JournalEntry) -> None:
        if entry.protocol == self.manifest.protocol:
            self.results[entry.result.id], self.dumped = entry.result, False

    def finish(self, *, priced: bool) -> None:
        """Writes the dump if every query was tried. If none was answered, that is an outage, and nothing is written."""
        complete = len(self.results) == len(self.manifest.queries)
        if not self.dumped and complete and any(result.failure is None for result in self.results.values()):
            dump = Dump(
                contender=self.name,
                kind=self.spec.kind,
                protocol=self.manifest.protocol,
                setup=fingerprint(self.spec).current,
                priced=priced or any(result.money for result in self.results.values()),
                date=timestamp(),
                results=[self.results[topic.id] for topic in self.manifest.queries],
            )
            self.private.save_dump(dump)
            self.dumped = True
        journal = self.private.journal_path(self.name).parent
        if self.dumped and journal.exists():
            with disk_errors(journal):
                shutil.rmtree(journal)


def check_protocol(dump: Dump, name: str, manifest: Manifest, private: PrivateFiles) -> None:
    path, remedy = private.dump_path(name), f"Collect it again: searchproof bakeoff collect {name} --fresh"
    if dump.protocol != manifest.protocol or [result.id for result in dump.results] != [
        topic.id for topic in manifest.queries
    ]:
        raise InputError(f"{path} was made under another protocol: other queries, expected answers or k.", remedy)
    if dump.contender != name:
        raise InputError(f"{path} holds the results of {dump.contender}, not of {name}.", remedy)


def _result(topic: Topic, answer: Answer, text_field: str, titles: Titles) -> Result:
    return Result(
        id=topic.id,
        query=topic.query,
        hits=[Hit(_storable(hit.id), hit.score, _storable(_with_text(hit, text_field, titles))) for hit in answer.hits],
        latency_ms=answer.latency_ms,
        calls=answer.cost.calls,
        credits=answer.cost.credits,
        money=answer.cost.money,
        partial=hide(answer.partial),
        failure=answer.failure,
        meta=_storable(answer.meta),
    )


def _with_text(hit: Hit, text_field: str, titles: Titles) -> dict[str, Any]:
    """Returns the hit's fields with its text under "text", since packs are made without the `text_field` setting.

    A hit that is only an id gets its row's title, so that a judge has something to read.
    """
    text = None if "text" in hit.fields else text_of(hit, text_field)
    if not text and not any(map(hit.field, _READ_BY_JUDGES)):
        text = title_in(hit.fields) or titles.of(hit.id)
    return hit.fields | {"text": text} if text else hit.fields


def _storable(value: Any) -> Any:
    """Returns plain JSON. A function's hits may hold numpy numbers, any object, a secret or half a surrogate pair."""
    if isinstance(value, dict):
        return {_storable(str(name)): _storable(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [_storable(part) for part in value]
    if value is None or type(value) in (bool, int, float):
        return value
    return _storable(value.tolist()) if hasattr(value, "tolist") else hide(str(value).encode(errors="replace").decode())
