"""`recall capabilities`: makes the pairs, asks them, and compares the rates with what is required or was stored."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import structs

from searchproof.analysis.corpus import Wanted, index_of
from searchproof.analysis.matching import Matcher
from searchproof.analysis.spread import turn_of
from searchproof.analysis.titles import Titles
from searchproof.analysis.vocabulary import vocabulary_of
from searchproof.config.recall import CapabilitiesSettings
from searchproof.core.errors import InputError, did_you_mean
from searchproof.core.evidence import Coverage, Figure
from searchproof.core.gates import conclude, error_finding, no_hits_gate, worst
from searchproof.core.provenance import timestamp
from searchproof.core.report import Report, Verdict
from searchproof.core.search import Query
from searchproof.core.stats import share_interval
from searchproof.diagnosis.cases import Evidence, FailingCase
from searchproof.files.baselines import BaselinePaths
from searchproof.files.corpus import read_corpus
from searchproof.files.synonyms import read_synonyms
from searchproof.files.writing import write_json
from searchproof.proofs.recall.capabilities import limits, report
from searchproof.proofs.recall.capabilities.baseline import PROOF, CapabilityBaseline, baseline_of, read_baseline
from searchproof.proofs.recall.capabilities.budget import affordable
from searchproof.proofs.recall.capabilities.columns import FIELD, column_pairs
from searchproof.proofs.recall.capabilities.gates import judge
from searchproof.proofs.recall.capabilities.measure import Measured, PairClient
from searchproof.proofs.recall.capabilities.pairs import SENTENCE, Pair, PairMaker, Style
from searchproof.runner.budget import allowance
from searchproof.runner.collect import Stop
from searchproof.runner.progress import tracked
from searchproof.runner.sessions import open_anywhere
from searchproof.targets.spec import TargetSpec, target_spec, with_control

_PILOT = 20  # controls by which a style is tried
_GOOD_ENOUGH, _CLEARLY_MORE = 0.75, 1.3


def capabilities(settings: CapabilitiesSettings) -> Report:
    spec = with_control(target_spec(settings.target, settings), settings)
    corpus = read_corpus(settings.required_corpus())
    paths = BaselinePaths(settings.baseline, settings.save_baseline)
    baseline = read_baseline(path) if (path := paths.to_compare()) else None
    synonyms = read_synonyms(settings.synonyms) if settings.synonyms else baseline.synonyms if baseline else []
    matcher = Matcher(index_of(corpus), "words" if settings.match == "words" else "row", settings.text_field)
    maker = PairMaker(vocabulary_of(corpus), settings.seed, Style())
    pairs = _all_pairs(maker, synonyms)
    _refuse_impossible(settings, pairs)
    measured = {name: Measured(len(made)) for name, made in pairs.items()}
    client, left_out = PairClient(matcher), tuple[str, ...]()
    with Stop() as stop, open_anywhere(spec, settings.cluster, matcher.fields) as client.session:
        reference = client.of_the_control() if spec.control else client
        maker = _in_a_style_that_works(maker, reference, (spec.control or spec).name, baseline)
        # One word says too little of a column or a long text for a dense retriever, even one that finds rows by it.
        is_dense = limits.answers_anything(reference, maker.params_of(maker.rows[0]) if maker.rows else None)
        for_texts = maker.in_style(maker.style._replace(sentences=True)) if is_dense else maker
        if for_texts.style != Style():
            pairs = _all_pairs(maker, synonyms) | column_pairs(for_texts)
        asked = affordable(pairs, client, settings, turn_of(corpus, settings.seed)) if allowance().is_limited else pairs
        measured = {name: measured[name] for name in measured if name in asked or name not in pairs}
        left_out = tuple(name for name in pairs if name not in asked)

        def as_the_control_is(name: str) -> CapabilityBaseline:
            return baseline_of(name, "", maker.style, dict(_measured(asked, maker, for_texts, reference)))

        measured.update(_measured(asked, maker, for_texts, client))
        baseline = as_the_control_is(spec.control.name) if spec.control else baseline
        for name in [name for name in measured if baseline or paths.saved or name in settings.require]:
            before = baseline.capabilities.get(name) if baseline else None
            measured[name] = client.confirmed(measured[name], set(before.failed.split() if before else ()))
        if spec.control:  # what was asked again was asked of both
            baseline = as_the_control_is(spec.control.name)
    compared = baseline and baseline.without(left_out)
    result = _report(settings, spec, measured, maker, client, compared, stop)
    untried = report.untried_synonyms(synonyms, pairs["synonyms"])
    result = stop.conclude(
        structs.replace(result, findings=[*result.findings, *untried], coverage=Coverage(left_out=left_out))
    )
    is_unfit = result.verdict is Verdict.INCONCLUSIVE or not any(found.working for found in measured.values())
    date = "" if settings.is_recording else timestamp()
    return paths.save_if_sound(
        result,
        lambda path: write_json(path, baseline_of(spec.name, date, maker.style, measured)),
        unfit="too few pairs were answered, or found their row" if is_unfit else None,
    )


def _all_pairs(maker: PairMaker, synonyms: Sequence[tuple[str, str]]) -> dict[str, list[Pair]]:
    """The long queries and texts make their own pairs as they go."""
    own = {"synonyms": maker.for_synonyms(synonyms), "long-queries": [], "long-texts": []}
    return maker.by_capability() | own | column_pairs(maker)


def _refuse_impossible(settings: CapabilitiesSettings, pairs: Mapping[str, list[Pair]]) -> None:
    if settings.synonyms and not pairs["synonyms"]:
        raise InputError(
            f"no row has a word of {settings.synonyms} and lacks its synonym, so none can be tried.", "Check the file."
        )
    for name in settings.require:
        if name not in pairs:
            raise InputError(f'"{name}" is not a capability.', did_you_mean(name, pairs))
        if not pairs[name] and not name.startswith("long-"):
            remedy = "Give --synonyms FILE." if name == "synonyms" else "Take it out of --require."
            raise InputError(f"the corpus gives no pairs for {name}, so it cannot be required.", remedy)


def _in_a_style_that_works(
    maker: PairMaker, client: PairClient, target: str, baseline: CapabilityBaseline | None
) -> PairMaker:
    """Tries single words before sentences, since they show more. A baseline's rates are of one or the other."""
    best, most = maker, -1.0
    for sentences in [baseline.sentences] if baseline else [False, True]:
        styles = [maker.in_style(Style(sentences, as_written)) for as_written in (False, True)]
        # Typo tolerance hides a wrong capital in a control, and then has nothing left for the variant.
        styled = max(
            styles,
            key=lambda styled: (
                _found(client, styled.controls(), control=True) + _found(client, styled.with_typos(), control=False)
            ),
        )
        if (share := _found(client, styled.controls(), control=True)) > _CLEARLY_MORE * most:
            best, most = styled, share
        if most >= _GOOD_ENOUGH:
            return best
    if not most:
        answers = [client.matcher.read(Wanted(""), answer.hits) for answer in client.answers.values()]
        client.matcher.refuse_foreign_ids(answers, target)
    return best


