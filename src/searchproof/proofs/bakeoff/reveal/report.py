"""Builds the reveal's report."""

from dataclasses import asdict
from typing import Any

from searchproof.core.evidence import Figure
from searchproof.core.gates import conclude
from searchproof.core.report import Finding, Report, Verdict
from searchproof.core.wording import count
from searchproof.proofs.bakeoff.reveal.agreement import Agreement, agreements
from searchproof.proofs.bakeoff.reveal.standings import Contest
from searchproof.proofs.bakeoff.reveal.tables import charts, side_by_side, tables
from searchproof.proofs.bakeoff.store.records import Manifest
from searchproof.proofs.bakeoff.titles import with_query_texts


def report(contest: Contest, manifest: Manifest, findings: list[Finding]) -> Report:
    standings, pairs = contest.standings, agreements(contest.frozen.judges)
    errors = sum(standing.errors for standing in standings.values())
    verdict = conclude([], erred=errors, cases=len(standings) * len(contest.topics))
    comparisons = side_by_side(contest)
    return Report(
        proof="bakeoff.reveal",
        target=", ".join(standings),
        verdict=Verdict.INCONCLUSIVE if contest.decision.all_zero else verdict,
        headline=_headline(contest),
        metrics=_metrics(contest, pairs) | {"errors": errors},
        intervals={name: standing.interval for name, standing in standings.items()},
        figures={name: Figure(one.score, "score", interval=one.interval) for name, one in standings.items()},
        findings=with_query_texts(findings, manifest),
        tables=tables(contest, pairs, len(comparisons)),
        charts=charts(contest),
        comparisons=comparisons,
        comparisons_left_out=len(contest.topics) - len(comparisons),
        provenance={"protocol": manifest.protocol, "k": manifest.k, "revealed": contest.frozen.date},
        ungated=True,
    )


def _headline(contest: Contest) -> str:
    decision, on = contest.decision, f"on {count(len(contest.tally.scores), 'query')}"
    if decision.winner:
        wins = count(contest.standings[decision.winner].wins, "win")
        result = f"{decision.winner} is the winner, with {wins} of {count(len(contest.tally.scores), 'query')}"
    elif decision.recommended:
        result = f"No winner {on}; {decision.recommended} is recommended"
    else:
        result = f"Every contender scored 0 {on}"
    notes = []
    if contest.tally.missing:
        notes.append("partial")
    if contest.model_labelled:
        notes.append("model-labelled")
    if errors := sum(standing.errors for standing in contest.standings.values()):
        notes.append(count(errors, "error"))
    return f"{result} ({', '.join(notes)})" if notes else result


def _metrics(contest: Contest, pairs: list[Agreement]) -> dict[str, Any]:
    decision = contest.decision
    return {
        "recommended": decision.recommended,
        "winner": decision.winner,
        "leader": decision.leader,
        "queries": len(contest.tally.scores),
        "queries_needed": decision.queries_needed,
        "partial": bool(contest.tally.missing),
        "missing": len(contest.tally.missing),
        "open_left_out": len(contest.tally.left_out),
        "hits_cut": sum(standing.hits_cut for standing in contest.standings.values()),
        "contenders": {
            name: {"pack": contest.contenders[name].label}
            | {key: part for key, part in vars(standing).items() if key != "interval"}
            for name, standing in contest.standings.items()
        },
        "p_values": {test.rival: test.p_value for test in decision.tests},
        "judges": [judge.judge for judge in contest.frozen.judges],
        "model_labelled": contest.model_labelled,
        "agreement": [asdict(pair) for pair in pairs],
    }
