"""Puts a run in trec_eval's order, and finds where the judged documents stand in it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from searchproof.files.trec.tables import Pairs
from searchproof.proofs.eval.measures.ranks import Flags, Floats, Ints, JudgedRanks, positions_in_groups

TOP = 10
_BATCH = 250_000  # rows ranked at once, which bounds the memory beyond the run itself
_MOST_SCANS = 16  # of a run whose queries are interleaved
_MIX = np.uint64(0x9E3779B97F4A7C15)  # spreads small numbers over 64 bits
_BLOOM_SLOTS = 1 << 22  # slots in the Bloom filter that picks out the rows which may be judged


@dataclass(frozen=True)
class Judgments:
    queries: list[str]  # in trec_eval's order. Everywhere else a query is its place in this list.
    frame: pl.DataFrame  # query, doc, grade
    ideal: JudgedRanks

    @classmethod
    def of(cls, qrels: Pairs) -> Self:
        queries = qrels.frame["query"].unique().sort().to_list()
        frame = qrels.frame.select(
            pl.Series("query", _number_queries(qrels.frame["query"], queries)[0]), "doc", grade="value"
        )
        frame = frame.sort("query", "grade", descending=[False, True])
        query = frame["query"].to_numpy().astype(np.int64)
        ideal = JudgedRanks(query, positions_in_groups(query) + 1, frame["grade"].to_numpy(), np.bincount(query))
        return cls(queries, frame, ideal)

    def named(self, flags: Flags) -> list[str]:
        """Returns the ids of the flagged queries."""
        return [self.queries[position] for position in np.flatnonzero(flags)]


@dataclass(frozen=True)
class RankedRun:
    """What is kept of a run once it is in order."""

    ranks: JudgedRanks
    tie_orders: tuple[JudgedRanks, JudgedRanks] | None  # the worst and best orders, if a judged document is tied
    top: pl.DataFrame  # query, doc: the first few of each ranking
    repeats: pl.DataFrame  # query, doc
    unjudged_queries: list[str]
    rises: bool  # in the order given, the scores only ever go up


class _RankedBatch(NamedTuple):
    """The part of a `RankedRun` that one batch gives."""

    candidates: pl.DataFrame  # the rows that may be judged: query, doc, rank, and the first rank and size of its tie
    top: pl.DataFrame
    repeats: pl.DataFrame
    lengths: pl.DataFrame


def rank(run: Pairs, judgments: Judgments) -> RankedRun:
    """Orders the run, and returns the ranks of its judged documents.

    Few rows of a run are judged, and sorting ties by id or joining on ids is slow. So a Bloom filter of the judged
    pairs first picks the candidate rows, and only those, their ties and each query's top ten get an exact rank.
    """
    query, unjudged = _number_queries(run.frame["query"], judgments.queries)
    bloom = np.zeros(_BLOOM_SLOTS, bool)
    bloom[_slots(_keys(judgments.frame), 0)] = bloom[_slots(_keys(judgments.frame), 32)] = True
    parts, ups, downs = [], 0, 0
    for batch in _batches(run.frame.select(pl.Series("query", query), "doc", score="value")):
        score, same_query = batch["score"].to_numpy(), np.diff(batch["query"].to_numpy()) == 0
        up = int(np.count_nonzero((score[1:] > score[:-1]) & same_query))
        ups, downs = ups + up, downs + int(np.count_nonzero((score[1:] < score[:-1]) & same_query))
        parts.append(_rank_batch(_by_score(batch) if up else batch, bloom))
    candidates, top, repeats, counted = (pl.concat(frames) for frames in zip(*parts, strict=True))
    judged = candidates.join(judgments.frame, on=["query", "doc"])
    lengths = np.zeros(len(judgments.queries), np.int64)
    lengths[counted["query"].to_numpy()] = counted["length"].to_numpy()
    ranks, ties = JudgedRanks.in_order(*_arrays(judged), lengths), None
    if (judged["tied"] > 1).any():
        ties = _with_ties(judged, lengths, best=False), _with_ties(judged, lengths, best=True)
    return RankedRun(ranks, ties, top, repeats, unjudged, rises=ups > 1 and not downs)


def _number_queries(queries: pl.Series, known: list[str]) -> tuple[NDArray[np.int32], list[str]]:
    """Returns each row's position among the known queries, or -1, and the queries that are not known."""
    names, positions = pl.Series(known), pl.Series(range(len(known)), dtype=pl.Int32)
    numbers = np.empty(len(queries), np.int32)
    unknown: dict[str, None] = {}
    for first in range(0, len(queries), 4 * _BATCH):
        lengths, values = queries.slice(first, 4 * _BATCH).rle().struct.unnest()
        found = values.replace_strict(names, positions, default=-1, return_dtype=pl.Int32)
        numbers[first : first + 4 * _BATCH] = np.repeat(found.to_numpy(), lengths.to_numpy())
        unknown |= dict.fromkeys(values.filter(found < 0).unique(maintain_order=True))
    return numbers, list(unknown)


