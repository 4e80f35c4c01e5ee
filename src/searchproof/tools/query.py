"""`searchproof query`: one query, and the hits as every proof would read them."""

from contextlib import ExitStack
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from msgspec import structs

from searchproof.analysis.titles import Titles
from searchproof.config.general import QuerySettings
from searchproof.core.errors import InputError
from searchproof.core.evidence import Cell, Comparison, Ranked, Ranking, Table
from searchproof.core.report import Finding, Report, Verdict
from searchproof.core.search import Answer, Query
from searchproof.core.wording import count, one_line
from searchproof.runner.search import ask, search_in_step
from searchproof.targets.opening import open_target
from searchproof.targets.spec import control_spec, target_spec

_FIELDS = ("section", "text", "url", "title", "snippet")
_READABLE = {"text", "title", "snippet"}


def query(settings: QuerySettings) -> Report:
    params = {name: value for name, value in settings.param if value is not None}
    if settings.text is None and not params:
        raise InputError("no query was given.", 'Give one, as in: searchproof query "red shoes"')
    asked, spec = (
        Query(settings.text or "", settings.k, params or None, settings.offset),
        target_spec(settings.target, settings),
    )
    spec = replace(spec, optional=(*spec.optional, *(name for name, value in settings.param if value is None)))
    control = control_spec(spec, replace(settings, control=settings.chosen_control))
    with ExitStack() as stack:
        targets = [stack.enter_context(open_target(one)) for one in (control, spec) if one]
        for target in targets if settings.offset else ():
            target.traits.require_paging()
        if control:
            [(_, (before, answer))] = search_in_step(targets, [asked], lambda same: same)
        else:
            answer = ask(targets[0], asked)
    titles = Titles(settings.corpus_source())
    report = _alone(targets[-1].name, asked, answer, titles)
    return _beside(report, control.name, asked, before, answer, titles) if control else report


def _alone(target: str, asked: Query, answer: Answer, titles: Titles) -> Report:
    present = [name for name in _FIELDS if any(hit.field(name) for hit in answer.hits)]
    columns = {name: [one_line(hit.field(name) or "", 300) for hit in answer.hits] for name in present}
    if columns.get("title") == columns.get("text"):
        columns.pop("text", None)
    titles.note_all(answer.hits)
    if not columns.keys() & _READABLE and any(found := [titles.of(hit.id) for hit in answer.hits]):
        columns["title"] = found
    rows: list[list[Cell]] = [
        [asked.offset + place + 1, hit.id, hit.score, *(column[place] for column in columns.values())]
        for place, hit in enumerate(answer.hits)
    ]
    remarks = "".join(f", {name} {value}" for name, value in answer.meta.items())
    return Report(
        proof="query",
        target=target,
        verdict=Verdict.PASS if answer.whole else Verdict.INCONCLUSIVE,
        headline="No answer" if answer.failure else f"{_size(answer)} in {answer.latency_ms:.1f} ms{remarks}",
        metrics={"query": asked.text, "latency_ms": answer.latency_ms} | _as_data(answer),
        findings=_troubles(answer),
        tables=[Table(asked.text, ["rank", "id", "score", *columns], rows)] if rows else [],
    )


def _beside(alone: Report, control: str, asked: Query, before: Answer, answer: Answer, titles: Titles) -> Report:
    titles.note_all(before.hits)
    places = {hit.id: place for place, hit in reversed(list(enumerate(before.hits, asked.offset + 1)))}
    rows: list[list[Cell]] = [
        [
            rank,
            *(titles.label(hit.id) if hit else "" for hit in (old, new)),
            _move(places.get(new.id), rank) if new else "",
        ]
        for rank, (old, new) in enumerate(zip_longest(before.hits, answer.hits), asked.offset + 1)
    ]
    sides = {control: before, alone.target: answer}
    rankings = [Ranking(name, [Ranked(hit.id) for hit in side.hits]) for name, side in sides.items()]
    is_same = before.whole and answer.whole and rankings[0].hits == rankings[1].hits
    sizes = "; ".join(f"{name}: {'no answer' if side.failure else _size(side)}" for name, side in sides.items())
    return structs.replace(
        alone,
        target=f"{alone.target} against {control}",
        verdict=alone.verdict if before.whole else Verdict.INCONCLUSIVE,
        headline=f"The same hits, in the same order. {sizes}" if is_same else sizes,
        metrics=alone.metrics | {"against": _as_data(before)},
        findings=alone.findings + [finding for finding in _troubles(before) if finding not in alone.findings],
        tables=[Table(asked.text, ["rank", control, alone.target, "move"], rows)] if rows else [],
        comparisons=titles.added_to([Comparison(asked.text, rankings)]),
    )


def _move(before: int | None, now: int) -> str:
    return "new" if before is None else "" if before == now else f"from {before}"


def _size(answer: Answer) -> str:
    return count(len(answer.hits), "hit") + (f" of {answer.total}" if answer.total else "")


def _as_data(answer: Answer) -> dict[str, Any]:
    present = [name for name in _FIELDS if any(hit.field(name) for hit in answer.hits)]
    hits = [{"id": hit.id, "score": hit.score} | {name: hit.field(name) for name in present} for hit in answer.hits]
    counts = {"total": answer.total and answer.total.hits, "facets": answer.facets}
    return {"hits": hits} | {name: part for name, part in counts.items() if part is not None}


def _troubles(answer: Answer) -> list[Finding]:
    trouble, kind = answer.trouble, "error" if answer.failure else "partial"
    return [Finding(kind, trouble.message, data={"by_kind": {trouble.kind: 1}})] if trouble else []
