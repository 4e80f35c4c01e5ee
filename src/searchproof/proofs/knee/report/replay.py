"""What a report says about a replayed log: how much of it repeats, and what could not be scored."""

from typing import Any

from searchproof.core.report import Finding
from searchproof.core.wording import count, percent
from searchproof.proofs.knee.data.replay import Replay
from searchproof.proofs.knee.ramp.records import KneeRun


def describe_replay(replay: Replay, run: KneeRun) -> tuple[dict[str, Any], list[Finding]]:
    """Returns the metrics and findings that only a replay has."""
    trials = [trial for ramp in run.ramps for trial in ramp.trials]
    answered = sum(trial.stage.requests - trial.stage.errors for trial in trials)
    if not answered:
        return {}, _unscored(replay)
    log, distinct = replay.log, len({case for trial in trials for case, _ in trial.answers})
    share = 1 - distinct / answered
    message = (
        f"{percent(share)} of the requests repeated an earlier query, against {percent(log.repeat_share)} in the "
        "log, and each query had been asked once with no load."
    )
    if log.distinct > len(log.queries):
        message += f" A higher --sample would use more of the log's {log.distinct:,} queries."
    data = {"share": share, "log_share": log.repeat_share, "queries": distinct, "log_queries": log.distinct}
    return {"repeat_share": share}, [*_unscored(replay), Finding("repeats", message, data=data)]


def _unscored(replay: Replay) -> list[Finding]:
    cases = [case for case, answer in replay.at_rest.items() if not (answer.whole and answer.hits)]
    if not cases:
        return []
    share, failed = float(replay.shares[cases].sum()), sum(not replay.at_rest[case].whole for case in cases)
    what = f"no hits ({len(cases) - failed:,}) or no whole answer ({failed:,})" if failed else "no hits"
    message = (
        f"With no load, {count(len(cases), 'query')} had {what}. They are {percent(share)} of the traffic, and were "
        "sent and timed, but not scored."
    )
    data = {"share": share, "queries": len(cases), "failed": failed}
    return [Finding("unscored", message, [replay.names[case] for case in cases], data=data)]
