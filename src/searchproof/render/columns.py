"""Fits a table to a narrow terminal without breaking a figure across lines."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len

_GAP = 2
_LONGEST_WORD, _READABLE = 30, 16


class Column(NamedTuple):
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
        """Headers and sentences may wrap between words. Figures may not."""
        unbroken = self.cells if self.numeric else [word for cell in self.cells for word in cell.split()]
        longest = max(map(cell_len, [*unbroken, *self.header.split(), " "]))
        return min(self.widest, longest if self.numeric else min(_LONGEST_WORD, max(_READABLE, longest)))


def panels(columns: Sequence[Column], width: int) -> Iterator[list[Column]]:
    """The columns in as few groups as will fit. Each group repeats the first column, which names the rows."""
    panel = list(columns[:1])
    for column in columns[1:]:
        if len(panel) > 1 and sum(each.narrowest + _GAP for each in panel) + column.narrowest > width:
            yield panel
            panel = [columns[0]]
        panel.append(column)
    yield panel


def widths(columns: Sequence[Column], width: int) -> list[int]:
    """Every column has its narrowest, and those that need least to be whole are the first to get it."""
    given = [column.narrowest for column in columns]
    wanted = [column.widest - least for column, least in zip(columns, given, strict=True)]
    spare = width - sum(given) - _GAP * (len(columns) - 1)
    if spare < 0:
        return [max(1, each + spare * each // sum(given)) for each in given]
    for done, at in enumerate(sorted(range(len(columns)), key=wanted.__getitem__)):
        extra = min(wanted[at], spare // (len(columns) - done))
        given[at] += extra
        spare -= extra
    return given
