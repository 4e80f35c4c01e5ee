"""`searchproof why`: why a query does not find a row, in a few lines, with the queries that show it."""

from collections.abc import Callable, Iterator
from typing import Any

from searchproof.analysis.corpus import Wanted, index_of
from searchproof.analysis.matching import TOP, Matcher
from searchproof.analysis.titles import Titles
from searchproof.config.general import WhySettings
from searchproof.core.errors import InputError, did_you_mean
from searchproof.core.gates import error_finding
from searchproof.core.report import Finding, Report, Verdict
from searchproof.core.search import Query
from searchproof.core.wording import clip, count, listed
from searchproof.diagnosis.absence import RowFinder
from searchproof.diagnosis.cases import FailingCase
from searchproof.diagnosis.commands import query_command
from searchproof.diagnosis.experiments import Experiments, NoMoreExperiments
from searchproof.diagnosis.features import character_name
from searchproof.diagnosis.repairs import Repair
from searchproof.diagnosis.spelling import DIFFERENCES
from searchproof.diagnosis.trials import RankedQuery, Trials
from searchproof.diagnosis.why import Explanation, explain
from searchproof.files.corpus import read_corpus
from searchproof.runner.sessions import open_session
from searchproof.targets.spec import target_spec

_SHOWN = 3


def why(settings: WhySettings) -> Report:
    if settings.text is None or settings.expect is None:
        raise InputError(
            "why needs a query and a row.", 'Give both, as in: searchproof why "red shoes" --expect sku-12'
        )
    corpus, row_id = read_corpus(settings.required_corpus()), settings.expect
    index = index_of(corpus)
    if row_id not in index.row_of:
        remedy = did_you_mean(row_id, index.ids) if len(index.ids) <= 10_000 else "Check the id, and --id-field."
        raise InputError(f'{corpus.source.path} has no row with the id "{clip(row_id, 80)}".', remedy)
    params = corpus.params_of(index.row_of[row_id]) | dict(settings.param)
    query = Query(settings.text, params={name: value for name, value in params.items() if value is not None} or None)
    spec = target_spec(settings.target, settings)
    matcher, wanted = Matcher(index, "id", settings.text_field), Wanted(query.text, row_id, index.text_of(row_id))

    def step(trial: RankedQuery) -> str:
        outcome = f"rank {trial.rank}" if trial.rank else "not found"
        return f"{outcome}: {query_command(trial.query, settings.flags_for_query(spec.name))}"

    with open_session(spec) as session:
        experiments = Experiments(session)
        [(_, page)] = session.ask([query], lambda query: query)
        hits = matcher.read(wanted, page.hits)
        if hits.ids and not any(hit in index.row_of for hit in hits.ids) and hits.texts and not corpus.source.id_field:
            matcher = Matcher(index, "words", settings.text_field)  # the target has ids of its own
        rank = matcher.rank(wanted, hits)
        if page.trouble:
            verdict, findings = Verdict.INCONCLUSIVE, [error_finding([(query.text, page.trouble)])]
        elif 0 < rank <= TOP:
            verdict, findings = Verdict.PASS, []
        else:
            case = FailingCase(query, (row_id,), TOP, wanted=wanted)
            verdict, findings = Verdict.FAIL, list(_findings(Trials(experiments, matcher), case, step))
    outcome = f"is at rank {rank}" if rank else f"is not in the top {query.k}"
    return Report(
        proof="why",
        target=spec.name,
        verdict=verdict,
        headline="No whole answer" if page.trouble else f"{Titles(corpus).label(row_id)} {outcome}",
        metrics={"rank": None if page.trouble else rank},
        findings=findings,
    )


def _findings(trials: Trials, case: FailingCase, step: Callable[[RankedQuery], str]) -> Iterator[Finding]:
    index, finder = trials.index, RowFinder(trials)
    others = [row for row in index.ids if row not in case.rows]
    try:
        cause = explain(trials, finder, case)
        is_absent = cause is not None and cause.kind == "not-indexed"
        is_alone = is_absent and bool(others) and not finder.finds_other_rows(others, case.query.params)
    except NoMoreExperiments:
        yield Finding("unexplained", "The target stopped answering before a cause was shown.")
        return
    if cause is None:
        message = "No other query finds it either, but the target's answers are too short to show that it is absent."
        yield Finding("unexplained", message)
        return
    message, data = _described(cause, case, trials.titles)
    steps = [step(trial) for trial in cause.trials[:_SHOWN]]
    yield Finding(cause.kind, message, list(case.rows), steps, data | {"rank": cause.rank})
    if is_alone:
        unfound = [
            row for row, findability in finder.tried.items() if not findability.found_by and row not in case.rows
        ]
        message = f"Nor were {count(len(unfound), 'other row')} found. Check that the target's ids are the corpus's."
        yield Finding("hardly-any-found", message, unfound)


def _repaired(repair: Repair) -> tuple[str, dict[str, Any]]:
    if repair.traits[0].by == "parameter":
        params = [trait.value for trait in repair.traits]
        how = "with its own value of" if repair.edits[0].instead != "" else "without"
        return f"The row is found {how} {listed(params)}.", {"params": params}
    typed, changes, respelt = repair.failing.text.split(), [], {}
    for (by, value), place, instead in repair.edits:
        if place is None:
            changes.append(f"{character_name(value)} is a space" if by == "character" else "it is in lower case")
        elif by == "spelling":
            respelt[typed[place]] = instead
            changes.append(f'"{typed[place]}" is "{instead}", from which it differs by {DIFFERENCES[value]}')
        else:
            changes.append(f'"{clip(typed[place], 40)}" is ' + (f'"{instead}"' if instead else "left out"))
    data = {"words": repair.words_of()} | ({"respelt": respelt} if respelt else {})
    return f"The row is found once {listed(changes, between=' and ')}.", data


def _described(cause: Explanation, case: FailingCase, titles: Titles) -> tuple[str, dict[str, Any]]:
    if cause.repair:
        return _repaired(cause.repair)
    if cause.kind == "not-indexed":
        return "The row is not indexed, or is always filtered out: neither its text nor its rarest words find it.", {}
    if cause.kind == "query-words":
        return "The row is indexed, but no part of this query finds it.", {"words": case.query.text.split()}
    data = {"by": list(cause.by)}
    first = listed(map(titles.label, cause.by), _SHOWN)
    place = f"is at rank {cause.rank}" if cause.rank else f"is not among the first {len(cause.by):,} hits"
    if cause.kind == "crowded-out":
        return f"The row {place}, among equals that this query does not tell from it: {first}.", data
    return f"The row {place}, below {first}.", data
