"""Each contender's figures, once the key has put names to the packs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import fsum

from searchproof.config.judges import kind_of
from searchproof.core.evidence import Interval
from searchproof.core.stats import mean_interval, percentile
from searchproof.proofs.bakeoff.judges.tally import Tally, tally
from searchproof.proofs.bakeoff.reveal.decision import Decision, decide, record
from searchproof.proofs.bakeoff.store.records import Dump, Frozen, Grid, Pack, Topic


@dataclass(frozen=True)
class Entrant:
    label: str
    dump: Dump
    shown: Pack
    whole: Pack  # before it was cut


@dataclass(frozen=True)
class Standing:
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
    topics: Sequence[Topic]
    entrants: Mapping[str, Entrant]
    frozen: Frozen
    tally: Tally
    seed: int

    @property
    def model_labelled(self) -> bool:
        return any(kind_of(judge.judge).model for judge in self.frozen.judges)

    @cached_property
    def scores(self) -> dict[str, list[float]]:
        return self._by_name(self.tally.scores)

    @cached_property
    def standings(self) -> dict[str, Standing]:
        """Best first."""
        found = {name: self._standing(name, entrant) for name, entrant in sorted(self.entrants.items())}
        return dict(sorted(found.items(), key=lambda pair: -pair[1].score))

    @cached_property
    def decision(self) -> Decision:
        return self._decide(self.scores)

    @cached_property
    def uncut_scores(self) -> dict[str, list[float]] | None:
        """By the automatic judges alone."""
        grid = tally(self.topics, {each.label: each.whole for each in self.entrants.values()}, self.frozen.uncut).scores
        return self._by_name(grid) if grid else None

    def winners_cut_and_uncut(self) -> tuple[str | None, str | None] | None:
        """Both by the automatic judges alone, so that cutting is all that differs."""
        if not self.uncut_scores:
            return None
        automatic = {judge.judge for judge in self.frozen.uncut}
        judges = [judge for judge in self.frozen.judges if judge.judge in automatic]
        grid = tally(self.topics, {each.label: each.shown for each in self.entrants.values()}, judges).scores
        return self._decide(self._by_name(grid)).winner, self._decide(self.uncut_scores).winner

    def decision_without_errors(self) -> Decision | None:
        """On the queries that every contender answered whole."""
        erred = {result.id for each in self.entrants.values() for result in each.dump.results if result.trouble}
        grid = {query: row for query, row in self.tally.scores.items() if query not in erred}
        return self._decide(self._by_name(grid)) if grid else None

    def _decide(self, scores: Mapping[str, Sequence[float]]) -> Decision:
        thrift = {name: (each.cost_per_query, each.p90_ms) for name, each in self.standings.items()}
        return decide({name: scores[name] for name in thrift}, thrift, self.seed)

    def _by_name(self, grid: Grid) -> dict[str, list[float]]:
        return {name: [row[each.label] for row in grid.values()] for name, each in self.entrants.items()}

    def _standing(self, name: str, entrant: Entrant) -> Standing:
        results = entrant.dump.results
        # Failing is no way to look cheap or quick, so failures are left out, but for time-outs in the latency.
        answered = [each for each in results if each.failure is None]
        timed = [each for each in results if each.failure is None or each.failure.kind == "timeout"]
        return Standing(
            _mean(self.scores[name]),
            mean_interval(self.scores[name]),
            *record(name, self.scores),
            cost_per_query=_mean([each.money for each in answered]),
            p90_ms=percentile([each.latency_ms for each in timed or results], 90),
            errors=sum(bool(each.trouble) for each in results),
            hits_cut=sum(map(len, entrant.whole)) - sum(map(len, entrant.shown)),
            uncut_score=_mean(self.uncut_scores[name]) if self.uncut_scores else None,
        )


def _mean(values: Sequence[float]) -> float:
    return round(fsum(values) / len(values), 12) if values else 0.0
