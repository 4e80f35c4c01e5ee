"""`searchproof init`: looks at a live target, and writes a config that `searchproof run` can use at once."""

from dataclasses import replace
from pathlib import Path

from searchproof.config.file import DEFAULT_FILE
from searchproof.config.init import InitSettings
from searchproof.core.errors import InputError, TargetError
from searchproof.core.report import Finding, Report, Verdict
from searchproof.core.wording import count
from searchproof.files.writing import write_text
from searchproof.targets.spec import EMBEDDED, TargetSpec, target_spec
from searchproof.tools.init.config_text import draft, without_secrets
from searchproof.tools.init.learning import Learnt, learn

_NAME = "search"


def init(settings: InitSettings) -> Report:
    config = settings.config or DEFAULT_FILE
    corpus = settings.corpus or config.with_name("corpus.jsonl")
    _refuse_to_overwrite(config, "Move it away, or name a new file with --config.")
    if settings.corpus is None:
        _refuse_to_overwrite(corpus, f"Use it with --corpus {corpus}, or move it away.")
    learnt = Learnt(_spec(settings))
    try:
        learn(learnt, settings, corpus)
        table, variables = without_secrets({"kind": learnt.spec.kind, **learnt.spec.table})
        by_id = learnt.match is not None and learnt.match.id_column is not None
        write_text(
            config, draft(_NAME, table, learnt.corpus, config.parent, text=learnt.match is not None, by_id=by_id)
        )
    except BaseException as error:
        for path in learnt.written:  # half of a set-up would stand in the way of the next try
            path.unlink(missing_ok=True)
        if not isinstance(error, TargetError):
            raise
        return Report(
            proof="init",
            target=learnt.spec.name,
            verdict=Verdict.INCONCLUSIVE,
            headline="The target did not answer, so nothing was written",
            findings=[Finding("error", str(error))],
        )
    for name, meaning in variables.items():
        learnt.warnings.append(Finding("secret", f"The config holds no secret: set {name} to {meaning} before a run."))
    return _report(learnt, config)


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


def _report(learnt: Learnt, config: Path) -> Report:
    match, written = learnt.match, [config, *learnt.written]
    lost = match is not None and not match.found
    tried = f"; {match.found} of {count(match.asked, 'row')} tried came back" if match else ""
    doubt = "None of the rows that were typed came back, by id or by text. Is this the corpus that the target searches?"
    return Report(
        proof="init",
        target=learnt.spec.name,
        verdict=Verdict.INCONCLUSIVE if lost else Verdict.PASS,
        headline=f"Wrote {' and '.join(map(str, written))}{tried}. Next: searchproof run",
        metrics={"kind": learnt.spec.kind, "written": [str(path) for path in written]},
        findings=[
            *[Finding("no-overlap", doubt)] * lost,
            *learnt.warnings,
            *[Finding("guessed", "Check these in the config.", examples=learnt.guesses)] * bool(learnt.guesses),
        ],
    )
