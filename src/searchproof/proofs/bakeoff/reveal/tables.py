"""The reveal's tables, charts and lists side by side."""

from searchproof.analysis.matching import is_expected
from searchproof.config.judges import kind_of
from searchproof.core.evidence import Axis, Cell, Chart, Comparison, Point, Ranked, Ranking, Series, Table
from searchproof.core.wording import clip, count, listed, money, percent
from searchproof.proofs.bakeoff.reveal.agreement import Agreement
from searchproof.proofs.bakeoff.reveal.standings import Contest
from searchproof.proofs.bakeoff.store.protocol import OPEN
from searchproof.proofs.bakeoff.store.records import Scores

_MOST_ROWS = 2000
_MOST_QUERIES = 2000
_MOST_HITS = 8000  # over all the lists that are shown


def tables(contest: Contest, pairs: list[Agreement], compared: int) -> list[Table]:
    """`compared` is the number of queries whose lists the report shows."""
    agreement = [_agreement(pairs)] if pairs else []
    return [_contenders(contest), _duels(contest), _judges(contest), *agreement, _by_query(contest, compared)]


def _contenders(contest: Contest) -> Table:
    rows: list[list[Cell]] = [
        [
            name,
            contest.entrants[name].label,
            f"{each.score:.3f}",
            each.interval.shown("{:.3f}".format),
            *(each.wins, each.ties, each.losses),
            each.cost_per_query if contest.entrants[name].dump.priced else None,
            f"{each.p90_ms:,.1f}",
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

    width = 3 if contest.model_labelled else 2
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
    note = f"Lists are shown for the {count(compared, 'query')} on which scores differ most." * (
        compared < len(contest.topics)
    )
    columns = ["id", "query", "expected", *contest.standings]
    return Table("Scores by query", columns, rows, note, len(contest.topics) - len(rows), detail=True)


def charts(contest: Contest) -> list[Chart]:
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


def side_by_side(contest: Contest) -> list[Comparison]:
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
