"""The tables and charts of a recall report. None grows with the number of cases."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from searchproof.analysis.corpus import CorpusIndex
from searchproof.core.evidence import Axis, Cell, Chart, Interval, Point, Series, Table
from searchproof.core.rng import evenly
from searchproof.core.stats import share_interval
from searchproof.core.wording import clip, count, percent
from searchproof.diagnosis.slices import NO_VALUE
from searchproof.proofs.recall.explain.buckets import Breakdown, Bucket, weakest
from searchproof.proofs.recall.explain.causes import by_cause
from searchproof.proofs.recall.explain.misses import Misses
from searchproof.proofs.recall.explain.quoting import hit_label, place, wanted_text
from searchproof.proofs.recall.scoring import Results

_BUCKETS_SHOWN = 20
_MISSES_SHOWN = 1500
_STRIP_CELLS = 200


def share_table(metrics: Mapping[str, Any], intervals: Mapping[str, Interval], notes: Sequence[str]) -> Table:
    labels = {"pass_at_1": "first", "pass_at_3": "in the top three", "pass_at_1_by_id": "first, by id"}
    rows: list[list[Cell]] = [
        [labels[name], percent(metrics[name]), each.shown(percent), each.n] for name, each in intervals.items()
    ]
    remarks = []
    if "pass_at_1_by_id" in intervals:
        remarks.append(f"By id, no engine could do better than {percent(metrics['pass_at_1_by_id_ceiling'])}.")
    if metrics["ambiguous"]:
        remarks.append(f"Ambiguous, since several rows hold their words: {count(metrics['ambiguous'], 'case')}.")
    return Table("Pass rates", ["found", "share", "95% interval", "distinct cases"], rows, " ".join([*remarks, *notes]))


def bucket_table(breakdown: Breakdown, *, detail: bool) -> Table:
    shown = weakest(breakdown.buckets, _BUCKETS_SHOWN)
    rows: list[list[Cell]] = [
        [clip(bucket.label, 80), len(bucket), _share(bucket.at_1, len(bucket)), _share(bucket.at_3, len(bucket))]
        for bucket in shown
    ]
    left_out = len(breakdown.buckets) - len(shown)
    return Table(
        f"Pass rates by {breakdown.name}",
        [breakdown.name, "cases", "first", "in the top three"],
        rows,
        note=f"The weakest {len(shown)} of {len(breakdown.buckets):,}." if left_out else "",
        left_out=left_out,
        detail=detail,
    )


def bucket_chart(breakdown: Breakdown) -> Chart:
    shown = weakest(breakdown.buckets, _BUCKETS_SHOWN)

    def bar(bucket: Bucket, right: int) -> Point:
        interval = share_interval(right, len(bucket))
        return Point(clip(bucket.label, 80), right / len(bucket), interval.low, interval.high)

    series = [
        Series("first", [bar(bucket, bucket.at_1) for bucket in shown]),
        Series("in the top three", [bar(bucket, bucket.at_3) for bucket in shown]),
    ]
    note = f"The weakest {len(shown)} of {len(breakdown.buckets):,}." if len(shown) < len(breakdown.buckets) else ""
    return Chart(
        f"Pass rates by {breakdown.name}", "bars", series, Axis(breakdown.name), Axis("cases", "share"), note=note
    )


def miss_strip(misses: Misses) -> list[Chart]:
    """The share that missed in each stretch of the corpus, in file order."""
    placed = misses.answered & (misses.rows != NO_VALUE)
    if not (misses.mask & placed).any():
        return []
    size = len(misses.results.index.ids)
    width = -(-size // min(_STRIP_CELLS, max(1, int(placed.sum()) // 5)))
    cells = misses.rows[placed] // width
    asked = np.bincount(cells, minlength=-(-size // width))
    missed = np.bincount(cells, misses.mask[placed], minlength=len(asked))
    points = [
        Point(_cell_name(misses.results.index, n * width), float(missed[n] / asked[n]) if asked[n] else 0.0)
        for n in range(len(asked))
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
    """Every case that is not first. When there are too many, each cause keeps its share of the room."""
    groups = sorted(by_cause(Misses(results, 1)).values(), key=len)
    shown: list[int] = []
    for taken, group in enumerate(groups):
        shown += evenly(group, (_MISSES_SHOWN - len(shown)) // (len(groups) - taken))
    behaviors = any(results.cases[n].behavior for n in shown)
    rows: list[list[Cell]] = [
        [
            place(results, n),
            *[results.cases[n].behavior] * behaviors,
            str(results.causes[n]),
            results.ranks[n] or None,
            clip(results.cases[n].query, 200),
            clip(wanted_text(results, n), 200),
            "\n".join(hit_label(results, hit, 80) for hit in results.came_back[n]),
        ]
        for n in sorted(shown)
    ]
    columns = ["where", *["behavior"] * behaviors, "cause", "rank", "typed", "wanted", "came back"]
    left_out = sum(map(len, groups)) - len(rows)
    note = "Every case is in records.jsonl." if left_out else ""
    return [Table("Cases that did not come first", columns, rows, note, left_out, detail=True)] if rows else []


def tier_table(tiers: dict[str, dict[str, Any]]) -> list[Table]:
    rows: list[list[Cell]] = [
        [
            clip(name, 80),
            tier["cases"],
            percent(tier["share"]),
            percent(tier["pass_at_1"]),
            _ms(tier["mean_ms"]),
            _ms(tier["p50_ms"]),
        ]
        for name, tier in tiers.items()
    ]
    columns = ["tier", "cases", "share", "first", "mean ms", "median ms"]
    return [Table("Answers by tier", columns, rows)] if rows else []


def _ms(time: float) -> str:
    return f"{time:.3f}" if time < 1 else f"{time:.1f}"


def _share(right: int, cases: int) -> str:
    interval = share_interval(right, cases)
    return f"{percent(right / cases)} ({interval.shown(percent)})"
