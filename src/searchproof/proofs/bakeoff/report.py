"""The reveal as a `Report`."""

from dataclasses import asdict
from typing import Any

from searchproof.core.exhibits import Axis, Chart, Comparison, Point, Ranked, Ranking, Series
from searchproof.core.report import Finding, Report
from searchproof.core.verdicts import conclude
from searchproof.core.wording import clip, count
from searchproof.proofs.bakeoff.agreement import Agreement, agreements
from searchproof.proofs.bakeoff.judges.expected import is_expected
from searchproof.proofs.bakeoff.protocol import OPEN
from searchproof.proofs.bakeoff.records import Manifest
from searchproof.proofs.bakeoff.standings import Contest
from searchproof.proofs.bakeoff.tables import tables

_MOST_QUERIES = 2000
_MOST_HITS = 8000  # over all the lists that are shown


def report(contest: Contest, manifest: Manifest, findings: list[Finding]) -> Report:
    standings, pairs = contest.standings, agreements(contest.frozen.judges)
    errors = sum(each.errors for each in standings.values())
    comparisons = _comparisons(contest)
    return Report(
        proof="bakeoff.reveal",
        target=", ".join(standings),
        verdict=conclude([], erred=errors, cases=len(standings) * len(contest.topics)),
        headline=_headline(contest),
        metrics=_metrics(contest, pairs) | {"errors": errors},
        intervals={name: each.interval for name, each in standings.items()},
        findings=findings,
        tables=tables(contest, pairs, len(comparisons)),
        charts=_charts(contest),
        comparisons=comparisons,
        provenance={"protocol": manifest.protocol, "k": manifest.k, "revealed": contest.frozen.date},
        ungated=True,
    )


def _headline(contest: Contest) -> str:
    decision, on = contest.decision, f"on {count(len(contest.tally.scores), 'query')}"
    said = (
        f"{decision.winner} wins {on}" if decision.winner else f"No winner {on}; {decision.recommended} is recommended"
    )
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


def _charts(contest: Contest) -> list[Chart]:
    standings = contest.standings.items()
    score = Axis("mean score" + " (model-labelled)" * contest.model_labelled)
    bars = [Point(name, each.score, each.interval.low, each.interval.high) for name, each in standings]
    spots = [
        Series(name, [Point(each.cost_per_query, *bar[1:])]) for (name, each), bar in zip(standings, bars, strict=True)
    ]
    queries = count(len(contest.tally.scores), "query")
    note = f"95% intervals over {queries}. They may overlap where the paired test finds a gap."
    return [
        Chart("Scores", "bars", [Series("score", bars)], y=score, note=note),
        Chart("Quality against cost", "scatter", spots, Axis("cost per query"), score),
    ]


def _comparisons(contest: Contest) -> list[Comparison]:
    """Each query's lists as they were judged, with their names. The widest differences come first."""

    def spread(place: int) -> float:
        row = contest.tally.scores.get(contest.topics[place].id)
        return max(row.values()) - min(row.values()) if row else -1

    comparisons, hits = [], 0
    for place in sorted(range(len(contest.topics)), key=spread, reverse=True)[:_MOST_QUERIES]:
        comparisons.append(_comparison(contest, place))
        hits += sum(len(ranking.hits) for ranking in comparisons[-1].rankings)
        if hits > _MOST_HITS:
            break
    return comparisons


def _comparison(contest: Contest, place: int) -> Comparison:
    topic, rankings = contest.topics[place], []
    row = contest.tally.scores.get(topic.id)
    for name in contest.standings:
        entrant = contest.entrants[name]
        hits = [
            Ranked(hit.url, clip(hit.title or hit.snippet, 120), is_expected(hit.url, topic.expected))
            for hit in entrant.shown[place]
        ]
        score = f"{row[entrant.label]:.2f}" if row else "unjudged"
        rankings.append(Ranking(f"{name}: {score}" + ", failed" * bool(entrant.dump.results[place].failure), hits))
    return Comparison(topic.query, rankings, f"Expected: {topic.expected or OPEN}")
