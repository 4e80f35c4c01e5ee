"""What the three harnesses share: run a plan's cases, keep their records, and report."""

import hashlib
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace

import msgspec

from searchproof.analysis.corpus import CorpusIndex
from searchproof.analysis.matching import Matcher
from searchproof.config.recall import RecallSettings
from searchproof.core.jsontext import to_json
from searchproof.core.provenance import provenance
from searchproof.core.report import Finding, Report
from searchproof.core.search import Failure
from searchproof.core.secrets import MASK
from searchproof.core.wording import count, listed
from searchproof.proofs.recall.baseline.file import Stamp
from searchproof.proofs.recall.baseline.rules import baseline_to_replay, save_if_sound
from searchproof.proofs.recall.cases.case import TOP, Planner
from searchproof.proofs.recall.collect import CaseRecord, Collector, finds_anything, spread_first, unless_mismatched
from searchproof.proofs.recall.report.build import build_report
from searchproof.proofs.recall.run import Criteria, RecallRun
from searchproof.proofs.recall.scoring import UNKNOWN, Results
from searchproof.runner.client import open_client
from searchproof.runner.collect import Stop, collect
from searchproof.targets.fingerprint import fingerprint
from searchproof.targets.spec import TargetSpec, target_spec


def run_harness(
    proof: str, settings: RecallSettings, index: CorpusIndex, make_plan: Planner, criteria: Criteria
) -> Report:
    """Run the plan's cases against the target, and explain the outcome."""
    spec = target_spec(settings.target, settings)
    facts, sha256 = provenance(settings.root), index.corpus.sha256 if index.corpus else None
    stamp = Stamp(proof, settings.match, spec.name, facts["date"], facts["git_commit"], sha256, settings.text_field)
    baseline = baseline_to_replay(settings, stamp, index)
    plan = make_plan(baseline.cases if baseline else None)
    if baseline and settings.case_flags:
        plan = replace(plan, findings=[*plan.findings, _replayed(settings)])
    criteria.check_floors(plan.cases)
    matcher = Matcher(index, settings.match, settings.text_field, settings.section_field, criteria.section_tolerance)
    k, alike = max(settings.k, TOP), index.count_alike(plan.cases)
    guarded = bytes(0 < rank <= TOP for rank in baseline.ranks) if baseline else bytes(len(plan.cases))
    collector = Collector(plan.cases, alike, matcher, k, guarded)
    ambiguous = sum(case.part and rows > 1 for case, rows in zip(plan.cases, alike, strict=True))
    run = RecallRun(settings, criteria, stamp, plan, baseline, Results(plan.cases, matcher, k), ambiguous)
    with Stop() as stop:
        run = _ask(run, spec, collector)
    if stop.interrupted:
        run.results.give_up(Failure("interrupted", "the run was interrupted; give --resume to finish it."))
    elif stop.failure:
        run.results.give_up(stop.failure)
    return save_if_sound(run, stop.conclude(build_report(run)))


def _replayed(settings: RecallSettings) -> Finding:
    flags = settings.case_flags
    message = f"The cases in {settings.baseline} were replayed as they were saved, whatever {listed(flags)} said now."
    return Finding("replayed", f"{message} To run other cases, save the baseline again.", data={"flags": flags})


def _ask(run: RecallRun, spec: TargetSpec, collector: Collector) -> RecallRun:
    """Fill in the run's results, from the records that `--resume` keeps and then from the target."""
    settings, results, size = run.settings, run.results, len(collector.cases)
    with open_client(spec, settings.cluster, collector.matcher.fields) as client:

        def records() -> Generator[CaseRecord, None, None]:
            unasked = (n for n in spread_first(size) if results.ranks[n] == UNKNOWN)
            with closing(collector.records(client, unasked)) as asked:
                yield from (
                    asked
                    if results.within(collector.k).any()
                    else unless_mismatched(asked, collector.matcher, spec.name)
                )

        kept = collect(
            records(),
            results.add,
            path=settings.out / "records.jsonl",
            shape=CaseRecord,
            description=run.stamp.proof,
            total=size,
            inputs=_inputs(run, spec, collector),
            resume=_still_counts if settings.resume else None,
        )
        empty = results.answered.any() and not results.any_hits and not finds_anything(client, collector, spec.name)
    notes = run.plan.notes + [f"Kept from the earlier run: {count(kept, 'case')}."] * bool(kept)
    plan = replace(run.plan, notes=notes, provenance={**run.plan.provenance, **client.facts})
    return replace(run, plan=plan, finds_nothing=bool(empty))


def _still_counts(record: CaseRecord) -> bool:
    """A record in which a secret was hidden might score otherwise than the answer did, so its case is asked again."""
    return record.failure is None and MASK.encode() not in to_json([record.case, record.hits])


def _inputs(run: RecallRun, spec: TargetSpec, collector: Collector) -> list[object]:
    """Returns what must be the same for an earlier run's records to count: as it is stamped now, and as 0.1.0 did."""
    cases = hashlib.sha256()
    for start in range(0, len(collector.cases), 10_000):
        cases.update(msgspec.json.encode(collector.cases[start : start + 10_000]))
    table = {key: value for key, value in spec.table.items() if not callable(value)}
    settings = run.settings
    reading = [settings.text_field, settings.section_field, settings.index_field, settings.match, settings.baseline]
    asked = [run.stamp.dataset_sha256, cases.hexdigest(), collector.k, reading]
    # The same name is another module or program in another project's folder.
    folder = str(spec.root.resolve()) if spec.kind in ("python", "command") else None
    return [[spec.name, fingerprint(spec).current, folder, *asked], [spec.name, table, *asked]]
