"""Builds HTML in which text cannot become markup: every string is escaped unless it is already `Html`.

A template engine would do the same, but importing one takes longer than writing the page, on every run.
"""

from collections.abc import Iterable
from html import escape
from typing import TypeAlias

from searchproof.core.terminal import visible
from searchproof.render.shown import literal, more


class Html(str):
    """Markup that is safe as it stands."""


Content: TypeAlias = "str | Iterable[Content] | None"

NOTHING = Html()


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


def note(text: str) -> Html:
    return tag("p.note", text) if text else NOTHING


def left_out(n: int, singular: str) -> Html:
    return tag("p.note.left-out", f"Left out of this page: {more(n, singular)}.") if n > 0 else NOTHING
