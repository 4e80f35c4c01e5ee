"""The reveal as a `Report`."""

from dataclasses import asdict
from typing import Any

from searchproof.core.report import (
    Axis,
    Cell,
    Chart,
    Comparison,
    Finding,
    Point,
    Ranked,
    Ranking,
    Report,
    Series,
    Table,
)
from searchproof.core.verdicts import conclude
from searchproof.core.wording import clip, count, listed, percent
from searchproof.proofs.bakeoff.agreement import Agreement, agreements
from searchproof.proofs.bakeoff.findings import queries
from searchproof.proofs.bakeoff.judges import kind_of
from searchproof.proofs.bakeoff.judges.expected import is_expected
from searchproof.proofs.bakeoff.meter import money
from searchproof.proofs.bakeoff.protocol import OPEN
from searchproof.proofs.bakeoff.records import Manifest, Scores
from searchproof.proofs.bakeoff.standings import Contest

_MOST_ROWS = 2000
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
        tables=[
            _contenders(contest),
            _duels(contest),
            _judges(contest),
            *([_agreement(pairs)] if pairs else []),
            _by_query(contest, len(comparisons)),
        ],
        charts=_charts(contest),
        comparisons=comparisons,
        provenance={"protocol": manifest.protocol, "k": manifest.k, "revealed": contest.frozen.date},
        ungated=True,
    )


def _headline(contest: Contest) -> str:
    decision, on = contest.decision, f"on {queries(len(contest.tally.scores))}"
    said = (
        f"{decision.winner} wins {on}" if decision.winner else f"No winner {on}; {decision.recommended} is recommended"
    )
    notes = ["partial"] * bool(contest.tally.missing) + ["model-labelled"] * _by_models(contest)
    if errors := sum(each.errors for each in contest.standings.values()):
        notes.append(count(errors, "error"))
    return f"{said} ({', '.join(notes)})" if notes else said


def _by_models(contest: Contest) -> bool:
    return any(kind_of(judge.judge).model for judge in contest.frozen.judges)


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
        "model_labelled": _by_models(contest),
        "agreement": [asdict(each) for each in pairs],
    }


def _contenders(contest: Contest) -> Table:
    rows: list[list[Cell]] = [
        [
            name,
            contest.entrants[name].label,
            f"{each.score:.3f}",
            f"{each.interval.low:.3f} to {each.interval.high:.3f}",
            *(each.wins, each.ties, each.losses),
            each.cost_per_query if contest.entrants[name].dump.priced else None,
            f"{each.p90_ms:,.0f}",
            each.errors,
        ]
        for name, each in contest.standings.items()
    ]
    columns = ["contender", "pack", "mean score", "95% interval", "wins", "ties", "losses", "cost", "p90 ms", "errors"]
    note = "A win is a query on which it alone scored highest. Cost is per query, and counts as 0 where none is set."
    return Table("Contenders", columns, rows, note)


def _duels(contest: Contest) -> Table:
    rows: list[list[Cell]] = [
        [
            duel.rival,
            f"{duel.gap:.3f}",
            duel.wins,
            duel.ties,
            duel.losses,
            f"{duel.p_value:.2g}",
            "yes" if duel.settled else "no",
        ]
        for duel in contest.decision.duels
    ]
    columns = ["rival", "mean gap", "wins", "ties", "losses", "p", "beaten"]
    return Table(
        f"{contest.decision.leader} against each rival", columns, rows, "Two-sided paired permutation test, at 5%."
    )


def _judges(contest: Contest) -> Table:
    def row(judge: Scores) -> list[Cell]:
        name, usage = judge.judge + " (model-labelled)" * kind_of(judge.judge).model, judge.usage
        tokens = count(usage.input_tokens + usage.output_tokens, "token") if usage else ""
        cost = tokens if usage is None or usage.money is None else f"{money(usage.money)} for {tokens}"
        return [name, sum(map(len, judge.scores.values())), cost]

    width = 3 if _by_models(contest) else 2
    return Table(
        "Judges", ["judge", "lists scored", "cost"][:width], [row(each)[:width] for each in contest.frozen.judges]
    )


def _agreement(pairs: list[Agreement]) -> Table:
    rows: list[list[Cell]] = [
        [
            listed(each.judges),
            each.lists,
            percent(each.same_grade),
            *("n/a" if kappa is None else f"{kappa:.2f}" for kappa in (each.kappa, each.kappa_yes_no)),
        ]
        for each in pairs
    ]
    return Table("Agreement", ["judges", "lists", "same grade", "Cohen's kappa", "kappa, as yes or no"], rows)


def _by_query(contest: Contest, compared: int) -> Table:
    labels = [contest.entrants[name].label for name in contest.standings]
    rows: list[list[Cell]] = [
        [
            topic.id,
            topic.query,
            topic.expected or OPEN,
            *(f"{row[label]:.2f}" if row else "unjudged" for label in labels),
        ]
        for topic in contest.topics[:_MOST_ROWS]
        for row in [contest.tally.scores.get(topic.id)]
    ]
    note = f"Lists are shown for the {queries(compared)} on which scores differ most." * (
        compared < len(contest.topics)
    )
    columns = ["id", "query", "expected", *contest.standings]
    return Table("Scores by query", columns, rows, note, len(contest.topics) - len(rows), detail=True)


def _charts(contest: Contest) -> list[Chart]:
    standings = contest.standings.items()
    score = Axis("mean score" + " (model-labelled)" * _by_models(contest))
    bars = [Point(name, each.score, each.interval.low, each.interval.high) for name, each in standings]
    spots = [
        Series(name, [Point(each.cost_per_query, *bar[1:])]) for (name, each), bar in zip(standings, bars, strict=True)
    ]
    note = (
        f"95% intervals over {queries(len(contest.tally.scores))}. They may overlap where the paired test finds a gap."
    )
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
    for place in sorted(range(len(contest.topics)), key=spread, reverse=True)[:_MOST_ROWS]:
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
