"""Runs a plan's cases, keeps their records, and reports. All three recall commands share it."""

import hashlib
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace

import msgspec

from searchproof.analysis.churn import Churn
from searchproof.analysis.corpus import CorpusIndex
from searchproof.analysis.matching import TOP, Matcher
from searchproof.analysis.query_match import QueryMatch
from searchproof.analysis.ties import Ties
from searchproof.config.recall import RecallSettings
from searchproof.core.gates import nearly_all
from searchproof.core.jsontext import to_json
from searchproof.core.provenance import provenance
from searchproof.core.report import Finding, Report
from searchproof.core.search import Failure
from searchproof.core.secrets import MASK
from searchproof.core.wording import count, listed
from searchproof.diagnosis.experiments import Experiments
from searchproof.proofs.recall.baseline.control import ControlBaseline
from searchproof.proofs.recall.baseline.file import Baseline, Stamp
from searchproof.proofs.recall.baseline.fresh import UNRECORDED, FreshGroup, absent_rows, fresh_cases
from searchproof.proofs.recall.baseline.retired import retire
from searchproof.proofs.recall.baseline.rules import baseline_to_replay, lasting_faults, save_if_sound
from searchproof.proofs.recall.baseline.standing import StandingReader
from searchproof.proofs.recall.budget import coverage_of, first_to_ask, keeping, rows_to_ask
from searchproof.proofs.recall.cases.case import Case, Plan, Planner
from searchproof.proofs.recall.cases.scope import rows_in_scope
from searchproof.proofs.recall.collect import CaseRecord, Collector, check_mapping, finds_anything, spread_first
from searchproof.proofs.recall.explain.hints import hint_findings
from searchproof.proofs.recall.explain.misses import Misses
from searchproof.proofs.recall.explain.own_scores import own_text_faults
from searchproof.proofs.recall.report.build import build_report
from searchproof.proofs.recall.report.since import nothing_left
from searchproof.proofs.recall.run import CaseSet, Criteria, RecallRun
from searchproof.proofs.recall.scoring import UNKNOWN, Results
from searchproof.runner.budget import allowance
from searchproof.runner.collect import Stop, collect
from searchproof.runner.sessions import SearchSession, open_anywhere
from searchproof.targets.fingerprint import fingerprint
from searchproof.targets.spec import TargetSpec, target_spec, with_control


def run_harness(
    proof: str, settings: RecallSettings, index: CorpusIndex, make_plan: Planner, criteria: Criteria
) -> Report:
    """Runs the plan's cases against the target, and explains the outcome."""
    spec = with_control(target_spec(settings.target, settings), settings)
    facts, sha256 = provenance(settings.root), index.corpus.sha256 if index.corpus else None
    stamp = Stamp(
        proof=proof,
        match=settings.match,
        target=spec.name,
        date=facts["date"],
        git_commit=facts["git_commit"],
        dataset_sha256=sha256,
        text_field=settings.text_field,
    )
    baseline = baseline_to_replay(settings, stamp, index)
    plan = make_plan(baseline.cases if baseline else None)
    baseline = baseline and replace(baseline, cases=plan.cases)  # an expected text may now be in another row
    if baseline and settings.case_flags:
        plan = replace(plan, findings=[*plan.findings, _replayed(settings)])
    criteria.check_floors(plan.cases)
    churn = Churn(index.corpus, baseline.snapshot if baseline else None) if settings.live and index.corpus else None
    retirement, groups = None, list[FreshGroup]()
    if baseline and churn:
        retirement = retire(baseline, index, churn)
        baseline = retirement.what_is_left()
        fresh, groups = fresh_cases(plan, baseline.cases, churn)
        plan = replace(plan, cases=baseline.cases + fresh)
        if not plan.cases:
            return nothing_left(stamp, retirement, churn, settings.max_retired)
    chosen, order = _within_the_budget(CaseSet(plan, baseline, groups), index, settings)
    plan, baseline, groups = _with_row_params(chosen.plan, index), chosen.baseline, list(chosen.fresh)
    matcher = Matcher(index, settings.match, settings.text_field, settings.section_field, criteria.section_tolerance)
    k, alike = max(settings.k, TOP), index.count_alike(plan.cases)
    guarded = was_tied = bytes(len(plan.cases))
    if baseline:
        new_rows = b"\1" * (len(plan.cases) - len(baseline.cases))
        guarded, was_tied = (
            bytes(0 < rank <= TOP for rank in baseline.ranks) + new_rows,
            bytes(baseline.tied) + new_rows,
        )
    has_changed = bool(baseline) and settings.live and not _is_still(baseline, stamp, churn)
    match = QueryMatch(churn) if churn and has_changed else None
    reader = StandingReader(k, match, in_any_order=settings.allow_reorder, of_chunks=index.is_of_sentences)
    collector = Collector(plan.cases, alike, matcher, k, reader, guarded, was_tied, settings.save_baseline is not None)
    control = ControlBaseline(spec.control.name, stamp, Results(plan.cases, matcher, k)) if spec.control else None
    if control:
        baseline = control.baseline
        collector = replace(collector, guarded=control.guarded, was_tied=control.tied, note_control=control.note)
    run = RecallRun(
        settings=settings,
        criteria=criteria,
        stamp=stamp,
        plan=plan,
        baseline=baseline,
        results=Results(plan.cases, matcher, k),
        alike=alike,
        churn=churn,
        retirement=retirement,
        fresh=groups,
        data_has_changed=has_changed,
    )
    with Stop() as stop:
        run = _collect_results(run, spec, collector, control, order)
    if stop.interrupted:
        run.results.give_up(Failure("interrupted", "the run was interrupted; give --resume to finish it."))
    elif stop.failure:
        run.results.give_up(stop.failure)
    return save_if_sound(run, stop.conclude(msgspec.structs.replace(build_report(run), coverage=coverage_of(run))))


