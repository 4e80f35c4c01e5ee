"""A report for the terminal: the verdict first, then the evidence, then where to read on."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, product, zip_longest
from pathlib import Path
from typing import IO

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from searchproof.core.evidence import Table
from searchproof.core.report import Finding, Gate, Report, Verdict
from searchproof.render.columns import TextColumn, panels, widths
from searchproof.render.format import (
    banner,
    descendants,
    headline,
    literal,
    more,
    numeric_columns,
    own_target,
    text_rows,
    title,
    to_explain,
)

_COLOURS = {Verdict.PASS: "green", Verdict.FAIL: "red", Verdict.INCONCLUSIVE: "yellow"}
_FINDINGS, _FINDINGS_OF_A_PART, _EXAMPLES, _ROWS = 8, 3, 10, 1_000
_LOG_WIDTH = 100_000  # a log is searched, so no phrase in it is broken across lines
_NARROWEST_TEXT = 30
_SCREEN, _EXAMPLES_OF_AN_INCIDENT = 29, 3  # lines of a run, below the one that announces it
_BLANK = Text()


def print_report(report: Report, stream: IO[str], *, verbose: bool = False) -> None:
    console = Console(file=stream, width=None if stream.isatty() else _LOG_WIDTH, force_jupyter=False)
    layout = _Layout(console, verbose)
    is_merged = bool(report.reports and report.findings)
    lines = (
        Text("\n")
        .join(layout.one_screen(report) if is_merged and not verbose else layout.report(report))
        .split(allow_blank=True)
    )
    for line in lines:
        line.rstrip()
    console.print(Text("\n").join(lines), soft_wrap=True)


class _Layout:
    """Turns each part of a report into lines that fit the console."""

    def __init__(self, console: Console, verbose: bool) -> None:
        self.console, self.verbose = console, verbose

    def one_screen(self, report: Report) -> Iterator[Text]:
        """Yields the verdicts, and as many of the merged findings as fit. Examples get the lines that are left."""
        top = [*self.heading(report), *self.hanging_indent("  ", _text(headline(report))), _BLANK]
        top += self.verdicts(report, one_line=True)
        end = [_BLANK, *self.covered(report), Text("Each proof's own findings: --verbose", "dim"), *self.where(report)]
        room = _SCREEN - len(top) - len(end) - 1
        blocks: list[list[Text]] = []
        for finding in report.findings:
            block = [_BLANK, *self.statement(finding), *self.next_step(finding)]
            if blocks and len(block) > room:
                break
            if len(block) > room:  # the message gives way, so that the next step is in view
                step = list(self.next_step(finding))
                block = [*block[: max(2, room - len(step))], *step]
            blocks.append(block[: max(2, room)])
            room -= len(blocks[-1])
        for turn, (block, finding) in product(
            range(_EXAMPLES_OF_AN_INCIDENT), zip(blocks, report.findings, strict=False)
        ):
            if turn < len(finding.examples) and len(lines := list(self.example(finding.examples[turn]))) <= room:
                block += lines
                room -= len(lines)
        yield from chain(top, *blocks, self.left_out(len(report.findings) - len(blocks), "finding"), end)

    def report(self, report: Report) -> Iterator[Text]:
        yield from self.heading(report)
        yield from self.hanging_indent("  ", _text(headline(report)))
        yield from self.gates(report.gates)
        if report.reports:
            yield _BLANK
            yield from self.verdicts(report)
        yield from self.findings(report.findings, _FINDINGS)
        for table in report.tables:
            if not table.detail:
                yield from self.table(table)
        explained = [part for _, part in descendants(report) if part.findings or part.verdict is not Verdict.PASS]
        for part in explained if self.verbose else to_explain(report):
            yield from self.explanation(part)
        if "out" in report.provenance:
            yield from (_BLANK, *self.covered(report), *self.where(report))

    def covered(self, report: Report) -> Iterator[Text]:
        if report.covered:
            yield from self.hanging_indent("", _text(report.covered))

    def where(self, report: Report) -> Iterator[Text]:
        if out := report.provenance.get("out"):
            # Never wrapped, so that it can be copied or clicked.
            yield Text.assemble(("Report: ", "dim"), _text(str(Path(out, "report.html"))))

    def heading(self, report: Report) -> Iterator[Text]:
        tone, label = banner(report)
        return self.hanging_indent(Text.assemble((label, f"bold {_COLOURS[tone]}"), "  "), _text(title(report), "bold"))

    def explanation(self, part: Report) -> Iterator[Text]:
        yield _BLANK
        yield from self.heading(part)
        unmet = [gate for gate in part.gates if gate.verdict is not Verdict.PASS]
        yield from self.gates(unmet) if unmet else self.hanging_indent("  ", _text(headline(part)))
        yield from (line for line in self.findings(part.findings, _FINDINGS_OF_A_PART) if line is not _BLANK)

    def gates(self, gates: Sequence[Gate]) -> Iterator[Text]:
        for gate in gates:
            yield from self.hanging_indent(Text(f"  {gate.verdict}: ", _COLOURS[gate.verdict]), _text(gate.message))

    def findings(self, findings: Sequence[Finding], most: int) -> Iterator[Text]:
        most = len(findings) if self.verbose else most
        for finding in findings[:most]:
            yield from (_BLANK, *self.statement(finding), *self.next_step(finding))
            if finding.data.get("known") and not self.verbose:  # the baseline had it
                continue
            for example in finding.examples[:_EXAMPLES]:
                yield from self.example(example)
            yield from self.left_out(len(finding.examples) - _EXAMPLES, "example", "    ")
        yield from self.left_out(len(findings) - most, "finding")

    def statement(self, finding: Finding) -> Iterator[Text]:
        return self.hanging_indent("  ", Text.assemble(_text(f"{finding.kind}: ", "bold"), _text(finding.message)), 2)

    def next_step(self, finding: Finding) -> Iterator[Text]:
        if finding.next_step:
            yield from self.hanging_indent(Text("    Next: ", "dim"), _text(finding.next_step))

    def example(self, example: str) -> Iterator[Text]:
        return self.hanging_indent(Text("    - ", "dim"), _text(example), 2)

    def verdicts(self, report: Report, *, one_line: bool = False) -> Iterator[Text]:
        parts = [(depth, part) for depth, part in descendants(report) if not (one_line and depth)]
        names = ["  " * depth + literal(part.proof, 40) for depth, part in parts]
        name_width, verdict_width = max(map(cell_len, names)), max(len(part.verdict) for _, part in parts)
        for name, (depth, part) in zip(names, parts, strict=True):
            lead = Text.assemble("  ", (set_cell_size(name, name_width), "bold" if part.reports else ""), "  ")
            lead += _badge(part.verdict) + " " * (verdict_width - len(part.verdict) + 2)
            target = own_target(report, depth, part)
            result = Text.assemble(_text(f"{target}: " if target else "", "bold"), _text(headline(part)))
            if one_line:
                line = Text.assemble(lead, result.split()[0])
                line.truncate(self.console.width, overflow="ellipsis")
                yield line
            elif self.console.width - lead.cell_len >= _NARROWEST_TEXT:
                yield from self.hanging_indent(lead, result)
            else:
                yield from (lead, *self.hanging_indent("  " * (depth + 2), result))

    def table(self, table: Table) -> Iterator[Text]:
        yield _BLANK
        yield from self.hanging_indent("  ", _text(table.title, "bold"))
        rows = list(text_rows(table, _ROWS))
        columns = [
            TextColumn(literal(header), [literal(row[index]) for row in rows], numeric)
            for index, (header, numeric) in enumerate(zip(table.names, numeric_columns(table), strict=True))
        ]
        for number, panel in enumerate(panels(columns, self.console.width - 2)):
            if number:
                yield _BLANK
            yield from self.grid(panel)
        yield from self.left_out(table.left_out + len(table.rows) - len(rows), "row")
        if table.note:
            yield from self.hanging_indent("  ", _text(table.note, "dim"))

    def grid(self, columns: Sequence[TextColumn]) -> Iterator[Text]:
        sizes = widths(columns, self.console.width - 2)

        def row(cells: Iterable[str], style: str = "") -> Iterator[Text]:
            wrapped = [Text(cell, style).wrap(self.console, size) for cell, size in zip(cells, sizes, strict=True)]
            for lines in zip_longest(*wrapped):
                pieces = [line or Text() for line in lines]
                for piece, column, size in zip(pieces, columns, sizes, strict=True):
                    piece.rstrip()
                    piece.align("right" if column.numeric else "left", size)
                yield Text("  ").join([_BLANK, *pieces])

        yield from row((column.header for column in columns), "dim")
        rule = "-" if self.console.options.ascii_only else "─"
        yield from row((rule * size for size in sizes), "dim")
        for cells in zip(*(column.cells for column in columns), strict=True):
            yield from row(cells)

    def left_out(self, n: int, singular: str, indent: str = "  ") -> Iterator[Text]:
        if n > 0:
            yield Text(f"{indent}and {more(n, singular)}", "dim")

    def hanging_indent(self, lead: Text | str, text: Text, wrap_indent: int = 0) -> Iterator[Text]:
        """Yields the text after its lead. Later lines are indented to match, and wrapped ones by `wrap_indent` more."""
        width = max(10, self.console.width - len(lead) - wrap_indent)
        for paragraph in text.split(allow_blank=True):
            for number, line in enumerate(paragraph.wrap(self.console, width)):
                yield Text.assemble(lead, " " * wrap_indent if number else "", line)
                lead = " " * len(lead)


def _badge(verdict: Verdict) -> Text:
    return Text.assemble((verdict.upper(), f"bold {_COLOURS[verdict]}"))


def _text(text: str, style: str = "") -> Text:
    """Returns users' text as a `Text`, in which Rich reads no markup."""
    return Text(literal(text), style)
