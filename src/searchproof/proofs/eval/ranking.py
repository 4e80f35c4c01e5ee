"""Puts a run in trec_eval's order, and finds where the judged documents stand in it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from searchproof.files.pair_tables import Pairs
from searchproof.proofs.eval.placed import Flags, Floats, Ints, Placed, places_in_groups

TOP = 10
_BATCH = 500_000  # rows ranked at once, which bounds the memory beyond the run itself
_MOST_BATCHES = 16  # each one scans the run


@dataclass(frozen=True)
class Judgments:
    queries: list[str]  # in trec_eval's order. Everywhere else a query is its place in this list.
    frame: pl.DataFrame  # query, doc, grade
    ideal: Placed

    @classmethod
    def of(cls, qrels: Pairs) -> Self:
        queries = qrels.frame["query"].unique().sort().to_list()
        frame = qrels.frame.select(pl.Series("query", _places(qrels.frame["query"], queries)), "doc", grade="value")
        frame = frame.sort("query", "grade", descending=[False, True])
        query = frame["query"].to_numpy().astype(np.int64)
        ideal = Placed(query, places_in_groups(query) + 1, frame["grade"].to_numpy(), np.bincount(query))
        return cls(queries, frame, ideal)

    def named(self, flags: Flags) -> list[str]:
        return [self.queries[place] for place in np.flatnonzero(flags)]


@dataclass(frozen=True)
class Ranked:
    """All that is kept of a run once it is in order."""

    placed: Placed
    tie_orders: tuple[Placed, Placed] | None  # had ties gone worst and best; None if no judged document is tied
    top: pl.DataFrame  # query, doc: the first few of each ranking
    repeats: pl.DataFrame  # query, doc
    unjudged_queries: list[str]
    rises: bool  # in the order given, the scores only ever go up


class _Batch(NamedTuple):
    judged: pl.DataFrame  # query, rank, grade, and the first rank and size of its tie
    top: pl.DataFrame
    repeats: pl.DataFrame
    lengths: pl.DataFrame


def rank(run: Pairs, judgments: Judgments) -> Ranked:
    stretches = run.frame["query"].rle().struct.unnest()
    places = _places(stretches["value"], judgments.queries)
    query = np.repeat(places, stretches["len"].to_numpy())
    frame = run.frame.select(pl.Series("query", query), "doc", score="value")
    batches, ups, downs = [], 0, 0
    for batch, judged in _batches(frame, judgments):
        score, same_query = batch["score"].to_numpy(), np.diff(batch["query"].to_numpy()) == 0
        up = np.count_nonzero((score[1:] > score[:-1]) & same_query)
        ups, downs = ups + up, downs + np.count_nonzero((score[1:] < score[:-1]) & same_query)
        in_order = not up and np.count_nonzero(~same_query) < batch["query"].n_unique()
        batches.append(_rank(batch if in_order else _by_score(batch), judged))
    judged, top, repeats, counted = (pl.concat(parts) for parts in zip(*batches, strict=True))
    lengths = np.zeros(len(judgments.queries), np.int64)
    lengths[counted["value"].to_numpy()] = counted["len"].to_numpy()
    placed = Placed.in_order(*_arrays(judged), lengths)
    ties = (_with_ties(judged, lengths, best=False), _with_ties(judged, lengths, best=True))
    unjudged = stretches["value"].filter(places < 0).unique(maintain_order=True).to_list()
    return Ranked(placed, ties if (judged["tied"] > 1).any() else None, top, repeats, unjudged, ups > 1 and not downs)


def _places(queries: pl.Series, known: list[str]) -> Ints:
    """Each query's place among the known ones, or -1."""
    places = pl.Series(range(len(known)), dtype=pl.Int32)
    return queries.replace_strict(pl.Series(known), places, default=-1, return_dtype=pl.Int32).to_numpy()


