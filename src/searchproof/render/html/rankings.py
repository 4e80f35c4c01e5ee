"""Rankings side by side. Between two, a line joins each hit to where it went."""

import re
from collections.abc import Iterator, Sequence

from searchproof.core.evidence import Comparison, Ranked, Ranking
from searchproof.core.wording import clip
from searchproof.render.html.markup import NOTHING, Html, left_out, note, prose, tag
from searchproof.render.size_budget import fit

_COMPARISONS, _RANKINGS, _HITS, _LONGEST_HIT = 500, 12, 30, 300


def comparisons_html(comparisons: Sequence[Comparison], others: int, budget: int, heading: str = "") -> Html:
    """`others` is the number that the proof had already left out."""
    if not comparisons:
        return NOTHING
    rendered = fit(map(_comparison, comparisons[:_COMPARISONS]), budget)
    omitted = others + len(comparisons) - len(rendered)
    heading = heading or ("Rankings side by side" if len(comparisons[0].rankings) > 1 else "The hits, query by query")
    return tag(
        "section.comparisons",
        tag("h3", heading),
        tag("div.items", rendered),
        left_out(omitted, "comparison"),
        data_search="comparisons",
        data_left_out=omitted or None,
    )


def _comparison(comparison: Comparison) -> Html:
    rankings = comparison.rankings[:_RANKINGS]
    depth = max(map(_depth, rankings), default=0) or 1
    is_before_and_after = len(rankings) == 2 and not comparison.rivals
    if is_before_and_after:
        before, after = map(_ranks, rankings)
        lists = [
            _ranking(rankings[0], after, absent="gone"),
            tag("svg.moves", _moves(before, after, depth), viewBox=f"0 0 2 {2 * depth}", preserveAspectRatio="none"),
            _ranking(rankings[1], before, absent="new"),
        ]
    else:
        lists = [_ranking(ranking) for ranking in rankings]
    return tag(
        "article.comparison.worse" if comparison.worse else "article.comparison",
        tag("h4", prose(comparison.title)),
        note(comparison.note),
        tag(
            "div.rankings.pair" if is_before_and_after else "div.rankings", lists, style=f"--depth:{depth}", tabindex=0
        ),
        left_out(sum(ranking.left_out + len(ranking.hits) - _depth(ranking) for ranking in rankings), "hit"),
        left_out(len(comparison.rankings) - _RANKINGS, "ranking"),
    )


def _depth(ranking: Ranking) -> int:
    """Returns how many hits are shown: the first few, and on to the first right one."""
    first_right = next((rank for rank, hit in enumerate(ranking.hits, 1) if hit.good), 0)
    return min(len(ranking.hits), max(_HITS, first_right))


def _ranks(ranking: Ranking) -> dict[str, int]:
    """Returns the first rank of each id, from 0."""
    return {hit.id: rank for rank, hit in reversed(list(enumerate(ranking.hits)))}


def _ranking(ranking: Ranking, other: dict[str, int] | None = None, absent: str = "") -> Html:
    def change(rank: int, hit: Ranked) -> Html:
        if other is None or other.get(hit.id) == rank:
            return NOTHING
        if hit.id not in other:
            return tag(f"em.{absent}", absent)
        rise = other[hit.id] - rank
        if absent == "gone":  # a move is labelled once, where the hit arrives
            return NOTHING
        return tag("em.up", f"↑{rise}") if rise > 0 else tag("em.down", f"↓{-rise}")

    hits = [_hit(hit, change(rank, hit)) for rank, hit in enumerate(ranking.hits[: _depth(ranking)])]
    return tag("div.ranking", tag("h5", clip(ranking.name)), tag("ol", hits or tag("li.none", "no hits")))


def _hit(hit: Ranked, change: Html) -> Html:
    title = tag("p.whole" if hit.marked else "p", _with_marks(hit.title, hit.marked), dir="auto") if hit.title else None
    remark = tag("small", clip(hit.text, _LONGEST_HIT), dir="auto") if hit.text else None
    verdict = tag("em.up", "✓ right") if hit.good else tag("em.down", "✕ wrong") if hit.bad else None
    selector = "li.good" if hit.good else "li.bad" if hit.bad else "li"
    return tag(selector, tag("bdi", clip(hit.id, _LONGEST_HIT)), title, remark, verdict, change)


def _with_marks(text: str, marked: Sequence[str]) -> Iterator[str]:
    pieces = re.split(f"({'|'.join(map(re.escape, marked))})", text) if marked else [text]
    return (tag("mark", piece) if place % 2 else piece for place, piece in enumerate(pieces))


def _moves(before: dict[str, int], after: dict[str, int], depth: int) -> Iterator[Html]:
    """Returns one path for each direction of move. A row is two units high, so its middle is a whole number."""
    curves: dict[str, list[str]] = {"same": [], "down": [], "up": []}
    for hit, start in before.items():
        end = after.get(hit)
        if end is not None and min(start, end) < depth:
            left, right = 2 * start + 1, 2 * end + 1
            curves["same" if start == end else "up" if end < start else "down"].append(
                f"M0 {left}C1 {left} 1 {right} 2 {right}"
            )
    return (tag(f"path.{direction}", d="".join(paths)) for direction, paths in curves.items() if paths)
