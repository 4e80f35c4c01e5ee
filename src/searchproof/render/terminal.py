"""A report for the terminal: the verdict first, then the evidence."""

from typing import IO

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table as Grid
from rich.text import Text

from searchproof.core.report import Cell, Report, Table, Verdict
from searchproof.core.terminal import visible

_COLOURS = {Verdict.PASS: "green", Verdict.FAIL: "red", Verdict.INCONCLUSIVE: "yellow"}
_FINDINGS_SHOWN = 8


def print_report(report: Report, stream: IO[str]) -> None:
    console = Console(file=stream, width=None if stream.isatty() else 200, highlight=False)

    def say(*parts: Text, indent: int = 0) -> None:
        line = Text.assemble(*parts)
        if stream.isatty():
            console.print(Padding(line, (0, 0, 0, indent), expand=False))
        else:  # a log is searched, so no phrase is broken across lines
            console.print(Text(" " * indent) + line, soft_wrap=True)

    say(_badge(report.verdict), _text(f"  {report.proof} on {report.target}", "bold"))
    say(_text(report.headline + (" (no gate set)" if report.ungated else "")), indent=2)
    for gate in report.gates:
        say(_text(f"{gate.verdict}: ", _COLOURS[gate.verdict]), _text(gate.message), indent=2)
    for finding in report.findings[:_FINDINGS_SHOWN]:
        console.print()
        say(_text(f"{finding.kind}: ", "bold"), _text(finding.message), indent=2)
        for example in finding.examples:
            say(_text(example, "dim"), indent=4)
    if len(report.findings) > _FINDINGS_SHOWN:
        say(_text(f"and {len(report.findings) - _FINDINGS_SHOWN} more findings"), indent=2)
    for table in report.tables:
        if not table.detail:
            console.print()
            say(_text(table.title, "bold"), indent=2)
            console.print(Padding(_grid(table), (0, 0, 0, 2), expand=False))
            if table.note:
                say(_text(table.note, "dim"), indent=2)


def _grid(table: Table) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in table.columns:
        grid.add_column(_text(column), overflow="fold")
    for row in table.rows:
        grid.add_row(*(_text(_cell(cell)) for cell in row))
    return grid


def _cell(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:.4f}"
    return f"{cell:,}" if isinstance(cell, int) else cell or ""


def _badge(verdict: Verdict) -> Text:
    return _text(verdict.upper(), f"bold {_COLOURS[verdict]}")


def _text(text: str, style: str = "") -> Text:
    return Text(visible(text), style)
