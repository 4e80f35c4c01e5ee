"""Tables. One that goes case by case can be searched."""

from searchproof.core.report import Table
from searchproof.render.html.markup import Html, join, left_out, note, prose, tag
from searchproof.render.room import fit, size
from searchproof.render.shown import numeric_columns, text_rows

_ROWS, _COLUMNS = 5_000, 50
_FOR_THE_REST = 600  # bytes of markup around the rows


def table_html(table: Table, room: int) -> Html:
    shown = Table(table.title, table.columns[:_COLUMNS], table.rows)
    numeric = numeric_columns(shown)
    columns = zip(shown.columns, numeric, strict=True)
    head = tag("thead", tag("tr", (tag("th.n" if right else "th", name, scope="col") for name, right in columns)))
    heading = join(tag("h3", prose(table.title)), note(table.note))
    openings = ['<td class="n">' if right else "<td>" for right in numeric]
    rows = fit((_row(row, openings) for row in text_rows(shown, _ROWS)), room - size(head + heading) - _FOR_THE_REST)
    return tag(
        "section.table.detail" if table.detail else "section.table",
        heading,
        tag("div.scroll", tag("table", head, tag("tbody", Html("".join(rows)))), tabindex=0),
        left_out(table.left_out + len(table.rows) - len(rows), "row"),
        left_out(len(table.columns) - _COLUMNS, "column"),
        data_search="rows" if table.detail else None,
    )


def _row(cells: list[str], openings: list[str]) -> str:
    """Rows are most of a page, and this is several times quicker than `tag`."""
    return "".join(
        ["<tr>", *(f"{opening}{prose(cell)}</td>" for opening, cell in zip(openings, cells, strict=True)), "</tr>"]
    )
