"""`searchproof init`: looks at a live target, and writes a config that `searchproof run` can use at once."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import structs

from searchproof.analysis.weight_wording import weights_metric, weights_table
from searchproof.config.built_in_rules import BUILT_IN
from searchproof.config.file import DEFAULT_FILE
from searchproof.config.init import InitSettings
from searchproof.core.errors import InputError, TargetError
from searchproof.core.report import Finding, Report, Verdict
from searchproof.core.wording import count
from searchproof.files.corpus import read_corpus
from searchproof.files.queries import read_queries
from searchproof.files.writing import write_text
from searchproof.runner.sessions import open_session
from searchproof.targets.spec import EMBEDDED, TargetSpec, target_spec
from searchproof.tools import RunCommand
from searchproof.tools.init.config_text import config_toml, without_secrets
from searchproof.tools.init.discovery import Discovery, discover
from searchproof.tools.init.guess import Guess
from searchproof.tools.init.parameters import try_the_parameters
from searchproof.tools.init.ranking import look_at_the_ranking

_NAME = "search"
_RULES_SAMPLE = 100  # queries
_ROWS_TYPED = 200
_NEAR_THE_FLOOR = 0.95  # of so many rows; another sample could then fall under the usual floor
_SURELY_WORKS = 0.75  # so far above what is required that chance cannot fail it


def init(settings: InitSettings, run_command: RunCommand) -> Report:
    config = settings.config or DEFAULT_FILE
    corpus = settings.corpus or config.with_name("corpus.jsonl")
    _refuse_to_overwrite(config, "Move it away, or name a new file with --config.")
    if settings.corpus is None:
        _refuse_to_overwrite(corpus, f"Use it with --corpus {corpus}, or move it away.")
    found = Discovery(_spec(settings), log=settings.queries)
    if settings.queries:  # what `run` would refuse is refused now
        read_queries(settings.queries, named=settings.query_columns)
        found.log_columns = {"query_field": settings.query_field, "count_field": settings.count_field}
    try:
        discover(found, settings, corpus)
        if found.match and found.match.found and not found.has_a_price:
            _try_the_parameters(found)
            _look_at_the_ranking(found)
        full_table = {"kind": found.spec.kind, **found.spec.table}
        table, variables = without_secrets(full_table)
        write_text(config, config_toml(_NAME, table, found, config.parent))
        found.written.insert(0, config)
        if found.match and found.match.found:
            given = {"config": config, "targets": {_NAME: full_table}, "out": settings.out / "rules"}
            found.warnings[:0] = _try_the_rules(run_command, given)
            if not found.has_a_price:
                _set_the_floor(found, run_command("recall.roundtrip", given | _first_round_trip(settings)))
                _try_the_capabilities(found, run_command, given | {"out": settings.out / "capabilities"})
                write_text(config, config_toml(_NAME, table, found, config.parent))
    except BaseException as error:
        for path in found.written:  # half of a set-up would stand in the way of the next try
            path.unlink(missing_ok=True)
        if not isinstance(error, TargetError):
            raise
        return Report(
            proof="init",
            target=found.spec.name,
            verdict=Verdict.INCONCLUSIVE,
            headline="The target did not answer, so nothing was written",
            findings=[Finding("error", str(error), data={"by_kind": {error.kind: 1}})],
        )
    for name, meaning in variables.items():
        message = f"The config holds no secret: set {name} to {meaning} before a run."
        found.warnings.append(Finding("secret", message, data={"variable": name}))
    return _report(found)


def _try_the_parameters(found: Discovery) -> None:
    assert found.corpus
    facts = try_the_parameters(found.spec, read_corpus(found.corpus), found.facets)
    found.spec, found.rules = facts.spec, facts.rules
    found.guesses |= facts.guesses
    found.warnings += facts.warnings


def _look_at_the_ranking(found: Discovery) -> None:
    assert found.corpus
    with open_session(found.spec) as session:
        collapse, found.weights = look_at_the_ranking(session, read_corpus(found.corpus))
    if collapse:
        found.corpus = replace(found.corpus, collapse=collapse)
        found.guesses["collapse"] = Guess(collapse, f'The target shows one hit for each "{collapse}".')


def _try_the_rules(run_command: RunCommand, given: Mapping[str, Any]) -> list[Finding]:
    """Returns the built-in rules that are broken today, so that the first run is no surprise."""
    try:
        report = run_command("rules", {**given, "sample": _RULES_SAMPLE, "probes": _RULES_SAMPLE})
    except InputError as error:
        return [Finding("unchecked", f"The built-in rules could not be tried: {error}")]
    return [
        structs.replace(broken, message=f"{broken.message} searchproof run will fail until it is mended, or skipped.")
        for broken in report.findings
        if broken.kind in BUILT_IN or "condition" in broken.data
    ]


def _first_round_trip(settings: InitSettings) -> dict[str, Any]:
    return {"sample": _ROWS_TYPED, "out": settings.out / "roundtrip"}


def _set_the_floor(found: Discovery, round_trip: Report) -> None:
    """Popular variants may rightly crowd a row out of the top three. Rows that are not found at all lower no floor."""
    metrics, interval = round_trip.metrics, round_trip.intervals.get("pass_at_3")
    causes = metrics["causes"]
    unfound = (causes["never-found"] + causes["no-results"] + metrics["errors"]) / metrics["cases"]
    if interval and metrics["pass_at_3"] + unfound < _NEAR_THE_FLOOR:
        found.floor = min(found.floor, math.floor(20 * (interval.low + unfound)) / 20)


def _try_the_capabilities(found: Discovery, run_command: RunCommand, given: Mapping[str, Any]) -> None:
    try:
        report = run_command("recall.capabilities", given)
    except InputError as error:
        found.warnings.append(Finding("unchecked", f"The capabilities could not be tried: {error}"))
        return
    if report.verdict is Verdict.PASS:
        found.tables = report.tables
        found.capabilities = [name for name, interval in report.intervals.items() if interval.low >= _SURELY_WORKS]


def _refuse_to_overwrite(path: Path, remedy: str) -> None:
    if path.exists() or path.is_symlink():
        raise InputError(f"{path} already exists, and init overwrites nothing.", remedy)


def _spec(settings: InitSettings) -> TargetSpec:
    if settings.target is None:
        raise InputError("no target was given.", "Give one, as in: searchproof init http://localhost:9200/books")
    spec = target_spec(settings.target, settings)
    if spec.kind == EMBEDDED:
        settings.required_corpus()
    return replace(spec, table={**spec.table, "headers": dict(settings.header)}) if settings.header else spec


def _report(found: Discovery) -> Report:
    match, written = found.match, found.written
    lost = match is not None and not match.found
    tried = f"; {match.found} of {count(match.asked, 'row')} tried came back" if match else ""
    steps = "searchproof record, and then searchproof run" if match else "searchproof run"
    findings = list(found.warnings)
    if match and lost:
        doubt = "None of the rows that were typed came back, by id or by text. Does the target search this corpus?"
        findings.insert(0, Finding("no-overlap", doubt, data={"rows": match.asked}))
    if found.guesses:
        sentences = [guess.sentence for guess in found.guesses.values()]
        values = {name: guess.value for name, guess in found.guesses.items()}
        findings.append(Finding("guessed", "Check these in the config.", examples=sentences, data=values))
    return Report(
        proof="init",
        target=found.spec.name,
        verdict=Verdict.INCONCLUSIVE if lost else Verdict.PASS,
        headline=f"Wrote {' and '.join(map(str, written))}{tried}. Next: {steps}",
        metrics={"kind": found.spec.kind, "written": [str(path) for path in written]}
        | ({"weights": weights_metric(found.weights)} if found.weights else {}),
        findings=findings,
        tables=[*found.tables, *([weights_table(found.weights)] if found.weights else [])],
    )
