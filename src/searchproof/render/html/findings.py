"""Findings. One of a run is a short card: what broke, for how many searches, which rows, and what to do."""

from collections.abc import Mapping, Sequence
from itertools import islice

from searchproof.core.report import TITLED_IDS, Finding
from searchproof.core.wording import clip, count, first_sentence, percent
from searchproof.render.format import more
from searchproof.render.html.markup import NOTHING, Html, join, left_out, prose, tag
from searchproof.render.size_budget import fit

_LEADING, _FINDINGS, _EXAMPLES, _ROWS_ON_A_CARD = 5, 200, 10, 3


def findings_html(findings: Sequence[Finding], budget: int) -> Html:
    return _section("Findings", fit(map(_finding, findings[:_FINDINGS]), budget), len(findings))


def causes_html(findings: Sequence[Finding], anchors: Mapping[str, str], budget: int) -> Html:
    """`anchors` has the place on the page of each proof, by its name."""

    def card(finding: Finding) -> Html:
        return tag("article.finding", tag("p.lead", prose(first_sentence(finding.message))), cause(finding, anchors))

    return _section("", fit(map(card, findings[:_FINDINGS]), budget), len(findings))


def cause(finding: Finding, anchors: Mapping[str, str]) -> Html:
    """Returns all of a card but its first sentence."""
    share, proofs = finding.data.get("traffic"), [name for name in finding.data.get("proofs", ()) if name in anchors]
    rows = [tag("li", prose(title)) for title in islice(finding.titles.values(), _ROWS_ON_A_CARD)]
    links = (join(" ", tag("a", name, href=f"#{anchors[name]}")) for name in proofs)
    evidence = tag(
        "details.evidence",
        tag("summary", "The evidence"),
        _statement(finding),
        _examples(finding),
        tag("p.note", "Found by:", links) if proofs else None,
    )
    return join(
        tag("p", prose(finding.subhead)) if finding.subhead else None,
        tag("p.share", tag("strong", percent(share)), " of searches") if share else None,
        tag("ul.rows", rows) if rows else tag("ul.examples", [tag("li", prose(one)) for one in finding.examples[:1]]),
        _next_step(finding),
        tag("div.further", _ids(finding), evidence),
    )


def _section(heading: str, rendered: Sequence[Html], total: int) -> Html:
    if not total:
        return NOTHING
    later = rendered[_LEADING:]
    return tag(
        "section.findings" if heading else "div.causes",
        tag("h3", heading) if heading else None,
        rendered[:_LEADING],
        tag("details", tag("summary", more(len(later), "finding")), later) if later else None,
        left_out(total - len(rendered), "finding"),
    )


def _finding(finding: Finding) -> Html:
    return tag("article.finding", _statement(finding), _next_step(finding), _examples(finding), _ids(finding))


def _statement(finding: Finding) -> Html:
    return join(tag("p.kind", finding.kind), tag("p.message", prose(finding.message)))


def _next_step(finding: Finding) -> Html:
    return tag("p.next", tag("strong", "Next: "), prose(finding.next_step)) if finding.next_step else NOTHING


def _examples(finding: Finding) -> Html:
    examples = [tag("li", prose(example)) for example in finding.examples[:_EXAMPLES]]
    return join(
        tag("ul.examples", examples) if examples else None, left_out(len(finding.examples) - _EXAMPLES, "example")
    )


def _ids(finding: Finding) -> Html:
    if not finding.ids:
        return NOTHING
    total, titles = len(finding.ids), finding.titles
    items = (
        join(tag("li", tag("bdi.id", clip(str(one), 100)), [" ", prose(titles[one])] if one in titles else None), " ")
        for one in finding.ids[:TITLED_IDS]
    )
    return tag(
        "details.ids",
        tag("summary", f"List all {total:,}" if titles and total > 1 else count(total, "id")),
        tag("ul.titled" if titles else "ul.bare", items),
        tag("p.note", f"The first {TITLED_IDS} are shown; summary.json has them all.") if total > TITLED_IDS else None,
    )