def _within_the_budget(
    chosen: CaseSet, index: CorpusIndex, settings: RecallSettings
) -> tuple[CaseSet, list[int] | None]:
    """Returns the cases that may be asked and, under a budget, the order in which to ask them."""
    plan, baseline, groups = chosen
    most = max(1, int(min(allowance().left, len(plan.cases) + len(index.ids))))
    if baseline and baseline.is_partial and plan.for_rows and not plan.is_sample:
        known = {index.row_of.get(case.row or "") for case in plan.cases}
        rows = [row for row in rows_in_scope(index, settings) if row not in known]
        rows = rows_to_ask(rows, index, most, settings.seed)
        place = {index.ids[row]: place for place, row in enumerate(rows)}
        cases = plan.cases + sorted(plan.for_rows(place.keys()), key=lambda case: place[str(case.row)])
        unrecorded = FreshGroup(UNRECORDED, range(len(plan.cases), len(cases)))
        chosen = CaseSet(replace(plan, cases=cases, is_partial=True), baseline, [*groups, unrecorded])
    if not allowance().is_limited:
        return chosen, None
    order = first_to_ask(chosen, index, most, settings.seed)
    number_of = {old: new for new, old in enumerate(sorted(order))}
    return keeping(chosen, list(number_of)), [number_of[n] for n in order]


def _is_still(baseline: Baseline | None, now: Stamp, churn: Churn | None) -> bool:
    """With no change of data, there is nothing for `live` to set aside."""
    return bool(baseline and churn and (churn.is_still or baseline.stamp.dataset_sha256 == now.dataset_sha256))


def _with_row_params(plan: Plan, index: CorpusIndex) -> Plan:
    """Adds `[corpus] params`, as the rows have them today. What an attack file says comes first."""
    corpus = index.corpus
    if corpus is None or not corpus.source.param_fields:
        return plan

    def with_params(case: Case) -> Case:
        if case.row not in index.row_of:
            return case
        own, of_row = case.params or {}, corpus.params_of(index.row_of[case.row])
        return msgspec.structs.replace(case, params=(of_row | own if case.origin else own | of_row) or None)

    return replace(plan, cases=list(map(with_params, plan.cases)))


def _replayed(settings: RecallSettings) -> Finding:
    flags = settings.case_flags
    message = f"The cases in {settings.baseline} were replayed as they were saved, whatever {listed(flags)} said now."
    return Finding("replayed", f"{message} To run other cases, save the baseline again.", data={"flags": flags})


