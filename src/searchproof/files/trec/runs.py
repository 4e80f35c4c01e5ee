"""Runs: the documents that a system returned for each query, with the scores that order them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from searchproof.core.errors import InputError
from searchproof.files.delimited import BLANKS
from searchproof.files.trec.columns import Columns
from searchproof.files.trec.reading import read_pairs
from searchproof.files.trec.tables import Pairs, TableLayout
from searchproof.files.writing import atomic

_RANKS = ("rank", "position", "doc_position")
_LAYOUT = TableLayout(
    holds="results",
    values=("score", "doc_score", *_RANKS),
    unheaded=(
        Columns(BLANKS, 6, query=0, doc=2, value=4, open_ended=True),
        Columns(BLANKS, 5, query=0, doc=2, value=4),
        Columns(BLANKS, 3, query=0, doc=1, value=2),
    ),
    remedy='A run is lines like "q1 Q0 doc7 1 12.5 name", or a table headed query_id, doc_id, and score or rank.',
    ordered=True,
)


def read_run(source: Any, name: str) -> Pairs:
    """Returns the run in a file, a dict or a data frame. A higher `value` is better, so ranks are negated."""
    name = str(source) if isinstance(source, Path) else name
    pairs = read_pairs(source, name, _LAYOUT)
    if pairs.value_column in _RANKS or (not pairs.value_column and _are_ranks(pairs.frame, name)):
        return replace(pairs, frame=pairs.frame.with_columns(-pl.col("value")), value_column="rank")
    return pairs


def under_judged_names(run: Pairs, judged: Collection[str]) -> Pairs:
    """A run that has both its queries' ids and their texts goes by the texts, if the judgments do."""
    if not run.texts or not run.texts.keys().isdisjoint(judged) or set(run.texts.values()).isdisjoint(judged):
        return run
    return replace(run, frame=run.frame.with_columns(pl.col("query").replace(run.texts)))


def run_of(rankings: Mapping[str, Sequence[str]]) -> Pairs:
    """Returns rankings as a run. The scores fall with rank, so every tool reads the order that was given."""
    rows = [(query, doc, len(docs) - index) for query, docs in rankings.items() for index, doc in enumerate(docs)]
    schema = {"query": pl.String, "doc": pl.String, "value": pl.Float64}
    return Pairs(pl.DataFrame(rows, schema=schema, orient="row"), "score", tag="searchproof")


def run_suffix(run: Pairs) -> str:
    """Returns `.jsonl` for a run that TREC's columns cannot hold: an id with a space, or a query like a comment."""
    unfit = run.frame["query"].str.contains(r"\s|^[#{\[]").any() or run.frame["doc"].str.contains(r"\s|^$").any()
    return ".jsonl" if unfit else ".txt"


def write_run(path: Path, run: Pairs) -> None:
    """Writes a run whose rows are in order, as JSON lines if the path's suffix or the run's ids call for that."""
    rank, score = pl.int_range(1, pl.len() + 1).over("query"), pl.col("value").cast(pl.Int64)
    if ".jsonl" in (path.suffix, run_suffix(run)):
        text = run.frame.select(query_id="query", doc_id="doc", rank=rank, score=score).write_ndjson()
    else:
        lines = run.frame.select("query", q0=pl.lit("Q0"), doc="doc", rank=rank, score=score, tag=pl.lit(run.tag))
        text = lines.write_csv(include_header=False, separator=" ", quote_style="never")
    with atomic(path) as stream:
        stream.write(text.encode())


def _are_ranks(frame: pl.DataFrame, name: str) -> bool:
    """Returns whether an unnamed third column holds ranks, as in MS MARCO, or scores. Raises if it could be either."""
    values = frame["value"]
    if (values != values.floor()).any():
        return False
    repeats = (pl.col("value").diff() == 0) & (pl.col("query") == pl.col("query").shift())
    if values.min() not in (0, 1) or frame.select(repeats.any()).item():
        raise InputError(
            f"the third column of {name} could be ranks or scores: ranks would start at 1, and never repeat.",
            'Add the header "query_id doc_id rank" or "query_id doc_id score".',
        )
    return True
