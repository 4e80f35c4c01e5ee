"""What limited a ramp, and its likely cause."""

import math
from statistics import fmean, median

from searchproof.config.knee import KneeSettings
from searchproof.core.report import Finding, Verdict
from searchproof.core.stats import SIGNIFICANCE, fisher_p_value, paired_p_value
from searchproof.core.wording import count, listed, percent
from searchproof.proofs.knee.data.prepare import PreparedTarget
from searchproof.proofs.knee.ramp.records import Ramp, Trial
from searchproof.proofs.knee.ramp.stage import Stage, ms, rate, share
from searchproof.runner.open_loop.samples import OUR_FAULT

_STRAGGLERS = 3


def explain(ramp: Ramp, prepared: PreparedTarget, settings: KneeSettings) -> list[Finding]:
    if (stage := ramp.knee.limit) is None:
        return []
    trial = ramp.trial_of(stage)
    if stage.limited_by == "generator":
        return [_generator(trial)]
    if stage.limited_by == "violations":
        ignored = [finding for finding in prepared.explain(trial.answers) if finding.kind == "filter-ignored"]
        return [*ignored, _violations(trial, prepared)]
    if stage.limited_by == "errors":
        return [errors(trial)]
    if stage.limited_by == "recall":
        return _recall(ramp, trial, prepared, settings)
    causes = [*_slowdown(ramp), *_pauses(trial)] or _slow_tail(trial, settings)
    findings = [*causes, _slowness(ramp, stage, settings)]
    if trial.cap:
        findings.append(Finding("connection-cap", f"These latencies include a wait. {_cap_in_words(trial)}"))
    return findings


def _shed(ramp: Ramp, stage: Stage) -> tuple[float, float, str] | None:
    """Recall with less load and in this stage, and on which queries, if it is clearly worse in this stage."""
    lighter = [each.scores for each in ramp.trials if each.stage.qps < stage.qps and each.stage.verdict is Verdict.PASS]
    loaded = ramp.trial_of(stage).scores
    for earlier in (*lighter[:1], ramp.before.scores):
        if pairs := [(score, loaded[case]) for case, score in earlier.items() if case in loaded]:
            before, after = map(fmean, zip(*pairs, strict=True))
            clear = paired_p_value([was - now for was, now in pairs]) < SIGNIFICANCE
            if before - after > (0.01 if clear else 0.1):
                return before, after, "on the same queries"
    # A target may take a moment to notice the load, by when a short ramp has asked all that it asked before.
    for earlier in lighter[:1]:
        was, now = list(earlier.values()), list(loaded.values())
        usual = median(was)
        poor_before, poor = (sum(score < usual for score in scores) for scores in (was, now))
        clear = fisher_p_value(poor, len(now), poor + poor_before, len(now) + len(was)) < SIGNIFICANCE
        if clear and fmean(was) - fmean(now) > 0.01:
            return fmean(was), fmean(now), "since the lightest stage"
    return None


def errors(trial: Trial) -> Finding:
    stage = trial.stage
    tally = ", ".join(f"{times:,} {kind}" for kind, times in stage.errors_by_kind.items())
    return Finding(
        "errors",
        f"At {rate(stage.qps)} qps, {percent(stage.errors / stage.requests)} of the requests got no whole answer "
        f"({tally}). Each counts as infinitely slow." + " The stage was ended early." * stage.cut_short,
        examples=[trial.failures[kind] for kind in stage.errors_by_kind][:3],
    )


def _cap_in_words(trial: Trial) -> str:
    assert trial.cap
    told = (
        f"Requests waited because searchproof holds at most {count(trial.cap.count, 'connection')}: {trial.cap.reason}."
    )
    return f"{told} Without that wait, p99 is {ms(trial.service_p99_ms)}." if trial.service_p99_ms else told


def _violations(trial: Trial, prepared: PreparedTarget) -> Finding:
    stage, workload = trial.stage, prepared.workload
    broken = {workload.names[case]: ids for case, answer in trial.answers if (ids := workload.violations(answer))}
    return Finding(
        "filter-broken",
        f"At {rate(stage.qps)} qps, {count(stage.filter_violations, 'hit')} did not match the filter.",
        list(dict.fromkeys(item for ids in broken.values() for item in ids)),
        [f"query {query} got: {listed(ids)}" for query, ids in list(broken.items())[:3]],
        {"qps": stage.qps, "hits": stage.filter_violations, "filter": prepared.facts["filter"]},
    )