def _batches(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Yields batches of complete judged queries. Each query's rows are together, in the order given."""
    query = frame["query"].to_numpy()
    starts = _starts(query)[:-1]
    judged = query[starts][query[starts] >= 0]
    if np.bincount(judged).max(initial=0) <= 1:  # each query's rows are together already, so slices will do
        edges = np.unique(starts[np.searchsorted(starts, range(0, len(query), _BATCH), "right") - 1]).tolist()
        for first, end in pairwise([*(edges or [0]), len(query)]):
            batch = frame[first:end].rechunk()
            yield batch.filter(pl.col("query") >= 0) if len(judged) < len(starts) else batch
        return
    del starts, judged  # as large as the run, when its lines are shuffled
    step = int(query.max()) // min(_MOST_SCANS, len(query) // _BATCH + 1) + 1
    for first in range(0, query.max() + 1, step):
        batch = frame.filter((query >= first) & (query < first + step))
        yield batch[_by_query(batch["query"].to_numpy())]


def _starts(*columns: NDArray[Any]) -> Ints:
    """Returns the row at which each stretch of equal values starts, followed by the number of rows."""
    changes = np.zeros(len(columns[0]) + 1, bool)
    changes[[0, -1]] = True
    for column in columns:
        changes[1:-1] |= column[1:] != column[:-1]
    return np.flatnonzero(changes)


def _by_query(query: NDArray[np.int32]) -> Ints:
    narrow = query.astype(np.min_scalar_type(query.max(initial=0)))  # numpy sorts 16 bits in linear time
    return np.argsort(narrow, kind="stable")


def _by_score(batch: pl.DataFrame) -> pl.DataFrame:
    order = np.argsort(-batch["score"].to_numpy())
    return batch[order[_by_query(batch["query"].to_numpy()[order])]]


def _rank_batch(batch: pl.DataFrame, bloom: Flags) -> _RankedBatch:
    """Ranks the rows that may be judged or in the top ten. The batch is grouped by query, by falling score."""
    keys = _keys(batch)
    repeated = _repeated(batch, keys)
    repeats = batch[repeated, :2]
    if len(repeated):
        batch, keys = batch[np.delete(np.arange(len(keys)), repeated)], np.delete(keys, repeated)
    query = batch["query"].to_numpy()
    queries, ties = _starts(query), _starts(query, batch["score"].to_numpy())
    lengths = np.diff(queries)
    wanted = bloom.take(_slots(keys, 0))
    passed = np.flatnonzero(wanted)
    wanted[passed] = bloom.take(_slots(keys[passed], 32))
    wanted[_ranges(queries[:-1], np.minimum(lengths, TOP))] = True
    # A row's place depends on its whole tie, which most often holds it alone.
    tie = np.searchsorted(ties, np.flatnonzero(wanted), "right") - 1
    tie = tie[_starts(tie)[:-1]]
    first, tied = ties[tie], ties[tie + 1] - ties[tie]
    rows = _ranges(first, tied)
    above = np.repeat(queries[np.searchsorted(queries, first, "right") - 1], tied)  # the rows of earlier queries
    first, tied, ranks = np.repeat(first, tied), np.repeat(tied, tied), rows - above + 1
    shared = rows[tied > 1]
    members = pl.DataFrame({"tie": first[tied > 1], "doc": batch["doc"].gather(shared), "row": shared})
    # trec_eval puts the greater id first, comparing bytes.
    rows[tied > 1] = members.sort("tie", "doc", descending=[False, True])["row"].to_numpy()
    positions = {"rank": ranks, "first": first - above + 1, "tied": tied}
    ranked = pl.DataFrame({"query": query[rows], "doc": batch["doc"].gather(rows), **positions})
    top = ranked[np.flatnonzero(ranks <= TOP), :2]
    return _RankedBatch(
        ranked[np.flatnonzero(wanted[rows])],
        top,
        repeats,
        pl.DataFrame({"query": query[queries[:-1]], "length": lengths}),
    )


def _ranges(firsts: Ints, lengths: Ints) -> Ints:
    """Returns several ranges end to end: firsts [2, 10] with lengths [3, 2] give [2, 3, 4, 10, 11]."""
    rows: Ints = np.repeat(firsts - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())
    return rows


def _keys(frame: pl.DataFrame) -> NDArray[np.uint64]:
    """Returns a hash of each query and document. It only narrows a search, so a collision costs only time."""
    keys: NDArray[np.uint64] = frame["query"].to_numpy().astype(np.uint64)
    keys *= _MIX
    keys += frame["doc"].hash().to_numpy()
    return keys


def _slots(keys: NDArray[np.uint64], shift: int) -> Ints:
    return (keys >> shift if shift else keys).view(np.int64) & (_BLOOM_SLOTS - 1)


def _repeated(batch: pl.DataFrame, keys: NDArray[np.uint64]) -> Ints:
    """Returns the rows whose document has already appeared for the same query."""
    ordered = np.sort(keys)
    twice = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(twice):
        return np.zeros(0, np.int64)
    rows: Ints = pl.Series(keys).is_in(pl.Series(twice).implode()).arg_true().to_numpy().astype(np.int64)
    first: Flags = batch[rows].select(pl.struct("query", "doc").is_first_distinct()).to_series().to_numpy()
    return rows[~first]


def _with_ties(judged: pl.DataFrame, lengths: Ints, *, best: bool) -> JudgedRanks:
    """Returns the ranks with each tie's judged documents at its head, best first, or else at its foot, best last."""
    judged = judged.sort("query", "first", "grade", descending=[False, False, True])
    query, _, grade = _arrays(judged)
    first, tied = judged["first"].to_numpy(), judged["tied"].to_numpy()
    position = positions_in_groups(query << 32 | first)
    return JudgedRanks.in_order(query, first + (position if best else tied - 1 - position), grade, lengths)


def _arrays(judged: pl.DataFrame) -> tuple[Ints, Ints, Floats]:
    return judged["query"].to_numpy().astype(np.int64), judged["rank"].to_numpy(), judged["grade"].to_numpy()
