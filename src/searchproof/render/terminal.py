"""A report for the terminal: the verdict first, then the evidence, then where to read on."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from searchproof.core.report import Finding, Gate, Report, Table, Verdict
from searchproof.render.shown import descendants, headline, literal, more, numeric_columns, text_rows, title, to_explain

_COLOURS = {Verdict.PASS: "green", Verdict.FAIL: "red", Verdict.INCONCLUSIVE: "yellow"}
_FINDINGS, _FINDINGS_OF_A_PART, _EXAMPLES, _ROWS = 8, 3, 10, 1_000
_LOG_WIDTH = 100_000  # a log is searched, so no phrase in it is broken across lines
_BLANK = Text()


def print_report(report: Report, stream: IO[str]) -> None:
    console = Console(file=stream, width=None if stream.isatty() else _LOG_WIDTH, force_jupyter=False)
    lines = Text("\n").join(_Layout(console).report(report)).split(allow_blank=True)
    for line in lines:
        line.rstrip()
    console.print(Text("\n").join(lines), soft_wrap=True)


class _Layout:
    """Turns each part of a report into lines that fit the console."""

    def __init__(self, console: Console) -> None:
        self.console = console

    def report(self, report: Report) -> Iterator[Text]:
        yield from self.heading(report)
        yield from self.hang("  ", _text(headline(report)))
        yield from self.gates(report.gates)
        if report.reports:
            yield _BLANK
            yield from self.verdicts(report)
        yield from self.findings(report.findings, _FINDINGS)
        for table in report.tables:
            if not table.detail:
                yield from self.table(table)
        for part in to_explain(report):
            yield from self.explanation(part)
        if out := report.provenance.get("out"):
            yield _BLANK
            # Never wrapped, so that it can be copied or clicked.
            yield Text.assemble(("Report: ", "dim"), _text(str(Path(out, "report.html"))))

    def heading(self, report: Report) -> Iterator[Text]:
        return self.hang(_badge(report.verdict) + "  ", _text(title(report), "bold"))

    def explanation(self, part: Report) -> Iterator[Text]:
        yield _BLANK
        yield from self.heading(part)
        unmet = [gate for gate in part.gates if gate.verdict is not Verdict.PASS]
        yield from self.gates(unmet) if unmet else self.hang("  ", _text(headline(part)))
        yield from (line for line in self.findings(part.findings, _FINDINGS_OF_A_PART) if line is not _BLANK)

    def gates(self, gates: Sequence[Gate]) -> Iterator[Text]:
        for gate in gates:
            yield from self.hang(Text(f"  {gate.verdict}: ", _COLOURS[gate.verdict]), _text(gate.message))

    def findings(self, findings: Sequence[Finding], most: int) -> Iterator[Text]:
        for finding in findings[:most]:
            yield _BLANK
            yield from self.hang("  ", Text.assemble(_text(f"{finding.kind}: ", "bold"), _text(finding.message)))
            for example in finding.examples[:_EXAMPLES]:
                yield from self.hang(Text("    - ", "dim"), _text(example))
            yield from self.rest(len(finding.examples) - _EXAMPLES, "example", "    ")
        yield from self.rest(len(findings) - most, "finding")

    def verdicts(self, report: Report) -> Iterator[Text]:
        grid = Grid(box=None, show_header=False, pad_edge=False)
        for wraps in (False, False, True):
            grid.add_column(overflow="fold", no_wrap=not wraps and self.console.width >= 60)
        for depth, part in descendants(report):
            name = _text("  " * depth + part.proof, "bold" if part.reports else "")
            # A target is named once: by a group, or by its proofs where they differ.
            named = part.target if part.reports or (depth == 0 and part.target != report.target) else ""
            said = Text.assemble(_text(f"{named}: " if named else "", "bold"), _text(headline(part)))
            grid.add_row(name, _badge(part.verdict), said)
        return self.indented(grid)

    def table(self, table: Table) -> Iterator[Text]:
        yield _BLANK
        yield from self.hang("  ", _text(table.title, "bold"))
        grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, header_style="dim")
        for column, numeric in zip(table.columns, numeric_columns(table), strict=True):
            grid.add_column(_text(column), justify="right" if numeric else "left", overflow="fold")
        for row in text_rows(table, _ROWS):
            grid.add_row(*map(_text, row))
        yield from self.indented(grid)
        yield from self.rest(table.left_out + len(table.rows) - grid.row_count, "row")
        if table.note:
            yield from self.hang("  ", _text(table.note, "dim"))

    def rest(self, n: int, singular: str, indent: str = "  ") -> Iterator[Text]:
        if n > 0:
            yield Text(f"{indent}and {more(n, singular)}", "dim")

    def hang(self, lead: Text | str, text: Text) -> Iterator[Text]:
        """The text after its lead, with later lines indented to match."""
        for number, line in enumerate(text.wrap(self.console, max(10, self.console.width - len(lead)))):
            yield Text.assemble(" " * len(lead) if number else lead, line)

    def indented(self, grid: Grid) -> Iterator[Text]:
        options = self.console.options.update_width(self.console.width - 2)
        for segments in self.console.render_lines(grid, options, pad=False):
            yield Text.assemble("  ", *((each.text, each.style or "") for each in segments))


def _badge(verdict: Verdict) -> Text:
    return Text.assemble((verdict.upper(), f"bold {_COLOURS[verdict]}"))


def _text(text: str, style: str = "") -> Text:
    """Rich reads no markup in a `Text`."""
    return Text(literal(text), style)