def _generator(trial: Trial) -> Finding:
    stage = trial.stage
    held_back = f"At {rate(stage.qps)} qps the load generator was held back, which says nothing against the target."
    if refusal := trial.failures.get(OUR_FAULT):
        advice = "Free more connections, or for a database set a lower concurrency in the target's table."
        return Finding("generator", f"{held_back} It could not open a connection. {advice}", examples=[refusal])
    if trial.cap:
        return Finding("generator", f"{held_back} {_cap_in_words(trial)} {trial.cap.remedy}")
    connections = f", and all its {trial.connections:,} connections or threads were in use" if trial.connections else ""
    return Finding(
        "generator",
        f"At {rate(stage.qps)} qps the load generator could not keep its schedule: it was up to "
        f"{ms(stage.lateness_max_ms)} late{connections}. That says nothing against the target. "
        "Add --workers, or run searchproof on a machine with idle cores.",
    )


def _recall(ramp: Ramp, trial: Trial, prepared: PreparedTarget, settings: KneeSettings) -> list[Finding]:
    stage, measure = trial.stage, prepared.workload.measure
    worst = [each.query for each in stage.worst_queries]
    causes = prepared.explain(trial.answers)
    if (change := _shed(ramp, stage)) is None:
        advice = " If the index is approximate, try a higher --ef-search." * (not causes and measure != "pass@3")
        message = (
            f"At {rate(stage.qps)} qps, {measure} is {share(stage.recall)}, under the floor of "
            f"{settings.min_recall:g}. It was not clearly better with no load.{advice}"
        )
        return [*causes, Finding("low-recall", message, worst)]
    recovered = ramp.after is None or not ramp.after.worse_than(ramp.before)
    cause = (
        "The target stays quick by searching less: look for an ef_search or a time budget that is cut under load."
        if recovered
        else "It stayed low when the load was gone, so something in the target has worn down or been lost."
    )
    message = f"At {rate(stage.qps)} qps, {measure} fell from {share(change[0])} to {share(change[1])} {change[2]}."
    return [Finding("quality-shed" if recovered else "quality-lost", f"{message} {cause}", worst), *causes]


def _slowdown(ramp: Ramp) -> list[Finding]:
    if ramp.after is None or not ramp.after.slower_than(ramp.before):
        return []
    return [
        Finding(
            "slowdown",
            f"The target got slower as it worked, and stayed so with no load: {ms(1000 * ramp.before.usual_s)} before "
            f"the ramp, {ms(1000 * ramp.after.usual_s)} after (closed-loop medians, as a tripwire). "
            "That points to a leak, or to a list or cache that grows with each request.",
        )
    ]


def _pauses(trial: Trial) -> list[Finding]:
    # Silence after the last few requests were sent is only the wait for a straggler.
    pauses = [(at, lasted) for at, lasted in trial.pauses if trial.stage.requests - at * trial.stage.qps > _STRAGGLERS]
    longest = max((lasted for _, lasted in pauses), default=0)
    p99_ms = trial.stage.p99_ms or math.inf  # infinite when requests timed out waiting for a connection
    if trial.stage.limited_by != "latency" or longest * 1000 < p99_ms / 3:
        return []
    began = [f"{at:.1f} s" for at, lasted in pauses if lasted > longest / 3]
    return [
        Finding(
            "pauses",
            f"At {rate(trial.stage.qps)} qps the target paused {count(len(began), 'time')}, answering nothing for up "
            f"to {ms(longest * 1000)} (from {listed(began)} into the stage). "
            "Look for garbage collection, a merge, a snapshot or a lock.",
        )
    ]


def _slow_tail(trial: Trial, settings: KneeSettings) -> list[Finding]:
    stage = trial.stage
    if stage.limited_by != "latency" or stage.p90_ms is None or stage.p90_ms > settings.max_p99_ms / 2:
        return []
    return [
        Finding(
            "slow-tail",
            f"At {rate(stage.qps)} qps, nine requests in ten took at most {ms(stage.p90_ms)}, and no pause explains "
            "the rest. Look for one slow replica, a retry, or a costly kind of query.",
        )
    ]


def _slowness(ramp: Ramp, stage: Stage, settings: KneeSettings) -> Finding:
    if stage.limited_by == "backlog":
        return Finding(
            "backlog",
            f"At {rate(stage.qps)} qps the target fell behind: it answered {rate(stage.achieved_qps)} a second, "
            f"and latency grew by {ms(stage.backlog_ms_per_s)} each second.",
        )
    at_rest = " It is over the limit with no load too." * (ramp.before.usual_s * 1000 > settings.max_p99_ms)
    return Finding(
        "latency",
        f"At {rate(stage.qps)} qps, p99 is {ms(stage.p99_ms)}, over the limit of {settings.max_p99_ms:g} ms; "
        f"p50 is {ms(stage.p50_ms)}.{at_rest}",
    )
