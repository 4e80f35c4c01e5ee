"""What the three harnesses share: run a plan's cases, keep their records, and report."""

import hashlib
from contextlib import closing
from dataclasses import replace

import msgspec
from msgspec import structs

from searchproof.config.recall import RecallSettings
from searchproof.core.errors import TargetError
from searchproof.core.provenance import provenance
from searchproof.core.report import Interrupted, Report, Verdict
from searchproof.core.search import Failure
from searchproof.core.verdicts import worst
from searchproof.core.wording import count
from searchproof.proofs.recall import mismatch
from searchproof.proofs.recall.baseline import Stamp
from searchproof.proofs.recall.baseline_rules import baseline_to_replay, save_if_sound
from searchproof.proofs.recall.cases import TOP, Planner
from searchproof.proofs.recall.catalog import Catalog
from searchproof.proofs.recall.matching import Matcher
from searchproof.proofs.recall.probe import Probe
from searchproof.proofs.recall.records import Record
from searchproof.proofs.recall.report import build_report
from searchproof.proofs.recall.results import UNKNOWN, Results
from searchproof.proofs.recall.run import Run, Standard
from searchproof.runner.asker import open_asker
from searchproof.runner.log import record_log
from searchproof.runner.progress import tracked
from searchproof.targets.spec import TargetSpec, target_spec


def run_harness(
    proof: str, settings: RecallSettings, catalog: Catalog, make_plan: Planner, standard: Standard
) -> Report:
    """Run the plan's cases against the target, and explain the outcome."""
    spec = target_spec(settings.target, settings)
    facts, sha256 = provenance(settings.root), catalog.corpus.sha256 if catalog.corpus else None
    stamp = Stamp(proof, settings.match, spec.name, facts["date"], facts["git_commit"], sha256, settings.text_field)
    baseline = baseline_to_replay(settings, stamp, catalog)
    plan = make_plan(baseline.cases if baseline else None)
    standard.check_floors(plan.cases)
    matcher = Matcher(catalog, settings.match == "words", standard.section_tolerance)
    k, alike = max(settings.k, TOP), catalog.count_alike(plan.cases)
    guarded = bytes(0 < rank <= TOP for rank in baseline.ranks) if baseline else bytes(len(plan.cases))
    probe = Probe(plan.cases, alike, matcher, k, guarded, settings.text_field, settings.section_field)
    ambiguous = sum(case.part and rows > 1 for case, rows in zip(plan.cases, alike, strict=True))
    run = Run(settings, standard, stamp, plan, baseline, Results(plan.cases, matcher, k), ambiguous)
    try:
        run = _ask(run, spec, probe)
    except TargetError as error:
        run.results.give_up(Failure(error.kind, error.message, outage=True))
    except KeyboardInterrupt:
        run.results.give_up(Failure("interrupted", "the run was interrupted; give --resume to finish it."))
        report = build_report(run)
        raise Interrupted(structs.replace(report, verdict=worst([report.verdict, Verdict.INCONCLUSIVE]))) from None
    return save_if_sound(run, build_report(run))


def _ask(run: Run, spec: TargetSpec, probe: Probe) -> Run:
    """Fill in the run's results, from the records that `--resume` keeps and then from the target."""
    settings, results, size = run.settings, run.results, len(probe.cases)
    keep = (lambda record: record.failure is None) if settings.resume else None
    path, inputs = settings.out / "records.jsonl", _inputs(run, spec, probe)
    with (
        open_asker(spec, settings.cluster, probe.fields) as asker,
        record_log(path, Record, inputs=inputs, resume=keep) as log,
    ):
        for record in log.kept():
            results.add(record)
        kept = int(results.answered.sum())
        numbers = (n for n in mismatch.spread_first(size) if results.ranks[n] == UNKNOWN)
        with closing(probe.records(asker, numbers)) as records:
            checked = records if results.within(probe.k).any() else mismatch.checked(records, probe.matcher, spec.name)
            for record in tracked(checked, run.stamp.proof, size - kept):
                log.append(record)
                results.add(record)
        empty = results.answered.any() and not results.any_hits and not mismatch.finds_anything(asker, probe, spec.name)
    notes = run.plan.notes + [f"Kept from the earlier run: {count(kept, 'case')}."] * bool(kept)
    plan = replace(run.plan, notes=notes, provenance={**run.plan.provenance, **asker.facts})
    return replace(run, plan=plan, finds_nothing=bool(empty))


def _inputs(run: Run, spec: TargetSpec, probe: Probe) -> object:
    """What must be the same for an earlier run's records to count in this one."""
    cases = hashlib.sha256()
    for start in range(0, len(probe.cases), 10_000):
        cases.update(msgspec.json.encode(probe.cases[start : start + 10_000]))
    table = {key: value for key, value in spec.table.items() if not callable(value)}
    settings = run.settings
    reading = [settings.text_field, settings.section_field, settings.index_field, settings.match, settings.baseline]
    return [spec.name, table, run.stamp.dataset_sha256, cases.hexdigest(), probe.k, reading]
