"""The four grades that people and language models give, and the strict reading of a model's."""

from contextlib import suppress

from searchproof.core.jsontext import parse_json

TOP_GRADE = 3
SCHEMA = {
    "type": "object",
    "properties": {"grade": {"type": "integer", "enum": list(range(TOP_GRADE + 1))}},
    "required": ["grade"],
    "additionalProperties": False,
}


def read_grade(text: str) -> int | None:
    """Returns the grade if the text is the JSON that was asked for. A digit in prose, as in "Error 503", is none."""
    with suppress(ValueError):
        answer = parse_json(text)
        if isinstance(answer, dict) and type(answer.get("grade")) is int and 0 <= answer["grade"] <= TOP_GRADE:
            return int(answer["grade"])
    return None