def _batches(frame: pl.DataFrame, judgments: Judgments) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """The run and the judgments, some whole queries at a time."""
    step = -(-len(judgments.queries) // min(_MOST_BATCHES, frame.height // _BATCH + 1))
    for first in range(0, len(judgments.queries), step):
        these = pl.col("query").is_between(first, first + step - 1)
        yield frame.filter(these).rechunk(), judgments.frame.filter(these)


def _by_score(batch: pl.DataFrame) -> pl.DataFrame:
    order, query = np.argsort(-batch["score"].to_numpy()), batch["query"].to_numpy()
    narrow = query.astype(np.min_scalar_type(query.max(initial=0)))  # numpy sorts 16 bits in linear time
    return batch[order[np.argsort(narrow[order], kind="stable")]]


def _rank(batch: pl.DataFrame, judgments: pl.DataFrame) -> _Batch:
    """The batch has each query's rows together, by falling score."""
    batch, repeats = _without_repeats(batch)
    query, score = batch["query"].to_numpy(), batch["score"].to_numpy()
    opens = np.ones(len(query) + 1, bool)  # whether a row starts a tie, which most often holds it alone
    opens[1:-1] = (query[1:] != query[:-1]) | (score[1:] != score[:-1])
    starts = np.flatnonzero(opens)
    batch = _break_ties(batch, opens, starts).select("query", "doc", rank=pl.Series(places_in_groups(query) + 1))
    suspects = _key(batch).is_in(_key(judgments).implode())
    judged = batch.with_row_index("row").filter(suspects).join(judgments, on=["query", "doc"])
    row = judged["row"].to_numpy()
    tie = np.searchsorted(starts, row, "right") - 1
    first, tied = judged["rank"].to_numpy() - (row - starts[tie]), starts[tie + 1] - starts[tie]
    return _Batch(
        judged.select("query", "rank", "grade", first=pl.Series(first), tied=pl.Series(tied)),
        batch.filter(pl.col("rank") <= TOP).select("query", "doc"),
        repeats,
        batch["query"].rle().struct.unnest(),
    )


def _key(frame: pl.DataFrame) -> pl.Series:
    """A hash of query and document. It only narrows a search, so a collision costs time and nothing else."""
    return frame["doc"].hash() ^ frame["query"].hash()


def _without_repeats(batch: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A repeated document counts once, at its best score."""
    keys = _key(batch)
    ordered = np.sort(keys.to_numpy())
    twice = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]])
    if twice.is_empty():
        return batch, batch.select("query", "doc").clear()
    suspects = batch.with_row_index("row").filter(keys.is_in(twice.implode()))
    repeats = suspects.filter(~pl.struct("query", "doc").is_first_distinct())
    kept = np.ones(batch.height, bool)
    kept[repeats["row"].to_numpy()] = False
    return batch.filter(kept), repeats.select("query", "doc")


def _break_ties(batch: pl.DataFrame, opens: Flags, starts: Ints) -> pl.DataFrame:
    """trec_eval puts the greater id first, comparing bytes."""
    rows = np.flatnonzero(~(opens[:-1] & opens[1:]))
    if not len(rows):
        return batch
    tied = pl.DataFrame({"tie": np.searchsorted(starts, rows, "right"), "doc": batch["doc"].gather(rows), "row": rows})
    order = np.arange(batch.height)
    order[rows] = tied.sort("tie", "doc", descending=[False, True])["row"].to_numpy()
    return batch.with_columns(batch["doc"].gather(order))


def _with_ties(judged: pl.DataFrame, lengths: Ints, *, best: bool) -> Placed:
    """The ranking with each tie's judged documents at its head, best first, or at its foot, best last."""
    judged = judged.sort("query", "first", "grade", descending=[False, False, True])
    query, _, grade = _arrays(judged)
    first, tied = judged["first"].to_numpy(), judged["tied"].to_numpy()
    place = places_in_groups(query << 32 | first)
    return Placed.in_order(query, first + (place if best else tied - 1 - place), grade, lengths)


def _arrays(judged: pl.DataFrame) -> tuple[Ints, Ints, Floats]:
    return judged["query"].to_numpy().astype(np.int64), judged["rank"].to_numpy(), judged["grade"].to_numpy()
