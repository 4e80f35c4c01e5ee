"""Builds HTML in which text cannot become markup: every string is escaped unless it is already `Html`.

A template engine would do the same, but importing one takes longer than writing the page, on every run.
"""

import re
from collections.abc import Iterable
from functools import cache
from html import escape
from typing import TypeAlias

from searchproof.core.terminal import visible
from searchproof.render.format import literal, more


class Html(str):
    """Markup that is safe as it stands."""


Content: TypeAlias = "str | Iterable[Content] | None"

NOTHING = Html()

_RIGHT_TO_LEFT = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
_RIGHT_TO_LEFT_RUN = re.compile(f"([{_RIGHT_TO_LEFT}](?:[ ,.!?\\d\u200c-\u200f-]*+[{_RIGHT_TO_LEFT}]++)*+(?: ?…)?)")


def tag(selector: str, *content: Content, **attributes: str | float | bool | None) -> Html:
    """Returns an element, as in `tag("p.note", text, dir="auto")`. An attribute's underscores become hyphens."""
    name, opening = _opening(selector)
    for key, value in attributes.items():
        if value is None or value is False:
            continue
        if value is True:
            value = ""
        elif isinstance(value, str):
            value = escape(visible(value))
        opening += f' {key.replace("_", "-")}="{value}"'
    return Html(f"{opening}>" if name == "meta" else f"{opening}>{_markup(content)}</{name}>")


def join(*content: Content) -> Html:
    return Html(_markup(content))


@cache
def _opening(selector: str) -> tuple[str, str]:
    name, *classes = selector.split(".")
    return name, f'<{name} class="{" ".join(classes)}"' if classes else f"<{name}"


def _markup(content: Iterable[Content]) -> str:
    pieces: list[str] = []
    for part in content:
        if isinstance(part, str):
            pieces.append(part if type(part) is Html else escape(literal(part), quote=False))
        elif part is not None:
            pieces.append(_markup(part))
    return "".join(pieces)


def prose(text: str) -> Html:
    """Escapes text, and isolates any right-to-left words so that they do not reorder the figures beside them."""
    text = literal(text)
    parts = [] if text.isascii() else _RIGHT_TO_LEFT_RUN.split(text)
    if len(parts) < 2:
        return Html(escape(text, quote=False))
    if not any(character.isalnum() for between in parts[::2] for character in between):
        return Html(f'<bdi class="rtl">{escape(text, quote=False)}</bdi>')
    escaped = (escape(part, quote=False) for part in parts)
    return Html("".join(f"<bdi>{part}</bdi>" if index % 2 else part for index, part in enumerate(escaped)))


def note(text: str) -> Html:
    return tag("p.note", prose(text)) if text else NOTHING


def left_out(n: int, singular: str) -> Html:
    return tag("p.note.left-out", f"Left out of this page: {more(n, singular)}.") if n > 0 else NOTHING
