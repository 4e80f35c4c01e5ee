"""Questions, each with its verbatim answers, its source document, or both. It reads SQuAD, ragas and Chroma too."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from searchproof.core.errors import InputError
from searchproof.core.search import as_text
from searchproof.core.wording import clip, listed
from searchproof.files.queries import (
    PARAMETER_WORDS,
    QUESTION_COLUMNS,
    USUAL_COLUMNS,
    ListedQuery,
    QueryColumns,
    listed_queries,
    query_rows,
)
from searchproof.files.rows import Row, has_types, list_in_a_cell, without_unread_columns

MODEL_WRITTEN = "model-written"
# ragas has a `reference` too, which is a model's own wording and so is never read.
ANSWER_COLUMNS = ("answers", "references", "reference_contexts", "answer")
_BESIDE_A_GENERATED_ANSWER = ("ground_truth", "ground_truths", "retrieved_contexts")  # in ragas' older sets
_SOURCE_COLUMNS = ("source", "sources", "corpus_id")
_HOP = re.compile(r"\A<\d+-hop>\s*")  # ragas puts this before each context of a question that has several


@dataclass(frozen=True, slots=True)
class Question:
    query: ListedQuery
    answers: tuple[str, ...]
    sources: tuple[str, ...]
    is_model_written: bool = False

    @property
    def has_no_answer(self) -> bool:
        return not self.answers and not self.sources


def read_questions(path: Path, tags: Collection[str] = (), named: QueryColumns = USUAL_COLUMNS) -> list[Question]:
    known = [*ANSWER_COLUMNS, *_SOURCE_COLUMNS, "origin", "synthesizer_name", "reference", *tags]
    rows = list(without_unread_columns(query_rows(path, known, named), ["params", *known], PARAMETER_WORDS))
    queries, typed = listed_queries(path, rows, tags, QUESTION_COLUMNS, named), has_types(path)
    questions = []
    for query, row in zip(queries, rows, strict=True):
        answers, sources = answers_in(row, typed=typed), _texts(row, _SOURCE_COLUMNS, typed)
        is_meant_to_have_none = _cell(row, "answers", typed) == []
        if not (answers or sources or is_meant_to_have_none):
            raise InputError(
                f"{row.where} has no answers and no source (it has: {listed(row.values, 12)}).",
                'Give it "answers", a list of passages as the documents have them, or "source", the name of one. '
                'For a question that has no answer, write "answers": [].',
            )
        by_a_model = row.text("origin") == MODEL_WRITTEN or bool(row.text("synthesizer_name"))
        questions.append(Question(query, answers, sources, by_a_model))
    return questions


def answers_in(row: Row, *, typed: bool) -> tuple[str, ...]:
    """`typed` says that the file has lists of its own, so that a text in it is never parsed as one."""
    columns = [name for name in ANSWER_COLUMNS if name != "answer" or not row.first_of(_BESIDE_A_GENERATED_ANSWER)]
    return tuple(_HOP.sub("", answer) for answer in _texts(row, columns, typed))


def _texts(row: Row, columns: Collection[str], typed: bool) -> tuple[str, ...]:
    """Returns the texts in the first of these columns that has any."""
    for column in columns:
        value = _cell(row, column, typed)
        texts = [_text(part, row, column) for part in (value if isinstance(value, list) else [value])]
        if any(texts):
            return tuple(dict.fromkeys(filter(None, texts)))
    return ()


def _cell(row: Row, column: str, typed: bool) -> Any:
    """Hugging Face keeps SQuAD's answers as an object of lists, of which `text` is one."""
    value = row.values.get(column)
    if isinstance(value, str) and (not typed or column in ("references", "reference_contexts")):
        value = _list_in_a_cell(value, row, column)
    return value["text"] if isinstance(value, dict) and isinstance(value.get("text"), list) else value


def _list_in_a_cell(cell: str, row: Row, column: str) -> Any:
    if (value := list_in_a_cell(cell)) is not None:
        return value
    raise InputError(
        f'{row.where}: "{column}" starts as a list, but is not a whole one: {clip(cell, 80)}',
        'Write it as JSON, like ["One passage.", "Another."].',
    )


def _text(value: Any, row: Row, column: str) -> str:
    if isinstance(value, dict):
        value = value.get("content", value.get("text", value))
    if isinstance(value, dict | list):
        raise InputError(
            f'{row.where}: "{column}" holds {clip(str(value), 80)}, which is not a text.',
            'Write it as a list of texts, like ["One passage.", "Another."].',
        )
    return "" if value is None or value != value else as_text(value).strip()
