"""Builds the reveal's tables, its charts, and each query's lists side by side."""

from statistics import fmean

from searchproof.analysis.matching import is_expected
from searchproof.config.judges import kind_of
from searchproof.core.evidence import Axis, Cell, Chart, Column, Comparison, Point, Ranked, Ranking, Series, Table
from searchproof.core.wording import clip, count, listed
from searchproof.proofs.bakeoff.reveal.agreement import Agreement
from searchproof.proofs.bakeoff.reveal.standings import Contest
from searchproof.proofs.bakeoff.store.protocol import OPEN

_MOST_ROWS = 2000
_MOST_QUERIES = 2000
_MOST_HITS = 8000  # over all the lists that are shown


def tables(contest: Contest, pairs: list[Agreement], compared: int) -> list[Table]:
    """Returns every table. `compared` is the number of queries whose lists the report shows."""
    agreement = [_agreement(pairs)] if pairs else []
    return [_contenders(contest), _paired_tests(contest), _judges(contest), *agreement, _by_query(contest, compared)]


def _contenders(contest: Contest) -> Table:
    rows: list[list[Cell]] = [
        [
            name,
            contest.contenders[name].label,
            standing.score,
            standing.interval,
            standing.wins,
            standing.ties,
            standing.losses,
            standing.cost_per_query if contest.contenders[name].dump.priced else None,
            standing.p90_ms,
            standing.errors,
        ]
        for name, standing in contest.standings.items()
    ]
    columns: list[str | Column] = [
        "contender",
        "pack",
        Column("mean score", "score"),
        Column("95% interval", "score"),
        "wins",
        "ties",
        "losses",
        Column("cost", "money"),
        Column("p90 ms", "ms"),
        "errors",
    ]
    note = "A win is a query on which it alone scored highest. Cost is per query, and counts as 0 where none is set."
    return Table("Contenders", columns, rows, note)


def _paired_tests(contest: Contest) -> Table:
    rows: list[list[Cell]] = [
        [test.rival, test.gap, test.wins, test.ties, test.losses, test.p_value, test.p_corrected, test.settled]
        for test in contest.decision.tests
    ]
    columns: list[str | Column] = [
        "rival",
        Column("mean gap", "score"),
        "wins",
        "ties",
        "losses",
        Column("p", "p"),
        Column("corrected", "p"),
        "beaten",
    ]
    note = "Two-sided paired permutation test, at 5%. With no winner, it has Holm's correction over all pairs."
    return Table(f"{contest.decision.leader} against each rival", columns, rows, note)


def _judges(contest: Contest) -> Table:
    columns: list[str | Column] = ["judge", "lists scored", *(Column(name, "score") for name in contest.standings)]
    if contest.model_labelled:
        columns += ["tokens", Column("cost", "money")]
    rows: list[list[Cell]] = []
    for judge in contest.frozen.judges:
        name = f"{judge.judge} (model-labelled)" if kind_of(judge.judge).model_labelled else judge.judge
        row: list[Cell] = [name, sum(map(len, judge.scores.values()))]
        for label in (contest.contenders[contender].label for contender in contest.standings):
            given = [by_pack[label] for by_pack in judge.scores.values() if label in by_pack]
            row.append(fmean(given) if given else None)
        if contest.model_labelled:
            usage = judge.usage
            row += [usage.input_tokens + usage.output_tokens, usage.money] if usage else [None, None]
        rows.append(row)
    return Table("Judges", columns, rows, "Each contender's mean is over the lists that this judge scored.")


def _agreement(pairs: list[Agreement]) -> Table:
    rows: list[list[Cell]] = [
        [listed(pair.judges), pair.lists, pair.same_grade, pair.kappa, pair.kappa_yes_no] for pair in pairs
    ]
    columns: list[str | Column] = [
        "judges",
        "lists",
        Column("same grade", "share"),
        Column("Cohen's kappa"),
        Column("kappa, as yes or no"),
    ]
    return Table("Agreement", columns, rows)


def _by_query(contest: Contest, compared: int) -> Table:
    labels = [contest.contenders[name].label for name in contest.standings]
    rows: list[list[Cell]] = []
    for topic in contest.topics[:_MOST_ROWS]:
        scores = contest.tally.scores.get(topic.id)
        cells: list[Cell] = [scores[label] if scores else "unjudged" for label in labels]
        rows.append([topic.id, topic.query, topic.expected or OPEN, *cells])
    note = ""
    if compared < len(contest.topics):
        note = f"Lists are shown for the {count(compared, 'query')} on which scores differ most."
    columns: list[str | Column] = ["id", "query", "expected", *(Column(name) for name in contest.standings)]
    return Table("Scores by query", columns, rows, note, left_out=len(contest.topics) - len(rows), detail=True)


def charts(contest: Contest) -> list[Chart]:
    score_axis = Axis("mean score (model-labelled)" if contest.model_labelled else "mean score")
    bars, against_cost = [], []
    for name, standing in contest.standings.items():
        low, high = standing.interval.low, standing.interval.high
        bars.append(Point(name, standing.score, low, high))
        against_cost.append(Series(name, [Point(standing.cost_per_query, standing.score, low, high)]))
    queries = count(len(contest.tally.scores), "query")
    note = f"95% intervals over {queries}. They may overlap where the paired test finds a gap."
    return [
        Chart("Scores", "bars", [Series("score", bars)], y=score_axis, note=note),
        Chart("Quality against cost", "scatter", against_cost, x=Axis("cost per query"), y=score_axis),
    ]


def side_by_side(contest: Contest) -> list[Comparison]:
    """Returns each query's lists as they were judged, with their names. The widest differences come first."""

    def spread(index: int) -> float:
        row = contest.tally.scores.get(contest.topics[index].id)
        return max(row.values()) - min(row.values()) if row else -1

    comparisons, hits = [], 0
    for index in sorted(range(len(contest.topics)), key=spread, reverse=True)[:_MOST_QUERIES]:
        comparisons.append(_comparison(contest, index))
        hits += sum(len(ranking.hits) for ranking in comparisons[-1].rankings)
        if hits > _MOST_HITS:
            break
    return comparisons


def _comparison(contest: Contest, index: int) -> Comparison:
    topic, rankings = contest.topics[index], []
    row = contest.tally.scores.get(topic.id)
    for name in contest.standings:
        contender = contest.contenders[name]
        hits = [
            Ranked(hit.url, good=is_expected(hit.url, topic.expected), title=clip(hit.title or hit.snippet, 300))
            for hit in contender.judged[index]
        ]
        score = f"{row[contender.label]:.2f}" if row else "unjudged"
        title = f"{name}: {score}"
        if len(contest.frozen.judges) > 1:
            grades = (
                (judge.judge, judge.scores.get(topic.id, {}).get(contender.label)) for judge in contest.frozen.judges
            )
            title += f" ({', '.join(f'{judge} {grade:.2f}' for judge, grade in grades if grade is not None)})"
        if contender.dump.results[index].failure:
            title += ", failed"
        rankings.append(Ranking(title, hits))
    return Comparison(topic.query, rankings, f"Expected: {topic.expected or OPEN}", rivals=True)
