"""Writes the score sheet that goes to an outside judge with the packs, and reads it when it comes back."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from searchproof.core.errors import InputError
from searchproof.core.wording import clip, listed
from searchproof.files.rows import Row, missing_column, read_rows
from searchproof.files.sanitize import spreadsheet_safe
from searchproof.files.writing import write_text
from searchproof.proofs.bakeoff.store.protocol import OPEN
from searchproof.proofs.bakeoff.store.records import Topic
from searchproof.runner.models.grades import TOP_GRADE

_COLUMNS = ("query_id", "query", "expected", "position", "shuffle", "pack", "grade", "score")
_ID_COLUMNS = ("query_id", "id", "qid")
_SCALES = f"Give a grade of 0, 1, 2 or {TOP_GRADE}, or else a score from 0 to 1."


def write_sheet(path: Path, topics: Sequence[Topic], labels: Sequence[str], shuffle_id: str) -> None:
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(_COLUMNS)
    for position, topic in enumerate(topics, 1):
        cells = [spreadsheet_safe(cell) for cell in (topic.id, topic.query, topic.expected or OPEN)]
        table.writerows([*cells, position, shuffle_id, label, "", ""] for label in labels)
    # Excel reads a CSV without a byte-order mark as Windows-1252.
    write_text(path, ("" if text.getvalue().isascii() else "\ufeff") + text.getvalue())


def is_filled(path: Path) -> bool:
    """Returns whether someone has begun to fill in the sheet. One that no longer parses counts as begun."""
    try:
        return path.exists() and any(row.text("grade").strip() or row.text("score").strip() for row in _rows(path))
    except InputError:
        return True


def read_sheet(
    path: Path, topics: Sequence[Topic], labels: Sequence[str], shuffle_id: str
) -> dict[tuple[str, str], float | None]:
    """Returns the score for each (query id, pack) that has a row, or None where the row is blank."""
    finder, scores = _TopicFinder(topics), dict[tuple[str, str], float | None]()
    for row in _rows(path):
        _check_columns(row)
        if row.text("shuffle").strip().lower() not in ("", shuffle_id):
            raise InputError(
                f"{row.where} scores the packs of another shuffle, whose letters mean other contenders.",
                "Fill in the sheet that came with the packs as they are now.",
            )
        label = row.text("pack").strip().upper().removesuffix(".JSON")
        if label not in labels:
            raise InputError(f'{row.where} names the pack "{clip(label, 40)}".', f"Use one of: {listed(labels, 26)}.")
        cell = finder.id_of(row), label
        if cell in scores:
            raise InputError(
                f"{row.where} is a second row for query {cell[0]} and pack {label}.",
                "Keep one. Each judge needs a sheet of their own.",
            )
        scores[cell] = _score(row)
    return scores


def _rows(path: Path) -> Iterator[Row]:
    return read_rows(path, {*_COLUMNS, *_ID_COLUMNS})


def _check_columns(row: Row) -> None:
    for names in (("pack",), ("score", "grade"), (*_ID_COLUMNS, "position", "query")):
        if row.first_of(names) is None:
            raise missing_column(row.path, names[0], row.values, "Fill in the sheet.csv that bakeoff blind wrote.")


class _TopicFinder:
    """Finds a row's query by its position, id and text, since a spreadsheet may turn 007 into 7 or garble a text."""

    def __init__(self, topics: Sequence[Topic]) -> None:
        self._ids_by: Mapping[str, dict[str, list[str]]] = {"position": {}, "id": {}, "query": {}}
        for position, topic in enumerate(topics, 1):
            for column, value in (("position", str(position)), ("id", topic.id), ("query", topic.query)):
                for spelling in {value, spreadsheet_safe(value)}:
                    self._ids_by[column].setdefault(spelling, []).append(topic.id)

    def id_of(self, row: Row) -> str:
        cells = {
            "position": row.text("position").strip(),
            "id": row.text(row.first_of(_ID_COLUMNS) or "id").strip(),
            "query": row.text("query").strip(),
        }
        fits = {
            column: set(self._ids_by[column][value]) for column, value in cells.items() if value in self._ids_by[column]
        }
        if fits.get("position") and fits["position"] <= fits.get("query", set()):
            fits.pop("id", None)  # position and text agree, and 007 may have become another query's 7
        found = set.intersection(*fits.values()) if fits else set()
        if len(found) != 1:
            what = clip(", ".join(f'{column} "{value}"' for column, value in cells.items() if value)) or "nothing"
            raise InputError(
                f"{row.where} does not name one query of this bake-off (it has {what}).",
                "Put back the row's query_id, position and query as the sheet had them.",
            )
        return found.pop()


def _score(row: Row) -> float | None:
    grade, score = _number(row, "grade"), _number(row, "score")
    if grade is not None and grade not in range(TOP_GRADE + 1):
        raise InputError(f"{row.where} has the grade {grade:g}.", _SCALES)
    if score is not None and not 0 <= score <= 1:
        raise InputError(f"{row.where} has the score {score:g}.", _SCALES)
    if grade is None:
        return score
    if score is not None and abs(score - grade / TOP_GRADE) > 0.05:
        raise InputError(f"{row.where} has both the grade {grade:g} and the score {score:g}.", _SCALES)
    return grade / TOP_GRADE


def _number(row: Row, column: str) -> float | None:
    text = row.text(column).strip()
    if not text:
        return None
    with suppress(ValueError):
        return float(text[:-1].replace(",", ".")) / 100 if text.endswith("%") else float(text.replace(",", "."))
    raise InputError(f'{row.where} has the {column} "{clip(text, 40)}", which is not a number.', _SCALES)
