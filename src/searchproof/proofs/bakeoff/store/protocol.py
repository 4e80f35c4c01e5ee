"""The protocol: the queries, their expected answers and k. It is frozen so that nobody moves the goal."""

from collections import Counter
from pathlib import Path

from searchproof.config.bakeoff import BakeoffSettings
from searchproof.core.errors import InputError
from searchproof.core.report import Finding
from searchproof.core.wording import count, listed
from searchproof.files.queries import ListedQuery, read_queries
from searchproof.files.rows import Row, missing_column, read_rows
from searchproof.proofs.bakeoff.store.records import Manifest, Topic

OPEN = "open"
_ID_COLUMNS = ("id", "query_id", "qid")
_ONE_EACH = f'Give each query one expected answer, and write "{OPEN}" where there is none.'


def read_topics(queries: Path, expected: Path | None) -> list[Topic]:
    asked = read_queries(queries)
    answers = _read_expected(expected, asked) if expected else [query.expected or OPEN for query in asked]
    return [
        Topic(query.id, query.text, None if answer.casefold() in (OPEN, "") else answer, query.params)
        for query, answer in zip(asked, answers, strict=True)
    ]


def changes(frozen: Manifest, now: Manifest) -> list[str]:
    """How a protocol differs from the frozen one, in words."""
    found = [f"k is {now.k}, not {frozen.k}"] if now.k != frozen.k else []
    if len(now.queries) != len(frozen.queries):
        return [*found, f"there are {count(len(now.queries), 'query')}, not {len(frozen.queries):,}"]
    for old, new in zip(frozen.queries, now.queries, strict=True):
        if old.expected != new.expected and old.query == new.query:
            found.append(f'query {old.id} expects "{new.expected or OPEN}", not "{old.expected or OPEN}"')
        elif old != new:
            found.append(f'query {old.id} ("{old.query}") has changed')
    return found


def drift(settings: BakeoffSettings, frozen: Manifest) -> list[Finding]:
    """A warning if the user's files no longer say what the manifest does."""
    try:
        topics = read_topics(settings.queries, settings.expected) if settings.queries else frozen.queries
    except InputError:
        return []  # only collecting needs those files
    differences = changes(frozen, Manifest(k=frozen.k, queries=topics))
    message = "The queries or expected answers have changed since collection. The frozen ones in manifest.json count."
    return [Finding("protocol-changed", message, examples=differences[:3])] if differences else []


def _read_expected(path: Path, asked: list[ListedQuery]) -> list[str]:
    rows = list(
        read_rows(path, [*_ID_COLUMNS, "query", "expected"], line_column="expected", unheaded=("id", "expected"))
    )
    if rows and "expected" not in rows[0].values:
        remedy = 'Head the column of answers "expected", or use a .txt file with one answer on each line.'
        raise missing_column(path, "expected", rows[0].values, remedy)
    if rows and (column := rows[0].first_of(_ID_COLUMNS)):
        return _joined(rows, column, [query.id for query in asked])
    if rows and "query" in rows[0].values:
        return _joined(rows, "query", [query.text for query in asked])
    answers = [row.text("expected").strip() for row in rows]
    if len(answers) == len(asked) + 1 and answers[0].casefold() == "expected":
        return answers[1:]
    if len(answers) != len(asked):
        raise InputError(
            f"{path} has {count(len(answers), 'expected answer')} for {count(len(asked), 'query')}.",
            f"{_ONE_EACH} Blank lines do not count.",
        )
    return answers


def _joined(rows: list[Row], column: str, keys: list[str]) -> list[str]:
    """A table that says which query each answer is for may have them in any order."""
    named = Counter(row.text(column).strip() for row in rows)
    wanted = set(keys)
    for wrong, problem in (
        ([key for key, times in named.items() if times > 1], "has more than one row for"),
        ([key for key in named if key not in wanted], "has rows for queries that do not exist"),
        ([key for key in keys if key not in named], "has no row for"),
    ):
        if wrong:
            raise InputError(f"{rows[0].path} {problem}: {listed(wrong, 10)}.", _ONE_EACH)
    answers = {row.text(column).strip(): row.text("expected").strip() for row in rows}
    return [answers[key] for key in keys]
