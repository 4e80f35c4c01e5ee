"""Asks one contender what it has not yet answered, and keeps each answer as it comes."""

import shutil
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
from msgspec import structs

from searchproof.analysis.matching import text_of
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
from searchproof.runner.search import search_all
from searchproof.targets.fingerprint import fingerprint
from searchproof.targets.protocols import Target
from searchproof.targets.spec import TargetSpec


class _Entry(msgspec.Struct, frozen=True, kw_only=True):
    """A line of the journal, which holds a collection until it is whole."""

    format: int = FORMAT
    protocol: str
    setup: str
    mends_dump: bool  # a retry of what went wrong in the dump, rather than a collection from the start
    result: Result


@dataclass
class Collection:
    """One contender's collection: what earlier runs left, and what this one adds."""

    name: str
    spec: TargetSpec
    manifest: Manifest
    private: PrivateFiles
    text_field: str
    results: dict[str, Result] = field(default_factory=dict)
    asked: int = 0
    hidden_ids: list[str] = field(default_factory=list)  # the queries with a hit whose id holds a secret
    stopped_by: Failure | None = None
    dumped: bool = False  # whether its dump holds these results
    _journaled: bool = False  # whether some of the results are from the journal
    _mending: bool = False  # whether some are from the dump

    def resume(self) -> None:
        """Take up what earlier runs left: a dump, the journal of an unfinished run, or both."""
        entries = self._journal()
        dump = self.private.dump(self.name) if not entries or entries[0].mends_dump else None
        if dump:
            check_protocol(dump, self.name, self.manifest, self.private)
        results = [*(dump.results if dump else ()), *(entry.result for entry in entries)]
        if all(each.setup in fingerprint(self.spec) for each in [dump, *entries[:1]] if each):
            self.results = {result.id: result for result in results}
            self._journaled, self._mending = bool(entries), bool(dump)
            self.dumped = self._mending and not self._journaled
        elif any(result.failure is None for result in results):
            raise InputError(
                f"the target {self.name} has other settings than when it was collected.",
                f"Put them back, or collect it anew: searchproof bakeoff collect {self.name} --fresh",
            )

    def _journal(self) -> list[_Entry]:
        closed = self.private.journal_path(self.name)
        path = next((each for each in (unfinished(closed), closed) if each.exists()), None)
        if path is None:
            return []
        lines = (bytes(line) for line in read_records(path, msgspec.Raw))
        entries = (parse_stored(line, _Entry, path=path, what="collection journal", newest=FORMAT) for line in lines)
        return [entry for entry in entries if entry.protocol == self.manifest.protocol]

    def pending(self) -> list[Topic]:
        """What was never sent, then what went wrong and cost nothing. In that order, every run gets further."""
        unsent = [topic for topic in self.manifest.queries if topic.id not in self.results]
        again = {each.id for each in self.results.values() if each.trouble and not each.money}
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
            shape=_Entry,
            description=self.name,
            total=len(pending) + len(self._journal()) if self._journaled else len(pending),
            resume=(lambda _: True) if self._journaled else None,
            paid=True,
        )

    def _entries(self, target: Target, pending: list[Topic]) -> Generator[_Entry, None, None]:
        k, setup = self.manifest.k, fingerprint(self.spec).current
        with closing(
            search_all(target, pending, lambda topic: Query(topic.query, k, topic.params), in_order=False)
        ) as sent:
            for topic, answer in sent:
                if answer.failure and answer.failure.kind == NOT_SENT:
                    self.stopped_by = self.stopped_by or answer.failure
                    continue
                self.asked += 1
                if answer.failure and topic.id in self.results and not self.results[topic.id].failure:
                    continue  # the partial answer in hand is worth more
                if any(hide(hit.id) != hit.id for hit in answer.hits):
                    self.hidden_ids.append(topic.id)
                result = _result(topic, answer, self.text_field)
                yield _Entry(protocol=self.manifest.protocol, setup=setup, mends_dump=self._mending, result=result)

    def _keep(self, entry: _Entry) -> None:
        if entry.protocol == self.manifest.protocol:
            self.results[entry.result.id], self.dumped = entry.result, False

    def finish(self, *, priced: bool) -> None:
        """Write the dump, if every query was tried. No answer at all is an outage, and no result."""
        whole = len(self.results) == len(self.manifest.queries)
        if not self.dumped and whole and any(each.failure is None for each in self.results.values()):
            dump = Dump(
                contender=self.name,
                kind=self.spec.kind,
                protocol=self.manifest.protocol,
                setup=fingerprint(self.spec).current,
                priced=priced or any(each.money for each in self.results.values()),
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
    path, anew = private.dump_path(name), f"Collect it again: searchproof bakeoff collect {name} --fresh"
    if dump.protocol != manifest.protocol or [each.id for each in dump.results] != [q.id for q in manifest.queries]:
        raise InputError(f"{path} was made under another protocol: other queries, expected answers or k.", anew)
    if dump.contender != name:
        raise InputError(f"{path} holds the results of {dump.contender}, not of {name}.", anew)


def _result(topic: Topic, answer: Answer, text_field: str) -> Result:
    return Result(
        id=topic.id,
        query=topic.query,
        hits=[Hit(_storable(hit.id), hit.score, _storable(_with_text(hit, text_field))) for hit in answer.hits],
        latency_ms=answer.latency_ms,
        calls=answer.cost.calls,
        credits=answer.cost.credits,
        money=answer.cost.money,
        partial=hide(answer.partial),
        failure=answer.failure,
        meta=_storable(answer.meta),
    )


def _with_text(hit: Hit, text_field: str) -> dict[str, Any]:
    """Packs are made without the settings, so the text is stored under the name that they look for."""
    text = None if "text" in hit.fields else text_of(hit, text_field)
    return hit.fields | {"text": text} if text else hit.fields


def _storable(value: Any) -> Any:
    """A function's hits may hold anything: numpy numbers, objects of its own, a key, half a surrogate pair."""
    if isinstance(value, dict):
        return {_storable(str(name)): _storable(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [_storable(part) for part in value]
    if value is None or type(value) in (bool, int, float):
        return value
    return _storable(value.tolist()) if hasattr(value, "tolist") else hide(str(value).encode(errors="replace").decode())
