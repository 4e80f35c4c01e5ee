"""Builds HTML in which text cannot become markup: every string is escaped unless it is already `Html`.

A template engine would do the same, but importing one takes longer than writing the page, on every run.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from html import escape
from typing import TypeAlias

from searchproof.core.terminal import visible
from searchproof.render.format import LONGEST_TEXT, literal, more


class Html(str):
    """Markup that is safe as it stands."""


Content: TypeAlias = "str | Iterable[Content] | None"

NOTHING = Html()

# A command follows a colon or stands alone, and runs to the end of its sentence.
_COMMAND = re.compile(r"""(?:^|(?<=: ))(searchproof [a-z](?:'[^'\n]*'|"[^"\n]*"|(?!\.(?: |$)).)*+)""", re.MULTILINE)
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


def prose(text: str, *, fold_at: int | None = None, most: int = LONGEST_TEXT) -> Html:
    """Escapes text, and sets apart its commands, and right-to-left words that would reorder the figures beside them.

    What follows `fold_at` is hidden until it is asked for. It stays within its run of words, and so in their order.
    """
    text = literal(text, most)
    if fold_at is None and text.isascii() and "searchproof " not in text:
        return Html(escape(text, quote=False))
    markup, start = [], 0
    for selector, piece in _pieces(text):
        content: Content = Html(escape(piece, quote=False))
        if fold_at is not None and (shown := fold_at - start) < len(piece):
            ellipsis = tag("span.cut") if shown >= 0 else None
            before, rest = (
                Html(escape(part, quote=False)) for part in (piece[: max(0, shown)], piece[max(0, shown) :])
            )
            content = [before, ellipsis, tag("span.rest", rest)]
        markup.append(tag(selector, content) if selector else content)
        start += len(piece)
    return join(markup)


def _pieces(text: str) -> Iterator[tuple[str, str]]:
    """Yields the parts of a text, each with the element that it needs, if any."""
    for place, part in enumerate(_COMMAND.split(text)):
        if place % 2:
            yield "code.command", part
            continue
        runs = [part] if part.isascii() else _RIGHT_TO_LEFT_RUN.split(part)
        if len(runs) > 1 and not any(character.isalnum() for between in runs[::2] for character in between):
            yield "bdi.rtl", part
        else:
            yield from (("bdi" if index % 2 else "", run) for index, run in enumerate(runs))


def note(text: str) -> Html:
    return tag("p.note", prose(text)) if text else NOTHING


def left_out(n: int, singular: str) -> Html:
    return tag("p.note.left-out", f"Left out of this page: {more(n, singular)}.") if n > 0 else NOTHING
