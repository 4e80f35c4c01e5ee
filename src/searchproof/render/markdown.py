"""A report as GitHub-flavoured Markdown, for a pull request comment or a job summary."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import starmap

from searchproof.core.evidence import Comparison, Ranked, Table
from searchproof.core.report import Finding, Report, Verdict
from searchproof.core.wording import clip, one_line
from searchproof.render.format import banner, descendants, headline, literal, more, numeric_columns, text_rows, title
from searchproof.render.size_budget import fit, fit_evenly, size

MAX_BYTES = 60_000  # GitHub refuses a comment of over 65,536 characters

_BADGES = {Verdict.PASS: "✅ PASS", Verdict.FAIL: "❌ FAIL", Verdict.INCONCLUSIVE: "⚠️ INCONCLUSIVE"}
_FINDINGS, _EXAMPLES, _ROWS, _DETAIL_ROWS, _LONGEST_TEXT = 10, 5, 100, 10, 500
_CAUSES, _LONGEST_TITLE = 5, 60  # in a review
_FOR_NOTES = 300  # bytes for saying what was left out

# GitHub acts on these even when they are escaped, and only a code span stops it: a query must not page anyone.
_MENTION, _ISSUE, _EMOJI = r"(?<!\w)@\w[\w/-]*", r"(?:#|\bGH-)\d+", r"(?<!\w):[\w+-]+:"
_URL, _MAIL_HOST = r"(?:\b\w+://|\bwww\.)[\w./?=%#:@+~-]*", r"@[\w-]+\.[a-z][\w.]*"
_AUTOLINKED = f"(?:{_MENTION}|{_ISSUE}|{_EMOJI}|{_URL}|{_MAIL_HOST})+"
_MARKUP = r"[\\`*\[\]<>&|~$#\n]|(?<![^\W_])_|_(?![^\W_])|\A[-+=]|\A\s|\s\Z"
_SPECIAL = re.compile(f"(?P<autolinked>{_AUTOLINKED})|{_MARKUP}", re.IGNORECASE)
_LIST_NUMBER = re.compile(r"\A(\d+)([.)](?:\s|\Z))")
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;", "`": "&#96;", "\\": "&#92;", "\n": "<br>"}


def markdown(report: Report) -> str:
    is_a_review = report.review is not None and bool(report.reports)
    return (_review(report) if is_a_review else _report(report, MAX_BYTES, "##")) + "\n"


def _review(report: Report) -> str:
    """Only what a colleague needs in order to approve a change. The rest is in the HTML report."""
    review = report.review
    assert review
    blocks = [f"## {_BADGES[report.verdict]}: {_text(title(report))}", _text(review.sentence)]
    if report.findings:
        findings = (_finding(finding, examples=1) for finding in report.findings[:_CAUSES])
        blocks += ["**Causes**", _list(findings, len(report.findings), "finding", MAX_BYTES // 4)]
    if review.comparisons:
        columns = ["Query", *(_text(side.name.capitalize()) for side in review.comparisons[0].rankings)]
        rows = list(map(_before_and_after, review.comparisons))
        blocks += [
            "**The queries whose change weighs most**",
            _grid(columns, [False] * len(columns), rows, len(rows), MAX_BYTES // 2),
        ]
    if review.comparisons or report.verdict is Verdict.FAIL:
        commands = (f"{_text(needs)}:\n\n    {one_line(literal(command), 1000)}" for needs, command in review.commands)
        blocks += ["**Is it better?**", *commands]
    blocks += [_text(report.covered)] if report.covered else []
    blocks.append(_folded("Each proof's verdict", _verdicts(report, MAX_BYTES // 10)))
    return "\n\n".join(blocks)


def _before_and_after(comparison: Comparison) -> list[str]:
    """A hit that the other side lacks is bold."""
    ids = [{hit.id for hit in side.hits} for side in comparison.rankings]
    shared = set.intersection(*ids)

    def line(rank: int, hit: Ranked) -> str:
        name = _text(clip(hit.title.strip() or hit.id, _LONGEST_TITLE))
        return f"{rank}. {name}" if hit.id in shared or comparison.rivals else f"{rank}. **{name}**"

    sides = ("<br>".join(starmap(line, enumerate(side.hits, 1))) or "no hits" for side in comparison.rankings)
    query = "<br>".join(_text(clip(text, 2 * _LONGEST_TITLE)) for text in (comparison.title, comparison.note) if text)
    return [query, *sides]


def _report(report: Report, budget: int, level: str) -> str:
    budget -= _FOR_NOTES
    badge = f"⚠️ {_text(banner(report)[1])}" if report.alert else _BADGES[report.verdict]
    blocks = [f"{level} {badge}: {_text(title(report))}", _text(headline(report))]
    blocks.append(_text(report.covered))

    def left() -> int:
        return budget - sum(size(block) + 2 for block in blocks)

    gates = (f"- {_BADGES[gate.verdict]}: {_text(gate.message)}" for gate in report.gates)
    blocks.append(_list(gates, len(report.gates), "gate", left() // 4))
    if level == "##" and report.reports:
        blocks.append(_verdicts(report, left() // 2))
    if report.findings:
        findings = map(_finding, report.findings[:_FINDINGS])
        blocks += ["**Findings**", _list(findings, len(report.findings), "finding", left() // 2)]
    tables = fit_evenly(report.tables, _table, left() // (2 if report.reports else 1), least=2_000)
    blocks += [*tables, _left_out(len(report.tables) - len(tables), "table")]
    if level == "##":
        parts = [part for _, part in descendants(report) if part.findings or part.tables or part.gates]
        parts.sort(key=lambda part: part.verdict is Verdict.PASS)
        rendered = fit_evenly(parts, partial(_part, is_summed_up=bool(report.findings)), left(), least=4_000)
        blocks += [*rendered, _left_out(len(parts) - len(rendered), "report")]
    return "\n\n".join(block.rstrip("\n") for block in blocks if block)


def _part(part: Report, budget: int, *, is_summed_up: bool) -> str:
    """A part is folded away if it passed, or if the findings above it already say what went wrong."""
    text = _report(part, budget, "###")
    if is_summed_up or part.verdict is Verdict.PASS:
        return _folded(f"{_BADGES[part.verdict]}: {_html(title(part))}", text)
    return text


def _verdicts(report: Report, budget: int) -> str:
    rows = [
        ["&emsp;" * depth + _text(part.proof), _text(part.target), _BADGES[part.verdict], _text(headline(part))]
        for depth, part in descendants(report)
    ]
    return _grid(["Proof", "Target", "Verdict", "Result"], [False] * 4, rows, len(rows), budget)


def _finding(finding: Finding, examples: int = _EXAMPLES) -> str:
    lines = [f"- {_text(f'{finding.kind}: {finding.message}')}"]
    lines += [f"  - **Next:** {_text(finding.next_step)}"] if finding.next_step else []
    lines += [f"  - {_text(example)}" for example in finding.examples[:examples]]
    if len(finding.examples) > examples:
        lines.append(f"  - and {more(len(finding.examples) - examples, 'example')}")
    return "\n".join(lines)


def _table(table: Table, budget: int) -> str:
    name, note = _text(table.title), _text(table.note)
    rows = (list(map(_text, row)) for row in text_rows(table, _DETAIL_ROWS if table.detail else _ROWS))
    budget -= size(name) + size(note) + _FOR_NOTES
    grid = _grid(list(map(_text, table.names)), numeric_columns(table), rows, len(table.rows) + table.left_out, budget)
    body = f"{grid}\n\n{note}" if note else grid
    return (_folded(_html(table.title), body) if table.detail else f"#### {name}\n\n{body}") + "\n"


def _grid(columns: list[str], numeric: Sequence[bool], rows: Iterable[list[str]], total: int, budget: int) -> str:
    def lines() -> Iterator[str]:
        for cells in (columns, ["--:" if is_numeric else ":--" for is_numeric in numeric]):
            yield f"| {' | '.join(cells)} |"
        yield from (f"| {' | '.join(cells)} |" for cells in rows)

    kept = fit(lines(), budget)
    if len(kept) < 2:  # not even the header fits
        kept = []
    return "\n\n".join(filter(None, ["\n".join(kept), _left_out(total - len(kept[2:]), "row")]))


def _list(items: Iterable[str], total: int, singular: str, budget: int) -> str:
    kept = fit(items, budget)
    return "\n\n".join(filter(None, ["\n".join(kept), _left_out(total - len(kept), singular)]))


def _folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def _left_out(n: int, singular: str) -> str:
    return f"_Left out: {more(n, singular)}._" if n > 0 else ""


def _text(text: str) -> str:
    """Escapes text so that it renders as itself in a heading, a list or a table."""
    return _LIST_NUMBER.sub(r"\1\\\2", _SPECIAL.sub(_escape, literal(text, _LONGEST_TEXT)))


def _escape(match: re.Match[str]) -> str:
    if match["autolinked"]:
        return f"`{match[0]}`"
    if match.string == "\n":  # a <br> alone on its line would start a block of HTML
        return "&#10;"
    character = match[0]
    if character in _ENTITIES:
        return _ENTITIES[character]
    return f"&#{ord(character)};" if character.isspace() else f"\\{character}"


def _html(text: str) -> str:
    """Escapes text for use inside an HTML element, where Markdown's escapes do not work."""
    escaped = re.sub(r"[<>&\n]", lambda match: _ENTITIES[match[0]], literal(text, _LONGEST_TEXT))
    return f"<code>{escaped}</code>" if re.search(_AUTOLINKED, text[:_LONGEST_TEXT], re.IGNORECASE) else escaped
