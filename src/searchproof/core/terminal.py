"""Keeps users' text from acting on a terminal."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    """The text with each control character, bar tab and newline, written as its escape."""
    return _CONTROL.sub(lambda control: control[0].encode("unicode_escape").decode(), text)
