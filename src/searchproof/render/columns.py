"""Fits a table to a narrow terminal without breaking a figure across lines."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len

_GAP = 2
_LONGEST_WORD, _READABLE = 30, 16


class TextColumn(NamedTuple):
    header: str
    cells: list[str]
    numeric: bool = False

    @property
    def widest(self) -> int:
        return max(
            1, *(cell_len(line.expandtabs()) for text in (self.header, *self.cells) for line in text.split("\n"))
        )

    @property
    def narrowest(self) -> int:
        """The least width that the column can take. Headers and sentences may wrap between words, but not figures."""
        unbroken = self.cells if self.numeric else [word for cell in self.cells for word in cell.split()]
        needed = max(map(cell_len, [*unbroken, *self.header.split(), " "]))
        if not self.numeric:
            needed = min(_LONGEST_WORD, max(_READABLE, needed))
        return min(self.widest, needed)


def panels(columns: Sequence[TextColumn], width: int) -> Iterator[list[TextColumn]]:
    """Yields the columns in as few groups as will fit. Each group repeats the first column, which names the rows."""
    panel = list(columns[:1])
    for column in columns[1:]:
        if len(panel) > 1 and sum(placed.narrowest + _GAP for placed in panel) + column.narrowest > width:
            yield panel
            panel = [columns[0]]
        panel.append(column)
    yield panel


def widths(columns: Sequence[TextColumn], width: int) -> list[int]:
    """Returns each column's width. All get their narrowest, and spare width goes first to those that need least."""
    given = [column.narrowest for column in columns]
    wanted = [column.widest - least for column, least in zip(columns, given, strict=True)]
    spare = width - sum(given) - _GAP * (len(columns) - 1)
    if spare < 0:
        return [max(1, least + spare * least // sum(given)) for least in given]
    for done, index in enumerate(sorted(range(len(columns)), key=wanted.__getitem__)):
        extra = min(wanted[index], spare // (len(columns) - done))
        given[index] += extra
        spare -= extra
    return given
