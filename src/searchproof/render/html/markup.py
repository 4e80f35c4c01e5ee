"""Builds HTML in which text cannot become markup: every string is escaped unless it is already `Html`.

A template engine would do the same, but importing one takes longer than writing the page, on every run.
"""

import re
from collections.abc import Iterable
from html import escape
from typing import TypeAlias

from searchproof.core.terminal import visible
from searchproof.render.shown import literal, more


class Html(str):
    """Markup that is safe as it stands."""


Content: TypeAlias = "str | Iterable[Content] | None"

NOTHING = Html()

_RIGHT_TO_LEFT = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
_RIGHT_TO_LEFT_RUN = re.compile(f"([{_RIGHT_TO_LEFT}](?:[ ,.!?\\d\u200c-\u200f-]*+[{_RIGHT_TO_LEFT}]++)*+)")


def tag(selector: str, *content: Content, **attributes: str | float | bool | None) -> Html:
    """`tag("p.note", text, dir="auto")`. In an attribute's name, an underscore stands for a hyphen."""
    name, _, classes = selector.partition(".")
    opening = f'{name} class="{classes.replace(".", " ")}"' if classes else name
    for key, value in attributes.items():
        if value is not None and value is not False:
            opening += f' {key.replace("_", "-")}="{"" if value is True else escape(visible(str(value)))}"'
    return Html(f"<{opening}>" if name in ("input", "meta") else f"<{opening}>{join(*content)}</{name}>")


def join(*content: Content) -> Html:
    return Html("".join(map(_markup, content)))


def _markup(content: Content) -> str:
    if isinstance(content, str):
        return content if isinstance(content, Html) else escape(literal(content), quote=False)
    return "" if content is None else join(*content)


def prose(text: str) -> Html:
    """Text that may be, or may quote, right-to-left words. They must not reorder the figures and marks beside them."""
    text = literal(text)
    parts = [] if text.isascii() else _RIGHT_TO_LEFT_RUN.split(text)
    if len(parts) < 2:
        return Html(escape(text, quote=False))
    if not any(character.isalnum() for between in parts[::2] for character in between):
        return Html(f'<bdi class="rtl">{escape(text, quote=False)}</bdi>')
    escaped = (escape(part, quote=False) for part in parts)
    return Html("".join(f"<bdi>{part}</bdi>" if at % 2 else part for at, part in enumerate(escaped)))


def note(text: str) -> Html:
    return tag("p.note", prose(text)) if text else NOTHING


def left_out(n: int, singular: str) -> Html:
    return tag("p.note.left-out", f"Left out of this page: {more(n, singular)}.") if n > 0 else NOTHING
