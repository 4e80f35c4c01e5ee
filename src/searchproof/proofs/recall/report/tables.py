"""The tables and charts of a recall report. None grows with the number of cases."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from searchproof.analysis.corpus import CorpusIndex
from searchproof.core.evidence import Axis, Cell, Chart, Column, Estimate, Interval, Point, Series, Table
from searchproof.core.rng import evenly
from searchproof.core.stats import share_interval
from searchproof.core.wording import SEARCHABLE, clip, count, one_line, percent
from searchproof.diagnosis.slices import NO_VALUE
from searchproof.proofs.recall.explain.buckets import Breakdown, Bucket, weakest
from searchproof.proofs.recall.explain.misses import Misses
from searchproof.proofs.recall.explain.outcomes import by_cause
from searchproof.proofs.recall.explain.quoting import hit_label, location, wanted_text
from searchproof.proofs.recall.scoring import Results

_MOST_BUCKETS = 20
_MOST_MISSES = 1500
_LONGEST_HIT = 1000
_STRIP_CELLS = 200


def pass_rate_table(metrics: Mapping[str, Any], intervals: Mapping[str, Interval], notes: Sequence[str]) -> Table:
    labels = {"pass_at_1": "first", "pass_at_3": "in the top three", "pass_at_1_by_id": "first, by id"}
    rows: list[list[Cell]] = [
        [labels[name], metrics[name], interval, interval.n] for name, interval in intervals.items()
    ]
    remarks = []
    if "pass_at_1_by_id" in intervals:
        remarks.append(f"By id, no engine could do better than {percent(metrics['pass_at_1_by_id_ceiling'])}.")
    if metrics["ambiguous"]:
        remarks.append(f"Ambiguous, since several rows hold their words: {count(metrics['ambiguous'], 'case')}.")
    columns: list[str | Column] = ["found", Column("share", "share"), Column("95% interval", "share"), "distinct cases"]
    return Table("Pass rates", columns, rows, " ".join([*remarks, *notes]))


def bucket_table(breakdown: Breakdown, *, detail: bool) -> Table:
    kept = weakest(breakdown.buckets, _MOST_BUCKETS)
    rows: list[list[Cell]] = [
        [
            clip(bucket.label, 80),
            len(bucket),
            _pass_rate(bucket.at_1, len(bucket)),
            _pass_rate(bucket.at_3, len(bucket)),
        ]
        for bucket in kept
    ]
    left_out = len(breakdown.buckets) - len(kept)
    return Table(
        f"Pass rates by {breakdown.name}",
        [breakdown.name, "cases", Column("first", "share"), Column("in the top three", "share")],
        rows,
        note=f"The weakest {len(kept)} of {len(breakdown.buckets):,}." if left_out else "",
        left_out=left_out,
        detail=detail,
    )


def bucket_chart(breakdown: Breakdown) -> Chart:
    kept = weakest(breakdown.buckets, _MOST_BUCKETS)

    def bar(bucket: Bucket, right: int) -> Point:
        interval = share_interval(right, len(bucket))
        return Point(clip(bucket.label, 80), right / len(bucket), interval.low, interval.high)

    series = [
        Series("first", [bar(bucket, bucket.at_1) for bucket in kept]),
        Series("in the top three", [bar(bucket, bucket.at_3) for bucket in kept]),
    ]
    note = f"The weakest {len(kept)} of {len(breakdown.buckets):,}." if len(kept) < len(breakdown.buckets) else ""
    return Chart(
        f"Pass rates by {breakdown.name}", "bars", series, Axis(breakdown.name), Axis("cases", "share"), note=note
    )


def miss_strip(misses: Misses) -> list[Chart]:
    """Returns a chart of the share that missed in each stretch of the corpus, in file order."""
    in_corpus = misses.answered & (misses.rows != NO_VALUE)
    if not (misses.mask & in_corpus).any():
        return []
    size = len(misses.results.index.ids)
    most_cells = min(_STRIP_CELLS, max(1, int(in_corpus.sum()) // 5))  # about five cases or more in each
    width = math.ceil(size / most_cells)
    cells = misses.rows[in_corpus] // width
    answered = np.bincount(cells, minlength=math.ceil(size / width))
    missed = np.bincount(cells, misses.mask[in_corpus], minlength=len(answered))
    points = [
        Point(_cell_name(misses.results.index, n * width), float(missed[n] / answered[n]) if answered[n] else 0.0)
        for n in range(len(answered))
    ]
    note = f"Each cell is {width:,} rows of the corpus, shaded by the share of its cases that missed."
    return [
        Chart(
            "Where the misses lie",
            "strip",
            [Series("missed", points)],
            Axis("corpus"),
            Axis("missed", "share"),
            note=note,
        )
    ]


def _cell_name(index: CorpusIndex, row: int) -> str:
    section = index.section_of(index.ids[row])
    return f"{index.sections.cite(section)}, row {row + 1:,}" if section else f"row {row + 1:,}"


def miss_table(results: Results) -> list[Table]:
    """Returns a table of the cases that are not first. If there are too many, the causes share its rows."""
    groups = sorted(by_cause(Misses(results, 1)).values(), key=len)
    kept: list[int] = []
    for done, group in enumerate(groups):
        kept += evenly(group, (_MOST_MISSES - len(kept)) // (len(groups) - done))
    if not kept:
        return []
    columns = ["where", "behavior", "cause", "rank", "typed", "wanted", "came back"]
    rows: list[list[Cell]] = [
        [
            location(results, n),
            results.cases[n].behavior,
            str(results.causes[n]),
            results.ranks[n] or None,
            clip(results.cases[n].query, SEARCHABLE),
            one_line(wanted_text(results, n), SEARCHABLE),
            "\n".join(hit_label(results, hit, _LONGEST_HIT) for hit in results.top_hits[n]),
        ]
        for n in sorted(kept)
    ]
    if not any(results.cases[n].behavior for n in kept):
        columns.remove("behavior")
        rows = [[where, *rest] for where, _, *rest in rows]
    left_out = sum(map(len, groups)) - len(rows)
    note = "Every case is in records.jsonl." if left_out else ""
    return [Table("Cases that did not come first", columns, rows, note, left_out, detail=True)]


def tier_table(tiers: dict[str, dict[str, Any]]) -> list[Table]:
    rows: list[list[Cell]] = [
        [clip(name, 80), tier["cases"], tier["share"], tier["pass_at_1"], tier["mean_ms"], tier["p50_ms"]]
        for name, tier in tiers.items()
    ]
    shares = [Column("share", "share"), Column("first", "share")]
    times = [Column("mean ms", "ms"), Column("median ms", "ms")]
    return [Table("Answers by tier", ["tier", "cases", *shares, *times], rows)] if rows else []


def _pass_rate(right: int, cases: int) -> Estimate:
    return Estimate(right / cases, share_interval(right, cases))
