"""Tables. One that goes case by case can be searched."""

from searchproof.core.evidence import Table
from searchproof.core.wording import SEARCHABLE
from searchproof.render.format import numeric_columns, text_rows
from searchproof.render.html.markup import Html, join, left_out, note, prose, tag
from searchproof.render.size_budget import fit, size

_ROWS, _COLUMNS = 5_000, 50
_FOR_THE_REST = 600  # bytes of markup around the rows
_SHOWN = 240  # characters of a line
_SHORT_TEXT, _FEW_ROWS = 20, 12


def table_html(table: Table, budget: int) -> Html:
    trimmed = Table(table.title, table.columns[:_COLUMNS], table.rows)
    styles = _column_styles(trimmed)
    names = (tag("th.n" if style == "n" else "th", name) for name, style in zip(trimmed.names, styles, strict=True))
    head = tag("thead", tag("tr", names))
    heading = join(tag("h3", prose(table.title)), note(table.note))
    rows = fit(
        (_row(row, styles, folds=table.detail) for row in text_rows(trimmed, _ROWS)),
        budget - size(head + heading) - _FOR_THE_REST,
    )
    grid = tag("table.wordy" if "long" in styles else "table", head, tag("tbody", Html("".join(rows))))
    omitted = table.left_out + len(table.rows) - len(rows)
    a_few_figures = len(rows) <= _FEW_ROWS and 2 * styles.count("n") > len(styles)
    return tag(
        "section.detail" if table.detail else "section",
        heading,
        tag("div.scroll", grid, tabindex=0),
        left_out(omitted, "row"),
        left_out(len(table.columns) - _COLUMNS, "column"),
        data_search="rows" if table.detail and not a_few_figures else None,
        data_left_out=omitted or None,
    )


def _column_styles(table: Table) -> list[str]:
    """Returns each column's CSS class. Only a `long` one wraps, so sentences get the width and ids stay whole."""
    rows = table.rows[:_ROWS]
    long = {
        index for row in rows for index, cell in enumerate(row) if isinstance(cell, str) and len(cell) > _SHORT_TEXT
    }
    return [
        "n" if numeric else "long" if index in long else "short" for index, numeric in enumerate(numeric_columns(table))
    ]


def _row(cells: list[str], styles: list[str], *, folds: bool) -> str:
    """Returns a row's markup. It avoids `tag`, which is several times slower, since rows are most of a page."""
    markup = "<tr>"
    for cell, style in zip(cells, styles, strict=True):
        classes = f"{style} lines" if "\n" in cell else style
        markup += f'<td class="{classes}">{_shortened(cell) if folds and len(cell) > _SHOWN else prose(cell)}</td>'
    return markup + "</tr>"


def _shortened(cell: str) -> str:
    """Shows the start of each long line. The rest is in the page too, and a search opens it."""
    lines = []
    for line in cell[:SEARCHABLE].split("\n"):
        cut = line.rfind(" ", _SHOWN // 2, _SHOWN) + 1 or _SHOWN
        is_whole = len(line) <= _SHOWN or line.startswith("searchproof ")
        lines.append(prose(line, fold_at=None if is_whole else cut, most=SEARCHABLE))
    return "\n".join(lines)
