"""`bakeoff judge`: scores for the packs. Nothing here, or under `judges/`, opens the key or a dump."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from searchproof.config.bakeoff import JudgeSettings
from searchproof.config.common import TargetName
from searchproof.config.judges import FORMS, file_of, kind_of
from searchproof.core.errors import InputError
from searchproof.core.evidence import Cell, Table
from searchproof.core.gates import error_finding
from searchproof.core.imports import reference_to
from searchproof.core.report import Finding, Interrupted, Report, Verdict
from searchproof.core.wording import count, money
from searchproof.proofs.bakeoff.judges import marks_for
from searchproof.proofs.bakeoff.judges.session import Marks, Session
from searchproof.proofs.bakeoff.judges.tally import tally
from searchproof.proofs.bakeoff.store.folder import Folder
from searchproof.proofs.bakeoff.store.protocol import drift
from searchproof.proofs.bakeoff.store.records import Manifest, Scores, Shuffle, Usage


def judge(settings: JudgeSettings) -> Report:
    if not settings.judge:
        raise InputError("no judge was named.", f"Name one with --judge: {FORMS}.")
    folder = Folder(settings.dir)
    judges = {_name(each, folder): each for each in settings.judge}
    if len(judges) < len(settings.judge):
        raise InputError("two of the judges have one name.", "Name each once, and give functions names of their own.")
    for name in judges:
        kind_of(name)  # a misspelt one is refused before any other is paid for
    manifest, shuffle = folder.manifest(), folder.shuffle()
    folder.check_open_for(shuffle.id)
    packs = folder.packs(shuffle)
    done: list[tuple[Session, Marks]] = []
    for name, given in judges.items():
        session = Session(name, shuffle.id, manifest.queries, packs, settings, given if callable(given) else None)
        marks = marks_for(session)
        _keep(folder, shuffle, name, marks)
        done.append((session, marks))
        if marks.interrupted:
            raise Interrupted(_report(done, manifest, folder.all_scores(shuffle)))
    return _report(done, manifest, folder.all_scores(shuffle))


def _name(given: TargetName, folder: Folder) -> str:
    """One name for a judge, whatever the working folder, so that running it again replaces its scores."""
    if callable(given):
        return reference_to(given)
    if (reads := file_of(given)) is None:
        return given.removesuffix(":") if given.startswith("human:") else given
    kind, path = reads
    located = Path(path).resolve()
    with suppress(ValueError):  # on another drive
        located = Path(os.path.relpath(located, folder.path.resolve()))
    return f"{kind}:{located.as_posix()}"


def _keep(folder: Folder, shuffle: Shuffle, name: str, marks: Marks) -> None:
    """A run that scored nothing leaves the judge's earlier scores as they are."""
    if marks.saved or not marks.scores:
        return
    with folder.locked():
        earlier = folder.scores_of(name, shuffle)
        usage = _added(earlier.usage if earlier else None, marks.usage)
        declined = sorted(marks.declined)
        folder.save_scores(Scores(shuffle=shuffle.id, judge=name, scores=marks.scores, declined=declined, usage=usage))


def _added(earlier: Usage | None, now: Usage | None) -> Usage | None:
    if earlier is None or now is None:
        return now
    costs = [each.money for each in (earlier, now) if each.money is not None]
    return Usage(
        earlier.calls + now.calls,
        earlier.input_tokens + now.input_tokens,
        earlier.output_tokens + now.output_tokens,
        sum(costs) if costs else None,
    )


def _report(done: list[tuple[Session, Marks]], manifest: Manifest, stored: dict[Path, Scores]) -> Report:
    """Says how much was scored, and never how a pack fared: the next judge may be reading."""
    first = done[0][0]
    findings, metrics = drift(first.settings, manifest), dict[str, dict[str, Any]]()
    rows: list[list[Cell]] = []
    for session, marks in done:
        due = [each for each in session.listings() if each.topic.id not in marks.declined]
        scored = sum(each.pack in marks.scores.get(each.topic.id, ()) for each in due)
        counts = {"scored": scored, "unjudged": len(due) - scored, "declined_queries": len(marks.declined)}
        metrics[session.judge] = counts | {"model_labelled": kind_of(session.judge).model, "usage": marks.usage}
        rows.append([session.judge, *counts.values()])
        findings += _findings(session.judge, marks)
    missing = tally(first.topics, first.packs, list(stored.values())).missing
    if missing:
        message = f"{count(len(missing), 'query needs', 'queries need')} more scores before the reveal."
        findings.append(Finding("missing-scores", message, missing))
    else:
        findings.append(Finding("next", "Once every judge is done, run: searchproof bakeoff reveal"))
    scored, unjudged = (sum(counts[name] for counts in metrics.values()) for name in ("scored", "unjudged"))
    failed = any(marks.failures for _, marks in done)
    return Report(
        proof="bakeoff.judge",
        target=str(first.settings.dir),
        verdict=Verdict.INCONCLUSIVE if failed or not scored or (unjudged and missing) else Verdict.PASS,
        headline=f"{count(scored, 'list')} scored" + f", {unjudged:,} unjudged" * bool(unjudged),
        metrics={"scored": scored, "unjudged": unjudged, "missing": len(missing), "judges": metrics},
        findings=findings,
        tables=[Table("Judges", ["judge", "lists scored", "lists unjudged", "queries left to others"], rows)],
    )


def _findings(name: str, marks: Marks) -> list[Finding]:
    findings = []
    if marks.failures:
        error = error_finding(marks.failures)
        message = f"{name}: {error.message} Those lists are unjudged; run it again to retry them."
        findings.append(Finding("unjudged", message, list(dict.fromkeys(error.ids)), error.examples))
    if marks.scores and not any(score for row in marks.scores.values() for score in row.values()):
        message = f"{name} gave every list 0. Check that it looks for what the packs have under url."
        findings.append(Finding("all-zero", message))
    if usage := marks.usage:
        cost = (
            "; --input-price and --output-price make that a cost"
            if usage.money is None
            else f", costing {money(usage.money)}"
        )
        spent = f"{count(usage.calls, 'call')}, {usage.input_tokens:,} tokens in and {usage.output_tokens:,} out{cost}"
        findings.append(Finding("model-labelled", f"The scores of {name} are model-labelled. This run took {spent}."))
    return findings