def _collect_results(
    run: RecallRun, spec: TargetSpec, collector: Collector, control: ControlBaseline | None, order: Sequence[int] | None
) -> RecallRun:
    """Fills in the run's results, first from the records that `--resume` keeps and then from the target."""
    settings, results, size = run.settings, run.results, len(collector.cases)
    with open_anywhere(spec, settings.cluster, collector.matcher.fields) as session:
        collector = replace(collector, reader=replace(collector.reader, ties=Ties(true_ties=session.traits.true_ties)))

        def asked() -> Generator[CaseRecord, None, None]:
            pending = [n for n in order or spread_first(size) if results.ranks[n] == UNKNOWN]
            for batch in allowance().in_batches(pending):
                yield from collector.records(session, batch)

        def records() -> Generator[CaseRecord, None, None]:
            with closing(asked()) as fresh:
                if results.within(collector.k).any():  # a resumed record has shown that the ids match
                    yield from fresh
                else:
                    yield from check_mapping(fresh, collector.matcher, spec.name)

        def keep(record: CaseRecord) -> None:
            results.add(record)
            if order:
                in_budget[record.n] = record

        in_budget: dict[int, CaseRecord] = {}
        kept = collect(
            records(),
            keep,
            path=settings.out / "records.jsonl",
            shape=CaseRecord,
            description=run.stamp.proof,
            total=size,
            inputs=_resume_inputs(run, spec, collector),
            resume=_can_reuse if settings.resume else None,
        )
        if order and len(in_budget) < size:
            run = _of_only(in_budget, run)
            results, size = run.results, len(in_budget)
        empty = results.answered.any() and not results.any_hits and not finds_anything(session, collector, spec.name)
        is_answering = not empty and not nearly_all(len(results.failures), size)
        if is_answering and control and control.results.answered.any():
            run = _with_the_faults_of(control, run, session.of_the_control())
        if is_answering and run.criteria.types_own_text:
            run = replace(run, shown=own_text_faults(results, Experiments.unasked(session), run.baseline))
        if is_answering and run.baseline and run.fresh:
            absent = absent_rows(results, run.baseline, Experiments.unasked(session), settings.max_pending)
            run = replace(run, absent=absent)
        facts = session.facts()
    notes = list(run.plan.notes)
    if kept:
        notes.append(f"Kept from the earlier run: {count(kept, 'case')}.")
    plan = replace(run.plan, notes=notes, provenance={**run.plan.provenance, **facts})
    return replace(run, plan=plan, target=spec if is_answering else None, finds_nothing=bool(empty))


def _of_only(records: Mapping[int, CaseRecord], run: RecallRun) -> RecallRun:
    """Leaves out the cases that the budget did not reach."""
    numbers = sorted(records)
    plan, baseline, fresh = keeping(CaseSet(run.plan, run.baseline, run.fresh), numbers)
    results = Results(plan.cases, run.results.matcher, run.results.k)
    for new, old in enumerate(numbers):
        results.add(msgspec.structs.replace(records[old], n=new))
    return replace(
        run, plan=plan, baseline=baseline, fresh=fresh, results=results, alike=[run.alike[n] for n in numbers]
    )


def _with_the_faults_of(control: ControlBaseline, run: RecallRun, session: SearchSession) -> RecallRun:
    """What the control's answers show too is no news."""
    faults = hint_findings(Misses(control.results, run.criteria.top))
    if run.criteria.types_own_text:
        faults += own_text_faults(control.results, Experiments.unasked(session), None)
    assert run.baseline
    return replace(run, baseline=replace(run.baseline, findings=lasting_faults(faults)))


def _can_reuse(record: CaseRecord) -> bool:
    """Returns whether `--resume` may keep the record.

    One with a hidden secret could score differently, so it is not kept.
    """
    return record.failure is None and MASK.encode() not in to_json([record.case, record.hits])


def _resume_inputs(run: RecallRun, spec: TargetSpec, collector: Collector) -> list[object]:
    """Returns what must be unchanged for `--resume` to work, in today's form and in that of release 0.1.0."""
    cases = hashlib.sha256()
    for start in range(0, len(collector.cases), 10_000):
        cases.update(msgspec.json.encode(collector.cases[start : start + 10_000]))
    table = {key: value for key, value in spec.table.items() if not callable(value)}
    settings = run.settings
    reading = [settings.text_field, settings.section_field, settings.index_field, settings.match, settings.baseline]
    common = [run.stamp.dataset_sha256, cases.hexdigest(), collector.k, reading]
    modes = ["live"] if settings.live else []
    # The same name is another module or program in another project's folder.
    folder = str(spec.root.resolve()) if spec.kind in ("python", "command") else None
    return [[spec.name, fingerprint(spec).current, folder, *common, *modes], [spec.name, table, *common]]
