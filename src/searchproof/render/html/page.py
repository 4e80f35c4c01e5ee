"""The page: the verdict, the findings, the figures, then the cases one by one."""

import base64
import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from msgspec import structs

from searchproof.core.evidence import Review
from searchproof.core.jsontext import to_json
from searchproof.core.report import Gate, Report, Verdict
from searchproof.core.wording import clip, first_sentence
from searchproof.render.format import banner, descendants, headline, own_target, title
from searchproof.render.html.charts import chart_html
from searchproof.render.html.findings import cause, causes_html, findings_html
from searchproof.render.html.markup import NOTHING, Html, join, left_out, prose, tag
from searchproof.render.html.rankings import comparisons_html
from searchproof.render.html.tables import table_html
from searchproof.render.size_budget import fit, fit_evenly, size

T = TypeVar("T")

PAGE_BYTES = 4_500_000
NOTEBOOK_BYTES = 400_000  # it is saved in the notebook, once for each cell

_FACTS = 50
_FOR_NOTES = 2_000  # bytes for wrappers, and for saying what was left out
_STYLES = ("report.css", "charts.css", "rankings.css")
_MARKS = {Verdict.PASS: "✓", Verdict.FAIL: "✕", Verdict.INCONCLUSIVE: "?"}


def page_html(report: Report) -> str:
    script = _asset("page.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # A second line of defence: even markup that got through could fetch nothing and run nothing.
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("title", f"{banner(report)[1]}: {clip(title(report))} · searchproof"),
        tag("style", map(_asset, ["page.css", *_STYLES])),
    )
    body = tag("body", tag("main.searchproof", _body(report, PAGE_BYTES)), tag("script", script))
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def notebook_html(report: Report) -> str:
    """Returns a fragment with no script, whose styles affect nothing else. Its classes keep MathJax off any `$`."""
    selector = "div.searchproof.notebook.tex2jax_ignore.mathjax_ignore"
    return str(tag(selector, tag("style", map(_asset, _STYLES)), _body(report, NOTEBOOK_BYTES)))


@cache
def _asset(name: str) -> Html:
    return Html(Path(__file__).with_name(name).read_text(encoding="utf-8"))


