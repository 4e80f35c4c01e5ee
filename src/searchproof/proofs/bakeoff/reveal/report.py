"""The reveal as a `Report`."""

from dataclasses import asdict
from typing import Any

from searchproof.core.gates import conclude
from searchproof.core.report import Finding, Report, Verdict
from searchproof.core.wording import count
from searchproof.proofs.bakeoff.reveal.agreement import Agreement, agreements
from searchproof.proofs.bakeoff.reveal.standings import Contest
from searchproof.proofs.bakeoff.reveal.tables import charts, side_by_side, tables
from searchproof.proofs.bakeoff.store.records import Manifest


def report(contest: Contest, manifest: Manifest, findings: list[Finding]) -> Report:
    standings, pairs = contest.standings, agreements(contest.frozen.judges)
    errors = sum(each.errors for each in standings.values())
    verdict = conclude([], erred=errors, cases=len(standings) * len(contest.topics))
    comparisons = side_by_side(contest)
    return Report(
        proof="bakeoff.reveal",
        target=", ".join(standings),
        verdict=Verdict.INCONCLUSIVE if contest.decision.all_zero else verdict,
        headline=_headline(contest),
        metrics=_metrics(contest, pairs) | {"errors": errors},
        intervals={name: each.interval for name, each in standings.items()},
        findings=findings,
        tables=tables(contest, pairs, len(comparisons)),
        charts=charts(contest),
        comparisons=comparisons,
        provenance={"protocol": manifest.protocol, "k": manifest.k, "revealed": contest.frozen.date},
        ungated=True,
    )


def _headline(contest: Contest) -> str:
    decision, on = contest.decision, f"on {count(len(contest.tally.scores), 'query')}"
    if decision.winner:
        said = f"{decision.winner} wins {on}"
    elif decision.recommended:
        said = f"No winner {on}; {decision.recommended} is recommended"
    else:
        said = f"Every contender scored 0 {on}"
    notes = ["partial"] * bool(contest.tally.missing) + ["model-labelled"] * contest.model_labelled
    if errors := sum(each.errors for each in contest.standings.values()):
        notes.append(count(errors, "error"))
    return f"{said} ({', '.join(notes)})" if notes else said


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
        "hits_cut": sum(each.hits_cut for each in contest.standings.values()),
        "contenders": {
            name: {"pack": contest.entrants[name].label}
            | {key: part for key, part in vars(each).items() if key != "interval"}
            for name, each in contest.standings.items()
        },
        "p_values": {duel.rival: duel.p_value for duel in decision.duels},
        "judges": [judge.judge for judge in contest.frozen.judges],
        "model_labelled": contest.model_labelled,
        "agreement": [asdict(each) for each in pairs],
    }
