"""The findings of a ramp: what limited it, and the likely cause."""

import math
from statistics import fmean, median
from typing import Any, Literal, NamedTuple

from searchproof.analysis.checks import DUPLICATE_HITS, UNKNOWN_IDS, AnswerChecks
from searchproof.analysis.corpus import CorpusIndex
from searchproof.config.knee import KneeSettings
from searchproof.core.kinds import kinds
from searchproof.core.report import Finding, Verdict
from searchproof.core.stats import SIGNIFICANCE, fisher_p_value, paired_p_value
from searchproof.core.wording import count, listed, percent, rate, score
from searchproof.proofs.knee.data.prepare import PreparedTarget
from searchproof.proofs.knee.data.replay import Replay
from searchproof.proofs.knee.data.workload import NearestNeighbours, RoundTrip, Workload
from searchproof.proofs.knee.ramp.records import Ramp, Trial
from searchproof.proofs.knee.ramp.stage import Stage, ms
from searchproof.proofs.knee.report.misses import hidden_from_recall
from searchproof.proofs.knee.report.writes import explain_writes
from searchproof.runner.open_loop.samples import OUR_FAULT

_STRAGGLERS = 3
_MOST_PAUSES_LISTED = 20
_SMALL_DROP, _LARGE_DROP = 0.01, 0.1  # in recall; only a small one has to be statistically significant


class _RecallDrop(NamedTuple):
    before: float
    after: float
    compared_with: Literal["same-queries", "lightest-stage"]


def explain_limit(ramp: Ramp, prepared: PreparedTarget, settings: KneeSettings) -> list[Finding]:
    """Returns the findings about the lowest stage that did not pass, with the likely causes first."""
    if (stage := ramp.knee.limit) is None:
        return []
    trial = ramp.trial_of(stage)
    if (of_writes := explain_writes(trial)) is not None:
        return of_writes
    if stage.limited_by == "generator":
        return [_generator(trial)]
    if stage.limited_by == "violations":
        return []  # `explain_leaks` has those of every stage
    if stage.limited_by == "errors":
        return [errors_finding(trial)]
    if stage.limited_by == "recall":
        return _recall(ramp, trial, prepared, settings)
    causes = [*_slowdown(ramp), *_pauses(trial)] or _slow_tail(stage, settings)
    findings = [*causes, _backlog(stage) if stage.limited_by == "backlog" else _latency(ramp, stage, settings)]
    if trial.cap:
        message = f"These latencies include a wait. {_cap_in_words(trial)}"
        findings.append(Finding("connection-cap", message, data=_cap_data(trial)))
    return findings


def broken_rules(ramp: Ramp, workload: Workload) -> list[Finding]:
    """Holds a ramp's answers to what needs no second query, and that recall does not show. This limits no stage."""
    if isinstance(workload, NearestNeighbours):
        return list(hidden_from_recall(workload, workload.on_unchanged(ramp.trials[0].answers))) if ramp.trials else []
    if not isinstance(workload, RoundTrip | Replay):
        return []
    index = workload.rows.index if workload.rows else CorpusIndex(None)
    pages = [[hit.id for hit in answer.hits] for trial in ramp.trials for _, answer in trial.answers]
    first = [ids[0] for ids in pages if ids]
    ids_are_ours = 2 * sum(hit in index.row_of for hit in first) > len(first)
    checks = AnswerChecks[int](index if ids_are_ours else CorpusIndex(None))
    faults = [(page, fault) for page, ids in enumerate(pages) for fault in checks.check(page, ids, ())]
    findings = []
    for kind in (UNKNOWN_IDS, DUPLICATE_HITS):
        if own := [(page, fault.hit) for page, fault in faults if fault.kind == kind]:
            ids = list(dict.fromkeys(hit for _, hit in own))
            data = {"share": len(dict(own)) / len(pages), "answers": len(pages)}
            findings.append(Finding(kind, f"{kinds()[kind].means[:-1]}: {listed(ids)}.", ids, data=data))
    return findings


def errors_finding(trial: Trial) -> Finding:
    stage = trial.stage
    tally = ", ".join(f"{times:,} {kind}" for kind, times in stage.errors_by_kind.items())
    message = (
        f"At {rate(stage.qps)} qps, {percent(stage.errors / stage.requests)} of the requests got no whole answer "
        f"({tally}). Each counts as infinitely slow."
    )
    if stage.cut_short:
        message += " The stage was ended early."
    return Finding(
        "errors",
        message,
        examples=[trial.failures[kind] for kind in stage.errors_by_kind][:3],
        data={
            "qps": stage.qps,
            "share": stage.errors / stage.requests,
            "by_kind": dict(stage.errors_by_kind),
            "cut_short": stage.cut_short,
        },
    )


