"""Computes each contender's figures, once the key has put names to the packs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import fsum

from searchproof.config.judges import kind_of
from searchproof.core.evidence import Interval
from searchproof.core.stats import mean_interval, percentile
from searchproof.proofs.bakeoff.judges.tally import JudgingTally, tally
from searchproof.proofs.bakeoff.reveal.decision import Decision, decide, wins_ties_losses
from searchproof.proofs.bakeoff.store.records import Dump, Frozen, Grid, Pack, Topic


@dataclass(frozen=True)
class Contender:
    """A contender, with its pack's letter, its answers, and its lists as judged and before they were cut."""

    label: str
    dump: Dump
    judged: Pack
    uncut: Pack


@dataclass(frozen=True)
class ContenderStanding:
    """One contender's figures. The field names are keys of the report's metrics."""

    score: float
    interval: Interval
    wins: int
    ties: int
    losses: int
    cost_per_query: float
    p90_ms: float
    errors: int
    hits_cut: int
    uncut_score: float | None


@dataclass(frozen=True)
class Contest:
    """A revealed bake-off, from which the report's figures are computed."""

    topics: Sequence[Topic]
    contenders: Mapping[str, Contender]
    frozen: Frozen
    tally: JudgingTally
    seed: int

    @property
    def model_labelled(self) -> bool:
        return any(kind_of(judge.judge).model_labelled for judge in self.frozen.judges)

    @cached_property
    def scores(self) -> dict[str, list[float]]:
        return self._by_name(self.tally.scores)

    @cached_property
    def standings(self) -> dict[str, ContenderStanding]:
        """Each contender's figures, best first."""
        found = {name: self._standing(name, contender) for name, contender in sorted(self.contenders.items())}
        return dict(sorted(found.items(), key=lambda pair: -pair[1].score))

    @cached_property
    def decision(self) -> Decision:
        return self._decide(self.scores)

    @cached_property
    def uncut_scores(self) -> dict[str, list[float]] | None:
        """The scores of the lists at full length, from the automatic judges alone."""
        grid = tally(
            self.topics, {contender.label: contender.uncut for contender in self.contenders.values()}, self.frozen.uncut
        ).scores
        return self._by_name(grid) if grid else None

    def winners_cut_and_uncut(self) -> tuple[str | None, str | None] | None:
        """Returns the winner with and without cutting. Both use only the automatic judges, so nothing else differs."""
        if not self.uncut_scores:
            return None
        automatic = {judge.judge for judge in self.frozen.uncut}
        judges = [judge for judge in self.frozen.judges if judge.judge in automatic]
        grid = tally(
            self.topics, {contender.label: contender.judged for contender in self.contenders.values()}, judges
        ).scores
        return self._decide(self._by_name(grid)).winner, self._decide(self.uncut_scores).winner

    def decision_without_errors(self) -> Decision | None:
        """Decides again on the queries that every contender answered completely. Returns None if there are none."""
        dumps = [contender.dump for contender in self.contenders.values()]
        erred = {result.id for dump in dumps for result in dump.results if result.trouble}
        grid = {query: row for query, row in self.tally.scores.items() if query not in erred}
        return self._decide(self._by_name(grid)) if grid else None

    def _decide(self, scores: Mapping[str, Sequence[float]]) -> Decision:
        cost_and_latency = {
            name: (standing.cost_per_query, standing.p90_ms) for name, standing in self.standings.items()
        }
        return decide({name: scores[name] for name in cost_and_latency}, cost_and_latency, self.seed)

    def _by_name(self, grid: Grid) -> dict[str, list[float]]:
        return {name: [row[contender.label] for row in grid.values()] for name, contender in self.contenders.items()}

    def _standing(self, name: str, contender: Contender) -> ContenderStanding:
        results = contender.dump.results
        # Failures are left out, so that failing cannot look cheap or quick. Time-outs do count in the latency.
        answered = [result for result in results if result.failure is None]
        timed = [result for result in results if result.failure is None or result.failure.kind == "timeout"]
        wins, ties, losses = wins_ties_losses(name, self.scores)
        return ContenderStanding(
            score=_mean(self.scores[name]),
            interval=mean_interval(self.scores[name]),
            wins=wins,
            ties=ties,
            losses=losses,
            cost_per_query=_mean([result.money for result in answered]),
            p90_ms=percentile([result.latency_ms for result in timed or results], 90),
            errors=sum(bool(result.trouble) for result in results),
            hits_cut=sum(map(len, contender.uncut)) - sum(map(len, contender.judged)),
            uncut_score=_mean(self.uncut_scores[name]) if self.uncut_scores else None,
        )


def _mean(values: Sequence[float]) -> float:
    return round(fsum(values) / len(values), 12) if values else 0.0
