"""`bakeoff judge` runs the judges and stores their scores. Nothing under `judges/` opens the key or a dump."""

import os
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import structs

from searchproof.config.bakeoff import JudgeSettings
from searchproof.config.common import TargetName
from searchproof.config.judges import FORMS, file_of, kind_of
from searchproof.core.errors import InputError
from searchproof.core.evidence import Cell, Table
from searchproof.core.gates import error_finding
from searchproof.core.imports import reference_to
from searchproof.core.report import Finding, Interrupted, Report, Verdict
from searchproof.core.wording import count
from searchproof.proofs.bakeoff.judges import marks_for
from searchproof.proofs.bakeoff.judges.session import JudgingSession, Marks
from searchproof.proofs.bakeoff.judges.tally import tally
from searchproof.proofs.bakeoff.store.folder import Folder
from searchproof.proofs.bakeoff.store.protocol import protocol_warnings
from searchproof.proofs.bakeoff.store.records import Grid, JudgeScores, Manifest, Shuffle
from searchproof.proofs.bakeoff.titles import with_query_texts
from searchproof.runner.models.usage import total_usage


def judge(settings: JudgeSettings) -> Report:
    if not settings.judge:
        raise InputError("no judge was named.", f"Name one with --judge: {FORMS}.")
    folder = Folder(settings.dir)
    judges = {_name(given, folder): given for given in settings.judge}
    if len(judges) < len(settings.judge):
        raise InputError("two of the judges have one name.", "Name each once, and give functions names of their own.")
    for name in judges:
        kind_of(name)  # a misspelt one is refused before any other is paid for
    manifest, shuffle = folder.manifest(), folder.shuffle()
    folder.check_open_for(shuffle.id)
    packs = folder.packs(shuffle)
    done: list[tuple[JudgingSession, Marks]] = []
    for name, given in judges.items():
        session = JudgingSession(name, shuffle.id, manifest, packs, settings, given if callable(given) else None)
        marks = marks_for(session)
        _store(folder, shuffle, name, marks)
        done.append((session, marks))
        if marks.interrupted:
            raise Interrupted(_report(done, manifest, folder.all_scores(shuffle)))
    return _report(done, manifest, folder.all_scores(shuffle))


def _name(given: TargetName, folder: Folder) -> str:
    """Returns a judge's name, which is the same from any working folder, so that a rerun replaces its scores."""
    if callable(given):
        return reference_to(given)
    if (reads := file_of(given)) is None:
        return _human(given, folder) if given.startswith("human:") else given
    kind, path = reads
    located = Path(path).resolve()
    with suppress(ValueError):  # on another drive
        located = Path(os.path.relpath(located, folder.path.resolve()))
    return f"{kind}:{located.as_posix()}"


def _human(given: str, folder: Folder) -> str:
    """A person is one judge, however they type their name. The spelling that they first used is kept."""
    name = f"human:{' '.join(given.removeprefix('human:').split())}".removesuffix(":")
    known = [scores.judge for scores in folder.all_scores(folder.shuffle()).values()]
    if given in known:
        return given
    return next((judge for judge in known if _without_case(judge) == _without_case(name)), name)


def _without_case(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _store(folder: Folder, shuffle: Shuffle, name: str, marks: Marks) -> None:
    """Stores a judge's scores. A run that scored nothing, or broke off with fewer, leaves the earlier ones."""
    if marks.saved or not marks.scores:
        return
    with folder.locked():
        earlier = folder.scores_of(name, shuffle)
        usage = marks.usage and total_usage(earlier.usage if earlier else None, marks.usage)
        if earlier and (marks.interrupted or marks.failures) and _lists(marks.scores) < _lists(earlier.scores):
            folder.save_scores(structs.replace(earlier, usage=usage))
            marks.kept_earlier = True
            return
        declined = sorted(marks.declined)
        folder.save_scores(
            JudgeScores(
                shuffle=shuffle.id,
                judge=name,
                scores=marks.scores,
                declined=declined,
                usage=usage,
                grading=marks.grading,
            )
        )


def _lists(scores: Grid) -> int:
    return sum(map(len, scores.values()))


def _report(done: list[tuple[JudgingSession, Marks]], manifest: Manifest, stored: dict[Path, JudgeScores]) -> Report:
    """Reports how much was scored. It gives no pack's score, since the next judge may read it."""
    first = done[0][0]
    findings, metrics = protocol_warnings(first.settings, manifest), dict[str, dict[str, Any]]()
    rows: list[list[Cell]] = []
    for session, marks in done:
        due = [listing for listing in session.listings() if listing.topic.id not in marks.declined]
        scored = sum(listing.pack in marks.scores.get(listing.topic.id, ()) for listing in due)
        counts = {"scored": scored, "unjudged": len(due) - scored, "declined_queries": len(marks.declined)}
        metrics[session.judge] = counts | {
            "model_labelled": kind_of(session.judge).model_labelled,
            "usage": marks.usage,
        }
        rows.append([session.judge, *counts.values()])
        findings += _findings(session.judge, marks)
    # A judge who stopped before the first grade has no file, and is no more done than one who stopped after it.
    begun = [JudgeScores(shuffle=one.shuffle, judge=one.judge, declined=sorted(marks.declined)) for one, marks in done]
    judges = {scores.judge: scores for scores in (*begun, *stored.values())}
    missing = tally(first.topics, first.packs, list(judges.values())).missing
    if missing:
        message = f"{count(len(missing), 'query needs', 'queries need')} more scores. Run bakeoff judge again to go on."
        findings.append(Finding("missing-scores", message, missing, data={"queries": len(missing)}))
    else:
        message = "Once every judge is done, run: searchproof bakeoff reveal"
        findings.append(Finding("next", message, data={"command": "bakeoff reveal"}))
    scored, unjudged = (sum(counts[name] for counts in metrics.values()) for name in ("scored", "unjudged"))
    failed = any(marks.failures for _, marks in done)
    headline = f"{count(scored, 'list')} scored"
    if unjudged:
        headline += f", {unjudged:,} unjudged"
    return Report(
        proof="bakeoff.judge",
        target=str(first.settings.dir),
        verdict=Verdict.INCONCLUSIVE if failed or not scored or (unjudged and missing) else Verdict.PASS,
        headline=headline,
        metrics={"scored": scored, "unjudged": unjudged, "missing": len(missing), "judges": metrics},
        findings=with_query_texts(findings, manifest),
        tables=[Table("Judges", ["judge", "lists scored", "lists unjudged", "queries left to others"], rows)],
    )


def _findings(name: str, marks: Marks) -> list[Finding]:
    findings = []
    if marks.failures:
        error = error_finding(marks.failures)
        message = f"{name}: {error.message} Those lists are unjudged; run it again to retry them."
        if marks.kept_earlier:
            message += " Until then, its earlier scores stand."
        queries = list(dict.fromkeys(error.ids))
        findings.append(Finding("unjudged", message, queries, error.examples, {"judge": name} | error.data))
    if marks.scores and not any(score for row in marks.scores.values() for score in row.values()):
        message = f"{name} gave every list 0. Check that it looks for what the packs have under url."
        findings.append(Finding("all-zero", message, data={"judge": name}))
    if usage := marks.usage:
        message = f"The scores of {name} are model-labelled. This run took {usage}."
        findings.append(Finding("model-labelled", message, data={"judges": [name]} | structs.asdict(usage)))
    return findings