def _generator(trial: Trial) -> Finding:
    stage = trial.stage
    held_back = f"At {rate(stage.qps)} qps the load generator was held back, which says nothing against the target."
    if refusal := trial.failures.get(OUR_FAULT):
        advice = "Free more connections, or for a database set a lower concurrency in the target's table."
        return Finding(
            "generator",
            f"{held_back} It could not open a connection. {advice}",
            examples=[refusal],
            data={"qps": stage.qps, "cause": "no-connection"},
        )
    if trial.cap:
        message = f"{held_back} {_cap_in_words(trial)} {trial.cap.remedy}"
        return Finding("generator", message, data=_cap_data(trial) | {"cause": "connection-cap"})
    all_in_use = f", and all its {trial.connections:,} connections or threads were in use" if trial.connections else ""
    return Finding(
        "generator",
        f"At {rate(stage.qps)} qps the load generator could not keep its schedule: it was up to "
        f"{ms(stage.lateness_max_ms)} late{all_in_use}. That says nothing against the target. "
        "Add --workers, or run searchproof on a machine with idle cores.",
        data={
            "qps": stage.qps,
            "cause": "late",
            "lateness_max_ms": stage.lateness_max_ms,
            "connections": trial.connections,
        },
    )


def _cap_in_words(trial: Trial) -> str:
    assert trial.cap
    connections = count(trial.cap.count, "connection")
    message = f"Requests waited because searchproof holds at most {connections}: {trial.cap.reason}."
    if trial.service_p99_ms:
        message += f" Without that wait, p99 is {ms(trial.service_p99_ms)}."
    return message


def _cap_data(trial: Trial) -> dict[str, Any]:
    assert trial.cap
    return {
        "qps": trial.stage.qps,
        "connections": trial.cap.count,
        "cap_source": trial.cap.source,
        "service_p99_ms": trial.service_p99_ms,
    }


def _recall(ramp: Ramp, trial: Trial, prepared: PreparedTarget, settings: KneeSettings) -> list[Finding]:
    stage, measure = trial.stage, prepared.workload.measure
    worst_ids = [worst.query for worst in stage.worst_queries]
    causes = prepared.explain(trial.answers)
    data: dict[str, Any] = {"qps": stage.qps, "measure": measure}
    if (drop := _recall_drop(ramp, stage)) is None:
        message = (
            f"At {rate(stage.qps)} qps, {measure} is {score(stage.recall)}, under the floor of "
            f"{settings.min_recall:g}. It was not clearly better with no load."
        )
        if not causes and isinstance(prepared.workload, NearestNeighbours):
            message += " If the index is approximate, try a higher --ef-search."
        if isinstance(prepared.workload, Replay):
            message += " So its answers vary by themselves, or the index is changing."
        data |= {"recall": stage.recall, "min_recall": settings.min_recall}
        return [*causes, Finding("low-recall", message, worst_ids, data=data)]
    if stage.qps in ramp.at_rest and _paired_drop(ramp.at_rest[stage.qps], trial.scores) is None:
        kind, data["turnover"] = "quality-lost", stage.turnover
        cause = f"By then {percent(stage.turnover)} of the items had turned over, and it was no better with no load."
    elif ramp.after is not None and ramp.after.worse_than(ramp.before):
        kind = "quality-lost"
        cause = "It stayed low when the load was gone."
    else:
        kind = "quality-shed"
        cause = "The target stays quick, and answers worse under load."
    basis = "on the same queries" if drop.compared_with == "same-queries" else "since the lightest stage"
    message = f"At {rate(stage.qps)} qps, {measure} fell from {score(drop.before)} to {score(drop.after)} {basis}."
    return [Finding(kind, f"{message} {cause}", worst_ids, data=data | drop._asdict()), *causes]


def _recall_drop(ramp: Ramp, stage: Stage) -> _RecallDrop | None:
    """Returns how recall fell in this stage, if it is clearly worse than with less load.

    The best evidence is the same queries scoring better in the first stage that passed, or with no load. That can
    miss a target which takes a moment to notice the load: a short stage has by then asked every query that it shares
    with the earlier one. So the last test compares the two stages as unpaired samples.
    """
    passed = (trial for trial in ramp.trials if trial.stage.verdict is Verdict.PASS)
    lightest = next((trial.scores for trial in passed if trial.stage.qps < stage.qps), {})
    loaded = ramp.trial_of(stage).scores
    for earlier in (lightest, ramp.before.scores):
        if drop := _paired_drop(earlier, loaded):
            return drop
    if not lightest:
        return None
    usual = median(lightest.values())
    poor_before = sum(recall < usual for recall in lightest.values())
    poor_now = sum(recall < usual for recall in loaded.values())
    p_value = fisher_p_value(poor_now, len(loaded), poor_now + poor_before, len(loaded) + len(lightest))
    if p_value < SIGNIFICANCE and fmean(lightest.values()) - fmean(loaded.values()) > _SMALL_DROP:
        return _RecallDrop(fmean(lightest.values()), fmean(loaded.values()), "lightest-stage")
    return None