def _found(client: PairClient, pairs: list[Pair], *, control: bool) -> float:
    found = client.finds(pairs[:_PILOT], control=control)
    return round(found.count(True) / max(1, len(found)), 1)  # one miss by chance must not decide


def _measured(
    pairs: Mapping[str, list[Pair]], maker: PairMaker, for_texts: PairMaker, client: PairClient
) -> Iterator[tuple[str, Measured]]:
    """Yields each capability as soon as it is measured, so that an outage loses only the rest."""
    columns = {}
    for name, made in tracked(pairs.items(), PROOF, len(pairs)):
        yield name, (found := client.measure(made))
        if name.startswith(FIELD):
            columns[name.removeprefix(FIELD)] = found
    if "long-queries" not in pairs:
        return
    yield "long-queries", limits.long_queries(maker, client)
    searched = [name for name, found in columns.items() if len(found.working) >= report.FEWEST_PAIRS]
    yield "long-texts", (texts := limits.long_texts(for_texts, client, searched))
    if len(texts.failing) > len(texts.working):  # a word that is cut off says nothing about its column
        for found in columns.values():
            found.failing = [pair for pair in found.failing if pair.place <= (texts.limit or SENTENCE)]


def _report(
    settings: CapabilitiesSettings,
    spec: TargetSpec,
    measured: Mapping[str, Measured],
    maker: PairMaker,
    client: PairClient,
    baseline: CapabilityBaseline | None,
    stop: Stop,
) -> Report:
    titles, style = Titles(maker.corpus), maker.style
    gates, findings, lost = judge(measured, settings.require, baseline, titles)
    answers, failures = list(client.answers.values()), list(client.failures)
    if stop.failure and not failures:
        failures.append(("every query", stop.failure))
    answered = [answer for answer in answers if answer.whole]
    if answered and not any(answer.hits for answer in answers):
        gates.insert(0, no_hits_gate(answered=len(answered), erred=len(failures)))
    # A query that is refused shows a lack, and is no doubt; unless nearly every query is.
    doubts = sum(not failure.is_a_refusal for _, failure in failures)
    verdict = conclude(gates, erred=len(failures) if gates else doubts, cases=len(answers))
    if not any(report.is_told(name, found) for name, found in measured.items()):
        verdict = worst([verdict, Verdict.INCONCLUSIVE])
    intervals = {name: share_interval(len(one.working), one.pairs) for name, one in measured.items() if one.pairs}
    return Report(
        proof=PROOF,
        target=spec.name,
        verdict=verdict,
        headline=report.headline(measured),
        gates=gates,
        metrics={"capabilities": report.metrics(measured), "queries": len(answers), "errors": len(failures)},
        intervals=intervals,
        figures={name: Figure(measured[name].rate or 0.0, "share", interval=intervals[name]) for name in intervals},
        findings=[*findings, error_finding(failures)] if failures else findings,
        tables=[
            report.table(measured, {*maker.vocabulary.words}, titles, sentences=style.sentences),
            *report.failing_pairs(measured),
        ],
        charts=report.chart(measured, baseline),
        provenance={"dataset": str(settings.corpus), "sentences": style.sentences},
        ungated=not gates,
        evidence=Evidence(
            lambda n: _as_a_case(lost[n]), None if stop.failure else spec, client.matcher, settings.cluster
        ),
    )


def _as_a_case(pair: Pair) -> FailingCase:
    query, rows = Query(pair.variant, params=pair.params), (str(pair.wanted.row),)
    if pair.excluded:
        return FailingCase(Query(pair.excluded, params=pair.params), rivals=rows, passed_before=True, is_minimal=True)
    return FailingCase(query, rows, pair.k, wanted=pair.wanted, passed_before=True, is_minimal=True)