def _body(report: Report, budget: int) -> Html:
    inside = list(descendants(report))
    rows = fit((_verdict_row(report, number, depth, part) for number, (depth, part) in enumerate(inside)), budget // 10)
    verdicts = tag("div.scroll", tag("table.verdicts", tag("tbody", rows)))
    overview = tag("section", tag("h3", "The proofs"), verdicts) if rows else NOTHING
    facts = _facts(report.provenance, budget // 20)
    header = _first_screen(report, budget // 4)
    budget -= size(header + facts)
    rest = structs.replace(report, findings=[]) if inside else report
    own = _evidence(rest, budget // (4 if inside else 1), overview)
    numbered = [(number, part) for number, (_, part) in enumerate(inside) if _has_evidence(part)]
    # What did not pass comes first, so it is also the last to be left out.
    numbered.sort(key=lambda pair: pair[1].verdict is Verdict.PASS)
    parts = fit_evenly(numbered, partial(_part, report), budget - size(own), least=budget // 20)
    omitted = max(len(inside) - len(rows), len(numbered) - len(parts))
    return join(header, own, parts, left_out(omitted, "report"), facts)


def _first_screen(report: Report, budget: int) -> Html:
    """The findings of a run come before its proofs. The one that its headline is made from stands in the banner."""
    parts = enumerate(part for _, part in descendants(report))
    anchors = {part.proof: f"part-{number}" for number, part in parts if _has_evidence(part)}
    findings = report.findings if report.reports else []
    lead = first_sentence(findings[0].message) if findings and findings[0].next_step else ""
    is_led = bool(lead) and report.headline.startswith(lead)
    tone, label = banner(report)
    header = tag(
        f"header.{tone}",
        tag("p.subject", tag(f"strong.badge.{tone}", label), tag("span", title(report))),
        tag("h1", prose(lead if is_led else headline(report))),
        cause(findings[0], anchors) if is_led else None,
    )
    return join(
        header,
        causes_html(findings[1:] if is_led else findings, anchors, budget // 2),
        tag("p.covered", report.covered) if report.covered else None,
        _review(report.review if report.reports else None, budget // 2),
    )


def _has_evidence(part: Report) -> bool:
    return bool(part.gates or part.findings or part.tables or part.charts or part.comparisons)


def _verdict_row(root: Report, number: int, depth: int, part: Report) -> Html:
    name = tag("a", part.proof, href=f"#part-{number}") if _has_evidence(part) else part.proof
    return tag(
        "tr.group" if part.reports else "tr",
        tag("th", name, tag("small", own_target(root, depth, part)), scope="row", style=f"--depth:{depth}"),
        tag("td", _badge(part.verdict)),
        tag("td", prose(headline(part))),
    )


def _part(root: Report, numbered: tuple[int, Report], budget: int) -> Html:
    number, part = numbered
    summary = tag("summary", _badge(part.verdict), tag("h2", title(part)))
    lead = tag("p.headline", prose(headline(part)))
    own_facts = {name: value for name, value in part.provenance.items() if value != root.provenance.get(name)}
    facts = _facts(own_facts, budget // 20)
    body = [lead, _evidence(part, budget - size(summary + lead + facts) - _FOR_NOTES), facts]
    return tag("details.part", summary, body, id=f"part-{number}", open=part.verdict is not Verdict.PASS)


def _evidence(report: Report, budget: int, overview: Html = NOTHING) -> Html:
    """Renders a report's own evidence. Each kind may use only a part of the remaining budget, so all get some."""
    blocks: list[Html] = []

    def left() -> int:
        return budget - _FOR_NOTES - sum(map(size, blocks))

    blocks += [_gates(report.gates, left() // 10), overview]
    blocks.append(findings_html(report.findings, left() // 4))
    blocks.append(_section("div.charts", report.charts, chart_html, left() // 2, "chart"))
    blocks.append(
        _section("div", [table for table in report.tables if not table.detail], table_html, left() // 2, "table")
    )
    details = [table for table in report.tables if table.detail]
    blocks.append(comparisons_html(report.comparisons, report.comparisons_left_out, left() // (2 if details else 1)))
    blocks.append(_section("div", details, table_html, left(), "table"))
    return join(blocks)


def _section(selector: str, items: Sequence[T], render: Callable[[T, int], Html], budget: int, singular: str) -> Html:
    rendered = fit_evenly(items, render, budget, least=20_000)
    return join(tag(selector, rendered) if rendered else None, left_out(len(items) - len(rendered), singular))


def _badge(verdict: Verdict) -> Html:
    return tag(f"strong.badge.{verdict}", verdict.upper())


def _gates(gates: Sequence[Gate], budget: int) -> Html:
    def line(gate: Gate) -> Html:
        mark = tag(f"b.{gate.verdict}", f"{_MARKS[gate.verdict]} {gate.verdict}")
        return tag("li", mark, tag("span", prose(gate.message), " ", tag("code", gate.name)))

    rendered = fit(map(line, sorted(gates, key=lambda gate: gate.verdict is Verdict.PASS)), budget)
    return join(tag("ul.gates", rendered) if rendered else None, left_out(len(gates) - len(rendered), "gate"))


def _review(review: Review | None, budget: int) -> Html:
    if review is None:
        return NOTHING
    commands = [tag("p", f"{needs}: ", prose(command)) for needs, command in review.commands]
    return tag(
        "section.review",
        tag("h3", "What the change does"),
        tag("p", prose(review.sentence)),
        comparisons_html(review.comparisons, 0, budget, heading="The queries whose change weighs most"),
        tag("section", tag("h3", "Is it better?"), commands) if commands and review.comparisons else None,
    )


def _facts(provenance: Mapping[str, Any], budget: int) -> Html:
    def facts() -> Iterator[Html]:
        for name, value in islice(provenance.items(), _FACTS):
            text = value if isinstance(value, str) else to_json(value).decode()
            yield NOTHING if value is None else tag("div", tag("dt", name.replace("_", " ")), tag("dd", text))

    rendered = fit(facts(), budget)
    return (
        tag("footer", tag("dl", rendered), left_out(len(provenance) - len(rendered), "fact")) if provenance else NOTHING
    )