def _paired_drop(earlier: dict[int, float], loaded: dict[int, float]) -> _RecallDrop | None:
    pairs = [(recall, loaded[case]) for case, recall in earlier.items() if case in loaded]
    if not pairs:
        return None
    before, after = map(fmean, zip(*pairs, strict=True))
    significant = paired_p_value([was - now for was, now in pairs]) < SIGNIFICANCE
    is_clear = before - after > (_SMALL_DROP if significant else _LARGE_DROP)
    return _RecallDrop(before, after, "same-queries") if is_clear else None


def _slowdown(ramp: Ramp) -> list[Finding]:
    if ramp.after is None or not ramp.after.slower_than(ramp.before):
        return []
    before_ms, after_ms = 1000 * ramp.before.median_s, 1000 * ramp.after.median_s
    message = (
        f"The target got slower as it worked, and stayed so with no load: {ms(before_ms)} before the ramp, "
        f"{ms(after_ms)} after (closed-loop medians, so only a rough guide)."
    )
    return [Finding("slowdown", message, data={"before_ms": before_ms, "after_ms": after_ms})]


def _pauses(trial: Trial) -> list[Finding]:
    stage = trial.stage
    # Silence after the last few requests were sent is only the wait for a straggler.
    pauses = [pause for pause in trial.pauses if stage.requests - pause.at_s * stage.qps > _STRAGGLERS]
    longest_s = max((pause.seconds for pause in pauses), default=0)
    p99_ms = stage.p99_ms or math.inf  # infinite when requests timed out waiting for a connection
    if stage.limited_by != "latency" or longest_s * 1000 < p99_ms / 3:
        return []
    starts = [pause.at_s for pause in pauses if pause.seconds > longest_s / 3]
    message = (
        f"At {rate(stage.qps)} qps the target paused {count(len(starts), 'time')}, answering nothing for up to "
        f"{ms(longest_s * 1000)} (from {listed(f'{start:.1f} s' for start in starts)} into the stage)."
    )
    data = {
        "qps": stage.qps,
        "pauses": len(starts),
        "longest_ms": longest_s * 1000,
        "starts_s": starts[:_MOST_PAUSES_LISTED],
    }
    return [Finding("pauses", message, data=data)]


def _slow_tail(stage: Stage, settings: KneeSettings) -> list[Finding]:
    if stage.limited_by != "latency" or stage.p90_ms is None or stage.p90_ms > settings.max_p99_ms / 2:
        return []
    message = (
        f"At {rate(stage.qps)} qps, nine requests in ten took at most {ms(stage.p90_ms)}, and no pause explains "
        "the rest."
    )
    return [Finding("slow-tail", message, data={"qps": stage.qps, "p90_ms": stage.p90_ms})]


def _backlog(stage: Stage) -> Finding:
    return Finding(
        "backlog",
        f"At {rate(stage.qps)} qps the target fell behind: it answered {rate(stage.achieved_qps)} a second, "
        f"and latency grew by {ms(stage.backlog_ms_per_s)} each second.",
        data={"qps": stage.qps, "achieved_qps": stage.achieved_qps, "backlog_ms_per_s": stage.backlog_ms_per_s},
    )


def _latency(ramp: Ramp, stage: Stage, settings: KneeSettings) -> Finding:
    slow_when_idle = ramp.before.median_s * 1000 > settings.max_p99_ms
    message = (
        f"At {rate(stage.qps)} qps, p99 is {ms(stage.p99_ms)}, over the limit of {settings.max_p99_ms:g} ms; "
        f"p50 is {ms(stage.p50_ms)}."
    )
    if slow_when_idle:
        message += " It is over the limit with no load too."
    data = {
        "qps": stage.qps,
        "p50_ms": stage.p50_ms,
        "p99_ms": stage.p99_ms,
        "max_p99_ms": settings.max_p99_ms,
        "slow_when_idle": slow_when_idle,
    }
    return Finding("latency", message, data=data)
