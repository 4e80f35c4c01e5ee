"""Ordinary searches that query parsers trip on. Each is made around words that a row has."""

from collections.abc import Iterator
from typing import NamedTuple

_PASTED_WORDS = 60  # of a product's description, or of an error message


class TypedQuery(NamedTuple):
    what: str  # as a sentence names it
    text: str


def as_people_type(one: str, other: str) -> Iterator[TypedQuery]:
    forms = {
        "a lone quote": f'{one} 27" {other}',
        "an apostrophe": f"{one}'s {other}",
        "a backslash": f"{one} {other}\\",
        "a slash": f"{one}/{other}",
        "an open bracket": f"{one} ({other}",
        "square brackets": f"{one} [{other}]",
        "curly brackets": f"{one} {{{other}}}",
        "a colon": f"{one}: {other}",
        "plus signs": f"{one} C++",
        "a leading minus": f"-{one} {other}",
        "a star": f"*{one} {other}",
        "a percent sign": f"{one} 100%",
        "an ampersand": f"{one} & {other}",
        "a question mark": f"{one} {other}?",
        "the word AND at its end": f"{one} {other} AND",
        "the word OR at its start": f"OR {one} {other}",
        "an emoji": f"{one} {other} \N{THUMBS UP SIGN}",
        "only spaces": "   ",
        "a long paste": " ".join([one, other] * (_PASTED_WORDS // 2)),
    }
    return (TypedQuery(*form) for form in forms.items())
