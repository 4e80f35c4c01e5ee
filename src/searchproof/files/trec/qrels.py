"""Relevance judgments: a grade for each judged pair of query and document."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from searchproof.core.errors import InputError
from searchproof.core.wording import count, listed
from searchproof.files.delimited import BLANKS, column_key
from searchproof.files.trec.columns import Columns
from searchproof.files.trec.reading import read_pairs
from searchproof.files.trec.tables import Pairs, TableLayout
from searchproof.files.writing import write_text

_LAYOUT = TableLayout(
    holds="judgments",
    values=(
        "grade",
        "relevance",
        "rel",
        "rating",
        "judgment",
        "judgement",
        "label",
        "relevant",
        "score",
        "esci_label",
        "gain",
    ),
    unheaded=(Columns(BLANKS, 4, query=0, doc=2, value=3), Columns(BLANKS, 3, query=0, doc=1, value=2)),
    remedy='Judgments come before runs, and are lines like "q1 0 doc7 2" or a table headed query_id, doc_id, grade.',
    ordered=False,
)
GRADE_COLUMNS = _LAYOUT.values
_LARGEST_GRADE = 1e9


def read_qrels(
    path: Path, field: str | None = None, words: Mapping[str, float] | None = None
) -> dict[str, dict[str, float]]:
    """Returns the grades by query and document. Where the file has no ids for its queries, the key is their text."""
    grades: dict[str, dict[str, float]] = {}
    for query, doc, grade in qrels_table(path, field, words).frame.iter_rows():
        grades.setdefault(query, {})[doc] = grade
    return grades


def qrels_table(source: Any, field: str | None = None, words: Mapping[str, float] | None = None) -> Pairs:
    """Returns the judgments in a file, a BEIR folder, a dict or a data frame, with each pair once.

    `field` is the column of grades, if it has no usual name, and `words` gives each grade its number.
    """
    source = _beir_split(source) if isinstance(source, Path) and source.is_dir() else source
    name = str(source) if isinstance(source, Path) else "qrels"
    layout = replace(_LAYOUT, grades=words or {})
    if field:
        layout = replace(layout, values=(column_key(field),), grade_field=field)
    pairs = read_pairs(source, name, layout)
    frame = pairs.frame.unique(maintain_order=True)
    too_large = frame.filter(pl.col("value").abs() > _LARGEST_GRADE)
    if too_large.height:
        query, doc, grade = too_large.row(0)
        raise InputError(f"{name} gives document {doc} the grade {grade:g} for query {query}.", "Use a small number.")
    conflicts = frame.filter(pl.len().over("query", "doc") > 1).group_by("query", "doc", maintain_order=True).all()
    if conflicts.height:
        examples = [
            f"query {query}, document {doc} has the grades {listed(f'{grade:g}' for grade in grades)}"
            for query, doc, grades in conflicts.head(5).iter_rows()
        ]
        raise InputError(
            f"{name} has conflicting judgments for {count(conflicts.height, 'pair')}: {'; '.join(examples)}.",
            "Keep one grade for each pair, such as the median of its judges' grades.",
        )
    return replace(pairs, frame=frame)


def write_qrels(path: Path, grades: Mapping[str, Mapping[str, float]]) -> None:
    """Writes TREC's four columns, or a table if an id would not fit in them."""
    rows = [(query, doc, round(grade, 6)) for query, own in grades.items() for doc, grade in own.items()]
    if any(re.search(r"\s|^[#{\[]", name) for row in rows for name in row[:2]):
        table = pl.DataFrame(rows, schema=["query_id", "doc_id", "grade"], orient="row")
        write_text(path, table.write_csv(separator="\t"))
    else:
        write_text(path, "".join(f"{query} 0 {doc} {grade:g}\n" for query, doc, grade in rows))


def beside_qrels(source: Any, stem: str) -> Path | None:
    """Returns the `queries` or `corpus` file of a BEIR folder, if it has one."""
    if not isinstance(source, Path):
        return None
    return next((path for end in ("jsonl", "jsonl.gz") if (path := source / f"{stem}.{end}").is_file()), None)


def _beir_split(folder: Path) -> Path:
    found = sorted(path for pattern in ("qrels/*.*", "qrels.*") for path in folder.glob(pattern))
    chosen = [path for path in found if path.name.startswith("test.")] or found
    if len(chosen) != 1:
        has = f"has several sets of judgments ({listed(path.name for path in found)})" if found else "has no qrels"
        raise InputError(f"the folder {folder} {has}.", f"Name one file, such as {folder / 'qrels' / 'dev.tsv'}.")
    return chosen[0]
